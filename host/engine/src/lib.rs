//! Runs plugins against a cluster: it drives the pass with a sandbox and a cluster's caches.
//!
//! Watches put parents on the [`queue`], and workers take them off to run one pass each. Plugins
//! come from [`files`], or from the cluster's resources through [`shipping`] and [`rollout`].

pub mod api;
mod children;
pub mod crds;
mod endpoint;
mod error;
pub mod explain;
mod files;
pub mod handover;
mod health;
mod host;
mod ledger;
mod lifecycle;
mod live;
pub mod packing;
mod queue;
pub mod record;
mod rollout;
mod routing;
mod scope;
mod served;
mod shipping;
mod version;

pub use error::Error;
pub use files::{LoadedFiles, PluginFiles};
pub use host::{DEFAULT_NAMESPACE, Options, run};
pub use ledger::name as ledger_name;
