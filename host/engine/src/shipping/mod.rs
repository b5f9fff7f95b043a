//! Serves the cluster's `ClusterPlugin`s and `Plugin`s, each by a controller of its own.
//! The host that holds shard 0 decides what serves. The others follow it, and with no shard stand by.

mod catalog;
mod controller;
mod copies;
mod enforcement;
mod following;
mod load_limiter;
mod publish;
mod removal;
mod service;
mod shelf;
mod source;
mod steering;
mod summary;
mod terms;
mod verdict;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use pintle_cluster::Permit;
use pintle_plan::plugin::split_tenant;
use pintle_plan::text::printable;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use self::catalog::Catalog;
use self::controller::Controller;
pub use self::load_limiter::LoadLimiter;
use crate::admission::Knowledge;
use crate::api::{self, Status};
use crate::belongings;
use crate::claims::Claims;
use crate::crds::{Extent, Installer};
use crate::error::{Error, Patience, persist};
use crate::host::{Host, STANDBY_AFTER};
use crate::served::Served;
use crate::shards::{Shards, Tenure, Tenures};

pub const LEASE: &str = "pintle";

/// What the controllers share.
struct Shared {
    host: Arc<Host>,
    shards: Arc<Shards>,
    /// The leader's.
    permit: Permit,
    /// The last tenure of shard 0 for which the host has got ready to lead.
    lead: watch::Sender<Option<Arc<Tenure>>>,
    catalog: Catalog,
    claims: Claims,
}

/// Fails only for what keeps it from serving the first time.
pub async fn serve(host: &Arc<Host>) -> Result<Infallible, Error> {
    let shards = host.shards(LEASE.into());
    let work = async {
        let (shared, changed) = tokio::select! {
            begun = async { tokio::time::sleep(STANDBY_AFTER).await; Shared::begin(host, &shards).await } => begun?,
            lead = shards.lead() => {
                lead.closing.run_until_cancelled(install_crds(host, &lead.permit)).await.transpose()?;
                Shared::begin(host, &shards).await?
            }
        };
        if shards.held().lead().is_none() {
            tracing::info!("following the leader");
        }
        tokio::select! {
            never = shared.clone().supervise(changed) => Ok(never),
            failed = shared.lead_in_turn() => failed,
        }
    };
    tokio::select! {
        Err(refusal) = shards.campaign() => Err(Error::Lease(refusal)),
        failed = work => failed,
    }
}

async fn install_crds(host: &Host, permit: &Permit) -> Result<(), Error> {
    let installer = Installer { host, permit, owner: api::GROUP, extent: Extent::All, patience: Patience::Endless };
    installer.install(&api::crds()).await
}

/// The namespace of the host that has served the cluster's plugins, if there is such.
pub async fn home_in_use(host: &Host) -> Option<String> {
    let resources = host.cluster.list(&catalog::all(host, &api::CLUSTER_PLUGINS)).await.ok()?;
    resources.iter().find_map(|resource| Status::of(resource).host_namespace)
}

/// The cluster's plugins as a standby has them: ready to serve, or with the reason why one is not.
pub async fn stand_by(host: &Arc<Host>) -> Result<Vec<(Arc<Served>, Option<String>)>, Error> {
    let (shared, _) = Shared::begin(host, &host.shards(LEASE.into())).await?;
    let mut plugins = Vec::new();
    for (id, resource) in shared.catalog.all().collect::<Vec<_>>() {
        plugins.push(Controller::look_once(&shared, &id, &resource).await);
    }
    Ok(plugins)
}

impl Shared {
    /// The receiver gets the id of each resource that may need a look.
    async fn begin(
        host: &Arc<Host>,
        shards: &Arc<Shards>,
    ) -> Result<(Arc<Self>, mpsc::UnboundedReceiver<String>), Error> {
        let (catalog, changed) = Catalog::open(host).await?;
        enforcement::expect_policies(host, &catalog);
        let (permit, (lead, claims)) = (shards.leader_permit(), Default::default());
        Ok((Arc::new(Self { host: host.clone(), shards: shards.clone(), permit, lead, catalog, claims }), changed))
    }

