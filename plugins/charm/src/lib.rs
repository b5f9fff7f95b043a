//! Runs an application whose operator sets scale, limits and storage, and whose own automation
//! supplies the pod spec.

mod definitions;
mod network;
mod pod_spec;
mod sources;
mod spec;
mod status;
mod storage;
#[cfg(test)]
mod tests;
mod validate;
mod workload;

use pintle_sdk::prelude::*;

use crate::pod_spec::PodSpec;
use crate::spec::{App, CharmApplication, given};
use crate::status::Phase;

#[reconcile(
    writes(
        "apiextensions.k8s.io/CustomResourceDefinition",
        "ConfigMap",
        "Secret",
        "apps/Deployment",
        "apps/StatefulSet",
        "Service",
        "networking.k8s.io/Ingress"
    ),
    reads("Pod")
)]
fn charm(app: &App, out: &mut Desired) -> Result<()> {
    let steered = steer(app, out);
    let (phase, message) = match out.freeze_if_invalid(steered)? {
        Ok(standing) => app.refusal().map_or(standing, |refusal| (Phase::Error, refusal)),
        Err(error) => (Phase::Error, error.to_string()),
    };
    status::report(app, phase, message, out)
}

fn steer(app: &App, out: &mut Desired) -> Result<(Phase, String)> {
    if app.scale == 0 {
        out.freeze();
        workload::stop(app, out);
        return Ok((Phase::Stopped, "spec.scale is 0".into()));
    }
    let Some(yaml) = given(&app.pod_spec) else {
        out.freeze();
        return Ok((Phase::Waiting, "waits for spec.podSpec to be set".into()));
    };
    let pod = PodSpec::parse(yaml)?;
    validate::spec(app, Some(&pod))?;
    add_children(app, &pod, out)?;
    Ok(match app.unready(out) {
        Some(child) => (Phase::Provisioning, child),
        None => (Phase::Active, "all units are ready".into()),
    })
}

fn add_children(app: &App, pod: &PodSpec, out: &mut Desired) -> Result<()> {
    let definitions = definitions::add(app, pod, out)?;
    let sources = sources::add(app, pod, out);
    let workload = out.add(workload::workload(app, pod)?).after_all(&definitions).after_all(&sources);
    app.await_rollout(&workload)?;
    network::add(app, pod, &definitions, out);
    Ok(())
}

/// Allows whatever comes with scale 0, since that must always be able to stop an application.
#[review(reviews(CharmApplication))]
fn check(review: &Review<CharmApplication>, _: &mut Verdict) -> Result<()> {
    let Some(app) = review.changed_spec().filter(|app| app.scale > 0) else { return Ok(()) };
    let pod = given(&app.pod_spec).map(PodSpec::parse).transpose()?;
    validate::spec(app, pod.as_ref())
}

plugin!(charm, check);
