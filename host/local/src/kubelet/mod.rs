//! Stands in for the scheduler, a kubelet, a volume provisioner and a load balancer.

mod addresses;
mod pods;
mod volumes;

use std::path::Path;
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{Error, Result, connect};

/// Decides what becomes of an object.
///
/// - On a Pod: `fail` makes it crash-loop, or end as Failed if it runs once; `hang` keeps it Pending;
///   `run` makes it Ready, or Succeeded if it runs once. Without the label, an image whose name or tag
///   is `fail` or `hang` decides, then this label on the Pod's Namespace. Otherwise the Pod runs. It
///   follows changes to any of these until it has ended.
/// - On a volume claim, a LoadBalancer Service or an Ingress: `hang` withholds its volume or address.
pub const BEHAVIOUR_LABEL: &str = "local.pintle.dev/behaviour";
/// The only Node. Every Pod is bound to it, whatever the Pod asks for.
pub const NODE_NAME: &str = "pintle-local";

const NODE_ADDRESS: &str = "192.0.2.1";
const MANAGER: &str = "pintle-local";
const CONCURRENCY: usize = 8;
const RETRY_DELAYS: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(5)];

/// Runs until it is dropped, on a thread of its own, so that it outlives the runtime that started it.
pub(crate) struct Kubelet {
    _running: oneshot::Sender<()>,
}

impl Kubelet {
    pub async fn start(kubeconfig: &Path) -> Result<Self> {
        let client = connect(kubeconfig).await?;
        register_node(&client).await?;
        volumes::register_class(&client).await?;

        let (running, stopped) = oneshot::channel();
        let kubeconfig = kubeconfig.to_owned();
        let work = move || -> Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map_err(Error::io("start a runtime"))?.block_on(async {
                let client = connect(&kubeconfig).await?;
                tokio::select! {
                    _ = stopped => Ok(()),
                    () = run(&client) => Ok(()),
                }
            })
        };
        std::thread::Builder::new()
            .name("kubelet".into())
            .spawn(|| work().inspect_err(|error| tracing::error!(?error, "the simulated kubelet has stopped")))
            .map_err(Error::io("start the kubelet's thread"))?;
        Ok(Self { _running: running })
    }
}

async fn register_node(client: &Client) -> kube::Result<()> {
    let room = json!({"cpu": "1000", "memory": "4Ti", "pods": "100000"});
    let node = json!({
        "metadata": {"name": NODE_NAME, "labels": {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": now()}],
        },
    });
    create(&api::<Node>(client, ""), node).await
}

async fn run(client: &Client) {
    let labelled = watcher::Config::default().labels(BEHAVIOUR_LABEL);
    // A Namespace that loses the label leaves this watch, which counts as a change too.
    let namespaces = watcher(api::<Namespace>(client, ""), labelled).default_backoff().touched_objects();
    tokio::join!(
        follow(client, changes::<Pod>(client), pods::advance),
        follow(client, namespaces, pods::advance_all_in),
        follow(client, changes::<PersistentVolumeClaim>(client), volumes::satisfy),
        follow(client, changes::<PersistentVolume>(client), volumes::reclaim),
        follow(client, changes::<Service>(client), addresses::assign_to_service),
        follow(client, changes::<Ingress>(client), addresses::assign::<Ingress>),
    );
}

fn changes<K: Resource<DynamicType = ()>>(client: &Client) -> impl Stream<Item = watcher::Result<DynamicObject>> {
    watcher(api::<K>(client, ""), watcher::Config::default()).default_backoff().applied_objects()
}

/// Takes a step for each change. Steps may overlap, since each write names the version it was based on.
async fn follow(
    client: &Client,
    changes: impl Stream<Item = watcher::Result<DynamicObject>>,
    step: impl AsyncFn(&Client, &DynamicObject) -> kube::Result<()>,
) {
    let step = &step;
    let handle = |change: watcher::Result<DynamicObject>| async move {
        let Ok(object) = change else { return };
        let mut delays = RETRY_DELAYS.into_iter();
        while let Err(error) = step(client, &object).await {
            let Some(delay) = delays.next() else {
                return tracing::warn!(name = object.name_any(), %error, "the simulated kubelet gave up on an object");
            };
            tokio::time::sleep(delay).await;
        }
    };
    changes.for_each_concurrent(CONCURRENCY, handle).await;
}

/// An empty namespace means all of them, or none for a cluster-scoped kind.
pub(crate) fn api<K: Resource<DynamicType = ()>>(client: &Client, namespace: &str) -> Api<DynamicObject> {
    let resource = ApiResource::erase::<K>(&());
    match namespace {
        "" => Api::all_with(client.clone(), &resource),
        _ => Api::namespaced_with(client.clone(), namespace, &resource),
    }
}

fn api_of<K: Resource<DynamicType = ()>>(client: &Client, object: &DynamicObject) -> Api<DynamicObject> {
    api::<K>(client, &object.namespace().unwrap_or_default())
}

/// Creates an object unless it exists.
pub(crate) async fn create(api: &Api<DynamicObject>, object: Value) -> kube::Result<()> {
    let object = serde_json::from_value(object).map_err(kube::Error::SerdeError)?;
    unless_overtaken(api.create(&PostParams { field_manager: Some(MANAGER.into()), dry_run: false }, &object).await)
}

async fn patch_status(api: &Api<DynamicObject>, object: &DynamicObject, status: Value) -> kube::Result<()> {
    let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
    unless_overtaken(api.patch_status(&object.name_any(), &patch_params(), &Patch::Strategic(patch)).await)
}

async fn delete_now(api: &Api<DynamicObject>, object: &DynamicObject) -> kube::Result<()> {
    let same_object = Preconditions { uid: object.uid(), resource_version: None };
    let params = DeleteParams::default().grace_period(0).preconditions(same_object);
    unless_overtaken(api.delete(&object.name_any(), &params).await)
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

/// An object that has changed or gone needs no retry: the watch brings what came of it.
fn unless_overtaken<T>(result: kube::Result<T>) -> kube::Result<()> {
    match result {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        other => other.map(drop),
    }
}

fn is_withheld(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some() || object.labels().get(BEHAVIOUR_LABEL).is_some_and(|v| v == "hang")
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
