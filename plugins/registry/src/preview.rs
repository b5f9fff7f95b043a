//! `podTemplateSpecPreview`: the base of the pod template, and what it may not set.

use pintle_sdk::prelude::*;

use crate::pod::SERVER;
use crate::spec::has_content;

const PREVIEW: &str = "spec.deployment.podTemplateSpecPreview";

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct PodTemplate {
    /// The template's metadata, without labels and annotations.
    pub metadata: Map<String, Value>,
    /// A pod spec, without affinity, tolerations and imagePullSecrets.
    pub spec: PodSpec,
}

#[schema]
#[derive(Default)]
pub struct PodSpec {
    /// Sidecars, and settings other than `env` and `image` for the container `registry`.
    pub containers: Vec<Container>,
    /// More volumes.
    pub volumes: Vec<Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[schema]
#[derive(Default)]
pub struct Container {
    /// The server's container is `registry`.
    #[field(min_len = 1)]
    pub name: String,
    /// Its ports.
    pub ports: Vec<Value>,
    /// Its mounts.
    pub volume_mounts: Vec<Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

pub fn check(template: &PodTemplate) -> Result<()> {
    let forbid = |fields: &Map<String, Value>, path: &str, field: &str, home: &str| {
        if fields.get(field).is_some_and(has_content) {
            let problem = format!("may not be set here: use `spec.{home}.{field}`");
            return Err(Error::invalid(format_args!("{PREVIEW}.{path}.{field}"), problem));
        }
        Ok(())
    };
    for field in ["labels", "annotations"] {
        forbid(&template.metadata, "metadata", field, "deployment.metadata")?;
    }
    for field in ["affinity", "tolerations", "imagePullSecrets"] {
        forbid(&template.spec.rest, "spec", field, "deployment")?;
    }
    let containers = &template.spec.containers;
    for (index, server) in containers.iter().enumerate().filter(|(_, container)| container.name == SERVER) {
        let path = format!("spec.containers[{index}]");
        forbid(&server.rest, &path, "env", "configuration")?;
        forbid(&server.rest, &path, "image", "deployment")?;
    }
    let names = containers.iter().map(|container| &container.name);
    pintle_sdk::check_unique(format_args!("{PREVIEW}.spec.containers"), names)
}
