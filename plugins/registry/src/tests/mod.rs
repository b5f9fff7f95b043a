//! The plugin at work on a cluster in memory.

mod lifecycle;
mod pods;
mod validation;

use pintle_sdk::testing::Cluster;

use super::*;

const POD: &str = "/spec/template/spec";

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "registry.apicur.io/v1", "kind": "ApicurioRegistry", "metadata": {"name": "shelf"}, "spec": spec})
}

fn start(mut cluster: Cluster, spec: Value) -> (Cluster, ObjectRef) {
    let registry = cluster.apply(manifest(spec));
    cluster.settle();
    (cluster, registry)
}

fn settled(spec: Value) -> (Cluster, ObjectRef) {
    start(Cluster::new(plugin()), spec)
}

fn workload() -> ObjectRef {
    ObjectRef::new("apps/v1", "Deployment", "shelf-deployment")
}

fn service() -> ObjectRef {
    ObjectRef::new("v1", "Service", "shelf-service")
}

fn field(cluster: &Cluster, pointer: &str) -> Value {
    cluster.object(workload()).json().pointer(pointer).cloned().unwrap_or_default()
}

fn server(cluster: &Cluster) -> Value {
    field(cluster, POD)["containers"][0].clone()
}

fn with_certificate(keys: Value) -> Cluster {
    let cluster = Cluster::new(plugin());
    cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cert"}, "data": keys}));
    cluster
}
