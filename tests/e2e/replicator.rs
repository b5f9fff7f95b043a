//! The `replicator` plugin: where copies of a Secret appear, and when they go.

use pintle_tests::*;

const TO: &str = "replicator.pintle.dev/to";
const ACCEPT_FROM: &str = "replicator.pintle.dev/accept-from";

fn secret(annotations: Value, type_: &str) -> Value {
    let metadata = json!({"name": "login", "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": type_, "data": {"key": "b25l"}})
}

/// Makes a namespace that is labelled `stage=test`, and returns it with the name of a copy in it.
async fn tenant(cluster: &Cluster, name: &str, accept_from: &str) -> (Object, Object) {
    let metadata = json!({"name": name, "labels": {"stage": "test"}, "annotations": {ACCEPT_FROM: accept_from}});
    let namespace = cluster.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
    (namespace, cluster.in_namespace(name).object("Secret", "login"))
}

#[tokio::test]
async fn copies_are_just_where_both_sides_want_them_even_beside_a_conflict() {
    let cluster = Cluster::dedicated().await;
    let host = cluster.host("replicator").start().await;
    let (leaving, leaving_copy) = tenant(&cluster, "leaving", cluster.namespace()).await;
    let (_, steady_copy) = tenant(&cluster, "steady", cluster.namespace()).await;
    let (wary, wary_copy) = tenant(&cluster, "wary", "elsewhere").await;
    tenant(&cluster, "occupied", cluster.namespace()).await;
    let theirs = cluster.in_namespace("occupied").create(secret(json!({}), "Opaque")).await;
    let before = theirs.get().await;

    let source = cluster.apply(secret(json!({TO: "stage=test"}), "Opaque")).await;
    assert_contains(&source.events_because("ChildConflict").await[0]["message"], &["occupied"]);
    leaving_copy.has("/data/key", "b25l").await;
    assert_eq!(wary_copy.try_get().await, None);

    source.set("/data", json!({"other": "dHdv"})).await;
    steady_copy.has("/data", json!({"other": "dHdv"})).await;
    leaving.label("stage", "live").await;
    leaving_copy.gone().await;
    wary.annotate(ACCEPT_FROM, format!("{}/login", cluster.namespace())).await;
    wary_copy.exists().await;
    wary.annotate(ACCEPT_FROM, Value::Null).await;
    wary_copy.gone().await;

    source.annotate(TO, Value::Null).await;
    steady_copy.gone().await;
    source.has("/metadata/finalizers", Value::Null).await;
    assert_eq!(theirs.get().await, before);
    assert!(!host.log().contains("dHdv"));
}

#[tokio::test]
async fn a_copy_takes_its_sources_new_type_and_goes_with_it() {
    let cluster = Cluster::dedicated().await;
    let mut host = cluster.host("replicator").resync().start().await;
    let (_, copy) = tenant(&cluster, "tenant", cluster.namespace()).await;
    let source = cluster.apply(secret(json!({TO: ""}), "Opaque")).await;
    copy.has("/type", "Opaque").await;

    // Only a source that is forced out while no host runs leaves a copy for its successor.
    host.stop().await;
    source.patch(json!({"metadata": {"finalizers": null}})).await;
    source.delete().await;
    cluster.apply(secret(json!({TO: ""}), "example.com/login")).await;
    host.restart().await;
    copy.has("/type", "example.com/login").await;
    host.stays_quiet(&source).await;

    source.delete().await;
    source.gone().await;
    assert_eq!(copy.try_get().await, None);
}
