//! An offline cluster as its user sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::collector::Cascade;
use super::lists::ListFault;
use super::schema::Misfit;
use super::server::Server;
use super::{controllers, validation};
use crate::contract::{LogLevel, Millis};
use crate::identity::{Key, Resource};
use crate::manifest::Manifest;
use crate::object::{Object, text};
use crate::request::{Operation, Refusal, Write};

/// 2030-01-01T00:00:00Z.
const START: Millis = 1_893_456_000_000;

/// A handle on an offline cluster. Clones share it.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    server: Mutex<Server>,
    /// The kinds that each plugin has recorded.
    ledgers: Mutex<BTreeMap<String, BTreeSet<Arc<Resource>>>>,
    seed: Mutex<[u8; 32]>,
    log: Mutex<Vec<(LogLevel, String)>>,
    writes: Mutex<Vec<Exchange>>,
    disturbance: Mutex<Disturbance>,
    list_faults: Mutex<BTreeMap<String, ListFault>>,
}

type Disturbance = Box<dyn FnMut(&Write) -> Option<Fault> + Send>;

/// What can go wrong with a write.
#[derive(Clone, Debug)]
pub enum Fault {
    /// It has no effect, and gets this answer.
    Refuse(Refusal),
    /// It takes effect, and no answer comes.
    LoseAnswer,
}

/// A write that a pass sent, and what came of it.
#[derive(Clone)]
pub struct Exchange {
    pub write: Write,
    pub before: Option<Object>,
    pub after: Option<Object>,
    pub refusal: Option<Refusal>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new()
    }
}

/// Setting it up.
impl Cluster {
    /// An empty cluster that serves the built-in kinds. Its clock stands at the start of 2030.
    pub fn new() -> Self {
        Self(Arc::new(Shared {
            server: Mutex::new(Server::new(START)),
            ledgers: Mutex::default(),
            seed: Mutex::default(),
            log: Mutex::default(),
            writes: Mutex::default(),
            disturbance: Mutex::new(Box::new(|_| None)),
            list_faults: Mutex::default(),
        }))
    }

    /// Adds those of the manifest's CRDs that are not there yet.
    pub fn install(&self, manifest: &Manifest) -> Result<(), Refusal> {
        manifest.crds.iter().try_for_each(|crd| match self.insert(crd) {
            Err(refusal) if refusal.code != 409 => Err(refusal),
            _ => Ok(()),
        })
    }

    /// Serves any custom kind that has no CRD here. It gets a status subresource, and is namespaced
    /// unless it is named like `ClusterIssuer`.
    pub fn assume_kinds(&self) {
        self.server().assume_kinds = true;
    }

    /// Refuses each write that does not fit its kind's schema: a CRD's, or Kubernetes' own.
    pub fn enforce_schemas(&self) {
        self.server().is_strict = true;
    }

    /// A copy that goes its own way, with no log, writes or disturbance yet.
    pub(super) fn fork(&self) -> Self {
        let copy = Self::new();
        *copy.server() = self.server().clone();
        copy.0.ledgers.lock().clone_from(&self.0.ledgers.lock());
        copy.set_seed(*self.0.seed.lock());
        copy
    }

    /// All randomness follows from the seed. Until one is set, generated secrets are predictable.
    pub fn set_seed(&self, seed: [u8; 32]) {
        *self.0.seed.lock() = seed;
    }

    pub fn now(&self) -> Millis {
        self.server().now
    }

    pub fn set_now(&self, now: Millis) {
        self.server().now = now;
    }

    pub fn advance(&self, time: Duration) {
        self.set_now(self.now().saturating_add(time.as_millis().try_into().unwrap_or(Millis::MAX)));
    }

    /// Asks `hook` before each write of a pass. It may read and change objects meanwhile.
    pub fn disturb(&self, hook: impl FnMut(&Write) -> Option<Fault> + Send + 'static) {
        *self.0.disturbance.lock() = Box::new(hook);
    }

    /// Sets what goes wrong when a pass looks for children of this kind.
    pub fn disturb_lists(&self, kind: &str, fault: Option<ListFault>) {
        let mut faults = self.0.list_faults.lock();
        faults.remove(kind);
        faults.extend(fault.map(|fault| (kind.to_owned(), fault)));
    }
}

/// Acting as a user or another controller. An object without a namespace goes to `default`.
impl Cluster {
    /// Adds an object as it is given, with any status, UID and generation. A CRD is served at once.
    pub fn insert(&self, object: &Value) -> Result<Object, Refusal> {
        let (resource, key) = self.locate(object)?;
        self.server().insert(&resource, &key, object)
    }

    /// Creates or changes an object, like `kubectl apply --server-side --force-conflicts`.
    pub fn apply(&self, object: &Value) -> Result<Object, Refusal> {
        let (resource, key) = self.locate(object)?;
        self.request(resource, &key, "kubectl", Operation::Apply { body: object.clone(), status: false })
    }

    /// Sends a JSON merge patch under this field manager.
    pub fn edit(&self, key: &Key, manager: &str, patch: &Value) -> Result<Object, Refusal> {
        let (resource, _) = self.existing(key)?;
        self.request(resource, key, manager, Operation::Merge { patch: patch.clone(), status: false })
    }

    /// Merges `status` into the object's status.
    pub fn patch_status(&self, key: &Key, status: &Value) -> Result<Object, Refusal> {
        let (resource, _) = self.existing(key)?;
        let operation = Operation::Merge { patch: json!({"status": status}), status: resource.has_status };
        self.request(resource, key, controllers::MANAGER, operation)
    }

