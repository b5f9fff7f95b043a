//! Restarts an annotated Deployment when a ConfigMap or Secret that it uses changes.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use pintle_sdk::{hash, pod, serde_json};

/// On the Deployment, where a change restarts nothing. It holds a [`Seen`].
const SEEN: &str = "reloader.pintle.dev/seen";
/// On the pod template, where a change replaces the Pods.
const RESTART: &str = "reloader.pintle.dev/restart";

#[kind(api_version = "apps/v1")]
struct Deployment {}

/// The data that the Pods are taken to run with.
#[schema]
#[derive(Default)]
struct Seen {
    /// A hash for each source, so that adding or dropping one is not mistaken for a change in it.
    hashes: BTreeMap<String, String>,
    /// The sources that caused a restart when `hashes` last changed.
    restarted_for: Vec<String>,
}

#[reconcile(decorator, annotations = "reloader.pintle.dev/enabled=true", reads("ConfigMap", "Secret"))]
fn reload(deployment: &Parent<Deployment>, out: &mut Desired) -> Result<()> {
    let template = &deployment["spec"]["template"];
    let mut seen: Seen = deployment.annotation(SEEN).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let hashes = current_hashes(template, &seen)?;
    let mut patch = json!({});
    if hashes != seen.hashes {
        let changed = hashes.iter().filter(|(source, now)| seen.hashes.get(*source).is_some_and(|then| then != *now));
        seen = Seen { restarted_for: changed.map(|(source, _)| source.clone()).collect(), hashes };
        if !seen.restarted_for.is_empty() {
            // Built on the last value, it is new even if the data has been like this before.
            let restart = hash((&template["metadata"]["annotations"][RESTART], &seen.hashes))?;
            patch = json!({"spec": {"template": {"metadata": {"annotations": {RESTART: restart}}}}});
        }
    }
    // One write both restarts and remembers it, so a crash can neither lose nor repeat a restart.
    patch["metadata"] = json!({"annotations": {SEEN: serde_json::to_string(&seen)?}});
    out.patch(deployment, patch);
    if !seen.restarted_for.is_empty() {
        // The host records this only in the pass that wrote the patch.
        out.event(Event::normal("Restarted", format_args!("the data of {} changed", seen.restarted_for.join(", "))));
    }
    Ok(())
}

fn current_hashes(template: &Value, seen: &Seen) -> Result<BTreeMap<String, String>> {
    let entry = |source: ObjectRef| {
        let (name, live) = (source.to_string(), cluster::get_object(source)?);
        // New Pods may not start without a source, so its deletion is no reason to replace working ones.
        let last = seen.hashes.get(&name).filter(|_| live.is_none()).cloned();
        Ok((name, last.unwrap_or_else(|| pod::hash_data(&live))))
    };
    pod::sources(template).into_iter().map(entry).collect()
}

plugin!(reload);
