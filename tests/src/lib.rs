//! The harness for end-to-end tests: real hosts and components against a real control plane.
//!
//! A test takes a [`Cluster`], starts a [`Host`] on it, and works with [`Object`]s:
//!
//! ```text
//! let cluster = Cluster::shared().await;
//! let host = cluster.host("site").resync().start().await;
//! let site = cluster.apply(json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Site", …})).await;
//! site.ready().await;
//! cluster.object("ConfigMap", "web").has("/data/index.html", "Hello").await;
//! host.stays_quiet(&site).await;
//! ```
//!
//! Helpers panic rather than return errors, but for those named `try_…`. A wait polls for up to a
//! minute and then shows what it last saw. A failing test prints the end of each host's log.

mod api;
mod audit;
mod cluster;
mod command;
mod files;
mod host;
mod network;
mod object;
mod pod;
mod process;
mod proxy;
mod registry;
pub mod status;
mod wait;

pub use api::Refusal;
pub use audit::{Audit, Request};
pub use cluster::{Cluster, User};
pub use command::{Output, Run, kubectl, pintle, pintle_under, tool};
pub use files::{echo_reading, plugin, plugin_path, rebuilt, repository};
pub use host::{Host, HostBuilder, http_get};
pub use network::PodNetwork;
pub use object::{Cascade, Object};
pub use pintle_local::{BEHAVIOUR_LABEL, Tether};
pub use pod::Pod;
pub use process::{LogLine, Process};
pub use proxy::{Exchange, Fault, Match, Proxy, Trap};
pub use registry::Registry;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use status::{condition, items};
pub use wait::{assert_contains, ensure, eventually, stays, stays_for};
