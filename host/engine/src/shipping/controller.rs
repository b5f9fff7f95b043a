//! Looks at one plugin's resource whenever something changes, and takes it one step further.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pintle_cluster::Tracker;
use pintle_plan::plugin::SKIP_FINALIZE;
use pintle_plan::report::Standing;
use pintle_plan::{Object, Resource};
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Shared;
use super::enforcement::InForce;
use super::shelf::Shelf;
use super::source::SourceWatch;
use super::terms::{self, Terms};
use super::verdict::{Judged, Verdict};
use crate::admission::{Entry, Registration};
use crate::api::{COMMAND, PolicySpec, RELEASED, Spec, Status};
use crate::rollout::{History, Rules};
use crate::scope::Scope;
use crate::served::Served;
use crate::shards::Tenures;
use crate::version::Version;

pub struct Controller {
    pub wake: Arc<Notify>,
    pub(super) shared: Arc<Shared>,
    pub(super) served: Arc<Served>,
    /// As it is in the ledger. Only `commit` changes it.
    pub(super) history: History,
    storage: Storage,
    pub(super) source_watch: Option<SourceWatch>,
    pub(super) shelf: Shelf,
    pub(super) terms: Option<(Terms, Arc<Scope>)>,
    /// The last that were valid.
    pub(super) rules: Rules,
    pub(super) source_digest: Option<String>,
    /// The kinds whose parents have been let go, for want of a version that serves them.
    pub(super) unheld: Vec<Arc<Resource>>,
    /// By revision, under the present terms.
    pub(super) bound: HashMap<String, Arc<Version>>,
    /// Follows the parents' kinds and CRDs.
    pub(super) tracker: Tracker,
    pub(super) kinds_changed: Arc<AtomicBool>,
    /// The generation under which the rollout was last previewed, and when.
    pub(super) previewed: Option<(Option<i64>, Instant)>,
    /// The id of the canary step, and since when this host has served it.
    pub(super) step_began: Option<(u32, Instant)>,
    pub(super) in_force: Option<InForce>,
    pub(super) registration: Arc<Registration>,
    pub(super) is_leaving: bool,
    /// Those under which the present look began.
    pub(super) tenures: Tenures,
}

enum Storage {
    Unread,
    Checked(Instant),
    /// A write has failed, or was given up, and may have taken effect.
    InDoubt,
}

impl Controller {
    /// Runs until it is dropped. When a tenant loses access, all that was read for it goes with its controller.
    pub(super) async fn run(mut self) {
        loop {
            let (served, registration) = (self.served.clone(), self.registration.clone());
            tokio::select! {
                () = self.keep_looking() => {}
                never = served.shards.while_leading(|| registration.keep(&served)) => match never {},
                () = served.cluster.revoked(), if served.tenant.is_some() => {}
            }
            tracing::info!(plugin = &*served.id, "its account has lost access, or a cache is too large: starting over");
            self.give_up_policy(self.terms.as_ref().map(|(terms, _)| terms.policy.clone()).unwrap_or_default());
            served.retire().await;
            self = Self::new(&self.shared, &served.id, self.wake.clone());
        }
    }

    /// Holding no shard. Also returns what keeps the plugin from serving, unless that is meant.
    pub(super) async fn look_once(shared: &Arc<Shared>, id: &str, resource: &Object) -> (Arc<Served>, Option<String>) {
        let mut controller = Self::new(shared, id, Arc::default());
        let (Ok(verdict) | Err(verdict)) = controller.look(resource).await;
        controller.end_start(resource, &verdict);
        (controller.served, (verdict.standing != Standing::Paused).then_some(verdict.message))
    }

