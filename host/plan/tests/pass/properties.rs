//! The promises that hold for any answer and any history.

use pintle_plan::contract::{ChildState, WriteMode};
use pintle_plan::marks::Mark;
use pintle_plan::offline::Exchange;
use pintle_plan::report::{Report, Standing};
use pintle_plan::{Key, Object};
use proptest::prelude::*;
use serde_json::Value;

use crate::model::{Mishap, Plan, Slot, Step, cascade, history, mishap, plan, slot};
use crate::rig::{parent_key, seeded};
use crate::rules::first_breach;
use crate::simulation::{Change, Simulation};

/// A host that has forgotten a trouble finds it out again, and tells it again, to no effect.
fn is_in_vain(sent: &Exchange) -> bool {
    sent.refusal.as_ref().is_some_and(|refusal| refusal.faults_the_body() || refusal.code == 409)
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

fn is_as_answered(simulation: &Simulation, key: &Key) -> bool {
    let live = simulation.rig.cluster.get(key);
    let own = live.as_ref().filter(|live| simulation.ours.contains(live.uid()));
    match simulation.plan.item(key) {
        Some(item) if item.best_effort || item.write == WriteMode::Keep => true,
        Some(item) if item.write == WriteMode::Remove => own.is_none(),
        Some(item) if item.applies() => own.is_some_and(|live| item.shows_in(live)),
        Some(item) => live.is_some_and(|live| item.shows_in(&live)),
        None => !simulation.plan.allows_pruning() || own.and_then(Mark::on).is_none_or(|mark| mark.is_retained()),
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn it_writes_only_its_own_in_order_and_prunes_only_when_it_may(finalizes: bool, history in history()) {
        let simulation = Simulation::played(finalizes, &history);
        prop_assert_eq!(first_breach(&simulation), None, "{}", simulation);
        let left = simulation.rig.cluster.objects();
        let is_left = |uid: &String| left.iter().any(|object| object.uid() == uid);
        prop_assert!(simulation.foreign.iter().all(is_left), "a foreign object is gone:{simulation}");
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn it_settles_on_its_answer_and_is_then_quiet_also_after_a_restart(finalizes: bool, history in history()) {
        let mut simulation = Simulation::played(finalizes, &history);
        if simulation.report.as_ref().is_some_and(|report| report.standing == Standing::Ready) {
            let is_true = Slot::ALL.iter().all(|slot| is_as_answered(&simulation, &slot.key()));
            prop_assert!(is_true && matches!(simulation.plan, Plan::Lists(..)), "it is not ready:{simulation}");
        }
        prop_assert!(simulation.pass().is_empty(), "it is not quiet:{simulation}");
        let has_trouble = simulation.report.as_ref().is_some_and(has_trouble);
        simulation.take(&Step::Restart);
        let is_quiet = simulation.pass().iter().all(|sent| has_trouble && is_in_vain(sent));
        prop_assert!(is_quiet, "it is not quiet after a restart:{simulation}");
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
        prop_assert_eq!((simulation.rig.cluster.get(&parent_key()), left), (None, retained), "{}", simulation);
        prop_assert_eq!(first_breach(&simulation), None, "{}", simulation);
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
        prop_assert_eq!(end_state(&disturbed), end_state(&calm), "{}\nagainst{}", disturbed, calm);
        prop_assert_eq!(deletions(&disturbed), deletions(&calm), "{}\nagainst{}", disturbed, calm);
    }
}
