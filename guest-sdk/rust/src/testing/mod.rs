//! Runs a plugin natively, under `cargo test`.

mod convert;
pub(crate) mod imports;
