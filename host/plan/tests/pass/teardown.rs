//! A parent that leaves: the finalizer, `finalize`, and the order of deletion.

use pintle_plan::Key;
use pintle_plan::contract::{Answer, Child, ChildState, Departure, Desired, Hook, Pruning, Removal};
use pintle_plan::offline::{Cascade, Fault};
use pintle_plan::request::Refusal;
use serde_json::json;

use crate::rig::{
    HOME, Rig, abroad, after, child, config, config_key, failure, job, job_key, listing, object, parent_key,
};

fn delete_parent(rig: &mut Rig, cascade: Cascade) {
    rig.writes();
    rig.cluster.delete(&parent_key(), cascade).unwrap();
    rig.driver.settle().unwrap();
}

/// A parent with one child, whose plugin fails to finalize it.
fn held() -> Rig {
    let mut rig = Rig::finalizing();
    rig.reconcile(listing([abroad()]));
    rig.script(|_| failure(false));
    rig
}

#[test]
fn the_finalizer_comes_before_the_first_child_that_needs_it_and_goes_with_the_last() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1")]));
    assert_eq!(rig.writes(), ["apply ConfigMap/a", "apply-status Shop/shop"]);
    rig.reconcile(listing([config("a", "1"), abroad()]));
    assert_eq!(rig.writes(), ["patch Shop/shop", "apply ConfigMap/far in abroad"]);
    rig.reconcile(listing([config("a", "1")]));
    assert_eq!(rig.writes(), ["delete ConfigMap/far in abroad", "patch Shop/shop"]);
    assert_eq!(rig.parent().finalizers().count(), 0);
}

#[test]
fn children_go_in_reverse_order_without_the_plugin() {
    let mut rig = Rig::new();
    rig.reconcile(listing([abroad(), after(&abroad(), config("a", "1")), after(&config("a", "1"), config("b", "1"))]));
    rig.set_metadata(&config_key("a"), json!({"finalizers": ["example.com/hold"]}));
    rig.script(|_| panic!("the plugin is called"));
    delete_parent(&mut rig, Cascade::Background);
    assert_eq!(rig.child_writes(), ["delete ConfigMap/b", "delete ConfigMap/a"]);
    assert_eq!(rig.condition("Ready")["message"], "waits for children to go: ConfigMap/a: it is being deleted");
    rig.set_metadata(&config_key("a"), json!({"finalizers": null}));
    assert!(rig.is_gone() && rig.config_names().is_empty());
}

#[test]
fn finalize_may_make_a_child_and_wait_for_it() {
    for cascade in [Cascade::Background, Cascade::Foreground] {
        let mut rig = Rig::finalizing();
        rig.reconcile(listing([Child { removal: Removal::DeleteAfterFinalize, ..config("a", "1") }]));
        rig.script(|call| {
            assert_eq!(call.hook, Hook::Finalize(Departure::Deleted));
            let is_backed_up =
                call.observed.children.iter().any(|it| it.target.kind == "Job" && it.state == ChildState::Ready);
            Ok(if is_backed_up {
                Answer::Done
            } else {
                Answer::Desired(Desired { pruning: Pruning::Hold, ..listing([job("backup")]) })
            })
        });
        delete_parent(&mut rig, cascade);
        assert_eq!((rig.settle().reason.as_str(), rig.config_names().len()), ("Finalizing", 1));
        rig.cluster.make_ready(&job_key()).unwrap();
        assert!(rig.is_gone());
        assert_eq!(rig.driver.children(&parent_key()), []);
    }
}

#[test]
fn finalize_is_not_called_again_once_it_is_done_even_after_a_restart() {
    let mut rig = Rig::finalizing();
    rig.reconcile(listing([config("a", "1")]));
    rig.set_metadata(&config_key("a"), json!({"finalizers": ["example.com/hold"]}));
    delete_parent(&mut rig, Cascade::Background);
    rig.driver.restart();
    rig.script(|_| panic!("the plugin is called"));
    assert!(!rig.is_gone());
    rig.set_metadata(&config_key("a"), json!({"finalizers": null}));
    assert!(rig.is_gone());
}

#[test]
fn a_failing_finalize_holds_the_parent_until_it_is_skipped() {
    let mut rig = held();
    delete_parent(&mut rig, Cascade::Background);
    let report = rig.settle();
    assert!(report.reason == "OutOfStock" && report.message.contains("pintle.dev/skip-finalize"), "{report:?}");
    assert_eq!(rig.config_names(), ["far"]);
    rig.set_metadata(&parent_key(), json!({"annotations": {"pintle.dev/skip-finalize": "true"}}));
    assert!(rig.is_gone() && rig.config_names().is_empty());
}

#[test]
fn a_failing_finalize_does_not_hold_a_terminating_namespace() {
    let mut rig = held();
    rig.cluster.insert(&object("v1", "Namespace", "doomed", json!({}))).unwrap();
    rig.cluster
        .insert(&object(
            "example.com/v1",
            "Shop",
            "a",
            json!({"metadata": {"namespace": "doomed", "finalizers": ["pintle.dev/shop"]}}),
        ))
        .unwrap();
    let namespace = Key::new("", "Namespace", "", "doomed");
    rig.cluster.delete(&namespace, Cascade::Background).unwrap();
    rig.settle();
    assert_eq!(rig.cluster.get(&namespace), None);
    assert!(rig.event_reasons().contains(&"TeardownAbandoned".to_owned()));
}

