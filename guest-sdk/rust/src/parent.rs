//! The input of a call: the parent, its children, the configuration and the time.

use std::ops::Deref;

use serde_json::Value;

use crate::reference::Identity;
use crate::{
    Child, ChildState, Desired, Kind, NoConfig, Object, ObjectRef, ObservedChild, Readiness, Result, Timestamp, cluster,
};

/// What a hook is given. It dereferences to the stored [`Object`], and so to `K`.
///
/// `C` is the type of the plugin's configuration.
pub struct Parent<K, C = NoConfig> {
    pub(crate) object: Object<K>,
    pub(crate) children: Children,
    pub(crate) config: C,
    pub(crate) now: Timestamp,
    pub(crate) extra: Value,
}

impl<K, C> Parent<K, C> {
    /// The plugin's configuration.
    pub fn config(&self) -> &C {
        &self.config
    }

    /// The time of the call. A plugin has no other clock.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The children that exist, and those that the previous answer of this pass listed.
    ///
    /// In the first call of a pass, a state describes the live object alone: `Ready` may be about
    /// the previous spec. The host calls again after each wave of writes, and prunes and reports
    /// only by the last answer. To order writes, use [`Child::after`](crate::Child::after).
    pub fn children(&self) -> &[ObservedChild] {
        &self.children.list
    }

    /// One of [`children`](Self::children).
    pub fn child(&self, target: impl Into<ObjectRef>) -> Option<&ObservedChild> {
        self.children.position(&target.into()).and_then(|index| self.children.list.get(index))
    }

    /// A child's state. One that the host does not know yet is `Waiting`.
    pub fn state(&self, target: impl Into<ObjectRef>) -> ChildState {
        self.child(target).map_or(ChildState::Waiting, |child| child.state)
    }

    /// Whether a child is ready.
    pub fn is_ready(&self, target: impl Into<ObjectRef>) -> bool {
        self.state(target) == ChildState::Ready
    }

    /// Whether this object exists and is this parent's.
    pub fn owns(&self, target: impl Into<ObjectRef>) -> bool {
        self.child(target).is_some_and(|child| child.owned)
    }

    /// Whether a Deployment or a StatefulSet is written as it was listed, and
    /// [rolled out](Object::is_rolled_out).
    pub fn has_rolled_out(&self, target: impl Into<ObjectRef>) -> Result<bool> {
        let target = target.into();
        Ok(self.state(&target).is_written() && self.live_object(target)?.is_some_and(|live| live.is_rolled_out()))
    }

    /// Counts a Deployment or a StatefulSet as ready only once it is [rolled out](Object::is_rolled_out).
    /// The host's own rules do not wait for it to scale down.
    pub fn await_rollout(&self, workload: &Child) -> Result<()> {
        let has_surplus =
            |live: Object| live["status"]["updatedReplicas"].as_i64() > live["spec"]["replicas"].as_i64().or(Some(1));
        if self.live_object(workload)?.is_some_and(has_surplus) {
            workload.readiness(Readiness::Progressing);
        }
        Ok(())
    }

    /// The children that could not be written or deleted. Each displays as `Service/web: the cause`.
    pub fn refused(&self) -> impl Iterator<Item = &ObservedChild> {
        self.children().iter().filter(|child| child.state.is_refused())
    }

    /// The first of [`refused`](Self::refused), as text.
    pub fn refusal(&self) -> Option<String> {
        self.refused().next().map(ToString::to_string)
    }

    /// The first child in `out` that is not ready, and why: `Deployment/web: 0 of 1 replicas are available`.
    pub fn unready(&self, out: &Desired) -> Option<String> {
        let unready = out.listed().iter().find(|child| !self.is_ready(*child))?;
        Some(self.child(unready).map_or_else(|| unready.target().to_string(), ToString::to_string))
    }

    /// The live body of a child in the parent's namespace, if it exists and is this parent's. It
    /// needs no `reads` access.
    pub fn live<T: Kind>(&self, name: &str) -> Result<Option<Object<T>>> {
        self.live_object(ObjectRef::of::<T>(name))?.map(cluster::typed).transpose()
    }

    /// Like [`live`](Self::live), for any child.
    pub fn live_object(&self, target: impl Into<ObjectRef>) -> Result<Option<Object>> {
        let target = target.into();
        if self.owns(&target) { cluster::get_object(target) } else { Ok(None) }
    }

    /// Input that a later host adds to the contract, or `null`.
    pub fn extra(&self) -> &Value {
        &self.extra
    }
}

impl<K, C> Deref for Parent<K, C> {
    type Target = Object<K>;

    fn deref(&self) -> &Object<K> {
        &self.object
    }
}

impl<K, C> From<&Parent<K, C>> for ObjectRef {
    fn from(parent: &Parent<K, C>) -> Self {
        (&parent.object).into()
    }
}

/// The observed children, sorted by identity.
pub(crate) struct Children {
    pub list: Vec<ObservedChild>,
    home: String,
}

impl Children {
    pub fn new(mut list: Vec<ObservedChild>, home: &str) -> Self {
        list.sort_unstable_by(|a, b| a.target.identity("").cmp(&b.target.identity("")));
        Self { list, home: home.to_owned() }
    }

    pub fn position(&self, target: &ObjectRef) -> Option<usize> {
        let find = |wanted: Identity| self.list.binary_search_by(|child| child.target.identity("").cmp(&wanted)).ok();
        let (group, kind, namespace, name) = target.identity(&self.home);
        // Only the host knows which kinds are cluster-scoped, and it gives those no namespace.
        find((group, kind, namespace, name)).or_else(|| find((group, kind, "", name)))
    }
}
