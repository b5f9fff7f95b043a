//! How the host observes a cluster: its lists, watches, caches and reads, also when they lag or fail.

mod configuration;
mod inventory;
mod kinds;
mod lists;
mod own_writes;
mod reads;
mod recovery;
mod successors;
mod workers;

use pintle_tests::*;

use crate::fixtures::{config_map, echo};

/// Where [`holding`] puts its value.
const VALUE: &str = "/data/value";

/// A ConfigMap with one value.
fn holding(name: &str, value: &str) -> Value {
    let mut manifest = config_map(name);
    manifest["data"] = json!({"value": value});
    manifest
}

/// A ConfigMap with the label `role`.
fn with_role(name: &str, role: &str) -> Value {
    let mut manifest = config_map(name);
    manifest["metadata"]["labels"] = json!({"role": role});
    manifest
}

fn secret(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}})
}

/// A spec whose only child is a ConfigMap with one value.
fn one_child(name: &str, value: &str) -> Value {
    json!({"objects": [holding(name, value)]})
}

/// An echo host behind a proxy, with the default resync, which hides no missed change.
async fn proxied_host(cluster: &Cluster) -> (Proxy, Host) {
    let proxy = cluster.proxy().await;
    let host = cluster.host("echo").through(&proxy).start().await;
    (proxy, host)
}

async fn ready_echo(cluster: &Cluster, name: &str, spec: Value) -> Object {
    let parent = cluster.apply(echo(name, spec)).await;
    parent.ready().await;
    parent
}

/// Changes the value of a parent that was made with [`one_child`].
async fn set_value(parent: &Object, value: &str) {
    parent.set("/spec/objects/0/data/value", value).await;
}

#[track_caller]
fn assert_unseen(proxy: &Proxy, picks: Match) {
    let seen = proxy.seen(picks);
    assert!(seen.is_empty(), "expected no such request, but saw {seen:#?}");
}
