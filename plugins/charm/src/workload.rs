//! The Deployment, or the StatefulSet of an application that has filesystems.

use std::collections::BTreeMap;

use pintle_sdk::hash;
use pintle_sdk::prelude::*;
use pintle_sdk::unless_empty;

use crate::pod_spec::{Container, PodSpec};
use crate::spec::{App, labels, metadata, selector};
use crate::{network, sources, storage};

const FILES_HASH: &str = "apps.pintle.dev/files-hash";

pub fn workload(app: &App, pod: &PodSpec) -> Result<Value> {
    let claims = storage::claim_templates(app)?;
    let mut spec =
        json!({"replicas": app.scale, "selector": {"matchLabels": selector(app)}, "template": template(app, pod)?});
    let kind = if claims.is_empty() {
        "Deployment"
    } else {
        spec["serviceName"] = network::headless_name(app).into();
        spec["podManagementPolicy"] = "Parallel".into();
        spec["volumeClaimTemplates"] = claims.into();
        "StatefulSet"
    };
    Ok(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata(app, app.name()), "spec": spec}))
}

/// A patch needs no template, so it works whatever has become of the pod spec.
pub fn stop(app: &App, out: &mut Desired) {
    for workload in app.children().iter().filter(|child| child.owned && child.target.group() == "apps") {
        out.patch(workload, json!({"spec": {"replicas": 0}}));
    }
}

fn template(app: &App, pod: &PodSpec) -> Result<Value> {
    let containers = pod.containers.iter().enumerate().map(|(index, it)| container(app, it, index == 0));
    let volumes = pod
        .file_sets()
        .map(|set| json!({"name": set.volume(), "configMap": {"name": sources::config_map_name(app, set)}}));
    let pull_secrets = sources::pull_secrets(app, pod).map(|secret| json!({"name": secret["metadata"]["name"]}));
    let files: BTreeMap<_, _> = pod.file_sets().map(|set| (&set.name, &set.files)).collect();
    Ok(json!({
        "metadata": {"labels": labels(app), "annotations": {FILES_HASH: hash(files)?}},
        "spec": {
            "containers": list(containers),
            "volumes": list(volumes),
            "imagePullSecrets": list(pull_secrets),
            "nodeSelector": unless_empty(app.node_selector()?),
        },
    }))
}

fn container(app: &App, container: &Container, is_first: bool) -> Value {
    let env = container.config.iter().map(|(name, value)| {
        pintle_sdk::pod::env(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    });
    let files = container.files.iter().map(|set| json!({"name": set.volume(), "mountPath": set.mount_path}));
    let filesystems = app.filesystems.iter().filter(|_| is_first).map(storage::mount);
    json!({
        "name": container.name,
        "image": container.image(),
        "command": container.command,
        "args": container.args,
        "ports": list(container.ports.iter().map(|port| json!(port))),
        "livenessProbe": container.liveness_probe,
        "readinessProbe": container.readiness_probe,
        "env": list(env),
        "resources": resources(app),
        "volumeMounts": list(files.chain(filesystems)),
    })
}

fn resources(app: &App) -> Option<Value> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for device in &app.devices {
        *counts.entry(&device.resource).or_default() += u64::from(device.count);
    }
    let requests: BTreeMap<_, _> = counts.into_iter().map(|(name, count)| (name, count.to_string())).collect();
    let mut limits = requests.clone();
    limits.extend(app.constraints.mem.map(|mebibytes| ("memory", format!("{mebibytes}Mi"))));
    limits.extend(app.constraints.cpu_power.map(|millicores| ("cpu", format!("{millicores}m"))));
    (!limits.is_empty()).then(|| json!({"limits": limits, "requests": unless_empty(requests)}))
}

fn list(items: impl Iterator<Item = Value>) -> Value {
    unless_empty(items.collect::<Value>())
}
