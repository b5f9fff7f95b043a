//! The Deployment, which may be one that is taken over, and its disruption budget.

use pintle_sdk::prelude::*;

use crate::naming::{self, APP_LABEL};
use crate::pod;
use crate::spec::Registry;

/// What cannot change about a Deployment.
pub struct Identity {
    name: String,
    selector: Value,
    match_labels: Labels,
}

impl Identity {
    /// The labels by which the other children find the Pods.
    pub fn pod_selector(&self, registry: &Registry) -> Labels {
        let has_other_app = self.match_labels.get(APP_LABEL).is_some_and(|app| app != registry.name());
        if has_other_app { self.match_labels.clone() } else { naming::selector(registry) }
    }
}

pub fn choose(registry: &Registry) -> Result<Identity> {
    let (name, selector) = match find_live(registry)? {
        Some(live) => (live.name().to_owned(), live["spec"]["selector"].clone()),
        None => (naming::name(registry, "deployment"), json!({"matchLabels": naming::selector(registry)})),
    };
    let match_labels: Option<Labels> = pintle_sdk::decode("selector.matchLabels", &selector["matchLabels"])?;
    Ok(Identity { name, selector, match_labels: match_labels.unwrap_or_default() })
}

fn find_live(registry: &Registry) -> Result<Option<Object>> {
    if let Some(own) = naming::existing(registry, "Deployment") {
        return registry.live_object(own);
    }
    let query = Query::new("apps/v1", "Deployment").labels(format!("{APP_LABEL}={}", registry.name()));
    let mut labelled = cluster::select_objects(&query)?;
    labelled.retain(|deployment| !deployment.is_terminating());
    // An operator that served this registry before has left its owner reference, and no marks.
    let is_controlled = |it: &&Object| it.controller().is_some_and(|owner| owner["uid"] == registry.uid());
    if let Some(inherited) = labelled.iter().find(is_controlled) {
        return Ok(Some(inherited.clone()));
    }
    labelled.retain(|deployment| deployment.controller().is_none());
    match labelled.len() {
        1 => Ok(labelled.pop()),
        _ => cluster::get_object(ObjectRef::new("apps/v1", "Deployment", naming::name(registry, "deployment"))),
    }
}

pub fn deployment(registry: &Registry, identity: &Identity) -> Result<Value> {
    Ok(json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": identity.name, "labels": naming::labels(registry)},
        "spec": {
            "replicas": registry.deployment.replicas.unwrap_or(1),
            "selector": identity.selector,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}},
            "template": pod::template(registry, &identity.match_labels)?,
        },
    }))
}

pub fn disruption_budget(registry: &Registry, pods: &Labels) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": naming::metadata(registry, "pdb"),
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": pods}},
    })
}
