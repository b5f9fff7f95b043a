//! Where each resource stands, and the conditions that follow from that.

use std::collections::BTreeMap;
use std::fmt::Display;

use pintle_sdk::prelude::*;

use crate::api::{Resource, ResourceCondition, ResourceStatus};

const TERMINAL: &str = "TerminalError";
const RETRIABLE: &str = "RetriableError";
/// In characters. It keeps the status of the largest Bundle within what can be stored.
const MAX_MESSAGE: usize = 700;

pub enum Outcome {
    Blocked(String),
    InProgress,
    Ready,
    /// It lasts until somebody changes something.
    Terminal(String),
    /// It may pass by itself.
    Retriable(String),
}

pub fn terminal(message: impl Display) -> Error {
    Error::permanent(TERMINAL, message)
}

pub fn retriable(message: impl Display) -> Error {
    Error::transient(RETRIABLE, message)
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Transient | ErrorKind::UnknownKind => Self::Retriable(error.to_string()),
            _ => Self::Terminal(error.to_string()),
        }
    }
}

/// All that the status says about the resources.
pub struct Summary {
    pub is_ready: bool,
    pub conditions: [Condition; 3],
    pub resources: Vec<ResourceStatus>,
}

impl Summary {
    pub fn new(resources: &[Resource], outcomes: &BTreeMap<&str, Outcome>) -> Self {
        let names = |wanted: fn(&Outcome) -> bool| {
            outcomes.iter().filter(|(_, outcome)| wanted(outcome)).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        };
        let failed = names(|outcome| matches!(outcome, Outcome::Terminal(_) | Outcome::Retriable(_)));
        let unready = names(|outcome| !matches!(outcome, Outcome::Ready));
        let failure = format!("failed resources: {failed}");
        let (reason, message) = if outcomes.values().any(|outcome| matches!(outcome, Outcome::Retriable(_))) {
            (RETRIABLE, failure)
        } else if !failed.is_empty() {
            (TERMINAL, failure)
        } else if !unready.is_empty() {
            ("InProgress", format!("waits for {unready}"))
        } else {
            ("Ready", "all resources are ready".to_owned())
        };
        let resources = resources.iter().map(|resource| status(resource, outcomes.get(resource.name.as_str())));
        Self { is_ready: unready.is_empty(), conditions: conditions(reason, &message), resources: resources.collect() }
    }

    pub fn invalid(resources: &[Resource], error: &Error) -> Self {
        let resources = resources.iter().map(|resource| status(resource, None)).collect();
        Self { is_ready: false, conditions: conditions(TERMINAL, error.message()), resources }
    }
}

/// The Bundle's own. `Ready` always carries the reason, since that is where tools look for it.
fn conditions(reason: &str, message: &str) -> [Condition; 3] {
    let holds = |type_, reason, event| Condition::new(type_, true, reason, message).with_event(event);
    [
        match reason {
            "InProgress" | RETRIABLE => holds("InProgress", "InProgress", Event::normal("BundleInProgress", message)),
            _ => Condition::new("InProgress", false, "", ""),
        },
        match reason {
            "Ready" => holds("Ready", reason, Event::normal("BundleReady", message)),
            _ => Condition::new("Ready", false, reason, message),
        },
        match reason {
            TERMINAL | RETRIABLE => holds("Error", reason, Event::warning("BundleError", message)),
            _ => Condition::new("Error", false, "", ""),
        },
    ]
}

/// Without an outcome, every condition is `Unknown`.
fn status(resource: &Resource, outcome: Option<&Outcome>) -> ResourceStatus {
    let conditions = ["Blocked", "InProgress", "Ready", "Error"].map(|type_| {
        let (status, cause) = match (type_, outcome) {
            (_, None) => ("Unknown", None),
            ("Blocked", Some(Outcome::Blocked(message))) => ("True", Some(("DependenciesNotReady", message))),
            ("InProgress", Some(Outcome::InProgress | Outcome::Retriable(_))) => ("True", None),
            ("Ready", Some(Outcome::Ready)) => ("True", None),
            ("Error", Some(Outcome::Terminal(message))) => ("True", Some((TERMINAL, message))),
            ("Error", Some(Outcome::Retriable(message))) => ("True", Some((RETRIABLE, message))),
            _ => ("False", None),
        };
        ResourceCondition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: cause.map(|(reason, _)| reason.to_owned()),
            message: cause.map(|(_, message)| message.chars().take(MAX_MESSAGE).collect()),
        }
    });
    ResourceStatus { name: resource.name.clone(), conditions: conditions.into() }
}
