//! The readiness of Pods, and of the kinds that make them.

use serde_json::Value;

use super::{Live, UNSEEN, Verdict, because, failed, progressing};
use crate::object::{items, text};

impl Live<'_> {
    /// These kinds' controllers always say which generation they saw.
    fn observed(self) -> Verdict {
        if self.status["observedGeneration"].as_i64() == self.generation { Ok(()) } else { progressing(UNSEEN) }
    }

    fn wanted(self) -> u64 {
        self.spec["replicas"].as_u64().unwrap_or(1)
    }

    fn count(self, field: &str) -> u64 {
        self.status[field].as_u64().unwrap_or(0)
    }

    fn at_least(self, wanted: u64, field: &str, what: &str) -> Verdict {
        match self.count(field) {
            count if count < wanted => progressing(format!("{count} of {wanted} {what}")),
            _ => Ok(()),
        }
    }

    /// Pods beyond the updated ones would be counted as available in their place.
    fn no_old_replicas(self) -> Verdict {
        match self.count("replicas").saturating_sub(self.count("updatedReplicas")) {
            0 => Ok(()),
            1 => progressing("1 old replica is still running"),
            old => progressing(format!("{old} old replicas are still running")),
        }
    }

    fn updates_on_delete(self) -> bool {
        self.spec["updateStrategy"]["type"] == "OnDelete"
    }

    /// Adds why Pods cannot be made, if that is known.
    fn with_cause(self, message: String) -> String {
        match self.condition("ReplicaFailure", "True") {
            Some(failure) => because(&message, failure),
            None => message,
        }
    }
}

pub fn deployment(live: Live) -> Verdict {
    live.observed()?;
    let rollout = live
        .at_least(live.wanted(), "updatedReplicas", "replicas are updated")
        .and_then(|()| live.at_least(live.wanted(), "availableReplicas", "replicas are available"))
        .and_then(|()| live.no_old_replicas());
    let Err((_, message)) = rollout else { return Ok(()) };
    if live.spec["paused"] == true {
        return progressing(format!("its rollout is paused: {message}"));
    }
    // The controller keeps the last rollout's condition until this one has made, or failed to make, a Pod.
    let has_begun = live.count("updatedReplicas") > 0 || live.condition("ReplicaFailure", "True").is_some();
    let is_late = live.condition("Progressing", "False").is_some_and(|it| it["reason"] == "ProgressDeadlineExceeded");
    let message = live.with_cause(message);
    if has_begun && is_late {
        failed(format!("its rollout is past its deadline: {message}"))
    } else {
        progressing(message)
    }
}

pub fn stateful_set(live: Live) -> Verdict {
    live.observed()?;
    let partition = live.spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    live.at_least(live.wanted(), "availableReplicas", "replicas are available")?;
    if live.updates_on_delete() {
        return Ok(());
    }
    live.at_least(live.wanted().saturating_sub(partition), "updatedReplicas", "replicas are updated")?;
    if partition == 0 { live.no_old_replicas() } else { Ok(()) }
}

pub fn daemon_set(live: Live) -> Verdict {
    live.observed()?;
    let nodes = live.count("desiredNumberScheduled");
    if !live.updates_on_delete() {
        live.at_least(nodes, "updatedNumberScheduled", "Pods are updated")?;
    }
    live.at_least(nodes, "numberAvailable", "Pods are available")
}

pub fn replica_set(live: Live) -> Verdict {
    live.observed()?;
    live.at_least(live.wanted(), "availableReplicas", "replicas are available")
        .or_else(|(_, message)| progressing(live.with_cause(message)))
}

pub fn job(live: Live) -> Verdict {
    if live.condition("Complete", "True").is_some() {
        return Ok(());
    }
    match live.condition("Failed", "True") {
        Some(failure) => failed(because("it failed", failure)),
        None if live.spec["suspend"] == true => progressing("it is suspended"),
        None => progressing("it has not finished yet"),
    }
}

pub fn pod(live: Live) -> Verdict {
    match text(&live.status["phase"]) {
        "Succeeded" => return Ok(()),
        "Failed" => return failed(because("it failed", live.status)),
        _ if live.is_stale(live.status) => return progressing(UNSEEN),
        _ if live.condition("Ready", "True").is_some() => return Ok(()),
        _ => {}
    }
    if let Some(unscheduled) = live.condition("PodScheduled", "False") {
        return progressing(because("it is not scheduled", unscheduled));
    }
    let mut containers =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|it| items(&live.status[it]));
    progressing(containers.find_map(container_trouble).unwrap_or_else(|| "it is not ready yet".into()))
}

/// The kubelet alternates between trying and backing off, and both get the same words here.
fn container_trouble(container: &Value) -> Option<String> {
    let trouble = match text(&container["state"]["waiting"]["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" => "cannot pull its image",
        "CreateContainerConfigError" => "lacks a ConfigMap, Secret or setting that it needs",
        _ if container["ready"] != true && container["restartCount"].as_u64() > Some(0) => "keeps restarting",
        _ => return None,
    };
    Some(format!("container {} {trouble}", text(&container["name"])))
}
