//! Manifests and steps that several topics use.

use pintle_tests::*;

/// Where a Site's content is in its ConfigMap.
pub const PAGE: &str = "/data/index.html";

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// Its content is `Hello`.
pub fn site(name: &str) -> Value {
    json!({
        "apiVersion": "apps.pintle.dev/v1alpha1",
        "kind": "Site",
        "metadata": {"name": name},
        "spec": {"image": "nginx:1", "replicas": 1, "content": "Hello"},
    })
}

pub async fn ready_site(cluster: &Cluster, name: &str) -> Object {
    let site = cluster.apply(site(name)).await;
    site.ready().await;
    site
}

/// Edits a Site's content, and waits until some host has served the edit.
pub async fn publish(cluster: &Cluster, site: &Object, content: &str) {
    site.patch(json!({"spec": {"content": content}})).await;
    cluster.object("ConfigMap", site.name()).has(PAGE, content).await;
    site.ready().await;
}

pub fn echo(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.pintle.dev/v1", "kind": "Echo", "metadata": {"name": name}, "spec": spec})
}
