//! The stop-then-start update.
//!
//! The children follow the step that is stored ([`plan`]), never the one that is being returned
//! ([`advance`]). A host that is killed between any two writes therefore goes on where it was.

use pintle_sdk::prelude::*;

use crate::api::{LABEL, Microservice, REVISION, Status, Step};
use crate::children::{Plan, deployment_ref, token_name};
use crate::release::Release;

/// The Deployment as it is now.
pub struct Live(Object);

impl Live {
    pub fn read(service: &Parent<Microservice>) -> Result<Option<Self>> {
        Ok(service.live_object(deployment_ref(service))?.map(Self))
    }

    pub fn runs(&self, release: &Release) -> bool {
        self.0["spec"]["template"]["metadata"]["annotations"][REVISION] == release.revision
    }

    fn is_scaled_to_zero(&self) -> bool {
        self.0["spec"]["replicas"] == 0
    }

    /// The list of Pods can lag behind the Deployment, and the other way round, so both must agree.
    fn has_stopped(&self, service: &Object<Microservice>) -> Result<bool> {
        let terminating = self.0["status"]["terminatingReplicas"].as_u64().unwrap_or_default();
        Ok(self.is_scaled_to_zero() && self.0.is_rolled_out() && terminating == 0 && pods(service)?.is_empty())
    }
}

/// Terminating ones included.
pub fn pods(service: &Object<Microservice>) -> Result<Vec<Object>> {
    cluster::select_objects(&Query::new("v1", "Pod").labels(format!("{LABEL}={}", service.name())))
}

/// What to do at the stored step. There is no `release` while an override is bad.
pub fn plan<'a>(
    service: &Object<Microservice>,
    stored: Status,
    live: &Live,
    release: Option<&'a Release>,
) -> Result<Plan<'a>> {
    let replicas = match stored.update_state {
        Step::WaitingForPodsRemoval => 0,
        // The template may still be the old one, and the ConfigMap already the new one.
        Step::WaitingForPodsCreation if live.is_scaled_to_zero() => 0,
        Step::WaitingForPodsCreation | Step::None => service.instance_count,
    };
    let Some(release) = release else { return Ok(Plan::Hold { replicas }) };
    let may_apply = match stored.update_state {
        Step::None => live.runs(release),
        Step::WaitingForPodsRemoval => false,
        Step::WaitingForPodsCreation => live.runs(release) || live.has_stopped(service)?,
    };
    Ok(if may_apply { Plan::Apply(release) } else { Plan::Withhold { release, replicas } })
}

/// The status that follows the stored one.
pub fn advance(
    service: &Parent<Microservice>,
    stored: Status,
    live: &Live,
    release: Option<&Release>,
    out: &mut Desired,
) -> Result<Status> {
    let is_rolled_out = service.has_rolled_out(deployment_ref(service))?;
    // The new Pods would wait for a token that cannot be made, with the old ones stopped.
    let lacks_token = service.generate_token && !service.is_ready(ObjectRef::new("v1", "Secret", token_name(service)));
    Ok(match (stored.update_state, release) {
        (Step::None, Some(release)) if !live.runs(release) && service.updates_allowed && !lacks_token => {
            out.event(Event::normal("UpdateStarted", "stopping the Pods for an update"));
            Status::STOPPING
        }
        (Step::None, _) if is_rolled_out => Status::RUNNING,
        (Step::WaitingForPodsRemoval, Some(_)) if live.has_stopped(service)? => Status::STARTING,
        (Step::WaitingForPodsCreation, Some(release)) if live.runs(release) && is_rolled_out => {
            out.event(Event::normal("UpdateFinished", format_args!("revision {} is rolled out", release.revision)));
            Status::RUNNING
        }
        (Step::WaitingForPodsCreation, Some(release)) if !live.runs(release) && !live.has_stopped(service)? => {
            Status::STOPPING
        }
        _ => stored,
    })
}
