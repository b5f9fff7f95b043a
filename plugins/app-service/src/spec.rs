//! The `AppService` resource, and the plugin's configuration.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::api::networking::v1::IngressSpec;
use pintle_sdk::network::ServiceType;
use pintle_sdk::prelude::*;

use crate::status::Status;

pub type App = Parent<AppService, Config>;

#[schema]
pub struct Config {
    /// The seconds that a Pod is expected to take to start, before its readiness probe's delay.
    #[field(default = 40, min = 1)]
    pub base_timeout_seconds: u32,
}

/// One component of a tenant's application: a workload, and the objects around it.
#[parent(
    group = "apps.pintle.dev",
    version = "v1alpha1",
    cluster,
    status = Status,
    column("Tenant", ".spec.tenant"),
    column("Phase", ".status.phase"),
    column("Replicas", ".spec.replicas"),
    column("Available", ".status.readyReplicas"),
    column("Kind", ".spec.workload.kind", wide)
)]
pub struct AppService {
    /// The namespace of every child. It is created if it is missing, and never changed or deleted.
    #[field(immutable, max_len = 63, pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
    pub tenant: String,
    /// How many Pods to run.
    #[field(default = 1, min = 0)]
    pub replicas: i32,
    /// What runs the Pods. It has this object's name.
    pub workload: Workload,
    /// Written before the workload. Any change to them replaces the Pods.
    pub config_maps: Vec<ConfigMap>,
    /// One that cannot be written sets `Degraded`, and does not fail the upgrade.
    pub secrets: Vec<Secret>,
    /// Each selects the workload's Pods.
    pub services: Vec<Service>,
    /// One that cannot be written sets `Degraded`, and does not fail the upgrade.
    pub ingresses: Vec<Ingress>,
}

impl AppService {
    pub fn containers(&self) -> &[Value] {
        self.workload.template.spec.get("containers").map_or(&[], pintle_sdk::items)
    }
}

#[schema]
pub struct Workload {
    /// After a change, the old workload runs until the new one is rolled out.
    #[field(default = WorkloadKind::Deployment)]
    pub kind: WorkloadKind,
    /// A pod template.
    pub template: Template,
    /// The claims that each Pod of a StatefulSet gets. They cannot be changed later.
    pub volume_claim_templates: Vec<Map<String, Value>>,
}

#[schema]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
}

#[schema]
pub struct Template {
    /// The Pods' metadata.
    pub metadata: Option<Metadata>,
    /// A Pod's spec, with at least one container. The API server checks it when the workload is written.
    pub spec: Map<String, Value>,
}

#[schema]
pub struct Metadata {
    /// The Pods' labels. The plugin adds the one that selects them.
    pub labels: Labels,
    /// The Pods' annotations. The plugin adds a hash of the ConfigMaps.
    pub annotations: Labels,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[schema]
pub struct ConfigMap {
    /// The ConfigMap's name.
    #[field(min_len = 1)]
    pub name: String,
    /// Its texts, by key.
    pub data: BTreeMap<String, String>,
}

#[schema]
pub struct Secret {
    /// The Secret's name.
    #[field(min_len = 1)]
    pub name: String,
    /// Its type. A change replaces the Secret.
    #[field(default = "Opaque")]
    pub r#type: String,
    /// Its values as plain text, by key. Whoever may read the AppService can read them.
    pub data: BTreeMap<String, String>,
}

#[schema]
pub struct Service {
    /// The Service's name.
    #[field(min_len = 1)]
    pub name: String,
    /// Its type.
    #[field(default)]
    pub r#type: ServiceType,
    /// Whether it goes without a cluster IP. A change replaces the Service.
    pub headless: bool,
    /// Its ports. Only a headless Service may have none.
    #[field(embedded)]
    pub ports: Vec<ServicePort>,
}

#[schema]
pub struct Ingress {
    /// The Ingress's name.
    #[field(min_len = 1)]
    pub name: String,
    /// Its annotations.
    pub annotations: Labels,
    /// Its spec, as in `networking.k8s.io/v1`.
    #[field(embedded)]
    pub spec: IngressSpec,
}
