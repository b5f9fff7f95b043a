//! Takes a plugin's file into service and keeps it there: its Leases, CRDs and watches, and new versions.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use pintle_cluster::Tracker;
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use tokio::sync::{Notify, watch};

use crate::admission::Registration;
use crate::api::{CLUSTER_PLUGINS, RELEASED};
use crate::crds::{Extent, Installer};
use crate::error::{Error, Patience, persist};
use crate::host::{Host, STANDBY_AFTER};
use crate::routing::Routing;
use crate::served::Served;
use crate::shards::Tenures;
use crate::version::{Candidate, Version};

const RETRY: Duration = Duration::from_secs(10);

/// Fails only until the plugin has served for the first time. After that it keeps trying.
pub async fn serve(served: Arc<Served>, candidates: watch::Receiver<Candidate>) -> Result<Infallible, Error> {
    let (host, id, shards) = (&*served.host, &*served.id, &served.shards);
    let registration = Registration::new(&served.host);
    let kinds_changed = Arc::new(Notify::new());
    let wake = kinds_changed.clone();
    let tracker = host.cluster.tracker(None, move || wake.notify_one());
    let (running, tenures, has_served) = Default::default();
    let mut lifecycle =
        Lifecycle { served: served.clone(), candidates, running, tenures, has_served, tracker, kinds_changed };
    loop {
        tokio::select! {
            Err(refusal) = shards.campaign() => return Err(Error::Lease(refusal)),
            ended = lifecycle.follow_shards() => ended?,
            never = shards.while_leading(|| registration.keep(&served)) => match never {},
        }
        served.suspend().await;
        shards.leave().await;
        served.has_started.store(true, Ordering::SeqCst);
        tracing::warn!(plugin = id, "waiting for the ClusterPlugin of this name to be suspended or deleted");
        while is_installed(host, id).await {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Its host in turn waits for the file's Lease.
async fn is_installed(host: &Host, id: &str) -> bool {
    let key = CLUSTER_PLUGINS.key("", id);
    // A host that may not read ClusterPlugins goes on without.
    let resource =
        persist("look for a ClusterPlugin of this name", || host.cluster.fetch(&CLUSTER_PLUGINS, &key)).await;
    resource.ok().flatten().is_some_and(|it| it.value()["spec"]["suspend"] != true && !it.is_flagged(RELEASED))
}

struct Lifecycle {
    served: Arc<Served>,
    candidates: watch::Receiver<Candidate>,
    /// The last version that was taken into service.
    running: Option<Candidate>,
    tenures: Tenures,
    has_served: bool,
    /// Follows the parents' kinds and CRDs.
    tracker: Tracker,
    kinds_changed: Arc<Notify>,
}

impl Lifecycle {
    /// Starts over whenever a shard comes or goes. Returns if the plugin is installed in the cluster.
    async fn follow_shards(&mut self) -> Result<(), Error> {
        let served = self.served.clone();
        let mut changes = served.shards.changes();
        let _ = tokio::time::timeout(STANDBY_AFTER, changes.wait_for(|held| !held.is_empty())).await;
        loop {
            self.tenures = changes.borrow_and_update().clone();
            if !self.tenures.is_empty() && is_installed(&served.host, &served.id).await {
                return Ok(());
            }
            let error = tokio::select! {
                biased;
                _ = changes.changed() => continue,
                Err(error) = self.hold() => error,
            };
            if !self.has_served {
                return Err(error);
            }
            served.suspend().await;
            tracing::error!(plugin = &*served.id, cause = printable(&error.to_string(), 2048), "not serving");
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Serves the shards that are held. Without any, it keeps the caches warm.
    async fn hold(&mut self) -> Result<Infallible, Error> {
        persist("read the plugin's ledger", || self.check_ledger()).await?;
        if let Some(running) = self.running.clone() {
            // A standby has installed nothing.
            if self.tenures.lead().is_some()
                && let Err(error) = self.install_crds(&running, Extent::All).await
            {
                self.carry_on(&error);
            }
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

    async fn check_ledger(&self) -> Result<(), Refusal> {
        let ledger = &self.served.children.ledger;
        if self.tenures.is_empty() { ledger.refresh().await } else { ledger.sync().await }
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

    /// Only the leader writes them. Whoever serves beside it waits for that, and a standby need not.
    async fn install_crds(&self, candidate: &Candidate, extent: Extent) -> Result<(), Error> {
        let extent = match self.tenures.lead() {
            Some(_) => extent,
            None if extent == Extent::All && !self.tenures.is_empty() => Extent::Awaited,
            None => return Ok(()),
        };
        let Served { host, permit, id, .. } = &*self.served;
        let installer = Installer { host, permit, owner: id, extent, patience: Patience::Endless };
        installer.install(&candidate.plugin.manifest.crds).await
    }

    async fn activate(&mut self, candidate: Candidate, news: &str) -> Result<(), Error> {
        let served = &self.served;
        let version = self.bind(&candidate).await?;
        self.tracker.sweep();
        if !self.tenures.is_empty() {
            let kinds: Vec<_> = version.parent_kinds().cloned().collect();
            let record = || served.children.ledger.record_parents(&kinds, served.namespace.as_deref());
            persist("write the plugin's ledger", record).await?;
        }
        served.children.warm_up(&version.plugin.manifest.access, &self.tenures.cached()).await;
        served.activate(Routing::to(version, self.tenures.clone()));
        served.has_started.store(true, Ordering::SeqCst);
        let (version, digest) = (&candidate.plugin.manifest.version, candidate.program.digest());
        let news = if self.tenures.is_empty() { "standing by" } else { news };
        tracing::info!(plugin = &*served.id, version, digest, "{news}");
        self.has_served |= !self.tenures.is_empty();
        self.running = Some(candidate);
        Ok(())
    }

    /// The active version, if nothing has changed for it.
    async fn bind(&self, candidate: &Candidate) -> Result<Arc<Version>, Error> {
        let version = Version::bind(&self.served, candidate, &self.tracker, Patience::Endless).await?;
        let active = self.served.routing().active.clone();
        let same = active.filter(|active| active.revision == version.revision && active.is_bound_like(&version));
        Ok(same.unwrap_or_else(|| Arc::new(version)))
    }

    async fn rebind(&self, running: &Candidate) -> Result<(), Error> {
        self.install_crds(running, Extent::Unserved).await?;
        self.served.activate(Routing::to(self.bind(running).await?, self.tenures.clone()));
        Ok(())
    }

    /// Follows changes to the parents' CRDs, and looks after the ledger.
    async fn keep_up(&self) -> Result<Infallible, Error> {
        loop {
            let resync = self.served.host.options.resync;
            let outcome = match (tokio::time::timeout(resync, self.kinds_changed.notified()).await, &self.running) {
                (Ok(()), Some(running)) => self.rebind(running).await,
                _ => self.check_ledger().await.map_err(|refusal| Error::refused("check the ledger", &refusal)),
            };
            outcome.unwrap_or_else(|error| self.carry_on(&error));
        }
    }

    fn carry_on(&self, error: &Error) {
        tracing::warn!(plugin = &*self.served.id, cause = printable(&error.to_string(), 2048), "carrying on as before");
    }
}
