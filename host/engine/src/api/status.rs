//! What the host reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which version serves, and how far a new one has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The namespace of the host that serves it. Hosts in other namespaces leave it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_namespace: Option<String>,
    /// The digest that the source was last seen to have: of the OCI manifest, or else of the component.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_digest: Option<String>,
    /// The digest of the component that serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_digest: Option<String>,
    /// The version in its manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_version: Option<String>,
    /// The digest of the component that serves the held parents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_digest: Option<String>,
    /// The objects whose status this plugin writes, which no other may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<Claim>,
    /// The latest rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// What its policy reviews, and makes of the objects that are stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyStatus>,
    /// Ready, Reconciling, Stalled and Serving.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolicyStatus {
    /// The kinds that it reviews, each as Kind.group.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// What a tenant's policy asks for and does not get, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// Whether the API server asks it. If not, it reviews only the children of plugins.
    pub webhook: bool,
    /// The stored objects that it was last asked about. Absent until they have all been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<u32>,
    /// Those that it would refuse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusals: Option<u32>,
    /// Those that it gave no verdict on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
    /// A few of these. No Secret value is shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// As Kind.group.
    pub kind: String,
    /// A selector on labels.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels: String,
    /// A selector on annotations.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub annotations: String,
    /// A selector on the labels of namespaces.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespaces: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The digest of the new component.
    pub digest: String,
    /// The version in its manifest.
    pub version: String,
    /// A hash of the digest and the configuration.
    pub revision: String,
    /// How far it has come.
    pub phase: Phase,
    /// The share of parents that it serves.
    pub percent: u8,
    /// What it would do to the parents, beyond what the old version would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<PreviewStatus>,
    /// The last value of the annotation pintle.dev/rollout that the host has acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Previewing,
    Blocked,
    AwaitingApproval,
    Canary,
    RolledBack,
    Aborted,
    Complete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PreviewStatus {
    /// The parents that were tried.
    pub parents: u32,
    /// The parents that would newly fail or have a child refused, and the objects that its policy would newly fail on.
    pub failures: u32,
    /// The children that would be created.
    pub creates: u32,
    /// The objects that would be changed in place.
    pub changes: u32,
    /// The workloads whose Pods would restart.
    pub restarts: u32,
    /// The children that would be unlisted, removed or replaced.
    pub deletions: u32,
    /// The stored objects that its policy would newly refuse.
    #[serde(default)]
    pub refusals: u32,
    /// A few of these, the gravest first. No Secret value is shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What it is about.
    pub r#type: String,
    /// True or False.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, and what to do.
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: String,
    /// The generation that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Status {
    /// The status of a ClusterPlugin or a Plugin, or a blank one if it has none that can be read.
    pub fn of(resource: &pintle_plan::Object) -> Self {
        let mut status = resource.value()["status"].as_object().cloned().unwrap_or_default();
        // A later release may have written a phase that this one does not know.
        status.retain(|field, value| field != "rollout" || RolloutStatus::deserialize(&*value).is_ok());
        serde_json::from_value(status.into()).unwrap_or_default()
    }

    pub fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    pub fn is(&self, r#type: &str) -> bool {
        self.condition(r#type).is_some_and(|condition| condition.status == "True")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_phase_from_a_later_release_costs_only_the_rollout() {
        let rollout = json!({"digest": "d", "version": "1", "revision": "r", "phase": "Dreaming", "percent": 0});
        let resource = pintle_plan::Object::new(json!({"status": {"hostNamespace": "home", "rollout": rollout}}));
        assert_eq!(Status::of(&resource), Status { host_namespace: Some("home".into()), ..Status::default() });
    }
}
