//! What an operator steers a plugin by: its configuration, and the annotations on a parent.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

const PAUSED: &str = "pintle.dev/paused";
const TEAM: &str = "/metadata/labels/team";

#[tokio::test]
async fn a_changed_configuration_reaches_every_parent_and_a_bad_one_changes_nothing() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").config("echo", json!({"labels": {"team": "blue"}})).start().await;
    let file = host.plugin_file("echo").with_extension("json");
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    assert_eq!(cluster.object("ConfigMap", "a").field(TEAM).await, "blue");

    std::fs::write(&file, json!({"labels": {"team": 7}}).to_string()).unwrap();
    host.says(&["keeping the running version", "team", "echo.json"]).await;
    converge(&parent, json!({"objects": notes(&["a", "b"])})).await;
    assert_eq!(cluster.object("ConfigMap", "b").field(TEAM).await, "blue");

    std::fs::write(&file, json!({"labels": {"team": "red"}}).to_string()).unwrap();
    for name in ["a", "b"] {
        cluster.object("ConfigMap", name).has(TEAM, "red").await;
    }
}

#[tokio::test]
async fn a_configuration_that_does_not_fit_the_schema_stops_the_host_from_starting() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").config("echo", json!({"labels": ["blue"]})).spawn();
    assert!(!host.exit().await.success());
    assert_contains(host.log(), &["labels", "echo.json"]);
}

#[tokio::test]
async fn a_paused_parent_is_left_alone_and_says_so_until_it_is_resumed() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a", "b"])})).await;
    parent.annotate(PAUSED, "true").await;
    parent.condition_saying("Ready", "Unknown", &[PAUSED]).await;
    let audit = host.audit();
    cluster.object("ConfigMap", "a").set(VALUE, "edited").await;
    parent.set("/spec", json!({"objects": notes(&["a", "c"])})).await;
    parent.condition_because("Ready", "Unknown", "Paused").await;
    assert_none(audit.writes_to("configmaps"));

    parent.annotate(PAUSED, Value::Null).await;
    parent.ready().await;
    assert_eq!(note_names(&cluster).await, ["a", "c"]);
    assert_eq!(cluster.object("ConfigMap", "a").field(VALUE).await, "1");
}

#[tokio::test]
async fn a_parent_can_be_paused_while_its_plugin_is_broken() {
    let (cluster, _host) = serving().await;
    let parent = echo(&cluster, "app", json!({"misbehave": {"trap": true}})).await;
    parent.stalled().await;
    parent.annotate(PAUSED, "true").await;
    parent.condition_because("Stalled", "False", "Paused").await;
}

#[tokio::test]
async fn a_new_reconcile_at_has_a_refused_write_tried_again_at_once() {
    let (cluster, host) = serving().await;
    let parent = echo(&cluster, "app", json!({"objects": notes(&["Not_A_Name"])})).await;
    parent.stalled().await;
    // Back-off alone would take minutes to allow this many tries.
    for round in 0..8 {
        let audit = host.audit();
        parent.annotate("pintle.dev/reconcile-at", round.to_string()).await;
        eventually("another try", async || ensure(!audit.writes_to("configmaps").is_empty(), "none")).await;
    }
}
