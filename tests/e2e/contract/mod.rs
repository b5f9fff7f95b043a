//! What the host promises a reconciler, tried with the `echo` plugin.

mod answers;
mod apply;
mod cluster_wide;
mod create_only;
mod decorators;
mod drift;
mod explain;
mod identity;
pub mod manifests;
mod misbehaviour;
mod modes;
mod pruning;
mod quiet;
mod readiness;
mod secrets;
mod steering;
pub mod steps;
mod teardown;
mod values;
