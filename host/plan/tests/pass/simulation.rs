//! Plays a history, and notes how things stood at each of the host's writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::contract::Pruning;
use pintle_plan::marks::Mark;
use pintle_plan::object::Stamp;
use pintle_plan::offline::{Cascade, Cluster, Exchange, Fault};
use pintle_plan::report::Report;
use pintle_plan::request::Refusal;
use pintle_plan::{Key, Object};
use serde_json::json;

use crate::model::{Mishap, Plan, Slot, Step};
use crate::rig::{Rig, parent_key};

const HOLD: &str = "example.com/hold";

/// A write to something other than the parent or an Event, which took effect.
pub struct Change {
    pub sent: Exchange,
    pub plan: Plan,
    /// All objects just before it.
    pub objects: BTreeMap<Key, Object>,
    /// The UIDs that the host had created or adopted until then.
    pub ours: BTreeSet<String>,
}

#[derive(Default)]
struct Wire {
    /// Counts the writes.
    sent: usize,
    mishaps: BTreeMap<usize, Mishap>,
    killed: bool,
    /// The UIDs that were deleted just ahead of a write.
    overtaken: Vec<String>,
    snapshots: Vec<Vec<Object>>,
}

pub struct Simulation {
    pub rig: Rig,
    pub plan: Plan,
    pub changes: Vec<Change>,
    /// Every step and write, in words.
    trace: Vec<String>,
    pub ours: BTreeSet<String>,
    /// The UIDs that others have made, and have not deleted.
    pub foreign: BTreeSet<String>,
    pub report: Option<Report>,
    echoes: Vec<Stamp>,
    restarts: usize,
    wire: Arc<Mutex<Wire>>,
}

impl Simulation {
    pub fn new(finalizes: bool) -> Self {
        let rig = if finalizes { Rig::finalizing() } else { Rig::new() };
        let wire = Arc::<Mutex<Wire>>::default();
        let (cluster, tapped) = (rig.cluster.clone(), wire.clone());
        rig.cluster.disturb(move |write| {
            let mut wire = tapped.lock();
            let fault = wire.carry(&cluster, &write.key);
            wire.snapshots.push(cluster.objects());
            fault
        });
        let (changes, trace, ours, foreign, report, echoes, restarts) = Default::default();
        Self {
            rig,
            plan: Plan::Lists(Vec::new(), Pruning::Unlisted),
            changes,
            trace,
            ours,
            foreign,
            report,
            echoes,
            restarts,
            wire,
        }
    }

    /// Runs a pass after each step. In the end all trouble stops, and the host converges.
    pub fn played(finalizes: bool, history: &[Step]) -> Self {
        let mut simulation = Self::new(finalizes);
        for step in history {
            simulation.take(step);
            simulation.pass();
        }
        simulation.wire.lock().mishaps.clear();
        for held in simulation.rig.cluster.objects().iter().filter(|object| object.has_finalizer(HOLD)) {
            let patch =
                json!({"metadata": {"finalizers": held.finalizers().filter(|it| *it != HOLD).collect::<Vec<_>>()}});
            simulation.rig.cluster.edit(&held.key(), "holder", &patch).unwrap();
        }
        simulation.converge();
        simulation
    }

    pub fn take(&mut self, step: &Step) {
        self.trace.push(format!("-- {step:?}"));
        let cluster = self.rig.cluster.clone();
        // A step that does not fit the present state, such as an edit of what is missing, is refused and skipped.
        let edit = |slot: &Slot, metadata| drop(cluster.edit(&slot.key(), "meddler", &json!({"metadata": metadata})));
        match step {
            Step::Answer(plan) => {
                self.rig.answer(plan.answer());
                self.plan = plan.clone();
            }
            Step::Pass => {}
            Step::Converge => self.converge(),
            Step::Restart => self.rig.driver.restart(),
            Step::Disturb(later, mishap) => {
                let mut wire = self.wire.lock();
                let turn = wire.sent + later;
                wire.mishaps.insert(turn, *mishap);
            }
            Step::Squat(slot) => self.insert_foreign(&slot.object("foreign", false)),
            Step::Copy(from, to) => self.copy(*from, *to),
            Step::Drift(slot) => edit(slot, json!({"labels": {"version": "drifted"}})),
            Step::Hold(slot) => edit(slot, json!({"finalizers": [HOLD]})),
            Step::Delete(slot) => {
                if let Some(object) = cluster.get(&slot.key()) {
                    self.foreign.remove(object.uid());
                    cluster.delete(&slot.key(), Cascade::Background).unwrap();
                }
            }
            Step::Ready(slot) => drop(cluster.make_ready(&slot.key())),
            Step::Fail(slot) => drop(cluster.make_failed(&slot.key(), "it broke")),
            Step::DeleteParent(cascade) => cluster.delete(&parent_key(), *cascade).unwrap(),
        }
    }

