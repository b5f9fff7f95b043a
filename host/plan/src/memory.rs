//! What the host remembers about a parent between passes. Losing it costs a retry at most.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use crate::contract::{ChildState, Millis};
use crate::identity::{Key, Resource};
use crate::object::Object;
use crate::plugin::RECONCILE_AT;
use crate::report::Standing;

const SECOND: Millis = 1000;

/// Repairs in a row that are not yet taken for a fight.
const FREE_REPAIRS: u32 = 5;
/// A repair that has lasted this long ends the report of a fight.
const FIGHT_OVER_AFTER: Millis = 5 * SECOND;
/// Repairs that are further apart than this are not in a row.
const FIGHT_FORGOTTEN_AFTER: Millis = 60 * SECOND;

/// A kind and `namespace/name`, which is a quarter of the size of a key.
type KnownChild = (Arc<Resource>, Box<str>);

#[derive(Clone, Default)]
pub struct Memory {
    uid: u64,
    reconcile_at: u64,
    orphaning: Option<u64>,
    /// `None` before the first pass.
    children: Option<Box<[KnownChild]>>,
    /// Only for children that have any, which keeps a converged parent small.
    pub(crate) troubles: BTreeMap<Key, Trouble>,
    /// Failed passes in a row.
    pub(crate) failures: u32,
    /// A plugin that does not settle is not called before then, unless the parent's content changes.
    pub(crate) resting: Option<(Millis, u64)>,
    /// How many passes in a row changed the status, although their inputs were these.
    pub(crate) status_streak: (u32, u64),
    /// A status that we wrote, paired with the different form in which the server stored it.
    pub(crate) accepted_status: Option<u64>,
    pub(crate) last_warning: Option<u64>,
    pub(crate) last_failure: Option<Box<Told>>,
    /// The parent's deletion is known not to be an orphaning one.
    pub(crate) is_cascading: bool,
    /// Since when there has been cause to give up the parent's teardown.
    pub(crate) pressed_since: Option<Millis>,
}

impl Memory {
    /// Ends every back-off, for a new version of the plugin or at a user's request.
    pub fn forgive(&mut self) {
        for trouble in self.troubles.values_mut() {
            *trouble = Trouble { is_foreign: trouble.is_foreign, accepted: trouble.accepted, ..Trouble::default() };
        }
        (self.failures, self.resting, self.status_streak) = (0, None, (0, 0));
        self.last_failure = None;
    }

    /// Notes that the parent with this UID was seen with the `orphan` finalizer. The garbage
    /// collector removes that within milliseconds, so a pass may never see it.
    pub fn note_orphaning(&mut self, uid: &str) {
        self.orphaning = Some(fingerprint(uid));
    }

    pub(crate) fn is_orphaning(&self) -> bool {
        self.orphaning == Some(self.uid)
    }

    /// Nothing carries over to another parent of the same name.
    pub(crate) fn bind(&mut self, parent: &Object) {
        let (uid, reconcile_at) = (fingerprint(parent.uid()), fingerprint(parent.annotation(RECONCILE_AT)));
        if self.uid != uid {
            *self = Self { uid, reconcile_at, orphaning: self.orphaning, ..Self::default() };
        } else if self.reconcile_at != reconcile_at {
            self.reconcile_at = reconcile_at;
            self.forgive();
        }
    }

    pub(crate) fn recall_children(&self) -> HashMap<Key, Arc<Resource>> {
        let children = self.children.iter().flatten().filter_map(|(resource, path)| {
            let (namespace, name) = path.split_once('/')?;
            Some((resource.key(namespace, name), resource.clone()))
        });
        children.collect()
    }

    pub(crate) fn keep_children(&mut self, children: impl Iterator<Item = (Key, Arc<Resource>)>) {
        let paths = children.map(|(key, resource)| (resource, format!("{}/{}", key.namespace, key.name).into()));
        self.children = Some(paths.collect());
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.children.is_none()
    }

    pub(crate) fn trouble(&mut self, key: &Key) -> &mut Trouble {
        self.troubles.entry(key.clone()).or_default()
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Trouble {
    /// Somebody else's object had the name, so look before creating.
    pub is_foreign: bool,
    pub refused: Option<Refused>,
    /// What was refused only set the marks.
    pub tried_remark: bool,
    /// A write that went through, and left a live object that seems to need it again. Admission
    /// can do that, and writing once more would not help.
    pub accepted: Option<u64>,
    /// The patch, or the Secret, that was last sent. Having to send it again is a repair.
    pub sent: Option<u64>,
    pub fight: Fight,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Refused {
    /// The desired and the live form. When either changes, the write is due again.
    pub attempt: u64,
    pub state: ChildState,
    /// Waiting will not help.
    pub is_final: bool,
    pub message: String,
    pub count: u32,
    pub until: Millis,
}

/// The failure that a parent was last told of.
#[derive(Clone)]
pub(crate) struct Told {
    /// The parent's content at the time.
    pub content: u64,
    pub words: (Standing, String, String),
    /// How often the words have changed while the parent has not.
    pub changes: u32,
    /// Other words wait until then.
    pub until: Millis,
}

/// Repairs of one child that somebody keeps undoing.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Fight {
    repairs: u32,
    last_repair: Millis,
    pub about: String,
}

impl Fight {
    pub fn note_repair(&mut self, now: Millis, about: String) {
        self.forget_if_over(now);
        *self = Self { repairs: self.repairs.saturating_add(1), last_repair: now, about };
    }

    pub fn forget_if_over(&mut self, now: Millis) {
        if now > self.last_repair + FIGHT_FORGOTTEN_AFTER {
            *self = Self::default();
        }
    }

    /// Until when the child counts as fought over: the next repair, or the end of the report.
    pub fn holds_until(&self, needs_repair: bool) -> Option<Millis> {
        let excess = self.repairs.checked_sub(FREE_REPAIRS)?;
        match needs_repair {
            true => Some(self.last_repair + back_off(SECOND, excess, 20 * SECOND)),
            false => (excess > 0).then_some(self.last_repair + FIGHT_OVER_AFTER),
        }
    }
}

/// `first`, doubled for each earlier attempt, up to `longest`.
pub(crate) fn back_off(first: Millis, earlier_attempts: u32, longest: Millis) -> Millis {
    first.saturating_mul(1 << earlier_attempts.min(32)).min(longest)
}

/// A hash that never leaves the process, so it may cover Secret values.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Stays the same when only the object's status is written.
pub(crate) fn content_fingerprint(object: &Object) -> u64 {
    fn fields_but<'a>(value: &'a Value, skipped: [&str; 2]) -> Vec<(&'a String, &'a Value)> {
        value.as_object().into_iter().flatten().filter(|(key, _)| !skipped.contains(&key.as_str())).collect()
    }
    let metadata = fields_but(object.metadata(), ["resourceVersion", "managedFields"]);
    fingerprint((fields_but(object.value(), ["metadata", "status"]), metadata))
}
