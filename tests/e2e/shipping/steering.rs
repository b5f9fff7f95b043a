//! Approval, orders, held parents and crashes. Most new versions here are new configurations.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{Vary, note, secret, workload};
use crate::fixtures::echo;

const PARENTS: usize = 4;

async fn fleet() -> (Cluster, Host, Object) {
    let (cluster, host) = serving().await;
    let resource = installed(&cluster, "echo").await;
    for name in (0..PARENTS).map(|index| format!("shop-{index}")) {
        cluster.apply(echo(&name, json!({"objects": [note(&name, "1")]}))).await.ready().await;
    }
    (cluster, host, resource)
}

/// The new version labels every child with its name.
async fn ship(resource: &Object, version: &str, rollout: Value) {
    resource.patch(json!({"spec": {"config": {"labels": {"version": version}}, "rollout": rollout}})).await;
}

async fn count(cluster: &Cluster, version: &str) -> usize {
    cluster.select("ConfigMap", &format!("version={version}")).await.len()
}

async fn reaches(cluster: &Cluster, version: &str, parents: usize) {
    eventually(format!("{version} to serve {parents}"), async || {
        let count = count(cluster, version).await;
        ensure(count == parents, count)
    })
    .await;
}

async fn order(cluster: &Cluster, words: &[&str]) -> String {
    cluster.pintle(&[&["rollout"], words, &["echo"]].concat()).succeeds().await
}

#[tokio::test]
async fn a_version_waits_for_approval_and_obeys_orders_that_leave_the_spec_alone() {
    let (cluster, host, resource) = fleet().await;
    assert_contains(cluster.pintle(&["rollout", "abort", "echo"]).fails().await, &["no rollout under way"]);
    assert_contains(cluster.pintle(&["rollout", "status", "other"]).fails().await, &["no ClusterPlugin other"]);
    let audit = host.audit();
    ship(&resource, "a", json!({"approval": "Manual", "steps": [25, 50], "soak": "1h"})).await;
    resource.condition_because("Reconciling", "True", "AwaitingApproval").await;
    let sample = r#"changes ConfigMap/shop-0; metadata.labels: nothing -> {"version":"a"}"#;
    assert_contains(order(&cluster, &["status"]).await, &["parents 4, failures 0, creates 0, changes 4", sample]);
    assert_eq!(work(&audit), [""; 0]);

    let generation = resource.field("/metadata/generation").await;
    order(&cluster, &["promote"]).await;
    reaches(&cluster, "a", 1).await;
    order(&cluster, &["promote"]).await;
    reaches(&cluster, "a", 2).await;
    assert_contains(order(&cluster, &["abort"]).await, &["Aborted"]);
    reaches(&cluster, "a", 0).await;
    assert_contains(cluster.pintle(&["rollout", "status", "echo", "--watch"]).fails().await, &["Aborted"]);
    assert_eq!(resource.field("/metadata/generation").await, generation);

    ship(&resource, "b", json!({"soak": "0s", "approvedDigest": digest_of(b"another").await})).await;
    resource.condition_because("Reconciling", "True", "AwaitingApproval").await;
    ship(&resource, "b", json!({"approvedDigest": resource.field("/status/rollout/digest").await})).await;
    order(&cluster, &["status", "--watch", "--digest", &digest_of(&plugin("echo")).await]).await;
    assert_eq!(count(&cluster, "b").await, PARENTS);
}

#[tokio::test]
async fn a_preview_shows_lost_replicas_masks_secrets_and_stops_at_its_limits_until_forced() {
    let (cluster, host) = serving().await;
    let resource = installed(&cluster, "echo").await;
    let mut unscaled =
        workload("Deployment", "web", 3).with("/spec/template/metadata/annotations", json!({"new": "yes"}));
    unscaled["spec"].as_object_mut().unwrap().remove("replicas");
    let next = json!({"objects": [unscaled, secret("key", json!({"word": "marker-new"}))]});
    let objects = json!([workload("Deployment", "web", 3), secret("key", json!({"word": "marker-old"}))]);
    cluster.apply(echo("shop", json!({"objects": objects, "data": {"good": next}}))).await.ready().await;

    resource.patch(json!({"spec": {"rollout": {"maxRestarts": 0}}})).await;
    let next = echo_reading("/spec/data/good");
    publish(&cluster, "echo", &next).await;
    stalls(&resource, "Blocked", &["Pod restarts: 1, and maxRestarts is 0"]).await;
    let shown = order(&cluster, &["status"]).await;
    assert_contains(&shown, &["which restarts its Pods", "spec.replicas: 3 -> ", "changes Secret/key; data.word:"]);
    let told = format!("{shown}{}{}{}", resource.get().await, json!(resource.events().await), host.log());
    let ledger = host.ledger("echo").get().await.to_string();
    for marker in ["marker-old", "marker-new"].into_iter().flat_map(|marker| [marker.to_owned(), encoded(marker)]) {
        assert!(!told.contains(&marker) && !ledger.contains(&marker), "{told}");
    }

    assert_contains(cluster.pintle(&["rollout", "promote", "echo"]).fails().await, &["--force"]);
    order(&cluster, &["promote", "--force"]).await;
    becomes_active(&resource, &next).await;
    assert_eq!(cluster.object("Deployment", "web").field("/spec/replicas").await, 1);
}

