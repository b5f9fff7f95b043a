//! A plugin's ledger: a ConfigMap with the kinds that it has served and written, and its versions.
//! With the marks on the children, it lets a host that has just started find them all.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_cluster::{Cluster, Permit};
use pintle_plan::object::text;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal, Write};
use pintle_plan::text::shorten;
use pintle_plan::{Key, Object, Resource};
use serde_json::{Value, json};

use crate::belongings;
use crate::host::MANAGER;

pub const FORMAT: &str = "1";

/// An `apiVersion` and a `kind`.
pub type KindName = (String, String);

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    /// Of children.
    pub kinds: BTreeSet<KindName>,
    pub parents: BTreeSet<KindName>,
    /// JSON, or nothing for a plugin that was only ever a file.
    pub versions: String,
}

pub struct Ledger {
    cluster: Cluster,
    permit: Permit,
    pub resource: Arc<Resource>,
    pub key: Key,
    metadata: Value,
    /// Known to be stored.
    recorded: Mutex<Arc<Contents>>,
    /// Waiting to be stored. Kinds that arrive during one write share the next.
    wanted: Mutex<Contents>,
    turn: tokio::sync::Mutex<()>,
}

/// The name of a plugin's ledger, and of the Lease under which a file of it is served.
pub fn name(id: &str) -> String {
    match split_tenant(id) {
        Some((namespace, name)) => format!("pintle.tenant.{namespace}.{name}"),
        None => format!("pintle-{}", shorten(id, 200)),
    }
}

fn kind_name(resource: &Resource) -> KindName {
    (resource.api_version.clone(), resource.kind.clone())
}

impl Ledger {
    pub fn new(cluster: Cluster, permit: Permit, namespace: &str, id: &str) -> Self {
        let resource = belongings::CONFIG_MAPS.clone();
        let key = resource.key(namespace, &name(id));
        let (recorded, wanted, turn) = Default::default();
        Self {
            cluster,
            permit,
            resource,
            metadata: belongings::metadata(&key, id, namespace),
            key,
            recorded,
            wanted,
            turn,
        }
    }

    pub fn contents(&self) -> Arc<Contents> {
        self.recorded.lock().clone()
    }

    pub fn has(&self, resource: &Resource) -> bool {
        let is_it = |(api_version, kind): &KindName| *api_version == resource.api_version && *kind == resource.kind;
        self.recorded.lock().kinds.iter().any(is_it)
    }

    pub async fn record(&self, resource: &Resource) -> Result<(), Refusal> {
        self.wanted.lock().kinds.insert(kind_name(resource));
        let _turn = self.turn.lock().await;
        if self.has(resource) { Ok(()) } else { self.merge(None).await }
    }

    /// Comes before any such parent can get the plugin's finalizer.
    pub async fn record_parents(&self, kinds: &[Resource]) -> Result<(), Refusal> {
        let kinds: BTreeSet<KindName> = kinds.iter().map(kind_name).collect();
        if kinds.is_subset(&self.contents().parents) {
            return Ok(());
        }
        self.wanted.lock().parents.extend(kinds);
        self.sync().await
    }

    pub async fn record_versions(&self, versions: String) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        self.merge(Some(versions)).await
    }

    /// Takes in what another host has recorded, and puts back what somebody has removed.
    pub async fn sync(&self) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        self.merge(None).await
    }

    async fn merge(&self, versions: Option<String>) -> Result<(), Refusal> {
        let (live, stored) = self.fetch().await?;
        let (recorded, wanted) = (self.contents(), self.wanted.lock().clone());
        let last_known = if stored.versions.is_empty() { &recorded.versions } else { &stored.versions };
        let merged = Contents {
            kinds: &(&stored.kinds | &recorded.kinds) | &wanted.kinds,
            parents: &(&stored.parents | &recorded.parents) | &wanted.parents,
            versions: versions.unwrap_or_else(|| last_known.clone()),
        };
        if merged != stored {
            match self.cluster.write(&self.write(&merged, live.as_ref()), &self.permit).await {
                // A write whose answer was lost has gone through, and its repeat has met it.
                Err(refusal) if refusal.is_stale() && self.fetch().await?.1 == merged => {}
                written => drop(written?),
            }
        }
        let mut wanted = self.wanted.lock();
        (wanted.kinds, wanted.parents) = (&wanted.kinds - &merged.kinds, &wanted.parents - &merged.parents);
        *self.recorded.lock() = Arc::new(merged);
        Ok(())
    }

    fn write(&self, contents: &Contents, live: Option<&Object>) -> Write {
        let lines = |kinds: &BTreeSet<KindName>| -> String {
            kinds.iter().map(|(api_version, kind)| format!("{api_version} {kind}\n")).collect()
        };
        let mut data = json!({"format": FORMAT, "kinds": lines(&contents.kinds), "parents": lines(&contents.parents)});
        if !contents.versions.is_empty() {
            data["versions"] = contents.versions.as_str().into();
        }
        let version = live.map_or(CREATE_ONLY, Object::resource_version);
        let mut metadata = self.metadata.clone();
        metadata["resourceVersion"] = version.into();
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let operation = Operation::Apply { body, status: false };
        Write { resource: self.resource.clone(), key: self.key.clone(), manager: MANAGER.into(), operation }
    }

    async fn fetch(&self) -> Result<(Option<Object>, Contents), Refusal> {
        let Some(live) = self.cluster.fetch(&self.resource, &self.key).await? else { return Ok(Default::default()) };
        let contents = read(&live.value()["data"]).ok_or_else(|| self.unreadable())?;
        Ok((Some(live), contents))
    }

    pub fn unreadable(&self) -> Refusal {
        let fix = "upgrade the host if a later release wrote it, and otherwise move it out of the way";
        Refusal::new(400, "BadLedger", format!("{} is not a ledger that this host can read: {fix}", self.key))
    }
}

fn read(data: &Value) -> Option<Contents> {
    let kind = |line: &str| line.trim().split_once(' ').map(|(api_version, kind)| (api_version.into(), kind.into()));
    let kinds = |key: &str| -> Option<BTreeSet<KindName>> {
        text(&data[key]).lines().filter(|line| !line.trim().is_empty()).map(kind).collect()
    };
    let contents =
        Contents { kinds: kinds("kinds")?, parents: kinds("parents")?, versions: text(&data["versions"]).into() };
    (data["format"] == FORMAT).then_some(contents)
}
