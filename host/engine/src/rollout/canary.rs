//! Chooses the parents of each step, and watches how they do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use pintle_plan::object::items;
use pintle_plan::{Key, Object};

use super::share::tag;
use super::{Share, Step};
use crate::served::Served;
use crate::version::Version;

/// More would not fit in the ledger, and would tell little more.
const MOST_WATCHED: usize = 20_000;

/// The parents that a rollout is about.
pub struct Census {
    /// Each with whether it is ready.
    parents: Vec<(Key, bool)>,
    pub held: Vec<Key>,
}

impl Census {
    /// Counts the parents that `newest` or a version in service selects.
    pub fn take(served: &Served, newest: Option<&Arc<Version>>) -> Self {
        let routing = served.routing();
        let versions: Vec<&Arc<Version>> = routing.versions().chain(newest).collect();
        let keys: BTreeSet<Key> = versions.iter().flat_map(|version| version.parent_keys()).collect();
        let mut census = Self { parents: Vec::new(), held: Vec::new() };
        for key in keys {
            let selected = versions.iter().find_map(|version| version.parent(&key).filter(|it| version.selects(it)));
            let Some(parent) = selected.filter(|parent| routing.scope.includes(&parent.object)) else { continue };
            if routing.scope.holds(&parent.object) {
                census.held.push(key);
                continue;
            }
            let is_ready = match served.health(&key) {
                Some(health) => health.sound_since().is_some(),
                // Another operator has served it, or this host has only just started.
                None => says_ready(&parent.object).unwrap_or(routing.active.is_some()),
            };
            census.parents.push((key, is_ready && !parent.object.is_terminating()));
        }
        census
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.parents.iter().map(|(key, _)| key)
    }

    /// It starts at a parent that changes, and is ready if any such is.
    pub fn first_step(&self, percent: u8, changed: &BTreeSet<Key>) -> Step {
        let start = self.parents.iter().max_by_key(|(key, is_ready)| (changed.contains(key), *is_ready, tag(key)));
        let share = start.map_or_else(Share::whole, |(key, _)| Share::around(key)).widened(percent, self.keys());
        self.step(percent, share, None)
    }

    pub fn next_step(&self, percent: u8, last: &Step) -> Step {
        self.step(percent, last.share.widened(percent, self.keys()), Some(last))
    }

    fn step(&self, percent: u8, share: Share, last: Option<&Step>) -> Step {
        let mut watched = last.filter(|last| !last.is_waived).map(|last| last.watched.clone()).unwrap_or_default();
        let joining = self.parents.iter().filter(|(key, is_ready)| *is_ready && share.includes(key));
        watched.extend(joining.map(|(key, _)| tag(key)).take(MOST_WATCHED.saturating_sub(watched.len())));
        Step { percent, share, watched, is_waived: false }
    }
}

fn says_ready(parent: &Object) -> Option<bool> {
    let ready = items(&parent.value()["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready");
    ready.map(|ready| ready["status"] == "True")
}

/// How the parents of a step are doing.
#[derive(Default)]
pub struct Progress {
    pub watched: usize,
    /// Not ready again on the new version.
    pub unready: Vec<Key>,
    /// Ready, but not for long enough.
    pub soaking: usize,
}

impl Progress {
    pub fn of(served: &Served, step: &Step, soak: Duration) -> Self {
        let (routing, mut progress) = (served.routing(), Self::default());
        let Some(canary) = routing.canary.version() else { return progress };
        for key in canary.parent_keys().filter(|key| step.watched.contains(&tag(key))) {
            let health = served.health(&key).filter(|health| health.revision == canary.revision);
            if health.as_ref().is_some_and(|health| health.is_paused) {
                continue;
            }
            let is_on_trial = || {
                routing.route(&key).is_some_and(|(version, parent)| {
                    Arc::ptr_eq(version, canary) && canary.selects(&parent) && !parent.object.is_terminating()
                })
            };
            match health.and_then(|health| health.sound_since()) {
                Some(since) => progress.soaking += usize::from(since.elapsed() < soak),
                None if is_on_trial() => progress.unready.push(key),
                None => continue,
            }
            progress.watched += 1;
        }
        progress
    }
}