#[tokio::test]
async fn held_parents_stay_on_their_version_through_later_ones_and_restarts() {
    let (cluster, mut host, resource) = fleet().await;
    ship(&resource, "a", json!({"hold": {"matchLabels": {"careful": "yes"}}})).await;
    resource.ready().await;
    let held = cluster.object("Echo", "shop-2");
    held.label("careful", "yes").await;
    for version in ["b", "c"] {
        ship(&resource, version, json!({})).await;
        resource.condition_saying("Ready", "True", &["the held ones"]).await;
        assert_eq!((count(&cluster, "a").await, count(&cluster, version).await), (1, PARENTS - 1));
    }
    host.restart().await;
    held.set("/spec/objects", json!([note("shop-2", "edited")])).await;
    assert_eq!(
        cluster.object("ConfigMap", "shop-2").has("/data/value", "edited").await["metadata"]["labels"]["version"],
        "a"
    );
    held.label("careful", Value::Null).await;
    reaches(&cluster, "c", PARENTS).await;
    resource.has("/status/heldDigest", Value::Null).await;
}

#[tokio::test]
async fn a_rollout_resumes_after_a_kill_before_or_after_each_write_of_its_state() {
    let (cluster, first, resource) = fleet().await;
    first.stop().await;
    let proxy = cluster.proxy().await;
    let mut host = cluster.bare_host().through(&proxy).flag("--lease-duration", "90s").start().await;
    let ledger_writes = || Match::any().method("PATCH").path("configmaps/pintle-echo");
    // The proposal, three steps and the completion.
    for (nth, fault) in (1..=5).flat_map(|nth| [(nth, Fault::HoldBefore), (nth, Fault::HoldAfter)]) {
        let (version, audit) = (format!("{fault:?}-{nth}"), host.audit());
        let trap = proxy.on(ledger_writes().nth(nth), fault);
        ship(&resource, &version, json!({"steps": [25, 50]})).await;
        trap.sprung().await;
        host.kill().await;
        assert!(count(&cluster, &version).await <= [0, 0, 1, 2, PARENTS][nth - 1]);
        host.restart().await;
        resource.ready().await;
        assert_eq!(count(&cluster, &version).await, PARENTS);
        // No parent went back to the old version, or got the new one twice.
        assert_eq!(audit.writes_to("configmaps").len(), PARENTS, "killed at write {nth} with {fault:?}");
    }

    let server = workload("Deployment", "web", 1);
    let hangs = json!({"objects": [server.clone().with(crate::contract::manifests::IMAGE, "app:hang")]});
    let parent = cluster.apply(echo("server", json!({"objects": [server], "data": {"hangs": hangs}}))).await;
    parent.ready().await;
    resource.patch(json!({"spec": {"rollout": {"deadline": "1h"}}})).await;
    publish(&cluster, "echo", &echo_reading("/spec/data/hangs")).await;
    resource.condition_saying("Reconciling", "True", &["1 of 1 are not ready again"]).await;
    parent.condition("Ready", "False").await;
    host.kill().await;
    host.restart().await;
    resource.patch(json!({"spec": {"suspend": true}})).await;
    resource.condition_because("Serving", "False", "Suspended").await;
    resource.patch(json!({"spec": {"suspend": false}})).await;
    resource.condition_saying("Reconciling", "True", &["1 of 1 are not ready again"]).await;

    // With neither its source nor its copy, the canary's parents wait, and the old version serves the rest.
    host.kill().await;
    let copy = format!("pintle.{}.echo", &resource.field("/status/rollout/digest").await.as_str().unwrap()[7..19]);
    for name in ["echo", &copy] {
        cluster.in_namespace(HOME).object("ConfigMap", name).delete().await;
    }
    host.restart().await;
    resource.condition_because("Stalled", "True", "VersionUnavailable").await;
    resource.condition("Serving", "True").await;
    resource.patch(json!({"spec": {"rollout": {"deadline": "1s"}}})).await;
    resource.has(PHASE, "RolledBack").await;
    parent.ready().await;
}
