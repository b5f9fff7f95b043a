//! Discovery, watches, the cache, writes and Leases. It knows nothing of WebAssembly.
//!
//! Everything starts from a [`Cluster`]. A [`Watch`] caches a selection, a [`Tracker`] remembers
//! what one parent has read, and both see the replies to the host's own requests at once.

mod access;
mod api;
mod backoff;
mod cluster;
mod connect;
mod discovery;
mod feed;
mod lease;
mod list;
mod named;
mod path;
mod registry;
#[cfg(test)]
mod scripted;
mod status;
mod store;
mod stored;
mod table;
mod tracker;
mod wake;
mod wire;
mod write;

pub use cluster::Cluster;
pub use connect::{ConnectError, Options};
pub use lease::{LEASES, Lease, LeaseSpec, POLL_INTERVAL, Permit, Vigil, holder};
pub use store::{Change, Watch};
pub use stored::Stored;
pub use table::Size;
pub use tracker::Tracker;
