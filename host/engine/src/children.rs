//! The watches on a plugin's children: one for each kind in its ledger and each shard, filtered by label.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_cluster::{Change, Cluster, Size, Watch};
use pintle_plan::Resource;
use pintle_plan::access::{Access, Rule, Verb};
use pintle_plan::identity::split_api_version;
use pintle_plan::marks::OWNER_LABEL;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::{Labelled, Selection};

use crate::ledger::Ledger;
use crate::served::Served;
use crate::shards::Layout;

/// How long a pass holds its worker while a cache fills.
const PATIENCE: Duration = Duration::from_secs(2);

/// A shard and a kind.
type Subject = (u8, Arc<Resource>);
type Watches = Vec<(Arc<Resource>, Arc<Watch>)>;
/// The kinds that could not be looked up.
type Failed = Vec<(String, Refusal)>;

pub struct Children {
    cluster: Cluster,
    namespace: Option<String>,
    layout: Layout,
    served: Weak<Served>,
    pub ledger: Ledger,
    watches: Mutex<BTreeMap<Subject, Arc<Watch>>>,
}

impl Children {
    pub fn new(
        cluster: &Cluster,
        namespace: Option<String>,
        layout: Layout,
        served: Weak<Served>,
        ledger: Ledger,
    ) -> Self {
        Self { cluster: cluster.clone(), namespace, layout, served, ledger, watches: Mutex::default() }
    }

    pub fn size(&self) -> Size {
        let watches: Vec<_> = self.watches.lock().values().cloned().collect();
        watches.iter().map(|watch| watch.size()).sum()
    }

    pub async fn labelled(&self, access: &Access, shard: u8, owner: &str) -> Labelled {
        let (mut watches, failed) = self.recorded_watches(access, shard).await;
        watches.extend(self.unrecorded_watches(&watches, shard));
        let mut labelled = Labelled { found: Vec::new(), failed };
        for (resource, watch) in watches {
            match synced(&resource, &watch).await {
                Ok(()) => labelled.found.extend(watch.labelled(owner).into_iter().map(|it| (resource.clone(), it))),
                Err(refusal) => labelled.failed.push((resource.kind.clone(), refusal)),
            }
        }
        labelled
    }

    /// A kind is recorded before it is written, so no other can have children that a cache lacks.
    pub async fn fetch_labelled(&self, access: &Access, owner: &str, namespace: Option<&str>) -> Labelled {
        let (kinds, failed) = self.recorded_kinds(access).await;
        let namespace = namespace.or(self.namespace.as_deref());
        let lists = kinds.into_iter().map(|resource| async move {
            let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
            let selection = Selection { resource, namespace, labels: Selector::equals(OWNER_LABEL, owner) };
            (self.cluster.list(&selection).await, selection.resource)
        });
        let mut labelled = Labelled { found: Vec::new(), failed };
        for (listed, resource) in futures::future::join_all(lists).await {
            match listed {
                Ok(objects) => labelled.found.extend(objects.into_iter().map(|object| (resource.clone(), object))),
                // Its CRD has gone, and its objects with it.
                Err(refusal) if refusal.code == 404 => {}
                Err(refusal) => labelled.failed.push((resource.kind.clone(), refusal)),
            }
        }
        labelled
    }

    /// The watch comes first: a kind that the host may not list must not get into the ledger,
    /// where it would hold up all pruning.
    pub async fn record(&self, resource: &Arc<Resource>, shard: u8) -> Result<(), Refusal> {
        let listed = synced(resource, &self.watch(resource, shard)).await;
        self.drop_if_hopeless(resource, &listed);
        listed?;
        if self.ledger.has(resource) {
            return Ok(());
        }
        self.ledger.record(resource).await.map_err(|refusal| Refusal {
            message: format!("cannot record {} in the plugin's ledger: {}", resource.kind, refusal.message),
            ..refusal
        })
    }

    /// Fills the caches of the kinds that the plugin has written or says that it will, so that
    /// missing RBAC shows at the start. That does not hold up the plugin: its parents report it.
    pub async fn warm_up(&self, access: &Access, shards: &[u8]) {
        let is_writable = |group: &str, kind: &str| access.covers_kind(Verb::Write, group, kind);
        self.watches.lock().retain(|(_, resource), _| is_writable(resource.group(), &resource.kind));
        let mut kinds = self.recorded_kinds(access).await.0;
        for Rule { group, kind, .. } in &access.objects {
            let is_known = kinds.iter().any(|resource| resource.group() == group && resource.kind == *kind);
            if group != "*" && kind != "*" && is_writable(group, kind) && !is_known {
                kinds.extend(self.cluster.resource_in_any_version(group, kind).await.ok().flatten());
            }
        }
        let of_kind = |resource| shards.iter().map(move |shard| (resource, self.watch(resource, *shard)));
        for (resource, watch) in kinds.iter().flat_map(of_kind).collect::<Vec<_>>() {
            self.drop_if_hopeless(resource, &watch.synced().await);
        }
    }

