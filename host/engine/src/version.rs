//! One version of a plugin, bound to the watches of its parents.

use std::sync::Arc;

use pintle_cluster::{Change, Size, Stored, Tracker, Watch};
use pintle_plan::identity::{is_built_in, split_api_version};
use pintle_plan::manifest::{ParentKind, Role};
use pintle_plan::recording::Origin;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::text::digest;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Parent, Plugin, Resource, StatusShape};
use pintle_sandbox::Program;
use tokio::time::Instant;

use crate::api::Account;
use crate::crds;
use crate::error::{Error, Patience};
use crate::served::Served;

/// Compiled and configured, but not yet known to fit the cluster.
#[derive(Clone)]
pub struct Candidate {
    pub program: Program,
    pub plugin: Plugin,
    /// Whom the writes of children impersonate.
    pub account: Option<Account>,
}

/// Names a version: a component with one configuration.
pub fn revision(component_digest: &str, config: &str) -> String {
    digest(format!("{component_digest}\n{config}"), 12)
}

impl Candidate {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.program.digest() == other.program.digest() && self.plugin.config == other.plugin.config
    }
}

pub struct Version {
    pub program: Program,
    pub plugin: Arc<Plugin>,
    pub account: Option<Account>,
    pub revision: Arc<str>,
    kinds: Vec<WatchedKind>,
}

struct WatchedKind {
    resource: Arc<Resource>,
    status: StatusShape,
    watch: Watch,
}

impl Version {
    /// Returns once the parents' caches are in sync. A watch that is running already is shared, not
    /// restarted. `tracker` wakes when the parents' CRDs change.
    pub async fn bind(
        served: &Arc<Served>,
        candidate: &Candidate,
        tracker: &Tracker,
        patience: Patience,
    ) -> Result<Self, Error> {
        let namespace = &served.namespace;
        let plugin = Arc::new(Plugin { namespace: namespace.clone(), ..candidate.plugin.clone() });
        let mut kinds = Vec::new();
        for kind in &plugin.manifest.parents {
            let resource = patience.persist(&format!("serve {}", kind.kind), || served_as(tracker, kind)).await?;
            if namespace.is_some() && !resource.namespaced {
                tracing::info!(
                    plugin = plugin.id,
                    kind = kind.kind,
                    "not serving a cluster-scoped kind from one namespace"
                );
                continue;
            }
            if kind.role == Role::Owner && !resource.has_status {
                tracing::warn!(plugin = plugin.id, kind = kind.kind, "no status subresource: reporting through events");
            }
            let what = format!("read the CRD of {}", kind.kind);
            let status = patience.persist(&what, || status_shape(served, tracker, &plugin, kind, &resource)).await?;
            // It is not filtered by label, because a parent that stops matching must still be seen.
            let selection =
                Selection { resource: resource.clone(), namespace: namespace.clone(), labels: Selector::default() };
            // Taking a version into service queues every parent, and less urgently than an edit does.
            let watch = served.cluster.watch_changes(selection, listener(served, &resource));
            patience.persist(&format!("list and watch {}", resource.plural), || watch.synced()).await?;
            kinds.push(WatchedKind { resource, status, watch });
        }
        if kinds.is_empty() && !plugin.manifest.parents.is_empty() {
            let fix = if served.tenant.is_some() {
                "only a ClusterPlugin serves those"
            } else {
                "run it without --namespace"
            };
            return Err(Error::Usage(format!("the parents of {} are cluster-scoped: {fix}", plugin.id)));
        }
        let Candidate { program, account, .. } = candidate.clone();
        Ok(Self { revision: revision(program.digest(), &plugin.config).into(), program, plugin, account, kinds })
    }

    /// For a recording.
    pub fn origin(&self) -> Origin {
        let (program, limits) = (&self.program, self.program.limits());
        Origin {
            name: self.plugin.id.clone(),
            version: program.manifest().version.clone(),
            digest: program.digest().to_owned(),
            memory_limit: limits.memory,
            time_limit: limits.time.as_millis().try_into().unwrap_or(u64::MAX),
        }
    }

