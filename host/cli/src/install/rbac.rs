//! The least RBAC for a host and for each plugin. The host reads; a plugin's own account writes.

use std::collections::BTreeMap;

use pintle_engine::TENANT_ACCOUNT;
use pintle_engine::api::{CLUSTER_PLUGINS, GROUP, PLUGINS};
use pintle_plan::access::{Rule, Verb};
use pintle_plan::manifest::{Manifest, Role};
use pintle_plan::object::text;
use pintle_plan::offline::kinds;
use serde_json::{Value, json};

use super::role::{AGGREGATE, RBAC, READ, Rules, binding, object, service_account};

const EXTENSIONS: &str = "apiextensions.k8s.io";
const CRDS: &str = "customresourcedefinitions";
const HOST: &str = "pintle";
const ADMISSION: &str = "admissionregistration.k8s.io";

pub fn account(plugin: &str) -> String {
    format!("pintle-plugin-{plugin}")
}

pub fn for_host(home: &str) -> Vec<Value> {
    let (mut everywhere, mut at_home) = (Rules::default(), Rules::default());
    for plugins in [&CLUSTER_PLUGINS.plural, &PLUGINS.plural] {
        everywhere
            .allow(GROUP, plugins, &[], &["get", "list", "watch", "patch"])
            .allow(GROUP, &format!("{plugins}/status"), &[], &["patch"])
            .allow(EXTENSIONS, CRDS, &[format!("{plugins}.{GROUP}")], &["create", "patch"]);
    }
    // Apart from the rest, since it is much power and a host that serves no admission needs none of it.
    let mut admission = Rules::default();
    for configurations in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
        admission.allow(ADMISSION, configurations, &[], &["get", "list", "watch", "create", "patch", "delete"]);
    }
    everywhere
        .allow(EXTENSIONS, CRDS, &[], READ)
        .allow("", "serviceaccounts", &[TENANT_ACCOUNT.into()], &["impersonate"])
        .allow("", "namespaces", &[], READ)
        .allow("", "events", &[], &["create"]);
    at_home
        .allow("coordination.k8s.io", "leases", &[], &["get", "list", "create", "update", "delete"])
        .allow("", "configmaps", &[], &["get", "list", "watch", "create", "patch", "delete"])
        .allow("", "secrets", &[], READ)
        .allow("", "secrets", &["pintle-webhook".into()], &["create", "patch"]);
    let mut whole = object("Role", HOST, None);
    whole["aggregationRule"] = json!({"clusterRoleSelectors": [{"matchLabels": {AGGREGATE: "true"}}]});
    vec![
        service_account(HOST, home),
        whole,
        binding(HOST, None, home),
        everywhere.aggregated("pintle-host"),
        admission.aggregated("pintle-admission"),
        at_home.role(HOST, Some(home)),
        binding(HOST, Some(home), home),
    ]
}

pub fn for_plugin(name: &str, home: &str, manifest: &Manifest, bindable: &[String]) -> Vec<Value> {
    let (account, mut host) = (account(name), Rules::default());
    // By namespace. `None` stands for all.
    let mut writer: BTreeMap<Option<&str>, Rules> = BTreeMap::new();
    let writes = !manifest.parents.is_empty();
    if writes {
        host.allow("", "serviceaccounts", std::slice::from_ref(&account), &["impersonate"]);
    }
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
        if [Verb::Read, Verb::Write, Verb::Patch, Verb::Review].into_iter().any(|verb| rule.has(verb)) {
            host.allow(group, &plural, &[], READ);
        }
        let namespaces: Vec<Option<&str>> = rule.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
        for namespace in if namespaces.is_empty() { vec![None] } else { namespaces } {
            allow_writes(writer.entry(namespace).or_default(), rule, &plural);
        }
    }
    if !bindable.is_empty() {
        writer.entry(None).or_default().allow(RBAC, "clusterroles", bindable, &["bind"]);
    }
    writer.retain(|_, rules| !rules.is_empty());
    let roles = writer
        .iter()
        .flat_map(|(namespace, rules)| [rules.role(&account, *namespace), binding(&account, *namespace, home)]);
    let account = writes.then(|| service_account(&account, home));
    account.into_iter().chain([host.aggregated(&format!("pintle-host-{name}"))]).chain(roles).collect()
}

pub fn allow_writes(rules: &mut Rules, rule: &Rule, plural: &str) {
    if rule.has(Verb::Write) {
        rules.allow(&rule.group, plural, &rule.names, &["create", "patch", "delete"]);
    }
    if rule.has(Verb::Patch) {
        rules.allow(&rule.group, plural, &rule.names, &["patch"]);
        rules.allow(&rule.group, &format!("{plural}/status"), &rule.names, &["patch"]);
    }
}

pub fn plural(manifest: &Manifest, group: &str, kind: &str) -> String {
    match manifest.crds.iter().find(|crd| kinds::defines(crd, group, kind)) {
        Some(crd) => text(&crd["spec"]["names"]["plural"]).to_owned(),
        None if kind == "*" => kind.to_owned(),
        None => kinds::plural(kind),
    }
}

/// What an administrator should know before applying the roles.
pub fn warnings(manifest: &Manifest, is_tenants: bool) -> Vec<&'static str> {
    let mut warnings = Vec::new();
    if manifest.access.objects.iter().any(|rule| rule.kind == "*") {
        warnings.push(match is_tenants {
            true => "it asks for every kind: narrow the Role",
            false => "it asks for every kind: narrow the grants and the roles, and set `grants.partial`",
        });
    }
    if manifest.access.objects.iter().any(|rule| rule.group == RBAC && rule.has(Verb::Write)) {
        warnings.push(
            "it writes RBAC: its account can hand out only the rights that it has, and the roles named with --bind",
        );
    }
    warnings
}
