//! Puts the state of a plugin's versions into words.

use pintle_plan::report::Standing;

use super::controller::Controller;
use super::verdict::Verdict;
use crate::api::Phase;
use crate::rollout::Build;

impl Controller {
    pub(super) fn sum_up(&self) -> Verdict {
        let (name, history) = (&self.served.id, &self.history);
        let Some(rollout) = history.rollout.as_ref().filter(|rollout| rollout.phase != Phase::Complete) else {
            let held = history.held.as_ref().map(|held| format!(", and {} the held ones", held.title()));
            let active = history.active.as_ref().map(Build::title).unwrap_or_default();
            let has_parents = self.served.routing().versions().any(|version| version.parent_kinds().next().is_some());
            let work = if has_parents || self.in_force.is_none() { "serves the parents" } else { "is in force" };
            return Verdict::new(Standing::Ready, "Ready", format!("{active} {work}{}", held.unwrap_or_default()));
        };
        let (title, cause, promote) =
            (rollout.build.title(), &rollout.cause, format!("`pintle rollout promote {name}"));
        match rollout.phase {
            Phase::Previewing | Phase::Complete => {
                Verdict::working("Previewing", format!("trying {title} on every parent"))
            }
            Phase::Blocked => {
                let sample =
                    rollout.preview.iter().flat_map(|preview| preview.samples.first()).cloned().collect::<String>();
                let fix = format!("ship another version, raise the limit, or run {promote} --force`");
                Verdict::stalled(
                    "Blocked",
                    format!("{title} is stopped at its preview ({cause}), such as {sample}; {fix}"),
                )
            }
            Phase::AwaitingApproval => {
                let fix = format!("run {promote}`, or set rollout.approvedDigest to {}", rollout.build.digest);
                Verdict::working("AwaitingApproval", format!("{title} has passed its preview: {fix}"))
            }
            Phase::Canary => {
                let percent = rollout.step.as_ref().map_or(0, |step| step.percent);
                Verdict::working("Canary", format!("{title} serves {percent}% of the parents"))
            }
            Phase::RolledBack => Verdict::stalled(
                "RolledBack",
                format!("{title} was rolled back: {cause}; ship another version, or try again with {promote}`"),
            ),
            Phase::Aborted => Verdict::stalled(
                "Aborted",
                format!("{title} was aborted: ship another version, or try again with {promote}`"),
            ),
        }
    }
}
