//! What an AppService reports.

use pintle_sdk::ObservedChild;
use pintle_sdk::prelude::*;

use crate::spec::App;

/// The latest upgrade, and the log of those before it.
#[schema]
#[derive(Default)]
pub struct Status {
    /// Where the latest upgrade stands.
    pub phase: Phase,
    /// When it began.
    pub started_at: Timestamp,
    /// How long it may take before it is `TimedOut`.
    pub timeout_seconds: i64,
    /// How many of the workload's Pods are ready.
    pub ready_replicas: i64,
    /// The latest 20 entries, oldest first.
    pub log: Vec<Entry>,
    /// The Secrets and Ingresses for which this generation has had a `warning`.
    pub warned: Vec<String>,
}

#[schema]
#[derive(Default)]
pub enum Phase {
    #[default]
    Upgrading,
    Succeeded,
    TimedOut,
    Failed,
}

#[schema]
pub struct Entry {
    /// When the plugin saw it.
    pub time: Timestamp,
    /// The generation of the spec that it is about.
    pub generation: i64,
    /// What happened.
    pub step: Step,
    /// The details.
    pub message: String,
}

#[schema]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Starting,
    Progress,
    Warning,
    Success,
    Timeout,
    Failure,
}

impl Entry {
    pub fn event(&self) -> Option<Event> {
        let message = format!("generation {}: {}", self.generation, self.message);
        Some(match self.step {
            Step::Progress => return None,
            Step::Starting => Event::normal("UpgradeStarted", message),
            Step::Success => Event::normal("UpgradeSucceeded", message),
            Step::Warning => Event::warning("UpgradeWarning", message),
            Step::Timeout => Event::warning("UpgradeTimedOut", message),
            Step::Failure => Event::warning("UpgradeFailed", message),
        })
    }
}

/// `refused` is `None` while the spec is invalid: nothing is tried then, so the last verdict stands.
pub fn degraded(app: &App, refused: Option<&[&ObservedChild]>) -> Condition {
    let healthy = || Condition::new("Degraded", false, "NothingRefused", "");
    match refused {
        None => app.condition("Degraded").unwrap_or_else(healthy),
        Some([]) => healthy(),
        Some(all @ [first, ..]) => {
            // The names come first, because the host cuts a long message.
            let names: Vec<String> = all.iter().map(|child| child.target.to_string()).collect();
            let message = format!("cannot write {}; {first}", names.join(", "));
            Condition::new("Degraded", true, first.state.reason(), message)
        }
    }
}
