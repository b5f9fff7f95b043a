//! The host can always find what it has created: after a crash, and before its watches show it.

use std::time::Duration;

use futures::future::join_all;
use pintle_tests::*;

use super::{VALUE, assert_unseen, holding, one_child, proxied_host, ready_echo, secret};
use crate::fixtures::echo;

#[tokio::test]
async fn a_child_with_only_a_generated_name_refuses_the_whole_answer() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    let nameless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "any-"}});
    let parent = cluster.apply(echo("vague", json!({"objects": [holding("named", "1"), nameless]}))).await;
    parent.condition_saying("Stalled", "True", &["generateName", "metadata.name"]).await;
    host.stop().await;
    assert_eq!(host.whole_audit().writes_to("configmaps"), [""; 0]);
}

#[tokio::test]
async fn a_child_of_a_new_kind_that_was_created_just_before_a_crash_is_found_and_pruned() {
    let cluster = Cluster::shared().await;
    let (proxy, mut host) = proxied_host(&cluster).await;
    let parent = ready_echo(&cluster, "parent", one_child("kept", "1")).await;
    let created = proxy.on(Match::writes().path("secrets/fleeting").times(1), Fault::HoldAfter);
    parent.patch(json!({"spec": {"children": [{"object": secret("fleeting")}]}})).await;
    assert_eq!(created.sprung().await.status, Some(201));
    host.kill().await;

    parent.patch(json!({"spec": {"children": null}})).await;
    host.restart().await;
    cluster.object("Secret", "fleeting").gone().await;
    parent.ready().await;
}

#[tokio::test]
async fn a_child_is_not_created_until_its_kind_is_recorded() {
    let cluster = Cluster::shared().await;
    let (proxy, host) = proxied_host(&cluster).await;
    let parent = ready_echo(&cluster, "parent", one_child("known", "1")).await;
    let ledger = proxy.on(Match::any().method("PATCH").path("configmaps/pintle-echo"), Fault::Status(403));
    parent.patch(json!({"spec": {"objects": [holding("known", "2"), secret("new")]}})).await;
    parent.condition_saying("Ready", "False", &["Secret/new", "ledger"]).await;
    assert_eq!(cluster.object("ConfigMap", "known").field(VALUE).await, "2");
    assert_unseen(&proxy, Match::writes().path("/secrets"));

    ledger.lift();
    parent.annotate("pintle.dev/reconcile-at", "now").await;
    cluster.object("Secret", "new").exists().await;
    assert_contains(host.ledger("echo").field("/data/kinds").await, &["v1 Secret"]);
}

#[tokio::test]
async fn with_late_watches_each_child_is_created_once_and_each_key_generated_once() {
    const PARENTS: usize = 20;
    let cluster = Cluster::shared().await;
    let (proxy, host) = proxied_host(&cluster).await;
    // The parents' events are less late, so that each edit is served before its children's events come.
    proxy.delay_events("", Duration::from_secs(5));
    proxy.delay_events("echoes", Duration::from_secs(1));
    let spec = |name: &str, value: &str| {
        let mut key = secret(name);
        key["stringData"] = json!({"value": value});
        let objects: Vec<_> = (0..7).map(|index| holding(&format!("{name}-{index}"), value)).collect();
        let children = json!([{"object": key, "generate": [{"key": "password"}]}]);
        echo(name, json!({"objects": objects, "children": children}))
    };
    let create_and_edit = async |name: String| {
        cluster.apply(spec(&name, "first")).await;
        cluster.apply(spec(&name, "second")).await
    };
    for parent in join_all((0..PARENTS).map(|index| create_and_edit(format!("p{index}")))).await {
        parent.ready().await;
    }
    proxy.lull(Duration::from_millis(500)).await;
    host.stop().await;

    let maps = cluster.select("ConfigMap", "pintle.dev/owner").await;
    let keys = cluster.list("Secret").await;
    assert_eq!((maps.len(), keys.len()), (7 * PARENTS, PARENTS));
    assert!(maps.iter().all(|map| map["data"]["value"] == "second"), "{maps:#?}");
    // A child that a call saw as missing would be looked up, and then created again.
    let is_child = |request: &Exchange| matches!(request.target(), ("configmaps" | "secrets", name) if name.contains(char::is_numeric));
    assert_unseen(&proxy, Match::any().method("GET").when(is_child));
    let creations = Match::writes().when(is_child).when(|write| write.body["metadata"]["uid"].is_null());
    assert_eq!(proxy.seen(creations).len(), 8 * PARENTS);
    for write in proxy.seen(Match::writes().path("/secrets/")) {
        let stored = keys.iter().find(|key| key["metadata"]["name"] == write.target().1).unwrap();
        assert_eq!(write.body["data"]["password"].as_str().unwrap(), stored["data"]["password"]);
    }
}

#[tokio::test]
async fn a_pass_sees_the_hosts_creations_edits_and_deletions_while_no_event_comes() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let spec = |objects: Value| {
        let query = json!({"kind": "ConfigMap", "labelSelector": "pintle.dev/owner"});
        let get = json!({"kind": "ConfigMap", "name": "b", "path": VALUE});
        echo("parent", json!({"objects": objects, "gets": [get], "selects": [query], "report": ["children"]}))
    };
    let parent = cluster.apply(spec(json!([holding("a", "1")]))).await;
    parent.ready().await;
    proxy.delay_events("configmaps", Duration::from_secs(3600));

    for (objects, children, read) in [
        (json!([holding("a", "1"), holding("b", "1")]), 2, json!("1")),
        (json!([holding("a", "1"), holding("b", "2")]), 2, json!("2")),
        (json!([holding("a", "1")]), 1, Value::Null),
    ] {
        cluster.apply(spec(objects)).await.ready().await;
        let status = parent.field("/status").await;
        assert_eq!((items(&status["children"]).len(), &status["gets"][0]["value"]), (children, &read), "{status:#}");
    }
    let answers: Vec<_> = proxy.seen(Match::writes().path("configmaps/b")).iter().map(|it| it.status).collect();
    assert_eq!(answers, [201, 200, 200].map(Some));
}
