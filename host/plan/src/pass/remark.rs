//! Looks after the marks and the owner reference of a child that is not being applied.

use std::sync::Arc;

use serde_json::json;

use super::assess::{Action, Assessment, Step};
use super::body::for_this_version;
use super::{Pass, Stop};
use crate::answer::{Entries, Entry};
use crate::contract::WriteMode;
use crate::identity::{Key, Resource};
use crate::inventory::Owned;
use crate::marks::{BUCKET_LABEL, Mark, OWNER_LABEL};
use crate::memory::content_fingerprint;
use crate::object::{Object, section};
use crate::request::{Operation, Refusal};
use crate::world::World;

pub const MARKS_REMOVED: &str = "somebody keeps changing its marks or its owner reference";

impl<W: World> Pass<'_, W> {
    /// Adds the step that sets the marks, if that is due and is not held back.
    pub(super) fn with_remark(
        &self,
        entry: &Entry,
        entries: &Entries,
        resource: &Arc<Resource>,
        assessment: Assessment,
    ) -> Assessment {
        let child = self.children.get(&entry.key).filter(|_| entry.mode != WriteMode::Remove);
        let Some(child) = child.filter(|child| !entry.has_found_intact(&child.object)) else { return assessment };
        let mark = self.mark_meanwhile(entry, entries, child);
        if !self.needs_remark(child, &mark) || self.is_accepted(entry) {
            return assessment;
        }
        let repairs = (mark == child.mark).then(|| MARKS_REMOVED.to_owned());
        let was_remark = self.memory.troubles.get(&entry.key).is_some_and(|trouble| trouble.tried_remark);
        let refused = self.refusal(&entry.key, self.attempt(entry)).filter(|_| was_remark);
        refused.or_else(|| repairs.as_ref().and_then(|_| self.fight(&entry.key, true))).unwrap_or_else(|| {
            let action = Action::Remark(mark, child.object.clone());
            Assessment { step: Some(Step { resource: resource.clone(), action, repairs }), ..assessment }
        })
    }

    /// A child that is to be retained must be safe at once, even if its apply has to wait.
    fn mark_meanwhile(&self, entry: &Entry, entries: &Entries, child: &Owned) -> Mark {
        let mut mark = child.mark.clone();
        if entry.creates() {
            let wanted = self.mark_for(entry, entries);
            (mark.removal, mark.orphan) = (wanted.removal, wanted.orphan);
            if entry.mode == WriteMode::Ensure {
                mark.after = wanted.after;
            }
        }
        mark
    }

    pub(super) fn needs_remark(&self, child: &Owned, mark: &Mark) -> bool {
        let live = &child.object;
        let is_intact = *mark == child.mark
            && live.label(OWNER_LABEL) == Some(&self.children.owner)
            && live.label(BUCKET_LABEL) == Some(&self.children.bucket)
            && (!mark.is_collected() || self.refers_to_parent(live))
            && self.without_wrong_references(live, mark).is_none();
        !is_intact && !live.is_terminating() && self.departure.is_none()
    }

    /// Children that are held or retained must still be found, and collected if they are to be.
    pub(super) async fn remark_unlisted(&mut self, entries: &Entries) -> Result<(), Stop> {
        let due = self.unlisted(entries).into_iter().filter(|(_, child)| self.needs_remark(child, &child.mark));
        let due: Vec<(Key, Owned)> = due.map(|(key, child)| (key.clone(), child.clone())).collect();
        for (key, child) in due {
            let attempt = content_fingerprint(&child.object);
            if self.refusal(&key, attempt).is_none() && self.fight(&key, true).is_none() {
                self.confirm_parent().await?;
                let written = self.put_back_marks(&child.resource, &child.mark, &child.object).await;
                let effect = self.effect(&child.resource, &key, written).await;
                if self.take_in(&child.resource, &key, attempt, effect)? {
                    self.memory.trouble(&key).fight.note_repair(self.world.now(), MARKS_REMOVED.into());
                }
            }
            if let Some(until) = self.refusal(&key, attempt).and_then(|refused| refused.until) {
                self.come_back_at(until);
            }
        }
        Ok(())
    }

    pub(super) async fn put_back_marks(
        &self,
        resource: &Arc<Resource>,
        mark: &Mark,
        live: &Object,
    ) -> Result<Option<Object>, Refusal> {
        let mut references =
            self.without_wrong_references(live, mark).unwrap_or_else(|| live.owner_references().to_vec());
        if mark.is_collected() && !self.refers_to_parent(live) {
            references.push(self.parent.object.controller_reference());
        }
        let mut patch = json!({"metadata": {"ownerReferences": references}});
        self.put_marks(section(&mut patch, "metadata"), mark);
        self.send(resource, &live.key(), Operation::Merge { patch: for_this_version(patch, live), status: false }).await
    }
}
