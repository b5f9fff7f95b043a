//! The conditions `Ready`, `UpdatePending` and `ConfigValid`.

use std::fmt::Display;

use pintle_sdk::prelude::*;

use crate::api::{Microservice, State, Status, Step};
use crate::children::deployment_ref;
use crate::release::Release;
use crate::update::Live;

pub fn invalid(service: &Microservice, error: &Error, out: &mut Desired) {
    for type_ in ["ConfigValid", "UpdatePending"] {
        out.condition(Condition::new(type_, None, error.reason(), error));
    }
    out.condition(match service.is_managed {
        true => not_ready(error.reason(), error).with_event(Event::warning(error.reason(), error)),
        false => unmanaged(),
    });
}

/// Sets `ConfigValid` and `UpdatePending`.
pub fn release(release: &Result<Release>, live: Option<&Live>, out: &mut Desired) {
    out.condition(match release {
        Ok(_) => Condition::new("ConfigValid", true, "Rendered", ""),
        Err(error) => Condition::new("ConfigValid", false, error.reason(), error)
            .with_event(Event::warning(error.reason(), error)),
    });
    out.condition(match (release, live) {
        (Ok(release), Some(live)) if !live.runs(release) => {
            let message = format!("the Deployment does not have revision {} yet", release.revision);
            Condition::new("UpdatePending", true, "RevisionChanged", message)
        }
        (Err(error), Some(_)) => Condition::new("UpdatePending", None, error.reason(), "the files cannot be rendered"),
        _ => Condition::new("UpdatePending", false, "UpToDate", ""),
    });
}

pub fn ready(service: &Parent<Microservice>, status: Status) -> Result<Condition> {
    if let Some(child) = service.refused().next() {
        return Ok(not_ready(child.state.reason(), child));
    }
    let deployment = deployment_ref(service);
    let progress = match service.child(&deployment).filter(|child| !child.message.is_empty()) {
        Some(child) => child.to_string(),
        None => format!("{deployment} is not rolled out yet"),
    };
    Ok(match (status.state, status.update_state) {
        (State::Initializing, _) => not_ready("Initializing", progress),
        (State::Updating, Step::WaitingForPodsRemoval) => not_ready("Updating", "waits for every old Pod to go"),
        (State::Updating, _) => not_ready("Updating", progress),
        (State::Running, _) if service.has_rolled_out(&deployment)? => Condition::new("Ready", true, "Running", ""),
        (State::Running, _) => not_ready("Progressing", progress),
    })
}

pub fn not_ready(reason: &str, message: impl Display) -> Condition {
    Condition::new("Ready", false, reason, message)
}

pub fn unmanaged() -> Condition {
    Condition::new("Ready", None, "Unmanaged", "nothing is created or changed while spec.isManaged is false")
}
