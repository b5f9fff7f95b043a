//! `ClusterPlugin`s: their sources, grants and rollouts. They are cluster-wide, so each test has a plane of its own.

mod authoring;
mod canary;
mod grants;
pub mod install;
mod lifecycle;
mod moving;
mod reloads;
mod sources;
mod steering;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;

pub const HOME: &str = "pintle-system";
pub const ACTIVE: &str = "/status/activeDigest";
pub const PHASE: &str = "/status/rollout/phase";

async fn serving() -> (Cluster, Host) {
    let cluster = Cluster::dedicated().await;
    let host = cluster.bare_host().start().await;
    (cluster, host)
}

/// Puts a component in a ConfigMap, in place of any other, and returns the `source` that names it.
pub async fn publish(cluster: &Cluster, name: &str, component: &[u8]) -> Value {
    publish_in(&cluster.in_namespace(HOME), name, component).await
}

pub async fn publish_in(cluster: &Cluster, name: &str, component: &[u8]) -> Value {
    let files = Tether::new("pintle-source-").unwrap();
    let file = files.write("plugin.wasm", component).unwrap();
    let packed = tool("sh", &["-c", &format!("gzip < {} | base64 --wrap=0", file.display())]).succeeds().await;
    let metadata = json!({"name": name});
    cluster
        .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {"it": packed}}))
        .await;
    json!({"configMap": {"name": name}})
}

/// All that any first-party plugin asks for, and a rollout that does not linger.
pub fn spec(source: Value) -> Value {
    let objects = json!([{"group": "*", "kind": "*", "verbs": ["*"]}]);
    let grants =
        json!({"parents": [{"group": "*", "kind": "*"}], "crds": ["*"], "objects": objects, "crossNamespace": {}});
    json!({"source": source, "grants": grants, "rollout": {"soak": "0s"}})
}

pub async fn declare(cluster: &Cluster, name: &str, spec: Value) -> Object {
    let metadata = json!({"name": name});
    cluster
        .apply(
            json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "ClusterPlugin", "metadata": metadata, "spec": spec}),
        )
        .await
}

/// Serves a first-party plugin from the ConfigMap of its name.
pub async fn installed(cluster: &Cluster, name: &str) -> Object {
    let resource = declare(cluster, name, spec(publish(cluster, name, &plugin(name)).await)).await;
    resource.ready().await;
    resource
}

pub async fn digest_of(component: &[u8]) -> String {
    let files = Tether::new("pintle-digest-").unwrap();
    let sum = tool("sha256sum", &[&files.write("plugin.wasm", component).unwrap().to_string_lossy()]).succeeds().await;
    format!("sha256:{}", &sum[..64])
}

pub async fn becomes_active(resource: &Object, component: &[u8]) {
    resource.has(ACTIVE, digest_of(component).await).await;
    resource.ready().await;
}

pub async fn stalls(resource: &Object, reason: &str, parts: &[&str]) {
    resource.condition_saying("Stalled", "True", parts).await;
    resource.condition_because("Ready", "False", reason).await;
}

/// The writes to anything but the plugins' own resources and events.
pub fn work(audit: &Audit) -> Vec<String> {
    let mut writes = audit.writes();
    writes.retain(|write| {
        !write.contains(" clusterplugins/") && !write.contains(" events") && !write.ends_with("(dry run)")
    });
    writes
}

fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}
