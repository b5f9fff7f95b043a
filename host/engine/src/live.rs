//! A real cluster and a sandboxed plugin, as the world of one pass.

use std::sync::Arc;

use pintle_cluster::Tracker;
use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::{LogLevel, Millis};
use pintle_plan::policy::Subject;
use pintle_plan::preview::DryRun;
use pintle_plan::recording::Recording;
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::world::{Labelled, Selection, View};
use pintle_plan::{Key, Object, Parent, Resource, World};
use tokio::sync::OnceCell;

use crate::admission;
use crate::clock;
use crate::journal::Journal;
use crate::served::{Job, Served};
use crate::shards::Turn;
use crate::version::Version;

pub struct Live<'a> {
    pub served: &'a Served,
    pub version: &'a Version,
    pub view: Arc<LiveView>,
    shard: u8,
    /// Without it, nothing is written.
    turn: Option<Turn>,
    /// The parent, if it comes from a cache that was filled while another host served it.
    inherited: Option<Parent>,
    is_current: OnceCell<bool>,
}

pub struct LiveView {
    pub tracker: Arc<Tracker>,
    pub job: Job,
    journal: Arc<Journal>,
}

impl<'a> Live<'a> {
    pub fn new(served: &'a Served, version: &'a Version, tracker: Arc<Tracker>, job: Job) -> Self {
        let shard = served.host.options.shards.shard(&job.parent);
        let view = Arc::new(LiveView { tracker, job, journal: served.journal.clone() });
        Self { served, version, view, shard, turn: None, inherited: None, is_current: OnceCell::new() }
    }

    pub fn writing(self, turn: Turn, parent: &Parent) -> Self {
        let inherited = self.version.is_unheard_of(&self.view.job.parent, turn.tenure.began).then(|| parent.clone());
        Self { turn: Some(turn), inherited, ..self }
    }

    /// A standby's watch may have died unnoticed, and an old spec must not undo what the last holder wrote.
    async fn is_parent_current(&self) -> bool {
        let Some(Parent { resource, object, .. }) = &self.inherited else { return true };
        let check = async || match self.served.cluster.fetch(resource, &self.view.job.parent).await {
            Ok(live) => live.is_some_and(|live| live.resource_version() == object.resource_version()),
            Err(refusal) => refusal.is_final(),
        };
        *self.is_current.get_or_init(check).await
    }

    /// The parent's status or finalizer.
    fn is_bookkeeping(&self, write: &Write) -> bool {
        write.key == *self.view.job.parent && write.manager == self.version.plugin.manager()
    }

    /// Whom a write impersonates. Statuses, finalizers and events are the host's own doing.
    fn writer(&self, write: &Write) -> Option<String> {
        let (account, parent) = (self.version.account.as_ref()?, &*self.view.job.parent);
        let is_event = matches!(write.operation, Operation::Create { .. }) && write.key.is("", "Event");
        if is_event || self.is_bookkeeping(write) {
            return None;
        }
        let near = if parent.namespace.is_empty() { &self.served.host.home } else { &parent.namespace };
        Some(account.user(near))
    }
}

impl World for Live<'_> {
    fn now(&self) -> Millis {
        clock::now()
    }

    fn seed(&self) -> [u8; 32] {
        rand::random()
    }

    fn view(&self) -> Arc<dyn View> {
        self.view.clone()
    }

    async fn call(&self, call: Call) -> CallResult {
        let program = self.version.program.clone();
        self.served.calls.run(move || program.call(call)).await
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        if self.view.tracker.resource_now(api_version, kind).is_none() {
            self.served.tenant.pace_request().await;
        }
        self.view.tracker.resource(api_version, kind).await
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.view.tracker.get(resource, key).await
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        self.view.tracker.select(selection).await
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.served.cluster.fetch(resource, key).await
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        self.served.children.labelled(&self.version.plugin.manifest.access, self.shard, owner).await
    }

    async fn fetch_labelled(&self, owner: &str, namespace: Option<&str>) -> Labelled {
        self.served.children.fetch_labelled(&self.version.plugin.manifest.access, owner, namespace).await
    }

    async fn record_kind(&self, resource: &Arc<Resource>) -> Result<(), Refusal> {
        self.served.children.record(resource, self.shard).await
    }

    fn is_reviewed(&self, key: &Key) -> bool {
        self.served.host.policies.may_gate(self.served, key)
    }

    async fn review(&self, subject: Subject) -> Result<Vec<String>, Refusal> {
        admission::gate(self.served, subject).await
    }

    fn keep_failure(&self, occasion: u64, record: &dyn Fn() -> Option<Recording>) {
        let record = || Some(Recording { plugin: self.version.origin(), ..record()? });
        self.served.journal.keep(&self.view.job.parent, occasion, self.version.program.digest(), record);
    }

    async fn write(&self, write: Write) -> Result<Option<Object>, Refusal> {
        let Served { writes, tenant, cluster, meters, .. } = self.served;
        let Some(turn) = self.turn.clone() else { return Err(Refusal::lease_lost()) };
        if !self.is_parent_current().await {
            return Err(Refusal::lease_lost());
        }
        let slot = writes.clone().acquire_owned().await;
        tenant.pace_request().await;
        let (cluster, meters, writer) = (cluster.clone(), meters.clone(), self.writer(&write));
        let send = async move {
            let written = cluster.write_as(writer, &write, &turn.tenure.permit).await;
            meters.count_write(&write.operation, &written);
            drop((slot, turn));
            written
        };
        // A tenant's pass can be dropped, and whoever does that must know when the write is over.
        if tenant.is_some() {
            tokio::spawn(send).await.unwrap_or_else(|_| Err(Refusal::lease_lost()))
        } else {
            send.await
        }
    }
}

impl DryRun for Live<'_> {
    async fn dry_run(&self, write: &Write) -> Option<Result<Option<Object>, Refusal>> {
        // The parent's status and finalizer are no part of a preview.
        if self.is_bookkeeping(write) {
            return None;
        }
        self.served.tenant.pace_request().await;
        Some(self.served.cluster.dry_run_as(self.writer(write), write).await)
    }
}

impl View for LiveView {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        self.tracker.resource_now(api_version, kind)
    }

    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        self.tracker.get_now(resource, key)
    }

    fn select(&self, selection: &Selection) -> Option<Vec<Object>> {
        self.tracker.select_now(selection)
    }

    fn log(&self, level: LogLevel, line: &str) {
        self.journal.log(level, &self.job.parent, line);
    }
}
