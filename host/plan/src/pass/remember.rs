//! Decides what a pass leaves in the parent's memory.

use std::collections::{BTreeMap, HashSet};

use super::Pass;
use crate::identity::Key;
use crate::memory::Trouble;
use crate::report::Standing;
use crate::world::World;

impl<W: World> Pass<'_, W> {
    pub(super) fn remember_children(&mut self) {
        let answered =
            self.outcome.report.as_ref().filter(|report| !report.failed && report.standing != Standing::Paused);
        if let Some(report) = answered {
            let present: HashSet<&Key> = report.children.iter().map(|child| &child.key).collect();
            self.memory.troubles.retain(|key, _| present.contains(key));
            // A child that was deleted and is not back yet stays known while it is listed.
            self.remembered.retain(|key, _| present.contains(key));
            for key in present {
                let is_foreign = self.others.get(key).is_some_and(Option::is_some);
                if is_foreign || self.memory.troubles.contains_key(key) {
                    self.memory.trouble(key).is_foreign = is_foreign;
                }
            }
        } else if self.departure.is_some() {
            self.remembered.clear();
        }
        let now = self.world.now();
        self.memory.troubles.retain(|_, trouble| {
            trouble.fight.forget_if_over(now);
            *trouble != Trouble::default()
        });
        if self.memory.troubles.is_empty() {
            // An emptied map keeps a node of nearly 3 KiB.
            self.memory.troubles = BTreeMap::new();
        }
        if self.has_observed {
            let mut known = std::mem::take(&mut self.remembered);
            known.retain(|key, _| self.others.get(key).is_none_or(Option::is_none));
            // One that we are deleting will not be missed.
            let live = self.children.iter().filter(|(_, child)| !child.object.is_terminating());
            known.extend(live.map(|(key, child)| (key.clone(), child.resource.clone())));
            self.memory.keep_children(known.into_iter());
        }
    }
}
