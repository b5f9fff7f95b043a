//! One version of a plugin, as a pass needs it.

use serde_json::Value;

use crate::access::Verb;
use crate::manifest::{Manifest, ManifestError};
use crate::object::Object;
use crate::selector::Selector;
use crate::text::shorten;

/// On a parent: leaves it and its children alone.
pub const PAUSED: &str = "pintle.dev/paused";
/// On a parent: any new value ends its back-offs, and causes a pass.
pub const RECONCILE_AT: &str = "pintle.dev/reconcile-at";
/// On a parent: lets its teardown go on without the plugin's `finalize`.
pub const SKIP_FINALIZE: &str = "pintle.dev/skip-finalize";

#[derive(Clone, Debug, Default)]
pub struct Plugin {
    /// What its marks, field managers, finalizer, ledger and Lease are named after.
    pub id: String,
    pub manifest: Manifest,
    /// JSON that has passed the manifest's schema.
    pub config: String,
    /// The one namespace that the host serves, if it is limited to one.
    pub namespace: Option<String>,
    pub take_over: Option<TakeOver>,
    pub bounds: Bounds,
}

/// What one pass may make the host hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// In one answer.
    pub children: usize,
    /// In the answers to all different reads.
    pub read_bytes: usize,
    pub read_kinds: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { children: 5000, read_bytes: 256 << 20, read_kinds: usize::MAX }
    }
}

/// The namespace and the name in a tenant's id, which no other plugin's id has the form of.
pub fn split_tenant(id: &str) -> Option<(&str, &str)> {
    id.split_once('/')
}

/// What a plugin inherits from the operator that served its parents before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TakeOver {
    /// Unmarked objects that match are adopted whether or not the plugin asks, within its access.
    pub children: Selector,
    /// They are taken off each parent, and the plugin's own teardown stands in for them.
    pub finalizers: Vec<String>,
}

impl Plugin {
    pub const TEARDOWN_PREFIX: &str = "teardown.pintle.dev/";

    /// A plugin that goes by its manifest's name, and serves every namespace.
    pub fn new(manifest: Manifest, config: &Value) -> Result<Self, ManifestError> {
        manifest.check_config(config)?;
        Ok(Self { id: manifest.name.clone(), manifest, config: config.to_string(), ..Self::default() })
    }

    /// Enough to know what a plugin's marks are called, when its component is not at hand.
    pub fn named(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    pub(crate) fn takes_over(&self, object: &Object, home: &str) -> bool {
        self.take_over.as_ref().is_some_and(|it| it.children.matches(|key| object.label(key)))
            && self.manifest.access.check(Verb::Adopt, home, &object.key()).is_ok()
    }

    pub(crate) fn inherits(&self, finalizer: &str) -> bool {
        self.take_over.as_ref().is_some_and(|it| it.finalizers.iter().any(|inherited| inherited == finalizer))
    }

    /// The id, short enough for the name part of a label's key.
    fn short_id(&self) -> String {
        shorten(&self.id.replace('/', "_"), 63)
    }

    /// The field manager of children and statuses.
    pub fn manager(&self) -> String {
        format!("pintle/{}", self.short_id())
    }

    /// The field manager of one parent's patches. `owner` is the value of its children's label.
    pub(crate) fn patch_manager(&self, owner: &str) -> String {
        format!("{}/{owner}", self.manager())
    }

    pub fn is_manager(&self, manager: &str) -> bool {
        manager.strip_prefix(&self.manager()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// On a leaving parent: its UID, and `/begun` or `/finalized`.
    pub fn teardown_annotation(&self) -> String {
        format!("{}{}", Self::TEARDOWN_PREFIX, self.short_id())
    }

    /// Checks a namespace against the one that the host is limited to.
    pub(crate) fn check_reach(&self, namespace: &str) -> Result<(), String> {
        match &self.namespace {
            Some(only) if !namespace.is_empty() && namespace != only => Err(format!(
                "this host serves only the namespace {only}: run it without --namespace to reach {namespace}"
            )),
            _ => Ok(()),
        }
    }

    pub fn finalizer(&self) -> String {
        format!("pintle.dev/{}", self.short_id())
    }
}
