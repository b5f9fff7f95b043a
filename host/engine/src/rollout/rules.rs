//! A ClusterPlugin's `rollout`, with its defaults filled in.

use std::time::Duration;

use super::Build;
use crate::api::{Approval, PreviewStatus, RolloutSpec, units};

#[derive(Clone)]
pub struct Rules {
    spec: RolloutSpec,
    pub soak: Duration,
    pub deadline: Duration,
}

impl Default for Rules {
    fn default() -> Self {
        Self { spec: RolloutSpec::default(), soak: Duration::from_secs(60), deadline: Duration::from_secs(600) }
    }
}

impl Rules {
    pub fn new(spec: RolloutSpec) -> Result<Self, String> {
        let time = |field: &str, given: &Option<String>, default: Duration| {
            given.as_deref().map_or(Ok(default), units::pause).map_err(|fix| format!("rollout.{field}: {fix}"))
        };
        let Self { soak, deadline, .. } = Self::default();
        Ok(Self { soak: time("soak", &spec.soak, soak)?, deadline: time("deadline", &spec.deadline, deadline)?, spec })
    }

    /// The last step is always all parents.
    pub fn step_after(&self, percent: u8) -> Option<u8> {
        let steps = self.spec.steps.as_deref().unwrap_or(&[10, 50]);
        steps.iter().copied().chain([100]).filter(|step| *step > percent).min()
    }

    pub fn approves(&self, build: &Build) -> bool {
        let names_it = |digest: &String| {
            *digest == build.digest
                || build.pinned.as_ref().is_some_and(|pinned| pinned.ends_with(&format!("@{digest}")))
        };
        self.spec.approval != Some(Approval::Manual) || self.spec.approved_digest.as_ref().is_some_and(names_it)
    }

    /// The counts that are over their limits. A first version has no failures to be compared with.
    pub fn objection(&self, preview: &PreviewStatus, is_first: bool) -> Option<String> {
        let RolloutSpec { max_failures, max_deletions, max_restarts, max_refusals, .. } = self.spec;
        let limits = [
            (preview.failures, "new failures", "maxFailures", max_failures.or((!is_first).then_some(0))),
            (preview.deletions, "deletions", "maxDeletions", max_deletions.or(Some(0))),
            (preview.restarts, "Pod restarts", "maxRestarts", max_restarts),
            (preview.refusals, "newly refused objects", "maxRefusals", max_refusals),
        ];
        let excesses = limits.into_iter().filter_map(|(count, what, field, limit)| {
            limit.filter(|limit| count > *limit).map(|limit| format!("{what}: {count}, and {field} is {limit}"))
        });
        Some(excesses.collect::<Vec<_>>().join("; ")).filter(|excesses| !excesses.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rules(spec: Value) -> Rules {
        Rules::new(serde_json::from_value(spec).unwrap()).unwrap()
    }

    #[test]
    fn steps_rise_and_end_with_all_parents() {
        let steps = |spec| {
            let rules = rules(spec);
            std::iter::successors(rules.step_after(0), |percent| rules.step_after(*percent)).collect::<Vec<_>>()
        };
        assert_eq!(steps(json!({})), [10, 50, 100]);
        assert_eq!(steps(json!({"steps": [30, 5, 30]})), [5, 30, 100]);
        assert_eq!(steps(json!({"steps": []})), [100]);
    }

    #[test]
    fn by_default_no_failure_and_no_deletion_is_allowed() {
        let preview = PreviewStatus { failures: 2, deletions: 1, restarts: 9, ..PreviewStatus::default() };
        let all = "new failures: 2, and maxFailures is 0; deletions: 1, and maxDeletions is 0";
        assert_eq!(rules(json!({})).objection(&preview, false).as_deref(), Some(all));
        assert_eq!(rules(json!({"maxDeletions": 1})).objection(&preview, true), None);
        let strict = rules(json!({"maxFailures": 2, "maxDeletions": 1, "maxRestarts": 8}));
        assert_eq!(strict.objection(&preview, false).as_deref(), Some("Pod restarts: 9, and maxRestarts is 8"));
    }
}
