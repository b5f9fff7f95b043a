//! Compares each listed child with what is live: its state, and the write that is due, if any.

use std::sync::Arc;

use super::Pass;
use super::remark::MARKS_REMOVED;
use super::verdict::list;
use crate::access::Verb;
use crate::answer::{Entries, Entry, Unusable};
use crate::contract::{ChildState, Millis, Readiness, WriteMode};
use crate::fields::{self, Gap};
use crate::identity::{Key, Resource};
use crate::inventory::Owned;
use crate::marks::Mark;
use crate::memory::{content_fingerprint, fingerprint};
use crate::object::{Object, text};
use crate::readiness;
use crate::text::printable;
use crate::world::World;

#[derive(Clone)]
pub struct Assessment {
    pub state: ChildState,
    pub message: String,
    /// The write to try now.
    pub step: Option<Step>,
    /// When a write that is held back becomes due.
    pub until: Option<Millis>,
}

#[derive(Clone)]
pub struct Step {
    pub resource: Arc<Resource>,
    pub action: Action,
    /// What is being put back, if this write repeats an earlier one.
    pub repairs: Option<String>,
}

#[derive(Clone)]
pub enum Action {
    Create(Mark),
    Update(Mark, Object),
    /// Sets the marks and the owner reference, and nothing else.
    Remark(Mark, Object),
    Patch(Object),
    Remove,
}

impl Action {
    pub fn mark(&self) -> Option<&Mark> {
        match self {
            Self::Create(mark) | Self::Update(mark, _) | Self::Remark(mark, _) => Some(mark),
            Self::Patch(_) | Self::Remove => None,
        }
    }
}

/// What a child calls for, before order and back-off have their say.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub enum Need {
    Write(Action, Option<String>),
    Nothing(ChildState, String),
}

impl Assessment {
    pub fn new(state: ChildState, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), step: None, until: None }
    }
}

