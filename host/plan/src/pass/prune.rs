//! Decides which children a settled answer has deleted.

use std::collections::HashSet;

use super::assess::{Action, Assessment};
use super::verdict::Verdict;
use super::{POLL, Pass, Stop};
use crate::answer::{Entries, Entry};
use crate::contract::{ChildState, Pruning, WriteMode};
use crate::identity::Key;
use crate::inventory::Owned;
use crate::marks::sibling_hash;
use crate::object::Object;
use crate::report::Standing;
use crate::world::World;

impl<W: World> Pass<'_, W> {
    /// The children that the answer does not list, under any name for their kind.
    pub(super) fn unlisted(&self, entries: &Entries) -> Vec<(&Key, &Owned)> {
        let listed: HashSet<&str> =
            entries.list.iter().filter_map(|entry| Some(self.live(&entry.key)?.uid())).collect();
        // A kind that could not be looked up may be cluster-scoped, and then has another key.
        let unresolved = entries.list.iter().filter(|entry| entry.resource.is_err()).map(|entry| &entry.key);
        let unresolved: HashSet<Key> = unresolved.map(|key| Key { namespace: String::new(), ..key.clone() }).collect();
        self.children
            .iter()
            .filter(|(key, child)| !listed.contains(child.object.uid()) && !unresolved.contains(key))
            .collect()
    }

    pub(super) fn assess_unlisted(&self, key: &Key, child: &Owned) -> Assessment {
        let fight = || self.fight(key, true).filter(|_| self.needs_remark(child, &child.mark));
        self.refused_deletion(key).or_else(fight).unwrap_or_else(|| {
            let (state, message) = self.judge(&child.resource, &child.object);
            Assessment::new(state, message)
        })
    }

    pub(super) fn due_for_deletion(&self, entries: &Entries, assessed: &[Assessment], pruning: Pruning) -> Vec<Key> {
        // A child that cannot be seen may have to go before the others.
        let mut doomed = if self.blind_spot.is_none() { self.prunable(entries, assessed, pruning) } else { Vec::new() };
        let is_removed = |(entry, assessment): &(&Entry, &Assessment)| {
            let is_due = assessment.step.as_ref().is_some_and(|step| matches!(step.action, Action::Remove));
            // One that is on its way out still needs what it came after.
            let is_terminating = self.live(&entry.key).is_some_and(Object::is_terminating);
            entry.mode == WriteMode::Remove && (is_due || is_terminating || self.refused_deletion(&entry.key).is_some())
        };
        doomed.extend(entries.list.iter().zip(assessed).filter(is_removed).map(|(entry, _)| entry.key.clone()));
        doomed
    }

    pub(super) fn prunable(&self, entries: &Entries, assessed: &[Assessment], pruning: Pruning) -> Vec<Key> {
        let is_missing = |(entry, assessment): (&Entry, &Assessment)| {
            !entry.best_effort
                && !matches!(entry.mode, WriteMode::Keep | WriteMode::Remove)
                && !assessment.state.is_written()
        };
        let is_held = match pruning {
            Pruning::Hold => true,
            Pruning::Unlisted => entries.list.is_empty(),
            Pruning::AllowEmpty => false,
        };
        // What `finalize` leaves out goes once it is done, and it may need those children until then.
        if is_held || self.departure.is_some() || entries.list.iter().zip(assessed).any(is_missing) {
            return Vec::new();
        }
        let unlisted = self.unlisted(entries).into_iter().filter(|(_, child)| !child.mark.is_retained());
        let prunable: Vec<Key> = unlisted.map(|(key, _)| key.clone()).collect();
        // A removal that waits for its turn still goes before what it came after.
        let waiting = entries.list.iter().zip(assessed).filter(|(entry, assessment)| {
            entry.mode == WriteMode::Remove && !entry.best_effort && assessment.state == ChildState::Waiting
        });
        let needed: HashSet<&String> =
            waiting.filter_map(|(entry, _)| self.children.get(&entry.key)).flat_map(|it| &it.mark.after).collect();
        if prunable.iter().any(|key| needed.contains(&sibling_hash(key))) { Vec::new() } else { prunable }
    }

    /// For a parent that has something to prune or to release, in case a failed list holds that back.
    pub(super) fn say_what_is_unseen(&mut self, verdict: &mut Verdict) {
        let Err(Stop::Failed(Verdict { reason, message, .. })) = self.check_sees_all() else { return };
        self.come_back_at(self.world.now() + POLL);
        if verdict.standing == Standing::Ready {
            *verdict = Verdict::new(Standing::Reconciling, &reason, &format!("pruning waits: {message}"));
        }
    }
}
