//! Takes the version that the source offers through admission, the preview and the canary steps.

use std::sync::Arc;
use std::time::Duration;

use pintle_plan::Object;
use pintle_plan::identity::kind_title;
use serde_json::json;
use tokio::time::Instant;

use super::controller::Controller;
use super::source::{Offer, SourceWatch};
use super::verdict::{FETCHING, Judged, Verdict};
use crate::api::{COMMAND, Command, Phase, Spec};
use crate::calls::HOST_FAULT;
use crate::crds::Extent;
use crate::rollout::canary::{Census, Progress};
use crate::rollout::{Build, Rollout, Rules, Step, preview};
use crate::version::Version;
use crate::{admission, tenancy};

const CANARY_POLL: Duration = Duration::from_millis(500);
const HELD_POLL: Duration = Duration::from_secs(10);

impl Controller {
    pub(super) async fn steer(&mut self, resource: &Object, spec: &Spec, flaw: Option<Verdict>) -> Judged {
        let (offered, rules) = (self.admit(spec, flaw).await, &self.rules.clone());
        let command = resource.annotation(COMMAND).filter(|text| self.history.command.as_deref() != Some(*text));
        let before = self.history.clone();
        self.commit(|history| {
            offered.iter().for_each(|(build, _)| history.propose(build.clone()));
            if let Some((text, Ok(Command { order, revision, .. }))) = command.map(|text| (text, text.parse())) {
                history.obey(order, &revision);
                history.command = Some(text.to_owned());
            }
        })
        .await?;
        offered.iter().for_each(|(_, offer)| self.shelf.put(&offer.program));

        // A canary is watched whatever has become of its source.
        match (self.history.rollout.clone(), &offered) {
            _ if self.history != before => {}
            (Some(Rollout { build, step: Some(step), .. }), _) => {
                let verdict = self.watch_canary(&build, &step, spec, rules).await?;
                let again = verdict.again.unwrap_or(CANARY_POLL);
                return Ok(offered.err().filter(|problem| problem.reason != FETCHING).unwrap_or(verdict).again(again));
            }
            (Some(rollout), Ok((_, offer))) if self.is_preview_due(&rollout, resource) => {
                let began = Instant::now();
                // Each retry calls the plugin for every parent again.
                let sparingly =
                    |failed: Verdict| Verdict { again: failed.again.map(|wait| wait + began.elapsed() * 10), ..failed };
                self.preview(&rollout, offer, spec, rules).await.map_err(sparingly)?;
                self.previewed = Some((resource.generation(), Instant::now()));
            }
            _ => self.tidy(offered.as_ref().ok().map(|(_, offer)| offer)).await?,
        }
        let verdict = offered.map_or_else(|problem| problem, |_| self.sum_up());
        Ok(match &self.history.held {
            _ if self.history != before => verdict.again(Duration::ZERO),
            Some(_) => verdict.again(HELD_POLL),
            None => verdict,
        })
    }

    /// What the source offers, if it may run.
    async fn admit(&mut self, spec: &Spec, flaw: Option<Verdict>) -> Judged<(Build, Offer)> {
        flaw.map_or(Ok(()), Err)?;
        self.source_watch.take_if(|source_watch| source_watch.source != spec.source);
        let source_watch =
            self.source_watch.get_or_insert_with(|| SourceWatch::start(&self.served, &spec.source, &self.wake));
        let offer =
            source_watch.latest().ok_or_else(|| Verdict::working(FETCHING, "fetching and compiling the source"))??;
        let (manifest, config) = (offer.program.manifest(), spec.config.clone().unwrap_or_else(|| json!({})));
        let pinned = offer.pinned.as_ref().map(ToString::to_string);
        self.source_digest =
            Some(offer.pinned.as_ref().and_then(|it| it.digest()).unwrap_or(offer.program.digest()).into());
        let finalized = manifest.parents.iter().filter(|kind| manifest.finalizes(kind));
        let build = Build {
            digest: offer.program.digest().to_owned(),
            version: manifest.version.clone(),
            pinned,
            finalizes: finalized.map(|kind| kind_title(kind.group(), &kind.kind)).collect(),
            config,
        };
        let refuse =
            |reason, why: String| Err(Verdict::stalled(reason, format!("{} is not admitted: {why}", build.title())));
        let allowed = match spec.grants.missing(manifest) {
            _ if self.served.tenant.is_some() => tenancy::check_manifest(manifest, &build.config),
            missing if missing.is_empty() => Ok(()),
            missing => Err(format!("`grants` lacks {}", missing.join("; "))),
        };
        if let Err(why) = allowed {
            return refuse("NotAdmitted", why);
        }
        // What has been admitted need not be checked at every look.
        if self.history.in_service().any(|serving| serving.is(&build)) {
            return Ok((build, offer));
        }
        let (program, config) = (offer.program.clone(), build.config.clone());
        match self.served.tenant.call(move || program.manifest().check_config(&config)).await {
            Some(Ok(())) => Ok((build, offer)),
            Some(Err(error)) => refuse("InvalidConfig", error.to_string()),
            None => refuse("InvalidConfig", HOST_FAULT.into()),
        }
    }

