//! Serves the cluster's `ClusterPlugin`s, each by a controller of its own, under one Lease.

mod claims;
mod controller;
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

use futures::future::join_all;
use pintle_cluster::{Change, Permit, Watch};
use pintle_plan::selector::Selector;
use pintle_plan::text::printable;
use pintle_plan::world::Selection;
use pintle_sandbox::{Limits, Sandbox};
use tokio::sync::{Notify, mpsc};
use tokio_util::task::AbortOnDropHandle;

use self::claims::Claims;
use self::controller::Controller;
use crate::api::{self, CLUSTER_PLUGINS, Status};
use crate::crds::{Extent, Installer};
use crate::error::{Error, Patience, persist};
use crate::host::Host;

pub const LEASE: &str = "pintle";

/// What the controllers share while the Lease is held.
struct Term {
    host: Arc<Host>,
    permit: Permit,
    sandbox: Sandbox,
    /// Those of a plugin that names none.
    limits: Limits,
    resources: Watch,
    claims: Claims,
}

/// Fails only for what keeps it from serving the first time.
pub async fn serve(host: &Arc<Host>, sandbox: (Sandbox, Limits)) -> Result<Infallible, Error> {
    let (lease, mut has_served) = (host.lease(LEASE.into()), false);
    loop {
        let term = async {
            lease.acquire().await.map_err(Error::Lease)?;
            tokio::select! {
                () = lease.lost() => Ok(()),
                failed = lead(host, lease.permit(), sandbox.clone(), &mut has_served) => failed.map(drop),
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

async fn lead(
    host: &Arc<Host>,
    permit: Permit,
    (sandbox, limits): (Sandbox, Limits),
    has_served: &mut bool,
) -> Result<Infallible, Error> {
    let installer =
        Installer { host, permit: &permit, owner: api::GROUP, extent: Extent::All, patience: Patience::Endless };
    installer.install(&[api::crd()]).await?;
    let (sender, mut changed) = mpsc::unbounded_channel();
    let selection = Selection { resource: CLUSTER_PLUGINS.clone(), namespace: None, labels: Selector::default() };
    let resources = host.cluster.watch(selection, move |change: &Change<'_>| {
        let _ = sender.send(change.new.or(change.old).map(|resource| resource.name().to_owned()).unwrap_or_default());
    });
    persist("list and watch clusterplugins", || resources.synced()).await?;
    let term = Arc::new(Term { host: host.clone(), permit, sandbox, limits, resources, claims: Claims::default() });
    // Whoever owned a kind before a restart owns it afterwards.
    for resource in term.resources.names().iter().filter_map(|(_, name)| term.resources.get("", name)) {
        let _ = term.claims.stake(resource.name(), Status::of(&resource).owns);
    }
    *has_served = true;
    tracing::info!("serving the cluster's plugins");

    let mut controllers: HashMap<String, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
    while let Some(name) = changed.recv().await {
        if term.resources.stored("", &name).is_some() {
            let (wake, _) = controllers.entry(name.clone()).or_insert_with(|| {
                let controller = Controller::new(&term, &name);
                (controller.wake.clone(), AbortOnDropHandle::new(tokio::spawn(controller.run())))
            });
            wake.notify_one();
        } else if let Some((_, task)) = controllers.remove(&name) {
            task.abort();
            let _ = task.await;
            join_all(host.plugins().iter().filter(|served| *served.id == name).map(|served| served.retire())).await;
            term.claims.withdraw(&name);
            tracing::info!(plugin = name, "removed");
        }
    }
    std::future::pending().await
}
