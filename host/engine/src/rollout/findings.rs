//! Sums up what a new version would do to the parents, beyond what the old one would.

use std::collections::BTreeSet;

use pintle_plan::Key;
use pintle_plan::preview::{Action, Change, Field, Preview};
use pintle_plan::text::printable;
use serde_json::Value;

use crate::admission::Audit;
use crate::api::PreviewStatus;
use crate::api::{SAMPLE_LENGTH, SAMPLES};

const FIELDS_PER_SAMPLE: usize = 3;

#[derive(Default)]
pub struct Findings {
    counts: PreviewStatus,
    /// The least are kept, so the choice does not depend on the order in which parents are tried.
    samples: BTreeSet<(Gravity, String)>,
    /// The parents that would change.
    pub changed: BTreeSet<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    Failure,
    Refusal,
    Deletion,
    Restart,
    Other,
}

impl Findings {
    pub fn add(&mut self, new: &Preview, old: Option<&Preview>) {
        self.counts.parents += 1;
        let has_failed_before = old.is_some_and(|old| old.failure.is_some());
        let failure = new.failure.iter().map(|failure| format!("{}: {}", failure.reason, failure.message));
        let is_new = |key: &Key| old.is_none_or(|old| old.obstacles.iter().all(|known| known.key != *key));
        let obstacles = new.obstacles.iter().filter(|obstacle| is_new(&obstacle.key));
        let obstacles = obstacles.map(|it| format!("{}: {}", it.key.seen_from(&new.parent.namespace), it.message));
        if let Some(first) = failure.chain(obstacles).next().filter(|_| !has_failed_before) {
            self.counts.failures += 1;
            self.sample(Gravity::Failure, &new.parent, &format!("fails: {first}"));
        }
        for change in new.changes.iter().filter(|change| old.is_none_or(|old| !old.changes.contains(change))) {
            self.changed.insert(new.parent.clone());
            let (count, gravity) = match change.action {
                Action::Delete | Action::Replace => (&mut self.counts.deletions, Gravity::Deletion),
                Action::Change if change.restarts_pods => (&mut self.counts.changes, Gravity::Restart),
                Action::Change => (&mut self.counts.changes, Gravity::Other),
                Action::Create => (&mut self.counts.creates, Gravity::Other),
            };
            *count += 1;
            self.counts.restarts += u32::from(change.restarts_pods);
            self.sample(gravity, &new.parent, &describe(change, &new.parent.namespace));
        }
    }

    /// A held parent is shown, but counts towards no limit: it may be held for this very reason.
    pub fn add_held(&mut self, new: &Preview, old: Option<&Preview>) {
        let mut alone = Self::default();
        alone.add(new, old);
        self.counts.parents += 1;
        for (gravity, text) in alone.samples {
            self.keep((gravity.max(Gravity::Restart), format!("(held) {text}")));
        }
    }

    pub fn add_audit(&mut self, audit: Audit) {
        self.counts.failures += audit.failures;
        self.counts.refusals += audit.refusals;
        for (is_refusal, text) in audit.samples {
            self.keep((if is_refusal { Gravity::Refusal } else { Gravity::Failure }, text));
        }
    }

    fn sample(&mut self, gravity: Gravity, parent: &Key, text: &str) {
        self.keep((gravity, printable(&format!("{parent}: {text}"), SAMPLE_LENGTH)));
    }

    fn keep(&mut self, sample: (Gravity, String)) {
        self.samples.insert(sample);
        if self.samples.len() > SAMPLES {
            self.samples.pop_last();
        }
    }

    pub fn status(&self) -> PreviewStatus {
        PreviewStatus { samples: self.samples.iter().map(|(_, text)| text.clone()).collect(), ..self.counts.clone() }
    }
}

pub fn describe(change: &Change, home: &str) -> String {
    let verb = match change.action {
        Action::Create => "creates",
        Action::Change => "changes",
        Action::Replace => "replaces",
        Action::Delete if change.held => "unlists",
        Action::Delete => "deletes",
    };
    let restarts = if change.restarts_pods { ", which restarts its Pods" } else { "" };
    let shown = change.fields.iter().filter(|_| change.action != Action::Create).take(FIELDS_PER_SAMPLE);
    let fields: String = shown.map(describe_field).collect();
    format!("{verb} {}{restarts}{fields}", change.key.seen_from(home))
}

fn describe_field(Field { path, before, after }: &Field) -> String {
    let side = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), |it| printable(&it.to_string(), 60));
    format!("; {path}: {} -> {}", side(before), side(after))
}

#[cfg(test)]
mod tests {
    use pintle_plan::contract::Failure;

    use super::*;

    fn preview(fails: bool, deletes: &[&str]) -> Preview {
        let delete = |name: &&str| {
            let key = Key::new("", "Secret", "a", name);
            Change { key, action: Action::Delete, held: false, restarts_pods: false, fields: Vec::new() }
        };
        Preview {
            parent: Key::new("", "Shop", "a", "b"),
            failure: fails.then(|| Failure { reason: "Bad".into(), message: "no".into(), transient: false }),
            changes: deletes.iter().map(delete).collect(),
            obstacles: Vec::new(),
        }
    }

    #[test]
    fn what_the_old_version_would_do_as_well_is_not_counted() {
        let mut findings = Findings::default();
        findings.add(&preview(false, &["x", "y"]), Some(&preview(false, &["x"])));
        findings.add(&preview(true, &[]), Some(&preview(true, &[])));
        findings.add(&preview(true, &[]), Some(&preview(false, &[])));
        let samples = ["Shop/b in a: fails: Bad: no", "Shop/b in a: deletes Secret/y"].map(String::from).into();
        assert_eq!(
            findings.status(),
            PreviewStatus { parents: 3, failures: 1, deletions: 1, samples, ..Default::default() }
        );
    }
}
