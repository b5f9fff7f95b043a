//! Serves the cluster's `ClusterPlugin`s and `Plugin`s, each by a controller of its own, under one Lease.
//! A host without the Lease only keeps their policies ready to be asked.

mod catalog;
mod claims;
mod controller;
mod enforcement;
mod publish;
mod removal;
mod service;
mod shelf;
mod source;
mod steering;
mod terms;
mod verdict;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use pintle_cluster::Permit;
use pintle_plan::plugin::split_tenant;
use pintle_plan::text::printable;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use self::catalog::Catalog;
use self::claims::Claims;
use self::controller::Controller;
use crate::admission::Knowledge;
use crate::api::{self, Status};
use crate::belongings;
use crate::crds::{Extent, Installer};
use crate::error::{Error, Patience, persist};
use crate::host::Host;

pub const LEASE: &str = "pintle";
/// A host that gets the Lease at once need not load its policies twice.
const STANDBY_AFTER: Duration = Duration::from_secs(1);

/// What the controllers share while the Lease is held, or while it is waited for.
struct Term {
    host: Arc<Host>,
    permit: Permit,
    is_standby: bool,
    catalog: Catalog,
    claims: Claims,
}

/// Fails only for what keeps it from serving the first time.
pub async fn serve(host: &Arc<Host>) -> Result<Infallible, Error> {
    let (lease, mut has_served) = (host.lease(LEASE.into()), false);
    loop {
        let term = async {
            tokio::select! {
                acquired = lease.acquire() => acquired.map_err(Error::Lease)?,
                Err(error) = stand_by(host), if host.webhook.is_some() => return Err(error),
            }
            tokio::select! {
                () = lease.lost() => Ok(()),
                failed = lead(host, lease.permit(), &mut has_served) => failed.map(drop),
            }
        };
        match term.await {
            Ok(()) => tracing::warn!("lost the Lease: writing nothing until it is back"),
            Err(error) if !has_served => return Err(error),
            Err(error) => {
                tracing::error!(cause = printable(&error.to_string(), 2048), "not serving");
                tokio::time::sleep(host.options.lease_duration).await;
            }
        }
        // A pass that began under this Lease must not write under the next.
        join_all(host.plugins().iter().map(|served| served.retire())).await;
    }
}

async fn stand_by(host: &Arc<Host>) -> Result<Infallible, Error> {
    tokio::time::sleep(STANDBY_AFTER).await;
    let (term, changed) = Term::begin(host, Permit::never(), true).await?;
    tracing::info!("standing by, and serving admission");
    Ok(term.supervise(changed).await)
}

async fn lead(host: &Arc<Host>, permit: Permit, has_served: &mut bool) -> Result<Infallible, Error> {
    let installer =
        Installer { host, permit: &permit, owner: api::GROUP, extent: Extent::All, patience: Patience::Endless };
    installer.install(&api::crds()).await?;
    let (term, changed) = Term::begin(host, permit, false).await?;
    // Whoever owned a kind before a restart owns it afterwards.
    for (id, resource) in term.catalog.all() {
        let _ = term.claims.stake(&id, Status::of(&resource).owns);
    }
    term.sweep(None).await;
    *has_served = true;
    tracing::info!("serving the cluster's plugins");
    Ok(term.supervise(changed).await)
}

impl Term {
    /// The receiver gets the id of each resource that may need a look.
    async fn begin(
        host: &Arc<Host>,
        permit: Permit,
        is_standby: bool,
    ) -> Result<(Arc<Self>, mpsc::UnboundedReceiver<String>), Error> {
        let (catalog, changed) = Catalog::open(host).await?;
        enforcement::expect_policies(host, &catalog);
        host.policies.know(if is_standby { Knowledge::SecondHand } else { Knowledge::FirstHand });
        Ok((Arc::new(Self { host: host.clone(), permit, is_standby, catalog, claims: Claims::default() }), changed))
    }

    async fn supervise(self: Arc<Self>, mut changed: mpsc::UnboundedReceiver<String>) -> Infallible {
        let mut controllers: HashMap<String, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
        let (host, mut claims, mut sweeps) = (&self.host, self.claims.changes(), JoinSet::new());
        loop {
            let id = tokio::select! {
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
                    (wake.clone(), AbortOnDropHandle::new(tokio::spawn(Controller::run(self.clone(), id, wake))))
                });
                wake.notify_one();
            } else if let Some((_, task)) = controllers.remove(&id) {
                let served = host.plugin(&id);
                task.abort();
                let _ = task.await;
                host.policies.set(host, &id, None);
                self.claims.withdraw(&id);
                tracing::info!(plugin = id, "removed");
                let Some(served) = served.filter(|_| !self.is_standby) else { continue };
                served.retire().await;
                let (term, tenant) = (self.clone(), served.tenant.clone());
                sweeps.spawn(async move {
                    tenant.pace_write().await;
                    term.sweep(tenant.namespace()).await;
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