    /// Writes the status that the object's controller would, once all is well.
    pub fn make_ready(&self, key: &Key) -> Result<Object, Refusal> {
        let (resource, object) = self.existing(key)?;
        match controllers::ready(&object).filter(|_| resource.has_status) {
            Some(status) => self.patch_status(key, &status),
            None => Ok(object),
        }
    }

    /// Fails a Deployment, Job, Pod, PersistentVolumeClaim or custom resource, as its controller would.
    pub fn make_failed(&self, key: &Key, message: &str) -> Result<Object, Refusal> {
        let (_, object) = self.existing(key)?;
        let cannot = || Refusal::new(400, "BadRequest", format!("{key} cannot fail: its kind has no such status"));
        self.patch_status(key, &controllers::failed(&object, message).ok_or_else(cannot)?)
    }

    /// Deletes an object, or leaves it terminating while a finalizer holds it.
    pub fn delete(&self, key: &Key, cascade: Cascade) -> Result<(), Refusal> {
        self.existing(key)?;
        let mut server = self.server();
        server.delete(key, cascade);
        server.collect();
        Ok(())
    }

    pub(super) fn locate(&self, object: &Value) -> Result<(Arc<Resource>, Key), Refusal> {
        let resource = self.server().served(text(&object["apiVersion"]), text(&object["kind"]))?;
        let namespace = object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        let key = resource.key(namespace.unwrap_or("default"), text(&object["metadata"]["name"]));
        Ok((resource, key))
    }

    fn existing(&self, key: &Key) -> Result<(Arc<Resource>, Object), Refusal> {
        let object = self.get(key).ok_or_else(|| validation::not_found(key))?;
        Ok((self.locate(object.value())?.0, object))
    }

    fn request(
        &self,
        resource: Arc<Resource>,
        key: &Key,
        manager: &str,
        operation: Operation,
    ) -> Result<Object, Refusal> {
        let write = Write { resource, key: key.clone(), manager: manager.to_owned(), operation };
        self.server().write(&write)?.ok_or_else(|| validation::not_found(key))
    }
}

/// Looking at it. Lists are in order of group, kind, namespace and name.
impl Cluster {
    pub fn resource(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        self.server().resource(api_version, kind)
    }

    /// An object as admission would see it, with the defaults of its CRD.
    pub fn defaulted(&self, object: &Value) -> Value {
        self.server().defaulted(object)
    }

    /// What in the object does not fit its kind's schema.
    pub fn misfits(&self, object: &Value) -> Vec<Misfit> {
        self.server().misfits(object)
    }

    pub fn get(&self, key: &Key) -> Option<Object> {
        self.server().objects.get(key).cloned()
    }

    pub fn list(&self, group: &str, kind: &str) -> Vec<Object> {
        self.server().of_kind(group, kind).map(|(_, object)| object.clone()).collect()
    }

    /// Everything, Events and CRDs included.
    pub fn objects(&self) -> Vec<Object> {
        self.server().objects.values().cloned().collect()
    }

    /// The Events, oldest first.
    pub fn events(&self) -> Vec<Object> {
        let mut events = [self.list("", "Event"), self.list("events.k8s.io", "Event")].concat();
        events.sort_by_key(|event| event.resource_version().parse::<u64>().ok());
        events
    }

    /// What plugins have logged since this was last called.
    pub fn take_log(&self) -> Vec<(LogLevel, String)> {
        std::mem::take(&mut self.0.log.lock())
    }

    /// The writes that passes have sent since this was last called, refused ones included.
    pub fn take_writes(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.0.writes.lock())
    }
}

/// Serving a pass.
impl Cluster {
    pub(super) fn server(&self) -> MutexGuard<'_, Server> {
        self.0.server.lock()
    }

    pub(super) fn with_ledger<T>(&self, plugin: &str, use_it: impl FnOnce(&mut BTreeSet<Arc<Resource>>) -> T) -> T {
        use_it(self.0.ledgers.lock().entry(plugin.to_owned()).or_default())
    }

    pub(super) fn list_fault(&self, kind: &str) -> Option<ListFault> {
        self.0.list_faults.lock().get(kind).cloned()
    }

    pub(super) fn next_seed(&self) -> [u8; 32] {
        let mut seed = self.0.seed.lock();
        *seed = Sha256::digest(*seed).into();
        Sha256::new().chain_update("call").chain_update(*seed).finalize().into()
    }

    pub(super) fn append_log(&self, level: LogLevel, line: &str) {
        self.0.log.lock().push((level, line.to_owned()));
    }

    pub(super) fn send(&self, write: Write) -> Result<Option<Object>, Refusal> {
        let fault = (self.0.disturbance.lock())(&write);
        let before = self.get(&write.key);
        let answer = match fault {
            None => self.server().write(&write),
            Some(Fault::Refuse(refusal)) => Err(refusal),
            Some(Fault::LoseAnswer) => {
                let _lost = self.server().write(&write);
                Err(Refusal::new(0, "", "the connection closed before the answer came"))
            }
        };
        let after = self.get(&write.key);
        self.0.writes.lock().push(Exchange { write, before, after, refusal: answer.as_ref().err().cloned() });
        answer
    }
}

/// Such as `apply Deployment/web in shop`, without the body.
impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.write.operation {
            Operation::Apply { status: false, .. } => "apply",
            Operation::Apply { status: true, .. } => "apply-status",
            Operation::Merge { status: false, .. } => "patch",
            Operation::Merge { status: true, .. } => "patch-status",
            Operation::Create { dry_run: false, .. } => "create",
            Operation::Create { dry_run: true, .. } => "dry-run",
            Operation::Delete { .. } => "delete",
        };
        write!(f, "{verb} {}", self.write.key)?;
        self.refusal.as_ref().map_or(Ok(()), |refusal| write!(f, " ({})", refusal.code))
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
