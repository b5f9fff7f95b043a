//! Which version of a plugin serves which parent.

use std::collections::BTreeSet;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use pintle_plan::{Key, Parent};

use crate::rollout::Share;
use crate::scope::Scope;
use crate::shards::Tenures;
use crate::version::Version;

#[derive(Clone, Default)]
pub struct Routing {
    pub scope: Arc<Scope>,
    /// Absent until a first version has reached every parent.
    pub active: Option<Arc<Version>>,
    /// The older version that held parents stay on. Without one, they stay on the active.
    pub held: Slot,
    pub canary: Slot,
    /// The parents that the canary serves.
    pub share: Option<Share>,
    /// Those that began before the ledger was last read. The parents of other shards get no pass.
    pub tenures: Tenures,
}

#[derive(Clone, Default)]
pub enum Slot {
    #[default]
    Empty,
    /// There is such a version, and it cannot be had now.
    Missing,
    Filled(Arc<Version>),
}

impl Slot {
    fn identity(&self) -> (Discriminant<Self>, Option<*const Version>) {
        (discriminant(self), self.version().map(Arc::as_ptr))
    }

    pub fn version(&self) -> Option<&Arc<Version>> {
        if let Self::Filled(version) = self { Some(version) } else { None }
    }
}

impl Routing {
    pub fn to(version: Arc<Version>, tenures: Tenures) -> Self {
        Self { active: Some(version), tenures, scope: Scope::everything(), ..Self::default() }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.active.iter().chain(self.canary.version()).chain(self.held.version())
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
        let slot = match self.scope.holds(object) {
            true => &self.held,
            false if self.is_in_share(key) => &self.canary,
            false => &Slot::Empty,
        };
        let version = match slot {
            Slot::Filled(version) => version,
            Slot::Missing => return None,
            Slot::Empty => self.active.as_ref()?,
        };
        Some((version, if Arc::ptr_eq(version, first) { parent } else { version.parent(key)? }))
    }

    /// Every object of a parent kind, served or not.
    pub fn keys(&self) -> BTreeSet<Key> {
        self.versions().flat_map(|version| version.parent_keys()).collect()
    }

    fn is_in_share(&self, parent: &Key) -> bool {
        self.share.is_some_and(|share| share.includes(parent))
    }

    /// Whether the other would give every pass the same inputs.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_like_but_for_canary(other)
            && (self.canary.identity(), self.share) == (other.canary.identity(), other.share)
            && self.tenures == other.tenures
    }

    /// Whether the other would give this parent's pass the same inputs.
    pub fn is_like_for(&self, other: &Self, parent: &Key) -> bool {
        let canary = |routing: &Self| routing.is_in_share(parent).then(|| routing.canary.identity());
        let tenure = |routing: &Self| routing.tenures.of(parent).map(Arc::as_ptr);
        self.is_like_but_for_canary(other) && canary(self) == canary(other) && tenure(self) == tenure(other)
    }

    fn is_like_but_for_canary(&self, other: &Self) -> bool {
        let shape = |it: &Self| (Arc::as_ptr(&it.scope), it.active.as_ref().map(Arc::as_ptr), it.held.identity());
        shape(self) == shape(other)
    }
}
