//! Runs the plugin natively, with the test in the place of the workload's controller.

mod children;
mod failures;
mod upgrades;

use pintle_sdk::overlay;
use pintle_sdk::testing::Cluster;

use super::*;
use crate::status::{Phase, Status, Step};

fn pods(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "main", "image": image}]}}})
}

fn manifest(changes: Value) -> Value {
    let mut spec = json!({"tenant": "acme", "workload": pods("shop:1")});
    overlay(&mut spec, changes);
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "AppService", "metadata": {"name": "shop"}, "spec": spec})
}

fn service(name: &str) -> Value {
    json!({"name": name, "ports": [{"port": 80}]})
}

fn ingress(name: &str) -> Value {
    json!({"name": name, "spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}})
}

/// One of each list, all called `name`.
fn lists(name: &str) -> Value {
    json!({
        "configMaps": [{"name": name, "data": {"k": "v"}}], "secrets": [{"name": name, "data": {"k": "hunter2"}}],
        "services": [service(name)], "ingresses": [ingress(name)],
    })
}

/// An object of the tenant, such as `Service/web`.
fn at(name: &str) -> ObjectRef {
    let (kind, name) = name.split_once('/').unwrap();
    let api_version = match kind {
        "Deployment" | "StatefulSet" => "apps/v1",
        "Ingress" => "networking.k8s.io/v1",
        _ => "v1",
    };
    ObjectRef::new(api_version, kind, name).in_namespace("acme")
}

fn shop() -> ObjectRef {
    ObjectRef::of::<AppService>("shop")
}

/// A cluster with the AppService `shop`.
struct Rig(Cluster);

impl Rig {
    fn new(spec: Value) -> Self {
        Self::on(Cluster::new(plugin()), spec)
    }

    fn on(mut cluster: Cluster, spec: Value) -> Self {
        cluster.apply(manifest(spec));
        cluster.settle();
        Self(cluster)
    }

    fn succeeded(spec: Value) -> Self {
        let mut rig = Self::new(spec);
        rig.roll_out("Deployment");
        assert_eq!(rig.status().phase, Phase::Succeeded);
        rig
    }

    fn edit(&mut self, spec: Value) {
        self.0.edit(shop(), json!({"spec": spec}));
        self.0.settle();
    }

    fn roll_out(&mut self, kind: &str) {
        self.0.make_ready(at(&format!("{kind}/shop")));
        self.0.settle();
    }

    fn set_ready_pods(&mut self, count: u32) {
        self.0.edit_status(at("Deployment/shop"), json!({"readyReplicas": count, "availableReplicas": count}));
        self.0.settle();
    }

    fn status(&self) -> Status {
        self.0.object(shop()).status().unwrap()
    }

    fn logged(&self, step: Step) -> Vec<String> {
        self.status().log.into_iter().filter(|entry| entry.step == step).map(|entry| entry.message).collect()
    }

    /// Returns the message of `Ready`.
    #[track_caller]
    fn assert_phase(&self, phase: Phase, reason: &str) -> String {
        let ready = self.0.condition(shop(), "Ready");
        let expected = (phase, Some(reason == "Succeeded"), reason);
        assert_eq!((self.status().phase, ready.status, &*ready.reason), expected, "{ready:?}");
        ready.message
    }

    /// Less the Namespace.
    fn children(&self) -> String {
        let mut children = self.0.children(shop());
        children.retain(|name| name != "Namespace/acme");
        children.join(" ")
    }

    /// The plugin's own, without the `Upgrade` that they start with.
    fn events(&self) -> Vec<String> {
        self.0.events().iter().filter_map(|event| Some(event.reason.strip_prefix("Upgrade")?.to_owned())).collect()
    }
}
