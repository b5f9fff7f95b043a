//! Writes one wave of children, side by side, and takes in what came of each write.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::assess::{Action, Need, Step};
use super::body::for_this_version;
use super::{Pass, Stop, side_by_side};
use crate::answer::{Entries, Entry};
use crate::contract::{ChildState, WriteMode};
use crate::fields;
use crate::identity::{Key, Resource};
use crate::marks::Mark;
use crate::memory::{Refused, back_off, fingerprint};
use crate::object::Object;
use crate::request::{CREATE_ONLY, Operation, Refusal, Write};
use crate::world::World;

pub enum Effect {
    /// The write went through. This is what is live now.
    Changed(Option<Object>),
    /// The cache was behind, and nothing was written. This is what is live.
    Outdated(Option<Object>),
}

impl<W: World> Pass<'_, W> {
    pub(super) async fn write_wave(&mut self, entries: &Entries, wave: &[(&Entry, &Step)]) -> Result<(), Stop> {
        let may_delete =
            |entry: &Entry, step: &Step| entry.mode == WriteMode::Replace && matches!(step.action, Action::Update(..));
        if wave
            .iter()
            .any(|(entry, step)| may_delete(entry, step) || self.could_outlive_parent(&entry.key, &step.action))
        {
            self.confirm_parent().await?;
        }
        let needs_finalizer = |(_, step): &(&Entry, &Step)| step.action.mark().is_some_and(Mark::needs_finalizer);
        if self.departure.is_none() && (self.finalizes() || wave.iter().any(needs_finalizer)) {
            self.set_finalizer(true).await?;
        }
        let requests = wave.iter().map(|(entry, step)| self.write_child(entry, step)).collect();
        let results = side_by_side(requests).await;
        let mut interrupted = Ok(());
        for ((entry, step), result) in wave.iter().zip(results) {
            // Only a refusal is remembered by it, and it hashes both forms of the child.
            let (key, attempt) = (&entry.key, if result.is_err() { self.attempt(entry) } else { 0 });
            self.memory.trouble(key).tried_remark = result.is_err() && matches!(step.action, Action::Remark(..));
            match self.take_in(&step.resource, key, attempt, result) {
                Ok(true) => self.remember_write(entry, entries, step),
                Ok(false) => {}
                Err(stop) => interrupted = Err(stop),
            }
        }
        self.reads.lock().refresh();
        interrupted
    }

    /// Caches lag. A child that vanished, or lost its owner, may be the first sign that the parent
    /// is being deleted, and must then stay as the garbage collector left it.
    pub(super) fn could_outlive_parent(&self, key: &Key, action: &Action) -> bool {
        match action {
            Action::Create(_) if !self.memory.is_blank() => self.remembered.contains_key(key),
            Action::Create(_) => self.changes.is_empty() && self.has_history(),
            Action::Update(mark, live) | Action::Remark(mark, live) => {
                mark.is_collected() && !self.refers_to_parent(live)
            }
            Action::Patch(_) | Action::Remove => false,
        }
    }

    fn has_history(&self) -> bool {
        !self.parent.object.value()["status"].is_null() || self.children.iter().next().is_some()
    }

    /// Returns whether the write changed something.
    pub(super) fn take_in(
        &mut self,
        resource: &Arc<Resource>,
        key: &Key,
        attempt: u64,
        result: Result<Effect, Refusal>,
    ) -> Result<bool, Stop> {
        match result {
            Ok(Effect::Changed(live)) => {
                let stamp = live.as_ref().or(self.live(key)).map(|object| [object.uid(), object.resource_version()]);
                self.changes.push(stamp.unwrap_or_default().join("@"));
                self.outcome.writes += 1;
                let child = live.as_ref().filter(|_| *key != self.children.parent);
                self.written.extend(child.and_then(Object::stamp));
                self.memory.trouble(key).refused = None;
                if live.as_ref().is_none_or(Object::is_terminating) {
                    self.remembered.remove(key);
                }
                self.learn(resource, key, live);
                Ok(true)
            }
            // It may now be paused, deselected or on its way out.
            Ok(Effect::Outdated(_)) if *key == self.children.parent => Err(Stop::Stale),
            Ok(Effect::Outdated(live)) => {
                self.learn(resource, key, live);
                Ok(false)
            }
            Err(refusal) if refusal.is_lease_lost() => Err(Stop::Interrupted),
            Err(refusal) => {
                self.remember_refusal(key, attempt, &refusal);
                Ok(false)
            }
        }
    }

    fn remember_refusal(&mut self, key: &Key, attempt: u64, refusal: &Refusal) {
        let (message, now) = (self.quote(refusal), self.world.now());
        let refused = &mut self.memory.trouble(key).refused;
        let count = refused.as_ref().filter(|earlier| earlier.attempt == attempt).map_or(0, |earlier| earlier.count);
        let (state, wait) = match refusal.faults_the_body() {
            true => (ChildState::Invalid, back_off(5_000, count, 300_000)),
            false => (ChildState::Retrying, back_off(500, count, 20_000)),
        };
        *refused = Some(Refused {
            attempt,
            state,
            is_final: refusal.is_final(),
            message,
            count: count.saturating_add(1),
            until: now.saturating_add(wait.max(refusal.least_wait())),
        });
    }

    fn remember_write(&mut self, entry: &Entry, entries: &Entries, step: &Step) {
        let now = self.world.now();
        self.memory.trouble(&entry.key).accepted = None;
        let is_due_again = !matches!(step.action, Action::Remark(..))
            && matches!(
                self.need(entry, entries, &step.resource),
                Need::Write(Action::Update(..) | Action::Patch(_), _)
            );
        let accepted = is_due_again.then(|| self.attempt(entry));
        let trouble = self.memory.trouble(&entry.key);
        trouble.accepted = accepted;
        if !matches!(step.action, Action::Remark(..)) {
            let has_no_hash = entry.patches() || (entry.key.is_secret() && matches!(step.action, Action::Update(..)));
            trouble.sent = has_no_hash.then(|| fingerprint(&entry.body));
        }
        if let Some(about) = &step.repairs {
            trouble.fight.note_repair(now, about.clone());
        }
    }

    async fn write_child(&self, entry: &Entry, step: &Step) -> Result<Effect, Refusal> {
        let (resource, key) = (&step.resource, &entry.key);
        let warnings = self.pass_policies(entry, step).await?;
        let written = match &step.action {
            Action::Create(mark) => self.create(entry, resource, mark).await,
            Action::Update(mark, live) => self.update(entry, resource, mark, live).await,
            Action::Remark(mark, live) => self.put_back_marks(resource, mark, live).await,
            Action::Patch(live) => self.patch(entry, resource, live).await,
            Action::Remove => return Ok(Effect::Outdated(self.live(key).cloned())),
        };
        if written.is_ok() {
            self.warn_of_policies(key, warnings).await;
        }
        self.effect(resource, key, written).await
    }

    /// After a failed precondition, finds out what is live instead.
    pub(super) async fn effect(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        written: Result<Option<Object>, Refusal>,
    ) -> Result<Effect, Refusal> {
        let refusal = match written {
            Ok(live) => return Ok(Effect::Changed(live)),
            Err(refusal) if refusal.is_stale() || (refusal.code == 404 && self.live(key).is_some()) => refusal,
            Err(refusal) => return Err(refusal),
        };
        let live = self.world.fetch(resource, key).await?;
        // If nothing has changed, the refusal had another cause, and trying again at once is no cure.
        let version = |object: &Object| (object.uid().to_owned(), object.resource_version().to_owned());
        if live.as_ref().map(version) == self.live(key).map(version) {
            Err(refusal)
        } else {
            Ok(Effect::Outdated(live))
        }
    }

    pub(super) async fn create(
        &self,
        entry: &Entry,
        resource: &Arc<Resource>,
        mark: &Mark,
    ) -> Result<Option<Object>, Refusal> {
        // Only answers that never settle, and so never prune, can pile up this many.
        if self.children.len() >= 2 * self.plugin.bounds.children {
            return Err(Refusal::new(400, "TooManyChildren", "the parent has too many children to get another"));
        }
        let mut body = self.body_for(entry, mark, None);
        body["metadata"]["resourceVersion"] = CREATE_ONLY.into();
        self.send(resource, &entry.key, Operation::Apply { body, status: false }).await
    }

    /// Each parent patches under a manager of its own, and sends again what it patched earlier, so
    /// that an apply never takes away a field that it merely no longer mentions.
    async fn patch(&self, entry: &Entry, resource: &Arc<Resource>, live: &Object) -> Result<Option<Object>, Refusal> {
        let manager = self.plugin.patch_manager(&self.children.owner);
        let status = entry.mode == WriteMode::PatchStatus && resource.has_status;
        let write = |operation| Write {
            resource: resource.clone(),
            key: entry.key.clone(),
            manager: manager.clone(),
            operation,
        };
        let mut live = live.clone();
        // An apply can remove only its own fields.
        if let Some(patch) = removals(&entry.body, live.value()) {
            let merge = Operation::Merge { patch: for_this_version(patch, &live), status };
            match self.world.write(write(merge)).await? {
                Some(patched) if !fields::is_contained(&entry.body, &patched) => live = patched,
                done => return Ok(done),
            }
        }
        let earlier = fields::applied_by(&live, &manager, if status { "status" } else { "" });
        let mut body = earlier.map_or_else(|| json!({}), |node| fields::extract(live.value(), node));
        fields::overlay(&mut body, &entry.body, earlier.unwrap_or(&Value::Null));
        self.world.write(write(Operation::Apply { body: for_this_version(body, &live), status })).await
    }
}

/// The part of `patch` that sets to `null` what `live` has.
pub(super) fn removals(patch: &Value, live: &Value) -> Option<Value> {
    let Value::Object(fields) = patch else { return (patch.is_null() && !live.is_null()).then_some(Value::Null) };
    let found: Map<String, Value> =
        fields.iter().filter_map(|(key, value)| Some((key.clone(), removals(value, &live[key])?))).collect();
    (!found.is_empty()).then(|| found.into())
}
