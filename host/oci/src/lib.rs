//! Pushes plugins to OCI registries, and pulls and verifies them.
