//! The pod template: the user's preview, with the server's container filled in.

use pintle_sdk::prelude::*;

use crate::naming;
use crate::network::{self, HTTP_PORT};
use crate::preview::{Container, PodTemplate};
use crate::settings::Settings;
use crate::spec::{Registry, has_content, or_default};

pub const SERVER: &str = "registry";

/// `selected` are the labels that the Deployment's selector needs.
pub fn template(registry: &Registry, selected: &Labels) -> Result<PodTemplate> {
    let deployment = &registry.deployment;
    let mut template = deployment.pod_template_spec_preview.clone();
    let labels: Labels = [deployment.metadata.labels.clone(), naming::labels(registry), selected.clone()]
        .into_iter()
        .flatten()
        .collect();
    fill(&mut template.metadata, "labels", json!(labels));
    fill(&mut template.metadata, "annotations", json!(deployment.metadata.annotations));

    let pod = &mut template.spec;
    fill(&mut pod.rest, "affinity", json!(deployment.affinity));
    fill(&mut pod.rest, "tolerations", json!(deployment.tolerations));
    fill(&mut pod.rest, "imagePullSecrets", json!(deployment.image_pull_secrets));

    let settings = Settings::new(&registry.configuration, &naming::host(registry))?;
    add(&mut pod.volumes, "name", json!({"name": "tmp", "emptyDir": {}}));
    for mount in &settings.mounts {
        add(&mut pod.volumes, "name", json!({"name": mount.volume, "secret": {"secretName": mount.secret}}));
    }
    let base = pod.containers.extract_if(.., |container| container.name == SERVER).next();
    pod.containers.insert(0, server(registry, &settings, base.unwrap_or_default())?);
    Ok(template)
}

fn server(registry: &Registry, settings: &Settings, base: Container) -> Result<Container> {
    let mut server = Container { name: SERVER.into(), ..base };
    let image = registry.config().image(registry.configuration.persistence()?);
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": HTTP_PORT}, "initialDelaySeconds": 15});
    let resources = json!({"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1300Mi"}});
    for (field, value) in [
        ("image", json!(or_default(&registry.deployment.image, &image))),
        ("env", json!(settings.env)),
        ("resources", resources),
        ("livenessProbe", probe("/health/live")),
        ("readinessProbe", probe("/health/ready")),
        ("securityContext", json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false})),
    ] {
        fill(&mut server.rest, field, value);
    }
    for (name, port) in network::ports(registry) {
        add(&mut server.ports, "containerPort", json!({"name": name, "containerPort": port, "protocol": "TCP"}));
    }
    add(&mut server.volume_mounts, "mountPath", json!({"name": "tmp", "mountPath": "/tmp"}));
    for mount in &settings.mounts {
        let mount = json!({"name": mount.volume, "mountPath": mount.path, "readOnly": true});
        add(&mut server.volume_mounts, "mountPath", mount);
    }
    Ok(server)
}

/// Sets a field that the preview left empty.
fn fill(fields: &mut Map<String, Value>, field: &str, value: Value) {
    if has_content(&value) && !fields.get(field).is_some_and(has_content) {
        fields.insert(field.into(), value);
    }
}

/// Adds an item, unless the preview has one with the same key.
fn add(list: &mut Vec<Value>, key: &str, item: Value) {
    if list.iter().all(|other| other[key] != item[key]) {
        list.push(item);
    }
}
