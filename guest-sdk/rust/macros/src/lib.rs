//! The attribute macros of pintle-sdk.
