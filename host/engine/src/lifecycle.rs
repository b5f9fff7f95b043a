//! Takes a plugin's file into service and keeps it there: its Lease, CRDs and watches, and new versions.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::{Lease, Tracker};
use pintle_plan::text::printable;
use tokio::sync::{Notify, watch};

use crate::admission::Registration;
use crate::api::{CLUSTER_PLUGINS, RELEASED};
use crate::crds::{Extent, Installer};
use crate::error::{Error, Patience, persist};
use crate::host::Host;
use crate::ledger;
use crate::routing::Routing;
use crate::served::Served;
use crate::version::{Candidate, Version};

const RETRY: Duration = Duration::from_secs(10);

/// Fails only until the plugin has served for the first time. After that it keeps trying.
pub async fn serve(host: &Arc<Host>, id: String, candidates: watch::Receiver<Candidate>) -> Result<Infallible, Error> {
    let lease = host.lease(ledger::name(&id));
    let served = Served::new(host, &id, lease.permit());
    let registration = Registration::new(host);
    let kinds_changed = Arc::new(Notify::new());
    let wake = kinds_changed.clone();
    let tracker = host.cluster.tracker(None, move || wake.notify_one());
    let mut lifecycle = Lifecycle { served: served.clone(), candidates, running: None, tracker, kinds_changed };
    loop {
        let term = async {
            take_turn(host, &id, &lease).await?;
            tokio::select! {
                () = lease.lost() => Ok(()),
                failed = lifecycle.lead() => failed.map(drop),
                never = registration.keep(&served) => match never {},
            }
        };
        let ended = term.await;
        if ended.is_ok() {
            tracing::warn!(plugin = id, "lost the Lease: writing nothing until it is back");
        }
        // A pass that began under this Lease must not write under the next.
        served.suspend().await;
        match ended {
            Ok(()) => {}
            Err(error) if lifecycle.running.is_none() => return Err(error),
            Err(error) => {
                tracing::error!(plugin = id, cause = printable(&error.to_string(), 2048), "not serving");
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

/// Takes the Lease, unless the plugin is installed in the cluster. Its host in turn waits for this Lease.
async fn take_turn(host: &Host, id: &str, lease: &Lease) -> Result<(), Error> {
    let is_installed = async || {
        let resource = host.cluster.fetch(&CLUSTER_PLUGINS, &CLUSTER_PLUGINS.key("", id)).await.ok().flatten();
        resource.is_some_and(|it| it.value()["spec"]["suspend"] != true && it.annotation(RELEASED).is_none())
    };
    loop {
        lease.acquire().await.map_err(Error::Lease)?;
        if !is_installed().await {
            return Ok(());
        }
        lease.release().await;
        tracing::warn!(plugin = id, "waiting for the ClusterPlugin of this name to be suspended or deleted");
        while is_installed().await {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

struct Lifecycle {
    served: Arc<Served>,
    candidates: watch::Receiver<Candidate>,
    /// The last version that was taken into service.
    running: Option<Candidate>,
    /// Follows the parents' kinds and CRDs.
    tracker: Tracker,
    kinds_changed: Arc<Notify>,
}

impl Lifecycle {
    /// Runs while the Lease is held.
    async fn lead(&mut self) -> Result<Infallible, Error> {
        let served = self.served.clone();
        persist("read the plugin's ledger", || served.children.ledger.sync()).await?;
        if let Some(running) = self.running.clone() {
            self.activate(running, "serving").await?;
        }
        let mut candidates = self.candidates.clone();
        loop {
            let latest = candidates.borrow_and_update().clone();
            let take_up = async {
                self.take_up(latest).await?;
                self.keep_up().await
            };
            tokio::select! {
                failed = take_up => return failed,
                Ok(()) = candidates.changed() => {}
            }
        }
    }

    async fn take_up(&mut self, candidate: Candidate) -> Result<(), Error> {
        let served = self.served.clone();
        let Some(running) = &self.running else {
            self.install_crds(&candidate, Extent::All).await?;
            return self.activate(candidate, "serving").await;
        };
        if candidate.is_same_as(running) {
            return Ok(());
        }
        let swapped = match self.install_crds(&candidate, Extent::All).await {
            Ok(()) => self.activate(candidate, "reloaded").await,
            failed => failed,
        };
        if let Err(error) = swapped {
            tracing::warn!(
                plugin = &*served.id,
                cause = printable(&error.to_string(), 2048),
                "keeping the running version"
            );
        }
        Ok(())
    }

    async fn install_crds(&self, candidate: &Candidate, extent: Extent) -> Result<(), Error> {
        let Served { host, permit, id, .. } = &*self.served;
        let installer = Installer { host, permit, owner: id, extent, patience: Patience::Endless };
        installer.install(&candidate.plugin.manifest.crds).await
    }

    async fn activate(&mut self, candidate: Candidate, news: &str) -> Result<(), Error> {
        let served = &self.served;
        let version = Version::bind(served, &candidate, &self.tracker, Patience::Endless).await?;
        self.tracker.sweep();
        let kinds: Vec<_> = version.parent_kinds().cloned().collect();
        persist("write the plugin's ledger", || served.children.ledger.record_parents(&kinds)).await?;
        served.children.warm_up(&version.plugin.manifest.access).await;
        served.activate(Routing::to(version));
        let (version, digest) = (&candidate.plugin.manifest.version, candidate.program.digest());
        tracing::info!(plugin = &*served.id, version, digest, "{news}");
        self.running = Some(candidate);
        Ok(())
    }

    async fn rebind(&self, running: &Candidate) -> Result<(), Error> {
        self.install_crds(running, Extent::Unserved).await?;
        let version = Version::bind(&self.served, running, &self.tracker, Patience::Endless).await?;
        if !self.served.routing().active.as_ref().is_some_and(|active| active.is_bound_like(&version)) {
            self.served.activate(Routing::to(version));
        }
        Ok(())
    }

    /// Follows changes to the parents' CRDs, and looks after the ledger.
    async fn keep_up(&self) -> Result<Infallible, Error> {
        let served = &self.served;
        loop {
            let kinds_changed = tokio::time::timeout(served.host.options.resync, self.kinds_changed.notified()).await;
            let outcome = match (kinds_changed, &self.running) {
                (Ok(()), Some(running)) => self.rebind(running).await,
                _ => {
                    served.children.ledger.sync().await.map_err(|refusal| Error::refused("check the ledger", &refusal))
                }
            };
            if let Err(error) = outcome {
                tracing::warn!(
                    plugin = &*served.id,
                    cause = printable(&error.to_string(), 2048),
                    "carrying on as before"
                );
            }
        }
    }
}
