//! Lets go of a plugin's objects, and leaves them running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_cluster::{Cluster, Permit};
use pintle_plan::handover::{unhold, unmark};
use pintle_plan::identity::split_api_version;
use pintle_plan::marks::{Mark, OWNER_LABEL};
use pintle_plan::request::{Operation, Refusal};
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Object, Plugin, Resource};
use serde_json::{Value, json};

use crate::api::{self, RELEASED, Status};
use crate::belongings::own_write;
use crate::ledger::{self, KindName, Ledger};
use crate::shards::{Group, Layout, Shards};
use crate::{Error, shipping};

const SIDE_BY_SIDE: usize = 16;
/// For an object that keeps changing.
const ATTEMPTS: usize = 8;
/// Longer than it takes the Lease of a dead host to run out, by default.
const PATIENCE: Duration = Duration::from_secs(20);

type Edit = fn(&Plugin, &Object) -> Option<Value>;

pub(crate) struct Handover<'a> {
    pub cluster: &'a Cluster,
    pub permit: &'a Permit,
    pub ledger: &'a Ledger,
    pub plugin: Plugin,
    /// The only one in which the plugin has served, if there is such.
    pub namespace: Option<String>,
}

/// How many objects were changed.
#[derive(Debug)]
pub struct Released {
    pub children: usize,
    pub parents: usize,
    /// Its resource is left, which serves nothing.
    pub is_installed: bool,
}

/// Stops the plugin from being served, and takes all its traces off its parents and children.
/// `home` is the host's namespace. It can be repeated after a failure.
pub async fn release(cluster: &Cluster, id: &str, home: &str) -> Result<Released, Error> {
    let failed =
        |what: &'static str| move |refusal: Refusal| Error::Refused { what: what.into(), cause: refusal.message };
    let permit = Permit::always();
    let ledger = Ledger::new(cluster.clone(), permit.clone(), home, id);
    ledger.sync().await.map_err(failed("read the ledger"))?;
    if ledger.contents().parents.is_empty() {
        return Err(Error::Usage(format!(
            "no plugin {id} has served from {home}: check the name, and give the host's namespace with -n"
        )));
    }
    let group = |name| Group {
        cluster: cluster.clone(),
        namespace: home.to_owned(),
        name,
        identity: format!("pintle-release-{:08x}", rand::random::<u32>()),
        duration: Duration::from_secs(15),
        layout: Layout::default(),
    };
    let [of_file, of_cluster] =
        [ledger::name(id), shipping::LEASE.into()].map(|name| Arc::new(Shards::new(group(name), BTreeMap::new())));
    let namespace = ledger.contents().namespace();
    let handover = Handover { cluster, permit: &permit, ledger: &ledger, plugin: Plugin::named(id), namespace };
    let work = async {
        let is_still_served = |_| Error::Usage(format!("a host still serves {id}: stop it, and try again"));
        tokio::time::timeout(PATIENCE, take_all(&of_file)).await.map_err(is_still_served)?.map_err(Error::Lease)?;
        let stopped =
            tokio::time::timeout(PATIENCE, handover.stop_serving(&of_cluster)).await.map_err(is_still_served)?;
        let is_installed = stopped.map_err(failed("stop the plugin"))?;
        // The host may have recorded another kind until it stopped.
        ledger.sync().await.map_err(failed("read the ledger"))?;
        let kinds = handover.served(&ledger.contents().kinds).await.map_err(failed("find the children's kinds"))?;
        let children = handover
            .edit_all(kinds, Selector::has(OWNER_LABEL), unmark)
            .await
            .map_err(failed("unmark the children"))?;
        let kinds = handover.parent_kinds().await.map_err(failed("find the parents' kinds"))?;
        let unheld = handover.unhold_parents().await.map_err(failed("take the finalizer off the parents"))?;
        let unmarked =
            handover.edit_all(kinds, Selector::default(), unmark).await.map_err(failed("unmark the parents"))?;
        Ok(Released { children, parents: unheld.max(unmarked), is_installed })
    };
    let released = work.await;
    tokio::join!(of_file.leave(), of_cluster.leave());
    released
}

/// A single shard is had only when no host holds any.
async fn take_all(shards: &Arc<Shards>) -> Result<(), Refusal> {
    tokio::select! {
        Err(refusal) = shards.campaign() => Err(refusal),
        _ = shards.lead() => Ok(()),
    }
}

