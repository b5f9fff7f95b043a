//! The plugin against a cluster in memory.

mod deletion;
mod kinds;
mod order;
mod references;

use pintle_sdk::prelude::*;
use pintle_sdk::testing::Cluster;

use crate::api::{Bundle, BundleStatus, ResourceCondition};

fn this() -> ObjectRef {
    ObjectRef::of::<Bundle>("shop")
}

fn bundle_of(resources: &[Value]) -> Value {
    json!({
        "apiVersion": "smith.atlassian.com/v1", "kind": "Bundle", "metadata": {"name": "shop"},
        "spec": {"resources": resources},
    })
}

fn set(cluster: &mut Cluster, resources: &[Value]) {
    cluster.apply(bundle_of(resources));
    cluster.settle();
}

fn start(resources: &[Value]) -> Cluster {
    let mut cluster = Cluster::new(crate::plugin());
    set(&mut cluster, resources);
    cluster
}

/// A resource with the name of its object.
fn resource(object: &Value, depends_on: &[&str]) -> Value {
    json!({"name": object["metadata"]["name"], "dependsOn": depends_on, "spec": {"object": object}})
}

fn referring(object: &Value, references: Value) -> Value {
    json!({"name": object["metadata"]["name"], "references": references, "spec": {"object": object}})
}

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

fn deployment(name: &str, image: &str) -> Value {
    let container = json!({"name": "main", "image": image, "envFrom": [{"configMapRef": {"name": "env"}}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    })
}

fn status(cluster: &Cluster) -> BundleStatus {
    cluster.object(this()).status().unwrap()
}

fn true_conditions(cluster: &Cluster, name: &str) -> Vec<ResourceCondition> {
    let resource = status(cluster).resource_statuses.into_iter().find(|it| it.name == name).expect(name);
    resource.conditions.into_iter().filter(|condition| condition.status == "True").collect()
}

/// The reason, or else the type, of each true condition of a resource.
fn state(cluster: &Cluster, name: &str) -> String {
    let words = true_conditions(cluster, name).into_iter().map(|it| it.reason.unwrap_or(it.type_));
    words.collect::<Vec<_>>().join("+")
}

fn message(cluster: &Cluster, name: &str) -> String {
    true_conditions(cluster, name).into_iter().filter_map(|condition| condition.message).collect()
}

fn count_events(cluster: &Cluster, reason: &str) -> usize {
    cluster.events().iter().filter(|event| event.reason == reason).count()
}

fn is_ready(cluster: &Cluster) -> bool {
    cluster.object(this()).is_true("Ready")
}

#[test]
fn the_example_becomes_ready_and_then_costs_no_write() {
    let mut cluster = Cluster::new(crate::plugin());
    cluster.set_auto_ready(true);
    let bundle = cluster.apply_yaml(include_str!("../../examples/guestbook.yaml")).remove(0);
    cluster.settle();
    assert!(cluster.object(&bundle).is_true("Ready"));
    assert_eq!(cluster.children(&bundle), ["ConfigMap/guestbook-options", "Deployment/guestbook", "Service/guestbook"]);
    cluster.take_writes();
    cluster.restart();
    cluster.settle();
    assert_eq!(cluster.take_writes(), [""; 0]);
}
