//! Runs a plugin natively, under `cargo test`.
//!
//! A [`Cluster`] holds objects in memory and drives the host's own pass over them, so order,
//! adoption, pruning, access and teardown work as they do in production. No controller runs: a
//! workload makes no Pods, and is ready when the test says so. Every namespace exists, CEL rules
//! and bounds are not checked, and time moves only when it is told to.
//!
//! A method panics when it cannot do what it is asked, and so does a hook that panics.

mod calls;
mod cluster;
mod convert;
pub(crate) mod imports;

pub use cluster::Cluster;
