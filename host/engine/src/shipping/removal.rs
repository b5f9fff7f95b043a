//! A plugin whose resource is being deleted: its children stay, and no parent is left stuck.

use std::time::Duration;

use pintle_plan::identity::NAMESPACES;
use pintle_plan::identity::kind_title;
use pintle_plan::plugin::SKIP_FINALIZE;
use pintle_plan::request::{Operation, Refusal};
use pintle_plan::selector::Selector;
use pintle_plan::text::printable;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Plugin};
use serde_json::json;
use tokio::time::Instant;

use super::controller::Controller;
use super::verdict::{Judged, Verdict};
use crate::api::{self, FINALIZER, Phase, RELEASED};
use crate::belongings::own_write;
use crate::error::{Error, persist_briefly};
use crate::handover::Handover;
use crate::rollout::History;

const UNHOLD: &str = "take the plugin's finalizer off its parents";

impl Controller {
    pub(super) async fn remove(&mut self, resource: &Object) -> Judged {
        let is_forced = resource.is_flagged(SKIP_FINALIZE);
        let is_tenants = self.served.tenant.is_some();
        // A namespace that is being deleted loses its role bindings first.
        let is_evicted = is_tenants && self.is_namespace_terminating(resource).await?;
        if !is_forced && !is_evicted && !resource.is_flagged(RELEASED) && resource.has_finalizer(FINALIZER) {
            // The parents that are waited for need their plugin. If it cannot serve, they are still named.
            self.commit(History::abort_canary).await?;
            if let Ok((spec, _)) = self.read_spec(resource) {
                let _ = self.serve(resource, &spec).await;
            }
            let began = Instant::now();
            if let needy @ [first, ..] = self.parents_in_need().await?.as_slice() {
                let message = format!(
                    "{} parent(s) still need its teardown, such as {first}: delete them, run `pintle release {}`, \
                     or set the annotation {SKIP_FINALIZE}=true on this {}",
                    needy.len(),
                    self.served.id,
                    resource.kind()
                );
                // Counting many parents takes a while, and the wait can be long.
                return Ok(
                    Verdict::working("DeletionWaits", message).again(Duration::from_secs(1) + began.elapsed() * 10)
                );
            }
        }
        self.stop_everywhere(resource).await?;
        let mut unheld = self.handover().unhold_parents().await;
        if is_evicted && unheld.as_ref().is_err_and(Refusal::is_final) {
            unheld = Handover { cluster: &self.shared.host.cluster, ..self.handover() }.unhold_parents().await;
        }
        match unheld {
            Err(refusal) if (is_forced || is_tenants) && refusal.is_final() => {
                let cause = printable(&refusal.message, 1024);
                let finalizer = self.handover().plugin.finalizer();
                let fix = if is_tenants { "remove it from any that has it" } else { "run `pintle release`" };
                tracing::warn!(
                    plugin = &*self.served.id,
                    finalizer,
                    cause,
                    "leaving its finalizer on the parents: {fix}"
                );
            }
            unheld => drop(unheld.map_err(|refusal| Verdict::refused(UNHOLD, &refusal))?),
        }
        self.commit(|history| *history = History { kept: history.kept.clone(), ..History::default() }).await?;
        self.tidy(None).await?;
        if self.shared.host.webhook.is_some() {
            self.registration.update(&self.served).await?;
        }
        self.set_finalizer(resource, false).await?;
        Ok(Verdict::working("Deleting", "its children keep running"))
    }

    async fn is_namespace_terminating(&self, resource: &Object) -> Judged<bool> {
        let namespaces = NAMESPACES.clone();
        let found = self.shared.host.cluster.fetch(&namespaces, &namespaces.key("", resource.namespace())).await;
        Ok(found
            .map_err(|refusal| Verdict::refused("read its namespace", &refusal))?
            .is_none_or(|it| it.is_terminating()))
    }

    /// A rollout can end with no version for a kind, whose parents could then never be deleted.
    pub(super) async fn unhold_unserved(&mut self) -> Judged<()> {
        let routing = self.served.routing();
        let phase = self.history.rollout.as_ref().map(|rollout| rollout.phase);
        let has_ended = matches!(phase, Some(Phase::Complete | Phase::RolledBack | Phase::Aborted));
        if !has_ended || routing.versions().count() < self.history.in_service().count() {
            self.unheld.clear();
            return Ok(());
        }
        let failed = |refusal| Verdict::refused(UNHOLD, &refusal);
        let mut unserved = self.handover().parent_kinds().await.map_err(failed)?;
        unserved.retain(|kind| {
            routing.versions().all(|version| version.plugin.manifest.parent_kind(&kind.key("", "")).is_none())
        });
        if unserved != self.unheld {
            if !unserved.is_empty() && !self.are_all_in_step().await? {
                return Err(Verdict::working("Waiting", "another host has yet to take up the change").retried());
            }
            match self.handover().unhold(unserved.clone()).await {
                // The rights to a kind that is no longer served may be gone, and the rest goes on without.
                Err(refusal) if !refusal.is_final() => return Err(failed(refusal)),
                _ => self.unheld = unserved,
            }
        }
        Ok(())
    }

    fn handover(&self) -> Handover<'_> {
        Handover {
            cluster: &self.served.cluster,
            permit: &self.shared.permit,
            ledger: &self.served.children.ledger,
            plugin: Plugin::named(&self.served.id),
            namespace: self.served.namespace.clone(),
        }
    }

    /// Those that the plugin finalizes, and any whose teardown has begun.
    async fn parents_in_need(&self) -> Judged<Vec<Key>> {
        let handover = self.handover();
        let kinds =
            handover.parent_kinds().await.map_err(|refusal| Verdict::refused("find the parents' kinds", &refusal))?;
        let mut needy = Vec::new();
        for resource in kinds {
            let kind = kind_title(resource.group(), &resource.kind);
            let is_finalized = self.history.in_service().any(|build| build.finalizes.contains(&kind));
            let selection = Selection { resource, namespace: handover.namespace.clone(), labels: Selector::default() };
            let watch = handover.cluster.watch_changes(selection, |_| {});
            match persist_briefly("list the parents", || watch.synced()).await {
                // It could not tear them down either.
                Err(Error::TenantForbidden { .. }) => continue,
                listed => listed?,
            }
            for (namespace, name) in watch.names() {
                let parent = watch.get(&namespace, &name).filter(|it| it.has_finalizer(&handover.plugin.finalizer()));
                needy.extend(parent.filter(|it| is_finalized || it.is_terminating()).map(|it| it.key()));
            }
        }
        Ok(needy)
    }

    pub(super) async fn set_finalizer(&self, resource: &Object, wanted: bool) -> Judged<()> {
        if resource.has_finalizer(FINALIZER) == wanted {
            return Ok(());
        }
        let others = resource.finalizers().filter(|name| *name != FINALIZER);
        let finalizers: Vec<&str> = others.chain(wanted.then_some(FINALIZER)).collect();
        let metadata = json!({"finalizers": finalizers, "resourceVersion": resource.resource_version()});
        let operation = Operation::Merge { patch: json!({"metadata": metadata}), status: false };
        let write = own_write(&api::locate(&self.served.id).0, resource.key(), operation);
        let written = self.shared.host.cluster.write(&write, &self.shared.permit).await;
        written.map(drop).map_err(|refusal| Verdict::refused("change its own finalizer", &refusal))
    }
}