    async fn lead_in_turn(&self) -> Result<Infallible, Error> {
        loop {
            let lead = self.shards.lead().await;
            match lead.closing.run_until_cancelled(self.take_the_lead(&lead)).await {
                Some(Err(error)) if self.lead.borrow().is_none() => return Err(error),
                Some(Err(error)) => {
                    tracing::error!(cause = printable(&error.to_string(), 2048), "not serving");
                    tokio::time::sleep(self.host.options.lease_duration).await;
                }
                _ => lead.closing.cancelled().await,
            }
            self.host.policies.know(Knowledge::SecondHand);
        }
    }

    async fn take_the_lead(&self, lead: &Arc<Tenure>) -> Result<(), Error> {
        install_crds(&self.host, &lead.permit).await?;
        persist("list the plugins", || self.catalog.catch_up(&self.host)).await?;
        enforcement::expect_policies(&self.host, &self.catalog);
        // Whoever owned a kind under the last leader owns it under this one.
        self.catalog.all().for_each(|(id, _)| self.claims.withdraw(&id));
        for (id, resource) in self.catalog.all() {
            let _ = self.claims.stake(&id, Status::of(&resource).owns);
        }
        self.sweep(None).await;
        self.host.policies.know(Knowledge::FirstHand);
        self.lead.send_replace(Some(lead.clone()));
        tracing::info!("serving the cluster's plugins");
        Ok(())
    }

    /// The shards that the controllers go by. `None` while the host is getting ready to lead.
    fn tenures(&self) -> Option<Tenures> {
        let is_ready = |lead: &Arc<Tenure>| self.lead.borrow().as_ref().is_some_and(|ready| Arc::ptr_eq(ready, lead));
        Some(self.shards.held()).filter(|held| held.lead().is_none_or(is_ready))
    }

    async fn supervise(self: Arc<Self>, mut changed: mpsc::UnboundedReceiver<String>) -> Infallible {
        let mut controllers: HashMap<String, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
        let (host, mut claims, mut sweeps) = (&self.host, self.claims.changes(), JoinSet::new());
        let (mut shards, mut lead) = (self.shards.changes(), self.lead.subscribe());
        // Each is enrolled before the host can be taken for ready.
        let mut known: Vec<_> = self.catalog.all().map(|(id, _)| id).collect();
        loop {
            if known.is_empty() {
                host.policies.know_at_least_second_hand();
            }
            let id = tokio::select! {
                biased;
                Some(id) = async { known.pop() } => id,
                () = async { tokio::select! { _ = shards.changed() => {}, _ = lead.changed() => {} } } => {
                    controllers.values().for_each(|(wake, _)| wake.notify_one());
                    continue;
                }
                Some(id) = changed.recv() => id,
                Ok(()) = claims.changed() => {
                    controllers.iter().filter(|(id, _)| split_tenant(id).is_some()).for_each(|(_, (wake, _))| wake.notify_one());
                    continue;
                }
                Some(_) = sweeps.join_next() => continue,
            };
            if self.catalog.has(&id) {
                let (wake, _) = controllers.entry(id.clone()).or_insert_with(|| {
                    let wake = Arc::new(Notify::new());
                    (wake.clone(), AbortOnDropHandle::new(tokio::spawn(Controller::new(&self, &id, wake).run())))
                });
                wake.notify_one();
            } else if let Some((_, task)) = controllers.remove(&id) {
                let served = host.plugin(&id);
                task.abort();
                let _ = task.await;
                host.policies.set(host, &id, None);
                self.claims.withdraw(&id);
                tracing::info!(plugin = id, "removed");
                let Some(served) = served else { continue };
                served.retire().await;
                if !self.permit.is_valid() {
                    continue;
                }
                let (shared, tenant) = (self.clone(), served.tenant.clone());
                sweeps.spawn(async move {
                    tenant.pace_request().await;
                    shared.sweep(tenant.namespace()).await;
                });
            }
        }
    }

    async fn sweep(&self, tenant: Option<&str>) {
        let sweep = || belongings::sweep(&self.host, &self.permit, tenant, |id| !self.catalog.has(id));
        if let Err(error) = persist("clean up after the plugins that are gone", sweep).await {
            tracing::warn!("{}", printable(&error.to_string(), 2048));
        }
    }
}
