//! Lists the object of each resource whose dependencies are ready.

use std::collections::{BTreeMap, BTreeSet};

use pintle_sdk::prelude::*;

use crate::api::Bundle;
use crate::graph::{Graph, Node};
use crate::kinds::ReadyWhen;
use crate::manifest;
use crate::outcome::{Outcome, retriable, terminal};

struct ReadyResource<'a> {
    live: Object,
    /// Its dependencies, theirs, and so on.
    ancestors: BTreeSet<&'a str>,
}

type Ready<'a> = BTreeMap<&'a str, ReadyResource<'a>>;

/// The outcome for each resource, by name.
pub fn advance<'a>(bundle: &Parent<Bundle>, graph: &Graph<'a>, out: &mut Desired) -> BTreeMap<&'a str, Outcome> {
    let (mut ready, mut outcomes) = (Ready::new(), BTreeMap::new());
    for node in &graph.nodes {
        let unready: Vec<&str> = node.dependencies.iter().copied().filter(|name| !ready.contains_key(name)).collect();
        let outcome = if unready.is_empty() {
            match apply(bundle, node, &ready, out) {
                Ok(Some(resource)) => {
                    ready.insert(node.name(), resource);
                    Outcome::Ready
                }
                Ok(None) => Outcome::InProgress,
                Err(error) => error.into(),
            }
        } else {
            Outcome::Blocked(format!("waits for {}", unready.join(", ")))
        };
        outcomes.insert(node.name(), outcome);
    }
    outcomes
}

/// Lists one object, and returns it if it is ready.
fn apply<'a>(
    bundle: &Parent<Bundle>,
    node: &Node<'a>,
    ready: &Ready<'a>,
    out: &mut Desired,
) -> Result<Option<ReadyResource<'a>>> {
    let target = manifest::target(node.resource)?;
    if target.is::<Bundle>() && target.name == bundle.name() {
        return Err(terminal("a Bundle cannot hold itself"));
    }
    let dependencies = || node.dependencies.iter().filter_map(|name| Some((*name, ready.get(name)?)));
    let sources = dependencies().map(|(name, resource)| (name, &resource.live)).collect();
    let manifest = manifest::render(node.resource, bundle.namespace(), &sources)?;
    let rule = ReadyWhen::of(&target)?;
    let live = bundle.live_object(&target)?;
    let verdict = live.as_ref().map_or(Readiness::Progressing, |live| rule.judge(live));

    // What looks ready may be about to be rewritten, which only the host can tell. `after` is not
    // transitive, so it has to name every ancestor for such a write to hold this object back.
    let mut ancestors = node.dependencies.clone();
    ancestors.extend(dependencies().flat_map(|(_, resource)| &resource.ancestors));
    let after = ancestors.iter().filter_map(|name| ready.get(name)).map(|resource| &resource.live);
    out.add(manifest).after_all(after).readiness(verdict);

    let Some(child) = bundle.child(&target) else { return Ok(None) };
    match (child.state, verdict) {
        (ChildState::Invalid | ChildState::Conflict, _) => Err(terminal(format_args!("{target}: {}", child.message))),
        (ChildState::Retrying | ChildState::Terminating, _) => {
            Err(retriable(format_args!("{target}: {}", child.message)))
        }
        (ChildState::Waiting, _) | (_, Readiness::Progressing) => Ok(None),
        (_, Readiness::Failed) => Err(terminal(format_args!("{target} reports ProgressDeadlineExceeded"))),
        (_, Readiness::Ready) => Ok(live.map(|live| ReadyResource { live, ancestors })),
    }
}
