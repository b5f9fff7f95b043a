//! A preview writes nothing, and foretells what the passes then do.

use pintle_plan::Object;
use pintle_plan::call::Call;
use pintle_plan::contract::{Answer, Child, ChildState, Desired, Pruning, Removal, WriteMode};
use pintle_plan::preview::{Action, Change, Preview, differences};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::rig::*;

fn foresee(rig: &mut Rig, desired: Desired) -> Preview {
    rig.answer(Ok(Answer::Desired(desired)));
    look(rig)
}

fn look(rig: &mut Rig) -> Preview {
    let before = rig.cluster.objects();
    let preview = rig.driver.preview(&parent_key()).unwrap();
    assert_eq!(rig.cluster.objects(), before);
    preview
}

fn actions(preview: &Preview) -> Vec<(&str, Action)> {
    preview.changes.iter().map(|change| (change.key.name.as_str(), change.action)).collect()
}

fn fields(preview: &Preview) -> Value {
    json!(preview.changes.iter().flat_map(|change| &change.fields).collect::<Vec<_>>())
}

fn deployment(spec: Value) -> Child {
    child(object("apps/v1", "Deployment", "web", json!({"spec": spec})))
}

fn template(container: Value) -> Value {
    json!({"spec": {"containers": [container]}})
}

#[test]
fn a_field_that_is_no_longer_set_goes_and_only_a_new_template_restarts_pods() {
    let mut rig = Rig::new();
    let pods = |image: &str| template(json!({"name": "app", "image": image}));
    rig.reconcile(listing([deployment(json!({"replicas": 3, "template": pods("a")}))]));

    let unset = foresee(&mut rig, listing([deployment(json!({"template": pods("a")}))]));
    assert_eq!((fields(&unset), unset.restarts()), (json!([{"path": "spec.replicas", "before": 3}]), 0));

    let newer = foresee(&mut rig, listing([deployment(json!({"replicas": 3, "template": pods("b")}))]));
    let image = json!([{"path": "spec.template.spec.containers[name=app].image", "before": "a", "after": "b"}]);
    assert_eq!((fields(&newer), newer.restarts()), (image, 1));
}

#[test]
fn the_servers_spelling_of_a_template_is_no_restart() {
    let mut rig = Rig::new();
    let spec = |replicas: u8, cpu: &str, field: Value| {
        let env = json!([{"name": "POD", "valueFrom": {"fieldRef": field}}]);
        let app = json!({"name": "app", "env": env, "resources": {"limits": {"cpu": cpu}}});
        listing([deployment(json!({"replicas": replicas, "template": template(app)}))])
    };
    rig.reconcile(spec(1, "2", json!({"apiVersion": "v1", "fieldPath": "metadata.name"})));
    let scaled = foresee(&mut rig, spec(2, "2000m", json!({"fieldPath": "metadata.name"})));
    assert_eq!((fields(&scaled), scaled.restarts()), (json!([{"path": "spec.replicas", "before": 1, "after": 2}]), 0));
}

#[test]
fn children_that_wait_are_counted() {
    let mut rig = Rig::new();
    let chain = listing([job("a"), after(&job("a"), config("next", "1"))]);
    assert_eq!(actions(&foresee(&mut rig, chain.clone())), [("next", Action::Create), ("job", Action::Create)]);
    assert_eq!(states(&rig.reconcile(chain)), [ChildState::Progressing, ChildState::Waiting]);
    assert_eq!(actions(&look(&mut rig)), [("next", Action::Create)]);
}

#[test]
fn a_step_that_waits_for_readiness_and_for_the_status_is_foreseen() {
    let mut rig = Rig::new();
    rig.script(|call: Call| {
        let is_done = call.observed.children.iter().any(|it| it.target.name == "job" && it.state == ChildState::Ready);
        let next = call.observed.parent.contains("migrated").then(|| config("next", "1"));
        let status = is_done.then(|| json!({"step": "migrated"}).to_string());
        Ok(Answer::Desired(Desired { status, ..listing([job("a")].into_iter().chain(next)) }))
    });
    assert_eq!(actions(&look(&mut rig)), [("next", Action::Create), ("job", Action::Create)]);
}

#[test]
fn every_child_that_is_unlisted_removed_or_replaced_is_a_deletion() {
    let mut rig = Rig::new();
    let replaced = |image| Child { write: WriteMode::Replace, ..job(image) };
    let retained = Child { removal: Removal::Retain, ..config("retained", "1") };
    rig.reconcile(listing([config("removed", "1"), config("unlisted", "1"), retained, replaced("a")]));

    for pruning in [Pruning::Unlisted, Pruning::Hold] {
        let children = [Child { write: WriteMode::Remove, ..config("removed", "1") }, replaced("b")];
        let preview = foresee(&mut rig, Desired { pruning, ..listing(children) });
        let expected = [("removed", Action::Delete), ("unlisted", Action::Delete), ("job", Action::Replace)];
        assert_eq!(actions(&preview), expected);
        assert_eq!(
            (
                preview.count(Action::Delete) + preview.count(Action::Replace),
                preview.restarts(),
                preview.changes[1].held
            ),
            (3, 1, pruning == Pruning::Hold)
        );
        let image = json!([{"path": "spec.template.spec.containers[name=app].image", "before": "a", "after": "b"}]);
        assert_eq!(fields(&preview), image);
    }
    let empty = foresee(&mut rig, Desired::default());
    assert_eq!(
        (empty.count(Action::Delete) + empty.count(Action::Replace), empty.failure.unwrap().reason.as_str()),
        (3, "EmptyAnswer")
    );
}

