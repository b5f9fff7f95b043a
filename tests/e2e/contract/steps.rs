//! Starts hosts for `echo`, gives it parents, and checks what became of their children.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use pintle_tests::*;

use super::manifests::parent;

/// A host that acts on changes alone, so that no resync can hide one that it missed.
pub async fn serving() -> (Cluster, Host) {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    (cluster, host)
}

pub async fn resyncing() -> (Cluster, Host) {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").resync().start().await;
    (cluster, host)
}

/// A plane of its own, whose garbage collector knows the plugin's kinds.
pub async fn serving_everywhere() -> (Cluster, Host) {
    let cluster = Cluster::dedicated().await;
    let host = cluster.host("echo").start().await;
    cluster.restart_controller_manager().await;
    (cluster, host)
}

pub async fn echo(cluster: &Cluster, name: &str, spec: Value) -> Object {
    cluster.create(parent("Echo", name, spec)).await
}

pub async fn ready(cluster: &Cluster, kind: &str, name: &str, spec: Value) -> Object {
    let parent = cluster.create(parent(kind, name, spec)).await;
    parent.ready().await;
    parent
}

pub async fn ready_echo(cluster: &Cluster, name: &str, spec: Value) -> Object {
    ready(cluster, "Echo", name, spec).await
}

/// Replaces the spec, and waits until the parent is ready with it.
pub async fn converge(parent: &Object, spec: Value) {
    parent.set("/spec", spec).await;
    parent.ready().await;
}

/// Waits for `Ready=False` with this reason, and a message that has each of `parts`.
pub async fn unready(parent: &Object, reason: &str, parts: &[&str]) {
    parent.condition_because("Ready", "False", reason).await;
    parent.condition_saying("Ready", "False", parts).await;
}

/// Asks for a pass through `reconcile-at`, and waits for it.
pub async fn nudge(host: &Host, parent: &Object) {
    let passes = host.pass_count(parent);
    parent.annotate("pintle.dev/reconcile-at", passes.to_string()).await;
    host.passes(parent, passes + 1).await;
}

/// The object that a manifest names.
pub fn live(cluster: &Cluster, manifest: &Value) -> Object {
    let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or(cluster.namespace());
    let kind = format!("{}/{}", text(&manifest["apiVersion"]), text(&manifest["kind"]));
    cluster.in_namespace(namespace).object(&kind, name_of(manifest))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

pub fn name_of(manifest: &Value) -> &str {
    text(&manifest["metadata"]["name"])
}

pub fn keys(map: &Value) -> Vec<&str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

/// The namespace's ConfigMaps, less the host's ledger.
pub async fn note_names(cluster: &Cluster) -> Vec<String> {
    cluster.names("ConfigMap").await.into_iter().filter(|name| name != "pintle-echo").collect()
}

pub async fn assert_alive(object: &Object) {
    assert_eq!(object.field("/metadata/deletionTimestamp").await, Value::Null, "{object} is being deleted");
}

pub fn deletions(audit: &Audit) -> Vec<String> {
    audit.writes().into_iter().filter(|write| write.starts_with("delete")).collect()
}

#[track_caller]
pub fn assert_none(found: Vec<String>) {
    assert!(found.is_empty(), "expected none, but found {found:#?}");
}

/// Tries the cases side by side. One that fails does not hide the others.
pub async fn each<T>(cases: impl IntoIterator<Item = T>, check: impl AsyncFn(T)) {
    let checks = cases.into_iter().map(|case| AssertUnwindSafe(check(case)).catch_unwind());
    let outcomes = futures::future::join_all(checks).await;
    let failed: Vec<usize> = (0..outcomes.len()).filter(|index| outcomes[*index].is_err()).collect();
    assert!(failed.is_empty(), "the cases {failed:?} failed, counting from 0");
}
