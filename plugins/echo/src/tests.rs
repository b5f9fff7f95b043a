//! Checks that a script's fields do what the README says.

use std::time::Duration;

use pintle_sdk::prelude::*;
use pintle_sdk::testing::Cluster;

use crate::{SPEC_ANNOTATION, plugin};

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

fn settled(cluster: &mut Cluster, kind: &str, spec: Value) -> ObjectRef {
    let parent = json!({"apiVersion": "test.pintle.dev/v1", "kind": kind, "metadata": {"name": "e"}, "spec": spec});
    let parent = cluster.apply(parent);
    cluster.settle();
    parent
}

#[test]
fn the_example_becomes_ready_with_the_configured_labels_and_no_finalizer() {
    let mut cluster = Cluster::with_config(plugin(), json!({"labels": {"example.com/team": "blue"}}));
    let echo = cluster.apply_yaml(include_str!("../examples/ordered.yaml")).remove(0);
    cluster.settle();
    let (echo, secret) = (cluster.object(echo), cluster.object(ObjectRef::new("v1", "Secret", "second")));
    assert_eq!(secret.secret_bytes("password").map(|password| password.len()), Some(24));
    assert_eq!(secret.label("example.com/team"), Some("blue"));
    assert_eq!(echo["status"]["children"][1]["state"], "ready");
    assert!(echo.is_true("Ready") && echo["metadata"]["finalizers"].is_null());
}

#[test]
fn reads_are_reported_and_feed_children() {
    let mut cluster = Cluster::new(plugin());
    cluster.apply_yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {copy: me}}, data: {k: v}}");
    let query = json!({"kind": "ConfigMap", "namespace": "*", "labelSelector": "copy"});
    let spec = json!({
        "gets": [
            {"kind": "ConfigMap", "name": "a", "path": "/data/k"},
            {"kind": "ConfigMap", "name": "b"},
            {"kind": "Unicorn", "name": "c"},
        ],
        "selects": [query],
        "children": [
            {"object": config_map("$(name)-copy"), "forEach": query, "copy": [{"path": "/data/k", "to": "/data/j"}]},
            {"object": config_map("unfed"), "copy": [{"path": "/spec/nothing", "to": "/data/j"}]},
        ],
    });
    let echo = settled(&mut cluster, "Echo", spec);
    let status = &cluster.object(&echo)["status"];
    assert_eq!(status["gets"][0], json!({"found": true, "value": "v"}));
    assert_eq!((&status["gets"][1]["found"], &status["gets"][2]["error"]), (&json!(false), &json!("unknown-kind")));
    assert_eq!(status["selects"], json!([{"names": ["default/a"]}]));
    assert_eq!(cluster.children(&echo), ["ConfigMap/a-copy"]);
    assert_eq!(cluster.object(&config_map("a-copy"))["data"], json!({"j": "v"}));
}

#[test]
fn a_child_can_wait_for_its_time_and_hold_random_text() {
    let mut cluster = Cluster::new(plugin());
    let time = cluster.now() + Duration::from_secs(5);
    let child = json!({"object": config_map("late"), "notBefore": time, "random": "/data/r", "write": "ensure"});
    let echo = settled(&mut cluster, "Echo", json!({"children": [child]}));
    assert!(cluster.children(&echo).is_empty());
    cluster.advance(Duration::from_secs(5));
    assert_eq!(cluster.object(&config_map("late"))["data"]["r"].as_str().map(str::len), Some(32));
}

#[test]
fn a_cluster_echo_makes_many_children_in_a_namespace() {
    let mut cluster = Cluster::new(plugin());
    let spec = json!({"misbehave": {"manyChildren": {"count": 2, "size": 3}, "namespace": "far"}});
    let echo = settled(&mut cluster, "ClusterEcho", spec);
    assert_eq!(cluster.children(&echo), ["ConfigMap/e-0", "ConfigMap/e-1"]);
    assert_eq!(cluster.object(ObjectRef::from(&config_map("e-1")).in_namespace("far"))["data"]["value"], "xxx");
}

#[test]
fn a_bad_answer_stalls_the_parent_and_writes_no_child() {
    for mut spec in [
        json!({"misbehave": {"fail": {}}}),
        json!({"misbehave": {"badJson": "child"}}),
        json!({"misbehave": {"badJson": "status"}}),
        json!({"extra": {"unheardOf": true}}),
    ] {
        let mut cluster = Cluster::new(plugin());
        spec["objects"] = json!([config_map("a")]);
        let echo = settled(&mut cluster, "Echo", spec.clone());
        assert!(cluster.object(&echo).is_true("Stalled") && cluster.children(&echo).is_empty(), "{spec}");
    }
}

#[test]
fn a_final_echo_stays_until_its_last_child_is_ready() {
    let mut cluster = Cluster::new(plugin());
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "last"}, "spec": {}});
    let finalize = json!({"objects": [job], "until": [{"apiVersion": "batch/v1", "kind": "Job", "name": "last"}]});
    let echo = settled(&mut cluster, "FinalEcho", json!({"objects": [config_map("a")], "finalize": finalize}));
    cluster.delete(&echo);
    cluster.settle();
    assert_eq!(cluster.children(&echo), ["ConfigMap/a", "Job/last"]);
    cluster.make_ready(&job);
    cluster.settle();
    assert!(cluster.get(&echo).is_none() && cluster.children(&echo).is_empty());
}

#[test]
fn a_service_account_is_decorated_while_it_has_the_label() {
    let mut cluster = Cluster::new(plugin());
    let spec = json!({"objects": [config_map("a")]}).to_string();
    let metadata = json!({"name": "s", "labels": {"test.pintle.dev/echo": ""}, "annotations": {SPEC_ANNOTATION: spec}});
    let account = cluster.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    cluster.settle();
    assert_eq!(cluster.children(&account), ["ConfigMap/a"]);
    cluster.edit(&account, json!({"metadata": {"labels": null}}));
    cluster.settle();
    assert!(cluster.children(&account).is_empty());
    assert!(cluster.take_log().contains(&"finalize: deselected".to_owned()));
}

#[test]
fn an_answer_that_never_settles_is_reported() {
    for part in ["child", "status"] {
        let mut cluster = Cluster::new(plugin());
        let echo = settled(&mut cluster, "Echo", json!({"misbehave": {"neverSettle": part}}));
        assert_eq!(cluster.condition(&echo, "Ready").reason, "NotSettling", "{part}");
    }
}
