//! The resources `ClusterPlugin` and `Plugin`. Their CRDs are derived from these types, and their comments are its descriptions.

mod crd;
mod spec;
mod status;
pub mod units;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use crd::crds;
use pintle_plan::plugin::split_tenant;
use pintle_plan::{Key, Resource};
pub use spec::{
    Account, Approval, ConfigMapKey, FailurePolicy, Limits, Mode, PolicySpec, RolloutSpec, SecretName, Source, Spec,
    TakeOver,
};
pub use status::{Claim, Condition, Phase, PolicyStatus, PreviewStatus, RolloutStatus, Status};

pub const GROUP: &str = "pintle.dev";
/// On either kind: holds a [`Command`].
pub const COMMAND: &str = "pintle.dev/rollout";
/// On either kind: its objects are handed over, and it serves nothing.
pub const RELEASED: &str = "pintle.dev/released";
/// On either kind, until no parent needs it. No plugin's finalizer on a parent can have this name.
pub const FINALIZER: &str = "host.pintle.dev/plugin";
/// How many samples a status has, and how long each may be.
pub(crate) const SAMPLES: usize = 10;
pub(crate) const SAMPLE_LENGTH: usize = 400;

pub static CLUSTER_PLUGINS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource {
        api_version: format!("{GROUP}/v1alpha1"),
        has_status: true,
        ..Resource::core("ClusterPlugin", "clusterplugins", false)
    })
});

pub static PLUGINS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource {
        kind: "Plugin".into(),
        plural: "plugins".into(),
        namespaced: true,
        ..(**CLUSTER_PLUGINS).clone()
    })
});

/// The id of the plugin that a resource of either kind stands for.
pub fn id(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// The resource that a plugin with this id has, unless it is a file.
pub fn locate(id: &str) -> (Arc<Resource>, Key) {
    match split_tenant(id) {
        Some((namespace, name)) => (PLUGINS.clone(), PLUGINS.key(namespace, name)),
        None => (CLUSTER_PLUGINS.clone(), CLUSTER_PLUGINS.key("", id)),
    }
}

/// An order to one rollout, written as `promote REVISION NONCE`. It is obeyed once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub order: Order,
    pub revision: String,
    pub nonce: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Promote,
    /// Promotes past the limits of the preview too.
    Force,
    Abort,
}

impl Order {
    fn as_str(self) -> &'static str {
        match self {
            Self::Promote => "promote",
            Self::Force => "force",
            Self::Abort => "abort",
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.order.as_str(), self.revision, self.nonce)
    }
}

impl FromStr for Command {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut words = text.split_whitespace();
        let order = words.next().ok_or(())?;
        let order =
            [Order::Promote, Order::Force, Order::Abort].into_iter().find(|it| it.as_str() == order).ok_or(())?;
        Ok(Self { order, revision: words.next().ok_or(())?.into(), nonce: words.next().unwrap_or_default().into() })
    }
}
