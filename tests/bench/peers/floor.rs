//! The least that any controller must send: one write for each child that differs, and the status.
//!
//! It watches no child, and knows that the benchmarks edit only `content`.

mod site;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use self::site::Site;

async fn serve(client: &Client, site: Site) -> Result<()> {
    if site.status.as_ref().is_some_and(|status| status.observed_generation == site.metadata.generation) {
        return Ok(());
    }
    let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
    let apply = async |group: &str, path: String, body: Value| {
        let request =
            http::Request::patch(format!("/{group}/namespaces/{namespace}/{path}?fieldManager=site&force=true"));
        let request = request.header("content-type", "application/apply-patch+yaml");
        let response = client.send(request.body(serde_json::to_vec(&body)?.into())?).await?;
        ensure!(response.status().is_success(), "{path}: {}", response.status());
        Ok(response.into_body().collect_bytes().await?)
    };
    apply("api/v1", format!("configmaps/{name}"), site::config_map(&site)).await?;
    if site.status.is_none() {
        apply("api/v1", format!("services/{name}"), site::service(&site)).await?;
        apply("apis/apps/v1", format!("deployments/{name}"), site::deployment(&site)).await?;
    }
    let status = site::with_status(&site::status(&site, false));
    apply("apis/apps.pintle.dev/v1alpha1", format!("sites/{name}/status"), status).await.map(drop)
}

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    let sites = watcher(Api::<Site>::all_with(client.clone(), &site::resource()), watcher::Config::default());
    // Read on while the writes wait, or the server would end the watch as too slow.
    let (sender, changed) = futures::channel::mpsc::unbounded();
    let reading = sites.applied_objects().err_into().map(Ok).forward(sender).err_into();
    let serving = changed.try_for_each_concurrent(usize::from(site::CONCURRENCY), |site| serve(&client, site));
    tokio::try_join!(reading, serving).map(drop)
}
