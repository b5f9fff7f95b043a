//! The promises that hold for any answer and any history.

use std::collections::BTreeMap;

use pintle_plan::contract::{ChildState, WriteMode};
use pintle_plan::marks::{self, Mark, sibling_hash};
use pintle_plan::offline::Exchange;
use pintle_plan::readiness::judge;
use pintle_plan::report::{Report, Standing};
use pintle_plan::request::Operation;
use pintle_plan::{Key, Object};
use proptest::prelude::*;
use serde_json::Value;

use crate::model::{Item, Mishap, Plan, Slot, Step, cascade, history, mishap, plan, slot};
use crate::rig::{parent_key, seeded};
use crate::simulation::{Change, Simulation};

impl Change {
    fn key(&self) -> &Key {
        &self.sent.write.key
    }

    fn is_delete(&self) -> bool {
        matches!(self.sent.write.operation, Operation::Delete { .. })
    }

    fn is_teardown(&self) -> bool {
        self.objects.get(&parent_key()).is_none_or(Object::is_terminating)
    }

    /// The host looks after a child's marks whatever its write mode, and whatever it waits for.
    fn is_only_to_marks(&self) -> bool {
        let [before, after] = [&self.sent.before, &self.sent.after].map(|object| {
            let mut value = object.as_ref()?.value().clone();
            marks::strip(&mut value);
            value["metadata"]
                .as_object_mut()?
                .retain(|field, _| !["resourceVersion", "ownerReferences", "generation"].contains(&field.as_str()));
            Some(value)
        });
        self.own(self.key()).is_some() && before == after
    }

    /// How the answer lists the object, unless the parent is past having answers.
    fn item(&self) -> Option<&Item> {
        self.plan.item(self.key()).filter(|_| !self.is_teardown())
    }

    fn own(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).filter(|object| self.ours.contains(object.uid()))
    }

    /// The live object of an item that has nothing left to write.
    fn written(&self, item: &Item) -> Option<&Object> {
        let live = if item.applies() { self.own(&item.slot.key()) } else { self.objects.get(&item.slot.key()) };
        live.filter(|live| item.shows_in(live))
    }

    /// The children that are to be deleted, with their marks.
    fn doomed(&self) -> BTreeMap<&Key, Mark> {
        let doomed = self.objects.iter().filter_map(|(key, live)| {
            let mark = Mark::on(self.own(key)?)?;
            let is_doomed = match self.plan.item(key).filter(|_| !self.is_teardown()) {
                Some(item) => item.write == WriteMode::Remove && live.is_terminating(),
                None => !mark.is_retained(),
            };
            is_doomed.then_some((key, mark))
        });
        doomed.collect()
    }
}

/// Checks every change of a history, and shows the writes if one breaks the rule.
fn check(simulation: &Simulation, rule: impl Fn(&Change) -> bool) -> Result<(), TestCaseError> {
    match simulation.changes.iter().find(|change| !rule(change)) {
        Some(change) => Err(TestCaseError::fail(format!("{} in:\n{}", change.sent, simulation.trace.join("\n")))),
        None => Ok(()),
    }
}

fn touches_only_its_own(change: &Change) -> bool {
    match change.item() {
        item if change.sent.before.is_none() => item.is_some_and(Item::creates),
        Some(item) if item.write == WriteMode::Keep => change.is_only_to_marks(),
        Some(item) if item.patches() => {
            !change.is_delete()
                && change.sent.before.as_ref().and_then(Mark::on) == change.sent.after.as_ref().and_then(Mark::on)
        }
        item => change.own(change.key()).is_some() || item.is_some_and(|item| item.adopt),
    }
}

fn deletes_only_when_it_may(change: &Change) -> bool {
    let mut required = change.plan.items().iter().filter(|item| item.creates() && !item.best_effort);
    match change.item() {
        _ if !change.is_delete() => true,
        Some(item) => matches!(item.write, WriteMode::Remove | WriteMode::Replace),
        None if !change.doomed().contains_key(change.key()) => false,
        None => {
            change.is_teardown() || change.plan.allows_pruning() && required.all(|item| change.written(item).is_some())
        }
    }
}

