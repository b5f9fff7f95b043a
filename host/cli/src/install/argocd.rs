//! Health checks for Argo CD, which reads no conditions by itself.

use pintle_engine::api::{CLUSTER_PLUGINS, GROUP, PLUGINS};
use pintle_plan::manifest::{Manifest, Role};
use serde_json::{Map, Value, json};

const CHECK: &str = include_str!("health.lua");

/// A merge patch for the ConfigMap `argocd-cm`.
pub fn health_checks(manifest: Option<&Manifest>) -> Value {
    let owned = manifest.iter().flat_map(|manifest| &manifest.parents).filter(|parent| parent.role == Role::Owner);
    let kinds = owned
        .map(|parent| (parent.group(), &parent.kind))
        .chain([(GROUP, &CLUSTER_PLUGINS.kind), (GROUP, &PLUGINS.kind)]);
    let entry = |(group, kind): (&str, &String)| {
        (format!("resource.customizations.health.{}", format!("{group}_{kind}").trim_start_matches('_')), CHECK.into())
    };
    json!({"data": kinds.map(entry).collect::<Map<_, _>>()})
}