    pub(super) fn new(shared: &Arc<Shared>, name: &str, wake: Arc<Notify>) -> Self {
        let served = Served::new(&shared.host, name, &shared.shards);
        let kinds_changed = Arc::new(AtomicBool::new(false));
        let (woken, flag) = (wake.clone(), kinds_changed.clone());
        let tracker = shared.host.cluster.tracker(None, move || {
            flag.store(true, Ordering::SeqCst);
            woken.notify_one();
        });
        let shelf = Shelf::new(&served);
        let (history, source_watch, terms, bound, previewed, step_began) = Default::default();
        let (rules, source_digest, unheld) = Default::default();
        let (shared, storage) = (shared.clone(), Storage::Unread);
        Self {
            registration: Arc::new(Registration::new(&shared.host)),
            in_force: None,
            is_leaving: false,
            tenures: shared.shards.held(),
            wake,
            shared,
            served,
            history,
            storage,
            source_watch,
            shelf,
            terms,
            rules,
            source_digest,
            unheld,
            bound,
            tracker,
            kinds_changed,
            previewed,
            step_began,
        }
    }

    async fn keep_looking(&mut self) {
        let (shared, wake, name) = (self.shared.clone(), self.wake.clone(), self.served.id.clone());
        loop {
            let (Some(resource), Some(tenures)) = (shared.catalog.get(&name), shared.tenures()) else {
                wake.notified().await;
                continue;
            };
            self.take_post(tenures);
            self.served.tenant.pace_request().await;
            // A look can take long, and new orders must not wait for it.
            let mut was_woken = false;
            let rank = || (shared.catalog.has_seat(&name), shared.claims.is_outranked(&name), shared.tenures());
            let ranked =
                (shared.catalog.has_seat(&name), shared.claims.is_outranked(&name), Some(self.tenures.clone()));
            let overtaken = async {
                while shared.catalog.get(&name).is_some_and(|now| orders(&now) == orders(&resource)) && rank() == ranked
                {
                    wake.notified().await;
                    was_woken = true;
                }
            };
            let (Ok(verdict) | Err(verdict)) = tokio::select! {
                judged = self.look(&resource) => judged,
                () = overtaken => continue,
            };
            self.end_start(&resource, &verdict);
            let verdict = match self.is_leading() {
                true => self.publish(&resource, self.register(&resource, verdict).await).await,
                false => verdict,
            };
            *self.served.meters.verdict.lock() = self.is_leading().then_some((verdict.standing, verdict.reason));
            drop(resource);
            if !was_woken {
                let _ =
                    tokio::time::timeout(verdict.again.unwrap_or(shared.host.options.resync), wake.notified()).await;
            }
        }
    }

    pub(super) fn is_leading(&self) -> bool {
        self.tenures.lead().is_some()
    }

    /// What another host has stored since counts, and not what this one remembers.
    fn take_post(&mut self, tenures: Tenures) {
        if tenures.lead().map(Arc::as_ptr) != self.tenures.lead().map(Arc::as_ptr) {
            (self.storage, self.source_watch, self.previewed, self.step_began) = (Storage::Unread, None, None, None);
        } else if tenures != self.tenures && matches!(self.storage, Storage::Checked(_)) {
            self.storage = Storage::Unread;
        }
        self.tenures = tenures;
    }

    /// Nothing waits for a policy that the first look has not put in force.
    fn end_start(&mut self, resource: &Object, verdict: &Verdict) {
        self.served.has_started.store(true, Ordering::SeqCst);
        let is_starting =
            matches!(self.shared.host.policies.get(&self.served.id), Some(Entry::Pending(it)) if it.is_starting);
        if is_starting && verdict.standing != Standing::Reconciling {
            self.give_up_policy(PolicySpec::deserialize(&resource.value()["spec"]["policy"]).unwrap_or_default());
        }
    }

