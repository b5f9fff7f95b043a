//! Whether a live object is ready to be used.

#[cfg(test)]
mod tests;
mod workloads;

use serde_json::Value;

use crate::contract::ChildState;
use crate::identity::{Resource, is_built_in};
use crate::object::{Object, items, text};
use crate::text::printable;

const MAX_MESSAGE: usize = 256;
const UNSEEN: &str = "its controller has not seen the latest change yet";

/// `Ok` for an object that is ready.
type Verdict = Result<(), (ChildState, String)>;

/// `Progressing`, `Ready`, `Failed` or `Terminating`, and why. A ready object has no message.
pub fn judge(resource: &Resource, object: &Object) -> (ChildState, String) {
    match verdict(resource, object) {
        Ok(()) => (ChildState::Ready, String::new()),
        Err((state, message)) => (state, printable(&message, MAX_MESSAGE)),
    }
}

fn verdict(resource: &Resource, object: &Object) -> Verdict {
    if object.is_terminating() {
        return Err((ChildState::Terminating, "it is being deleted".into()));
    }
    let live =
        Live { spec: &object.value()["spec"], status: &object.value()["status"], generation: object.generation() };
    match (resource.group(), resource.kind.as_str()) {
        ("apps", "Deployment") => workloads::deployment(live),
        ("apps", "StatefulSet") => workloads::stateful_set(live),
        ("apps", "DaemonSet") => workloads::daemon_set(live),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(live),
        ("batch", "Job") => workloads::job(live),
        ("", "Pod") => workloads::pod(live),
        ("", "Service") if live.spec["type"] == "LoadBalancer" => load_balancer(live),
        ("networking.k8s.io", "Ingress") => load_balancer(live),
        ("", "PersistentVolumeClaim") => claim(live),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(live),
        (group, _) if !is_built_in(group) => custom(live, resource.has_status),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
struct Live<'a> {
    spec: &'a Value,
    status: &'a Value,
    generation: Option<i64>,
}

impl<'a> Live<'a> {
    /// Whether a status or a condition says that it describes another generation.
    fn is_stale(self, part: &Value) -> bool {
        matches!((part["observedGeneration"].as_i64(), self.generation), (Some(seen), Some(current)) if seen != current)
    }

    fn any_condition(self, type_: &str) -> Option<&'a Value> {
        items(&self.status["conditions"]).iter().find(|condition| condition["type"] == type_)
    }

    /// The condition, if it has this status and is not left from another generation.
    fn condition(self, type_: &str, status: &str) -> Option<&'a Value> {
        self.any_condition(type_)
            .filter(|condition| condition["status"] == status && !self.is_stale_condition(condition))
    }

    /// Generations start at 1, so a 0 comes from a controller that does not fill the field in.
    fn is_stale_condition(self, condition: &Value) -> bool {
        condition["observedGeneration"] != 0 && self.is_stale(condition)
    }
}

fn progressing(message: impl Into<String>) -> Verdict {
    Err((ChildState::Progressing, message.into()))
}

fn failed(message: impl Into<String>) -> Verdict {
    Err((ChildState::Failed, message.into()))
}

/// `what`, and the message or else the reason that its source gives.
fn because(what: &str, source: &Value) -> String {
    match ["message", "reason"].into_iter().map(|field| text(&source[field])).find(|said| !said.is_empty()) {
        Some(said) => format!("{what}: {said}"),
        None => what.to_owned(),
    }
}

fn load_balancer(live: Live) -> Verdict {
    if items(&live.status["loadBalancer"]["ingress"]).is_empty() {
        return progressing("its load balancer has no address yet");
    }
    Ok(())
}

fn claim(live: Live) -> Verdict {
    match text(&live.status["phase"]) {
        "Bound" => Ok(()),
        "Lost" => failed("its volume is lost"),
        _ => progressing("it is not bound to a volume yet"),
    }
}

fn definition(live: Live) -> Verdict {
    match (live.condition("Established", "True"), live.condition("NamesAccepted", "False")) {
        (Some(_), _) => Ok(()),
        (None, Some(refused)) => failed(because("its names are not accepted", refused)),
        (None, None) => progressing("it is not established yet"),
    }
}

fn custom(live: Live, has_status: bool) -> Verdict {
    if has_status && live.status.as_object().is_none_or(serde_json::Map::is_empty) {
        return progressing("its controller has not written a status yet");
    }
    // Without the subresource, each write of the status moves the generation on.
    let live = Live { generation: live.generation.filter(|_| has_status), ..live };
    if live.is_stale(live.status) {
        return progressing(UNSEEN);
    }
    if let Some(stalled) = live.condition("Stalled", "True") {
        return failed(because("it is stalled", stalled));
    }
    if let Some(reconciling) = live.condition("Reconciling", "True") {
        return progressing(because("it is reconciling", reconciling));
    }
    let deciding = [("Ready", "it is not ready"), ("Available", "it is not available")];
    match deciding.into_iter().find_map(|(type_, what)| Some((live.any_condition(type_)?, what))) {
        Some((condition, _)) if live.is_stale_condition(condition) => progressing(UNSEEN),
        Some((condition, _)) if condition["status"] == "True" => Ok(()),
        Some((condition, what)) => progressing(because(what, condition)),
        None => {
            let mut others = ["Stalled", "Reconciling"].into_iter().filter_map(|type_| live.any_condition(type_));
            if others.any(|condition| live.is_stale_condition(condition)) { progressing(UNSEEN) } else { Ok(()) }
        }
    }
}