    /// A version that waits is previewed again after an edit, and at each resync.
    fn is_preview_due(&self, rollout: &Rollout, resource: &Object) -> bool {
        let is_fresh = |(generation, at): (Option<i64>, Instant)| {
            generation == resource.generation() && at.elapsed() < self.shared.host.options.resync
        };
        match rollout.phase {
            Phase::Previewing => true,
            Phase::Blocked | Phase::AwaitingApproval => !self.previewed.is_some_and(is_fresh),
            _ => false,
        }
    }

    async fn preview(&mut self, rollout: &Rollout, offer: &Offer, spec: &Spec, rules: &Rules) -> Judged<()> {
        let candidate = self.bind(&rollout.build, spec).await?;
        let versions: Vec<Arc<Version>> = self.served.routing().versions().chain([&candidate]).cloned().collect();
        self.stake(&versions)?;
        if self.tenures.layout.is_split() {
            // Other hosts record kinds too.
            let refreshed = self.served.children.ledger.refresh().await;
            refreshed.map_err(|refusal| Verdict::refused("read the plugin's ledger", &refusal))?;
        }
        let mut findings = preview::run(&self.served, &candidate, Census::take(&self.served, Some(&candidate))).await;
        let (unbound, _) = self.candidate(&rollout.build, spec).await?;
        if let Some(policy) = self.open_policy(&unbound).await? {
            let old = self.in_force.as_ref().map(|it| &it.policy);
            findings.add_audit(admission::audit(&self.shared.host, &policy, old).await?);
        }

        let mut next = Rollout { preview: Some(findings.status()), ..rollout.clone() };
        match rules.objection(&findings.status(), self.history.active.is_none()).filter(|_| !rollout.is_forced) {
            Some(objection) => next.enter(Phase::Blocked, objection),
            None if !rollout.is_promoted && !rules.approves(&rollout.build) => {
                next.enter(Phase::AwaitingApproval, String::new())
            }
            None => {
                self.keep_copy(offer).await?;
                self.install_crds(&candidate.plugin.manifest.crds, Extent::All).await?;
                let census = Census::take(&self.served, Some(&candidate));
                next.enter(Phase::Canary, String::new());
                next.step = rules.step_after(0).map(|percent| census.first_step(percent, &findings.changed));
            }
        }
        self.commit(|history| history.rollout = Some(next)).await
    }

    async fn watch_canary(&mut self, build: &Build, step: &Step, spec: &Spec, rules: &Rules) -> Judged {
        self.step_began.take_if(|(id, _)| *id != step.id);
        let (_, began) = *self.step_began.get_or_insert_with(|| (step.id, Instant::now()));
        let title = format!("{} serves {}% of the parents", build.title(), step.percent);
        let (Progress { watched, unready, example, soaking }, silent) = self.progress(step, rules.soak).await?;
        let deadline = humantime::format_duration(rules.deadline);
        // What is waited for, and what to say should the deadline pass.
        let wait = match (example.filter(|_| !step.is_waived), silent.filter(|_| !step.is_waived)) {
            _ if self.served.routing().canary.version().is_none() => Some((
                Verdict::stalled("VersionUnavailable", &title),
                format!("it could not be had again within {deadline}"),
            )),
            (Some(example), _) => {
                let count = format!("{unready} of {watched}");
                let waiting = Verdict::working("Canary", format!("{title}: {count} are not ready again yet"));
                Some((waiting, format!("{count} were not ready again within {deadline}, such as {example}")))
            }
            (None, Some(shard)) => Some((
                Verdict::working("Canary", format!("{title}: waiting for the host of shard {shard}")),
                format!("the host of shard {shard} did not serve it within {deadline}: see its log"),
            )),
            (None, None) => None,
        };
        match wait {
            Some((waiting, _)) if began.elapsed() < rules.deadline => return Ok(waiting),
            Some((_, cause)) if self.history.active.is_none() => {
                return Ok(Verdict::stalled("Halted", format!("{title}, and has no version to go back to: {cause}")));
            }
            Some((_, cause)) => {
                self.commit(|history| {
                    history.rollout.iter_mut().for_each(|it| it.enter(Phase::RolledBack, cause.clone()))
                })
                .await?;
            }
            None if soaking && !step.is_waived => {
                return Ok(Verdict::working("Canary", format!("{title}, which are ready and soak")));
            }
            None => {
                let census = Census::take(&self.served, None);
                let next = rules.step_after(step.percent).map(|percent| census.next_step(percent, step));
                self.commit(|history| match (next, &mut history.rollout) {
                    (Some(next), Some(rollout)) => rollout.step = Some(next),
                    _ => history.complete(!census.held.is_empty()),
                })
                .await?;
            }
        }
        // The status must not speak of a version before it serves.
        self.route(spec).await?;
        Ok(self.sum_up().again(Duration::ZERO))
    }
}
