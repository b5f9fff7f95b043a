//! Ends a pass: events, then the status, then what to remember and when to come back.

use serde_json::{Map, Value, json};

use super::body::for_this_version;
use super::converge::CALLS_WITHOUT_PROGRESS;
use super::verdict::{Conclusion, NOT_SETTLING, Verdict};
use super::{Ending, Pass, Stop};
use crate::contract::{Event, Hook, LogLevel, Millis};
use crate::memory::{Told, back_off, content_fingerprint, fingerprint};
use crate::report::{ChildReport, Report, Standing};
use crate::request::Operation;
use crate::world::World;

/// How often in a row a failure may change its words before it has to wait.
const FREE_REWORDINGS: u32 = 2;

impl<W: World> Pass<'_, W> {
    pub(super) async fn conclude(&mut self, ending: Ending) {
        let published = match ending {
            Ok(None) => Ok(()),
            Ok(Some(conclusion)) => self.publish(conclusion).await,
            Err(stop) => Err(stop),
        };
        let published = match published {
            Err(Stop::Failed(verdict)) => self.publish_failure(verdict).await,
            other => other,
        };
        let now = self.world.now();
        match published {
            Err(Stop::Stale) => self.come_back_at(now),
            Err(Stop::Resting) => self.come_back_at(self.memory.resting.map_or(now, |(until, _)| until)),
            Err(Stop::Interrupted) => self.come_back_at(now + 2000),
            Ok(()) | Err(Stop::Deferred | Stop::Failed(_)) => {}
        }
        self.remember_children();
    }

    /// If even the failure cannot be written to the status, its event and the report still tell it.
    async fn publish_failure(&mut self, verdict: Verdict) -> Result<(), Stop> {
        let conclusion = self.conclusion(verdict);
        self.outcome.report = Some(self.report(&conclusion));
        let published = self.publish(conclusion).await;
        if matches!(published, Err(Stop::Failed(_))) {
            self.back_off(0);
        }
        published
    }

    async fn publish(&mut self, mut conclusion: Conclusion) -> Result<(), Stop> {
        let is_restless = conclusion.verdict.reason == NOT_SETTLING;
        if conclusion.verdict.failed {
            self.steady_words(&mut conclusion.verdict);
        }
        let status = self.changed_status(&conclusion);
        if conclusion.summary.is_some() {
            self.check_status_settles(status.is_some())?;
        }
        self.record_events(&conclusion, status.is_some()).await;
        let mut is_quiet = true;
        if let Some(status) = status {
            self.write_status(status).await?;
            is_quiet = self.is_confirmed(&conclusion).await;
            if is_quiet {
                self.memory.status_streak = (0, 0);
                self.outcome.echoes.extend(self.parent.object.stamp());
            } else {
                self.come_back_at(self.world.now());
            }
        }
        if let Some(least) = conclusion.verdict.retry {
            let until = self.back_off(least);
            if is_restless {
                self.memory.resting = Some((until, content_fingerprint(&self.parent.object)));
            }
        } else if is_quiet {
            self.memory.failures = 0;
        }
        if !conclusion.verdict.failed {
            self.memory.last_failure = None;
        }
        self.outcome.report = Some(self.report(&conclusion));
        Ok(())
    }

    /// The plugin may be waiting to read its status back. If that changes nothing, it saves a whole pass.
    async fn is_confirmed(&mut self, conclusion: &Conclusion) -> bool {
        let Some((given, answer)) = self.settled_on.take().filter(|_| !conclusion.verdict.failed) else { return false };
        self.reads.lock().refresh();
        let again = self.call(Hook::Reconcile, &given, self.world.now()).await;
        again.is_ok_and(|again| again == Some(answer)) && self.changed_status(conclusion).is_none()
    }

    /// New words are a new status and a new event, and a new status causes another pass. So a failure
    /// that quotes the time, or a request's ID, keeps its old words for longer and longer.
    fn steady_words(&mut self, verdict: &mut Verdict) {
        let (now, content) = (self.world.now(), content_fingerprint(&self.parent.object));
        let words = (verdict.standing, verdict.reason.clone(), verdict.message.clone());
        let changes = match self.memory.last_failure.as_deref().filter(|told| told.content == content) {
            Some(told) if told.words == words => return,
            Some(told) if now < told.until => {
                (verdict.standing, verdict.reason, verdict.message) = told.words.clone();
                return self.come_back_at(told.until);
            }
            Some(told) => told.changes.saturating_add(1),
            None => 0,
        };
        let wait = changes.checked_sub(FREE_REWORDINGS).map_or(0, |excess| back_off(2000, excess, 600_000));
        self.memory.last_failure = Some(Box::new(Told { content, words, changes, until: now + wait }));
    }

    fn back_off(&mut self, least: Millis) -> Millis {
        let until = self.world.now().saturating_add(back_off(1000, self.memory.failures, 60_000).max(least));
        self.memory.failures = self.memory.failures.saturating_add(1);
        self.come_back_at(until);
        until
    }

    /// Every new status causes a pass, so one that always differs would be written without end.
    fn check_status_settles(&mut self, is_changing: bool) -> Result<(), Stop> {
        if !is_changing {
            self.memory.status_streak = (0, 0);
            return Ok(());
        }
        let children: Vec<&str> = self.children.iter().map(|(_, child)| child.object.resource_version()).collect();
        let inputs = fingerprint((content_fingerprint(&self.parent.object), children, self.reads.lock().fingerprint()));
        let (streak, earlier_inputs) = self.memory.status_streak;
        let streak = if inputs == earlier_inputs { streak } else { 0 };
        if streak >= CALLS_WITHOUT_PROGRESS {
            self.memory.status_streak = (0, 0);
            return Err(Verdict::not_settling("status").into());
        }
        // Only a write that went through counts, and `write_status` adds it.
        self.memory.status_streak = (streak, inputs);
        Ok(())
    }

    pub(super) async fn write_status(&mut self, status: Map<String, Value>) -> Result<(), Stop> {
        let parent = &self.parent.object;
        let mut body =
            json!({"apiVersion": parent.api_version(), "kind": parent.kind(), "metadata": {"name": parent.name()}});
        if !status.is_empty() {
            body["status"] = status.clone().into();
        }
        let body = for_this_version(body, parent);
        if let Err(refusal) = self.write_parent(Operation::Apply { body, status: true }).await? {
            if refusal.faults_the_body() {
                let message = format!("the status does not fit the CRD: {}", self.quote(&refusal));
                return Err(Verdict::failure("StatusRefused", message).retried().into());
            }
            // Reporting this in the status would only fail in the same way.
            self.world.view().log(LogLevel::Warn, &format!("cannot write the status: {}", self.quote(&refusal)));
            self.back_off(refusal.least_wait());
            return Err(Stop::Deferred);
        }
        self.memory.status_streak.0 += 1;
        let is_stored_as_sent = self.applied_status().unwrap_or_default() == status;
        self.memory.accepted_status = (!is_stored_as_sent).then(|| self.status_attempt(&status));
        Ok(())
    }

    async fn record_events(&mut self, conclusion: &Conclusion, status_changes: bool) {
        let events = conclusion.summary.iter().flat_map(|summary| &summary.events);
        if (status_changes || !self.changes.is_empty()) && events.clone().next().is_some() {
            // A pass that is repeated after a crash starts from the same stored status.
            let stored = self.parent.object.value()["status"].to_string();
            let occasion = if status_changes { stored } else { self.changes.join(",") };
            for event in events {
                self.record(event, &occasion).await;
            }
        }
        let Some(warning) = self.warning(conclusion) else {
            self.memory.last_warning = None;
            return;
        };
        let occasion = self.parent.object.generation().unwrap_or_default().to_string();
        let told = Some(fingerprint((&warning.reason, &warning.message, &occasion)));
        if self.memory.last_warning != told && self.record(&warning, &occasion).await {
            self.memory.last_warning = told;
        }
    }

    /// The host's own event, which is all that a decorator's parent gets to hear of a problem.
    fn warning(&self, Conclusion { verdict, children, .. }: &Conclusion) -> Option<Event> {
        let event = |warning, reason: &str, message| Some(Event { warning, reason: reason.into(), message });
        if verdict.failed || verdict.standing == Standing::Paused {
            return event(verdict.failed, &verdict.reason, verdict.message.clone());
        }
        let troubled =
            children.iter().filter(|child| child.is_in_trouble() && (child.write.is_some() || child.matters()));
        let troubled: Vec<_> = troubled.cloned().map(|child| ChildReport { best_effort: false, ..child }).collect();
        let Verdict { reason, message, .. } = Some(self.weigh(&troubled)).filter(|_| !troubled.is_empty())?;
        event(true, &reason, message)
    }

    fn report(&self, Conclusion { verdict, summary, children }: &Conclusion) -> Report {
        let (mut standing, mut reason, mut message) = (verdict.standing, &verdict.reason, &verdict.message);
        let speaks_for_itself = !verdict.failed && self.departure.is_none();
        if let Some(ready) = summary.as_ref().and_then(|summary| summary.ready()).filter(|_| speaks_for_itself) {
            standing = match (ready.status, standing) {
                (Some(true), _) => Standing::Ready,
                (_, Standing::Stalled) => Standing::Stalled,
                _ => Standing::Reconciling,
            };
            (reason, message) = (&ready.reason, &ready.message);
        }
        Report {
            plugin: self.plugin.id.clone(),
            parent: self.children.parent.clone(),
            standing,
            reason: reason.clone(),
            message: message.clone(),
            failed: verdict.failed,
            children: children.clone(),
        }
    }
}
