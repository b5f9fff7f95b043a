//! One version of a policy, with the caches that it reads from.

use std::sync::Arc;

use pintle_cluster::Cluster;
use pintle_plan::contract::{LogLevel, ReviewOrigin};
use pintle_plan::policy::{self, Judgement, Reach, Subject};
use pintle_plan::selector::LabelSelector;
use pintle_plan::{Object, Plugin};
use pintle_sandbox::Program;

use super::exemptions;
use super::reading::{Caches, Reading};
use crate::api::{FailurePolicy, Mode, PolicySpec};
use crate::calls::Calls;
use crate::calls::HOST_FAULT;
use crate::error::{Error, persist_briefly};
use crate::host::Host;
use crate::journal::Journal;
use crate::metrics::Meters;
use crate::scope::Scope;
use crate::served::Served;
use crate::tenancy::{self, Tenant};
use crate::version::Candidate;

pub struct Policy {
    pub reach: Reach,
    pub spec: PolicySpec,
    /// What a tenant's policy asks for and does not get.
    pub withheld: Vec<String>,
    pub(super) namespaces: Option<LabelSelector>,
    pub(super) plugin: Arc<Plugin>,
    pub(super) program: Program,
    pub(super) tenant: Tenant,
    pub(super) cluster: Cluster,
    pub(super) caches: Caches,
    pub(super) journal: Arc<Journal>,
    pub(super) meters: Arc<Meters>,
    pub(super) calls: Calls,
    pub(super) scope: Arc<Scope>,
}

/// A policy's answer, after its mode and its failure policy. Each text names the policy.
#[derive(Default)]
pub struct Decision {
    pub violations: Vec<String>,
    pub warnings: Vec<String>,
    pub mutated: Option<Object>,
    /// It has no verdict, and fails closed.
    pub failure: Option<String>,
}

impl Decision {
    pub fn unavailable(id: &str) -> Self {
        Self { failure: Some(format!("the policy {id} cannot be asked now: see its status")), ..Self::default() }
    }
}

impl Policy {
    /// Returns once all that it reads is cached. `None` if the plugin is no policy.
    pub async fn open(
        served: &Served,
        candidate: &Candidate,
        spec: &PolicySpec,
        namespaces: Option<LabelSelector>,
        scope: Arc<Scope>,
    ) -> Result<Option<Self>, Error> {
        let Some((reach, withheld)) = Self::reach(served, candidate, spec).await? else { return Ok(None) };
        Ok(Some(Self {
            caches: Caches::fill(&served.cluster, served.namespace.clone(), &reach.reads).await?,
            plugin: Arc::new(Plugin { namespace: served.namespace.clone(), ..candidate.plugin.clone() }),
            program: candidate.program.clone(),
            spec: spec.clone(),
            tenant: served.tenant.clone(),
            cluster: served.cluster.clone(),
            journal: served.journal.clone(),
            meters: served.meters.clone(),
            calls: Calls::new(&served.tenant, &served.meters.calls),
            reach,
            withheld,
            namespaces,
            scope,
        }))
    }

    /// A tenant's changes with the rights of its account.
    pub async fn reach(
        served: &Served,
        candidate: &Candidate,
        spec: &PolicySpec,
    ) -> Result<Option<(Reach, Vec<String>)>, Error> {
        if !candidate.program.manifest().reviews() {
            return Ok(None);
        }
        let mut reach = Reach::new(candidate.program.manifest(), &candidate.plugin.manifest.access);
        reach.operations.retain(|operation| spec.operations.is_empty() || spec.operations.contains(operation));
        reach.labels = spec.object_selector.clone().unwrap_or_default().compile().map_err(Error::Usage)?;
        let Some(namespace) = served.tenant.namespace() else { return Ok(Some((reach, Vec::new()))) };
        let narrowed = || async {
            let mut reach = reach.clone();
            tenancy::narrow(&mut reach, &served.cluster, namespace).await.map(|withheld| Some((reach, withheld)))
        };
        persist_briefly("ask what the tenant may review", narrowed).await
    }

    pub fn kinds(&self) -> Vec<String> {
        let kinds: std::collections::BTreeSet<_> = self.reach.reviews.iter().map(|rule| rule.title()).collect();
        kinds.into_iter().collect()
    }

    pub(super) fn is_asked(&self, host: &Host, subject: &Subject) -> bool {
        // The API server has matched the namespace already, and knows of new ones sooner.
        let is_in_scope =
            subject.origin == ReviewOrigin::Admission || subject.object.iter().all(|it| self.scope.surrounds(it));
        self.reach.matches(subject) && is_in_scope && !exemptions::is_beyond(host, &self.plugin.id, subject)
    }

    /// What the plugin itself says.
    pub(super) async fn judge(self: &Arc<Self>, subject: Subject) -> Result<Judgement, String> {
        let (this, about) = (self.clone(), Arc::new(subject.key.clone()));
        let reading = Reading::new(self, &about);
        let judged =
            self.tenant.drive(async move { policy::review(&reading, &this.plugin, &this.reach, &subject).await }).await;
        let judged = judged.unwrap_or_else(|| Err(HOST_FAULT.into()));
        judged.inspect_err(|failure| self.journal.log(LogLevel::Warn, &about, &format!("the review failed: {failure}")))
    }

    pub(super) async fn decide(self: &Arc<Self>, subject: Subject) -> Decision {
        self.weigh(self.judge(subject).await)
    }

    pub(super) fn weigh(&self, judged: Result<Judgement, String>) -> Decision {
        let result =
            judged.as_ref().map_or("failed", |it| if it.violations.is_empty() { "allowed" } else { "violation" });
        self.meters.reviews.with_label_values(&[result]).inc();
        let id = &self.plugin.id;
        let named =
            |findings: Vec<String>| findings.into_iter().map(|finding| format!("policy {id}: {finding}")).collect();
        match (judged, self.spec.mode, self.spec.failure_policy) {
            (Ok(Judgement { violations, warnings, mutated }), Mode::Enforce, _) => {
                Decision { violations: named(violations), warnings: named(warnings), mutated, failure: None }
            }
            (Ok(Judgement { violations, warnings, .. }), Mode::Warn, _) => {
                Decision { warnings: named([violations, warnings].concat()), ..Decision::default() }
            }
            (Err(why), Mode::Enforce, FailurePolicy::Fail) => {
                Decision { failure: Some(format!("the policy {id} failed: {why}")), ..Decision::default() }
            }
            (Err(why), ..) => {
                Decision { warnings: named(vec![format!("it failed, and is ignored: {why}")]), ..Decision::default() }
            }
        }
    }
}
