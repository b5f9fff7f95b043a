//! A cluster in memory with one plugin at work on it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pintle_plan::Key;
use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::ReviewOrigin;
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::{self, Cascade, Driver, Fault};
use pintle_plan::policy::Subject;
use pintle_plan::request::Refusal;
use serde::Serialize;
use serde_json::{Value, json};

use super::calls::{answer, judge};
use crate::value::{items, text};
use crate::{Condition, Error, Event, Kind, Object, ObjectRef, Plugin, Result, Timestamp, Verdict};

const HOLD: &str = "test.pintle.dev/hold";

type NativeDriver = Driver<Box<dyn FnMut(Call) -> CallResult>>;

/// A cluster in memory with one plugin at work on it. Nothing happens until [`settle`](Self::settle).
///
/// An object or a reference without a namespace is in `default`.
pub struct Cluster {
    plugin: Arc<Plugin>,
    manifest: Manifest,
    config: Value,
    objects: offline::Cluster,
    driver: NativeDriver,
    auto_ready: bool,
    refusals: Arc<Mutex<BTreeMap<Key, Refusal>>>,
}

/// Running the plugin.
impl Cluster {
    /// Checks the plugin's manifest and installs its CRDs. The clock stands at the start of 2030.
    #[track_caller]
    pub fn new(plugin: Plugin) -> Self {
        Self::with_config(plugin, json!({}))
    }

    /// Like [`new`](Self::new), with a configuration.
    #[track_caller]
    pub fn with_config(plugin: Plugin, config: Value) -> Self {
        let manifest = must(Manifest::parse(&plugin.manifest().to_string()));
        let (plugin, objects) = (Arc::new(plugin), offline::Cluster::new());
        let refusals: Arc<Mutex<BTreeMap<Key, Refusal>>> = Arc::default();
        let refused = refusals.clone();
        objects.disturb(move |write| must(refused.lock()).get(&write.key).cloned().map(Fault::Refuse));
        let driver = start(&objects, &plugin, &manifest, &config);
        Self { plugin, manifest, config, objects, driver, auto_ready: false, refusals }
    }

    /// Changes the configuration, and forgets all that a host keeps in memory.
    #[track_caller]
    pub fn set_config(&mut self, config: Value) {
        self.config = config;
        self.restart();
    }

    /// Forgets all that a host keeps in memory, such as its back-off after a refused write.
    #[track_caller]
    pub fn restart(&mut self) {
        self.driver = start(&self.objects, &self.plugin, &self.manifest, &self.config);
    }

    /// Whether children become ready by themselves. At first they do not.
    pub fn set_auto_ready(&mut self, auto_ready: bool) {
        self.auto_ready = auto_ready;
    }

    /// Reconciles every parent until nothing changes. Whatever backs off waits for [`advance`](Self::advance).
    #[track_caller]
    pub fn settle(&mut self) {
        self.driver.set_auto_ready(self.auto_ready);
        must(self.driver.settle());
    }

    /// The time that the plugin is given.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.objects.now())
    }

    /// Moves the clock, and settles at each time on the way that a parent has asked to be woken at.
    #[track_caller]
    pub fn advance(&mut self, time: Duration) {
        let end = self.now() + time;
        while let Some(wake) = self.next_wake().filter(|wake| self.now() < *wake && *wake <= end) {
            self.objects.set_now(wake.as_millis());
            self.settle();
        }
        self.objects.set_now(end.as_millis());
    }

    /// The earliest time at which a parent is to be reconciled even if nothing changes.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.driver.next_wake().map(Timestamp::from_millis)
    }

    /// Asks the plugin's policies whether this object may be created, or replace the stored one.
    /// Nothing is stored, and [`apply`](Self::apply) does not ask. An error says why there is no verdict.
    #[track_caller]
    pub fn review(&self, object: impl Serialize) -> Result<Verdict> {
        let mut object = self.objects.defaulted(&must(serde_json::to_value(object)));
        let key = self.key(&object);
        if !key.namespace.is_empty() {
            object["metadata"]["namespace"] = key.namespace.as_str().into();
        }
        let subject = Subject::write(ReviewOrigin::Admission, pintle_plan::Object::new(object), self.objects.get(&key));
        let hosted = Arc::new(must(pintle_plan::Plugin::new(self.manifest.clone(), &self.config)));
        let judged = self.objects.review(&hosted, &subject, |call| judge(&self.plugin, call)).transpose();
        let judgement = judged.map_err(|why| Error::permanent("PolicyFailed", why))?.unwrap_or_default();
        let mut verdict = Verdict::default();
        judgement.violations.iter().for_each(|violation| verdict.deny(violation));
        judgement.warnings.iter().for_each(|warning| verdict.warn(warning));
        judgement.mutated.map_or(Ok(()), |object| verdict.mutate(object.value())).map(|()| verdict)
    }
}

