//! The roles to hand to tenants, and those that a tenant's plugin needs.

use anyhow::{Result, ensure};
use pintle_engine::TENANT_ACCOUNT;
use pintle_engine::api::{GROUP, PLUGINS};
use pintle_plan::access::Verb;
use pintle_plan::identity::is_built_in;
use pintle_plan::manifest::Manifest;
use pintle_plan::names::is_dns_label;
use pintle_plan::object::text;
use pintle_plan::offline::kinds;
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
    let name = super::rbac::account(name);
    let mut bound = binding(&name, Some(tenant), tenant);
    bound["subjects"][0]["name"] = TENANT_ACCOUNT.into();
    let mut objects = vec![rules.role(&name, Some(tenant)), bound];
    // When the namespace is deleted, the binding goes first, and the host must take the finalizer off.
    let mut host = Rules::default();
    for parent in manifest
        .parents
        .iter()
        .filter(|parent| manifest.crds.iter().any(|crd| kinds::defines(crd, parent.group(), &parent.kind)))
    {
        host.allow(parent.group(), &plural(manifest, parent.group(), &parent.kind), &[], &["get", "list", "patch"]);
    }
    objects.extend((!host.is_empty()).then(|| host.aggregated(&format!("pintle-host.{tenant}.{name}"))));
    objects
}

/// The roles take their plurals from the CRDs, which a tenant has written.
pub fn check_crds(manifest: &Manifest) -> Result<()> {
    for crd in &manifest.crds {
        let (name, group, plural) =
            (text(&crd["metadata"]["name"]), text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["plural"]));
        ensure!(
            name == format!("{plural}.{group}")
                && is_dns_label(plural)
                && group.contains('.')
                && !is_built_in(group)
                && group != GROUP,
            "its CRD {name} is not one that a tenant can have: name it PLURAL.GROUP, in a group of its own"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crd_cannot_smuggle_another_resource_into_a_role() {
        let with = |name: &str, plural: &str, group: &str| {
            let crd = json!({"metadata": {"name": name}, "spec": {"group": group, "names": {"plural": plural}}});
            check_crds(&Manifest { crds: vec![crd], ..Manifest::default() }).is_ok()
        };
        assert!(with("shops.example.com", "shops", "example.com"));
        assert!(!with("secrets.", "secrets", "") && !with("shops.example.com", "*", "example.com"));
        assert!(!with("roles.rbac.authorization.k8s.io", "roles", "rbac.authorization.k8s.io"));
        assert!(!with("plugins.pintle.dev", "plugins", "pintle.dev"));
    }
}