impl<W: World> Pass<'_, W> {
    /// One assessment for each entry, in the answer's order.
    pub(super) fn assess(&self, entries: &Entries) -> Vec<Assessment> {
        let mut assessed = vec![Assessment::new(ChildState::Waiting, ""); entries.list.len()];
        for &index in &entries.order {
            let entry = &entries.list[index];
            let unready = entry.after.iter().filter(|at| assessed[**at].state != ChildState::Ready);
            let unready = unready.filter(|_| !self.world.is_preview());
            let unready: Vec<&Key> = unready.map(|at| &entries.list[*at].key).collect();
            assessed[index] = self.assess_one(entry, entries, &unready);
        }
        assessed
    }

    fn assess_one(&self, entry: &Entry, entries: &Entries, unready: &[&Key]) -> Assessment {
        let resource = match self.usable(entry) {
            Ok(resource) => resource,
            Err((state, message)) => return Assessment::new(state, message),
        };
        let step = |action, repairs| Step { resource: resource.clone(), action, repairs };
        let mut assessment = match self.need(entry, entries, resource) {
            Need::Write(..) if !unready.is_empty() => {
                let names = list(unready.iter().map(|key| key.seen_from(self.home())), ", ");
                Assessment::new(ChildState::Waiting, format!("waits for {names}"))
            }
            Need::Write(Action::Remove, _) => return self.deletion(&entry.key, step(Action::Remove, None)),
            Need::Write(action, repairs) => self.schedule(entry, step(action, repairs)),
            Need::Nothing(state, message) => {
                let fight = self.fight(&entry.key, false).filter(|_| state.is_written());
                fight.unwrap_or_else(|| Assessment::new(state, message))
            }
        };
        if assessment.step.is_none() {
            assessment = self.with_remark(entry, entries, resource, assessment);
        }
        assessment
    }

    fn usable<'e>(&self, entry: &'e Entry) -> Result<&'e Arc<Resource>, (ChildState, String)> {
        let obstacle = match (&entry.defect, &entry.resource, self.unavailable.get(&entry.key)) {
            (Some(defect), ..) => return Err((ChildState::Invalid, printable(defect, 1024))),
            (_, Ok(resource), None) => return Ok(resource),
            (_, Ok(_), Some(message)) | (_, Err(Unusable::Unknown(message)), _) => message.clone(),
            (_, Err(Unusable::NotServed), _) => {
                if entry.mode == WriteMode::Remove && self.children.get(&entry.key).is_none() {
                    return Err((ChildState::Ready, String::new()));
                }
                format!("the cluster does not serve {} in {}: install its CRD", entry.key.kind, entry.api_version)
            }
        };
        Err((ChildState::Retrying, obstacle))
    }

    pub(super) fn need(&self, entry: &Entry, entries: &Entries, resource: &Resource) -> Need {
        let child = self.children.get(&entry.key);
        let is_open = match entry.mode {
            WriteMode::Keep | WriteMode::Remove => false,
            WriteMode::Patch | WriteMode::PatchStatus => {
                entry.key == self.children.parent || self.may(Verb::Patch, &entry.key)
            }
            WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure => true,
        };
        let Some(live) = self.live(&entry.key).filter(|_| is_open || child.is_some()) else {
            return self.need_for_absent(entry, entries);
        };
        let settled = || self.readiness(entry, resource, live);
        if live.is_terminating() && !entry.patches() {
            return settled();
        }
        let due = match entry.mode {
            WriteMode::Keep | WriteMode::Ensure => None,
            WriteMode::Remove => return Need::Write(Action::Remove, None),
            WriteMode::Patch | WriteMode::PatchStatus => (!fields::is_contained(&entry.body, live)).then(|| {
                let repairs = self.was_sent(entry).then(|| "the patch keeps being undone".into());
                Need::Write(Action::Patch(live.clone()), repairs)
            }),
            WriteMode::Apply | WriteMode::Replace => match child {
                Some(_) if entry.has_found_intact(live) => None,
                Some(child) => self.compare(entry, entries, child),
                None => match self.children.check_claim(live, entry.adopt) {
                    // Only a child that has lost its marks is claimed more than once.
                    Ok(()) => {
                        let update = Action::Update(self.mark_for(entry, entries), live.clone());
                        Some(Need::Write(update, Some(MARKS_REMOVED.into())))
                    }
                    Err(why) => return Need::Nothing(ChildState::Conflict, printable(&why, 1024)),
                },
            },
        };
        due.filter(|_| !self.is_accepted(entry)).unwrap_or_else(settled)
    }

    /// This very write has been made, and this is what the server made of it.
    pub(super) fn is_accepted(&self, entry: &Entry) -> bool {
        let accepted = self.memory.troubles.get(&entry.key).and_then(|trouble| trouble.accepted);
        accepted.is_some_and(|accepted| accepted == self.attempt(entry))
    }

    fn was_sent(&self, entry: &Entry) -> bool {
        self.memory.troubles.get(&entry.key).is_some_and(|trouble| trouble.sent == Some(fingerprint(&entry.body)))
    }

    fn need_for_absent(&self, entry: &Entry, entries: &Entries) -> Need {
        let (state, message) = match entry.mode {
            WriteMode::Remove => (ChildState::Ready, ""),
            WriteMode::Keep => (ChildState::Waiting, "it is kept, but does not exist"),
            WriteMode::Patch | WriteMode::PatchStatus if self.may(Verb::Patch, &entry.key) => {
                (ChildState::Waiting, "there is no such object to patch")
            }
            WriteMode::Patch | WriteMode::PatchStatus => {
                (ChildState::Waiting, "there is no such child to patch, and other objects need `patch` access")
            }
            WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure => {
                let repairs = self.remembered.contains_key(&entry.key).then(|| "it keeps being deleted".into());
                return Need::Write(Action::Create(self.mark_for(entry, entries)), repairs);
            }
        };
        Need::Nothing(state, message.into())
    }

    /// A pass assesses each child after every call and every wave, so the usual finding is kept.
    fn compare(&self, entry: &Entry, entries: &Entries, child: &Owned) -> Option<Need> {
        let need = self.difference(entry, self.mark_for(entry, entries), child);
        if need.is_none() && !self.needs_remark(child, &child.mark) {
            *entry.intact.lock() = Some(child.object.clone());
        }
        need
    }

    /// The apply that a child needs, unless its stored mark matches and we still own its fields.
    fn difference(&self, entry: &Entry, mark: Mark, child: &Owned) -> Option<Need> {
        let live = &child.object;
        let mut repairs = None;
        if mark == child.mark {
            let body = self.body_for(entry, &mark, Some(live));
            // The stored hash does not cover a Secret's values.
            let mut values = body["data"].as_object().into_iter().flatten().filter(|_| entry.key.is_secret());
            let gap = fields::find_gap(body.as_object()?, live, &self.plugin.manager());
            repairs = match gap {
                Some(gap) => self.describe(&gap),
                None => {
                    let (key, _) = values.find(|(key, value)| text(&live.value()["data"][key]) != *value)?;
                    // An edit through `stringData` takes no field from us.
                    let gap = Gap { path: format!("data.{key}"), manager: None };
                    self.describe(&gap).filter(|_| self.was_sent(entry))
                }
            };
        }
        Some(Need::Write(Action::Update(mark, live.clone()), repairs))
    }

    /// `None` if the field went to a patch of this very plugin, which is no drift.
    fn describe(&self, Gap { path, manager }: &Gap) -> Option<String> {
        let description = match manager {
            Some(manager) if self.plugin.is_manager(manager) => return None,
            Some(manager) => format!("the manager {manager:?} keeps changing {path}"),
            None => format!("somebody keeps changing {path}"),
        };
        Some(printable(&description, 512))
    }

    fn readiness(&self, entry: &Entry, resource: &Resource, live: &Object) -> Need {
        let (state, message) = match entry.readiness {
            // A patch is done once it is there: the parent's readiness cannot wait for itself.
            None if entry.patches() && self.children.get(&entry.key).is_none() => (ChildState::Ready, String::new()),
            Some(verdict) if !live.is_terminating() => match verdict {
                Readiness::Ready => (ChildState::Ready, String::new()),
                Readiness::Progressing => (ChildState::Progressing, "the plugin finds it not ready yet".into()),
                Readiness::Failed => (ChildState::Failed, "the plugin finds that it has failed".into()),
            },
            _ => self.judge(resource, live),
        };
        Need::Nothing(state, message)
    }

    pub(super) fn judge(&self, resource: &Resource, live: &Object) -> (ChildState, String) {
        let (state, message) = readiness::judge(resource, live);
        (state, if message.is_empty() { message } else { self.reads.lock().redactor.plugin_text(&message) })
    }

    /// The write itself, unless it has just been refused or is being fought over.
    fn schedule(&self, entry: &Entry, step: Step) -> Assessment {
        let fight = || step.repairs.as_ref().and_then(|_| self.fight(&entry.key, true));
        let held = self.refusal(&entry.key, self.attempt(entry)).or_else(fight);
        held.unwrap_or_else(|| Assessment {
            step: Some(step),
            ..Assessment::new(ChildState::Waiting, "it needs a write")
        })
    }

    fn deletion(&self, key: &Key, step: Step) -> Assessment {
        let due = Assessment { step: Some(step), ..Assessment::new(ChildState::Terminating, "it is to be deleted") };
        self.refused_deletion(key).unwrap_or(due)
    }

    /// Tells apart the writes of one child, by both the desired and the live form.
    pub(super) fn attempt(&self, entry: &Entry) -> u64 {
        let live = self.live(&entry.key).map(|live| {
            let status = (entry.mode == WriteMode::PatchStatus).then(|| &live.value()["status"]);
            let ours = fields::applied_by(live, &self.plugin.manager(), "");
            fingerprint((content_fingerprint(live), status, ours))
        });
        let revisions: Vec<&str> = entry.generate.iter().map(|key| &*key.revision).collect();
        fingerprint((
            &entry.body,
            entry.mode as u8,
            entry.removal as u8,
            entry.orphaning as u8,
            &entry.after,
            revisions,
            live,
        ))
    }

    pub(super) fn refusal(&self, key: &Key, attempt: u64) -> Option<Assessment> {
        let refused = self.memory.troubles.get(key)?.refused.as_ref()?;
        (refused.attempt == attempt && self.world.now() < refused.until)
            .then(|| Assessment { until: Some(refused.until), ..Assessment::new(refused.state, &refused.message) })
    }

    pub(super) fn fight(&self, key: &Key, needs_repair: bool) -> Option<Assessment> {
        let fight = &self.memory.troubles.get(key)?.fight;
        let until = fight.holds_until(needs_repair).filter(|until| self.world.now() < *until)?;
        let message = format!("{}, so repairs are slowed down: stop that, or have the plugin yield", fight.about);
        Some(Assessment { until: Some(until), ..Assessment::new(ChildState::Retrying, message) })
    }
}