    pub fn parent_kinds(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.iter().map(|kind| &*kind.resource)
    }

    /// Whether the manifest's own selectors choose the object.
    pub fn selects(&self, parent: &Parent) -> bool {
        self.plugin.manifest.parent_kind(&parent.object.key()).is_some_and(|kind| kind.selects(&parent.object))
    }

    /// Whether the other binding would give every pass the same inputs.
    pub fn is_bound_like(&self, other: &Self) -> bool {
        let shape = |kind: &WatchedKind| (kind.resource.clone(), kind.status.clone());
        self.kinds.iter().map(shape).eq(other.kinds.iter().map(shape))
    }

    pub fn parent(&self, key: &Key) -> Option<Parent> {
        let kind = self.kind(key)?;
        let object = kind.watch.get(&key.namespace, &key.name)?;
        Some(Parent { resource: kind.resource.clone(), object, status: kind.status.clone() })
    }

    /// Whether nothing has been heard of the parent since this time.
    pub fn is_unheard_of(&self, parent: &Key, since: Instant) -> bool {
        self.stored(parent).is_some_and(|stored| stored.is_older_than(since))
    }

    /// Whether the parent's spec is newer than its status.
    pub fn is_edited(&self, parent: &Key) -> bool {
        self.stored(parent).is_some_and(|stored| stored.awaits_controller())
    }

    /// The parent, without the cost of decoding it.
    pub fn stored(&self, parent: &Key) -> Option<Arc<Stored>> {
        self.kind(parent)?.watch.stored(&parent.namespace, &parent.name)
    }

    fn kind(&self, parent: &Key) -> Option<&WatchedKind> {
        self.kinds.iter().find(|kind| parent.is(kind.resource.group(), &kind.resource.kind))
    }

    pub fn cached(&self) -> Size {
        self.kinds.iter().map(|kind| kind.watch.size()).sum()
    }

    /// Every object of a parent kind, selected or not.
    pub fn parent_keys(&self) -> impl Iterator<Item = Key> {
        self.kinds.iter().flat_map(|kind| {
            kind.watch.names().into_iter().map(|(namespace, name)| kind.resource.key(&namespace, &name))
        })
    }
}

async fn served_as(tracker: &Tracker, kind: &ParentKind) -> Result<Arc<Resource>, Refusal> {
    let missing = || {
        Refusal::new(
            404,
            "NotFound",
            format!("the cluster has no {} in {}: install its CRD", kind.kind, kind.api_version),
        )
    };
    tracker.resource(&kind.api_version, &kind.kind).await?.ok_or_else(missing)
}

async fn status_shape(
    served: &Served,
    tracker: &Tracker,
    plugin: &Plugin,
    kind: &ParentKind,
    resource: &Resource,
) -> Result<StatusShape, Refusal> {
    let (group, version) = split_api_version(&resource.api_version);
    if kind.role == Role::Decorator || is_built_in(group) {
        return Ok(StatusShape::default());
    }
    let name = format!("{}.{group}", resource.plural);
    let crd = match crds::read(&served.host.cluster, tracker, &name).await {
        Ok(installed) => installed.map(|crd| crd.value().clone()),
        // The plugin's own CRD is the best guess at one that the host may not read.
        Err(refusal) if refusal.code == 403 => {
            plugin.manifest.crds.iter().find(|crd| crd["metadata"]["name"] == name).cloned()
        }
        Err(refusal) => return Err(refusal),
    };
    Ok(crd.map(|crd| StatusShape::of(&crd, version)).unwrap_or_default())
}

fn listener(served: &Arc<Served>, resource: &Arc<Resource>) -> impl Fn(&Change<'_>) + Send + Sync + 'static {
    let (served, resource) = (Arc::downgrade(served), resource.clone());
    move |change| {
        let (Some(served), Some(parent)) = (served.upgrade(), change.new.or(change.old)) else { return };
        let key = resource.key(parent.namespace(), parent.name());
        if change.new.is_some() && parent.is_orphaning() {
            served.note_orphaning(&key, parent.uid());
        }
        served.notice(&key, change);
    }
}
