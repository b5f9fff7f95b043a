//! Creates a group of objects in dependency order, and feeds values from one into the next.

mod api;
mod graph;
mod kinds;
mod leftovers;
mod manifest;
mod outcome;
mod path;
mod references;
mod rollout;
#[cfg(test)]
mod tests;

use pintle_sdk::prelude::*;

use crate::api::{Bundle, BundleStatus};
use crate::graph::Graph;
use crate::outcome::Summary;

// Any CRD can opt in, so the kinds are not known in advance.
#[reconcile(writes("*"), reads("*"), finalize = tear_down)]
fn bundle(bundle: &Parent<Bundle>, out: &mut Desired) -> Result<()> {
    let summary = match Graph::new(&bundle.resources) {
        Ok(graph) => Summary::new(&bundle.resources, &rollout::advance(bundle, &graph, out)),
        Err(error) => Summary::invalid(&bundle.resources, &error),
    };
    if summary.is_ready {
        out.pruning(Pruning::AllowEmpty);
    } else {
        out.keep_rest();
        out.pruning(Pruning::Hold);
    }
    let objects_to_delete = leftovers::schedule(bundle, summary.is_ready, out)?;
    out.status(BundleStatus { resource_statuses: summary.resources, objects_to_delete });
    summary.conditions.into_iter().for_each(|condition| out.condition(condition));
    Ok(())
}

/// With a finalizer on the Bundle, it is the host that deletes the objects, dependents first.
fn tear_down(_: &Parent<Bundle>, _: Departure, _: &mut Desired) -> Result<Teardown> {
    Ok(Teardown::Done)
}

#[review(reviews(Bundle))]
fn check(review: &Review<Bundle>, _: &mut Verdict) -> Result<()> {
    review.changed_spec().map_or(Ok(()), |bundle| Graph::new(&bundle.resources).map(drop))
}

plugin!(bundle, check);
