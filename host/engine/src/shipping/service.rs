//! Puts the versions in a plugin's history to work, under its present terms.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use pintle_cluster::LEASES;
use pintle_plan::object::text;
use pintle_plan::report::Standing;
use pintle_plan::{Object, Resource};

use super::controller::Controller;
use super::following;
use super::terms::Terms;
use super::verdict::{Judged, Verdict};
use crate::api::{RELEASED, Spec};
use crate::claims;
use crate::clock;
use crate::crds::{Extent, Installer};
use crate::error::Patience;
use crate::ledger;
use crate::rollout::Build;
use crate::routing::{Routing, Slot};
use crate::scope::Scope;
use crate::version::{Candidate, Version};

impl Controller {
    /// Returns why a version that should serve does not, if there is one.
    pub(super) async fn serve(&mut self, resource: &Object, spec: &Spec) -> Judged<Option<Verdict>> {
        self.check_seat().await?;
        if resource.is_flagged(RELEASED) {
            self.stop_everywhere(resource).await?;
            return Err(Verdict::new(Standing::Paused, "Released", "its objects are handed over: delete it"));
        }
        if spec.suspend {
            self.source_watch = None;
            self.withdraw_policy();
            self.served.suspend().await;
            return Err(Verdict::new(Standing::Paused, "Suspended", "set `suspend` to false to resume"));
        }
        if !self.served.is_active() {
            self.step_began = None;
            self.wait_for_file().await?;
        }
        self.take_terms(spec).await?;
        if !self.is_leading() && !following::is_cleared(resource) {
            self.served.suspend().await;
            return Ok(self.enforce(spec).await.err());
        }
        self.route(spec).await
    }

    pub(super) async fn stop(&mut self) {
        self.withdraw_policy();
        self.served.retire().await;
        (self.source_watch, self.terms) = (None, None);
        self.bound.clear();
        self.shelf.retain(|_| false);
        self.shared.claims.withdraw(&self.served.id);
    }

    /// A host that serves a file of the same plugin has a Lease of its own.
    async fn wait_for_file(&self) -> Judged<()> {
        if self.served.tenant.is_some() {
            return Ok(());
        }
        let key = LEASES.key(&self.shared.host.home, &ledger::name(&self.served.id));
        let lease = self.shared.host.cluster.fetch(&LEASES, &key).await;
        let Some(lease) = lease.map_err(|refusal| Verdict::refused(&format!("read {key}"), &refusal))? else {
            return Ok(());
        };
        let terms = &lease.value()["spec"];
        let renewed = text(&terms["renewTime"]).parse::<jiff::Timestamp>().map_or(0, |time| time.as_second());
        let expiry = u64::try_from(renewed)
            .unwrap_or_default()
            .saturating_add(terms["leaseDurationSeconds"].as_u64().unwrap_or_default());
        match pintle_cluster::holder(&lease).filter(|_| expiry >= clock::now() / 1000) {
            None => Ok(()),
            Some(holder) => {
                Err(Verdict::working("Waiting", format!("the host {holder} serves this plugin from a file: stop it"))
                    .retried())
            }
        }
    }

    async fn take_terms(&mut self, spec: &Spec) -> Judged<()> {
        let terms = match Terms::new(spec, &self.served) {
            Ok(terms) => terms,
            Err(_) if self.terms.as_ref().is_some_and(|(present, _)| present.grants == spec.grants) => return Ok(()),
            Err(problem) => {
                self.served.suspend().await;
                self.give_up_policy(spec.policy.clone().unwrap_or_default());
                return Err(Verdict::stalled("InvalidSpec", problem));
            }
        };
        if self.terms.as_ref().is_none_or(|(present, _)| *present != terms) {
            // Whatever happens next, nothing goes on under grants that have been taken away.
            self.served.suspend().await;
            self.terms = None;
            let scope = Scope::open(&self.served, terms.selectors.clone()).await;
            let scope = scope.inspect_err(|_| self.give_up_policy(terms.policy.clone()))?;
            self.bound.clear();
            self.terms = Some((terms, Arc::new(scope)));
        }
        Ok(())
    }

