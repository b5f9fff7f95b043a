//! The API server's refusals, in its own codes and words.

use serde_json::Value;

use super::schema::Misfit;
use crate::identity::{Key, Resource};
use crate::object::{Object, items};
use crate::request::{Cause, Refusal};

pub fn not_found(key: &Key) -> Refusal {
    Refusal::new(404, "NotFound", format!("{key} not found"))
}

pub fn not_served(api_version: &str, kind: &str) -> Refusal {
    Refusal::new(404, "NotFound", format!("the cluster serves no kind {kind:?} in {api_version:?}: add its CRD"))
}

pub fn already_exists(key: &Key) -> Refusal {
    Refusal::new(409, "AlreadyExists", format!("{key} already exists"))
}

pub fn conflict(resource: &Resource, key: &Key, why: &str) -> Refusal {
    let message = format!("Operation cannot be fulfilled on {} {:?}: {why}", resource.plural, key.name);
    Refusal::new(409, "Conflict", message)
}

/// An apply that does not fit the kind's schema.
pub fn untyped(key: &Key, problem: &str) -> Refusal {
    Refusal::new(500, "", format!("failed to create typed patch object ({key}): {problem}"))
}

pub fn namespace_terminating(key: &Key) -> Refusal {
    let message = format!("unable to create new content in namespace {} because it is being terminated", key.namespace);
    let cause =
        Cause { reason: "NamespaceTerminating".into(), field: "metadata.namespace".into(), message: message.clone() };
    Refusal { causes: vec![cause], ..Refusal::new(403, "Forbidden", message) }
}

pub fn immutable(key: &Key, field: &str) -> Refusal {
    invalid(key, field, "FieldValueInvalid", "Invalid value: field is immutable")
}

fn forbidden(key: &Key, field: &str, why: &str) -> Refusal {
    invalid(key, field, "FieldValueForbidden", &format!("Forbidden: {why}"))
}

fn invalid(key: &Key, field: &str, reason: &str, message: &str) -> Refusal {
    let cause = Cause { reason: reason.into(), field: field.into(), message: message.into() };
    let message = format!("{} {:?} is invalid: {field}: {message}", key.kind, key.name);
    Refusal { causes: vec![cause], ..Refusal::new(422, "Invalid", message) }
}

pub fn misfitting(key: &Key, misfits: Vec<Misfit>) -> Refusal {
    let problems: Vec<String> = misfits.iter().map(|misfit| format!("{}: {}", misfit.field, misfit.problem)).collect();
    let message = format!("{} {:?} is invalid: {}", key.kind, key.name, problems.join("; "));
    let cause = |Misfit { field, problem, .. }| Cause { reason: "FieldValueInvalid".into(), field, message: problem };
    Refusal { causes: misfits.into_iter().map(cause).collect(), ..Refusal::new(422, "Invalid", message) }
}

/// Checks what must hold of any stored object.
pub fn check(key: &Key, object: &Value) -> Result<(), Refusal> {
    if key.name.is_empty() {
        return Err(invalid(key, "metadata.name", "FieldValueRequired", "Required value: name is required"));
    }
    let metadata = &object["metadata"];
    let mut texts = vec![("metadata.labels", &metadata["labels"]), ("metadata.annotations", &metadata["annotations"])];
    if key.is_secret() || key.is("", "ConfigMap") {
        texts.push(("data", &object["data"]));
    }
    for (field, map) in texts {
        if !map.is_null() && !map.as_object().is_some_and(|map| map.values().all(Value::is_string)) {
            return Err(untyped(key, &format!(".{field}: expected a map of strings")));
        }
    }
    if items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] == true).count() > 1 {
        let message = "Invalid value: Only one reference can have Controller set to true";
        return Err(invalid(key, "metadata.ownerReferences", "FieldValueInvalid", message));
    }
    Ok(())
}

/// Checks that `live` may become `new`.
pub fn check_change(key: &Key, live: &Object, new: &Value) -> Result<(), Refusal> {
    let adds_finalizer = |name: &Value| !items(&live.metadata()["finalizers"]).contains(name);
    if live.is_terminating() && items(&new["metadata"]["finalizers"]).iter().any(adds_finalizer) {
        return Err(forbidden(
            key,
            "metadata.finalizers",
            "no new finalizers can be added if the object is being deleted",
        ));
    }
    let old = live.value();
    let changed = |field: &&str| {
        let pointer = format!("/{}", field.replace('.', "/"));
        old.pointer(&pointer) != new.pointer(&pointer)
    };
    let fixed: &[&str] = match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "ReplicaSet" | "DaemonSet") => &["spec.selector"],
        ("batch", "Job") => &["spec.selector", "spec.template"],
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => &["roleRef"],
        ("", "Secret") if secret_type(old) != secret_type(new) => &["type"],
        _ => &[],
    };
    if let Some(field) = fixed.iter().copied().find(changed) {
        return Err(immutable(key, field));
    }
    if key.is("apps", "StatefulSet")
        && ["spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"]
            .iter()
            .any(changed)
    {
        let why = "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
                   'updateStrategy', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden";
        return Err(forbidden(key, "spec", why));
    }
    if key.is("", "Service") && new["spec"]["clusterIP"].is_string() && changed(&"spec.clusterIP") {
        return Err(invalid(key, "spec.clusterIPs[0]", "FieldValueInvalid", "Invalid value: may not change once set"));
    }
    match ["data", "binaryData", "immutable"].into_iter().find(changed) {
        Some(field) if key.group.is_empty() && old["immutable"] == true => {
            Err(forbidden(key, field, "field is immutable when `immutable` is set"))
        }
        _ => Ok(()),
    }
}

fn secret_type(secret: &Value) -> &str {
    secret["type"].as_str().unwrap_or("Opaque")
}
