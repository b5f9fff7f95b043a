//! Runs a plugin's passes over an offline cluster, in place of the host's queue.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::cluster::Cluster;
use super::world::{OfflineWorld, Reader};
use crate::call::{Call, CallResult};
use crate::contract::{ChildState, Millis};
use crate::identity::{Key, split_api_version};
use crate::manifest::Role;
use crate::marks::{Mark, owner_hash};
use crate::object::Object;
use crate::preview::{self, Preview};
use crate::report::{Outcome, Report};
use crate::request::Refusal;
use crate::{Memory, Parent, Plugin, StatusShape, readiness};

/// Each link of a chain of `after` can take a round.
const MAX_ROUNDS: usize = 200;

/// One plugin at work on a [`Cluster`]. `F` answers its calls.
pub struct Driver<F> {
    reader: Arc<Reader>,
    plugin: Arc<Plugin>,
    call: F,
    /// By the parent's UID.
    memories: HashMap<String, Memory>,
    wakes: BTreeMap<Key, Millis>,
    reports: BTreeMap<Key, Report>,
    auto_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{parent} is still changing after {MAX_ROUNDS} passes: the plugin must answer the same when nothing has changed"
)]
pub struct Restless {
    pub parent: Key,
}

impl<F: FnMut(Call) -> CallResult> Driver<F> {
    /// Installs the plugin's CRDs. A second driver for the same plugin finds the first one's children.
    pub fn new(cluster: &Cluster, plugin: Plugin, call: F) -> Result<Self, Refusal> {
        cluster.install(&plugin.manifest)?;
        let (reader, plugin) = (Arc::new(Reader(cluster.clone())), Arc::new(plugin));
        let (memories, wakes, reports) = Default::default();
        Ok(Self { reader, plugin, call, memories, wakes, reports, auto_ready: false })
    }

    /// Whether children that are on their way become ready after each pass. At first they do not.
    pub fn set_auto_ready(&mut self, auto_ready: bool) {
        self.auto_ready = auto_ready;
    }

    /// Serves the same plugin with another configuration.
    pub fn set_plugin(&mut self, plugin: Plugin) {
        self.plugin = Arc::new(plugin);
        self.memories.values_mut().for_each(Memory::forgive);
    }

    /// An object that is written whenever time has passed, which a clock that stands still hides.
    /// A copy of the cluster gets two later passes: one write may be a deadline's doing, but not one in each.
    pub fn follows_clock(&mut self, parent: &Key) -> Option<Key> {
        /// It changes the millisecond, the second and the minute.
        const NUDGE: Millis = 61_001;
        let copy = self.reader.0.fork();
        let nudge = self.wake_of(parent).map_or(NUDGE, |wake| NUDGE.min(wake.saturating_sub(copy.now()) / 3));
        let mut driver = Driver {
            reader: Arc::new(Reader(copy.clone())),
            plugin: self.plugin.clone(),
            call: &mut self.call,
            memories: self.memories.clone(),
            wakes: BTreeMap::new(),
            reports: BTreeMap::new(),
            auto_ready: self.auto_ready,
        };
        let mut written_later = || {
            copy.set_now(copy.now() + nudge);
            driver.pass(parent);
            let changed =
                copy.take_writes().into_iter().find(|it| it.before != it.after && it.write.key.kind != "Event")?;
            // What follows from that change is not the clock's doing.
            let _ = driver.settle();
            copy.take_writes();
            Some(changed.write.key)
        };
        written_later().and_then(|_| written_later())
    }

    /// Runs passes over all parents until nothing changes, and reports on those that are left.
    /// The clock stands still, so whatever backs off waits for [`Driver::next_wake`].
    pub fn settle(&mut self) -> Result<Vec<Report>, Restless> {
        let mut round = 0;
        loop {
            let mut busy = None;
            for parent in self.parents() {
                let revision = self.reader.0.server().revision;
                self.pass(&parent);
                if self.reader.0.server().revision != revision {
                    busy = Some(parent);
                }
            }
            round += 1;
            match busy {
                None => return Ok(self.parents().iter().filter_map(|key| self.reports.get(key).cloned()).collect()),
                Some(parent) if round == MAX_ROUNDS => return Err(Restless { parent }),
                Some(_) => {}
            }
        }
    }

