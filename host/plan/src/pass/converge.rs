//! Calls the plugin and writes, in turn, until an answer leaves nothing to do.

use std::collections::HashSet;
use std::sync::Arc;

use super::assess::{Action, Assessment, Step};
use super::verdict::{Conclusion, Verdict};
use super::{Ending, Pass, Stop};
use crate::answer::{self, Entries, Entry, Summary};
use crate::call::{Call, CallError};
use crate::contract::{Answer, Child, ChildState, Desired, Hook, Millis, Observed, ObservedChild, Pruning, WriteMode};
use crate::identity::Key;
use crate::inventory::Owned;
use crate::marks::sibling_hash;
use crate::memory::content_fingerprint;
use crate::object::{MAX_DEPTH, Object};
use crate::reads::{MAX_READS, Reader, Reads, for_plugin};
use crate::world::World;

/// Calls in a row that may bring a parent no closer to settling.
pub const CALLS_WITHOUT_PROGRESS: u32 = 8;
const MAX_KINDS: usize = 100;

/// Tells a pass that is getting somewhere from one that goes round in circles.
#[derive(Default)]
struct Progress {
    written: HashSet<Key>,
    idle_calls: u32,
}

impl Progress {
    /// A first write to a child is progress, unless the answer has dropped one that it just made:
    /// a plugin that invents a name on every call would otherwise never be stopped.
    fn note<'a>(&mut self, keys: impl Iterator<Item = &'a Key>, is_wanted: impl Fn(&Key) -> bool) {
        let is_steady = self.written.iter().all(is_wanted);
        let before = self.written.len();
        self.written.extend(keys.cloned());
        self.idle_calls = if is_steady && self.written.len() > before { 0 } else { self.idle_calls + 1 };
    }
}