impl Handover<'_> {
    /// Returns whether it has a resource, once its host has stopped it or proves not to be running.
    async fn stop_serving(&self, hosts: &Arc<Shards>) -> Result<bool, Refusal> {
        let (resource, key) = api::locate(&self.plugin.id);
        let is_another_hosts =
            |it: Object| Status::of(&it).host_namespace.is_some_and(|it| it != self.ledger.key.namespace);
        let found = match self.cluster.fetch(&resource, &key).await {
            // Whoever runs a host of one namespace may have no rights beyond it.
            Err(refusal) if refusal.code == 403 && !resource.namespaced && self.namespace.is_some() => None,
            found => found?,
        };
        if found.is_none_or(is_another_hosts) {
            return Ok(false);
        }
        let operation =
            Operation::Merge { patch: json!({"metadata": {"annotations": {RELEASED: "true"}}}), status: false };
        let write = own_write(&resource, key.clone(), operation);
        self.cluster.write(&write, self.permit).await?;
        let acknowledged = async {
            let is_stopped =
                |resource: Object| Status::of(&resource).condition("Ready").is_some_and(|it| it.reason == "Released");
            while !self.cluster.fetch(&resource, &key).await?.is_none_or(is_stopped) {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            Ok(())
        };
        tokio::select! {
            stopped = acknowledged => stopped.map(|()| true),
            acquired = take_all(hosts) => acquired.map(|()| true),
        }
    }

    pub async fn parent_kinds(&self) -> Result<Vec<Arc<Resource>>, Refusal> {
        self.served(&self.ledger.contents().parents).await
    }

    /// Returns how many had the plugin's finalizer.
    pub async fn unhold_parents(&self) -> Result<usize, Refusal> {
        self.unhold(self.parent_kinds().await?).await
    }

    pub async fn unhold(&self, kinds: Vec<Arc<Resource>>) -> Result<usize, Refusal> {
        self.edit_all(kinds, Selector::default(), unhold).await
    }

    /// Each kind once, in any version. One whose CRD has gone has no objects.
    async fn served(&self, kinds: &BTreeSet<KindName>) -> Result<Vec<Arc<Resource>>, Refusal> {
        let mut resources = BTreeSet::new();
        for (api_version, kind) in kinds {
            resources.extend(self.cluster.resource_in_any_version(split_api_version(api_version).0, kind).await?);
        }
        Ok(resources.into_iter().collect())
    }

    async fn edit_all(&self, kinds: Vec<Arc<Resource>>, labels: Selector, edit: Edit) -> Result<usize, Refusal> {
        let mut edited = 0;
        for resource in kinds {
            let namespace = self.namespace.clone().filter(|_| resource.namespaced);
            let mut objects =
                self.cluster.list(&Selection { resource: resource.clone(), namespace, labels: labels.clone() }).await?;
            // A cluster-scoped child may be that of a plugin of the same name in another namespace.
            if let Some(only) = self.namespace.as_ref().filter(|_| !resource.namespaced) {
                objects.retain(|object| Mark::on(object).is_some_and(|mark| mark.parent.namespace == *only));
            }
            let edits: Vec<_> = objects.into_iter().map(|object| self.edit(&resource, object, edit)).collect();
            let outcomes: Vec<bool> = stream::iter(edits).buffer_unordered(SIDE_BY_SIDE).try_collect().await?;
            edited += outcomes.into_iter().filter(|is_edited| *is_edited).count();
        }
        Ok(edited)
    }

    async fn edit(&self, resource: &Arc<Resource>, mut object: Object, edit: Edit) -> Result<bool, Refusal> {
        let mut attempts = 1..=ATTEMPTS;
        while let Some(patch) = edit(&self.plugin, &object) {
            let operation = Operation::Merge { patch, status: false };
            let write = own_write(resource, object.key(), operation);
            match self.cluster.write(&write, self.permit).await {
                Err(refusal) if (refusal.is_stale() || refusal.code == 404) && attempts.next().is_some() => {}
                written => return written.map(|_| true),
            }
            let Some(live) = self.cluster.fetch(resource, &write.key).await? else { break };
            object = live;
        }
        Ok(false)
    }
}
