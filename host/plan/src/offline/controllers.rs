//! The statuses that controllers would write.

use serde_json::{Value, json};

use super::kinds::CRD;
use crate::identity::{Key, is_built_in};
use crate::object::Object;

pub const MANAGER: &str = "controller";

/// The status of a kind that the API server itself makes ready.
pub fn first_status(key: &Key) -> Option<Value> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Namespace") => Some(json!({"phase": "Active"})),
        CRD => Some(json!({"conditions": [condition("NamesAccepted", true), condition("Established", true)]})),
        _ => None,
    }
}

/// A merge patch for the status, unless the object is ready as it is.
pub fn ready(object: &Object) -> Option<Value> {
    let (key, spec) = (object.key(), &object.value()["spec"]);
    Some(match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
            replicas(object, wanted(object), condition("Available", true))
        }
        ("apps", "DaemonSet") => json!({
            "observedGeneration": object.generation(), "desiredNumberScheduled": 1, "currentNumberScheduled": 1,
            "updatedNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1, "numberMisscheduled": 0,
        }),
        ("batch", "Job") => json!({"succeeded": 1, "failed": null, "conditions": [condition("Complete", true)]}),
        ("", "Pod") => json!({"phase": "Running", "podIP": "10.0.0.1", "conditions": [condition("Ready", true)]}),
        ("", "PersistentVolumeClaim") => json!({"phase": "Bound"}),
        ("", "Service") if spec["type"] != "LoadBalancer" => return None,
        ("", "Service") | ("networking.k8s.io", "Ingress") => {
            json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
        }
        (group, _) if is_built_in(group) => return None,
        _ => json!({"observedGeneration": object.generation(), "conditions": [condition("Ready", true)]}),
    })
}

/// A merge patch for the status, if an object of this kind can fail.
pub fn failed(object: &Object, message: &str) -> Option<Value> {
    let key = object.key();
    let failure = |type_: &str, status: bool, reason: &str| {
        let mut failure = condition(type_, status);
        (failure["reason"], failure["message"]) = (reason.into(), message.into());
        failure
    };
    Some(match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => replicas(object, 0, failure("Progressing", false, "ProgressDeadlineExceeded")),
        ("batch", "Job") => {
            json!({"succeeded": null, "failed": 1, "conditions": [failure("Failed", true, "BackoffLimitExceeded")]})
        }
        ("", "Pod") => json!({"phase": "Failed", "message": message, "conditions": [condition("Ready", false)]}),
        ("", "PersistentVolumeClaim") => json!({"phase": "Lost"}),
        (group, _) if is_built_in(group) => return None,
        _ => json!({
            "observedGeneration": object.generation(),
            "conditions": [failure("Ready", false, "Failed"), failure("Stalled", true, "Failed")],
        }),
    })
}

fn wanted(workload: &Object) -> i64 {
    workload.value()["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn replicas(workload: &Object, available: i64, condition: Value) -> Value {
    json!({
        "observedGeneration": workload.generation(), "replicas": wanted(workload), "updatedReplicas": wanted(workload),
        "readyReplicas": available, "availableReplicas": available, "conditions": [condition],
    })
}

fn condition(type_: &str, status: bool) -> Value {
    json!({"type": type_, "status": if status { "True" } else { "False" }, "reason": type_})
}
