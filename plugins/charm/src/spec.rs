//! The `CharmApplication` resource: what the application's operator decides.

use std::collections::BTreeSet;

use pintle_sdk::network::ServiceType;
use pintle_sdk::prelude::*;

use crate::status::Status;

pub type App = Parent<CharmApplication>;

pub const APP_LABEL: &str = "juju-application";

/// An application whose own automation supplies the pod spec.
#[parent(
    group = "apps.pintle.dev",
    version = "v1alpha1",
    status = Status,
    scale(".spec.scale", ".status.replicas"),
    column("Phase", ".status.phase"),
    column("Scale", ".spec.scale"),
    column("Units", ".status.replicas"),
    column("Message", ".status.message", wide)
)]
pub struct CharmApplication {
    /// How many units to run. 0 stops the application.
    #[field(default = 1, min = 0)]
    pub scale: i32,
    /// YAML with the keys `containers`, `omitServiceFrontend` and `customResourceDefinitions`.
    pub pod_spec: Option<String>,
    /// Limits for every container.
    #[field(default)]
    pub constraints: Constraints,
    /// The labels that a node must have, as `key=value,key=value`.
    pub placement: Option<String>,
    /// Labels for the children, the Pods and the claims.
    pub tags: Labels,
    /// Volumes for each unit. Once there are any, their names, sizes and classes are fixed.
    #[field(key = "name")]
    pub filesystems: Vec<Filesystem>,
    /// Devices for every container.
    pub devices: Vec<Device>,
    /// How the application is reached.
    #[field(default)]
    pub config: Frontend,
}

#[schema]
#[derive(Default)]
pub struct Constraints {
    /// Memory, in MiB.
    #[field(min = 1)]
    pub mem: Option<u32>,
    /// CPU, in millicores.
    #[field(min = 1)]
    pub cpu_power: Option<u32>,
}

#[schema]
pub struct Filesystem {
    /// Its claims are called `<name>-<application>-<unit>`.
    #[field(max_len = 63, pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
    pub name: String,
    /// In MiB.
    #[field(min = 1)]
    pub size: u32,
    /// Where the first container mounts it, by default `/var/lib/storage/<name>`.
    #[field(min_len = 1)]
    pub mount_path: Option<String>,
    /// By default the cluster's default class.
    pub storage_class: Option<String>,
    /// Mounts it read-only.
    pub read_only: bool,
}

#[schema]
pub struct Device {
    /// An extended resource, such as `nvidia.com/gpu`.
    #[field(min_len = 1)]
    #[serde(rename = "type")]
    pub resource: String,
    /// How many each container gets.
    #[field(min = 1)]
    pub count: u32,
    /// The node's `accelerator` label. All devices that name one must agree.
    pub gpu: Option<String>,
}

#[schema]
#[derive(Default)]
pub struct Frontend {
    /// The Service's type.
    #[field(default)]
    pub service_type: ServiceType,
    /// The Service's external addresses.
    #[serde(rename = "externalIPs")]
    pub external_ips: Vec<String>,
    /// The Service's annotations.
    pub service_annotations: Labels,
    /// Adds an Ingress for this host name.
    #[field(max_len = 253, pattern = r"^((\*\.)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")]
    pub external_hostname: Option<String>,
}

impl CharmApplication {
    pub fn node_selector(&self) -> Result<Labels> {
        let gpus: BTreeSet<_> = self.devices.iter().filter_map(|device| given(&device.gpu)).collect();
        if gpus.len() > 1 {
            return Err(Error::invalid("spec.devices", "all devices that name a `gpu` must name the same one"));
        }
        let mut selector: Labels = gpus.into_iter().map(|gpu| ("accelerator".into(), gpu.into())).collect();
        for pair in given(&self.placement).into_iter().flat_map(|placement| placement.split(',')) {
            let (key, value) = match pair.split('=').map(str::trim).collect::<Vec<_>>()[..] {
                [key, value] if !value.is_empty() => (key, value),
                _ => return Err(Error::invalid("spec.placement", "must be like `key=value,key=value`")),
            };
            selector.insert(key.into(), value.into());
        }
        Ok(selector)
    }
}

impl Filesystem {
    pub fn path(&self) -> String {
        self.mount_path.clone().unwrap_or_else(|| format!("/var/lib/storage/{}", self.name))
    }
}

/// A text that is there and is not blank.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

pub fn selector(app: &App) -> Labels {
    Labels::from([(APP_LABEL.into(), app.name().into())])
}

pub fn labels(app: &App) -> Labels {
    app.tags.clone().into_iter().chain(selector(app)).collect()
}

pub fn metadata(app: &App, name: &str) -> Value {
    json!({"name": name, "labels": labels(app)})
}
