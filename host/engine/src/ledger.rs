//! A plugin's ledger: a ConfigMap with the kinds that it has written. With the marks on the
//! children, it lets a host that has just started find them all.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_cluster::{Cluster, Permit};
use pintle_plan::object::text;
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal, Write};
use pintle_plan::{Key, Object, Resource};
use serde_json::json;

const FORMAT: &str = "1";

/// An `apiVersion` and a `kind`.
pub type KindName = (String, String);

pub struct Ledger {
    cluster: Cluster,
    permit: Permit,
    resource: Arc<Resource>,
    key: Key,
    /// Known to be stored.
    recorded: Mutex<Arc<BTreeSet<KindName>>>,
    /// Waiting to be stored. Those that arrive during one write share the next.
    wanted: Mutex<BTreeSet<KindName>>,
    turn: tokio::sync::Mutex<()>,
}

impl Ledger {
    pub fn new(cluster: Cluster, permit: Permit, namespace: &str, name: &str) -> Self {
        let resource = Arc::new(Resource::core("ConfigMap", "configmaps", true));
        let key = resource.key(namespace, name);
        Self {
            cluster,
            permit,
            resource,
            key,
            recorded: Mutex::default(),
            wanted: Mutex::default(),
            turn: Default::default(),
        }
    }

    pub fn kinds(&self) -> Arc<BTreeSet<KindName>> {
        self.recorded.lock().clone()
    }

    pub fn has(&self, resource: &Resource) -> bool {
        self.recorded
            .lock()
            .iter()
            .any(|(api_version, kind)| *api_version == resource.api_version && *kind == resource.kind)
    }

    pub async fn record(&self, resource: &Resource) -> Result<(), Refusal> {
        self.wanted.lock().insert((resource.api_version.clone(), resource.kind.clone()));
        let _turn = self.turn.lock().await;
        if self.has(resource) { Ok(()) } else { self.merge().await }
    }

    /// Takes in what another host has recorded, and puts back what somebody has removed.
    pub async fn sync(&self) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        self.merge().await
    }

    async fn merge(&self) -> Result<(), Refusal> {
        let live = self.cluster.fetch(&self.resource, &self.key).await?;
        let stored = live.as_ref().map(|live| self.read(live)).transpose()?.unwrap_or_default();
        let mut kinds = stored.clone();
        kinds.extend(self.kinds().iter().cloned());
        kinds.extend(self.wanted.lock().iter().cloned());
        if kinds != stored {
            let lines: String = kinds.iter().map(|(api_version, kind)| format!("{api_version} {kind}\n")).collect();
            let version = live.as_ref().map_or(CREATE_ONLY, Object::resource_version);
            let body = json!({
                "apiVersion": "v1", "kind": "ConfigMap",
                "metadata": {"name": self.key.name, "namespace": self.key.namespace, "resourceVersion": version},
                "data": {"format": FORMAT, "kinds": lines},
            });
            let operation = Operation::Apply { body, status: false };
            let write =
                Write { resource: self.resource.clone(), key: self.key.clone(), manager: "pintle".into(), operation };
            match self.cluster.write(&write, &self.permit).await {
                // A write whose answer was lost has gone through, and its repeat has met it.
                Err(refusal) if refusal.is_stale() => {
                    let live = self.cluster.fetch(&self.resource, &self.key).await?;
                    if !live.is_some_and(|live| self.read(&live).is_ok_and(|stored| stored.is_superset(&kinds))) {
                        return Err(refusal);
                    }
                }
                written => drop(written?),
            }
        }
        self.wanted.lock().retain(|kind| !kinds.contains(kind));
        *self.recorded.lock() = Arc::new(kinds);
        Ok(())
    }

    fn read(&self, ledger: &Object) -> Result<BTreeSet<KindName>, Refusal> {
        let data = &ledger.value()["data"];
        let kind =
            |line: &str| line.trim().split_once(' ').map(|(api_version, kind)| (api_version.into(), kind.into()));
        let kinds = text(&data["kinds"]).lines().filter(|line| !line.trim().is_empty()).map(kind).collect();
        Option::filter(kinds, |_| data["format"] == FORMAT).ok_or_else(|| {
            let fix = "upgrade the host if a later release wrote it, and otherwise move it out of the way";
            Refusal::new(400, "BadLedger", format!("{} is not a ledger that this host can read: {fix}", self.key))
        })
    }
}
