//! Installs a plugin's CRDs. One that somebody else installed is left alone, and a change only adds.

use std::sync::{Arc, LazyLock};

use pintle_cluster::{Cluster, Permit, Tracker};
use pintle_plan::object::{items, text};
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal, Write};
use pintle_plan::text::digest;
use pintle_plan::{Object, Plugin, Resource, additive};
use serde_json::{Value, json};

use crate::error::{Error, Patience};
use crate::host::Host;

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

/// Which of the CRDs that differ from the installed ones are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Only what is missing altogether: a CRD, or one of its versions. The rest is checked.
    Unserved,
    All,
    /// None: it waits until another host has written them all.
    Awaited,
}

pub(crate) struct Installer<'a> {
    pub host: &'a Host,
    pub permit: &'a Permit,
    /// The id of the plugin.
    pub owner: &'a str,
    pub extent: Extent,
    pub patience: Patience,
}

/// A CRD with the annotations that let its plugin update it, whoever applies it.
pub fn stamped(owner: &str, crd: &Value) -> Value {
    let given = |section: &str| crd["metadata"][section].as_object().cloned().unwrap_or_default();
    let mut annotations = given("annotations");
    annotations.extend([(INSTALLED_BY.into(), owner.into()), (HASH.into(), hash(crd).into())]);
    let mut metadata = json!({"name": crd["metadata"]["name"], "annotations": annotations});
    if !given("labels").is_empty() {
        metadata["labels"] = given("labels").into();
    }
    json!({"apiVersion": CRDS.api_version, "kind": CRDS.kind, "metadata": metadata, "spec": crd["spec"]})
}

/// Whether this plugin has installed `live`, and from another form than `crd`.
pub fn is_outdated(owner: &str, live: &Object, crd: &Value) -> bool {
    live.annotation(INSTALLED_BY) == Some(owner) && live.annotation(HASH) != Some(&hash(crd))
}

fn hash(crd: &Value) -> String {
    digest(crd.to_string(), 32)
}

/// Tracks the CRD where the host may watch CRDs, and reads it once where it may only get them.
pub(crate) async fn read(cluster: &Cluster, tracker: &Tracker, name: &str) -> Result<Option<Object>, Refusal> {
    let key = CRDS.key("", name);
    let installed = cluster.fetch(&CRDS, &key).await?;
    // A trial that ends here leaves no watch behind that fails for ever.
    let trial = cluster.tracker(None, || {});
    match trial.get(&CRDS, &key).await {
        Err(refusal) if refusal.code == 403 => Ok(installed),
        _ => tracker.get(&CRDS, &key).await,
    }
}

impl Installer<'_> {
    /// Returns once every CRD is established.
    pub async fn install(&self, crds: &[Value]) -> Result<(), Error> {
        for crd in crds {
            let what = format!("install the CRD {}", text(&crd["metadata"]["name"]));
            self.patience.persist(&what, || self.install_one(crd)).await?;
        }
        Ok(())
    }

    /// The names of those that [`Self::install`] would write.
    pub async fn foresee(&self, crds: &[Value]) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for crd in crds {
            let key = CRDS.key("", text(&crd["metadata"]["name"]));
            let due = match self.host.cluster.fetch(&CRDS, &key).await {
                Err(refusal) if refusal.code == 403 => Ok(None),
                live => live.and_then(|live| self.due(crd, live.as_ref())),
            };
            names.extend(due.map_err(|refusal| Error::refused(&format!("install {key}"), &refusal))?.map(|_| key.name));
        }
        Ok(names)
    }

    async fn install_one(&self, crd: &Value) -> Result<(), Refusal> {
        let (cluster, key) = (&self.host.cluster, CRDS.key("", text(&crd["metadata"]["name"])));
        let mut live = match cluster.fetch(&CRDS, &key).await {
            // An administrator may install CRDs for a host that has no right to any.
            Err(refusal) if refusal.code == 403 => {
                let (group, kind) = (text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]));
                return cluster.resource_in_any_version(group, kind).await?.map(drop).ok_or(refusal);
            }
            live => live?,
        };
        if let Some(body) = self.due(crd, live.as_ref())? {
            if self.extent == Extent::Awaited {
                return Err(Refusal::new(0, "Awaited", "the host that holds the first shard has not installed it"));
            }
            let (manager, operation) = (Plugin::named(self.owner).manager(), Operation::Apply { body, status: false });
            live = cluster
                .write(&Write { resource: CRDS.clone(), key: key.clone(), manager, operation }, self.permit)
                .await?;
            tracing::info!(plugin = self.owner, crd = key.name, "installed a CRD");
        }
        live.as_ref().map_or_else(|| Err(Refusal::new(0, "Gone", "it was deleted")), check_established)
    }

    /// The body to apply, if any.
    fn due(&self, crd: &Value, live: Option<&Object>) -> Result<Option<Value>, Refusal> {
        let mut body = stamped(self.owner, crd);
        body["metadata"]["resourceVersion"] = live.map_or(CREATE_ONLY, Object::resource_version).into();
        let Some(live) = live else { return Ok(Some(body)) };
        if !is_outdated(self.owner, live, crd) {
            return Ok(None);
        }
        let installed = &live.value()["spec"];
        if !self.host.options.is_throw_away {
            body["spec"] = additive::join(installed, &crd["spec"]).map_err(|breaks| {
                let fix = "add a field or a version instead, or change the CRD by hand";
                Refusal::new(
                    400,
                    "NotAdditive",
                    format!("stored objects could be lost, since {}: {fix}", breaks.join("; ")),
                )
            })?;
        }
        if self.extent == Extent::Unserved {
            let Some(spec) = additive::serving_too(installed, &body["spec"]) else { return Ok(None) };
            (body["spec"], body["metadata"]["annotations"][HASH]) =
                (spec, live.annotation(HASH).unwrap_or_default().into());
        }
        Ok(Some(body))
    }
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