fn waits_for_what_comes_first(simulation: &Simulation, change: &Change) -> bool {
    let is_ready = |live: &Object| {
        judge(&simulation.rig.cluster.resource(live.api_version(), live.kind()).unwrap(), live).0 == ChildState::Ready
    };
    change.is_only_to_marks()
        || change.item().iter().flat_map(|item| &item.after).all(|slot| match change.plan.item(&slot.key()).unwrap() {
            first if first.write == WriteMode::Remove => change.own(&slot.key()).is_none(),
            first => change.written(first).is_some_and(is_ready),
        })
}

fn deletes_in_reverse_order(change: &Change) -> bool {
    let doomed = change.doomed();
    let followers = |key: &Key| -> Vec<&Key> {
        doomed.iter().filter(|(_, mark)| mark.after.contains(&sibling_hash(key))).map(|(key, _)| *key).collect()
    };
    // Marks that different answers left can form a cycle, which has to be broken somewhere.
    let mut reached = followers(change.key());
    for _ in Slot::ALL {
        reached = reached.into_iter().flat_map(followers).collect();
    }
    !change.is_delete() || change.item().is_some() || followers(change.key()).is_empty() || !reached.is_empty()
}

/// A host that has forgotten a trouble finds it out again, and tells it again, to no effect.
fn is_in_vain(sent: &Exchange) -> bool {
    sent.refusal.as_ref().is_some_and(|refusal| refusal.is_permanent() || refusal.reason == "AlreadyExists")
}

fn has_trouble(report: &Report) -> bool {
    let troubles = [ChildState::Invalid, ChildState::Conflict, ChildState::Failed];
    report.failed || report.children.iter().any(|child| troubles.contains(&child.state))
}

/// All but what the server assigns, times, generated values and Events.
fn end_state(simulation: &Simulation) -> Vec<Value> {
    fn scrub(value: &mut Value) {
        const ASSIGNED: [&str; 6] =
            ["uid", "resourceVersion", "managedFields", "creationTimestamp", "deletionTimestamp", "lastTransitionTime"];
        match value {
            Value::Object(map) => {
                map.retain(|name, _| !ASSIGNED.contains(&name.as_str()));
                if let Some(generated @ Value::String(_)) = map.get_mut("generated") {
                    *generated = true.into();
                }
                map.values_mut().for_each(scrub);
            }
            Value::Array(list) => list.iter_mut().for_each(scrub),
            _ => {}
        }
    }
    let objects = simulation.rig.cluster.objects().into_iter().filter(|object| object.kind() != "Event");
    let mut objects: Vec<Value> = objects.map(|object| object.value().clone()).collect();
    objects.iter_mut().for_each(scrub);
    objects
}

fn converged(finalizes: bool, steps: &[Step], mishaps: &[(usize, Mishap)]) -> Simulation {
    let mut simulation = Simulation::new(finalizes);
    mishaps.iter().for_each(|(turn, mishap)| simulation.take(&Step::Disturb(*turn, *mishap)));
    for step in steps {
        simulation.take(step);
        if !matches!(step, Step::Squat(_)) {
            simulation.converge();
        }
    }
    simulation
}

