//! The watches on a plugin's children: one for each kind in its ledger, filtered by label.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_cluster::{Change, Stored, Watch};
use pintle_plan::access::{Access, Rule, Verb};
use pintle_plan::identity::split_api_version;
use pintle_plan::marks::OWNER_LABEL;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Object, Resource};

use crate::host::Host;
use crate::ledger::Ledger;
use crate::served::Served;

/// How long a pass holds its worker while a cache fills.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Children {
    host: Arc<Host>,
    served: Weak<Served>,
    pub ledger: Ledger,
    watches: Mutex<BTreeMap<Arc<Resource>, Arc<Watch>>>,
}

impl Children {
    pub fn new(host: &Arc<Host>, served: Weak<Served>, ledger: Ledger) -> Self {
        Self { host: host.clone(), served, ledger, watches: Mutex::default() }
    }

    /// Fails rather than leave out a kind whose cache is not whole.
    pub async fn labelled(&self, access: &Access, owner: &str) -> Result<Vec<(Arc<Resource>, Object)>, Refusal> {
        let mut found = Vec::new();
        for (resource, watch) in self.recorded_watches(access).await? {
            synced(&resource, &watch).await?;
            found.extend(watch.labelled(owner).into_iter().map(|object| (resource.clone(), object)));
        }
        Ok(found)
    }

    /// The watch comes first: a kind that the host may not list must not get into the ledger,
    /// where it would hold up every parent.
    pub async fn record(&self, resource: &Arc<Resource>) -> Result<(), Refusal> {
        let listed = synced(resource, &self.watch(resource)).await;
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
    pub async fn warm_up(&self, access: &Access) {
        let is_writable = |group: &str, kind: &str| access.covers_kind(Verb::Write, group, kind);
        self.watches.lock().retain(|resource, _| is_writable(resource.group(), &resource.kind));
        let mut watches = self.recorded_watches(access).await.unwrap_or_default();
        for Rule { group, kind, .. } in &access.objects {
            let is_watched = watches.iter().any(|(resource, _)| resource.group() == group && resource.kind == *kind);
            if group != "*"
                && kind != "*"
                && is_writable(group, kind)
                && !is_watched
                && let Ok(Some(resource)) = self.host.cluster.resource_in_any_version(group, kind).await
            {
                watches.push((resource.clone(), self.watch(&resource)));
            }
        }
        for (resource, watch) in watches {
            self.drop_if_hopeless(&resource, &watch.synced().await);
        }
    }

    fn drop_if_hopeless(&self, resource: &Resource, listed: &Result<(), Refusal>) {
        if listed.as_ref().is_err_and(|refusal| refusal.code == 403 || refusal.is_permanent())
            && !self.ledger.has(resource)
        {
            self.watches.lock().remove(resource);
        }
    }

    /// Starts the watches that are missing, and stops those of kinds that are gone.
    async fn recorded_watches(&self, access: &Access) -> Result<Vec<(Arc<Resource>, Arc<Watch>)>, Refusal> {
        let mut watches = Vec::new();
        for (api_version, kind) in self.ledger.kinds().iter() {
            let (cluster, group) = (&self.host.cluster, split_api_version(api_version).0);
            let resource = match access.covers_kind(Verb::Write, group, kind) {
                true => match cluster.resource(api_version, kind).await? {
                    None => cluster.resource_in_any_version(group, kind).await?,
                    served => served,
                },
                false => None,
            };
            self.watches.lock().retain(|watched, _| {
                watched.api_version != *api_version || watched.kind != *kind || Some(watched) == resource.as_ref()
            });
            watches.extend(resource.map(|resource| (resource.clone(), self.watch(&resource))));
        }
        Ok(watches)
    }

    pub fn stop(&self) {
        self.watches.lock().clear();
    }

    fn watch(&self, resource: &Arc<Resource>) -> Arc<Watch> {
        let mut watches = self.watches.lock();
        let watch = watches.entry(resource.clone()).or_insert_with(|| {
            let namespace = self.host.options.namespace.clone();
            let selection = Selection { resource: resource.clone(), namespace, labels: Selector::has(OWNER_LABEL) };
            let served = self.served.clone();
            Arc::new(self.host.cluster.watch(selection, move |change| notify_parents(&served, change)))
        });
        watch.clone()
    }
}

fn notify_parents(served: &Weak<Served>, change: &Change<'_>) {
    let Some(served) = served.upgrade() else { return };
    let marks = change.old.into_iter().chain(change.new).filter_map(Stored::mark);
    marks.filter(|mark| *mark.plugin == *served.id).for_each(|mark| served.notice(mark.parent));
}

async fn synced(resource: &Resource, watch: &Watch) -> Result<(), Refusal> {
    if watch.is_synced() {
        return Ok(());
    }
    tokio::time::timeout(PATIENCE, watch.synced()).await.unwrap_or_else(|_| Err(Refusal::not_synced(&resource.plural)))
}
