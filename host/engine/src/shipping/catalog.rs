//! The cluster's `ClusterPlugin`s and `Plugin`s, by the ids of their plugins.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_cluster::{Change, Stored, Watch};
use pintle_plan::object::text;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Resource};
use serde::Deserialize as _;
use tokio::sync::mpsc;

use crate::api::{self, Account, CLUSTER_PLUGINS, PLUGINS};
use crate::error::{Error, persist};
use crate::host::Host;

/// By namespace: each Plugin's time of creation, and its name.
type Seniority = Mutex<HashMap<String, BTreeSet<(String, String)>>>;

pub struct Catalog {
    administrators: Watch,
    tenants: Watch,
    seniority: Arc<Seniority>,
    seats: usize,
}

impl Catalog {
    pub async fn open(host: &Arc<Host>) -> Result<(Self, mpsc::UnboundedReceiver<String>), Error> {
        let ((sender, changed), seats) = (mpsc::unbounded_channel(), host.options.ceilings.plugins);
        let (tell, known) = (sender.clone(), host.clone());
        let administrators = host.cluster.watch(all(host, &CLUSTER_PLUGINS), move |change: &Change<'_>| {
            let Some(name) = change.new.or(change.old).map(|resource| resource.name().to_owned()) else { return };
            let account =
                change.new.and_then(|new| Account::deserialize(&new.decode().value()["spec"]["serviceAccount"]).ok());
            match account {
                Some(account) => known.policies.accounts.write().insert(name.clone(), account),
                None => known.policies.accounts.write().remove(&name),
            };
            let _ = tell.send(name);
        });
        let seniority = Arc::<Seniority>::default();
        let ranked = seniority.clone();
        let tenants = host.cluster.watch(all(host, &PLUGINS), move |change: &Change<'_>| {
            rank(&ranked, change, seats).into_iter().for_each(|id| drop(sender.send(id)));
        });
        persist("list and watch clusterplugins", || administrators.synced()).await?;
        persist("list and watch plugins.pintle.dev", || tenants.synced()).await?;
        Ok((Self { administrators, tenants, seniority, seats }, changed))
    }

    /// Brings in what the watches have missed. One of them may have died unnoticed while the host stood by.
    pub async fn catch_up(&self, host: &Host) -> Result<(), Refusal> {
        for (resource, watch) in [(&*CLUSTER_PLUGINS, &self.administrators), (&*PLUGINS, &self.tenants)] {
            let mut doubtful: BTreeSet<Key> =
                watch.names().iter().map(|(namespace, name)| resource.key(namespace, name)).collect();
            for live in host.cluster.list(&all(host, resource)).await? {
                let cached = watch.get(live.namespace(), live.name());
                match cached.is_some_and(|cached| cached.resource_version() == live.resource_version()) {
                    true => doubtful.remove(&live.key()),
                    false => doubtful.insert(live.key()),
                };
            }
            for key in doubtful {
                host.cluster.fetch(resource, &key).await?;
            }
        }
        Ok(())
    }

    fn stored(&self, id: &str) -> Option<Arc<Stored>> {
        split_tenant(id).map_or_else(
            || self.administrators.stored("", id),
            |(namespace, name)| self.tenants.stored(namespace, name),
        )
    }

    pub fn has(&self, id: &str) -> bool {
        self.stored(id).is_some()
    }

    pub fn get(&self, id: &str) -> Option<Object> {
        self.stored(id).map(|stored| stored.decode())
    }

    /// The ClusterPlugins come first.
    pub fn all(&self) -> impl Iterator<Item = (String, Object)> {
        let ids = self
            .administrators
            .names()
            .into_iter()
            .chain(self.tenants.names())
            .map(|(namespace, name)| api::id(&namespace, &name));
        ids.filter_map(|id| Some((id.clone(), self.get(&id)?)))
    }

    /// Only the oldest Plugins of a namespace are served.
    pub fn has_seat(&self, id: &str) -> bool {
        let Some((namespace, name)) = split_tenant(id) else { return true };
        self.seniority
            .lock()
            .get(namespace)
            .is_some_and(|all| all.iter().take(self.seats).any(|(_, seated)| seated == name))
    }
}

pub fn all(host: &Host, resource: &Arc<Resource>) -> Selection {
    Selection { resource: resource.clone(), namespace: host.options.namespace.clone(), labels: Selector::default() }
}

/// Returns the ids that need a look: that of the Plugin, and of those that it may have moved across the limit.
fn rank(seniority: &Seniority, change: &Change<'_>, seats: usize) -> Vec<String> {
    let Some(plugin) = change.new.or(change.old) else { return Vec::new() };
    let (namespace, mut ids) = (plugin.namespace(), vec![api::id(plugin.namespace(), plugin.name())]);
    if change.old.map(Stored::uid) != change.new.map(Stored::uid) {
        let place = |it: &Stored| (text(&it.decode().metadata()["creationTimestamp"]).to_owned(), it.name().to_owned());
        let mut seniority = seniority.lock();
        let ranked = seniority.entry(namespace.to_owned()).or_default();
        change.old.map(|old| ranked.remove(&place(old)));
        ranked.extend(change.new.map(place));
        ids.extend(ranked.iter().skip(seats.saturating_sub(1)).take(2).map(|(_, name)| api::id(namespace, name)));
        seniority.retain(|_, ranked| !ranked.is_empty());
    }
    ids
}
