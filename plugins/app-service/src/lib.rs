//! Installs and upgrades one tenant's component, waits a bounded time for the rollout, and keeps a log.

mod children;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod upgrade;
mod validate;

use pintle_sdk::prelude::*;

use crate::spec::{App, AppService};
use crate::upgrade::{Outcome, Upgrade};
use crate::validate::validate;

#[reconcile(writes(
    "Namespace",
    "ConfigMap",
    "Secret",
    "Service",
    "apps/Deployment",
    "apps/StatefulSet",
    "networking.k8s.io/Ingress"
))]
fn app_service(app: &App, out: &mut Desired) -> Result<()> {
    let (outcome, refused) = match validate(app) {
        Ok(()) => {
            let listed = children::list(app, out)?;
            (listed.outcome(app)?, Some(listed.refused_extras(app)))
        }
        Err(error) => {
            out.freeze();
            (Outcome::Failed(error), None)
        }
    };
    let mut upgrade = Upgrade::resume(app, &outcome)?;
    upgrade.warn(refused.as_deref().unwrap_or_default());
    upgrade.advance(&outcome, children::ready_replicas(app)?);
    upgrade.report(&outcome, out);
    out.condition(status::degraded(app, refused.as_deref()));
    Ok(())
}

#[review(reviews(AppService))]
fn check(review: &Review<AppService>, _: &mut Verdict) -> Result<()> {
    review.changed_spec().map_or(Ok(()), validate)
}

plugin!(app_service, check);
