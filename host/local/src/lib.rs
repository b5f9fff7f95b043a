//! A real, throw-away control plane with a simulated kubelet.
//!
//! etcd, kube-apiserver and kube-controller-manager are the real programs. No container runs:
//! see [`BEHAVIOUR_LABEL`] for what becomes of Pods, volume claims and load balancers.

mod credentials;
mod error;
mod kubelet;
mod plane;
mod server;
mod tether;
mod tools;

pub use credentials::{ADMIN_GROUP, connect};
pub use error::{Error, Result};
pub use kubelet::BEHAVIOUR_LABEL;
pub use plane::{ControlPlane, Options, Progress};
pub use tether::Tether;
pub use tools::find_program;
