//! Binds Pods, reports how their containers would fare, and finishes their deletion.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{DynamicObject, ListParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::{
    BEHAVIOUR_LABEL, NODE_ADDRESS, NODE_NAME, api, api_of, delete_now, items, now, patch_status, unless_overtaken,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Behaviour {
    Run,
    Fail,
    Hang,
}

impl Behaviour {
    fn labelled(object: &DynamicObject) -> Option<Self> {
        match object.labels().get(BEHAVIOUR_LABEL)?.as_str() {
            "run" => Some(Self::Run),
            word => Self::trouble(word),
        }
    }

    fn of_image(image: &str) -> Option<Self> {
        image.rsplit('/').next()?.split([':', '@']).find_map(Self::trouble)
    }

    fn trouble(word: &str) -> Option<Self> {
        match word {
            "fail" => Some(Self::Fail),
            "hang" => Some(Self::Hang),
            _ => None,
        }
    }
}

/// Takes the Pod one step on. The write brings it back for the next.
pub async fn advance(client: &Client, pod: &DynamicObject) -> kube::Result<()> {
    let pods = api_of::<Pod>(client, pod);
    if pod.metadata.deletion_timestamp.is_some() {
        let is_waiting = pod.metadata.deletion_grace_period_seconds != Some(0);
        return if is_waiting { delete_now(&pods, pod).await } else { Ok(()) };
    }
    let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
    if status["phase"] == "Succeeded" || status["phase"] == "Failed" || !items(&spec["schedulingGates"]).is_empty() {
        return Ok(());
    }
    if spec["nodeName"].is_null() {
        let name = pod.name_any();
        let binding = json!({"metadata": {"name": name, "uid": pod.uid()}, "target": {"name": NODE_NAME}});
        let bound = pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await;
        return unless_overtaken(bound);
    }
    let wanted = status_for(&pod.data, behaviour(client, pod).await?);
    if summary(&wanted) == summary(status) { Ok(()) } else { patch_status(&pods, pod, wanted).await }
}

pub async fn advance_all_in(client: &Client, namespace: &DynamicObject) -> kube::Result<()> {
    for pod in api::<Pod>(client, &namespace.name_any()).list(&ListParams::default()).await? {
        advance(client, &pod).await?;
    }
    Ok(())
}

async fn behaviour(client: &Client, pod: &DynamicObject) -> kube::Result<Behaviour> {
    let spec = &pod.data["spec"];
    let containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
    let mut images = containers.filter_map(|container| container["image"].as_str());
    if let Some(own) = Behaviour::labelled(pod).or_else(|| images.find_map(Behaviour::of_image)) {
        return Ok(own);
    }
    // Read live: a cache could miss a label that was set just before the Pod was made.
    let namespace = api::<Namespace>(client, "").get_opt(&pod.namespace().unwrap_or_default()).await?;
    Ok(namespace.as_ref().and_then(Behaviour::labelled).unwrap_or(Behaviour::Run))
}

/// What tells one simulated status from another, times and addresses aside.
fn summary(status: &Value) -> Vec<&Value> {
    let containers = items(&status["containerStatuses"]).iter();
    containers.flat_map(|container| [&container["image"], &container["ready"]]).chain([&status["phase"]]).collect()
}

fn status_for(pod: &Value, behaviour: Behaviour) -> Value {
    let (spec, old) = (&pod["spec"], &pod["status"]);
    let now = now();
    let ended =
        |code: u8, reason: &str| json!({"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now});
    let (completed, running) = (("terminated", ended(0, "Completed")), ("running", json!({"startedAt": now})));
    let runs_once = spec["restartPolicy"] != "Always";
    let (phase, state) = match (behaviour, runs_once) {
        (Behaviour::Run, false) => ("Running", running.clone()),
        (Behaviour::Run, true) => ("Succeeded", completed.clone()),
        (Behaviour::Fail, false) => ("Running", ("waiting", json!({"reason": "CrashLoopBackOff"}))),
        (Behaviour::Fail, true) => ("Failed", ("terminated", ended(1, "Error"))),
        (Behaviour::Hang, _) => ("Pending", ("waiting", json!({"reason": "ContainerCreating"}))),
    };
    let restarts = u8::from(behaviour == Behaviour::Fail && !runs_once);
    let containers = items(&spec["containers"]).iter().map(|container| container_status(container, &state, restarts));
    let init_containers = items(&spec["initContainers"]).iter().map(|container| {
        let is_sidecar = container["restartPolicy"] == "Always";
        container_status(container, if is_sidecar && !runs_once { &running } else { &completed }, 0)
    });
    let is_ready = state == running;
    let conditions =
        [("Initialized", true), ("ContainersReady", is_ready), ("Ready", is_ready)].map(|(kind, holds)| {
            let status = if holds { "True" } else { "False" };
            let same = items(&old["conditions"]).iter().find(|old| old["type"] == kind && old["status"] == status);
            let since = same.and_then(|same| same["lastTransitionTime"].as_str()).unwrap_or(&now);
            json!({"type": kind, "status": status, "lastTransitionTime": since})
        });
    let address = old["podIP"].as_str().map_or_else(next_address, str::to_owned);
    json!({
        "phase": phase,
        "conditions": conditions,
        "startTime": old["startTime"].as_str().unwrap_or(&now),
        "hostIP": NODE_ADDRESS,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "initContainerStatuses": init_containers.collect::<Vec<_>>(),
        "containerStatuses": containers.collect::<Vec<_>>(),
    })
}

fn container_status(container: &Value, (state, details): &(&str, Value), restarts: u8) -> Value {
    json!({
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": *state == "running",
        "started": *state == "running",
        "restartCount": restarts,
        "state": {*state: details},
    })
}

/// The next address in 10.128.0.0/9.
fn next_address() -> String {
    static ASSIGNED: AtomicU32 = AtomicU32::new(1);
    let first = Ipv4Addr::new(10, 128, 0, 0).to_bits();
    Ipv4Addr::from_bits(first + ASSIGNED.fetch_add(1, Ordering::Relaxed) % (1 << 23)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_images_whole_name_or_tag_decides_its_behaviour() {
        for (image, behaviour) in [
            ("fail", Some(Behaviour::Fail)),
            ("nginx:fail", Some(Behaviour::Fail)),
            ("example.com:5000/team/hang:1.0", Some(Behaviour::Hang)),
            ("nginx:hang@sha256:00", Some(Behaviour::Hang)),
            ("fail/nginx", None),
            ("fail2ban:changed", None),
            ("", None),
        ] {
            assert_eq!(Behaviour::of_image(image), behaviour, "{image}");
        }
    }
}
