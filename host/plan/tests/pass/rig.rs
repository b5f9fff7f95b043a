//! One parent on an offline cluster, with a plugin whose answers a test dictates.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::{Answer, Child, ChildState, Condition, Desired, Event, Failure, Hook, ObjectRef};
use pintle_plan::manifest::Manifest;
use pintle_plan::object::{items, text};
use pintle_plan::offline::{Cluster, Driver, Fault};
use pintle_plan::report::Report;
use pintle_plan::{Key, Object, Plugin};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub const HOME: &str = "default";

type Script = Box<dyn FnMut(Call) -> CallResult>;

pub struct Rig {
    pub cluster: Cluster,
    pub driver: Driver<Script>,
    pub manifest: Manifest,
    script: Rc<RefCell<Script>>,
}

impl Rig {
    /// The plugin owns `Shop`s, and may do anything anywhere.
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn finalizing() -> Self {
        Self::with(|manifest| manifest["hooks"] = json!(["reconcile", "finalize"]))
    }

    pub fn with(change_manifest: impl FnOnce(&mut Value)) -> Self {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let mut manifest = json!({
            "name": "shop", "version": "1.0.0", "hooks": ["reconcile"], "crds": [crd(schema)],
            "parents": [{"apiVersion": "example.com/v1", "kind": "Shop"}],
            "access": {"objects": [{"group": "*", "kind": "*", "verbs": ["*"]}], "crossNamespace": true},
        });
        change_manifest(&mut manifest);
        let manifest: Manifest = serde_json::from_value(manifest).unwrap();
        let script: Rc<RefCell<Script>> = Rc::new(RefCell::new(Box::new(|_| Ok(Answer::Desired(Desired::default())))));
        let (cluster, shared) = (Cluster::new(), script.clone());
        let call: Script = Box::new(move |call| shared.borrow_mut()(call));
        let driver = Driver::new(&cluster, Plugin::new(manifest.clone(), &json!({})).unwrap(), call).unwrap();
        cluster.insert(&object("example.com/v1", "Shop", "shop", json!({"spec": {}}))).unwrap();
        Self { cluster, driver, manifest, script }
    }

    pub fn script(&self, script: impl FnMut(Call) -> CallResult + 'static) {
        *self.script.borrow_mut() = Box::new(script);
    }

    /// `reconcile` gives this answer from now on, and `finalize` is done at once.
    pub fn answer(&self, answer: CallResult) {
        self.script(move |call| if call.hook == Hook::Reconcile { answer.clone() } else { Ok(Answer::Done) });
    }

    /// Settles on this answer.
    pub fn reconcile(&mut self, desired: Desired) -> Report {
        self.answer(Ok(Answer::Desired(desired)));
        self.settle()
    }

    pub fn settle(&mut self) -> Report {
        self.driver.settle().unwrap().pop().expect("the parent has a report")
    }

    /// Settles, and tells whether the parent has gone.
    pub fn is_gone(&mut self) -> bool {
        self.driver.settle().unwrap();
        self.cluster.get(&parent_key()).is_none()
    }

    /// Moves the clock to the time that the last pass asked for, and returns how far that was.
    pub fn wake(&self) -> Duration {
        let wait = self.driver.next_wake().expect("another pass is asked for").saturating_sub(self.cluster.now());
        self.cluster.advance(Duration::from_millis(wait));
        Duration::from_millis(wait)
    }

    pub fn parent(&self) -> Object {
        self.cluster.get(&parent_key()).expect("the parent exists")
    }

    /// One of the parent's conditions, or null.
    pub fn condition(&self, type_: &str) -> Value {
        let parent = self.parent();
        items(&parent.value()["status"]["conditions"])
            .iter()
            .find(|it| it["type"] == type_)
            .cloned()
            .unwrap_or_default()
    }

    /// The writes since the last look, such as `apply ConfigMap/a`.
    pub fn writes(&self) -> Vec<String> {
        self.cluster.take_writes().iter().map(|sent| sent.to_string().replace(" in default", "")).collect()
    }

    /// Like `writes`, without those for the parent and its events.
    pub fn child_writes(&self) -> Vec<String> {
        self.writes().into_iter().filter(|sent| !sent.contains(" Shop/") && !sent.contains(" Event/")).collect()
    }

    pub fn event_reasons(&self) -> Vec<String> {
        self.cluster.events().iter().map(|event| text(&event.value()["reason"]).to_owned()).collect()
    }

    /// Has every write to an object of this kind go wrong.
    pub fn disturb(&self, kind: &'static str, fault: Fault) {
        self.cluster.disturb(move |write| (write.key.kind == kind).then(|| fault.clone()));
    }

    pub fn set_metadata(&self, key: &Key, metadata: Value) {
        self.cluster.edit(key, "user", &json!({"metadata": metadata})).unwrap();
    }

    pub fn config_names(&self) -> Vec<String> {
        self.cluster.list("", "ConfigMap").iter().map(|config| config.name().to_owned()).collect()
    }
}

pub fn crd(schema: Value) -> Value {
    let version =
        json!({"name": "v1", "served": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Shop", "plural": "shops"});
    let spec = json!({"group": "example.com", "names": names, "scope": "Namespaced", "versions": [version]});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "shops.example.com", json!({"spec": spec}))
}

pub fn parent_key() -> Key {
    Key::new("example.com", "Shop", HOME, "shop")
}

pub fn config_key(name: &str) -> Key {
    Key::new("", "ConfigMap", HOME, name)
}

pub fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) = (api_version.into(), kind.into(), name.into());
    rest
}

pub fn child(object: Value) -> Child {
    Child { object: object.to_string(), ..Child::default() }
}

pub fn config(name: &str, value: &str) -> Child {
    child(object("v1", "ConfigMap", name, json!({"data": {"value": value}})))
}

/// A child for which the parent needs a finalizer.
pub fn abroad() -> Child {
    child(object("v1", "ConfigMap", "far", json!({"metadata": {"namespace": "abroad"}})))
}

pub fn reference(child: &Child) -> ObjectRef {
    Object::new(serde_json::from_str(&child.object).unwrap()).reference()
}

pub fn listing(children: impl IntoIterator<Item = Child>) -> Desired {
    Desired { children: children.into_iter().collect(), ..Desired::default() }
}

pub fn failure(transient: bool) -> CallResult {
    Ok(Answer::Failed(Failure { reason: "OutOfStock".into(), message: "nothing is left".into(), transient }))
}

pub fn states(report: &Report) -> Vec<ChildState> {
    report.children.iter().map(|child| child.state).collect()
}

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more, or others.
pub fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { cases },
        rng_seed: if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed },
        failure_persistence: None,
        ..asked
    }
}

pub fn secret(value: &str) -> Child {
    child(object("v1", "Secret", "key", json!({"stringData": {"value": value}})))
}

/// It is on its way until a test makes it ready.
pub fn job(image: &str) -> Child {
    let template = json!({"spec": {"containers": [{"name": "app", "image": image}]}});
    child(object("batch/v1", "Job", "job", json!({"spec": {"template": template}})))
}

pub fn job_key() -> Key {
    Key::new("batch", "Job", HOME, "job")
}

pub fn after(first: &Child, child: Child) -> Child {
    Child { after: vec![reference(first)], ..child }
}

pub fn condition(type_: &str, status: bool, message: &str) -> Condition {
    Condition { type_: type_.into(), status: Some(status), reason: "Because".into(), message: message.into() }
}

pub fn event(reason: &str, message: &str) -> Event {
    Event { warning: false, reason: reason.into(), message: message.into() }
}
