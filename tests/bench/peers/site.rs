//! What the `site` plugin and the host make of a Site, for the two peers in Rust.

use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind, Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const LABEL: &str = "apps.pintle.dev/site";
/// The host's default number of workers.
pub const CONCURRENCY: u16 = 16;

pub type Site = Object<Spec, Status>;

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub image: String,
    pub replicas: i32,
    pub content: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: String,
    observed_generation: Option<i64>,
}

pub fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("apps.pintle.dev", "v1alpha1", "Site"))
}

fn labels(site: &Site) -> Value {
    json!({LABEL: site.name_any()})
}

fn metadata(site: &Site) -> Value {
    let owner = json!({
        "apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Site", "name": site.name_any(), "uid": site.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    json!({"name": site.name_any(), "labels": labels(site), "ownerReferences": [owner]})
}

pub fn config_map(site: &Site) -> Value {
    let data = json!({"index.html": site.spec.content});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(site), "data": data})
}

pub fn service(site: &Site) -> Value {
    let spec = json!({"clusterIP": "None", "selector": labels(site), "ports": [{"name": "http", "port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(site), "spec": spec})
}

pub fn deployment(site: &Site) -> Value {
    let pod = json!({
        "containers": [{
            "name": "web", "image": site.spec.image, "ports": [{"name": "http", "containerPort": 80}],
            "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html", "readOnly": true}],
        }],
        "volumes": [{"name": "page", "configMap": {"name": site.name_any()}}],
    });
    let spec = json!({
        "replicas": site.spec.replicas, "selector": {"matchLabels": labels(site)},
        "template": {"metadata": {"labels": labels(site)}, "spec": pod},
    });
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata(site), "spec": spec})
}

pub fn status(site: &Site, is_ready: bool) -> Status {
    let stored = site.status.iter().flat_map(|status| &status.conditions);
    let waiting = format!("Deployment/{}: its controller has not seen the latest change yet", site.name_any());
    let condition = |r#type: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        let unchanged = stored.clone().find(|it| it.r#type == r#type && it.status == status);
        let now = || jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        Condition {
            r#type: r#type.into(),
            status: status.into(),
            reason: if is_ready { "Reconciled" } else { "Progressing" }.into(),
            message: if is_ready || r#type == "Stalled" { String::new() } else { waiting.clone() },
            last_transition_time: unchanged.map_or_else(now, |it| it.last_transition_time.clone()),
            observed_generation: site.metadata.generation,
        }
    };
    let conditions =
        vec![condition("Ready", is_ready), condition("Reconciling", !is_ready), condition("Stalled", false)];
    Status { observed_generation: site.metadata.generation, conditions }
}

pub fn with_status(status: &Status) -> Value {
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Site", "status": status})
}
