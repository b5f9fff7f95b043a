//! Plays a history, and notes how things stood at each of the host's writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::contract::Pruning;
use pintle_plan::offline::{Cascade, Exchange, Fault};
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
    snapshots: Vec<Vec<Object>>,
}

pub struct Simulation {
    pub rig: Rig,
    pub plan: Plan,
    pub changes: Vec<Change>,
    /// Every write, in words.
    pub trace: Vec<String>,
    pub ours: BTreeSet<String>,
    /// The UIDs that others have made, and have not deleted.
    pub foreign: BTreeSet<String>,
    pub report: Option<Report>,
    wire: Arc<Mutex<Wire>>,
}

impl Simulation {
    pub fn new(finalizes: bool) -> Self {
        let rig = if finalizes { Rig::finalizing() } else { Rig::new() };
        let wire = Arc::<Mutex<Wire>>::default();
        let (cluster, tapped) = (rig.cluster.clone(), wire.clone());
        rig.cluster.disturb(move |_| tapped.lock().carry(cluster.objects()));
        let (changes, trace, ours, foreign) = Default::default();
        Self {
            rig,
            plan: Plan::Lists(Vec::new(), Pruning::Unlisted),
            changes,
            trace,
            ours,
            foreign,
            report: None,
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

    /// Runs passes an hour apart, with children becoming ready, until two in a row change nothing.
    pub fn converge(&mut self) {
        self.rig.driver.set_auto_ready(true);
        let mut calm = 0;
        for _ in 0..40 {
            let (before, mishaps) = (self.rig.cluster.objects(), self.wire.lock().mishaps.len());
            self.rig.cluster.advance(Duration::from_secs(3600));
            self.pass();
            let is_calm = before == self.rig.cluster.objects() && mishaps == self.wire.lock().mishaps.len();
            calm = if is_calm { calm + 1 } else { 0 };
            if calm == 2 {
                return self.rig.driver.set_auto_ready(false);
            }
        }
        panic!("it does not settle:\n{}", self.trace.join("\n"));
    }

    /// Returns the writes of the pass.
    pub fn pass(&mut self) -> Vec<Exchange> {
        self.report = self.rig.driver.pass(&parent_key()).report;
        let (writes, mut wire) = (self.rig.cluster.take_writes(), self.wire.lock());
        if std::mem::take(&mut wire.killed) {
            self.rig.driver.restart();
        }
        for (sent, objects) in writes.iter().zip(std::mem::take(&mut wire.snapshots)) {
            self.trace.push(sent.to_string());
            let key = &sent.write.key;
            if sent.before == sent.after || *key == parent_key() || key.kind == "Event" {
                continue;
            }
            let objects = objects.into_iter().map(|object| (object.key(), object)).collect();
            self.changes.push(Change { sent: sent.clone(), plan: self.plan.clone(), objects, ours: self.ours.clone() });
            let takes = sent.before.is_none() || self.plan.item(key).is_some_and(|item| item.adopt);
            if let Some(object) = sent.after.as_ref().filter(|it| takes && pintle_plan::marks::Mark::on(it).is_some()) {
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
            let is_restored = pintle_plan::marks::Mark::on(&original)
                .is_some_and(|mark| mark.child == Object::new(copy.clone()).key());
            if !is_restored {
                self.insert_foreign(&copy);
            }
        }
    }

    fn insert_foreign(&mut self, object: &serde_json::Value) {
        self.foreign.extend(self.rig.cluster.insert(object).map(|made| made.uid().to_owned()));
    }
}

/// The hook holds the cluster, and the cluster holds the hook.
impl Drop for Simulation {
    fn drop(&mut self) {
        self.rig.cluster.disturb(|_| None);
    }
}

impl Wire {
    fn carry(&mut self, objects: Vec<Object>) -> Option<Fault> {
        self.snapshots.push(objects);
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
        })
    }
}
