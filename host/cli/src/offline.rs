//! Fills an offline cluster with the objects in some files.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::call::CallResult;
use pintle_plan::contract::{Answer, Readiness};
use pintle_plan::identity::is_built_in;
use pintle_plan::manifest::Manifest;
use pintle_plan::names::is_dns_label;
use pintle_plan::offline::{Cluster, MisfitKind};
use pintle_plan::request::Refusal;
use pintle_plan::{Key, Object};
use serde_json::{Value, json};

use crate::describe;
use crate::input::{Input, Place};
use crate::terminal;

/// Puts objects into a cluster, and says where one stands that does not go in.
pub struct Filler<'a> {
    cluster: &'a Cluster,
    /// For objects that name none.
    namespace: &'a str,
    origins: HashMap<Key, Place>,
}

impl<'a> Filler<'a> {
    pub fn new(cluster: &'a Cluster, namespace: &'a str) -> Self {
        Self { cluster, namespace, origins: HashMap::new() }
    }

    /// `store` gets the object with its namespace filled in.
    pub fn add(&mut self, input: &Input, store: impl FnOnce(Value) -> Result<Object, Refusal>) -> Result<Object> {
        let Input { object, origin } = input;
        let namespace = Some(object.namespace()).filter(|own| !own.is_empty()).unwrap_or(self.namespace);
        ensure!(
            is_dns_label(namespace),
            origin.at("metadata.namespace").error(format!("`{namespace}` is not up to 63 of a-z, 0-9 and inner `-`"))
        );
        let resource = self.cluster.resource(object.api_version(), object.kind());
        let Some(resource) = resource else {
            let problem = format!("there is no kind {} in {}", object.kind(), object.api_version());
            bail!(origin.at("kind").error(problem + ": check it and `apiVersion`, or add its CRD"));
        };
        let key = resource.key(namespace, object.name());
        if let Some(earlier) = self.origins.insert(key.clone(), origin.clone()) {
            bail!("{origin}: {key} is also at {earlier}: give it once");
        }
        let mut value = object.value().clone();
        value["metadata"]["namespace"] = namespace.into();
        store(value).map_err(|refusal| refused(origin, &refusal))
    }
}

/// Points at the first field that the refusal names, in the object or patch at `origin`.
pub fn refused(origin: &Place, refusal: &Refusal) -> anyhow::Error {
    match refusal.causes.first() {
        Some(cause) => origin.at(&cause.field).error(&cause.message),
        None => origin.error(refusal),
    }
}

/// Refuses what `kubectl apply` would, above all a misspelled field that the plugin would ignore.
/// An object that is not `whole` may lack required fields.
pub fn check_schema(cluster: &Cluster, Input { object, origin }: &Input, is_whole: bool) -> Result<()> {
    // What a cluster has stored fits that cluster, which may be a later Kubernetes.
    let is_exported = !object.uid().is_empty();
    if is_exported && is_built_in(&object.key().group) {
        return Ok(());
    }
    let mut misfits = cluster.misfits(object.value());
    misfits.retain(|misfit| {
        (is_whole || misfit.kind != MisfitKind::Missing) && !(is_exported && misfit.field.starts_with("status"))
    });
    misfits.first().map_or(Ok(()), |misfit| Err(origin.at(&misfit.field).error(&misfit.problem)))
}

pub fn is_crd(input: &Input) -> bool {
    input.object.kind() == "CustomResourceDefinition"
}

/// `versions` are those of one plugin. The first one's CRDs are installed, and the parents must fit the last.
pub fn cluster(versions: &[&Manifest], inputs: &[Input], namespace: Option<&str>) -> Result<Cluster> {
    let manifest = versions.last().context("there is no plugin")?;
    let (cluster, latest) = (empty_cluster(), empty_cluster());
    let mut filler = Filler::new(&cluster, namespace.unwrap_or("default"));
    let insert = |mut value: Value| {
        // With these, a child that was exported from a cluster would need no write, and not be printed.
        value["metadata"]["managedFields"] = json!(null);
        cluster.insert(&value)
    };
    for crd in inputs.iter().filter(|input| is_crd(input)) {
        latest.insert(filler.add(crd, insert)?.value())?;
    }
    let installed = versions.iter().try_for_each(|version| cluster.install(version));
    installed.and_then(|()| latest.install(manifest)).context("a CRD of the plugin is refused")?;

    let (mut has_parent, mut near_misses) = (false, Vec::new());
    for input in inputs.iter().filter(|input| !is_crd(input)) {
        let stored = filler.add(input, insert)?;
        if manifest.parent_kind(&stored.key()).is_some_and(|kind| kind.selects(&stored)) {
            if let Some(namespace) = namespace.filter(|namespace| ![*namespace, ""].contains(&stored.namespace())) {
                let problem = format!("{} is not in {namespace}: leave out either this or --namespace", stored.key());
                bail!(input.origin.at("metadata.namespace").error(problem));
            }
            check_schema(&latest, input, true)?;
            has_parent = true;
        } else if manifest.parents.iter().any(|parent| parent.kind.eq_ignore_ascii_case(stored.kind())) {
            near_misses.push(input);
        }
    }
    let serves = format!("{} serves {}", manifest.name, describe::parents(manifest));
    ensure!(has_parent, "the input holds no parent: {serves}, but the input has {}", list(inputs.iter().map(type_of)));
    for input in near_misses {
        terminal::note(&format!("note: {}: this {} is not a parent: {serves}", input.origin, type_of(input)));
    }
    Ok(cluster)
}

pub fn empty_cluster() -> Cluster {
    let cluster = Cluster::new();
    cluster.assume_kinds();
    // The output may be applied, so the passwords and certificates that a plugin makes must be sound.
    cluster.set_now(pintle_engine::clock::now());
    cluster.set_seed(rand::random());
    cluster
}

/// A plugin's own rule for readiness waits for a controller that is not there.
pub fn assume_ready(mut result: CallResult) -> CallResult {
    if let Ok(Answer::Desired(desired)) = &mut result {
        for child in desired.children.iter_mut().filter(|child| child.readiness == Some(Readiness::Progressing)) {
            child.readiness = Some(Readiness::Ready);
        }
    }
    result
}

fn type_of(input: &Input) -> String {
    format!("{} ({})", input.object.kind(), input.object.api_version())
}

fn list(items: impl Iterator<Item = String>) -> String {
    let distinct = Vec::from_iter(items.collect::<BTreeSet<_>>());
    if distinct.is_empty() { "nothing".into() } else { distinct.join("; ") }
}
