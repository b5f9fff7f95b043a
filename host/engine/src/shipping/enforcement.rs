//! Keeps the policy of a plugin's active version in force, and finds out what it makes of the stored objects.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pintle_plan::Object;
use pintle_plan::report::Standing;
use serde::Deserialize as _;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::catalog::Catalog;
use super::controller::Controller;
use super::verdict::{Judged, Verdict};
use crate::admission::{self, Audit, Entry, Pending, Policy};
use crate::api::{PolicySpec, PolicyStatus, Spec, Status};
use crate::host::Host;
use crate::rollout::Build;
use crate::scope::Scope;
use crate::served::Served;
use crate::version::Candidate;

/// How often a tenant's right to review is checked.
const RECHECK: Duration = Duration::from_secs(60);
const AUDIT_RETRY: Duration = Duration::from_secs(5);

pub struct InForce {
    pub policy: Arc<Policy>,
    revision: String,
    /// There is a new one whenever the terms change.
    scope: Arc<Scope>,
    is_outdated: Arc<AtomicBool>,
    /// Only the leader audits.
    is_audited: bool,
    audit: watch::Receiver<Option<Judged<Audit>>>,
    _tasks: JoinSet<()>,
}

/// Before any plugin writes, holds a place for each policy that was in force.
pub fn expect_policies(host: &Host, catalog: &Catalog) {
    for id in host.policies.ids().iter().filter(|id| !catalog.has(id)) {
        host.policies.set(host, id, None);
    }
    catalog.all().for_each(|(id, resource)| expect_policy(host, &id, &resource));
}

pub fn expect_policy(host: &Host, id: &str, resource: &Object) {
    if let Some(status) = Status::of(resource).policy.filter(|_| host.policies.get(id).is_none()) {
        let spec = PolicySpec::deserialize(&resource.value()["spec"]["policy"]).unwrap_or_default();
        host.policies.set(host, id, Some(Entry::Pending(Pending { kinds: status.kinds, spec, is_starting: true })));
    }
}

async fn keep_auditing(
    host: Arc<Host>,
    policy: Arc<Policy>,
    latest: watch::Sender<Option<Judged<Audit>>>,
    wake: Arc<Notify>,
) {
    loop {
        let audit = admission::audit(&host, &policy, None).await.map_err(Verdict::from);
        let pause = if audit.is_ok() { host.options.resync } else { AUDIT_RETRY };
        if latest.send_replace(Some(audit.clone())) != Some(audit) {
            wake.notify_one();
        }
        tokio::time::sleep(pause).await;
    }
}

/// Returns once a tenant's rights have changed. What it has lost, it loses at once, whatever its controller is busy with.
async fn follow_rights(served: &Served, candidate: &Candidate, policy: &Policy) {
    // Rights that it lacks are looked for more often.
    let pause = if policy.withheld.is_empty() { RECHECK } else { RECHECK / 6 }.min(served.host.options.resync);
    let reach = loop {
        tokio::time::sleep(pause).await;
        match Policy::reach(served, candidate, &policy.spec).await.ok().flatten() {
            Some((reach, withheld)) if reach == policy.reach && withheld == policy.withheld => {}
            changed => break changed.unwrap_or_default().0,
        }
    };
    if !policy.reach.reviews.iter().all(|rule| reach.reviews.contains(rule)) {
        let pending = Pending { kinds: policy.kinds(), spec: policy.spec.clone(), is_starting: true };
        served.host.policies.set(&served.host, &served.id, Some(Entry::Pending(pending)));
    }
}

impl Controller {
    /// The version before it goes on answering until it is ready.
    pub(super) async fn enforce(&mut self, spec: &Spec) -> Judged<()> {
        let Some(build) = self.history.active.clone().filter(|_| !self.is_leaving) else {
            self.withdraw_policy();
            return Ok(());
        };
        let renewed = self.renew_policy(&build, spec).await;
        let scope = self.terms.as_ref().map(|(_, scope)| scope);
        let is_sound =
            |it: &InForce| !self.served.tenant.is_some() && scope.is_some_and(|scope| Arc::ptr_eq(scope, &it.scope));
        if renewed.is_err() && !self.in_force.as_ref().is_some_and(is_sound) {
            self.give_up_policy(spec.policy.clone().unwrap_or_default());
        }
        renewed
    }