    /// Stops the watches of all other shards.
    pub fn keep_only(&self, shards: &[u8]) {
        self.watches.lock().retain(|(shard, _), _| shards.contains(shard));
    }

    fn drop_if_hopeless(&self, resource: &Resource, listed: &Result<(), Refusal>) {
        if listed.as_ref().is_err_and(Refusal::is_final) && !self.ledger.has(resource) {
            self.watches.lock().retain(|(_, watched), _| **watched != *resource);
        }
    }

    /// Starts those that are missing.
    async fn recorded_watches(&self, access: &Access, shard: u8) -> (Watches, Failed) {
        let (kinds, failed) = self.recorded_kinds(access).await;
        (kinds.into_iter().map(|resource| (resource.clone(), self.watch(&resource, shard))).collect(), failed)
    }

    /// Stops the watches of kinds that are gone.
    async fn recorded_kinds(&self, access: &Access) -> (Vec<Arc<Resource>>, Failed) {
        let (mut kinds, mut failed) = (Vec::new(), Vec::new());
        for (api_version, kind) in &self.ledger.contents().kinds {
            let resource = match writable(&self.cluster, access, api_version, kind).await {
                Ok(resource) => resource,
                Err(refusal) => {
                    failed.push((kind.clone(), refusal));
                    continue;
                }
            };
            self.watches.lock().retain(|(_, watched), _| {
                watched.api_version != *api_version || watched.kind != *kind || Some(watched) == resource.as_ref()
            });
            kinds.extend(resource);
        }
        (kinds, failed)
    }

    /// The manifest's other kinds, which have children if the ledger was lost.
    fn unrecorded_watches(&self, recorded: &Watches, shard: u8) -> Watches {
        let is_recorded = |resource: &Resource| {
            recorded.iter().any(|(other, _)| other.kind == resource.kind && other.group() == resource.group())
        };
        let watches = self.watches.lock();
        let others = watches
            .iter()
            .filter(|((of, resource), watch)| *of == shard && !is_recorded(resource) && watch.is_synced());
        others.map(|((_, resource), watch)| (resource.clone(), watch.clone())).collect()
    }

    fn watch(&self, resource: &Arc<Resource>, shard: u8) -> Arc<Watch> {
        let mut watches = self.watches.lock();
        let watch = watches.entry((shard, resource.clone())).or_insert_with(|| {
            let namespace = self.namespace.clone();
            let selection = Selection { resource: resource.clone(), namespace, labels: self.layout.children(shard) };
            let served = self.served.clone();
            Arc::new(self.cluster.watch(selection, move |change| notify_parents(&served, change)))
        });
        watch.clone()
    }
}

fn notify_parents(served: &Weak<Served>, change: &Change<'_>) {
    // Reading the marks of a whole cache takes long, and a plugin that starts looks at every parent anyway.
    let Some(served) = served.upgrade().filter(|served| served.is_active()) else { return };
    let marks = change.marks().iter().filter(|mark| *mark.plugin == *served.id);
    marks.for_each(|mark| served.notice(&mark.parent, change));
}

async fn synced(resource: &Resource, watch: &Watch) -> Result<(), Refusal> {
    if watch.is_synced() {
        return Ok(());
    }
    tokio::time::timeout(PATIENCE, watch.synced()).await.unwrap_or_else(|_| Err(Refusal::not_synced(&resource.plural)))
}

/// A kind from a ledger, if the plugin may still write it and the cluster serves it in some version.
pub async fn writable(
    cluster: &Cluster,
    access: &Access,
    api_version: &str,
    kind: &str,
) -> Result<Option<Arc<Resource>>, Refusal> {
    let group = split_api_version(api_version).0;
    if !access.covers_kind(Verb::Write, group, kind) {
        return Ok(None);
    }
    match cluster.resource(api_version, kind).await? {
        None => cluster.resource_in_any_version(group, kind).await,
        served => Ok(served),
    }
}
