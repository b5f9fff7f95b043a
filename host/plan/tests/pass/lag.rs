//! What a pass may not do on the word of a cache that is behind, or of a list that failed.

use pintle_plan::contract::{Answer, Child, ChildState, WriteMode};
use pintle_plan::offline::{Cascade, Cluster, ListFault};
use pintle_plan::report::Standing;
use pintle_plan::request::Refusal;
use serde_json::json;

use crate::rig::{Rig, abroad, child, config, job, listing, object, parent_key, secret, states};

/// What users can do to a parent after a pass has read it.
const LATE_CHANGES: [fn(&Cluster); 4] = [
    |cluster| drop(cluster.edit(&parent_key(), "user", &json!({"spec": {"size": 2}})).unwrap()),
    |cluster| {
        cluster.edit(&parent_key(), "user", &json!({"metadata": {"annotations": {"pintle.dev/paused": ""}}})).unwrap();
    },
    |cluster| cluster.delete(&parent_key(), Cascade::Orphan).unwrap(),
    |cluster| {
        cluster.delete(&parent_key(), Cascade::Orphan).unwrap();
        cluster.insert(&object("example.com/v1", "Shop", "shop", json!({"spec": {}}))).unwrap();
    },
];

/// One pass, during whose first call the parent changes.
fn overtaken_pass(rig: &mut Rig, change: fn(&Cluster), answer: Answer) {
    let mut cluster = Some(rig.cluster.clone());
    rig.script(move |_| {
        cluster.take().iter().for_each(change);
        Ok(answer.clone())
    });
    rig.writes();
    let outcome = rig.driver.pass(&parent_key());
    assert_eq!((outcome.report, outcome.again_at), (None, Some(rig.cluster.now())));
}

fn refuse_lists(rig: &mut Rig, kind: &str) {
    rig.cluster.disturb_lists(kind, Some(ListFault::Refuse(Refusal::new(403, "Forbidden", "no"))));
    rig.driver.restart();
}

#[test]
fn nothing_is_deleted_for_a_parent_that_has_changed_since_it_was_read() {
    let removal = Child { write: WriteMode::Remove, ..job("a") };
    let replacement = Child { write: WriteMode::Replace, ..job("b") };
    for change in LATE_CHANGES {
        for more in [None, Some(removal.clone()), Some(replacement.clone())] {
            let mut rig = Rig::new();
            rig.reconcile(listing([config("a", "1"), job("a")]));
            overtaken_pass(&mut rig, change, Answer::Desired(listing(more.into_iter().chain([config("a", "1")]))));
            assert_eq!(rig.child_writes(), [""; 0]);
        }
    }
}

#[test]
fn a_pass_whose_patch_finds_the_parent_changed_starts_over() {
    let patch = object("example.com/v1", "Shop", "shop", json!({"metadata": {"labels": {"seen": "yes"}}}));
    for change in LATE_CHANGES {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("old", "1")]));
        let answer = listing([Child { write: WriteMode::Patch, ..child(patch.clone()) }]);
        overtaken_pass(&mut rig, change, Answer::Desired(answer));
        assert_eq!(rig.child_writes(), [""; 0]);
    }
}

#[test]
fn a_teardown_deletes_a_child_that_the_cache_lacks() {
    let mut rig = Rig::new();
    rig.reconcile(listing([abroad()]));
    rig.cluster.disturb_lists("ConfigMap", Some(ListFault::Behind));
    rig.driver.restart();
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    assert!(rig.is_gone());
    assert_eq!(rig.config_names(), [""; 0]);
}

#[test]
fn the_finalizer_stays_for_a_child_that_the_cache_lacks() {
    let mut rig = Rig::new();
    rig.reconcile(listing([abroad(), secret("1")]));
    rig.cluster.disturb_lists("ConfigMap", Some(ListFault::Behind));
    rig.driver.restart();
    rig.answer(Ok(Answer::Desired(listing([secret("1")]))));
    rig.driver.pass(&parent_key());
    assert_eq!((rig.config_names().len(), rig.parent().finalizers().count()), (1, 1));
    rig.settle();
    assert_eq!((rig.config_names().len(), rig.parent().finalizers().count()), (0, 0));
}

#[test]
fn a_kind_that_cannot_be_listed_holds_only_its_own_children_and_pruning() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1"), config("old", "1"), secret("1")]));
    refuse_lists(&mut rig, "Secret");
    rig.writes();
    let report = rig.reconcile(listing([config("a", "2"), config("old", "1"), secret("2")]));
    assert_eq!(states(&report), [ChildState::Ready, ChildState::Ready, ChildState::Retrying]);
    assert_eq!(rig.reconcile(listing([config("a", "2"), config("old", "1")])).standing, Standing::Ready);
    let report = rig.reconcile(listing([config("a", "2")]));
    assert!(report.reason == "ReadFailed" && report.message.contains("Secret"), "{report:?}");
    assert_eq!(rig.child_writes(), ["apply ConfigMap/a"]);
    rig.cluster.disturb_lists("Secret", None);
    rig.wake();
    assert_eq!(rig.settle().standing, Standing::Ready);
    assert_eq!(rig.child_writes(), ["delete ConfigMap/old", "delete Secret/key"]);
}

#[test]
fn a_kind_that_cannot_be_listed_holds_the_finalizer() {
    let mut rig = Rig::new();
    rig.reconcile(listing([abroad(), secret("1")]));
    refuse_lists(&mut rig, "ConfigMap");
    assert_eq!(rig.reconcile(listing([secret("1")])).reason, "ReadFailed");
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    assert!(!rig.is_gone());
    rig.cluster.disturb_lists("ConfigMap", None);
    assert!(rig.is_gone() && rig.config_names().is_empty());
}

#[test]
fn finalize_is_not_asked_about_only_some_of_the_children() {
    let mut rig = Rig::finalizing();
    rig.reconcile(listing([config("a", "1")]));
    refuse_lists(&mut rig, "ConfigMap");
    rig.script(|_| panic!("the plugin is called"));
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    assert_eq!(rig.settle().reason, "ReadFailed");
}

#[test]
fn a_child_to_keep_or_remove_is_found_although_its_kind_is_not_on_record() {
    for (write, left) in [(WriteMode::Keep, 1), (WriteMode::Remove, 0)] {
        let mut before = Rig::new();
        before.reconcile(listing([abroad()]));
        let mut rig = Rig::new();
        rig.cluster.insert(before.cluster.list("", "ConfigMap")[0].value()).unwrap();
        assert_eq!(states(&rig.reconcile(listing([Child { write, ..abroad() }]))), [ChildState::Ready]);
        assert_eq!(rig.config_names().len(), left);
    }
}
