//! What must be true of the cluster and the answer whenever the host changes an object.

use std::collections::BTreeMap;

use pintle_plan::contract::{ChildState, Orphaning, Pruning, Removal, WriteMode};
use pintle_plan::marks::{self, Mark, sibling_hash};
use pintle_plan::readiness::judge;
use pintle_plan::request::Operation;
use pintle_plan::{Key, Object};

use crate::model::{Item, Plan, Slot, Step};
use crate::rig::parent_key;
use crate::simulation::{Change, Simulation};

impl Change {
    pub fn key(&self) -> &Key {
        &self.sent.write.key
    }

    pub fn is_delete(&self) -> bool {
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
                Some(item) => item.write == WriteMode::Remove && (live.is_terminating() || !item.best_effort),
                None => !mark.is_retained(),
            };
            is_doomed.then_some((key, mark))
        });
        doomed.collect()
    }
}

/// The first write of a history that breaks a rule, and the rule.
pub fn first_breach(simulation: &Simulation) -> Option<String> {
    simulation.changes.iter().find_map(|change| {
        let rules = [
            (touches_only_its_own(change), "the object is not its to write"),
            (deletes_only_when_it_may(change), "it may not delete this now"),
            (waits_for_what_comes_first(simulation, change), "something in `after` is not ready"),
            (deletes_in_reverse_order(change), "a child that came after it is still there"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| format!("{}: {rule}", change.sent))
    })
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
            // A patch of someone else's object is ready once it is there.
            first if first.patches() && change.own(&slot.key()).is_none() => change.written(first).is_some(),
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

/// The host is given one answer and judged by another, which is how a faulty host would look.
#[test]
fn the_rules_notice_a_breach() {
    let item = |slot, after: &[Slot], adopt| Item {
        slot,
        write: WriteMode::Apply,
        version: "one",
        shape: false,
        after: after.to_vec(),
        best_effort: false,
        adopt,
        removal: Removal::Delete,
        orphaning: Orphaning::Never,
    };
    let lists = |items: &[Item]| Plan::Lists(items.to_vec(), Pruning::Unlisted);
    let (config, job) = (item(Slot::Config, &[], false), item(Slot::Job, &[], false));
    let only_job = lists(&[item(Slot::Job, &[], false)]);
    let config_after_job = lists(&[item(Slot::Config, &[Slot::Job], false), job.clone()]);
    for (before, given, judged_by, rule) in [
        (Step::Squat(Slot::Job), vec![item(Slot::Job, &[], true)], only_job.clone(), "not its to write"),
        (Step::Answer(only_job), vec![], lists(&[]), "may not delete"),
        (Step::Pass, vec![config, job], config_after_job, "is not ready"),
    ] {
        let mut simulation = Simulation::played(false, &[before]);
        simulation.plan = judged_by;
        simulation.rig.answer(Plan::Lists(given, Pruning::AllowEmpty).answer());
        simulation.converge();
        assert!(first_breach(&simulation).is_some_and(|breach| breach.contains(rule)), "{rule}:{simulation}");
    }
}