    async fn renew_policy(&mut self, build: &Build, spec: &Spec) -> Judged<()> {
        let (candidate, scope) = self.candidate(build, spec).await?;
        let (revision, is_audited) = (build.revision(), self.is_leading());
        let is_current = |it: &InForce| {
            it.is_audited == is_audited
                && it.revision == revision
                && Arc::ptr_eq(&it.scope, &scope)
                && !it.is_outdated.load(Ordering::SeqCst)
        };
        if self.in_force.as_ref().is_some_and(is_current) {
            return Ok(());
        }
        let Some(policy) = self.open_policy(&candidate).await? else {
            self.withdraw_policy();
            return Ok(());
        };
        let (host, (sender, audit), mut tasks) = (&self.shared.host, watch::channel(None), JoinSet::new());
        let is_outdated = Arc::new(AtomicBool::new(false));
        if is_audited {
            tasks.spawn(keep_auditing(host.clone(), policy.clone(), sender, self.wake.clone()));
        }
        if self.served.tenant.is_some() {
            let (served, policy, is_outdated, wake) =
                (self.served.clone(), policy.clone(), is_outdated.clone(), self.wake.clone());
            tasks.spawn(async move {
                follow_rights(&served, &candidate, &policy).await;
                is_outdated.store(true, Ordering::SeqCst);
                wake.notify_one();
            });
        }
        self.in_force =
            Some(InForce { policy: policy.clone(), revision, scope, is_outdated, is_audited, audit, _tasks: tasks });
        host.policies.set(host, &self.served.id, Some(Entry::Serving(policy)));
        Ok(())
    }

    pub(super) async fn open_policy(&self, candidate: &Candidate) -> Judged<Option<Arc<Policy>>> {
        let Some((terms, scope)) = &self.terms else { return Ok(None) };
        let opened = Policy::open(&self.served, candidate, &terms.policy, terms.namespaces.clone(), scope.clone());
        Ok(opened.await?.map(Arc::new))
    }

    pub(super) fn withdraw_policy(&mut self) {
        self.in_force = None;
        self.shared.host.policies.set(&self.shared.host, &self.served.id, None);
    }

    /// From now on, its `failurePolicy` decides.
    pub(super) fn give_up_policy(&mut self, spec: PolicySpec) {
        let (host, id) = (&self.shared.host, &self.served.id);
        self.in_force = None;
        let kinds = host.policies.get(id).map(|entry| match entry {
            Entry::Serving(policy) => policy.kinds(),
            Entry::Pending(pending) => pending.kinds,
        });
        host.policies.set(host, id, kinds.map(|kinds| Entry::Pending(Pending { kinds, spec, is_starting: false })));
    }

    /// Tells the API server of the policy. A plugin whose policy is not wholly at work is not ready.
    pub(super) async fn register(&self, resource: &Object, verdict: Verdict) -> Verdict {
        let host = &self.shared.host;
        let was_registered = Status::of(resource).policy.is_some_and(|policy| policy.webhook);
        let is_due = (host.webhook.is_some() || was_registered) && !self.is_another_hosts(resource);
        let registered = if is_due { self.registration.update(&self.served).await } else { Ok(()) };
        let problem = registered.err().map(Verdict::from).or_else(|| {
            let InForce { policy, audit, .. } = self.in_force.as_ref()?;
            let is_all_it_does =
                self.served.routing().versions().all(|version| version.plugin.manifest.parents.is_empty());
            let withheld = policy.withheld.first().filter(|_| is_all_it_does);
            let withheld =
                withheld.map(|first| Verdict::stalled("PolicyWithheld", format!("it does not review {first}")));
            withheld.or_else(|| audit.borrow().clone()?.err())
        });
        match (problem, verdict.again) {
            (Some(problem), Some(again)) if verdict.standing == Standing::Ready => problem.again(again),
            (Some(problem), None) if verdict.standing == Standing::Ready => problem,
            (Some(_), _) => verdict.retried(),
            (None, _) => verdict,
        }
    }

    pub(super) fn policy_status(&self, stored: &Status) -> Option<PolicyStatus> {
        let Some(InForce { policy, audit, .. }) = &self.in_force else {
            return self.shared.host.policies.get(&self.served.id).and(stored.policy.clone());
        };
        let (kinds, withheld, webhook) = (policy.kinds(), policy.withheld.clone(), self.shared.host.webhook.is_some());
        // After a restart, the last figures stand until there are new ones.
        let is_as_before = stored.active_digest.as_ref() == self.history.active.as_ref().map(|build| &build.digest);
        let earlier = stored.policy.clone().filter(|_| is_as_before).unwrap_or_default();
        let status = PolicyStatus { kinds, withheld, webhook, ..earlier };
        let Some(Ok(Audit { objects, refusals, failures, samples })) = audit.borrow().clone() else {
            return Some(status);
        };
        let samples = samples.into_iter().map(|(_, text)| text).collect();
        Some(PolicyStatus {
            objects: Some(objects),
            refusals: Some(refusals),
            failures: Some(failures),
            samples,
            ..status
        })
    }
}
