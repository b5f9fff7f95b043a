//! A plugin's ledger: a ConfigMap with the kinds that it has served and written, and its versions.
//! With the marks on the children, it lets a host that has just started find them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_cluster::{Cluster, Permit};
use pintle_plan::identity::CONFIG_MAPS;
use pintle_plan::object::text;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal, Write};
use pintle_plan::text::shorten;
use pintle_plan::{Key, Object, Resource};
use serde_json::{Value, json};

use crate::belongings;
use crate::belongings::own_write;

pub const FORMAT: &str = "1";
/// Starts the key under which the holder of a shard reports to the leader.
const REPORT: &str = "shard-";
const EVERYWHERE: &str = "*";
/// Other replicas write it too.
const ATTEMPTS: usize = 16;

/// An `apiVersion` and a `kind`.
pub type KindName = (String, String);

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    /// Of children.
    pub kinds: BTreeSet<KindName>,
    pub parents: BTreeSet<KindName>,
    /// The namespaces that it has been served in, with `*` for all.
    pub scopes: BTreeSet<String>,
    /// JSON, or nothing for a plugin that was only ever a file.
    pub versions: String,
}

impl Contents {
    /// The kinds of both. The other's versions count only if there are none here.
    fn and(&self, other: &Self) -> Self {
        let versions = if self.versions.is_empty() { &other.versions } else { &self.versions };
        let (kinds, parents) = (&self.kinds | &other.kinds, &self.parents | &other.parents);
        Self { kinds, parents, scopes: &self.scopes | &other.scopes, versions: versions.clone() }
    }

    /// The only one in which the plugin has served, if there is such.
    pub fn namespace(&self) -> Option<String> {
        self.scopes.first().filter(|only| self.scopes.len() == 1 && *only != EVERYWHERE).cloned()
    }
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
    /// By shard, as last read.
    reports: Mutex<BTreeMap<u8, String>>,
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
        let resource = CONFIG_MAPS.clone();
        let key = resource.key(namespace, &name(id));
        let (recorded, wanted, reports, turn) = Default::default();
        Self {
            cluster,
            permit,
            resource,
            metadata: belongings::metadata(&key, id, namespace),
            key,
            recorded,
            wanted,
            reports,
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
        if self.has(resource) { Ok(()) } else { self.merge(None, &self.permit).await }
    }

    /// Comes before any such parent can get the plugin's finalizer.
    pub async fn record_parents(&self, kinds: &[Resource], namespace: Option<&str>) -> Result<(), Refusal> {
        let (kinds, scope): (BTreeSet<_>, _) = (kinds.iter().map(kind_name).collect(), namespace.unwrap_or(EVERYWHERE));
        let recorded = self.contents();
        if kinds.is_empty() || (kinds.is_subset(&recorded.parents) && recorded.scopes.contains(scope)) {
            return Ok(());
        }
        self.wanted.lock().scopes.insert(scope.to_owned());
        self.wanted.lock().parents.extend(kinds);
        self.sync().await
    }

    pub async fn record_versions(&self, versions: String, permit: &Permit) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        self.merge(Some(&versions), permit).await
    }

    /// Takes in what another host has recorded, and puts back what somebody has removed.
    pub async fn sync(&self) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        self.merge(None, &self.permit).await
    }

    /// Takes in what another host has recorded, and writes nothing.
    pub async fn refresh(&self) -> Result<(), Refusal> {
        let _turn = self.turn.lock().await;
        let stored = self.fetch().await?.1;
        *self.recorded.lock() = Arc::new(stored.and(&self.contents()));
        Ok(())
    }

    pub fn report(&self, shard: u8) -> Option<String> {
        self.reports.lock().get(&shard).cloned()
    }

    /// Writes those that differ from what was last read.
    pub async fn record_reports(&self, mut reports: BTreeMap<u8, String>) -> Result<(), Refusal> {
        reports.retain(|shard, report| self.report(*shard).as_ref() != Some(report));
        if reports.is_empty() {
            return Ok(());
        }
        let data: BTreeMap<_, _> = reports.iter().map(|(shard, report)| (format!("{REPORT}{shard}"), report)).collect();
        let operation = Operation::Merge { patch: json!({"data": data}), status: false };
        let write = own_write(&self.resource, self.key.clone(), operation);
        self.cluster.write(&write, &self.permit).await?;
        self.reports.lock().extend(reports);
        Ok(())
    }

    async fn merge(&self, versions: Option<&str>, permit: &Permit) -> Result<(), Refusal> {
        let mut attempts = 1..ATTEMPTS;
        let merged = loop {
            let (live, stored) = self.fetch().await?;
            let mut merged = stored.and(&self.contents()).and(&self.wanted.lock());
            merged.versions = versions.map_or(merged.versions, str::to_owned);
            if merged == stored {
                break merged;
            }
            match self.cluster.write(&self.write(&merged, live.as_ref()), permit).await {
                Err(refusal) if refusal.is_stale() && attempts.next().is_some() => {}
                written => break written.map(|_| merged)?,
            }
        };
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
        data["scopes"] = contents.scopes.iter().map(|scope| format!("{scope}\n")).collect::<String>().into();
        if !contents.versions.is_empty() {
            data["versions"] = contents.versions.as_str().into();
        }
        let version = live.map_or(CREATE_ONLY, Object::resource_version);
        let mut metadata = self.metadata.clone();
        metadata["resourceVersion"] = version.into();
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let operation = Operation::Apply { body, status: false };
        own_write(&self.resource, self.key.clone(), operation)
    }

    async fn fetch(&self) -> Result<(Option<Object>, Contents), Refusal> {
        let Some(live) = self.cluster.fetch(&self.resource, &self.key).await? else {
            self.reports.lock().clear();
            return Ok(Default::default());
        };
        let contents = read(&live.value()["data"]).ok_or_else(|| self.unreadable())?;
        let report =
            |(key, report): (&String, &Value)| Some((key.strip_prefix(REPORT)?.parse().ok()?, text(report).into()));
        *self.reports.lock() = live.value()["data"].as_object().into_iter().flatten().filter_map(report).collect();
        Ok((Some(live), contents))
    }

    pub fn unreadable(&self) -> Refusal {
        let fix = "upgrade the host if a later release wrote it, and otherwise move it out of the way";
        Refusal::new(400, "BadLedger", format!("{} is not a ledger that this host can read: {fix}", self.key))
    }
}

/// The kinds of children in a stored ledger, unless this release cannot read it.
pub fn kinds_in(ledger: &Object) -> Option<BTreeSet<KindName>> {
    read(&ledger.value()["data"]).map(|contents| contents.kinds)
}

fn read(data: &Value) -> Option<Contents> {
    let kind = |line: &str| line.trim().split_once(' ').map(|(api_version, kind)| (api_version.into(), kind.into()));
    let kinds = |key: &str| -> Option<BTreeSet<KindName>> {
        text(&data[key]).lines().filter(|line| !line.trim().is_empty()).map(kind).collect()
    };
    let scopes = text(&data["scopes"]).split_whitespace().map(str::to_owned).collect();
    let versions = text(&data["versions"]).into();
    let contents = Contents { kinds: kinds("kinds")?, parents: kinds("parents")?, scopes, versions };
    (data["format"] == FORMAT).then_some(contents)
}
