//! Makes new versions of `site` without a compiler, and serves them as ClusterPlugins.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_tests::*;

use crate::sites::object;

/// Replaces a string constant with one of the same length.
pub fn altered(mut component: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places: Vec<usize> = (0..component.len()).filter(|at| component[*at..].starts_with(old.as_bytes())).collect();
    assert!(!places.is_empty(), "the component does not contain {old}");
    for at in places {
        component[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    component
}

/// A version that no cache has, and that changes every Deployment.
pub fn new_site() -> Vec<u8> {
    altered(plugin("site"), "/usr/share/nginx/html", &format!("/usr/share/{:010}", rand::random::<u32>()))
}

/// Puts the component in a ConfigMap of this name, in place of any other.
pub async fn publish(home: &Cluster, name: &str, component: &[u8]) {
    let data = json!({"it": BASE64_STANDARD.encode(component)});
    home.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "binaryData": data})).await;
}

pub async fn install(cluster: &Cluster, name: &str, component: &[u8]) -> Object {
    publish(&cluster.in_namespace("pintle-system"), name, component).await;
    let objects = json!([{"group": "*", "kind": "*", "verbs": ["*"]}]);
    let grants = json!({"parents": [{"group": "*", "kind": "*"}], "crds": ["*"], "objects": objects});
    let spec =
        json!({"source": {"configMap": {"name": name}}, "grants": grants, "rollout": {"steps": [100], "soak": "0s"}});
    let resource = cluster.apply(object("pintle.dev/v1alpha1", "ClusterPlugin", name, spec)).await;
    resource.ready().await;
    resource
}
