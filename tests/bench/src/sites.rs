//! The load: Sites on a control plane with no controller manager, and what must come of them.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use pintle_tests::*;

use crate::contender::{Contender, Controller, last_write, seconds_between};
use crate::figures::{Table, mebibytes};

pub const CLIENTS: usize = 16;

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn site(name: &str) -> Value {
    let spec = json!({"image": "nginx:1", "replicas": 1, "content": format!("<h1>{name}</h1>")});
    object("apps.pintle.dev/v1alpha1", "Site", name, spec)
}

pub fn echo(name: &str, spec: Value) -> Value {
    object("test.pintle.dev/v1", "Echo", name, spec)
}

pub fn new_content(_: &Object, word: &str) -> Value {
    json!({"spec": {"content": word}})
}

pub async fn create_all(cluster: &Cluster, manifests: impl Iterator<Item = Value>) -> Vec<Object> {
    stream::iter(manifests).map(|manifest| cluster.create(manifest)).buffered(CLIENTS).collect().await
}

pub async fn is_served(parent: &Object) {
    parent.wait("its status to be current", is_current).await;
}

fn is_current(parent: &Value) -> bool {
    parent["status"]["observedGeneration"] == parent["metadata"]["generation"]
}

/// A new plane, on which the contender has served one Site and is idle.
pub async fn stage(contender: Contender) -> (Cluster, Controller) {
    let cluster = Cluster::without_controllers().await;
    cluster.install_crds("site").await;
    let controller = contender.start(&cluster);
    warm_up(&cluster, &controller).await;
    (cluster, controller)
}

/// The server holds up the first objects of a new CRD for two seconds.
pub async fn warm_up(cluster: &Cluster, controller: &Controller) {
    is_served(&cluster.create(site("first")).await).await;
    controller.settle().await;
}

/// Creates Sites as fast as the server takes them, and adds what serving them has cost to the table.
pub async fn fill(
    cluster: &Cluster,
    controller: &Controller,
    count: usize,
    table: &mut Table,
    column: &str,
) -> Vec<Object> {
    let (audit, began, before) = (controller.audit(), Timestamp::now(), controller.process.processor_time());
    let sites = create_all(cluster, (0..count).map(|index| site(&format!("site-{index:05}")))).await;
    controller.settle().await;
    let (used, requests) = (controller.process.processor_time() - before, audit.requests());
    assert!(cluster.list("Site").await.iter().all(is_current), "{column} is idle, but has not served every Site");
    let each = |is_write| {
        requests.iter().filter(|it| it.is_write() == is_write && it.verb != "watch").count() as f64 / count as f64
    };
    table.add("until the last write, s", column, seconds_between(began, last_write(&requests, |_| true)));
    table.add("processor time, s", column, used.as_secs_f64());
    table.add("writes per new parent", column, each(true));
    table.add("reads per new parent", column, each(false));
    table.add("resident memory, MiB", column, mebibytes(controller.process.memory()));
    table.add("of which private, MiB", column, mebibytes(controller.process.private_memory()));
    sites
}

/// The Sites and their children, less what the server assigns and what a controller notes for itself.
pub async fn end_state(cluster: &Cluster) -> BTreeMap<String, Value> {
    let mut state = BTreeMap::new();
    for kind in ["Site", "ConfigMap", "Service", "Deployment"] {
        for mut object in cluster.list(kind).await {
            let mut metadata = object["metadata"].take();
            for owner in metadata["ownerReferences"].as_array_mut().into_iter().flatten() {
                owner["uid"].take();
            }
            for condition in object["status"]["conditions"].as_array_mut().into_iter().flatten() {
                condition["lastTransitionTime"].take();
            }
            let kept =
                [&metadata["labels"]["apps.pintle.dev/site"], &metadata["ownerReferences"], &metadata["generation"]];
            object["metadata"] = json!(kept);
            state.insert(format!("{kind} {}", metadata["name"]), object);
        }
    }
    state
}

pub fn assert_same(contender: &str, state: &BTreeMap<String, Value>, reference: &BTreeMap<String, Value>) {
    for name in state.keys().chain(reference.keys()) {
        assert_eq!(state.get(name), reference.get(name), "{contender} ends with another {name} than the first run did");
    }
}
