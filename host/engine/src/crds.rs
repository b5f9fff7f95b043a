//! Installs a plugin's CRDs. One that somebody else installed is left alone.

use std::sync::{Arc, LazyLock};

use pintle_cluster::{Cluster, Permit, Tracker};
use pintle_plan::object::{items, text};
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal, Write};
use pintle_plan::text::digest;
use pintle_plan::{Object, Plugin, Resource};
use serde_json::{Value, json};

use crate::error::{Error, persist};

/// The id of the plugin that installed the CRD, and may therefore update it.
const INSTALLED_BY: &str = "pintle.dev/installed-by";
/// Of the CRD as the manifest has it.
const HASH: &str = "pintle.dev/crd-hash";

static CRDS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource {
        api_version: "apiextensions.k8s.io/v1".into(),
        kind: "CustomResourceDefinition".into(),
        plural: "customresourcedefinitions".into(),
        namespaced: false,
        has_status: true,
    })
});

/// Returns once every CRD of the manifest is established.
pub async fn install(cluster: &Cluster, permit: &Permit, plugin: &Plugin) -> Result<(), Error> {
    for crd in &plugin.manifest.crds {
        let what = format!("install the CRD {}", text(&crd["metadata"]["name"]));
        persist(&what, || install_one(cluster, permit, plugin, crd)).await?;
    }
    Ok(())
}

/// Tracks the CRD where the host may watch CRDs, and reads it once where it may only get them.
pub async fn read(cluster: &Cluster, tracker: &Tracker, name: &str) -> Result<Option<Object>, Refusal> {
    let key = CRDS.key("", name);
    let installed = cluster.fetch(&CRDS, &key).await?;
    // A trial that ends here leaves no watch behind that fails for ever.
    let trial = cluster.tracker(None, || {});
    match trial.get(&CRDS, &key).await {
        Err(refusal) if refusal.code == 403 => Ok(installed),
        _ => tracker.get(&CRDS, &key).await,
    }
}

async fn install_one(cluster: &Cluster, permit: &Permit, plugin: &Plugin, crd: &Value) -> Result<(), Refusal> {
    let key = CRDS.key("", text(&crd["metadata"]["name"]));
    let mut live = match cluster.fetch(&CRDS, &key).await {
        // An administrator may install CRDs for a host that has no right to any.
        Err(refusal) if refusal.code == 403 => {
            let served =
                cluster.resource_in_any_version(text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]));
            return served.await?.map(drop).ok_or(refusal);
        }
        live => live?,
    };
    let hash = digest(crd.to_string(), 32);
    let is_outdated =
        |live: &Object| live.annotation(INSTALLED_BY) == Some(&plugin.id) && live.annotation(HASH) != Some(&hash);
    if live.as_ref().is_none_or(is_outdated) {
        let given = |section: &str| crd["metadata"][section].as_object().cloned().unwrap_or_default();
        let mut annotations = given("annotations");
        annotations.extend([(INSTALLED_BY.into(), plugin.id.as_str().into()), (HASH.into(), hash.as_str().into())]);
        let metadata = json!({
            "name": key.name, "labels": given("labels"), "annotations": annotations,
            "resourceVersion": live.as_ref().map_or(CREATE_ONLY, Object::resource_version),
        });
        let body =
            json!({"apiVersion": CRDS.api_version, "kind": CRDS.kind, "metadata": metadata, "spec": crd["spec"]});
        let operation = Operation::Apply { body, status: false };
        let write = Write { resource: CRDS.clone(), key: key.clone(), manager: plugin.manager(), operation };
        live = cluster.write(&write, permit).await?;
        tracing::info!(plugin = plugin.id, crd = key.name, "installed a CRD");
    }
    live.as_ref().map_or_else(|| Err(Refusal::new(0, "Gone", "it was deleted")), check_established)
}

fn check_established(crd: &Object) -> Result<(), Refusal> {
    let conditions = items(&crd.value()["status"]["conditions"]);
    let with_status =
        |type_: &str, status: &str| conditions.iter().find(|it| it["type"] == type_ && it["status"] == status);
    let why = match (crd.is_terminating(), with_status("Established", "True"), with_status("NamesAccepted", "False")) {
        (true, ..) => "it is being deleted",
        (false, Some(_), _) => return Ok(()),
        (false, None, Some(clash)) => text(&clash["message"]),
        (false, None, None) => "it is not established yet",
    };
    Err(Refusal::new(0, "NotEstablished", why))
}
