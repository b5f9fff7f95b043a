//! Small valid objects, and ways to vary them.

use pintle_tests::*;

pub const CONTAINER: &str = "/spec/template/spec/containers/0";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";
pub const VALUE: &str = "/data/value";
pub const OWNERS: &str = "/metadata/ownerReferences";
pub const FINALIZERS: &str = "/metadata/finalizers";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub trait Vary {
    /// Sets the value at a JSON pointer, and makes the maps on the way to it.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Value;
}

impl Vary for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Value {
        let place = pointer.split('/').skip(1).fold(&mut self, |place, step| match step.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[step],
        });
        *place = value.into();
        self
    }
}

pub fn manifest(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    fields.with("/apiVersion", api_version).with("/kind", kind).with("/metadata/name", name)
}

/// How an Echo's spec refers to the object.
pub fn target(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]})
}

/// A ConfigMap that holds `value` at [`VALUE`].
pub fn note(name: &str, value: &str) -> Value {
    manifest("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

pub fn notes(names: &[&str]) -> Value {
    names.iter().map(|name| note(name, "1")).collect()
}

pub fn secret(name: &str, values: Value) -> Value {
    manifest("v1", "Secret", name, json!({"stringData": values}))
}

pub fn pod(name: &str) -> Value {
    manifest("v1", "Pod", name, json!({"spec": template(name)["spec"]}))
}

fn template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}})
}

pub fn daemon_set(name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    manifest("apps/v1", "DaemonSet", name, json!({"spec": spec}))
}

/// A Deployment, StatefulSet or ReplicaSet.
pub fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    daemon_set(name).with("/kind", kind).with("/spec/replicas", replicas)
}

/// It has no Pods, and so is ready at once.
pub fn deployment(name: &str) -> Value {
    workload("Deployment", name, 0)
}

pub fn with_another_selector(workload: Value) -> Value {
    workload.with("/spec/selector/matchLabels/tier", "front").with("/spec/template/metadata/labels/tier", "front")
}

pub fn job(name: &str) -> Value {
    let template = template(name).with("/spec/restartPolicy", "Never");
    manifest("batch/v1", "Job", name, json!({"spec": {"backoffLimit": 0, "template": template}}))
}

pub fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]});
    manifest("v1", "Service", name, json!({"spec": spec}))
}

pub fn ingress(name: &str) -> Value {
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}});
    manifest("networking.k8s.io/v1", "Ingress", name, json!({"spec": {"rules": [{"http": {"paths": [path]}}]}}))
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    manifest("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

pub fn role(name: &str) -> Value {
    manifest(RBAC, "Role", name, json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}))
}

pub fn role_binding(name: &str) -> Value {
    let fields = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "User", "name": "reader"}, {"kind": "ServiceAccount", "name": "default"}],
    });
    manifest(RBAC, "RoleBinding", name, fields)
}

pub fn budget(name: &str) -> Value {
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": name}}});
    manifest("policy/v1", "PodDisruptionBudget", name, json!({"spec": spec}))
}

/// `version` is `v1` or `v2`.
pub fn autoscaler(version: &str, name: &str) -> Value {
    let spec = json!({"maxReplicas": 3, "scaleTargetRef": target(&deployment(name))});
    manifest(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", name, json!({"spec": spec}))
}

pub fn namespace(name: &str) -> Value {
    manifest("v1", "Namespace", name, json!({}))
}

/// The CRD of a [`widget`]. Its spec has a map, `settings`, and a list, `parts`.
pub fn widget_definition(group: &str) -> Value {
    let settings = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let parts = json!({"type": "array", "items": {"type": "string"}});
    let properties = json!({
        "spec": {"type": "object", "properties": {"settings": settings, "parts": parts}},
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    });
    let version = json!({
        "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
    });
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), json!({"spec": spec}))
}

pub fn widget(group: &str, name: &str, spec: Value) -> Value {
    manifest(&format!("{group}/v1"), "Widget", name, json!({"spec": spec}))
}

/// An Echo, FinalEcho or ClusterEcho.
pub fn parent(kind: &str, name: &str, spec: Value) -> Value {
    manifest("test.pintle.dev/v1", kind, name, json!({"spec": spec}))
}

/// A child of an Echo that comes after another.
pub fn after(object: Value, earlier: &Value) -> Value {
    json!({"object": object, "after": [target(earlier)]})
}

/// A child of an Echo.
pub fn in_mode(mode: &str, object: Value) -> Value {
    json!({"object": object, "write": mode})
}

/// An Echo's spec with one child in a write mode.
pub fn writing(mode: &str, object: Value) -> Value {
    json!({"children": [in_mode(mode, object)]})
}
