//! What a registry reports: its host, its children and its conditions.

use pintle_sdk::prelude::*;

use crate::naming;
use crate::spec::Registry;

const KINDS: [&str; 5] = ["Deployment", "Service", "Ingress", "NetworkPolicy", "PodDisruptionBudget"];

/// What the plugin last observed.
#[schema]
pub struct Status {
    /// How to reach the server. Absent without an Ingress.
    info: Option<Info>,
    /// The children that exist.
    managed_resources: Vec<Resource>,
}

#[schema]
struct Info {
    /// The Ingress's host name.
    host: String,
}

#[schema]
struct Resource {
    /// The child's kind.
    kind: String,
    /// Its name.
    name: String,
    /// Its namespace.
    namespace: String,
}

/// Goes by the live children, so that it stays true while the spec is invalid.
pub fn describe(registry: &Registry, out: &mut Desired) -> Result<()> {
    let ingress = naming::existing(registry, "Ingress").map(|it| registry.live_object(it)).transpose()?.flatten();
    let host = ingress.as_ref().and_then(|ingress| ingress["spec"]["rules"][0]["host"].as_str());
    let children = KINDS.into_iter().filter_map(|kind| naming::existing(registry, kind)).map(|child| Resource {
        kind: child.kind.clone(),
        name: child.name.clone(),
        namespace: registry.namespace().into(),
    });
    out.status(Status { info: host.map(|host| Info { host: host.into() }), managed_resources: children.collect() });
    Ok(())
}

pub fn misconfigured(error: &Error, out: &mut Desired) {
    let event = Event::warning(error.reason(), error);
    out.condition(Condition::new("Ready", false, "Error", error));
    out.condition(Condition::new("ConfigurationError", true, error.reason(), error).with_event(event));
}

/// Judges the children that `out` lists.
pub fn progress(registry: &Registry, out: &mut Desired) {
    let ready = match registry.unready(out) {
        Some(child) => Condition::new("Ready", false, "Reconciling", child),
        None => Condition::new("Ready", true, "Reconciled", "the server is running"),
    };
    out.condition(refused(registry).unwrap_or(ready));
}

pub fn leaving(registry: &Registry, child: &ObjectRef, out: &mut Desired) {
    let waiting = Condition::new("Ready", false, "Reconciling", format_args!("waits for {child} to go"));
    out.condition(refused(registry).unwrap_or(waiting));
}

fn refused(registry: &Registry) -> Option<Condition> {
    let refusal = registry.refusal()?;
    Some(Condition::new("Ready", false, "Error", &refusal).with_event(Event::warning("WriteFailed", &refusal)))
}
