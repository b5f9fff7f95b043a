//! The offline cluster answers as the API server does.

use serde_json::{Value, json};

use super::*;
use crate::contract::ChildState;
use crate::identity::Key;
use crate::object::{Object, items, text};
use crate::readiness::judge;
use crate::request::{CREATE_ONLY, Operation, Refusal, Write};

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}});
    json_patch::merge(&mut object, &rest);
    object
}

fn config(name: &str, rest: Value) -> Value {
    object("v1", "ConfigMap", name, rest)
}

fn deployment(container: Value) -> Value {
    let spec = json!({"selector": {"matchLabels": {"a": "b"}}, "template": {"spec": {"containers": [container]}}});
    object("apps/v1", "Deployment", "web", json!({"spec": spec}))
}

fn shop(rest: Value) -> Value {
    object("example.com/v1", "Shop", "a", rest)
}

fn with_shops() -> Cluster {
    let spec = json!({"properties": {"size": {"default": 1}}});
    let schema = json!({"properties": {"spec": spec, "status": {"properties": {"url": {}}}}});
    let version = json!({"name": "v1", "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let crd = json!({"group": "example.com", "names": {"kind": "Shop", "plural": "shops"}, "versions": [version]});
    let cluster = Cluster::new();
    cluster
        .insert(&object("apiextensions.k8s.io/v1", kinds::CRD.1, "shops.example.com", json!({"spec": crd})))
        .unwrap();
    cluster
}

fn send(cluster: &Cluster, manager: &str, target: &Value, operation: Operation) -> Result<Option<Object>, Refusal> {
    let resource = cluster.resource(text(&target["apiVersion"]), text(&target["kind"])).unwrap();
    let key = resource.key("default", text(&target["metadata"]["name"]));
    cluster.send(Write { resource, key, manager: manager.into(), operation })
}

fn apply(cluster: &Cluster, manager: &str, body: Value) -> Result<Object, Refusal> {
    send(cluster, manager, &body.clone(), Operation::Apply { body, status: false }).map(Option::unwrap)
}

fn code<T>(answer: Result<T, Refusal>) -> u16 {
    answer.map_or_else(|refusal| refusal.code, |_| 200)
}

fn owned_by<'a>(object: &'a Object, manager: &str) -> &'a Value {
    let entry = items(&object.metadata()["managedFields"]).iter().find(|entry| entry["manager"] == manager);
    entry.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

#[test]
fn the_preconditions_of_an_apply_hold_for_the_same_a_missing_and_a_new_object() {
    let table = [
        (false, false, [200, 200, 200]),
        (true, false, [200, 409, 422]),
        (false, true, [200, 200, 409]),
        (true, true, [200, 409, 409]),
    ];
    for (with_uid, with_version, expected) in table {
        let answers = [0, 1, 2].map(|steps| {
            let cluster = Cluster::new();
            let first = cluster.apply(&config("a", json!({}))).unwrap();
            if steps > 0 {
                cluster.delete(&first.key(), Cascade::Background).unwrap();
            }
            if steps > 1 {
                cluster.apply(&config("a", json!({}))).unwrap();
            }
            let (uid, version) = (with_uid.then(|| first.uid()), with_version.then(|| first.resource_version()));
            let metadata = json!({"uid": uid, "resourceVersion": version});
            code(apply(&cluster, "us", config("a", json!({"metadata": metadata}))))
        });
        assert_eq!(answers, expected, "uid: {with_uid}, version: {with_version}");
    }
}

#[test]
fn a_create_only_apply_creates_once() {
    let cluster = Cluster::new();
    let body = config("a", json!({"metadata": {"resourceVersion": CREATE_ONLY}}));
    assert_eq!([0, 1].map(|_| code(apply(&cluster, "us", body.clone()))), [200, 409]);
}

#[test]
fn an_apply_is_recorded_in_the_form_of_fields_v1() {
    let stored = apply(
        &Cluster::new(),
        "us",
        deployment(json!({"name": "app", "args": ["a"], "ports": [{"containerPort": 80}]})),
    );
    let port = json!({r#"k:{"containerPort":80,"protocol":"TCP"}"#: {".": {}, "f:containerPort": {}}});
    let containers = json!({r#"k:{"name":"app"}"#: {".": {}, "f:name": {}, "f:args": {}, "f:ports": port}});
    let expected = json!({"f:spec": {"f:selector": {}, "f:template": {"f:spec": {"f:containers": containers}}}});
    assert_eq!(*owned_by(&stored.unwrap(), "us"), expected);
}

#[test]
fn a_write_that_changes_nothing_keeps_the_version() {
    let cluster = Cluster::new();
    let body = config("a", json!({"metadata": {"finalizers": ["a/b"]}, "data": {"a": "1"}}));
    let key = apply(&cluster, "us", body.clone()).unwrap().key();
    let edited = cluster.edit(&key, "them", &json!({"metadata": {"finalizers": ["c/d", "a/b"]}})).unwrap();
    cluster.advance(std::time::Duration::from_secs(5));
    assert_eq!(apply(&cluster, "us", body).unwrap(), edited);
    assert_eq!(cluster.edit(&key, "them", &json!({"data": {"a": "1"}})).unwrap(), edited);
}

#[test]
fn a_dropped_field_goes_unless_another_manager_shares_it() {
    let cluster = Cluster::new();
    apply(&cluster, "us", config("a", json!({"metadata": {"labels": {"a": "1"}}, "data": {"a": "1", "b": "2"}})))
        .unwrap();
    apply(&cluster, "them", config("a", json!({"data": {"b": "2"}}))).unwrap();
    let stored = apply(&cluster, "us", config("a", json!({}))).unwrap();
    assert_eq!((&stored.value()["data"], stored.metadata().get("labels")), (&json!({"b": "2"}), None));
    assert_eq!(*owned_by(&stored, "us"), Value::Null);
}

#[test]
fn an_edit_takes_a_field_and_a_forced_apply_takes_it_back() {
    let cluster = Cluster::new();
    let body = config("a", json!({"data": {"a": "1", "b": "2"}}));
    let key = apply(&cluster, "us", body.clone()).unwrap().key();
    let edited = cluster.edit(&key, "them", &json!({"data": {"a": "x", "c": "3"}})).unwrap();
    assert_eq!(*owned_by(&edited, "us"), json!({"f:data": {"f:b": {}}}));
    let repaired = apply(&cluster, "us", body).unwrap();
    assert_eq!(repaired.value()["data"], json!({"a": "1", "b": "2", "c": "3"}));
    assert_eq!(*owned_by(&repaired, "them"), json!({"f:data": {"f:c": {}}}));
}

#[test]
fn keyed_lists_merge_and_other_lists_are_replaced() {
    let cluster = Cluster::new();
    let container = |name: &str| deployment(json!({"name": "app", "args": [name], "env": [{"name": name}]}));
    for (manager, name) in [("us", "A"), ("them", "B"), ("us", "C")] {
        apply(&cluster, manager, container(name)).unwrap();
    }
    let expected = json!([{"name": "app", "args": ["C"], "env": [{"name": "B"}, {"name": "C"}]}]);
    assert_eq!(cluster.list("apps", "Deployment")[0].value()["spec"]["template"]["spec"]["containers"], expected);
    let twice = deployment(json!({"name": "app", "env": [{"name": "A"}, {"name": "A"}]}));
    assert!(apply(&cluster, "us", twice).unwrap_err().faults_the_body());
}

#[test]
fn a_patch_can_hand_fields_to_an_applier() {
    let cluster = Cluster::new();
    let made = cluster.insert(&config("a", json!({"data": {"a": "1"}}))).unwrap();
    let entry = json!({"manager": "us", "operation": "Apply", "fieldsV1": owned_by(&made, "kubectl-create")});
    cluster.edit(&made.key(), "us", &json!({"metadata": {"managedFields": [entry]}})).unwrap();
    assert_eq!(apply(&cluster, "us", config("a", json!({}))).unwrap().value().get("data"), None);
}

#[test]
fn the_status_and_the_rest_are_written_apart_and_only_the_spec_moves_the_generation() {
    let cluster = with_shops();
    let made = apply(&cluster, "us", shop(json!({"spec": {}, "status": {"url": "a"}}))).unwrap();
    assert_eq!((&made.value()["spec"], made.value().get("status")), (&json!({"size": 1}), None));
    let body = shop(json!({"spec": {"size": 9}, "status": {"url": "b"}}));
    send(&cluster, "us", &body.clone(), Operation::Apply { body, status: true }).unwrap();
    let labelled = cluster.edit(&made.key(), "them", &json!({"metadata": {"labels": {"a": "b"}}})).unwrap();
    assert_eq!((labelled.generation(), &labelled.value()["spec"]["size"]), (Some(1), &json!(1)));
    let resized = apply(&cluster, "us", shop(json!({"spec": {"size": 2}}))).unwrap();
    assert_eq!((resized.generation(), &resized.value()["status"]), (Some(2), &json!({"url": "b"})));
}

#[test]
fn an_apply_of_an_undeclared_field_is_refused() {
    let refusal = apply(&with_shops(), "us", shop(json!({"spec": {"colour": "red"}}))).unwrap_err();
    assert!(refusal.faults_the_body() && refusal.message.contains(".spec.colour"), "{refusal}");
}

#[test]
fn an_immutable_field_is_refused_though_a_dry_run_finds_the_form_valid() {
    for (api_version, kind, change, field) in [
        ("apps/v1", "Deployment", json!({"spec": {"selector": {"matchLabels": {}}}}), "spec.selector"),
        ("apps/v1", "StatefulSet", json!({"spec": {"volumeClaimTemplates": [{}]}}), "spec"),
        ("batch/v1", "Job", json!({"spec": {"template": {}}}), "spec.template"),
        ("v1", "Secret", json!({"type": "kubernetes.io/tls"}), "type"),
    ] {
        let (cluster, body) = (Cluster::new(), object(api_version, kind, "a", change));
        let dry_run = || code(send(&cluster, "us", &body, Operation::Create { body: body.clone(), dry_run: true }));
        assert_eq!((dry_run(), cluster.objects().len()), (200, 0));
        cluster.apply(&object(api_version, kind, "a", json!({}))).unwrap();
        let refusal = apply(&cluster, "us", body.clone()).unwrap_err();
        assert_eq!((refusal.code, refusal.causes[0].field.as_str(), dry_run()), (422, field, 409));
    }
}

/// An owner, its dependent which a finalizer holds, and a dependent of that.
fn family() -> (Cluster, [Key; 3]) {
    let cluster = Cluster::new();
    let dependent = |name: &str, owner: &Object, finalizers: &[&str]| {
        let reference = json!({"uid": owner.uid(), "blockOwnerDeletion": true});
        let metadata = json!({"ownerReferences": [reference], "finalizers": finalizers});
        cluster.insert(&config(name, json!({"metadata": metadata}))).unwrap()
    };
    let owner = cluster.insert(&config("a", json!({}))).unwrap();
    let held = dependent("b", &owner, &["example.com/hold"]);
    let keys = [owner.key(), held.key(), dependent("c", &held, &[]).key()];
    (cluster, keys)
}

#[test]
fn each_cascade_has_its_own_order() {
    for (cascade, while_held, in_the_end) in [
        (Cascade::Background, [None, Some(true), Some(false)], 0),
        (Cascade::Foreground, [Some(true), Some(true), None], 0),
        (Cascade::Orphan, [None, Some(false), Some(false)], 2),
    ] {
        let (cluster, keys) = family();
        cluster.delete(&keys[0], cascade).unwrap();
        assert_eq!(
            keys.each_ref().map(|key| cluster.get(key).map(|it| it.is_terminating())),
            while_held,
            "{cascade:?}"
        );
        cluster.edit(&keys[1], "them", &json!({"metadata": {"finalizers": null}})).unwrap();
        assert_eq!(cluster.objects().len(), in_the_end, "{cascade:?}");
    }
}

#[test]
fn a_dependent_in_another_namespace_is_collected_at_once() {
    let (cluster, [owner, ..]) = family();
    let metadata = json!({"namespace": "other", "ownerReferences": [{"uid": cluster.get(&owner).unwrap().uid()}]});
    let stray = cluster.insert(&config("d", json!({"metadata": metadata}))).unwrap();
    assert_eq!(cluster.get(&stray.key()), None);
}

#[test]
fn a_terminating_namespace_takes_nothing_new_and_waits_for_what_it_holds() {
    let (cluster, [_, held, _]) = family();
    let namespace = cluster.insert(&object("v1", "Namespace", "default", json!({}))).unwrap().key();
    cluster.delete(&namespace, Cascade::Background).unwrap();
    assert!(cluster.insert(&config("d", json!({}))).unwrap_err().is_namespace_terminating());
    assert_eq!(code(cluster.edit(&held, "them", &json!({"metadata": {"finalizers": ["example.com/more"]}}))), 422);
    cluster.edit(&held, "them", &json!({"metadata": {"finalizers": []}})).unwrap();
    assert_eq!(cluster.objects(), []);
}

#[test]
fn a_delete_checks_its_preconditions() {
    let (cluster, body) = (Cluster::new(), config("a", json!({})));
    let stored = cluster.insert(&body).unwrap();
    let (uid, version) = (stored.uid(), stored.resource_version());
    let answers = [("other", version), (uid, "7"), (uid, version), (uid, version)].map(|(uid, version)| {
        code(send(
            &cluster,
            "us",
            &body,
            Operation::Delete { uid: uid.into(), resource_version: version.into(), orphan: false },
        ))
    });
    assert_eq!(answers, [409, 409, 200, 404]);
}

#[test]
fn a_refused_write_has_no_effect_and_one_whose_answer_is_lost_has() {
    for (fault, expected) in [(Fault::Refuse(Refusal::new(429, "", "")), (429, 0)), (Fault::LoseAnswer, (0, 1))] {
        let cluster = Cluster::new();
        cluster.disturb(move |_| Some(fault.clone()));
        assert_eq!((code(apply(&cluster, "us", config("a", json!({})))), cluster.objects().len()), expected);
        assert_eq!(cluster.take_writes()[0].to_string(), format!("apply ConfigMap/a in default ({})", expected.0));
    }
}

#[test]
fn only_custom_kinds_are_ever_assumed() {
    let cluster = Cluster::new();
    assert_eq!(code(cluster.insert(&shop(json!({})))), 404);
    cluster.assume_kinds();
    assert_eq!(code(cluster.insert(&shop(json!({})))), 200);
    assert_eq!(cluster.resource("apps/v1", "Deploymnet"), None);
}

#[test]
fn an_object_that_is_made_ready_or_failed_is_judged_so() {
    let kinds = [
        ("apps/v1", "Deployment", true),
        ("apps/v1", "StatefulSet", false),
        ("apps/v1", "DaemonSet", false),
        ("apps/v1", "ReplicaSet", false),
        ("batch/v1", "Job", true),
        ("v1", "Pod", true),
        ("v1", "PersistentVolumeClaim", true),
        ("v1", "Service", false),
        ("networking.k8s.io/v1", "Ingress", false),
        ("example.com/v1", "Shop", true),
    ];
    let cluster = with_shops();
    for (api_version, kind, can_fail) in kinds {
        let state = |object: Object| judge(&cluster.resource(api_version, kind).unwrap(), &object).0;
        let made = cluster.insert(&object(api_version, kind, "a", json!({"spec": {"type": "LoadBalancer"}}))).unwrap();
        assert_eq!(
            cluster.make_failed(&made.key(), "no").map(state).ok(),
            can_fail.then_some(ChildState::Failed),
            "{kind}"
        );
        assert_eq!(cluster.make_ready(&made.key()).map(state), Ok(ChildState::Ready), "{kind}");
        assert_eq!(state(made), ChildState::Progressing, "{kind}");
    }
}