    /// It may be dropped at any await.
    async fn look(&mut self, resource: &Object) -> Judged {
        self.is_leaving = resource.is_terminating();
        if self.is_another_hosts(resource) {
            self.stop().await;
            let fix = "if that host is gone for good, remove `hostNamespace` from the status";
            tracing::warn!(plugin = &*self.served.id, "leaving it to the host in another namespace: {fix}");
            return Err(Verdict::working("Waiting", fix));
        }
        if self.is_leaving {
            self.withdraw_policy();
        }
        if !self.is_leading() {
            self.storage = Storage::Unread;
            return self.follow(resource).await;
        }
        if self.is_leaving {
            self.check_ledger().await?;
            return self.remove(resource).await;
        }
        self.check_seat().await?;
        self.check_ledger().await?;
        self.set_finalizer(resource, true).await?;
        let (spec, flaw) = self.read_spec(resource)?;
        let missing = self.serve(resource, &spec).await?;
        self.served.has_started.store(true, Ordering::SeqCst);
        let (Ok(verdict) | Err(verdict)) = self.steer(resource, &spec, flaw).await;
        Ok(match missing {
            None => verdict,
            // A new version may well be the cure, so it gets its say.
            Some(_) if verdict.standing == Standing::Reconciling => verdict.retried(),
            Some(missing) => Verdict { again: verdict.again, ..missing }.retried(),
        })
    }

    pub(super) async fn check_seat(&mut self) -> Judged<()> {
        if self.shared.catalog.has_seat(&self.served.id) {
            return Ok(());
        }
        self.stop().await;
        let limit = self.shared.host.options.ceilings.plugins;
        let fix = "delete one, or have an administrator raise --tenant-plugins";
        Err(Verdict::stalled(
            "TooManyPlugins",
            format!("only the {limit} oldest Plugins of a namespace are served: {fix}"),
        ))
    }

    /// Each host has a ledger of its own, so two would undo each other's work.
    pub(super) fn is_another_hosts(&self, resource: &Object) -> bool {
        Status::of(resource).host_namespace.is_some_and(|namespace| namespace != self.shared.host.home)
    }

    /// A flaw keeps new versions out. What runs goes on under the last terms and rules that were valid.
    pub(super) fn read_spec(&mut self, resource: &Object) -> Judged<(Spec, Option<Verdict>)> {
        let invalid = |problem: String| Verdict::stalled("InvalidSpec", problem);
        let spec = Spec::deserialize(&resource.value()["spec"]).map_err(|error| invalid(error.to_string()))?;
        let spec = self.served.tenant.namespace().into_iter().fold(spec, terms::of_tenant);
        let rules = Rules::new(spec.rollout.clone().unwrap_or_default()).map(|rules| self.rules = rules);
        let flaw = rules.and_then(|()| Terms::new(&spec, &self.served)).err();
        Ok((spec, flaw.map(invalid)))
    }

    pub(super) async fn check_ledger(&mut self) -> Judged<()> {
        let ledger = &self.served.children.ledger;
        let failed = |refusal| Verdict::refused("read the plugin's ledger", &refusal);
        match self.storage {
            Storage::Checked(at) if at.elapsed() < self.shared.host.options.resync => return Ok(()),
            Storage::Checked(_) => ledger.sync().await.map_err(failed)?,
            Storage::InDoubt => return self.commit(|_| {}).await,
            Storage::Unread => {
                if self.is_leading() { ledger.sync().await } else { ledger.refresh().await }.map_err(failed)?;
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
            let versions = serde_json::to_string(&next).unwrap_or_default();
            let stored = self.served.children.ledger.record_versions(versions, &self.shared.permit);
            stored.await.map_err(|refusal| Verdict::refused("write the plugin's ledger", &refusal))?;
            (self.history, self.storage) = (next, Storage::Checked(Instant::now()));
        }
        Ok(())
    }
}

/// All of a resource that tells the host what to do.
fn orders(resource: &Object) -> (&str, Option<i64>, bool, [Option<&str>; 3]) {
    let annotations = [COMMAND, RELEASED, SKIP_FINALIZE].map(|key| resource.annotation(key));
    (resource.uid(), resource.generation(), resource.is_terminating(), annotations)
}
