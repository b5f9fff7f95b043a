//! Names for kinds and objects.

use crate::object::text;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

/// As `Kind.group`, or just the kind in the core group.
pub fn kind_title(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.to_owned() } else { format!("{kind}.{group}") }
}

/// Splits `apps/v1` into group and version. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// A kind in one version, as the API server serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Its status is a subresource.
    pub has_status: bool,
}

pub static NAMESPACES: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::core("Namespace", "namespaces", false).into());
pub static SECRETS: LazyLock<Arc<Resource>> = LazyLock::new(|| Resource::core("Secret", "secrets", true).into());
pub static CONFIG_MAPS: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::core("ConfigMap", "configmaps", true).into());

impl Resource {
    /// A kind of the core group, which every cluster serves, for uses that leave its status alone.
    pub fn core(kind: &str, plural: &str, namespaced: bool) -> Self {
        Self { api_version: "v1".into(), kind: kind.into(), plural: plural.into(), namespaced, has_status: false }
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// The key of one object. A cluster-scoped kind drops the namespace.
    pub fn key(&self, namespace: &str, name: &str) -> Key {
        let namespace = if self.namespaced { namespace } else { "" };
        Key::new(self.group(), &self.kind, namespace, name)
    }
}

/// The identity of an object, which leaves out its version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key {
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether an owner reference on an object in `namespace` has this name.
    pub(crate) fn is_named_by(&self, reference: &serde_json::Value, namespace: &str) -> bool {
        (self.namespace.is_empty() || namespace.is_empty() || self.namespace == namespace)
            && self.is(split_api_version(text(&reference["apiVersion"])).0, text(&reference["kind"]))
            && reference["name"] == self.name
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// The stored form, `group/Kind/namespace/name`. No part can contain a slash.
    pub fn encode(&self) -> String {
        [&*self.group, &self.kind, &self.namespace, &self.name].join("/")
    }

    /// `Kind/name`, with the namespace only if it is not `home`.
    pub fn seen_from(&self, home: &str) -> String {
        if self.namespace.is_empty() || self.namespace == home {
            format!("{}/{}", self.kind, self.name)
        } else {
            format!("{}/{} in {}", self.kind, self.name, self.namespace)
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.seen_from(""))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected group/Kind/namespace/name")]
pub struct BadKey;

impl FromStr for Key {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [group, kind, namespace, name] => Ok(Self::new(group, kind, namespace, name)),
            _ => Err(BadKey),
        }
    }
}

impl TryFrom<String> for Key {
    type Error = BadKey;

    fn try_from(text: String) -> Result<Self, BadKey> {
        text.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.encode()
    }
}

/// Whether Kubernetes itself defines this API group.
pub fn is_built_in(group: &str) -> bool {
    const PREFIXES: [&str; 17] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    // The group of a custom resource must contain a dot.
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|prefix| PREFIXES.contains(&prefix))
}
