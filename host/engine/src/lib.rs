//! Runs plugins against a cluster: it drives the pass with a sandbox and a cluster's caches.
//!
//! Watches put parents on the [`queue`], and workers take them off to run one pass each. Plugins
//! come from [`files`], or from the cluster's resources through [`shipping`] and [`rollout`].
//! Their policies are asked through [`admission`], and [`tenancy`] confines those of tenants.
//! Replicas divide the parents among them by [`shards`].

mod admission;
pub mod api;
mod belongings;
mod calls;
mod children;
mod claims;
pub mod clock;
pub mod crds;
pub mod dry_run;
mod echoes;
pub mod endpoint;
mod error;
mod files;
pub mod handover;
mod health;
mod host;
mod journal;
mod ledger;
mod lifecycle;
mod live;
mod metrics;
mod packed_report;
pub mod packing;
mod parent_state;
mod queue;
mod rollout;
mod routing;
mod sandboxes;
mod scope;
mod served;
mod shards;
mod shipping;
mod tenancy;
mod version;

pub use admission::{WebhookAddress, WebhookOptions};
pub use children::writable;
pub use error::Error;
pub use files::{LoadedFiles, PluginFiles};
pub use host::{DEFAULT_NAMESPACE, Options, run};
pub use ledger::{kinds_in as kinds_in_ledger, name as ledger_name};
pub use shards::Layout;
pub use tenancy::{ACCOUNT as TENANT_ACCOUNT, Ceilings};
