//! The CRDs that an application brings along.

use pintle_sdk::prelude::*;

use crate::pod_spec::PodSpec;
use crate::spec::App;

const CREATED_BY: &str = "apps.pintle.dev/created-by";

/// Somebody else's CRD is waited for and left as it is. The host retains every CRD.
pub fn add(app: &App, pod: &PodSpec, out: &mut Desired) -> Result<Vec<Child>> {
    let creator = format!("{}/{}", app.namespace(), app.name());
    let mut children = Vec::new();
    for definition in &pod.custom_resource_definitions {
        let child = out.add(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": definition.name, "annotations": {CREATED_BY: creator}},
            "spec": definition.spec,
        }));
        let is_ours = app.live_object(&child)?.is_some_and(|live| live.annotation(CREATED_BY) == Some(&creator));
        children.push(if is_ours { child } else { child.ensure() });
    }
    Ok(children)
}
