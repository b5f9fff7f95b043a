//! A real cluster and a sandboxed plugin, as the world of one pass.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pintle_cluster::Tracker;
use pintle_plan::call::{Call, CallError, CallResult, FaultKind};
use pintle_plan::contract::{LogLevel, Millis};
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::world::{Labelled, Selection, View};
use pintle_plan::{Key, Object, Resource, World};

use crate::served::{Job, Served};
use crate::version::Version;

pub struct Live<'a> {
    pub served: &'a Served,
    pub version: &'a Version,
    pub view: Arc<LiveView>,
}

pub struct LiveView {
    pub tracker: Arc<Tracker>,
    pub job: Job,
}

pub fn now() -> Millis {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_millis().try_into().unwrap_or(Millis::MAX)
}

impl Live<'_> {
    /// Whom a write impersonates. Statuses, finalizers and events are the host's own doing.
    pub fn writer(&self, write: &Write) -> Option<String> {
        let (account, parent) = (self.version.account.as_ref()?, &*self.view.job.parent);
        let is_event = matches!(write.operation, Operation::Create { .. }) && write.key.is("", "Event");
        if is_event || (write.key == *parent && write.manager == self.version.plugin.manager()) {
            return None;
        }
        let near = if parent.namespace.is_empty() { &self.served.host.home } else { &parent.namespace };
        Some(format!("system:serviceaccount:{}:{}", account.namespace.as_ref().unwrap_or(near), account.name))
    }
}

impl World for Live<'_> {
    fn now(&self) -> Millis {
        now()
    }

    fn seed(&self) -> [u8; 32] {
        rand::random()
    }

    fn view(&self) -> Arc<dyn View> {
        self.view.clone()
    }

    async fn call(&self, call: Call) -> CallResult {
        let _turn = self.served.calls.acquire().await;
        let program = self.version.program.clone();
        tokio::task::spawn_blocking(move || program.call(call)).await.unwrap_or_else(|error| {
            Err(CallError::Fault {
                kind: FaultKind::Trap,
                message: format!("the host failed during the call: {error}"),
            })
        })
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.view.tracker.resource(api_version, kind).await
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.view.tracker.get(resource, key).await
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        self.view.tracker.select(selection).await
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.served.host.cluster.fetch(resource, key).await
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        self.served.children.labelled(&self.version.plugin.manifest.access, owner).await
    }

    async fn fetch_labelled(&self, owner: &str, namespace: Option<&str>) -> Labelled {
        self.served.children.fetch_labelled(&self.version.plugin.manifest.access, owner, namespace).await
    }

    async fn record_kind(&self, resource: &Arc<Resource>) -> Result<(), Refusal> {
        self.served.children.record(resource).await
    }

    async fn write(&self, write: Write) -> Result<Option<Object>, Refusal> {
        let _turn = self.served.writes.acquire().await;
        self.served.host.cluster.write_as(self.writer(&write), &write, &self.served.permit).await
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
        const TARGET: &str = "pintle_plugin";
        let plugin = &*self.job.plugin;
        match level {
            LogLevel::Debug => tracing::debug!(target: TARGET, plugin, parent = self.job.title(), "{line}"),
            LogLevel::Info => tracing::info!(target: TARGET, plugin, parent = self.job.title(), "{line}"),
            LogLevel::Warn => tracing::warn!(target: TARGET, plugin, parent = self.job.title(), "{line}"),
            LogLevel::Error => tracing::error!(target: TARGET, plugin, parent = self.job.title(), "{line}"),
        }
    }
}
