//! Fills an offline cluster with the objects that `render` was given.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::identity::is_built_in;
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::Cluster;
use pintle_plan::{Key, Object};
use serde_json::{Value, json};

use crate::input::Input;
use crate::inspect::describe_parent;
use crate::terminal;

struct Setup<'a> {
    cluster: Cluster,
    namespace: Option<&'a str>,
    origins: HashMap<Key, &'a str>,
}

pub fn cluster(manifest: &Manifest, inputs: &[Input], namespace: Option<&str>) -> Result<Cluster> {
    let mut setup = Setup { cluster: empty_cluster()?, namespace, origins: HashMap::new() };
    let is_crd = |input: &&Input| input.object.kind() == "CustomResourceDefinition";
    let (crds, others): (Vec<_>, Vec<_>) = inputs.iter().partition(is_crd);
    for crd in crds {
        setup.insert(crd).with_context(|| crd.origin.clone())?;
    }
    setup.cluster.install(manifest).context("a CRD of the plugin is refused")?;

    let (mut has_parent, mut near_misses) = (false, Vec::new());
    for input in others {
        let stored = setup.insert(input).with_context(|| input.origin.clone())?;
        if manifest.parent_kind(&stored.key()).is_some_and(|kind| kind.selects(&stored)) {
            check_parent(manifest, &stored, namespace).with_context(|| input.origin.clone())?;
            has_parent = true;
        } else if manifest.parents.iter().any(|parent| parent.kind.eq_ignore_ascii_case(stored.kind())) {
            near_misses.push(input);
        }
    }
    let serves = format!("{} serves {}", manifest.name, list(manifest.parents.iter().map(describe_parent)));
    ensure!(has_parent, "the input holds no parent: {serves}, but the input has {}", list(inputs.iter().map(type_of)));
    for input in near_misses {
        terminal::note(&format!("note: {}: this {} is not a parent: {serves}", input.origin, type_of(input)));
    }
    Ok(setup.cluster)
}

fn empty_cluster() -> Result<Cluster> {
    let cluster = Cluster::new();
    cluster.assume_kinds();
    // The output may be applied, so the passwords and certificates that a plugin makes must be sound.
    cluster.set_now(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().try_into()?);
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).context("cannot get random bytes")?;
    cluster.set_seed(seed);
    Ok(cluster)
}

impl<'a> Setup<'a> {
    fn insert(&mut self, Input { object, origin }: &'a Input) -> Result<Object> {
        let namespace = Some(object.namespace()).filter(|own| !own.is_empty()).or(self.namespace).unwrap_or("default");
        ensure!(
            is_dns_label(namespace) && namespace.len() <= 63,
            "`{namespace}` cannot name a namespace: use up to 63 of a-z, 0-9 and `-`"
        );
        if let Some(resource) = self.cluster.resource(object.api_version(), object.kind()) {
            let key = resource.key(namespace, object.name());
            if let Some(earlier) = self.origins.insert(key.clone(), origin) {
                bail!("{key} is also at {earlier}: give it once");
            }
        }
        let mut value = object.value().clone();
        if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.insert("namespace".into(), namespace.into());
            // With these, a child that was exported from a cluster would need no write, and not be printed.
            metadata.remove("managedFields");
        }
        Ok(self.cluster.insert(&value)?)
    }
}

/// Refuses some of what `kubectl apply` would, above all a misspelled field that the plugin would ignore.
fn check_parent(manifest: &Manifest, parent: &Object, namespace: Option<&str>) -> Result<()> {
    let (key, name) = (parent.key(), parent.name());
    if let Some(namespace) = namespace.filter(|namespace| ![*namespace, ""].contains(&parent.namespace())) {
        bail!("{key} is not in {namespace}: leave out either --namespace or its own");
    }
    // Each built-in kind has its own rule.
    ensure!(
        is_built_in(&key.group) || (name.split('.').all(is_dns_label) && name.len() <= 253),
        "`{name}` cannot name a custom resource: use up to 253 of a-z, 0-9, `-` and `.`"
    );
    let mut body = parent.value().as_object().cloned().unwrap_or_default();
    body.insert("metadata".into(), json!({"name": name, "namespace": parent.namespace()}));
    body.remove("status");
    let scratch = empty_cluster()?;
    scratch.install(manifest)?;
    scratch.apply(&body.into())?;
    Ok(())
}

fn is_dns_label(text: &str) -> bool {
    let is_inner = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && text.bytes().all(is_inner) && !text.starts_with('-') && !text.ends_with('-')
}

fn type_of(input: &Input) -> String {
    format!("{} ({})", input.object.kind(), input.object.api_version())
}

fn list(items: impl Iterator<Item = String>) -> String {
    let distinct = Vec::from_iter(items.collect::<BTreeSet<_>>());
    if distinct.is_empty() { "nothing".into() } else { distinct.join("; ") }
}
