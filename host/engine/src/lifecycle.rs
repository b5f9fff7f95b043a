//! Takes a plugin into service and keeps it there: its Lease, CRDs and watches, and new versions.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::{Permit, Tracker};
use pintle_plan::Resource;
use pintle_plan::request::{CREATE_ONLY, Operation, Write};
use pintle_plan::text::printable;
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::crds;
use crate::error::{Error, persist};
use crate::host::Host;
use crate::served::Served;
use crate::version::{Candidate, Version};

const RETRY: Duration = Duration::from_secs(10);

/// Fails only until the plugin has served for the first time. After that it keeps trying.
pub async fn serve(served: Arc<Served>, candidates: watch::Receiver<Candidate>) -> Result<Infallible, Error> {
    let kinds_changed = Arc::new(Notify::new());
    let wake = kinds_changed.clone();
    let tracker = served.host.cluster.tracker(None, move || wake.notify_one());
    let mut lifecycle = Lifecycle { served: served.clone(), candidates, running: None, tracker, kinds_changed };
    make_home(&served.host).await;
    loop {
        let term = async {
            served.lease.acquire().await.map_err(Error::Lease)?;
            tokio::select! {
                () = served.lease.lost() => Ok(()),
                failed = lifecycle.lead() => failed.map(drop),
            }
        };
        let ended = term.await;
        served.suspend();
        match ended {
            Ok(()) => tracing::warn!(plugin = &*served.id, "lost the Lease: writing nothing until it is back"),
            Err(error) if lifecycle.running.is_none() => return Err(error),
            Err(error) => {
                tracing::error!(plugin = &*served.id, cause = printable(&error.to_string(), 2048), "not serving");
                tokio::time::sleep(RETRY).await;
            }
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
            crds::install(&served.host.cluster, &served.permit, &candidate.plugin).await?;
            return self.activate(candidate, "serving").await;
        };
        if candidate.is_same_as(running) {
            return Ok(());
        }
        let swapped = match crds::install(&served.host.cluster, &served.permit, &candidate.plugin).await {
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

    async fn activate(&mut self, candidate: Candidate, news: &str) -> Result<(), Error> {
        let served = &self.served;
        let version = Version::bind(served, &candidate, &self.tracker).await?;
        self.tracker.sweep();
        served.children.warm_up(&version.plugin.manifest.access).await;
        served.activate(version);
        let (version, digest) = (&candidate.plugin.manifest.version, candidate.program.digest());
        tracing::info!(plugin = &*served.id, version, digest, "{news}");
        self.running = Some(candidate);
        Ok(())
    }

    /// Follows changes to the parents' CRDs, and looks after the ledger.
    async fn keep_up(&self) -> Result<Infallible, Error> {
        let served = &self.served;
        loop {
            let kinds_changed = tokio::time::timeout(served.host.options.resync, self.kinds_changed.notified()).await;
            let outcome = match (kinds_changed, &self.running) {
                (Ok(()), Some(running)) => {
                    Version::bind(served, running, &self.tracker).await.map(|version| served.rebind(version))
                }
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

/// Makes the host's namespace if it is missing. If that fails, so does the Lease, and says why.
async fn make_home(host: &Host) {
    let resource = Arc::new(Resource::core("Namespace", "namespaces", false));
    let key = resource.key("", &host.home);
    if let Ok(None) = host.cluster.fetch(&resource, &key).await {
        let metadata = json!({"name": key.name, "resourceVersion": CREATE_ONLY});
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let write =
            Write { resource, key, manager: "pintle".into(), operation: Operation::Apply { body, status: false } };
        let _ = host.cluster.write(&write, &Permit::always()).await;
    }
}
