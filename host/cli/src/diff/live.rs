//! Compares a build with a live cluster: it finds the parents, and previews each with dry runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt as _, TryStreamExt as _};
use pintle_cluster::{Cluster, LEASES};
use pintle_engine::{DEFAULT_NAMESPACE, crds, kinds_in_ledger, ledger_name, writable};
use pintle_plan::access::Verb;
use pintle_plan::identity::split_api_version;
use pintle_plan::manifest::ParentKind;
use pintle_plan::object::text;
use pintle_plan::preview::{self, Preview};
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Parent, Plugin, Resource, StatusShape, offline};
use pintle_sandbox::Program;
use serde_json::Value;

use super::Args;
use super::findings::Findings;
use super::installed::Installed;
use super::remote::{Memo, Remote, Setting};
use crate::describe;
use crate::{target, terminal};

const SIDE_BY_SIDE: usize = 8;
/// For a parent that changes while it is looked at.
const ATTEMPTS: usize = 3;

pub async fn compare(program: &Program, args: &Args) -> Result<Findings> {
    let cluster = Cluster::connect(args.connection.options()).await?;
    let installed = Installed::find(&cluster, program, args).await?;
    let (plugin, title) = (installed.plugin.clone(), format!("{} {}", installed.plugin.id, program.manifest().version));
    let mut findings = Findings { title, not_admitted: installed.missing_grants(), ..Findings::default() };
    let updated = compare_crds(&cluster, &plugin, &mut findings).await?;
    let parents = find_parents(&cluster, &plugin, &updated, args).await?;
    let parents = installed.in_scope(&cluster, parents).await?;
    let is_served =
        |it: &&Parent| plugin.manifest.parent_kind(&it.object.key()).is_some_and(|kind| kind.selects(&it.object));
    let served = parents.iter().filter(is_served).count();

    let kinds = child_kinds(&cluster, &plugin, &parents).await?;
    let setting = Setting::new(cluster, installed.program, plugin, kinds, updated);
    let shared = Arc::default();
    let previews = futures::stream::iter(parents).map(|parent| preview_of(&setting, &shared, parent));
    let mut previews: Vec<Preview> =
        previews.buffered(SIDE_BY_SIDE).try_filter_map(async |it| Ok(it)).try_collect().await?;
    previews.retain(|preview| !preview.is_empty());
    if setting.was_forbidden() {
        terminal::note(
            "note: you may not write some of this, so it is worked out without the server's defaults and checks",
        );
    }
    Ok(Findings { compared: served.max(previews.len()), parents: previews, ..findings })
}

/// `None` if the parent has gone meanwhile.
async fn preview_of(setting: &Setting, shared: &Arc<Memo>, mut parent: Parent) -> Result<Option<Preview>> {
    let (key, mut memo) = (parent.object.key(), shared.clone());
    for _ in 0..ATTEMPTS {
        let world = Remote::new(setting, memo, &key);
        let current = Parent { object: setting.as_updated(parent.object.clone()), ..parent.clone() };
        let previewed = preview::with_dry_runs(&world, setting, &setting.plugin, current).await;
        if let Some((kind, refusal)) = world.blind_spot() {
            bail!("cannot list the children of the kind {kind}: {refusal}");
        }
        if let Ok(preview) = previewed {
            return Ok(Some(preview));
        }
        let Some(object) = setting.cluster.fetch(&parent.resource, &key).await? else { return Ok(None) };
        (parent.object, memo) = (object, Arc::default());
    }
    bail!("{key} keeps changing, or the server does not answer its dry runs: try again")
}

/// What is not there, or is not ours to read, is no error.
pub async fn try_fetch(cluster: &Cluster, api_version: &str, key: &Key) -> Result<Option<Object>, Refusal> {
    let Some(resource) = cluster.resource(api_version, &key.kind).await? else { return Ok(None) };
    target::fetch_if_allowed(cluster, &resource, key).await
}

async fn installed_crd(cluster: &Cluster, name: &str) -> Result<Option<Object>, Refusal> {
    let key = Key::new("apiextensions.k8s.io", "CustomResourceDefinition", "", name);
    try_fetch(cluster, "apiextensions.k8s.io/v1", &key).await
}

/// Returns the CRDs that the host would update.
async fn compare_crds(cluster: &Cluster, plugin: &Plugin, findings: &mut Findings) -> Result<offline::Cluster> {
    const FILLED_IN: [&str; 3] = ["spec.conversion", "spec.names.listKind", "spec.names.singular"];
    let updated = offline::Cluster::new();
    for crd in &plugin.manifest.crds {
        let (group, kind) = (text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]));
        let Some(live) = installed_crd(cluster, text(&crd["metadata"]["name"])).await? else {
            if cluster.resource_in_any_version(group, kind).await?.is_none() {
                findings.compare_crd(None, crd, &[]);
            }
            continue;
        };
        if crds::is_outdated(&plugin.id, &live, crd) {
            updated.insert(crd)?;
            findings.compare_crd(Some(live.value()), crd, &FILLED_IN);
        }
    }
    Ok(updated)
}

