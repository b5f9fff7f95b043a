//! The reconcile pass, with no client, sandbox, clock or runtime of its own.
//!
//! [`run`] takes one parent from what is observed to what its plugin desires. It reaches the
//! outside only through a [`World`], so a live cluster and an offline one get the same pass.

pub mod access;
pub mod additive;
mod answer;
pub mod call;
pub mod contract;
pub mod events;
mod fields;
pub mod grants;
pub mod handover;
pub mod identity;
mod inventory;
pub mod manifest;
pub mod marks;
mod memory;
pub mod names;
pub mod object;
pub mod offline;
mod pass;
pub mod plugin;
pub mod policy;
pub mod preview;
pub mod readiness;
mod reads;
pub mod recording;
mod redact;
pub mod report;
pub mod request;
pub mod selector;
pub mod text;
pub mod world;

pub use identity::{Key, Resource};
pub use memory::Memory;
pub use object::Object;
pub use pass::{Parent, StatusShape, run, timestamp};
pub use plugin::Plugin;
pub use world::World;
