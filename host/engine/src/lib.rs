//! Runs plugins against a cluster: it drives the pass with a sandbox and a cluster's caches.
//!
//! Watches put parents on the [`queue`], and workers take them off to run one pass each.

mod children;
mod crds;
mod endpoint;
mod error;
pub mod explain;
mod files;
mod host;
mod ledger;
mod lifecycle;
mod live;
mod queue;
mod served;
mod version;

pub use error::Error;
pub use files::{LoadedFiles, PluginFiles};
pub use host::{Options, run};