    /// Runs a pass only when a host would: after news, after a restart, or as the last one asked.
    /// Children become ready meanwhile. It ends when two retries in a row have changed nothing.
    pub fn converge(&mut self) {
        let watched = |rig: &Rig| -> Vec<Object> {
            rig.cluster.objects().into_iter().filter(|it| it.kind() != "Event").collect()
        };
        self.rig.driver.set_auto_ready(true);
        let mut retries = 0;
        for _ in 0..40 {
            let (before, restarts, mishaps) = (watched(&self.rig), self.restarts, self.wire.lock().mishaps.len());
            self.pass();
            let after = watched(&self.rig);
            if self.is_news(&before, &after) || restarts != self.restarts {
                retries = 0;
                continue;
            }
            retries = if before == after && mishaps == self.wire.lock().mishaps.len() { retries + 1 } else { 0 };
            if self.rig.driver.next_wake().is_none() || retries > 2 {
                return self.rig.driver.set_auto_ready(false);
            }
            self.rig.cluster.advance(Duration::from_secs(3600));
        }
        panic!("it does not settle:{self}");
    }

    fn is_news(&self, before: &[Object], after: &[Object]) -> bool {
        let is_known = |it: &Object| before.contains(it) || it.stamp().is_some_and(|it| self.echoes.contains(&it));
        !after.iter().all(is_known) || before.iter().any(|old| after.iter().all(|new| new.uid() != old.uid()))
    }

    /// Returns the writes of the pass.
    pub fn pass(&mut self) -> Vec<Exchange> {
        let outcome = self.rig.driver.pass(&parent_key());
        (self.report, self.echoes) = (outcome.report, outcome.echoes);
        let (writes, mut wire) = (self.rig.cluster.take_writes(), self.wire.lock());
        if std::mem::take(&mut wire.killed) {
            self.rig.driver.restart();
            self.restarts += 1;
        }
        self.foreign.retain(|uid| !wire.overtaken.contains(uid));
        for (sent, objects) in writes.iter().zip(std::mem::take(&mut wire.snapshots)) {
            self.trace.push(sent.to_string());
            let key = &sent.write.key;
            if sent.before == sent.after || *key == parent_key() || key.kind == "Event" {
                continue;
            }
            let objects = objects.into_iter().map(|object| (object.key(), object)).collect();
            self.changes.push(Change { sent: sent.clone(), plan: self.plan.clone(), objects, ours: self.ours.clone() });
            let takes = sent.before.is_none() || self.plan.item(key).is_some_and(|item| item.adopt);
            if let Some(object) = sent.after.as_ref().filter(|it| takes && Mark::on(it).is_some()) {
                self.ours.insert(object.uid().to_owned());
                self.foreign.remove(object.uid());
            }
        }
        writes
    }

    fn copy(&mut self, from: Slot, to: Slot) {
        let Some(original) = self.rig.cluster.get(&from.key()) else { return };
        let mut renamed = from.object("", false);
        renamed["metadata"]["name"] = "copy".into();
        for mut copy in [renamed, to.object("", false)] {
            copy["metadata"]["labels"] = original.metadata()["labels"].clone();
            copy["metadata"]["annotations"] = original.metadata()["annotations"].clone();
            // A copy of a copy that lands on the first one's name is a restored child.
            let is_restored = Mark::on(&original).is_some_and(|mark| mark.child == Object::new(copy.clone()).key());
            if !is_restored {
                self.insert_foreign(&copy);
            }
        }
    }

    fn insert_foreign(&mut self, object: &serde_json::Value) {
        self.foreign.extend(self.rig.cluster.insert(object).map(|made| made.uid().to_owned()));
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.trace.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}

/// The hook holds the cluster, and the cluster holds the hook.
impl Drop for Simulation {
    fn drop(&mut self) {
        self.rig.cluster.disturb(|_| None);
    }
}

impl Wire {
    fn carry(&mut self, cluster: &Cluster, key: &Key) -> Option<Fault> {
        if self.killed {
            return Some(Fault::Refuse(Refusal::lease_lost()));
        }
        let mishap = self.mishaps.remove(&self.sent);
        self.sent += 1;
        self.killed = matches!(mishap, Some(Mishap::KilledBefore | Mishap::KilledAfter));
        Some(match mishap? {
            Mishap::Refused(code) => Fault::Refuse(Refusal::new(code, "", "try again later")),
            Mishap::KilledBefore => Fault::Refuse(Refusal::lease_lost()),
            Mishap::AnswerLost | Mishap::KilledAfter => Fault::LoseAnswer,
            Mishap::Overtaken => {
                let slot = Slot::ALL.into_iter().find(|slot| slot.key() == *key)?;
                if let Some(old) = cluster.get(key) {
                    self.overtaken.push(old.uid().to_owned());
                    cluster.delete(key, Cascade::Background).unwrap();
                }
                // It is refused while a finalizer holds the old one.
                drop(cluster.insert(&slot.object("foreign", false)));
                return None;
            }
        })
    }
}
