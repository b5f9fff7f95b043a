//! Runs an Apicurio Registry 2.x server for each `ApicurioRegistry`.

mod config;
mod deployment;
mod naming;
mod network;
mod pod;
mod preview;
mod settings;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod validate;

use pintle_sdk::prelude::*;

use crate::spec::{ApicurioRegistry, Registry};

#[reconcile(
    adopts(
        "apps/Deployment",
        "Service",
        "networking.k8s.io/Ingress",
        "networking.k8s.io/NetworkPolicy",
        "policy/PodDisruptionBudget"
    ),
    reads("apps/Deployment", "Secret"),
    finalize = shut_down
)]
fn registry(registry: &Registry, out: &mut Desired) -> Result<()> {
    status::describe(registry, out)?;
    let checked = validate::spec(registry).and_then(|()| validate::https_secret(registry));
    if let Err(error) = out.freeze_if_invalid(checked)? {
        status::misconfigured(&error, out);
        return Ok(());
    }
    add_children(registry, out)?;
    status::progress(registry, out);
    Ok(())
}

fn add_children(registry: &Registry, out: &mut Desired) -> Result<()> {
    let managed = &registry.deployment.managed_resources;
    let identity = deployment::choose(registry)?;
    let workload = out.add(deployment::deployment(registry, &identity)?).adopt();
    registry.await_rollout(&workload)?;

    let pods = identity.pod_selector(registry);
    let service = out.add(network::service(registry, &pods)).adopt();
    if !managed.disable_ingress && registry.configuration.security.https.allows_http() {
        // Many clusters give an Ingress no address, and the server is up without one.
        out.add(network::ingress(registry)).adopt().after(&service).readiness(Readiness::Ready);
    }
    if !managed.disable_network_policy {
        out.add(network::policy(registry, &pods)).adopt();
    }
    if !managed.disable_pod_disruption_budget {
        out.add(deployment::disruption_budget(registry, &pods)).adopt();
    }
    Ok(())
}

/// Takes the traffic away before the servers go: first the Ingress, then the Service.
fn shut_down(registry: &Registry, _: Departure, out: &mut Desired) -> Result<Teardown> {
    let Some(next) = ["Ingress", "Service"].into_iter().find_map(|kind| naming::existing(registry, kind)) else {
        return Ok(Teardown::Done);
    };
    out.remove(next);
    out.keep_rest();
    status::describe(registry, out)?;
    status::leaving(registry, next, out);
    Ok(Teardown::Pending)
}

#[review(reviews(ApicurioRegistry))]
fn check(review: &Review<ApicurioRegistry>, _: &mut Verdict) -> Result<()> {
    review.changed_spec().map_or(Ok(()), validate::spec)
}

plugin!(registry, check);
