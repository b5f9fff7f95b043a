//! Runs the plugin natively, with the test in the place of the Deployment's controller.

mod creation;
mod files;
mod updates;

use pintle_sdk::testing::Cluster;

use super::*;
use crate::api::LABEL;

fn manifest(mut spec: Value) -> Value {
    spec.as_object_mut().unwrap().entry("image").or_insert("web:1".into());
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Microservice", "metadata": {"name": "web"}, "spec": spec})
}

fn web(kind: &str) -> ObjectRef {
    match kind {
        "Microservice" => ObjectRef::of::<Microservice>("web"),
        "Deployment" => ObjectRef::new("apps/v1", kind, "web"),
        "ConfigMap" => ObjectRef::new("v1", kind, "web-config"),
        "Secret" => ObjectRef::new("v1", kind, "web-token"),
        _ => ObjectRef::new("v1", kind, "web"),
    }
}

/// A cluster with the Microservice `web`.
struct Rig(Cluster);

impl Rig {
    fn new(spec: Value) -> Self {
        let mut cluster = Cluster::new(plugin());
        cluster.apply(manifest(spec));
        cluster.settle();
        Self(cluster)
    }

    /// It runs `web:1` with the file `app.json` as `{"v":1}`, and takes overrides.
    fn running() -> Self {
        let mut rig =
            Self::new(json!({"config": {"app.json": {"content": {"v": 1}}}, "configOverrides": {"name": "over"}}));
        rig.roll_out();
        assert_eq!(rig.status(), Status::RUNNING);
        rig
    }

    fn edit(&mut self, spec: Value) {
        self.0.edit(web("Microservice"), json!({"spec": spec}));
        self.0.settle();
    }

    fn ask_for(&mut self, version: u32) {
        self.edit(json!({"image": format!("web:{version}"), "config": {"app.json": {"content": {"v": version}}}}));
    }

    fn set_overrides(&mut self, data: Value) {
        self.0.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "over"}, "data": data}));
        self.0.settle();
    }

    fn roll_out(&mut self) {
        self.0.make_ready(web("Deployment"));
        self.0.settle();
    }

    fn delete(&mut self, kind: &str) {
        self.0.delete(web(kind));
        self.0.settle();
    }

    fn add_pod(&self) {
        let mut metadata = self.0.object(web("Deployment"))["spec"]["template"]["metadata"].clone();
        metadata["name"] = "web".into();
        self.0.insert(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}));
    }

    fn status(&self) -> Status {
        self.0.object(web("Microservice")).status().unwrap()
    }

    fn condition(&self, type_: &str) -> Condition {
        self.0.condition(web("Microservice"), type_)
    }

    #[track_caller]
    fn assert_condition(&self, type_: &str, status: impl Into<Option<bool>>, reason: &str) {
        let condition = self.condition(type_);
        assert_eq!((condition.status, &*condition.reason), (status.into(), reason), "{condition:?}");
    }

    fn children(&self) -> Vec<String> {
        self.0.children(web("Microservice"))
    }

    fn file(&self, name: &str) -> Value {
        self.0.object(web("ConfigMap"))["data"][name].clone()
    }

    /// The image and the file are both of this version.
    #[track_caller]
    fn assert_deployed(&self, version: u32, replicas: i32) {
        let spec = &self.0.object(web("Deployment"))["spec"];
        assert_eq!(
            json!([spec["template"]["spec"]["containers"][0]["image"], self.file("app.json"), spec["replicas"]]),
            json!([format!("web:{version}"), format!(r#"{{"v":{version}}}"#), replicas])
        );
    }

    fn events(&self) -> Vec<String> {
        self.0.events().into_iter().map(|event| event.reason).collect()
    }
}
