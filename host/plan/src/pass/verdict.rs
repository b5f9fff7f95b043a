//! Sums up where a parent stands, from its children's states or from what stopped the pass.

use super::assess::Assessment;
use super::converge::CALLS_WITHOUT_PROGRESS;
use super::{Pass, Stop};
use crate::answer::{Entries, Flaw, Summary};
use crate::contract::{ChildState, Millis, Pruning, WriteMode};
use crate::identity::Key;
use crate::plugin::PAUSED;
use crate::redact::MESSAGE_LIMIT;
use crate::report::{ChildReport, Standing};
use crate::text::printable;
use crate::world::World;

pub const NOT_SETTLING: &str = "NotSettling";
pub const EMPTY_ANSWER: &str = "EmptyAnswer";

/// The states that keep a parent from being ready, gravest first.
const GRAVITY: [(ChildState, Standing, &str); 7] = [
    (ChildState::Invalid, Standing::Stalled, "ChildInvalid"),
    (ChildState::Conflict, Standing::Stalled, "ChildConflict"),
    (ChildState::Failed, Standing::Stalled, "ChildFailed"),
    (ChildState::Retrying, Standing::Reconciling, "ChildRetrying"),
    (ChildState::Progressing, Standing::Reconciling, "Progressing"),
    (ChildState::Terminating, Standing::Reconciling, "Progressing"),
    (ChildState::Waiting, Standing::Reconciling, "Progressing"),
];

#[derive(Clone)]
pub struct Verdict {
    pub standing: Standing,
    pub reason: String,
    pub message: String,
    /// The pass ended without an answer that it could use.
    pub failed: bool,
    /// The pass is to be repeated with back-off, and no sooner than this.
    pub retry: Option<Millis>,
    /// It is a failure that waiting will not cure.
    pub is_final: bool,
}

pub struct Conclusion {
    pub verdict: Verdict,
    /// Absent if there is no answer, in which case the stored status stands.
    pub summary: Option<Summary>,
    pub children: Vec<ChildReport>,
}

impl Verdict {
    pub fn new(standing: Standing, reason: &str, message: &str) -> Self {
        Self {
            standing,
            reason: reason.into(),
            message: printable(message, MESSAGE_LIMIT),
            failed: false,
            retry: None,
            is_final: false,
        }
    }

    /// It lasts until an input changes.
    pub fn failure(reason: &str, message: String) -> Self {
        Self { failed: true, is_final: true, ..Self::new(Standing::Stalled, reason, &message) }
    }

    /// It may pass by itself.
    pub fn setback(reason: &str, message: String) -> Self {
        Self { standing: Standing::Reconciling, ..Self::failure(reason, message).retried() }
    }

    pub fn retried(self) -> Self {
        Self { retry: Some(0), is_final: false, ..self }
    }

    pub fn refused(flaw: Flaw) -> Self {
        Self::failure(flaw.reason, format!("the plugin's answer was refused: {}", flaw.message))
    }

    pub fn not_settling(what: &str) -> Self {
        let message = format!(
            "the plugin still changed the {what} after {CALLS_WITHOUT_PROGRESS} calls: \
             it must give the same answer to the same state, whatever the time"
        );
        Self::failure(NOT_SETTLING, message).retried()
    }

    pub fn paused() -> Self {
        Self::new(Standing::Paused, "Paused", &format!("remove the annotation {PAUSED} to resume"))
    }
}

impl From<Verdict> for Stop {
    fn from(verdict: Verdict) -> Self {
        Self::Failed(verdict)
    }
}

impl ChildReport {
    /// Something has gone wrong, as opposed to taking its time.
    pub fn is_in_trouble(&self) -> bool {
        matches!(self.state, ChildState::Invalid | ChildState::Conflict | ChildState::Failed | ChildState::Retrying)
    }