fn deletions(simulation: &Simulation) -> Vec<&Key> {
    let mut deleted: Vec<&Key> =
        simulation.changes.iter().filter(|change| change.is_delete()).map(Change::key).collect();
    deleted.sort();
    deleted
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn it_settles_and_is_then_quiet_also_after_a_restart(finalizes: bool, history in history()) {
        let mut simulation = Simulation::played(finalizes, &history);
        prop_assert!(simulation.pass().is_empty(), "{}", simulation.trace.join("\n"));
        simulation.take(&Step::Restart);
        let has_trouble = simulation.report.as_ref().is_some_and(has_trouble);
        prop_assert!(simulation.pass().iter().all(|sent| has_trouble && is_in_vain(sent)), "{}", simulation.trace.join("\n"));
    }

    #[test]
    fn a_ready_parent_has_what_its_answer_asks_for_and_no_more(finalizes: bool, history in history()) {
        let simulation = Simulation::played(finalizes, &history);
        let (plan, trace) = (&simulation.plan, simulation.trace.join("\n"));
        let is_ready = simulation.report.as_ref().is_some_and(|report| report.standing == Standing::Ready);
        for key in Slot::ALL.map(Slot::key).iter().filter(|_| is_ready) {
            let live = simulation.rig.cluster.get(key);
            let own = live.as_ref().filter(|live| simulation.ours.contains(live.uid()));
            let holds = match plan.item(key) {
                Some(item) if item.best_effort || item.write == WriteMode::Keep => true,
                Some(item) if item.write == WriteMode::Remove => own.is_none(),
                Some(item) if item.applies() => own.is_some_and(|live| item.shows_in(live)),
                Some(item) => live.is_some_and(|live| item.shows_in(&live)),
                None => !plan.allows_pruning() || own.and_then(Mark::on).is_none_or(|mark| mark.is_retained()),
            };
            prop_assert!(holds && matches!(plan, Plan::Lists(..)), "{key} in:\n{trace}");
        }
    }

    #[test]
    fn it_changes_and_deletes_only_its_own(finalizes: bool, history in history()) {
        let simulation = Simulation::played(finalizes, &history);
        check(&simulation, touches_only_its_own)?;
        let left = simulation.rig.cluster.objects();
        prop_assert!(simulation.foreign.iter().all(|uid| left.iter().any(|object| object.uid() == uid)));
    }

    #[test]
    fn it_prunes_only_when_it_may(finalizes: bool, history in history()) {
        check(&Simulation::played(finalizes, &history), deletes_only_when_it_may)?;
    }

    #[test]
    fn it_writes_in_order_and_deletes_in_reverse(finalizes: bool, history in history()) {
        let simulation = Simulation::played(finalizes, &history);
        check(&simulation, |change| waits_for_what_comes_first(&simulation, change))?;
        check(&simulation, deletes_in_reverse_order)?;
    }

    #[test]
    fn a_deleted_parent_goes_and_leaves_exactly_what_is_retained(
        finalizes: bool,
        mut history in history(),
        cascade in cascade(),
    ) {
        history.retain(|step| !matches!(step, Step::DeleteParent(_)));
        let mut simulation = Simulation::played(finalizes, &history);
        let children = |simulation: &Simulation| simulation.rig.driver.children(&parent_key());
        let retained = children(&simulation).into_iter().filter(|child| Mark::on(child).unwrap().is_retained());
        let retained: Vec<Key> = retained.map(|child| child.key()).collect();
        simulation.take(&Step::DeleteParent(cascade));
        simulation.converge();
        let left: Vec<Key> = children(&simulation).iter().map(Object::key).collect();
        prop_assert_eq!((simulation.rig.cluster.get(&parent_key()), left), (None, retained), "{}", simulation.trace.join("\n"));
    }

    #[test]
    fn a_disturbed_run_ends_like_an_undisturbed_one(
        finalizes: bool,
        squatted in prop::collection::vec(slot(), 0..3),
        plans in prop::collection::vec(plan(), 1..4),
        end in prop::option::weighted(0.3, cascade()),
        mishaps in prop::collection::vec((0..16_usize, mishap()), 1..5),
    ) {
        let steps = squatted.into_iter().map(Step::Squat).chain(plans.into_iter().map(Step::Answer));
        let steps: Vec<Step> = steps.chain(end.map(Step::DeleteParent)).collect();
        let (calm, disturbed) = (converged(finalizes, &steps, &[]), converged(finalizes, &steps, &mishaps));
        let traces = format!("{}\n\nagainst\n\n{}", disturbed.trace.join("\n"), calm.trace.join("\n"));
        prop_assert_eq!(end_state(&disturbed), end_state(&calm), "{}", traces);
        prop_assert_eq!(deletions(&disturbed), deletions(&calm), "{}", traces);
    }
}