#[test]
fn a_dying_parent_gets_no_child_back() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1"), config("b", "1")]));
    rig.set_metadata(&config_key("a"), json!({"finalizers": ["example.com/hold"]}));
    delete_parent(&mut rig, Cascade::Foreground);
    assert_eq!((rig.writes(), rig.config_names()), (vec![], vec!["a".to_owned()]));
}

#[test]
fn an_orphaning_delete_leaves_every_child_also_after_a_restart() {
    for (children, restarts) in [(vec![abroad()], false), (vec![abroad(), config("a", "1")], true)] {
        let mut rig = Rig::finalizing();
        rig.reconcile(listing(children.clone()));
        rig.cluster.delete(&parent_key(), Cascade::Orphan).unwrap();
        if restarts {
            rig.driver.restart();
        }
        assert!(rig.is_gone());
        assert_eq!(rig.config_names().len(), children.len());
    }
}

#[test]
fn a_claim_outlives_its_parent_unless_it_is_to_be_deleted() {
    for (removal, stays) in [(Removal::ByKind, true), (Removal::Delete, false)] {
        let mut rig = Rig::new();
        rig.reconcile(listing([Child { removal, ..child(object("v1", "PersistentVolumeClaim", "a", json!({}))) }]));
        delete_parent(&mut rig, Cascade::Foreground);
        assert_eq!(rig.cluster.get(&Key::new("", "PersistentVolumeClaim", HOME, "a")).is_some(), stays);
    }
}

#[test]
fn a_parent_that_is_no_longer_selected_loses_its_children_and_the_finalizer() {
    for last in [config("b", "1"), abroad()] {
        let mut rig = Rig::with(|manifest| manifest["parents"][0]["labelSelector"] = "!closed".into());
        rig.reconcile(listing([config("a", "1"), last]));
        rig.set_metadata(&parent_key(), json!({"labels": {"closed": "yes"}}));
        assert_eq!(rig.driver.settle().unwrap(), []);
        assert_eq!((rig.config_names().len(), rig.parent().finalizers().count()), (0, 0));
        assert!(rig.condition("Ready").is_null());
    }
}

#[test]
fn a_child_is_retained_at_once_although_its_apply_has_to_wait() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1")]));
    let retained = Child { removal: Removal::Retain, ..after(&job("slow"), config("a", "2")) };
    rig.reconcile(listing([job("slow"), retained]));
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    assert_eq!(rig.cluster.get(&config_key("a")).unwrap().value()["data"]["value"], "1");
}

#[test]
fn nothing_that_finalize_leaves_out_is_pruned_before_it_is_done() {
    for pruning in [Pruning::Unlisted, Pruning::AllowEmpty] {
        let mut rig = Rig::finalizing();
        rig.reconcile(listing([Child { removal: Removal::DeleteAfterFinalize, ..config("a", "1") }, config("b", "1")]));
        rig.script(move |_| Ok(Answer::Desired(Desired { pruning, ..listing([job("backup")]) })));
        delete_parent(&mut rig, Cascade::Background);
        assert_eq!(rig.child_writes(), ["apply Job/job"]);
    }
}

#[test]
fn a_child_without_its_reference_does_not_make_a_teardown_look_like_orphaning() {
    let mut rig = Rig::new();
    let (first, linked) = (config("first", "1"), config("linked", "1"));
    rig.reconcile(listing([after(&abroad(), first.clone()), after(&first, linked), abroad()]));
    rig.set_metadata(&config_key("linked"), json!({"finalizers": ["example.com/hold"]}));
    rig.set_metadata(&config_key("first"), json!({"ownerReferences": null}));
    delete_parent(&mut rig, Cascade::Background);
    rig.driver.restart();
    rig.set_metadata(&config_key("linked"), json!({"finalizers": null}));
    assert!(rig.is_gone());
    assert_eq!(rig.config_names(), [""; 0]);
}

#[test]
fn a_child_that_a_foreground_deletion_leaves_to_another_owner_does_not_look_orphaned() {
    let mut rig = Rig::new();
    let other = rig.cluster.insert(&object("v1", "Secret", "other", json!({}))).unwrap();
    let owners = json!([{"apiVersion": "v1", "kind": "Secret", "name": "other", "uid": other.uid()}]);
    let shared = child(object("v1", "ConfigMap", "shared", json!({"metadata": {"ownerReferences": owners}})));
    rig.reconcile(listing([shared, abroad()]));
    delete_parent(&mut rig, Cascade::Foreground);
    assert!(rig.is_gone());
    assert_eq!(rig.config_names(), [""; 0]);
}

#[test]
fn a_foreground_deletion_is_no_orphaning_whatever_it_leaves() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("held", "1"), config("loose", "1"), abroad()]));
    rig.set_metadata(&config_key("held"), json!({"finalizers": ["example.com/hold"]}));
    rig.set_metadata(&config_key("loose"), json!({"ownerReferences": null}));
    rig.disturb("ConfigMap", Fault::Refuse(Refusal::new(503, "", "not now")));
    delete_parent(&mut rig, Cascade::Foreground);
    rig.cluster.disturb(|_| None);
    rig.set_metadata(&config_key("held"), json!({"finalizers": null}));
    rig.driver.restart();
    assert!(rig.is_gone());
    assert_eq!(rig.config_names(), [""; 0]);
}
