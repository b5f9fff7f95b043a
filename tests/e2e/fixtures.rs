//! Manifests and steps that several topics use.

use pintle_tests::*;

/// How long nothing must happen, where no short resync can stand in for the wait.
pub const LONG: std::time::Duration = std::time::Duration::from_secs(10);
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

/// The writes other than those of events, CRDs and parents of this one's kind.
pub fn child_writes(audit: &Audit, parent: &Object) -> Vec<String> {
    // A plural starts like its kind, but for a last `y`.
    let stem = parent.kind().trim_end_matches('y').to_lowercase();
    let mut writes = audit.requests();
    writes.retain(|it| it.is_write() && it.resource != "events" && !it.resource.starts_with(&stem));
    writes.retain(|it| it.resource != "customresourcedefinitions");
    writes.iter().map(Request::to_string).collect()
}

/// No child has been written since `audit` began, nor is in two more passes. Needs [`HostBuilder::resync`].
pub async fn stays_frozen(host: &Host, audit: &Audit, parent: &Object) {
    host.resyncs(parent, 2).await;
    assert_eq!(child_writes(audit, parent), [""; 0]);
}

/// A workload's Pods that are not terminating.
pub async fn live_pods(workload: &Object) -> Vec<Value> {
    let mut pods = workload.pods().await;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}
