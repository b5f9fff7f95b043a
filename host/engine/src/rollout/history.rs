//! A plugin's versions, as its ledger stores them. Each change is stored before it is acted on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Share;
use crate::api::{Order, Phase, PreviewStatus};
use crate::version::revision;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    pub active: Option<Build>,
    /// The version that held parents have stayed on.
    pub held: Option<Build>,
    pub rollout: Option<Rollout>,
    /// The last command that was acted on.
    pub command: Option<String>,
    /// The digests that may have a copy beside the ledger.
    pub kept: BTreeSet<String>,
}

/// A component with one configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    pub digest: String,
    pub config: Value,
    /// The version in its manifest.
    pub version: String,
    /// The OCI reference by which it can be fetched again, if it came from a registry.
    pub pinned: Option<String>,
    /// The kinds of parent for which it has a `finalize`, each as `Kind.group`.
    pub finalizes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub build: Build,
    pub phase: Phase,
    /// Why it is blocked, or was rolled back.
    pub cause: String,
    pub preview: Option<PreviewStatus>,
    pub is_promoted: bool,
    pub is_forced: bool,
    /// Only during the canary.
    pub step: Option<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Random, so that a shard's report on one step never counts for another.
    pub id: u32,
    pub percent: u8,
    pub share: Share,
    /// The tags of the parents that were ready when they joined the share.
    pub watched: BTreeSet<u32>,
    /// It has been promoted, and need not wait for them.
    pub is_waived: bool,
}

impl Build {
    pub fn revision(&self) -> String {
        revision(&self.digest, &self.config.to_string())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.digest == other.digest && self.config == other.config
    }

    /// For messages.
    pub fn title(&self) -> String {
        format!("{} (revision {})", pintle_plan::text::printable(&self.version, 64), self.revision())
    }
}

impl Rollout {
    fn of(build: Build) -> Self {
        let (cause, preview, is_promoted, is_forced, step) = Default::default();
        Self { build, phase: Phase::Previewing, cause, preview, is_promoted, is_forced, step }
    }

    /// Leaves the canary, if it is in it.
    pub fn enter(&mut self, phase: Phase, cause: String) {
        (self.phase, self.cause, self.step) = (phase, cause, None);
    }
}

impl History {
    /// The versions that serve parents.
    pub fn in_service(&self) -> impl Iterator<Item = &Build> {
        let canary = self.rollout.iter().filter(|rollout| rollout.step.is_some()).map(|rollout| &rollout.build);
        self.active.iter().chain(canary).chain(&self.held)
    }

    pub fn step(&self) -> Option<&Step> {
        self.rollout.as_ref()?.step.as_ref()
    }

    /// Takes in the version that the source offers. One that was rolled back is not tried again.
    pub fn propose(&mut self, build: Build) {
        match (&mut self.active, &mut self.rollout) {
            (Some(active), rollout) if active.is(&build) => {
                rollout.take_if(|rollout| !rollout.build.is(&build));
                active.pinned = build.pinned;
            }
            (_, Some(rollout)) if rollout.build.is(&build) => rollout.build.pinned = build.pinned,
            (_, rollout) => *rollout = Some(Rollout::of(build)),
        }
    }

    pub fn obey(&mut self, order: Order, revision: &str) {
        let Some(rollout) = self.rollout.as_mut().filter(|rollout| rollout.build.revision() == revision) else {
            return;
        };
        match (order, rollout.phase, &mut rollout.step) {
            (_, Phase::Complete, _) => {}
            (Order::Abort, ..) => {
                *rollout = Rollout { is_promoted: false, is_forced: false, ..rollout.clone() };
                rollout.enter(Phase::Aborted, String::new());
            }
            (_, _, Some(step)) => step.is_waived = true,
            (_, _, None) => {
                (rollout.is_promoted, rollout.is_forced) = (true, rollout.is_forced || order == Order::Force);
                rollout.enter(Phase::Previewing, String::new());
            }
        }
    }

    /// Gives the canary's parents back to the active version, if there is one.
    pub fn abort_canary(&mut self) {
        if let Some(rollout) = self.rollout.as_mut().filter(|rollout| rollout.step.is_some() && self.active.is_some()) {
            rollout.enter(Phase::Aborted, String::new());
        }
    }

    /// Makes the new version the active one. Held parents stay on the oldest.
    pub fn complete(&mut self, is_any_held: bool) {
        let Some(rollout) = &mut self.rollout else { return };
        rollout.enter(Phase::Complete, String::new());
        let earlier = self.active.replace(rollout.build.clone());
        self.held = self.held.take().or(earlier).filter(|held| is_any_held && !held.is(&rollout.build));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build(digest: &str) -> Build {
        Build { digest: digest.into(), config: json!({}), version: "1".into(), pinned: None, finalizes: Vec::new() }
    }

    fn phase(history: &History) -> Option<Phase> {
        history.rollout.as_ref().map(|rollout| rollout.phase)
    }

    fn having_shipped(digests: &[&str], is_any_held: bool) -> History {
        let mut history = History::default();
        for digest in digests {
            history.propose(build(digest));
            history.complete(is_any_held);
        }
        history
    }

    #[test]
    fn an_aborted_version_stays_so_until_it_is_promoted_or_replaced() {
        let mut history = having_shipped(&["a"], false);
        history.propose(build("b"));
        history.obey(Order::Abort, &build("c").revision());
        assert_eq!(phase(&history), Some(Phase::Previewing));
        history.obey(Order::Abort, &build("b").revision());
        history.propose(build("b"));
        assert_eq!(phase(&history), Some(Phase::Aborted));
        history.obey(Order::Promote, &build("b").revision());
        assert_eq!(phase(&history), Some(Phase::Previewing));
        history.propose(build("a"));
        assert_eq!((phase(&history), history.active), (None, Some(build("a"))));
    }

    #[test]
    fn the_stored_form_of_a_canary_and_the_name_of_a_version_never_change() {
        let build =
            json!({"digest": "d", "config": {"b": 1, "a": 2}, "version": "1", "pinned": "r@d", "finalizes": ["A.b"]});
        let preview = json!({"parents": 1, "failures": 0, "creates": 0, "changes": 1, "restarts": 0, "deletions": 0, "refusals": 0});
        let step =
            json!({"id": 7, "percent": 10, "share": {"start": 5, "reach": 9}, "watched": [4], "isWaived": false});
        let rollout = json!({
            "build": build, "phase": "Canary", "cause": "", "preview": preview, "isPromoted": true, "isForced": false, "step": step,
        });
        let stored =
            json!({"active": build, "held": null, "rollout": rollout, "command": "promote r n", "kept": ["d"]});
        let history: History = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(history), stored);
        assert_eq!(history.active.unwrap().revision(), "cc97e9727dab");
    }

    #[test]
    fn another_configuration_is_another_version() {
        let mut history = having_shipped(&["a"], false);
        history.propose(Build { config: json!({"size": 2}), ..build("a") });
        assert_eq!(phase(&history), Some(Phase::Previewing));
    }

    #[test]
    fn held_parents_stay_on_the_oldest_version() {
        assert_eq!(having_shipped(&["a", "b", "c"], true).held, Some(build("a")));
        assert_eq!(having_shipped(&["a", "b", "a"], true).held, None);
        assert_eq!(having_shipped(&["a", "b"], false).held, None);
    }
}
