//! Chooses the parents of each step, and watches how they do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use pintle_plan::object::items;
use pintle_plan::text::printable;
use pintle_plan::{Key, Object};
use serde::{Deserialize, Serialize};

use super::share::tag;
use super::{Share, Step};
use crate::health::Health;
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
                // Another operator or another shard has served it, or this host has only just started.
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
        Step { id: rand::random(), percent, share, watched, is_waived: false }
    }
}

fn says_ready(parent: &Object) -> Option<bool> {
    let ready = items(&parent.value()["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready");
    ready.map(|ready| ready["status"] == "True")
}

/// How the parents of a step are doing.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub watched: usize,
    /// Not ready again on the new version.
    pub unready: usize,
    /// One of those, and why.
    pub example: Option<String>,
    /// Some are ready, but not for long enough.
    pub soaking: bool,
}

impl Progress {
    /// Of the shards that this host holds.
    pub fn by_shard(served: &Served, step: &Step, soak: Duration) -> BTreeMap<u8, Self> {
        let (routing, mut shards) = (served.routing(), BTreeMap::<u8, Self>::new());
        let Some(canary) = routing.canary.version() else { return shards };
        for key in canary.parent_keys().filter(|key| step.watched.contains(&tag(key))) {
            let Some(tenure) = routing.tenures.of(&key) else { continue };
            let health = served.health(&key).filter(|health| health.revision == canary.revision);
            // Of another host's parents, the leader could only guess which were ready.
            let is_excused = |health: &Health| routing.tenures.lead().is_none() && health.was_unsound;
            if health.as_ref().is_some_and(|health| health.is_paused || is_excused(health)) {
                continue;
            }
            let is_on_trial = || {
                routing.route(&key).is_some_and(|(version, parent)| {
                    Arc::ptr_eq(version, canary) && canary.selects(&parent) && !parent.object.is_terminating()
                })
            };
            let progress = shards.entry(tenure.shard).or_default();
            match health.and_then(|health| health.sound_since()) {
                Some(since) => progress.soaking |= since.elapsed() < soak,
                None if is_on_trial() => {
                    progress.unready += 1;
                    progress.example.get_or_insert_with(|| {
                        let why = served.report(&key).map(|report| {
                            format!(": {}", [report.reason, report.message].join(": ").trim_end_matches(": "))
                        });
                        printable(&format!("{key}{}", why.unwrap_or_default()), 1024)
                    });
                }
                None => continue,
            }
            progress.watched += 1;
        }
        shards
    }
}

impl std::iter::Sum for Progress {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            watched: sum.watched.saturating_add(part.watched),
            unready: sum.unready.saturating_add(part.unready),
            example: sum.example.or(part.example),
            soaking: sum.soaking || part.soaking,
        })
    }
}
