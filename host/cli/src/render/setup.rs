//! Fills an offline cluster with the objects that `render` was given.

use std::collections::HashMap;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::Object;
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::Cluster;
use serde_json::{Value, json};

use crate::input::Input;

pub fn cluster(manifest: &Manifest, inputs: &[Input], namespace: Option<&str>) -> Result<Cluster> {
    let cluster = Cluster::new();
    cluster.assume_kinds();
    // The output may be applied, so the passwords and certificates that a plugin makes must be sound.
    cluster.set_now(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().try_into()?);
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).context("cannot get random bytes")?;
    cluster.set_seed(seed);

    let mut origins = HashMap::new();
    let mut add = |input: &Input| {
        let stored = insert(&cluster, &input.object, namespace, |key| origins.get(key).cloned());
        stored.inspect(|stored| drop(origins.insert(stored.key(), input.origin.clone()))).context(input.origin.clone())
    };
    let (crds, others): (Vec<_>, Vec<_>) =
        inputs.iter().partition(|input| input.object.kind() == "CustomResourceDefinition");
    crds.into_iter().try_for_each(|crd| add(crd).map(drop))?;
    cluster.install(manifest).context("a CRD of the plugin is refused")?;

    let mut parents = 0;
    for input in others {
        let stored = add(input)?;
        if manifest.parent_kind(&stored.key()).is_some_and(|kind| kind.selects(&stored)) {
            check_parent(manifest, &stored, namespace).with_context(|| input.origin.clone())?;
            parents += 1;
        }
    }
    ensure!(parents > 0, "the input holds no parent: {} serves {}", manifest.name, served(manifest));
    Ok(cluster)
}

fn insert(
    cluster: &Cluster,
    object: &Object,
    namespace: Option<&str>,
    earlier_origin: impl Fn(&pintle_plan::Key) -> Option<String>,
) -> Result<Object> {
    let namespace = Some(object.namespace()).filter(|own| !own.is_empty()).or(namespace).unwrap_or("default");
    let key = cluster.resource(object.api_version(), object.kind()).map(|kind| kind.key(namespace, object.name()));
    if let Some((key, origin)) = key.as_ref().and_then(|key| Some((key, earlier_origin(key)?))) {
        bail!("{key} is also at {origin}: give it once");
    }
    let mut value = object.value().clone();
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("namespace".into(), namespace.into());
        // With these, a child that was exported from a cluster would need no write, and not be printed.
        metadata.remove("managedFields");
    }
    Ok(cluster.insert(&value)?)
}

/// Refuses what `kubectl apply` would, above all a misspelled field that the plugin would ignore.
fn check_parent(manifest: &Manifest, parent: &Object, namespace: Option<&str>) -> Result<()> {
    if let Some(namespace) = namespace.filter(|namespace| ![*namespace, ""].contains(&parent.namespace())) {
        bail!("{} is not in {namespace}: leave out either --namespace or its own", parent.key());
    }
    let mut body = parent.value().as_object().cloned().unwrap_or_default();
    body.insert("metadata".into(), json!({"name": parent.name(), "namespace": parent.namespace()}));
    body.remove("status");
    let scratch = Cluster::new();
    scratch.assume_kinds();
    scratch.install(manifest)?;
    scratch.apply(&body.into())?;
    Ok(())
}

fn served(manifest: &Manifest) -> String {
    let kinds: Vec<String> = manifest.parents.iter().map(crate::inspect::describe_parent).collect();
    if kinds.is_empty() { "no kind".into() } else { kinds.join("; ") }
}
