//! Which version of a plugin serves which parent.

use std::collections::BTreeSet;
use std::sync::Arc;

use pintle_plan::{Key, Parent};

use crate::rollout::Share;
use crate::scope::Scope;
use crate::version::Version;

#[derive(Clone, Default)]
pub struct Routing {
    pub scope: Arc<Scope>,
    /// Absent until a first version has reached every parent.
    pub active: Option<Arc<Version>>,
    /// The older version that held parents stay on. Without one, they stay on the active.
    pub held: Slot,
    pub canary: Option<(Arc<Version>, Share)>,
}

#[derive(Clone, Default)]
pub enum Slot {
    #[default]
    Empty,
    /// There is such a version, and it cannot be had now.
    Missing,
    Filled(Arc<Version>),
}

impl Routing {
    pub fn to(version: Version) -> Self {
        Self { active: Some(Arc::new(version)), ..Self::default() }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        let held = if let Slot::Filled(held) = &self.held { Some(held) } else { None };
        self.active.iter().chain(self.canary.iter().map(|(version, _)| version)).chain(held)
    }

    /// `None` for a parent that is gone, or is to be left alone.
    pub fn route(&self, key: &Key) -> Option<(&Arc<Version>, Parent)> {
        let (first, parent) = self.versions().find_map(|version| Some((version, version.parent(key)?)))?;
        let object = &parent.object;
        // Leaving this one alone would hold up its deletion for ever.
        let is_held_up = || object.is_terminating() && object.has_finalizer(&first.plugin.finalizer());
        if !self.scope.includes(object) && !is_held_up() {
            return None;
        }
        let version = match (self.scope.holds(object), &self.held, &self.canary) {
            (true, Slot::Filled(held), _) => held,
            (true, Slot::Missing, _) => return None,
            (false, _, Some((canary, share))) if share.includes(key) => canary,
            _ => self.active.as_ref()?,
        };
        Some((version, if Arc::ptr_eq(version, first) { parent } else { version.parent(key)? }))
    }

    /// Every object of a parent kind, served or not.
    pub fn keys(&self) -> BTreeSet<Key> {
        self.versions().flat_map(|version| version.parent_keys()).collect()
    }

    /// Whether the other would give every pass the same inputs.
    pub fn is_like(&self, other: &Self) -> bool {
        let shape = |routing: &Self| {
            let share = routing.canary.as_ref().map(|(_, share)| *share);
            (routing.active.is_some(), std::mem::discriminant(&routing.held), share, Arc::as_ptr(&routing.scope))
        };
        shape(self) == shape(other) && self.versions().map(Arc::as_ptr).eq(other.versions().map(Arc::as_ptr))
    }
}
