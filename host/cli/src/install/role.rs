//! Roles and their bindings, as objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io";
/// A ClusterRole with this label adds to the host's.
pub const AGGREGATE: &str = "pintle.dev/aggregate-to-host";
pub const READ: &[&str] = &["get", "list", "watch"];

/// Verbs by group, resource and names.
#[derive(Default)]
pub struct Rules(BTreeMap<(String, String, Vec<String>), BTreeSet<&'static str>>);

impl Rules {
    pub fn allow(&mut self, group: &str, resource: &str, names: &[String], verbs: &[&'static str]) -> &mut Self {
        self.0.entry((group.into(), resource.into(), names.to_vec())).or_default().extend(verbs);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn role(&self, name: &str, namespace: Option<&str>) -> Value {
        let rules = self.0.iter().map(|((group, resource, names), verbs)| {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            if !names.is_empty() {
                rule["resourceNames"] = json!(names);
            }
            rule
        });
        let mut role = object("Role", name, namespace);
        role["rules"] = rules.collect();
        role
    }

    pub fn aggregated(&self, name: &str) -> Value {
        let mut role = self.role(name, None);
        role["metadata"]["labels"] = json!({AGGREGATE: "true"});
        role
    }
}

fn scoped(kind: &str, namespace: Option<&str>) -> String {
    format!("{}{kind}", if namespace.is_some() { "" } else { "Cluster" })
}

pub fn object(kind: &str, name: &str, namespace: Option<&str>) -> Value {
    let metadata =
        namespace.map_or_else(|| json!({"name": name}), |namespace| json!({"name": name, "namespace": namespace}));
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": scoped(kind, namespace), "metadata": metadata})
}

/// Binds the role to the service account of the same name in `home`.
pub fn binding(name: &str, namespace: Option<&str>, home: &str) -> Value {
    let mut binding = object("RoleBinding", name, namespace);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": scoped("Role", namespace), "name": name});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": name, "namespace": home}]);
    binding
}

pub fn service_account(name: &str, home: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": home}})
}
