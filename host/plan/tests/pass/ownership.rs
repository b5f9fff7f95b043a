//! Owner references, and the cures and replacements that could cost somebody an object or a field.

use pintle_plan::Key;
use pintle_plan::contract::{Child, ChildState, Orphaning, Removal, WriteMode};
use pintle_plan::offline::{Cascade, Fault};
use pintle_plan::request::{Cause, Operation, Refusal};
use serde_json::{Value, json};

use crate::rig::{HOME, Rig, child, config_key, job, job_key, listing, object, parent_key, states};

fn referring(namespace: &str, uid: &str, controller: bool) -> Value {
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Shop", "name": "shop", "uid": uid, "controller": controller});
    object("v1", "ConfigMap", "a", json!({"metadata": {"namespace": namespace, "ownerReferences": [owner]}}))
}

#[test]
fn a_child_that_must_not_be_collected_has_no_reference_to_its_parent_whoever_asks_for_one() {
    let options = [
        (Removal::Retain, Orphaning::Never),
        (Removal::DeleteAfterFinalize, Orphaning::Never),
        (Removal::Delete, Orphaning::Always),
    ];
    for (removal, orphan_dependents) in options {
        for source in ["plugin", "creator", "editor"] {
            let mut rig = Rig::new();
            let referring = referring(HOME, rig.parent().uid(), false);
            let body = if source == "plugin" { referring.clone() } else { object("v1", "ConfigMap", "a", json!({})) };
            if source == "creator" {
                rig.cluster.insert(&referring).unwrap();
            }
            rig.reconcile(listing([Child { removal, orphan_dependents, adopt: true, ..child(body) }]));
            if source == "editor" {
                rig.set_metadata(&config_key("a"), referring["metadata"].clone());
                rig.settle();
            }
            assert_eq!(rig.cluster.get(&config_key("a")).unwrap().owner_references(), [Value::Null; 0], "{source}");
            rig.writes();
            assert_eq!((states(&rig.settle()), rig.writes()), (vec![ChildState::Ready], vec![]));
        }
    }
}

#[test]
fn a_child_abroad_is_not_given_a_reference_that_would_have_it_collected_at_once() {
    let mut rig = Rig::new();
    rig.reconcile(listing([child(referring("abroad", rig.parent().uid(), false))]));
    assert_eq!((rig.child_writes().len(), rig.config_names().len()), (1, 1));
}

#[test]
fn a_namesake_of_the_parent_in_another_namespace_keeps_what_it_controls() {
    let mut rig = Rig::new();
    rig.cluster.insert(&referring("abroad", "the-namesake", true)).unwrap();
    let wanted = child(object("v1", "ConfigMap", "a", json!({"metadata": {"namespace": "abroad"}})));
    assert_eq!(states(&rig.reconcile(listing([Child { adopt: true, ..wanted }]))), [ChildState::Conflict]);
}

#[test]
fn a_retained_child_is_not_replaced() {
    let mut rig = Rig::new();
    let retained = |image| listing([Child { write: WriteMode::Replace, removal: Removal::Retain, ..job(image) }]);
    rig.reconcile(retained("a"));
    let first = rig.cluster.get(&job_key());
    let report = rig.reconcile(retained("b"));
    assert!(report.reason == "ChildInvalid" && report.message.contains("it is retained"), "{report:?}");
    assert_eq!(rig.cluster.get(&job_key()), first);
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    assert_eq!(rig.cluster.get(&job_key()), first);
}

fn invalid(field: &str, message: &str) -> Refusal {
    let causes = vec![Cause { field: field.into(), message: message.into(), ..Cause::default() }];
    Refusal { causes, ..Refusal::new(422, "Invalid", format!("{field}: {message}")) }
}

#[test]
fn only_a_dry_run_that_fails_on_the_name_alone_allows_a_replacement() {
    let taken = invalid("spec.ports[0].nodePort", "Invalid value: 30080: provided port is already allocated");
    for refusal in [taken, Refusal::new(409, "Conflict", "the quota has changed"), Refusal::new(403, "", "over quota")]
    {
        let mut rig = Rig::new();
        rig.reconcile(listing([job("app:30080")]));
        let first = rig.cluster.get(&job_key());
        rig.cluster.disturb(move |write| {
            matches!(write.operation, Operation::Create { dry_run: true, .. }).then(|| Fault::Refuse(refusal.clone()))
        });
        rig.reconcile(listing([Child { write: WriteMode::Replace, ..job("b") }]));
        assert_eq!(rig.cluster.get(&job_key()), first);
    }
}

#[test]
fn a_field_that_rules_out_a_new_value_is_removed_only_with_the_value_that_called_for_it() {
    let (tuning, overruling) = (json!({"rolling": {"surge": 2}}), json!({"type": "Edited", "rolling": {"surge": 2}}));
    for (edit, stays) in [(tuning, true), (overruling, false)] {
        let (mut rig, key) = (Rig::new(), Key::new("", "LimitRange", HOME, "a"));
        let with = |type_: &str| listing([child(object("v1", "LimitRange", "a", json!({"spec": {"type": type_}})))]);
        rig.reconcile(with("Rolling"));
        rig.cluster.edit(&key, "tuner", &json!({"spec": edit})).unwrap();
        let (cluster, watched) = (rig.cluster.clone(), key.clone());
        let is_there = move || !cluster.get(&watched).unwrap().value()["spec"]["rolling"].is_null();
        let is_in_the_way = is_there.clone();
        rig.cluster.disturb(move |write| {
            (matches!(write.operation, Operation::Apply { status: false, .. }) && is_in_the_way())
                .then(|| Fault::Refuse(invalid("spec.rolling", "Forbidden: not with this type")))
        });
        let report = rig.reconcile(with("Recreate"));
        assert_eq!((is_there(), report.message.contains(r#""tuner" has set spec.rolling"#)), (stays, stays));
    }
}
