//! A cluster in memory, for running the real pass where there is no API server.
//!
//! A [`Cluster`] holds objects and answers as the API server would: preconditions, server-side
//! apply, finalizers, garbage collection. A [`Driver`] runs a plugin's passes over it. Nothing here
//! waits, and time moves only when it is told to.
//!
//! Unlike a real cluster, it takes every namespace to exist, fills in defaults for custom resources
//! only, and converts nothing between versions. It validates metadata and immutable fields, and
//! whole schemas on request. No controller makes Pods.

mod cluster;
mod collector;
mod controllers;
mod driver;
mod fields;
pub mod kinds;
mod lists;
mod managers;
mod past;
mod reviewer;
mod schema;
pub(crate) mod scratch;
mod server;
#[cfg(test)]
mod tests;
mod validation;
mod world;

pub use cluster::{Cluster, Exchange, Fault};
pub use collector::Cascade;
pub use driver::{Driver, Restless};
pub use kinds::built_in_resources;
pub use lists::ListFault;
pub use schema::{Misfit, MisfitKind};
