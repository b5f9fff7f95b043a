//! The Site controller as one would write it with kube-rs.

mod site;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Config};
use kube::runtime::{Controller, watcher};
use kube::{Api, Client, ResourceExt};

use self::site::Site;

async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> kube::Result<Action> {
    let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
    let (client, apply) = (|| Client::clone(&client), PatchParams::apply("site").force());
    let config_maps = Api::<ConfigMap>::namespaced(client(), &namespace);
    config_maps.patch(&name, &apply, &Patch::Apply(site::config_map(&site))).await?;
    let services = Api::<Service>::namespaced(client(), &namespace);
    services.patch(&name, &apply, &Patch::Apply(site::service(&site))).await?;
    let deployments = Api::<Deployment>::namespaced(client(), &namespace);
    let deployment = deployments.patch(&name, &apply, &Patch::Apply(site::deployment(&site))).await?;

    let is_ready = deployment.status.is_some_and(|status| {
        status.observed_generation >= deployment.metadata.generation
            && status.available_replicas.unwrap_or_default() >= site.spec.replicas
    });
    let status = site::status(&site, is_ready);
    if site.status.as_ref() != Some(&status) {
        let sites = Api::<Site>::namespaced_with(client(), &namespace, &site::resource());
        sites.patch_status(&name, &apply, &Patch::Apply(site::with_status(&status))).await?;
    }
    Ok(Action::requeue(Duration::from_secs(600)))
}

fn retry(site: Arc<Site>, error: &kube::Error, _: Arc<Client>) -> Action {
    eprintln!("{}: {error}", site.name_any());
    Action::requeue(Duration::from_secs(1))
}

#[tokio::main]
async fn main() -> kube::Result<()> {
    let client = Client::try_default().await?;
    let (sites, ours) =
        (Api::all_with(client.clone(), &site::resource()), watcher::Config::default().labels(site::LABEL));
    Controller::new_with(sites, watcher::Config::default(), site::resource())
        .owns(Api::<ConfigMap>::all(client.clone()), ours.clone())
        .owns(Api::<Service>::all(client.clone()), ours.clone())
        .owns(Api::<Deployment>::all(client.clone()), ours)
        .with_config(Config::default().concurrency(site::CONCURRENCY))
        .run(reconcile, retry, Arc::new(client))
        .for_each(async |_| ())
        .await;
    Ok(())
}