/// Acting as a user, or as another controller.
impl Cluster {
    /// Creates or changes an object, like `kubectl apply --server-side`.
    #[track_caller]
    pub fn apply(&self, object: impl Serialize) -> ObjectRef {
        must(self.objects.apply(&must(serde_json::to_value(object)))).value().into()
    }

    /// [Applies](Self::apply) each document of a YAML text, such as an `include_str!` of an example.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) -> Vec<ObjectRef> {
        let documents: Vec<Value> = must(serde_saphyr::from_multiple(yaml));
        documents.iter().filter(|document| !document.is_null()).map(|document| self.apply(document)).collect()
    }

    /// Adds an object just as it is given, with its status: a Pod, say.
    #[track_caller]
    pub fn insert(&self, object: impl Serialize) -> ObjectRef {
        must(self.objects.insert(&must(serde_json::to_value(object)))).value().into()
    }

    /// Changes an object by a JSON merge patch, in which `null` removes a field.
    #[track_caller]
    pub fn edit(&self, target: impl Into<ObjectRef>, patch: Value) {
        must(self.objects.edit(&self.key(target), "kubectl-edit", &patch));
    }

    /// Merges fields into an object's status.
    #[track_caller]
    pub fn edit_status(&self, target: impl Into<ObjectRef>, status: Value) {
        must(self.objects.patch_status(&self.key(target), &status));
    }

    /// Writes the status that the object's controller would, once all is well.
    #[track_caller]
    pub fn make_ready(&self, target: impl Into<ObjectRef>) {
        must(self.objects.make_ready(&self.key(target)));
    }

    /// Fails a Deployment, Job, Pod, PersistentVolumeClaim or custom resource, as its controller would.
    #[track_caller]
    pub fn make_failed(&self, target: impl Into<ObjectRef>, message: &str) {
        must(self.objects.make_failed(&self.key(target), message));
    }

    /// Deletes an object, and its dependents in the background.
    #[track_caller]
    pub fn delete(&self, target: impl Into<ObjectRef>) {
        must(self.objects.delete(&self.key(target), Cascade::Background));
    }

    /// Deletes an object's dependents, and then the object.
    #[track_caller]
    pub fn delete_in_foreground(&self, target: impl Into<ObjectRef>) {
        must(self.objects.delete(&self.key(target), Cascade::Foreground));
    }

    /// Puts a finalizer on an object, so that a delete leaves it terminating.
    #[track_caller]
    pub fn hold(&self, target: impl Into<ObjectRef>) {
        self.set_hold(&target.into(), Some(HOLD));
    }

    /// Undoes [`hold`](Self::hold).
    #[track_caller]
    pub fn release(&self, target: impl Into<ObjectRef>) {
        self.set_hold(&target.into(), None);
    }

    /// Makes the API server call every write of the plugin to this object invalid.
    #[track_caller]
    pub fn refuse(&self, target: impl Into<ObjectRef>, message: &str) {
        must(self.refusals.lock()).insert(self.key(target), Refusal::new(422, "Invalid", message));
    }

    /// Undoes [`refuse`](Self::refuse), and ends the host's back-off.
    #[track_caller]
    pub fn accept(&mut self, target: impl Into<ObjectRef>) {
        must(self.refusals.lock()).remove(&self.key(target));
        self.restart();
    }

    #[track_caller]
    fn set_hold(&self, target: &ObjectRef, hold: Option<&str>) {
        let object = self.object(target);
        let others = items(&object["metadata"]["finalizers"]).iter().map(text).filter(|name| *name != HOLD);
        let patch = json!({"metadata": {"finalizers": others.chain(hold).collect::<Value>()}});
        // Taking the last finalizer off a terminating object ends it.
        match self.objects.edit(&self.key(target), "kubectl-edit", &patch) {
            Err(refusal) if refusal.code == 404 => {}
            edited => drop(must(edited)),
        }
    }
}