#[test]
fn a_failure_or_a_refusal_is_told_and_deletes_nothing() {
    let mut rig = Rig::new();
    rig.reconcile(listing([job("a")]));
    let immutable = foresee(&mut rig, listing([job("b")]));
    assert_eq!((actions(&immutable), immutable.obstacles[0].state), (vec![], ChildState::Invalid));

    let twice = foresee(&mut rig, listing([config("a", "1"), config("a", "2")]));
    assert_eq!((twice.changes, twice.failure.unwrap().reason.as_str()), (vec![], "DuplicateChild"));
    rig.answer(failure(true));
    let failed = look(&mut rig);
    assert!(failed.changes.is_empty() && failed.failure.unwrap().transient);
}

#[test]
fn secret_values_are_masked_wherever_they_were_copied() {
    let mut rig = Rig::new();
    let both = |value: &str| listing([secret(value), config("url", &format!("db://app:{value}@db"))]);
    let created = foresee(&mut rig, both("hunter2"));
    let expected = json!([
        {"path": "data", "after": {"value": "db://app:[secret]@db"}},
        {"path": "data", "after": {"value": "[secret]"}},
    ]);
    assert_eq!(fields(&created), expected);
    rig.reconcile(both("hunter2"));
    let expected = json!([
        {"path": "data.value", "before": "db://app:[secret]@db", "after": "db://app:[secret]@db"},
        {"path": "data.value", "before": "[secret]", "after": "[secret]"},
    ]);
    assert_eq!(fields(&foresee(&mut rig, both("swordfish"))), expected);
}

fn answers() -> impl Strategy<Value = Desired> {
    let data = prop::collection::btree_map("[x-z]", "[12]", 0..3);
    prop::collection::btree_map("[a-e]", (data, any::<bool>()), 0..5).prop_map(|configs| {
        let mut children: Vec<Child> = Vec::new();
        for (name, (data, waits)) in configs {
            let config = child(object("v1", "ConfigMap", &name, json!({"data": data})));
            children.push(children.last().filter(|_| waits).map_or(config.clone(), |last| after(last, config)));
        }
        Desired { pruning: Pruning::AllowEmpty, ..listing(children) }
    })
}

fn values() -> impl Strategy<Value = Value> {
    prop_oneof![Just(Value::Null), "[ab]".prop_map(Value::from)].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("name|x", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_preview_foretells_the_passes_and_then_finds_nothing_left(first in answers(), second in answers()) {
        let mut rig = Rig::new();
        rig.reconcile(first);
        let configs = |rig: &Rig| ["a", "b", "c", "d", "e"].map(|name| rig.cluster.get(&config_key(name)));
        let before = configs(&rig);
        let preview = foresee(&mut rig, second);
        rig.settle();
        let happened = |(before, after): (&Option<Object>, Option<Object>)| match (before, &after) {
            (None, None) => None,
            (None, Some(after)) => Some((after.key(), Action::Create, Vec::new())),
            (Some(before), None) => Some((before.key(), Action::Delete, Vec::new())),
            (Some(before), Some(after)) => {
                let [was, is] = [before, after].map(|it| json!({"data": it.value()["data"]}));
                (was != is).then(|| (after.key(), Action::Change, pintle_plan::preview::differences(&was, &is)))
            }
        };
        let gist = |Change { key, action, fields, .. }| (key, action, if action == Action::Change { fields } else { Vec::new() });
        let happened: Vec<_> = before.iter().zip(configs(&rig)).filter_map(happened).collect();
        prop_assert_eq!(preview.changes.into_iter().map(gist).collect::<Vec<_>>(), happened);
        prop_assert!(look(&mut rig).is_empty());
    }

    #[test]
    fn only_equal_values_have_no_differences(before in values(), after in values()) {
        prop_assert_eq!(differences(&before, &after).is_empty(), before == after);
    }
}

#[test]
fn a_parent_that_only_stops_being_ready_is_a_change() {
    let mut rig = Rig::new();
    let saying =
        |is_ready| Desired { conditions: vec![condition("Ready", is_ready, "")], ..listing([config("a", "1")]) };
    rig.reconcile(saying(true));
    assert!(foresee(&mut rig, saying(true)).is_empty());
    let preview = foresee(&mut rig, saying(false));
    assert_eq!(preview.changes.iter().map(|change| &change.key).collect::<Vec<_>>(), [&parent_key()]);
    assert!(fields(&preview)[0]["after"].as_str().unwrap().starts_with("False"), "{preview:?}");
}
