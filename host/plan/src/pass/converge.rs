//! Calls the plugin and writes, in turn, until an answer leaves nothing to do.

use std::collections::HashSet;

use super::assess::{Action, Assessment, Step};
use super::verdict::{Conclusion, Verdict};
use super::{Ending, Pass, Stop};
use crate::answer::{self, Entries, Entry, Summary};
use crate::contract::{Child, Desired, Hook, Millis, ObservedChild, Pruning};
use crate::identity::Key;
use crate::memory::content_fingerprint;
use crate::object::MAX_DEPTH;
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
            let is_new = desired.children != listed;
            if is_new {
                listed = std::mem::take(&mut desired.children);
                entries = self.check_children(&listed).await?;
            }
            let summary =
                Summary::new(&desired, self.kind.role, &self.reads.lock().redactor).map_err(Verdict::refused)?;
            if is_new || !self.unavailable.is_empty() {
                self.record_kinds(&entries).await?;
            }
            self.observe_others(&entries).await?;
            let mut assessed = self.assess(&entries);

            let steps = entries.list.iter().zip(&assessed).filter_map(|(entry, it)| Some((entry, it.step.as_ref()?)));
            let wave: Vec<(&Entry, &Step)> = steps.filter(|(_, step)| !matches!(step.action, Action::Remove)).collect();
            let mut touched: Vec<Key> = wave.iter().map(|(entry, _)| entry.key.clone()).collect();
            if !wave.is_empty() {
                self.write_wave(&entries, &wave).await?;
                self.observe_others(&entries).await?;
            } else if self.observed_children(&entries, &assessed) == given {
                let doomed = self.due_for_deletion(&entries, &assessed, desired.pruning);
                if !self.delete_in_order(&doomed).await? {
                    self.wake(desired.wake_at, called_at);
                    let (answered, pruning) = (std::mem::take(&mut self.written), desired.pruning);
                    let conclusion = self.settle(&entries, &assessed, pruning, summary).await?;
                    if hook == Hook::Reconcile && !conclusion.verdict.failed {
                        self.outcome.echoes = answered;
                        self.settled_on = Some((given, Desired { children: listed, ..desired }));
                    }
                    return Ok(Some(conclusion));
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

    async fn check_children(&mut self, children: &[Child]) -> Result<Entries, Stop> {
        let listed = answer::parse_children(children, self.plugin.bounds.children).map_err(Verdict::refused)?;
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
        if self.departure.is_some() {
            return Ok(self.sum_up(entries, assessed, pruning, summary));
        }
        self.remark_unlisted(entries).await?;
        let keeps_finalizer = self.settle_finalizer(entries).await?;
        let mut conclusion = self.sum_up(entries, assessed, pruning, summary);
        if keeps_finalizer || !self.prunable(entries, assessed, pruning).is_empty() {
            self.say_what_is_unseen(&mut conclusion.verdict);
        }
        Ok(conclusion)
    }

    /// Returns whether the finalizer stays only because not all children can be seen.
    async fn settle_finalizer(&mut self, entries: &Entries) -> Result<bool, Stop> {
        let is_needed = |pass: &Self| {
            pass.finalizes()
                || entries.list.iter().any(|entry| entry.creates() && pass.mark_for(entry, entries).needs_finalizer())
                || pass.children.iter().any(|(_, child)| child.mark.needs_finalizer())
        };
        if self.holds_parent() && !is_needed(self) && self.blind_spot.is_none() {
            self.list_children_live().await?;
        }
        let is_needed = is_needed(self);
        let is_unsure = !is_needed && self.holds_parent() && self.blind_spot.is_some();
        self.set_finalizer(is_needed || is_unsure).await?;
        Ok(is_unsure)
    }
}