/// Looking at the result.
impl Cluster {
    /// An object, if it exists.
    pub fn get(&self, target: impl Into<ObjectRef>) -> Option<Object> {
        self.objects.get(&self.key(target)).as_ref().map(exposed)
    }

    /// An object that must exist.
    #[track_caller]
    pub fn object(&self, target: impl Into<ObjectRef>) -> Object {
        let target = target.into();
        must(self.get(&target).ok_or_else(|| format!("there is no {target}")))
    }

    /// Every object of one kind, in order of namespace, then name.
    pub fn list<K: Kind>(&self) -> Vec<Object> {
        let (group, kind) = crate::access::group_and_kind::<K>();
        self.objects.list(group, kind).iter().map(exposed).collect()
    }

    /// The existing children of a parent, each as `Kind/name`, sorted.
    pub fn children(&self, parent: impl Into<ObjectRef>) -> Vec<String> {
        let children = self.driver.children(&self.key(parent));
        let mut names: Vec<_> = children.iter().map(|child| ObjectRef::from(child.value()).to_string()).collect();
        names.sort();
        names
    }

    /// A condition that the object must have.
    #[track_caller]
    pub fn condition(&self, target: impl Into<ObjectRef>, type_: &str) -> Condition {
        let object = self.object(target);
        must(object.condition(type_).ok_or_else(|| format!("{object:?} has no {type_}: {}", object["status"])))
    }

    /// Every event so far, the host's own included, oldest first.
    pub fn events(&self) -> Vec<Event> {
        let events = self.objects.events().into_iter().map(|event| {
            let event = event.value();
            let of_type = if event["type"] == "Warning" { Event::warning } else { Event::normal };
            of_type(text(&event["reason"]), text(event.get("note").unwrap_or(&event["message"])))
        });
        events.collect()
    }

    /// The lines that the hooks have logged since this was last called.
    pub fn take_log(&self) -> Vec<String> {
        self.objects.take_log().into_iter().map(|(_, line)| line).collect()
    }

    /// The writes that the host has sent since this was last called, such as
    /// `apply ConfigMap/web in default`, `apply-status Site/web in default` or `delete Job/x in default`.
    pub fn take_writes(&self) -> Vec<String> {
        self.objects.take_writes().iter().map(ToString::to_string).collect()
    }

    fn key(&self, target: impl Into<ObjectRef>) -> Key {
        let target = target.into();
        let (group, kind, namespace, name) = target.identity("default");
        match self.objects.resource(&target.api_version, kind) {
            Some(resource) => resource.key(namespace, name),
            None => Key::new(group, kind, namespace, name),
        }
    }
}

#[track_caller]
fn start(objects: &offline::Cluster, plugin: &Arc<Plugin>, manifest: &Manifest, config: &Value) -> NativeDriver {
    let (hosted, plugin) = (must(pintle_plan::Plugin::new(manifest.clone(), config)), plugin.clone());
    must(NativeDriver::new(objects, hosted, Box::new(move |call| answer(&plugin, call))))
}

fn exposed(object: &pintle_plan::Object) -> Object {
    object.value().clone().into()
}

#[track_caller]
fn must<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
