//! Deletes children, each only after those that depend on it are gone.

use std::collections::HashSet;

use super::assess::Assessment;
use super::write::Effect;
use super::{Pass, Stop, side_by_side};
use crate::identity::Key;
use crate::inventory::Owned;
use crate::marks;
use crate::memory::fingerprint;
use crate::request::{Operation, Refusal};
use crate::world::World;

/// How often one pass tries to delete a child that keeps changing under it.
const ROUNDS_WITHOUT_PROGRESS: usize = 4;

impl<W: World> Pass<'_, W> {
    /// Goes as far as it can without waiting. Returns whether it tried anything.
    pub(super) async fn delete_in_order(&mut self, doomed: &[Key]) -> Result<bool, Stop> {
        // The decision was made on these marks. If a child turns out to have others, it is spared.
        let judged: Vec<(Key, Owned)> =
            doomed.iter().filter_map(|key| Some((key.clone(), self.children.get(key)?.clone()))).collect();
        let (mut tried, mut idle) = (false, 0);
        while idle < ROUNDS_WITHOUT_PROGRESS {
            let is_as_judged =
                |then: &Owned, now: &Owned| then.mark == now.mark && then.object.uid() == now.object.uid();
            let left =
                judged.iter().filter(|(key, then)| self.children.get(key).is_some_and(|now| is_as_judged(then, now)));
            let wave = self.deletable(left.map(|(key, _)| key).collect());
            if wave.is_empty() {
                return Ok(tried);
            }
            if !std::mem::replace(&mut tried, true) {
                self.confirm_parent().await?;
            }
            idle = if self.delete_all(&wave).await? { 0 } else { idle + 1 };
        }
        self.come_back_at(self.world.now() + 1000);
        Ok(tried)
    }

    fn deletable(&self, doomed: Vec<&Key>) -> Vec<Key> {
        let doomed: Vec<(&Key, &Owned)> =
            doomed.into_iter().filter_map(|key| Some((key, self.children.get(key)?))).collect();
        let needed: HashSet<&str> =
            doomed.iter().flat_map(|(_, child)| &child.mark.after).map(String::as_str).collect();
        let is_free = |key: &Key| needed.is_empty() || !needed.contains(marks::sibling_hash(key).as_str());
        // Marks that were written by different answers can form a cycle.
        let is_cycle = !doomed.iter().any(|(key, child)| is_free(key) || child.object.is_terminating());
        let due = doomed.iter().filter(|(key, child)| {
            (is_cycle || is_free(key)) && !child.object.is_terminating() && self.refused_deletion(key).is_none()
        });
        due.map(|(key, _)| (*key).clone()).collect()
    }

    /// Returns whether any was deleted.
    pub(super) async fn delete_all(&mut self, wave: &[Key]) -> Result<bool, Stop> {
        let wave: Vec<(&Key, Owned)> =
            wave.iter().filter_map(|key| Some((key, self.children.get(key)?.clone()))).collect();
        let requests = wave.iter().map(|(key, child)| self.delete(key, child)).collect();
        let results = side_by_side(requests).await;
        let mut deleted = false;
        for ((key, child), result) in wave.iter().zip(results) {
            deleted |= self.take_in(&child.resource, key, deletion_attempt(child), result)?;
        }
        self.reads.lock().refresh();
        Ok(deleted)
    }

    async fn delete(&self, key: &Key, child: &Owned) -> Result<Effect, Refusal> {
        let delete = Operation::Delete {
            uid: child.object.uid().to_owned(),
            resource_version: child.object.resource_version().to_owned(),
            orphan: child.mark.orphan,
        };
        let written = self.send(&child.resource, key, delete).await;
        self.effect(&child.resource, key, written).await
    }

    /// Whether a deletion has been refused in a way that may pass.
    pub(super) fn may_yet_be_deleted(&self, key: &Key) -> bool {
        self.refused_deletion(key).is_some() && !self.is_refused_for_good(key)
    }

    pub(super) fn is_refused_for_good(&self, key: &Key) -> bool {
        self.memory.troubles.get(key).and_then(|trouble| trouble.refused.as_ref()).is_some_and(|it| it.is_final)
    }

    pub(super) fn refused_deletion(&self, key: &Key) -> Option<Assessment> {
        self.refusal(key, deletion_attempt(self.children.get(key)?))
    }
}

fn deletion_attempt(child: &Owned) -> u64 {
    fingerprint(("delete", child.object.uid()))
}