/// Those that are not selected are among them, since they may have children from when they were.
async fn find_parents(
    cluster: &Cluster,
    plugin: &Plugin,
    updated: &offline::Cluster,
    args: &Args,
) -> Result<Vec<Parent>> {
    let mut only = None;
    if let Some(named) = &args.parent {
        let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
        let key = target::fetch(cluster, named, namespace).await?.1.key();
        ensure!(
            plugin.manifest.parent_kind(&key).is_some(),
            "{key} is no parent: {} serves {}",
            plugin.id,
            describe::parents(&plugin.manifest)
        );
        only = Some(key);
    }
    let mut parents = Vec::new();
    for kind in
        plugin.manifest.parents.iter().filter(|kind| only.as_ref().is_none_or(|key| key.is(kind.group(), &kind.kind)))
    {
        let Some(resource) = cluster.resource(&kind.api_version, &kind.kind).await? else {
            let is_in_use = cluster.resource_in_any_version(kind.group(), &kind.kind).await?.is_some();
            ensure!(
                !is_in_use,
                "the cluster does not serve {} in {} yet: update its CRD first",
                kind.kind,
                kind.api_version
            );
            continue;
        };
        let objects = match &only {
            Some(key) => Vec::from_iter(cluster.fetch(&resource, key).await?),
            None if args.namespace.is_some() && !resource.namespaced => continue,
            None => {
                let selection = Selection {
                    resource: resource.clone(),
                    namespace: args.namespace.clone(),
                    labels: Selector::default(),
                };
                cluster
                    .list(&selection)
                    .await
                    .with_context(|| format!("cannot list {} (-n names one namespace)", resource.plural))?
            }
        };
        let status = status_shape(cluster, plugin, updated, kind, &resource).await?;
        parents.extend(objects.into_iter().map(|object| Parent {
            resource: resource.clone(),
            object,
            status: status.clone(),
        }));
    }
    Ok(parents)
}

async fn status_shape(
    cluster: &Cluster,
    plugin: &Plugin,
    updated: &offline::Cluster,
    kind: &ParentKind,
    resource: &Resource,
) -> Result<StatusShape> {
    let name = format!("{}.{}", resource.plural, kind.group());
    let own = plugin.manifest.crds.iter().find(|crd| crd["metadata"]["name"] == name);
    let installed =
        installed_crd(cluster, &name).await?.filter(|_| updated.resource(&kind.api_version, &kind.kind).is_none());
    let crd: Option<&Value> = installed.as_ref().map(Object::value).or(own);
    Ok(crd.map(|crd| StatusShape::of(crd, split_api_version(&kind.api_version).1)).unwrap_or_default())
}

/// The kinds that the manifest names for writing and, where it has a `*`, those in the plugin's ledger.
async fn child_kinds(cluster: &Cluster, plugin: &Plugin, parents: &[Parent]) -> Result<Vec<Arc<Resource>>> {
    let access = &plugin.manifest.access;
    let rules =
        access.objects.iter().filter(|rule| rule.verbs.iter().any(|verb| matches!(verb, Verb::Write | Verb::Any)));
    let (open, named): (Vec<_>, Vec<_>) = rules.partition(|rule| rule.group == "*" || rule.kind == "*");
    let mut kinds = BTreeSet::new();
    for rule in named {
        kinds.extend(cluster.resource_in_any_version(&rule.group, &rule.kind).await?);
    }
    if !open.is_empty() && !parents.is_empty() {
        let ledgers = find_ledgers(cluster, &plugin.id, parents).await?;
        if ledgers.is_empty() {
            terminal::note("note: the plugin has no ledger that you can read, so deletions may be missing");
        }
        for ledger in &ledgers {
            let unreadable = || format!("{} is not a ledger that this release can read: upgrade pintle", ledger.key());
            for (api_version, kind) in kinds_in_ledger(ledger).with_context(unreadable)? {
                kinds.extend(writable(cluster, access, &api_version, &kind).await?);
            }
        }
    }
    Ok(Vec::from_iter(kinds))
}

/// A host keeps its ledgers where its Leases are.
async fn find_ledgers(cluster: &Cluster, id: &str, parents: &[Parent]) -> Result<Vec<Object>> {
    let leases =
        cluster.list(&Selection { resource: LEASES.clone(), namespace: None, labels: Selector::default() }).await;
    let homes: BTreeSet<&str> = match &leases {
        Ok(leases) => leases.iter().filter(|lease| lease.name().starts_with("pintle")).map(Object::namespace).collect(),
        Err(_) => parents.iter().map(|parent| parent.object.namespace()).collect(),
    };
    let mut ledgers = Vec::new();
    for home in &homes | &BTreeSet::from([DEFAULT_NAMESPACE]) {
        let key = Key::new("", "ConfigMap", home, &ledger_name(id));
        ledgers.extend(try_fetch(cluster, "v1", &key).await?);
    }
    Ok(ledgers)
}
