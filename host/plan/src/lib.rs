//! The reconcile pass, with no client, sandbox, clock or runtime of its own.
//!
//! [`run`] takes one parent from what is observed to what its plugin desires. It reaches the
//! outside only through a [`World`], so a live cluster and an offline one get the same pass.

pub mod access;
pub mod call;
pub mod contract;
pub mod identity;
pub mod manifest;
pub mod marks;
pub mod object;
pub mod offline;
pub mod plugin;
pub mod readiness;
pub mod report;
pub mod request;
pub mod selector;
pub mod text;
pub mod world;

pub use identity::{Key, Resource};
pub use object::Object;
pub use plugin::Plugin;
pub use world::World;