    /// Makes the parents get the versions that the history says.
    pub(super) async fn route(&mut self, spec: &Spec) -> Judged<Option<Verdict>> {
        let history = self.history.clone();
        let scope = self.terms.as_ref().map(|(_, scope)| scope.clone()).unwrap_or_default();
        let (mut routing, mut missing) =
            (Routing { scope, tenures: self.tenures.clone(), ..Routing::default() }, self.enforce(spec).await.err());
        if self.kinds_changed.swap(false, Ordering::SeqCst) {
            self.bound.clear();
        }
        if let Some(build) = &history.active {
            routing.active = self.bind(build, spec).await.map_err(|why| missing.get_or_insert(why).clone()).ok();
        }
        if let Some(build) = &history.held {
            let held = self.bind(build, spec).await.map_err(|why| missing.get_or_insert(why).clone());
            routing.held = held.map_or(Slot::Missing, Slot::Filled);
        }
        if let Some((build, step)) = history.rollout.as_ref().and_then(|it| Some((&it.build, it.step.as_ref()?))) {
            let canary = self.bind(build, spec).await.map_err(|why| missing.get_or_insert(why).clone());
            (routing.canary, routing.share) = (canary.map_or(Slot::Missing, Slot::Filled), Some(step.share));
        }
        let in_use: Vec<&Build> = history.in_service().chain(history.rollout.iter().map(|it| &it.build)).collect();
        self.bound.retain(|revision, _| in_use.iter().any(|build| build.revision() == *revision));
        self.shelf.retain(|digest| in_use.iter().any(|build| build.digest == digest));

        let versions: Vec<Arc<Version>> = routing.versions().cloned().collect();
        if self.is_leading() && (missing.is_none() || !versions.is_empty()) {
            self.claim(&versions).await?;
        }
        if !(self.served.is_active() && self.served.routing().is_like(&routing)) {
            let kinds: Vec<Resource> = versions.iter().flat_map(|version| version.parent_kinds()).cloned().collect();
            if !self.tenures.is_empty() {
                let recorded =
                    self.served.children.ledger.record_parents(&kinds, self.served.namespace.as_deref()).await;
                recorded.map_err(|refusal| Verdict::refused("write the plugin's ledger", &refusal))?;
            }
            if let Some(version) = versions.first() {
                self.served.children.warm_up(&version.plugin.manifest.access, &self.tenures.cached()).await;
            }
            self.served.activate(routing);
        }
        Ok(missing)
    }

    /// The plugin stops serving if it loses.
    async fn claim(&self, versions: &[Arc<Version>]) -> Judged<()> {
        let staked = self.stake(versions);
        if staked.is_err() {
            self.served.suspend().await;
            self.shared.claims.withdraw(&self.served.id);
        }
        staked
    }

    pub(super) fn stake(&self, versions: &[Arc<Version>]) -> Judged<()> {
        let selectors = self.terms.as_ref().map(|(terms, _)| terms.selectors.clone()).unwrap_or_default();
        let wanted = versions.iter().flat_map(|version| {
            let is_namespaced = |kind: &str| version.parent_kinds().any(|it| it.kind == kind && it.namespaced);
            claims::made_by(&version.plugin.manifest, &selectors, is_namespaced)
        });
        let staked = self.shared.claims.stake(&self.served.id, wanted.collect());
        staked.map_err(|message| Verdict::stalled("Conflict", message).retried())
    }

    pub(super) async fn candidate(&mut self, build: &Build, spec: &Spec) -> Judged<(Candidate, Arc<Scope>)> {
        let program = self.shelf.get(build, &spec.source).await?;
        let Some((terms, scope)) = &self.terms else { return Err(Verdict::working("Waiting", "starting").retried()) };
        Ok((terms.apply(&self.served, scope, &program, &build.config), scope.clone()))
    }

    /// Returns once the version's parents are cached. The leader installs a CRD that it lacks.
    pub(super) async fn bind(&mut self, build: &Build, spec: &Spec) -> Judged<Arc<Version>> {
        let revision = build.revision();
        if let Some(version) = self.bound.get(&revision) {
            return Ok(version.clone());
        }
        let (candidate, scope) = self.candidate(build, spec).await?;
        if candidate.plugin.manifest.parents.is_empty() && !candidate.program.manifest().parents.is_empty() {
            return Err(Verdict::stalled(
                "NotAdmitted",
                format!("{} has no kind of parent that is granted", build.title()),
            ));
        }
        match self.install_crds(&candidate.plugin.manifest.crds, Extent::Unserved).await {
            // One that already serves goes on with whatever has become of its CRDs.
            Err(problem) if self.history.in_service().all(|serving| !serving.is(build)) => return Err(problem),
            _ => {}
        }
        let version = Version::bind(&self.served, &candidate, &self.tracker, Patience::Brief).await?;
        let routing = self.served.routing();
        let is_as_before = |earlier: &&Arc<Version>| {
            Arc::ptr_eq(&routing.scope, &scope)
                && earlier.revision == version.revision
                && earlier.is_bound_like(&version)
        };
        let earlier = routing.versions().find(is_as_before).cloned();
        Ok(self.bound.entry(revision).or_insert(earlier.unwrap_or_else(|| Arc::new(version))).clone())
    }

    pub(super) async fn install_crds(&self, crds: &[serde_json::Value], extent: Extent) -> Judged<()> {
        if !self.is_leading() {
            return Ok(());
        }
        let (host, permit) = (&*self.shared.host, &self.shared.permit);
        Ok(Installer { host, permit, owner: &self.served.id, extent, patience: Patience::Brief }.install(crds).await?)
    }
}
