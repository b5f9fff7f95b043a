//! A live cluster as the world of a preview. It starts no watch, holds no Lease and cannot write.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use pintle_cluster::Cluster;
use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::{LogLevel, Millis};
use pintle_plan::identity::is_built_in;
use pintle_plan::marks::OWNER_LABEL;
use pintle_plan::preview::DryRun;
use pintle_plan::request::{Refusal, Write};
use pintle_plan::selector::Selector;
use pintle_plan::world::{Labelled, Selection, View};
use pintle_plan::{Key, Object, Plugin, Resource, World, offline};
use pintle_sandbox::Program;

type Address = (Arc<Resource>, Key);
type Listed = Result<Arc<[Object]>, Refusal>;

/// What the previews of all parents have in common.
pub struct Setting {
    pub cluster: Cluster,
    pub plugin: Arc<Plugin>,
    program: Program,
    /// Of which there may be children.
    kinds: Vec<Arc<Resource>>,
    /// It has the CRDs that this build would update, and of which the server has the old form.
    updated: offline::Cluster,
    was_forbidden: AtomicBool,
}

/// What has been read, so that many parents cost one list of each kind.
#[derive(Default)]
pub struct Memo {
    objects: Mutex<HashMap<Address, Option<Object>>>,
    lists: Mutex<HashMap<Selection, Listed>>,
    turn: tokio::sync::Mutex<()>,
}

pub struct Remote<'a> {
    setting: &'a Setting,
    view: Arc<Recall>,
    home: &'a str,
    blind_spot: Mutex<Option<(String, Refusal)>>,
}

struct Recall {
    cluster: Cluster,
    memo: Arc<Memo>,
}

impl Setting {
    pub fn new(
        cluster: Cluster,
        program: Program,
        plugin: Arc<Plugin>,
        kinds: Vec<Arc<Resource>>,
        updated: offline::Cluster,
    ) -> Self {
        Self { cluster, plugin, program, kinds, updated, was_forbidden: AtomicBool::default() }
    }

    /// Whether the user's RBAC has ruled out a dry run.
    pub fn was_forbidden(&self) -> bool {
        self.was_forbidden.load(Ordering::SeqCst)
    }

    /// The object as the server would give it under the updated CRDs.
    pub fn as_updated(&self, object: Object) -> Object {
        let is_affected = self.updates(object.api_version(), &object.key()) && !object.is_too_deep();
        if is_affected { Object::new(self.updated.defaulted(object.value())) } else { object }
    }

    fn updates(&self, api_version: &str, key: &Key) -> bool {
        !is_built_in(&key.group) && self.updated.resource(api_version, &key.kind).is_some()
    }
}

impl DryRun for Setting {
    async fn dry_run(&self, write: &Write) -> Option<Result<Option<Object>, Refusal>> {
        if self.updates(&write.resource.api_version, &write.key) {
            return None;
        }
        match self.cluster.dry_run_as(None, write).await {
            // The host may well do what this user may not.
            Err(refusal) if refusal.code == 403 && refusal.message.contains("is forbidden: User ") => {
                self.was_forbidden.store(true, Ordering::SeqCst);
                None
            }
            answer => Some(answer),
        }
    }
}

impl<'a> Remote<'a> {
    pub fn new(setting: &'a Setting, memo: Arc<Memo>, parent: &'a Key) -> Self {
        let view = Arc::new(Recall { cluster: setting.cluster.clone(), memo });
        Self { setting, view, home: &parent.namespace, blind_spot: Mutex::default() }
    }

    /// A kind that could not be listed, and why.
    pub fn blind_spot(&self) -> Option<(String, Refusal)> {
        self.blind_spot.lock().take()
    }

    async fn list(&self, selection: &Selection) -> Listed {
        let memo = &self.view.memo;
        let _turn = memo.turn.lock().await;
        if let Some(listed) = memo.lists.lock().get(selection) {
            return listed.clone();
        }
        let listed = self.setting.cluster.list(selection).await.map(|mut objects| {
            objects.sort_by_cached_key(Object::key);
            objects.into_iter().map(|object| self.setting.as_updated(object)).collect()
        });
        memo.lists.lock().insert(selection.clone(), listed.clone());
        listed
    }

    async fn marked(&self, resource: &Arc<Resource>) -> Listed {
        let within =
            |namespace| Selection { resource: resource.clone(), namespace, labels: Selector::has(OWNER_LABEL) };
        let home = Some(self.home.to_owned()).filter(|home| !home.is_empty() && resource.namespaced);
        if home.is_none() || self.setting.plugin.manifest.access.cross_namespace {
            match self.list(&within(None)).await {
                Err(refusal) if refusal.code == 403 && home.is_some() => {}
                listed => return listed,
            }
        }
        self.list(&within(home)).await
    }
}

impl View for Recall {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        self.cluster.resource_now(api_version, kind)
    }

    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        self.memo.objects.lock().get(&(resource.clone(), key.clone())).cloned()
    }

    fn select(&self, selection: &Selection) -> Option<Vec<Object>> {
        Some(self.memo.lists.lock().get(selection)?.as_ref().ok()?.to_vec())
    }

    fn log(&self, _: LogLevel, line: &str) {
        tracing::debug!(target: "pintle_plugin", "{line}");
    }
}

impl World for Remote<'_> {
    fn now(&self) -> Millis {
        pintle_engine::clock::now()
    }

    fn seed(&self) -> [u8; 32] {
        rand::random()
    }

    fn view(&self) -> Arc<dyn View> {
        self.view.clone()
    }

    async fn call(&self, call: Call) -> CallResult {
        self.setting.program.call(call)
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.setting.cluster.resource(api_version, kind).await
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        match self.view.get(resource, key) {
            Some(known) => Ok(known),
            None => self.fetch(resource, key).await,
        }
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        Ok(self.list(selection).await?.to_vec())
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        let live = self.setting.cluster.fetch(resource, key).await?.map(|object| self.setting.as_updated(object));
        self.view.memo.objects.lock().insert((resource.clone(), key.clone()), live.clone());
        Ok(live)
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        let mut labelled = Labelled::default();
        for resource in &self.setting.kinds {
            match self.marked(resource).await {
                Ok(objects) => {
                    let owned = objects.iter().filter(|object| object.label(OWNER_LABEL) == Some(owner));
                    labelled.found.extend(owned.map(|object| (resource.clone(), object.clone())));
                }
                Err(refusal) => {
                    *self.blind_spot.lock() = Some((resource.kind.clone(), refusal.clone()));
                    labelled.failed.push((resource.kind.clone(), refusal));
                }
            }
        }
        labelled
    }

    async fn fetch_labelled(&self, owner: &str, _: Option<&str>) -> Labelled {
        self.labelled(owner).await
    }

    async fn record_kind(&self, _: &Arc<Resource>) -> Result<(), Refusal> {
        Err(Refusal::lease_lost())
    }

    async fn write(&self, _: Write) -> Result<Option<Object>, Refusal> {
        Err(Refusal::lease_lost())
    }
}
