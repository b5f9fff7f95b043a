//! The least RBAC for a host and for each plugin. The host reads; a plugin's own account writes.

use std::collections::{BTreeMap, BTreeSet};

use pintle_engine::api::{CLUSTER_PLUGINS, GROUP};
use pintle_plan::access::{Rule, Verb};
use pintle_plan::manifest::{Manifest, Role};
use pintle_plan::object::text;
use pintle_plan::offline::kinds;
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
const EXTENSIONS: &str = "apiextensions.k8s.io";
const CRDS: &str = "customresourcedefinitions";
/// A ClusterRole with this label adds to the host's.
const AGGREGATE: &str = "pintle.dev/aggregate-to-host";
const HOST: &str = "pintle";
const READ: &[&str] = &["get", "list", "watch"];

/// Verbs by group, resource and names.
#[derive(Default)]
struct Rules(BTreeMap<(String, String, Vec<String>), BTreeSet<&'static str>>);

impl Rules {
    fn allow(&mut self, group: &str, resource: &str, names: &[String], verbs: &[&'static str]) -> &mut Self {
        self.0.entry((group.into(), resource.into(), names.to_vec())).or_default().extend(verbs);
        self
    }

    fn role(&self, name: &str, namespace: Option<&str>) -> Value {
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

    fn aggregated(&self, name: &str) -> Value {
        let mut role = self.role(name, None);
        role["metadata"]["labels"] = json!({AGGREGATE: "true"});
        role
    }
}

fn scoped(kind: &str, namespace: Option<&str>) -> String {
    format!("{}{kind}", if namespace.is_some() { "" } else { "Cluster" })
}

fn object(kind: &str, name: &str, namespace: Option<&str>) -> Value {
    let metadata =
        namespace.map_or_else(|| json!({"name": name}), |namespace| json!({"name": name, "namespace": namespace}));
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": scoped(kind, namespace), "metadata": metadata})
}

/// Binds the role to the service account of the same name in `home`.
fn binding(name: &str, namespace: Option<&str>, home: &str) -> Value {
    let mut binding = object("RoleBinding", name, namespace);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": scoped("Role", namespace), "name": name});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": name, "namespace": home}]);
    binding
}

fn service_account(name: &str, home: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": home}})
}

pub fn account(plugin: &str) -> String {
    format!("pintle-plugin-{plugin}")
}

pub fn for_host(home: &str) -> Vec<Value> {
    let (mut everywhere, mut at_home, plugins) = (Rules::default(), Rules::default(), &CLUSTER_PLUGINS.plural);
    everywhere
        .allow(GROUP, plugins, &[], &["get", "list", "watch", "patch"])
        .allow(GROUP, &format!("{plugins}/status"), &[], &["patch"])
        .allow(EXTENSIONS, CRDS, &[], READ)
        .allow(EXTENSIONS, CRDS, &[format!("{plugins}.{GROUP}")], &["create", "patch"])
        .allow("", "namespaces", &[], READ)
        .allow("", "events", &[], &["create"]);
    at_home
        .allow("coordination.k8s.io", "leases", &[], &["get", "create", "update"])
        .allow("", "configmaps", &[], &["get", "list", "watch", "create", "patch", "delete"])
        .allow("", "secrets", &[], &["get"]);
    let mut whole = object("Role", HOST, None);
    whole["aggregationRule"] = json!({"clusterRoleSelectors": [{"matchLabels": {AGGREGATE: "true"}}]});
    vec![
        service_account(HOST, home),
        whole,
        binding(HOST, None, home),
        everywhere.aggregated("pintle-host"),
        at_home.role(HOST, Some(home)),
        binding(HOST, Some(home), home),
    ]
}

pub fn for_plugin(name: &str, home: &str, manifest: &Manifest) -> Vec<Value> {
    let (account, mut host) = (account(name), Rules::default());
    // By namespace. `None` stands for all.
    let mut writer: BTreeMap<Option<&str>, Rules> = BTreeMap::new();
    host.allow("", "serviceaccounts", std::slice::from_ref(&account), &["impersonate"]);
    for crd in &manifest.crds {
        host.allow(EXTENSIONS, CRDS, &[text(&crd["metadata"]["name"]).into()], &["create", "patch"]);
    }
    for parent in &manifest.parents {
        let (group, plural) = (parent.group(), plural(manifest, parent.group(), &parent.kind));
        let status = format!("{plural}/status");
        host.allow(group, &plural, &[], &["get", "list", "watch", "patch"]);
        // A plugin may always patch its own parent, and a child's owner reference can need the last rule.
        let own = writer.entry(None).or_default().allow(group, &plural, &[], &["patch"]);
        own.allow(group, &format!("{plural}/finalizers"), &[], &["update"]);
        if parent.role == Role::Owner { &mut host } else { own }.allow(group, &status, &[], &["patch"]);
    }
    for rule in &manifest.access.objects {
        let (group, plural) = (&rule.group, plural(manifest, &rule.group, &rule.kind));
        if [Verb::Read, Verb::Write, Verb::Patch].into_iter().any(|verb| has(rule, verb)) {
            host.allow(group, &plural, &[], READ);
        }
        let namespaces: Vec<Option<&str>> = rule.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
        for namespace in if namespaces.is_empty() { vec![None] } else { namespaces } {
            allow_writes(writer.entry(namespace).or_default(), rule, &plural);
        }
    }
    writer.retain(|_, rules| !rules.0.is_empty());
    let roles = writer
        .iter()
        .flat_map(|(namespace, rules)| [rules.role(&account, *namespace), binding(&account, *namespace, home)]);
    [service_account(&account, home), host.aggregated(&format!("pintle-host-{name}"))]
        .into_iter()
        .chain(roles)
        .collect()
}

fn allow_writes(rules: &mut Rules, rule: &Rule, plural: &str) {
    if has(rule, Verb::Write) {
        rules.allow(&rule.group, plural, &rule.names, &["create", "patch", "delete"]);
    }
    if has(rule, Verb::Patch) {
        rules.allow(&rule.group, plural, &rule.names, &["patch"]);
        rules.allow(&rule.group, &format!("{plural}/status"), &rule.names, &["patch"]);
    }
}

fn has(rule: &Rule, verb: Verb) -> bool {
    rule.covers_kind(verb, &rule.group, &rule.kind)
}

fn plural(manifest: &Manifest, group: &str, kind: &str) -> String {
    match manifest.crds.iter().find(|crd| kinds::defines(crd, group, kind)) {
        Some(crd) => text(&crd["spec"]["names"]["plural"]).to_owned(),
        None if kind == "*" => kind.to_owned(),
        None => kinds::plural(kind),
    }
}

/// What an administrator should know before applying the roles.
pub fn warnings(manifest: &Manifest) -> Vec<&'static str> {
    let mut warnings = Vec::new();
    if manifest.access.objects.iter().any(|rule| rule.kind == "*") {
        warnings.push("it asks for every kind: narrow the grants and the roles, and set `grants.partial`");
    }
    if manifest.access.objects.iter().any(|rule| rule.group == RBAC && has(rule, Verb::Write)) {
        warnings.push(
            "it writes RBAC: its account can hand out only the rights that it has, until you add `bind` or `escalate`",
        );
    }
    warnings
}
