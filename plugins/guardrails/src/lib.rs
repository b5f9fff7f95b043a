//! A policy for Pods and the workloads that make them.

mod image;
mod pod;
#[cfg(test)]
mod tests;

use pintle_sdk::prelude::*;
use pintle_sdk::{Labels, Untyped};

const WORKLOADS: [&str; 7] =
    ["ReplicationController", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"];

/// The plugin's configuration.
#[schema]
struct Config {
    /// The registries, or paths in them, that images may come from. Empty means any.
    registries: Vec<String>,
    /// The resources, such as memory, that every container must have a limit for.
    required_limits: Vec<String>,
    /// The labels that a workload must have.
    required_labels: Vec<String>,
    /// Labels for whatever lacks them.
    default_labels: Labels,
}

#[review(
    mutates(
        "Pod",
        "ReplicationController",
        "apps/Deployment",
        "apps/StatefulSet",
        "apps/DaemonSet",
        "apps/ReplicaSet",
        "batch/Job",
        "batch/CronJob",
    ),
    subresources("ephemeralcontainers")
)]
fn guard(review: &Review<Untyped, Config>, verdict: &mut Verdict) -> Result<()> {
    let (Some(object), config) = (review.object(), review.config()) else { return Ok(()) };
    // What was wrong before stays possible, or such a workload could not even be scaled down.
    let earlier = review.old_object()?.map(|old| violations(&old, config, true)).unwrap_or_default();
    for violation in violations(object, config, false) {
        if earlier.contains(&violation) { verdict.warn(violation) } else { verdict.deny(violation) }
    }
    let missing: Vec<_> = config.default_labels.iter().filter(|(key, _)| object.label(key).is_none()).collect();
    if missing.is_empty() || review.subresource().is_some() {
        return Ok(());
    }
    let mut labelled = object.json().clone();
    for (key, value) in missing {
        labelled["metadata"]["labels"][key] = value.as_str().into();
    }
    verdict.mutate(labelled)
}

/// What is stored may lose its controller, as in an orphaning deletion, and is no worse for that.
fn violations(object: &Object, config: &Config, is_stored: bool) -> Vec<String> {
    let spec = match object["kind"].as_str() {
        Some("Pod") => &object["spec"],
        Some("CronJob") => &object["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        _ => &object["spec"]["template"]["spec"],
    };
    let mut violations = pod::violations(spec, config);
    // A workload does not pass its own labels on to what it makes.
    let is_made = object.controller().is_some_and(|owner| WORKLOADS.iter().any(|kind| owner["kind"] == *kind));
    let is_missing = |key: &&String| object.label(key).is_none() && !config.default_labels.contains_key(*key);
    let missing = config.required_labels.iter().filter(|_| is_stored || !is_made).filter(is_missing);
    violations.extend(missing.map(|key| format!("the label {key} is missing: add it")));
    violations
}

plugin!(guard);
