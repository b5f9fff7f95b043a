//! Reads and writes of the parent's own metadata.

use serde_json::{Value, json};

use super::body::for_this_version;
use super::{Pass, Stop};
use crate::memory::content_fingerprint;
use crate::object::Object;
use crate::request::{Operation, Refusal};
use crate::world::World;

pub(super) const BEGUN: &str = "begun";
const FINALIZED: &str = "finalized";

impl<W: World> Pass<'_, W> {
    pub(super) fn finalizes(&self) -> bool {
        self.plugin.manifest.finalizes(self.kind)
    }

    pub(super) fn holds_parent(&self) -> bool {
        let is_inherited = |name| self.departure.is_some() && self.inherits(name);
        self.parent.object.has_finalizer(&self.plugin.finalizer()) || self.parent.object.finalizers().any(is_inherited)
    }

    /// A parent that the plugin does not select is still the other operator's.
    fn inherits(&self, finalizer: &str) -> bool {
        self.plugin.inherits(finalizer) && self.kind.selects(&self.parent.object)
    }

    /// Reads past the cache, to be sure that the parent has not been changed, deleted or made anew.
    pub(super) async fn confirm_parent(&self) -> Result<(), Stop> {
        let live = self.world.fetch(&self.parent.resource, &self.children.parent).await;
        let live = live.map_err(|refusal| self.stop("ReadFailed", "read the parent", &refusal))?;
        let known = &self.parent.object;
        let is_same = |live: Object| {
            live.uid() == known.uid()
                && (live.resource_version() == known.resource_version()
                    || content_fingerprint(&live) == content_fingerprint(known))
        };
        if live.is_some_and(is_same) { Ok(()) } else { Err(Stop::Stale) }
    }

    pub(super) async fn set_finalizer(&mut self, wanted: bool) -> Result<(), Stop> {
        if wanted == self.holds_parent() && !self.parent.object.finalizers().any(|name| self.inherits(name)) {
            return Ok(());
        }
        let ours = self.plugin.finalizer();
        let others = self.parent.object.finalizers().filter(|name| *name != ours && !self.inherits(name));
        let finalizers: Vec<&str> = others.chain(wanted.then_some(ours.as_str())).collect();
        let mut metadata = json!({"finalizers": finalizers});
        let record = self.plugin.teardown_annotation();
        if self.parent.object.annotation(&record).is_some() {
            metadata["annotations"] = json!({record: null});
        }
        self.patch_parent(metadata, if wanted { "add the finalizer" } else { "remove the finalizer" }).await
    }

    /// It has the UID, so that a restored copy of the parent is finalized afresh.
    pub(super) fn teardown_record(&self, stage: &str) -> String {
        format!("{}/{stage}", self.parent.object.uid())
    }

    pub(super) fn is_finalized(&self) -> bool {
        self.parent.object.annotation(&self.plugin.teardown_annotation()) == Some(&self.teardown_record(FINALIZED))
    }

    /// Once children are being deleted, `finalize` would take their absence for work to be done.
    pub(super) async fn record_finalized(&mut self) -> Result<(), Stop> {
        let annotations = json!({self.plugin.teardown_annotation(): self.teardown_record(FINALIZED)});
        self.patch_parent(json!({"annotations": annotations}), "record that `finalize` is done").await
    }

    /// For a parent that is selected again halfway through its teardown.
    pub(super) async fn forget_finalized(&mut self) -> Result<(), Stop> {
        let record = self.plugin.teardown_annotation();
        if self.parent.object.annotation(&record).is_none() {
            return Ok(());
        }
        self.patch_parent(json!({"annotations": {record: null}}), "take the parent back").await
    }

    pub(super) async fn patch_parent(&mut self, metadata: Value, what: &str) -> Result<(), Stop> {
        let patch = for_this_version(json!({"metadata": metadata}), &self.parent.object);
        let written = self.write_parent(Operation::Merge { patch, status: false }).await?;
        written.map_err(|refusal| self.stop("ParentWriteFailed", what, &refusal))
    }

    /// The outer error is for a parent that has changed since it was read.
    pub(super) async fn write_parent(&mut self, operation: Operation) -> Result<Result<(), Refusal>, Stop> {
        let (resource, key) = (self.parent.resource.clone(), self.children.parent.clone());
        match self.send(&resource, &key, operation).await {
            Ok(stored) => {
                self.outcome.writes += 1;
                self.learn(&resource, &key, stored);
                Ok(Ok(()))
            }
            Err(refusal) if refusal.is_stale() || refusal.code == 404 => {
                // The next pass then starts from the live parent, however far behind the watch is.
                match self.world.fetch(&resource, &key).await {
                    Ok(Some(live)) if live.resource_version() == self.parent.object.resource_version() => {
                        Ok(Err(refusal))
                    }
                    Ok(_) => Err(Stop::Stale),
                    Err(refusal) => Ok(Err(refusal)),
                }
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}