    /// Whether its state counts towards the parent's.
    pub(super) fn matters(&self) -> bool {
        match self.write {
            Some(WriteMode::Keep) if self.state == ChildState::Waiting => false,
            Some(_) => !self.best_effort,
            None => matches!(self.state, ChildState::Invalid | ChildState::Retrying),
        }
    }
}

impl<W: World> Pass<'_, W> {
    /// For a pass without a settled answer: the children as they are live.
    pub(super) fn conclusion(&mut self, mut verdict: Verdict) -> Conclusion {
        // The refusal of an answer quotes parts of it.
        verdict.message = self.reads.lock().redactor.plugin_text(&verdict.message);
        Conclusion { verdict, summary: None, children: self.report_children(&Entries::default(), &[]) }
    }

    pub(super) fn sum_up(
        &mut self,
        entries: &Entries,
        assessed: &[Assessment],
        pruning: Pruning,
        summary: Summary,
    ) -> Conclusion {
        let children = self.report_children(entries, assessed);
        let spared = children.iter().filter(|child| !child.retained && child.state != ChildState::Terminating).count();
        let verdict =
            if entries.list.is_empty() && pruning == Pruning::Unlisted && spared > 0 && self.departure.is_none() {
                let message = format!(
                    "the plugin returned no children, so the {spared} that exist stay: \
                 it must set pruning to `allow-empty` to remove them, or to `hold` to keep them"
                );
                Verdict::failure(EMPTY_ANSWER, message)
            } else {
                self.weigh(&children)
            };
        Conclusion { verdict, summary: Some(summary), children }
    }

    pub(super) fn weigh(&self, children: &[ChildReport]) -> Verdict {
        let in_state = |state| children.iter().filter(move |child| child.state == state && child.matters());
        let unready = || GRAVITY.iter().flat_map(|(state, ..)| in_state(*state));
        match GRAVITY.iter().find(|(state, ..)| in_state(*state).next().is_some()) {
            Some((_, standing, reason)) => Verdict::new(*standing, reason, &self.name_all(unready())),
            None => match self.name_all(children.iter().filter(|child| child.best_effort && child.is_in_trouble())) {
                troubled if troubled.is_empty() => Verdict::new(Standing::Ready, "Ready", "all children are ready"),
                troubled => {
                    Verdict::new(Standing::Ready, "Ready", &format!("ready, but for best-effort children: {troubled}"))
                }
            },
        }
    }

    pub(super) fn name_all<'c>(&self, children: impl Iterator<Item = &'c ChildReport>) -> String {
        let describe = |child: &ChildReport| match child.message.as_str() {
            "" => child.key.seen_from(self.home()),
            message => format!("{}: {}", child.key.seen_from(self.home()), printable(message, 700)),
        };
        list(children.map(describe), "; ")
    }

    /// Also books the next pass for when the first back-off ends.
    fn report_children(&mut self, entries: &Entries, assessed: &[Assessment]) -> Vec<ChildReport> {
        let mut due = None;
        let mut report = |key: &Key, assessment: &Assessment| {
            due = due.into_iter().chain(assessment.until).min();
            ChildReport {
                key: key.clone(),
                state: assessment.state,
                message: assessment.message.clone(),
                write: None,
                after: Vec::new(),
                best_effort: false,
                retained: self.children.get(key).is_some_and(|child| child.mark.is_retained()),
            }
        };
        let listed = entries.list.iter().zip(assessed).map(|(entry, assessment)| ChildReport {
            write: Some(entry.mode),
            after: entries.after(entry).cloned().collect(),
            best_effort: entry.best_effort,
            ..report(&entry.key, assessment)
        });
        let mut reports: Vec<ChildReport> = listed.collect();
        reports.extend(
            self.unlisted(entries).into_iter().map(|(key, child)| report(key, &self.assess_unlisted(key, child))),
        );
        if let Some(time) = due {
            self.come_back_at(time);
        }
        reports
    }
}

/// The first few, and a count of the rest.
pub fn list(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut shown: Vec<String> = items.by_ref().take(5).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    shown.join(separator)
}