impl<W: World> Pass<'_, W> {
    /// Ends with `None` only if `finalize` says that it is done.
    pub(super) async fn converge(&mut self, hook: Hook) -> Ending {
        self.check_callable()?;
        let (mut listed, mut entries) = (Vec::new(), Entries::default());
        let mut given = self.observed_children(&entries, &[]);
        let mut progress = Progress::default();
        while progress.idle_calls < CALLS_WITHOUT_PROGRESS {
            let called_at = self.world.now();
            let Some(mut desired) = self.call(hook, &given, called_at).await? else { return Ok(None) };
            if desired.children != listed {
                listed = std::mem::take(&mut desired.children);
                entries = self.check_children(&listed).await?;
            }
            let summary =
                Summary::new(&desired, self.kind.role, &self.reads.lock().redactor).map_err(Verdict::refused)?;
            self.record_kinds(&entries).await?;
            self.observe_others(&entries).await?;
            let mut assessed = self.assess(&entries);

            let steps = entries.list.iter().zip(&assessed).filter_map(|(entry, it)| Some((entry, it.step.as_ref()?)));
            let (removals, wave): (Vec<(&Entry, &Step)>, _) =
                steps.partition(|(_, step)| matches!(step.action, Action::Remove));
            let mut touched: Vec<Key> = wave.iter().map(|(entry, _)| entry.key.clone()).collect();
            if !wave.is_empty() {
                self.write_wave(&entries, &wave).await?;
                self.observe_others(&entries).await?;
            } else if self.observed_children(&entries, &assessed) == given {
                let mut doomed = self.prunable(&entries, &assessed, desired.pruning);
                doomed.extend(removals.iter().map(|(entry, _)| entry.key.clone()));
                // One that is on its way out still needs what it came after.
                let is_leaving = |entry: &&Entry| {
                    let is_terminating = self.live(&entry.key).is_some_and(Object::is_terminating);
                    entry.mode == WriteMode::Remove && (is_terminating || self.refused_deletion(&entry.key).is_some())
                };
                doomed.extend(entries.list.iter().filter(is_leaving).map(|entry| entry.key.clone()));
                if !self.delete_in_order(&doomed).await? {
                    self.wake(desired.wake_at, called_at);
                    return self.settle(&entries, &assessed, desired.pruning, summary).await.map(Some);
                }
                touched = doomed;
            }
            if !touched.is_empty() {
                assessed = self.assess(&entries);
            }
            progress.note(touched.iter(), |key| entries.contains(key) || self.children.get(key).is_none());
            given = self.observed_children(&entries, &assessed);
        }
        Err(Verdict::not_settling("children").into())
    }

    fn check_callable(&self) -> Result<(), Stop> {
        if self.parent.object.is_too_deep() {
            let message = format!("it nests more than {MAX_DEPTH} levels deep: flatten it");
            return Err(Verdict::failure("ParentTooDeep", message).into());
        }
        let is_resting =
            |(until, content)| self.world.now() < until && content == content_fingerprint(&self.parent.object);
        if self.memory.resting.is_some_and(is_resting) { Err(Stop::Resting) } else { Ok(()) }
    }

    async fn call(&mut self, hook: Hook, children: &[ObservedChild], now: Millis) -> Result<Option<Desired>, Stop> {
        loop {
            let parent = self.parent.object.clone();
            let config = self.plugin.config.clone();
            let observed =
                Observed { parent: for_plugin(&parent), children: children.to_vec(), config, now, extra: None };
            let imports = Arc::new(Reader {
                plugin: self.plugin.clone(),
                parent,
                children: self.children.clone(),
                view: self.world.view(),
                reads: self.reads.clone(),
            });
            let result = self.world.call(Call { hook, observed, seed: self.world.seed(), imports }).await;
            let clean = |text: &str| self.reads.lock().redactor.plugin_text(text);
            let verdict = match result {
                Ok(Answer::Desired(desired)) => return Ok(Some(desired)),
                Ok(Answer::Done) if hook != Hook::Reconcile => return Ok(None),
                Ok(Answer::Done) => Verdict::failure("InvalidAnswer", "only `finalize` can answer `done`".into()),
                Ok(Answer::Failed(failure)) => {
                    let reason = if answer::is_reason(&failure.reason) { &failure.reason } else { "PluginFailed" };
                    let verdict = if failure.transient { Verdict::setback } else { Verdict::failure };
                    verdict(reason, clean(&failure.message))
                }
                Err(CallError::Fault { kind, message }) => Verdict::failure(kind.reason(), clean(&message)).retried(),
                Err(CallError::Abandoned(_)) if self.reads.lock().is_over_limit() => Verdict::failure(
                    "TooManyReads",
                    format!("the plugin made over {MAX_READS} different reads: use `select` in place of many `get`s"),
                ),
                Err(CallError::Abandoned(_)) => match Reads::catch_up(&self.reads, self.world).await {
                    Ok(()) => continue,
                    Err(refusal) => return Err(self.stop("ReadFailed", "read what the plugin asks for", &refusal)),
                },
            };
            return Err(verdict.into());
        }
    }

    async fn check_children(&mut self, children: &[Child]) -> Result<Entries, Stop> {
        let listed = answer::parse_children(children).map_err(Verdict::refused)?;
        let kinds: HashSet<_> = listed.iter().map(|child| (&child.target.api_version, &child.target.kind)).collect();
        if kinds.len() > MAX_KINDS {
            return Err(Verdict::refused(answer::Flaw::too_large("kinds", kinds.len(), MAX_KINDS)).into());
        }
        let kinds = self.look_up_kinds(&listed).await?;
        let entries = Entries::new(listed, &kinds, self.plugin, &self.parent.object).map_err(Verdict::refused)?;
        let mut reads = self.reads.lock();
        entries.list.iter().for_each(|entry| reads.redactor.note(&entry.body));
        Ok(entries)
    }

    /// In the order of their keys, which does not depend on the answer.
    fn observed_children(&self, entries: &Entries, assessed: &[Assessment]) -> Vec<ObservedChild> {
        let listed =
            entries.list.iter().zip(assessed).map(|(entry, assessment)| {
                (&entry.key, entry.reference(), assessment.state, assessment.message.clone())
            });
        let unlisted = self.unlisted(entries).into_iter().map(|(key, child)| {
            let Assessment { state, message, .. } = self.assess_unlisted(key, child);
            (key, child.object.reference(), state, message)
        });
        let mut all: Vec<_> = listed.chain(unlisted).collect();
        all.sort_by_key(|(key, ..)| *key);
        let observed = all.into_iter().map(|(key, target, state, message)| {
            let child = self.children.get(key);
            let retained = child.is_some_and(|child| child.mark.is_retained());
            ObservedChild { target, state, message, owned: child.is_some(), retained }
        });
        observed.collect()
    }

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
        self.refused_deletion(key).unwrap_or_else(|| {
            let (state, message) = self.judge(&child.resource, &child.object);
            Assessment::new(state, message)
        })
    }

    fn prunable(&self, entries: &Entries, assessed: &[Assessment], pruning: Pruning) -> Vec<Key> {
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
        if is_held || entries.list.iter().zip(assessed).any(is_missing) {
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

    fn wake(&mut self, wake_at: Option<Millis>, called_at: Millis) {
        if let Some(time) = wake_at {
            // A time that had passed before the call would have it called again without pause.
            self.come_back_at(if time > called_at { time } else { called_at + 1000 });
        }
    }

    async fn settle(
        &mut self,
        entries: &Entries,
        assessed: &[Assessment],
        pruning: Pruning,
        summary: Summary,
    ) -> Result<Conclusion, Stop> {
        if self.departure.is_none() {
            self.remark_unlisted(entries).await?;
            let listed =
                entries.list.iter().any(|entry| entry.creates() && self.mark_for(entry, entries).needs_finalizer());
            let live = self.children.iter().any(|(_, child)| child.mark.needs_finalizer());
            self.set_finalizer(self.finalizes() || listed || live).await?;
        }
        Ok(self.sum_up(entries, assessed, pruning, summary))
    }

    /// Children that are held or retained must still be found, and collected if they are to be.
    async fn remark_unlisted(&mut self, entries: &Entries) -> Result<(), Stop> {
        let due = self.unlisted(entries).into_iter().filter(|(_, child)| self.needs_remark(child, &child.mark));
        let due: Vec<(Key, Owned)> = due.map(|(key, child)| (key.clone(), child.clone())).collect();
        for (key, child) in due {
            let attempt = content_fingerprint(&child.object);
            if self.refusal(&key, attempt).is_none() {
                self.confirm_parent().await?;
                let written = self.put_back_marks(&child.resource, &child.mark, &child.object).await;
                let effect = self.effect(&child.resource, &key, written).await;
                self.take_in(&child.resource, &key, attempt, effect)?;
            }
            if let Some(until) = self.refusal(&key, attempt).and_then(|refused| refused.until) {
                self.come_back_at(until);
            }
        }
        Ok(())
    }
}
