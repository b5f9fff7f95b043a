//! The `app-service` plugin. Its parents are cluster-scoped, so each test takes a control plane. The
//! checks of one test run side by side, each with a tenant of its own.

mod deadlines;
mod failures;
mod upgrades;

use pintle_tests::*;

fn pods(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "main", "image": image}]}}})
}

/// Its Pods run `app:1`, unless the spec has a workload.
fn manifest(name: &str, tenant: &str, mut spec: Value) -> Value {
    spec["tenant"] = json!(tenant);
    spec.as_object_mut().unwrap().entry("workload").or_insert(pods("app:1"));
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "AppService", "metadata": {"name": name}, "spec": spec})
}

fn service(name: &str) -> Value {
    json!({"name": name, "ports": [{"port": 80}]})
}

fn ingress(name: &str, host: &str) -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    json!({"name": name, "spec": {"defaultBackend": backend, "rules": [{"host": host}]}})
}

/// An AppService whose tenant has the same name.
struct App {
    parent: Object,
    tenant: Cluster,
}

impl App {
    async fn create(cluster: &Cluster, name: &str, spec: Value) -> Self {
        Self { parent: cluster.apply(manifest(name, name, spec)).await, tenant: cluster.in_namespace(name) }
    }

    async fn succeeded(cluster: &Cluster, name: &str, spec: Value) -> Self {
        let app = Self::create(cluster, name, spec).await;
        app.reaches("Succeeded").await;
        app
    }

    async fn edit(&self, spec: Value) {
        self.parent.patch(json!({"spec": spec})).await;
    }

    /// Waits for a phase of the present generation, and returns the status.
    async fn reaches(&self, phase: &str) -> Value {
        let is_there = |it: &Value| {
            it["status"]["phase"] == phase && it["status"]["observedGeneration"] == it["metadata"]["generation"]
        };
        self.parent.wait(&format!("be {phase}"), is_there).await["status"].take()
    }

    fn workload(&self, kind: &str) -> Object {
        self.tenant.object(kind, self.parent.name())
    }

    async fn logged(&self, step: &str) -> Vec<Value> {
        items(&self.parent.field("/status/log").await).iter().filter(|entry| entry["step"] == step).cloned().collect()
    }
}
