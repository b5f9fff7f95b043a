//! The roles to hand to tenants, and those that a tenant's plugin needs.

use pintle_engine::TENANT_ACCOUNT;
use pintle_engine::api::{GROUP, PLUGINS};
use pintle_plan::access::Verb;
use pintle_plan::manifest::Manifest;
use serde_json::Value;

use super::rbac::{allow_writes, plural};
use super::role::{READ, Rules, binding};

/// None is bound to anyone.
pub fn roles(home: &str) -> [Value; 3] {
    let (mut viewer, mut author, mut asker) = <(Rules, Rules, Rules)>::default();
    viewer.allow(GROUP, &PLUGINS.plural, &[], READ);
    author.allow(GROUP, &PLUGINS.plural, &[], READ).allow(
        GROUP,
        &PLUGINS.plural,
        &[],
        &["create", "update", "patch", "delete"],
    );
    asker.allow("coordination.k8s.io", "leases", &[], &["list"]).allow("", "pods/proxy", &[], &["get"]);
    [viewer.role("pintle-viewer", None), author.role("pintle-author", None), asker.role("pintle-asker", Some(home))]
}

pub fn for_plugin(name: &str, tenant: &str, manifest: &Manifest) -> Vec<Value> {
    let mut rules = Rules::default();
    // Its source may be a ConfigMap.
    rules.allow("", "configmaps", &[], READ).allow("", "events", &[], &["create"]);
    for parent in &manifest.parents {
        let (group, plural) = (parent.group(), plural(manifest, parent.group(), &parent.kind));
        rules
            .allow(group, &plural, &[], &["get", "list", "watch", "patch"])
            .allow(group, &format!("{plural}/status"), &[], &["patch"])
            .allow(group, &format!("{plural}/finalizers"), &[], &["update"]);
    }
    for rule in &manifest.access.objects {
        let plural = plural(manifest, &rule.group, &rule.kind);
        allow_writes(rules.allow(&rule.group, &plural, &[], READ), rule, &plural);
        if rule.has(Verb::Review) {
            rules.allow(&rule.group, &plural, &[], &["update"]);
        }
    }
    let name = format!("pintle-plugin-{name}");
    let mut bound = binding(&name, Some(tenant), tenant);
    bound["subjects"][0]["name"] = TENANT_ACCOUNT.into();
    vec![rules.role(&name, Some(tenant)), bound]
}
