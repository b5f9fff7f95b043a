//! Tells where a plugin's resource stands: in its status, in an event and in the log.

use pintle_plan::contract::Event;
use pintle_plan::events::{self, Notice};
use pintle_plan::report::Standing;
use pintle_plan::request::Operation;
use pintle_plan::text::printable;
use pintle_plan::{Object, timestamp};
use serde_json::json;

use super::controller::Controller;
use super::verdict::{FETCHING, Verdict};
use crate::api::{self, Condition, Phase, RolloutStatus, Status};
use crate::belongings::own_write;
use crate::clock;
use crate::host::MANAGER;

impl Controller {
    /// Returns the verdict, with a retry if the status could not be written.
    pub(super) async fn publish(&self, looked_at: &Object, verdict: Verdict) -> Verdict {
        let (cluster, permit, plugin) = (&self.shared.host.cluster, &self.shared.permit, &*self.served.id);
        let Some(resource) = self.shared.catalog.get(plugin).filter(|now| now.uid() == looked_at.uid()) else {
            return verdict;
        };
        let stored = Status::of(&resource);
        if self.is_another_hosts(&resource) {
            return verdict;
        }
        let status = self.status(looked_at, &stored, &verdict);
        // After a restart the source is fetched again, which is no news.
        if status == stored || (verdict.reason == FETCHING && stored.observed_generation == looked_at.generation()) {
            return verdict;
        }
        if headline(&status) != headline(&stored) {
            let Verdict { reason, message, .. } = &verdict;
            let event = Event {
                warning: verdict.standing == Standing::Stalled,
                reason: (*reason).into(),
                message: message.clone(),
            };
            match event.warning {
                true => tracing::warn!(plugin, reason, "{message}"),
                false => tracing::info!(plugin, reason, "{message}"),
            }
            let notice =
                Notice { source: MANAGER, about: &resource, event: &event, occasion: &json!(stored).to_string() };
            // The status tells the same, should this fail.
            let _ = cluster.write(&notice.write(events::subject(&resource), clock::now(), false), permit).await;
        }
        let metadata = json!({"name": resource.name(), "uid": resource.uid()});
        let body = json!({"apiVersion": resource.api_version(), "kind": resource.kind(), "metadata": metadata, "status": status});
        let operation = Operation::Apply { body, status: true };
        let write = own_write(&api::locate(plugin).0, resource.key(), operation);
        let Err(refusal) = cluster.write(&write, permit).await else { return verdict };
        tracing::warn!(plugin, cause = printable(&refusal.message, 1024), "cannot write its status");
        verdict.retried()
    }

    fn status(&self, resource: &Object, stored: &Status, verdict: &Verdict) -> Status {
        let condition = |r#type: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            let unchanged = stored.condition(r#type).filter(|stored| stored.status == status);
            let has_words = r#type == "Ready" || (holds && r#type != "Serving");
            Condition {
                r#type: r#type.into(),
                status: status.into(),
                reason: if r#type == "Serving" && holds { "Serving" } else { verdict.reason }.into(),
                message: if has_words { verdict.message.clone() } else { String::new() },
                last_transition_time: unchanged
                    .map_or_else(|| timestamp(clock::now()), |it| it.last_transition_time.clone()),
                observed_generation: resource.generation(),
            }
        };
        let conditions = vec![
            condition("Ready", verdict.standing == Standing::Ready),
            condition("Reconciling", verdict.standing == Standing::Reconciling),
            condition("Stalled", verdict.standing == Standing::Stalled),
            condition("Serving", self.served.is_active() && self.served.routing().versions().next().is_some()),
        ];
        let (observed_generation, history) = (resource.generation(), &self.history);
        let host_namespace = Some(self.shared.host.home.clone());
        if !self.has_read_ledger() {
            return Status { observed_generation, host_namespace, conditions, ..stored.clone() };
        }
        let rollout = history.rollout.as_ref().map(|rollout| RolloutStatus {
            digest: rollout.build.digest.clone(),
            version: printable(&rollout.build.version, 64),
            revision: rollout.build.revision(),
            phase: rollout.phase,
            percent: rollout
                .step
                .as_ref()
                .map_or(if rollout.phase == Phase::Complete { 100 } else { 0 }, |step| step.percent),
            preview: rollout.preview.clone(),
            command: history.command.clone(),
        });
        Status {
            observed_generation,
            host_namespace,
            source_digest: self.source_digest.clone().or(stored.source_digest.clone()),
            active_digest: history.active.as_ref().map(|build| build.digest.clone()),
            active_version: history.active.as_ref().map(|build| printable(&build.version, 64)),
            held_digest: history.held.as_ref().map(|build| build.digest.clone()),
            owns: self.shared.claims.of(&self.served.id),
            rollout,
            policy: self.policy_status(stored),
            conditions,
        }
    }
}

/// A change to this is worth an event.
fn headline(status: &Status) -> (Option<&str>, Option<(&str, u8)>) {
    let rollout = status.rollout.as_ref().map(|rollout| (rollout.revision.as_str(), rollout.percent));
    (status.condition("Ready").map(|ready| ready.reason.as_str()), rollout)
}
