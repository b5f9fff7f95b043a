//! Looks at one ClusterPlugin whenever something changes, and takes it one step further.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pintle_cluster::Tracker;
use pintle_plan::Object;
use pintle_plan::plugin::SKIP_FINALIZE;
use pintle_plan::report::Standing;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Term;
use super::shelf::Shelf;
use super::source::Follower;
use super::terms::Terms;
use super::verdict::{Judged, Verdict};
use crate::api::{COMMAND, RELEASED, Spec};
use crate::rollout::{History, Rules};
use crate::scope::Scope;
use crate::served::Served;
use crate::version::Version;

pub struct Controller {
    pub wake: Arc<Notify>,
    pub(super) term: Arc<Term>,
    pub(super) served: Arc<Served>,
    /// As it is in the ledger. Only `commit` changes it.
    pub(super) history: History,
    storage: Storage,
    pub(super) follower: Option<Follower>,
    pub(super) shelf: Shelf,
    pub(super) terms: Option<(Terms, Arc<Scope>)>,
    /// By revision, under the present terms.
    pub(super) bound: HashMap<String, Arc<Version>>,
    /// Follows the parents' kinds and CRDs.
    pub(super) tracker: Tracker,
    pub(super) kinds_changed: Arc<AtomicBool>,
    /// The generation under which the rollout was last previewed, and when.
    pub(super) previewed: Option<(Option<i64>, Instant)>,
    /// The revision and percentage of the canary step, and since when this host has served it.
    pub(super) step_began: Option<(String, u8, Instant)>,
}

enum Storage {
    Unread,
    Checked(Instant),
    /// A write has failed, or was given up, and may have taken effect.
    InDoubt,
}

impl Controller {
    pub(super) fn new(term: &Arc<Term>, name: &str) -> Self {
        let served = Served::new(&term.host, name, term.permit.clone());
        let (wake, kinds_changed) = (Arc::new(Notify::new()), Arc::new(AtomicBool::new(false)));
        let (woken, flag) = (wake.clone(), kinds_changed.clone());
        let tracker = term.host.cluster.tracker(None, move || {
            flag.store(true, Ordering::SeqCst);
            woken.notify_one();
        });
        let shelf = Shelf::new(term, &served.id);
        let (history, follower, terms, bound, previewed, step_began) = Default::default();
        let (term, storage) = (term.clone(), Storage::Unread);
        Self {
            wake,
            term,
            served,
            history,
            storage,
            follower,
            shelf,
            terms,
            bound,
            tracker,
            kinds_changed,
            previewed,
            step_began,
        }
    }

    pub async fn run(mut self) {
        let (term, wake, name) = (self.term.clone(), self.wake.clone(), self.served.id.clone());
        loop {
            let Some(resource) = term.resources.get("", &name) else {
                wake.notified().await;
                continue;
            };
            // A look can take long, and new orders must not wait for it.
            let mut was_woken = false;
            let overtaken = async {
                while term.resources.get("", &name).is_some_and(|now| orders(&now) == orders(&resource)) {
                    wake.notified().await;
                    was_woken = true;
                }
            };
            let (Ok(verdict) | Err(verdict)) = tokio::select! {
                judged = self.look(&resource) => judged,
                () = overtaken => continue,
            };
            let verdict = self.publish(&resource, verdict).await;
            if !was_woken {
                let _ = tokio::time::timeout(verdict.again.unwrap_or(term.host.options.resync), wake.notified()).await;
            }
        }
    }

    /// It may be dropped at any await.
    async fn look(&mut self, resource: &Object) -> Judged {
        self.check_ledger().await?;
        if resource.is_terminating() {
            return self.remove(resource).await;
        }
        self.set_finalizer(resource, true).await?;
        let (spec, rules) = self.read_spec(resource)?;
        let missing = self.serve(resource, &spec).await?;
        let steered = self.steer(resource, &spec, &rules).await;
        let (Ok(verdict) | Err(verdict)) = steered;
        Ok(match missing {
            // A new version may well be the cure, so it gets its say.
            Some(missing) if verdict.standing != Standing::Reconciling => {
                Verdict { again: verdict.again, ..missing }.retried()
            }
            _ => verdict,
        })
    }

    pub(super) fn read_spec(&self, resource: &Object) -> Judged<(Spec, Rules)> {
        let spec = Spec::deserialize(&resource.value()["spec"]).map_err(|error| error.to_string());
        let read = spec.and_then(|spec| Ok((Rules::new(spec.rollout.clone().unwrap_or_default())?, spec)));
        read.map(|(rules, spec)| (spec, rules)).map_err(|problem| Verdict::stalled("InvalidSpec", problem))
    }

    async fn check_ledger(&mut self) -> Judged<()> {
        let ledger = &self.served.children.ledger;
        let failed = |refusal| Verdict::refused("read the plugin's ledger", &refusal);
        match self.storage {
            Storage::Checked(at) if at.elapsed() < self.term.host.options.resync => return Ok(()),
            Storage::Checked(_) => ledger.sync().await.map_err(failed)?,
            Storage::InDoubt => return self.commit(|_| {}).await,
            Storage::Unread => {
                ledger.sync().await.map_err(failed)?;
                let stored = &ledger.contents().versions;
                if !stored.is_empty() {
                    self.history = serde_json::from_str(stored).map_err(|_| failed(ledger.unreadable()))?;
                }
            }
        }
        self.storage = Storage::Checked(Instant::now());
        Ok(())
    }

    pub(super) fn has_read_ledger(&self) -> bool {
        !matches!(self.storage, Storage::Unread)
    }

    /// Stores a change, and only then makes it.
    pub(super) async fn commit(&mut self, change: impl FnOnce(&mut History)) -> Judged<()> {
        let mut next = self.history.clone();
        change(&mut next);
        if next != self.history || matches!(self.storage, Storage::InDoubt) {
            self.storage = Storage::InDoubt;
            let stored = self.served.children.ledger.record_versions(serde_json::to_string(&next).unwrap_or_default());
            stored.await.map_err(|refusal| Verdict::refused("write the plugin's ledger", &refusal))?;
            (self.history, self.storage) = (next, Storage::Checked(Instant::now()));
        }
        Ok(())
    }
}

/// All of a ClusterPlugin that tells the host what to do.
fn orders(resource: &Object) -> (&str, Option<i64>, bool, [Option<&str>; 3]) {
    let annotations = [COMMAND, RELEASED, SKIP_FINALIZE].map(|key| resource.annotation(key));
    (resource.uid(), resource.generation(), resource.is_terminating(), annotations)
}
