//! An offline cluster as a pass sees it. Every future is ready at once.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::json;

use super::cluster::Cluster;
use super::lists::ListFault;
use super::server::in_version;
use crate::call::{Call, CallResult};
use crate::contract::{LogLevel, Millis};
use crate::identity::{Key, Resource};
use crate::marks::OWNER_LABEL;
use crate::object::Object;
use crate::request::{Refusal, Write};
use crate::world::{Labelled, Selection, View, World};

pub struct OfflineWorld<'a, F> {
    pub reader: Arc<Reader>,
    pub plugin: &'a str,
    pub parent: &'a Key,
    pub call: RefCell<F>,
}

pub struct Reader(pub Cluster);

impl Reader {
    pub fn read(&self, resource: &Resource, key: &Key) -> Option<Object> {
        self.0.get(key).map(|object| in_version(&object, resource))
    }

    pub fn list(&self, Selection { resource, namespace, labels }: &Selection) -> Vec<Object> {
        let in_scope = |key: &Key| !resource.namespaced || namespace.as_ref().is_none_or(|it| *it == key.namespace);
        let server = self.0.server();
        let all = server.of_kind(resource.group(), &resource.kind);
        let selected = all.filter(|(key, object)| in_scope(key) && labels.matches(|label| object.label(label)));
        selected.map(|(_, object)| in_version(object, resource)).collect()
    }

    /// The objects with this owner label, of the kinds in the plugin's ledger.
    pub fn labelled(&self, plugin: &str, owner: &str) -> Vec<(Arc<Resource>, Object)> {
        let mut found = Vec::new();
        for resource in self.0.with_ledger(plugin, |kinds| kinds.clone()) {
            let server = self.0.server();
            let all = server.of_kind(resource.group(), &resource.kind).map(|(_, object)| object);
            let owned = all.filter(|object| object.label(OWNER_LABEL) == Some(owner));
            found.extend(owned.map(|object| (resource.clone(), in_version(object, &resource))));
        }
        found
    }
}

impl View for Reader {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        Some(self.0.resource(api_version, kind))
    }

    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        Some(self.read(resource, key))
    }

    fn select(&self, selection: &Selection) -> Option<Vec<Object>> {
        Some(self.list(selection))
    }

    fn log(&self, level: LogLevel, line: &str) {
        self.0.append_log(level, line);
    }
}

impl<F: FnMut(Call) -> CallResult> World for OfflineWorld<'_, F> {
    fn now(&self) -> Millis {
        self.reader.0.now()
    }

    fn seed(&self) -> [u8; 32] {
        self.reader.0.next_seed()
    }

    fn view(&self) -> Arc<dyn View> {
        self.reader.clone()
    }

    async fn call(&self, call: Call) -> CallResult {
        self.call.borrow_mut()(call)
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        Ok(self.reader.0.resource(api_version, kind))
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        Ok(self.reader.read(resource, key))
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        Ok(self.reader.list(selection))
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        // A teardown would take a missing namespace for one that has been deleted.
        let is_home = key.is("", "Namespace") && key.name == self.parent.namespace;
        let implied = || Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name}}));
        Ok(self.reader.read(resource, key).or_else(|| is_home.then(implied)))
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        self.reader.0.list_children(self.plugin, self.reader.labelled(self.plugin, owner), true)
    }

    async fn fetch_labelled(&self, owner: &str, _namespace: Option<&str>) -> Labelled {
        self.reader.0.list_children(self.plugin, self.reader.labelled(self.plugin, owner), false)
    }

    async fn record_kind(&self, resource: &Arc<Resource>) -> Result<(), Refusal> {
        if let Some(ListFault::Refuse(refusal)) = self.reader.0.list_fault(&resource.kind) {
            return Err(refusal);
        }
        self.reader.0.with_ledger(self.plugin, |kinds| kinds.insert(resource.clone()));
        Ok(())
    }

    async fn write(&self, write: Write) -> Result<Option<Object>, Refusal> {
        self.reader.0.send(write)
    }
}
