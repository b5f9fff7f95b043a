//! Which kinds a Bundle may hold, and when an object of each is ready.

use pintle_sdk::prelude::*;

use crate::outcome::retriable;
use crate::path::Path;

const SUPPORT_ENABLED: &str = "smith.atlassian.com/SupportEnabled";
const READY_PATH: &str = "smith.atlassian.com/CrReadyWhenFieldPath";
const READY_VALUE: &str = "smith.atlassian.com/CrReadyWhenFieldValue";

#[kind(api_version = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition")]
struct Crd {}

pub enum ReadyWhen {
    Exists,
    RolledOut,
    FieldIs(Path, String),
}

impl ReadyWhen {
    /// Fails for a kind that a Bundle may not hold.
    pub fn of(target: &ObjectRef) -> Result<Self> {
        let rule = match (target.group(), target.kind.as_str()) {
            ("", "ConfigMap" | "Secret" | "Service" | "ServiceAccount")
            | ("networking.k8s.io", "Ingress")
            | ("policy", "PodDisruptionBudget") => Self::Exists,
            ("apps", "Deployment" | "StatefulSet") => Self::RolledOut,
            _ => return Self::of_custom(target),
        };
        let served = if target.group().is_empty() { "v1".to_owned() } else { format!("{}/v1", target.group()) };
        if target.api_version == served { Ok(rule) } else { Err(unusable(target, &format!("use {served}"))) }
    }

    fn of_custom(target: &ObjectRef) -> Result<Self> {
        let crd = find_crd(target)?.ok_or_else(|| unusable(target, "it is not built in, and no CRD serves it"))?;
        if crd["spec"]["scope"] != "Namespaced" {
            return Err(unusable(target, "it is not namespaced"));
        }
        if crd.annotation(SUPPORT_ENABLED) != Some("true") {
            return Err(unusable(target, &format!("its CRD needs the annotation {SUPPORT_ENABLED}=true")));
        }
        let mut versions = pintle_sdk::items(&crd["spec"]["versions"]).iter();
        if !versions.any(|it| it["name"] == version(target) && it["served"] == true) {
            return Err(unusable(target, "its CRD does not serve that version"));
        }
        let Some((path, value)) = crd.annotation(READY_PATH).zip(crd.annotation(READY_VALUE)) else {
            return Ok(Self::Exists);
        };
        let malformed = || unusable(target, &format!("{READY_PATH} on its CRD is no path like {{$.status.state}}"));
        Ok(Self::FieldIs(Path::parse(path).ok_or_else(malformed)?, value.to_owned()))
    }

    pub fn judge(&self, live: &Object) -> Readiness {
        match self {
            Self::Exists => Readiness::Ready,
            Self::RolledOut if live.is_rolled_out() => Readiness::Ready,
            Self::RolledOut if is_past_deadline(live) => Readiness::Failed,
            Self::FieldIs(path, value) if path.finds_text(live.json(), value) => Readiness::Ready,
            Self::RolledOut | Self::FieldIs(..) => Readiness::Progressing,
        }
    }
}

/// What follows the group in an `apiVersion`.
pub fn version(target: &ObjectRef) -> &str {
    target.api_version.split_once('/').map_or(&target.api_version, |(_, version)| version)
}

fn unusable(target: &ObjectRef, why: &str) -> Error {
    retriable(format_args!("cannot use {} in {}: {why}", target.kind, target.api_version))
}

/// A CRD is named after its plural. All of a cluster's CRDs come to many megabytes, so they are
/// listed only for a kind that is served under none of the usual plurals.
fn find_crd(target: &ObjectRef) -> Result<Option<Object<Crd>>> {
    let (group, singular) = (target.group(), target.kind.to_lowercase());
    if !group.contains('.') {
        return Ok(None);
    }
    let defines = |crd: &Object<Crd>| crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == *target.kind;
    for plural in [format!("{singular}s"), format!("{singular}es"), format!("{}ies", singular.trim_end_matches('y'))] {
        if let Some(crd) = cluster::get::<Crd>(&format!("{plural}.{group}"))?.filter(defines) {
            return Ok(Some(crd));
        }
    }
    if group.ends_with(".k8s.io") {
        return Ok(None);
    }
    match cluster::get_object(target) {
        Ok(_) => Ok(cluster::select::<Crd>("")?.into_iter().find(defines)),
        Err(error) if error.kind() == ErrorKind::UnknownKind => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_past_deadline(workload: &Object) -> bool {
    let status = &workload["status"];
    // The condition of the last rollout stays until this one has made, or failed to make, a Pod.
    let has_begun = status["observedGeneration"].as_i64() >= Some(workload.generation())
        && (status["updatedReplicas"].as_i64() > Some(0) || workload.is_true("ReplicaFailure"));
    has_begun && workload.condition("Progressing").is_some_and(|it| it.reason == "ProgressDeadlineExceeded")
}