    /// Runs one pass. It does nothing for an object that is missing, or is of no parent kind.
    pub fn pass(&mut self, key: &Key) -> Outcome {
        self.wakes.remove(key);
        let Some(parent) = self.parent(key) else { return Outcome::default() };
        let memory = self.memories.entry(parent.object.uid().to_owned()).or_default();
        if self.reader.0.server().orphaning.contains(parent.object.uid()) {
            memory.note_orphaning(parent.object.uid());
        }
        let world = OfflineWorld {
            reader: self.reader.clone(),
            plugin: &self.plugin.id,
            parent: key,
            call: RefCell::new(&mut self.call),
        };
        let outcome = futures::executor::block_on(crate::run(&world, &self.plugin, parent, memory));
        self.wakes.extend(outcome.again_at.map(|time| (key.clone(), time)));
        match (&outcome.report, outcome.again_at) {
            (Some(report), _) => drop(self.reports.insert(key.clone(), report.clone())),
            (None, None) => drop(self.reports.remove(key)),
            // The pass was put off, so the last report stands.
            (None, Some(_)) => {}
        }
        if self.auto_ready {
            self.ready_children(key);
        }
        outcome
    }

    /// What passes would do to a parent, which they leave as it is.
    pub fn preview(&mut self, key: &Key) -> Option<Preview> {
        let parent = self.parent(key)?;
        let (reader, call) = (self.reader.clone(), RefCell::new(&mut self.call));
        let world = OfflineWorld { reader, plugin: &self.plugin.id, parent: key, call };
        futures::executor::block_on(preview::from_cache(&world, &self.plugin, parent)).ok()
    }

    /// The earliest time at which a parent has asked for another pass.
    pub fn next_wake(&self) -> Option<Millis> {
        self.wakes.iter().filter(|(key, _)| self.reader.0.get(key).is_some()).map(|(_, time)| *time).min()
    }

    /// The time at which this parent has asked for another pass.
    pub fn wake_of(&self, parent: &Key) -> Option<Millis> {
        self.wakes.get(parent).copied().filter(|_| self.reader.0.get(parent).is_some())
    }

    /// Forgets all that a host keeps in memory.
    pub fn restart(&mut self) {
        self.memories.clear();
        self.wakes.clear();
        self.reports.clear();
        self.reader.0.server().orphaning.clear();
    }

    /// Every object of a parent kind in the plugin's reach, selected or not.
    pub fn parents(&self) -> Vec<Key> {
        let all = self.plugin.manifest.parents.iter().flat_map(|kind| self.reader.0.list(kind.group(), &kind.kind));
        let in_reach = |key: &Key| self.plugin.namespace.as_ref().is_none_or(|only| *only == key.namespace);
        all.map(|object| object.key()).filter(in_reach).collect()
    }

    /// The objects that bear this parent's marks, in order of their keys.
    pub fn children(&self, parent: &Key) -> Vec<Object> {
        let labelled = self.reader.labelled(&self.plugin.id, &owner_hash(&self.plugin.id, parent));
        let stored =
            labelled.into_iter().filter_map(|(_, object)| Some((object.key(), self.reader.0.get(&object.key())?)));
        let marked = stored.filter(|(key, object)| Mark::on(object).is_some_and(|mark| mark.child == *key));
        marked.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn parent(&self, key: &Key) -> Option<Parent> {
        let kind = self.plugin.manifest.parent_kind(key)?;
        let resource = self.reader.0.resource(&kind.api_version, &kind.kind)?;
        let object = self.reader.read(&resource, key)?;
        let crd = self.reader.0.server().crd(&key.group, &key.kind);
        let version = split_api_version(&kind.api_version).1;
        let status = crd.map(|crd| StatusShape::of(crd.value(), version)).unwrap_or_default();
        Some(Parent { resource, object, status })
    }

    /// Makes ready the children that are on their way. One that is itself a parent of this plugin
    /// gets its status from its own pass.
    pub fn ready_children(&self, parent: &Key) {
        let cluster = &self.reader.0;
        for child in self.children(parent) {
            let key = child.key();
            let state =
                cluster.resource(child.api_version(), child.kind()).map(|kind| readiness::judge(&kind, &child).0);
            let is_ours = self.plugin.manifest.parent_kind(&key).is_some_and(|kind| kind.role == Role::Owner);
            if state == Some(ChildState::Progressing) && !is_ours {
                // A child that cannot be made ready shows in the next report.
                let _ = cluster.make_ready(&key);
            }
        }
    }
}
