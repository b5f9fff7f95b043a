//! Runs a stateless service whose old and new versions must never run together.

mod api;
mod children;
mod files;
mod release;
mod report;
#[cfg(test)]
mod tests;
mod update;
mod validate;

use pintle_sdk::prelude::*;

use crate::api::{Microservice, State, Status};
use crate::release::Release;
use crate::update::Live;
use crate::validate::validate;

#[reconcile(writes("ConfigMap", "Secret", "Service", "apps/Deployment"), reads("ConfigMap", "Pod", Microservice))]
fn microservice(service: &Parent<Microservice>, out: &mut Desired) -> Result<()> {
    let stored: Status = service.status()?;
    out.status(stored);
    if let Err(error) = validate(service) {
        report::invalid(service, &error, out);
        out.freeze();
        return Ok(());
    }

    let release = Release::new(service, files::overrides(service)?.as_ref());
    let live = Live::read(service)?;
    report::release(&release, live.as_ref(), out);
    if !service.is_managed {
        out.condition(report::unmanaged());
        out.freeze();
        return Ok(());
    }

    let release = release.as_ref();
    let status = match (&live, release) {
        (Some(live), _) => {
            children::list(service, update::plan(service, stored, live, release.ok())?, out);
            update::advance(service, stored, live, release.ok(), out)?
        }
        (None, Ok(release)) => return create(service, stored, release, out),
        (None, Err(error)) => {
            children::list(service, children::Plan::Hold { replicas: service.instance_count }, out);
            out.status(Status::INITIALIZING);
            out.condition(report::not_ready(error.reason(), error));
            return Ok(());
        }
    };
    out.status(status);
    out.condition(report::ready(service, status)?);
    Ok(())
}

/// Without a Deployment there is nothing to update: everything is made from the spec as it is.
fn create(service: &Parent<Microservice>, stored: Status, release: &Release, out: &mut Desired) -> Result<()> {
    let obstacles = obstacles(service, release)?;
    // Once the Deployment is back, only the stored state can tell that it is new.
    if obstacles.is_empty() && stored.state == State::Initializing {
        children::list(service, children::Plan::Apply(release), out);
    } else {
        out.freeze();
    }
    out.status(Status::INITIALIZING);
    out.condition(match obstacles.is_empty() {
        true => report::ready(service, Status::INITIALIZING)?,
        false => report::not_ready("Blocked", format_args!("waits for {}", obstacles.join(", "))),
    });
    Ok(())
}

/// The services that are not ready yet, and Pods of another version that a deleted Deployment has left.
fn obstacles(service: &Parent<Microservice>, release: &Release) -> Result<Vec<String>> {
    let mut obstacles = Vec::new();
    for other in service.wait_for.iter().map(ObjectRef::of::<Microservice>) {
        if !cluster::get_object(&other)?.is_some_and(|other| other.is_true("Ready") && !other.is_terminating()) {
            obstacles.push(format!("{other} to be ready"));
        }
    }
    let is_outdated = |pod: &Object| pod.annotation(api::REVISION).is_some_and(|it| it != release.revision);
    if update::pods(service)?.iter().any(is_outdated) {
        obstacles.push("the Pods of an earlier version to go".into());
    }
    Ok(obstacles)
}

#[review(reviews(Microservice))]
fn check(review: &Review<Microservice>, _: &mut Verdict) -> Result<()> {
    review.changed_spec().map_or(Ok(()), validate)
}

plugin!(microservice, check);
