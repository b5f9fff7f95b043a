//! Tells `--cascade=orphan` from other deletions after the fact, by the owner references that are left.

use serde_json::json;

use super::{Pass, Stop};
use crate::inventory::Owned;
use crate::world::World;

impl<W: World> Pass<'_, W> {
    /// The garbage collector has cut every child loose. A teardown removes the evidence to the
    /// contrary, so a "no" is kept.
    pub(super) async fn were_children_orphaned(&mut self) -> Result<bool, Stop> {
        let parent = &self.parent.object;
        let record = self.plugin.teardown_annotation();
        let is_recorded = parent.annotation(&record).is_some_and(|value| value.starts_with(parent.uid()));
        let is_known = is_recorded || self.memory.is_cascading || parent.has_finalizer("foregroundDeletion");
        if !is_known && !self.is_any_linked().await? && self.is_any_loose() {
            return Ok(true);
        }
        if self.blind_spot.is_none() {
            self.memory.is_cascading = true;
        }
        if !is_recorded && self.is_any_loose() {
            let begun = self.teardown_record(super::parent::BEGUN);
            self.patch_parent(json!({"annotations": {record: begun}}), "record that the teardown has begun").await?;
        }
        Ok(false)
    }

    /// Each kind has its own watch, and any may be behind, so one child is read live.
    async fn is_any_linked(&mut self) -> Result<bool, Stop> {
        let linked = self.children.iter().filter(|(_, child)| self.is_linked(child));
        let linked: Vec<_> = linked.map(|(key, child)| (child.resource.clone(), key.clone())).collect();
        for (resource, key) in linked {
            self.fetch_children(vec![(resource, key.clone())]).await?;
            if self.children.get(&key).is_some_and(|child| self.is_linked(child)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_linked(&self, Owned { object, mark, .. }: &Owned) -> bool {
        let mut references = object.owner_references().iter();
        mark.is_collected() && references.any(|reference| self.children.is_to_parent(reference, object.namespace()))
    }

    /// A child with another owner proves nothing, since a foreground deletion cuts it loose too.
    fn is_any_loose(&self) -> bool {
        self.children.iter().any(|(_, child)| child.mark.is_collected() && child.object.owner_references().is_empty())
    }
}
