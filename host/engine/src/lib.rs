//! Runs plugins against a cluster.
