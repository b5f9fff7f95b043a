//! What a tenant's plugin may never do, whatever its account's RBAC allows.

use pintle_cluster::Cluster;
use pintle_plan::access::Rule;
use pintle_plan::contract::ReviewOperation;
use pintle_plan::identity::is_built_in;
use pintle_plan::manifest::{Manifest, Role};
use pintle_plan::object::{items, text};
use pintle_plan::policy::Reach;
use pintle_plan::request::Refusal;
use serde_json::Value;

use super::ACCOUNT;
use crate::api::GROUP;

const MOST_RULES: usize = 64;
/// For its configuration, and for the schema of that.
const LARGEST_CONFIG: usize = 64 << 10;
/// With these, a small schema can take exponential time.
const UNBOUNDED_KEYWORDS: [&str; 5] =
    ["$ref", "$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties"];

/// The error completes "it is not admitted:".
pub fn check_manifest(manifest: &Manifest, config: &Value) -> Result<(), String> {
    if let Some(kind) = manifest.parents.iter().find(|kind| kind.role == Role::Owner && is_built_in(kind.group())) {
        return Err(format!("a tenant's plugin owns only custom resources: make it a decorator of {}", kind.kind));
    }
    if manifest.access.objects.len().max(manifest.policy.as_ref().map_or(0, |it| it.reads.len())) > MOST_RULES {
        return Err(format!("a tenant's plugin has at most {MOST_RULES} rules in `access`"));
    }
    let schema = manifest.config_schema.as_ref().map(Value::to_string).unwrap_or_default();
    if schema.len().max(config.to_string().len()) > LARGEST_CONFIG {
        return Err(format!("a tenant's `config` and its schema have at most {} KiB each", LARGEST_CONFIG >> 10));
    }
    match UNBOUNDED_KEYWORDS.iter().find(|keyword| schema.contains(&format!("\"{keyword}\":"))) {
        Some(keyword) => Err(format!("a tenant's `configSchema` cannot use `{keyword}`: spell the schema out")),
        None => Ok(()),
    }
}

/// The means by which an administrator confines a tenant.
fn is_reserved(Rule { group, kind, .. }: &Rule) -> bool {
    matches!(group.as_str(), GROUP | "rbac.authorization.k8s.io" | "policy.networking.k8s.io")
        || matches!(kind.as_str(), "ResourceQuota" | "LimitRange")
        || kind.ends_with("NetworkPolicy")
}

/// Cuts a policy down to what a tenant may review, and says what is cut. `cluster` is the tenant's.
pub async fn narrow(reach: &mut Reach, cluster: &Cluster, namespace: &str) -> Result<Vec<String>, Refusal> {
    let mut withheld = Vec::new();
    reach.mutations.clear();
    reach.operations.retain(|operation| *operation != ReviewOperation::Connect);
    if !std::mem::take(&mut reach.subresources).is_empty() {
        withheld.push("subresources: no tenant reviews them".to_owned());
    }
    let is_here = |rule: &Rule| rule.namespaces.is_empty() || rule.namespaces.iter().any(|it| it == namespace);
    let here = |rule: Rule| is_here(&rule).then(|| Rule { namespaces: vec![namespace.to_owned()], ..rule });
    reach.reads = std::mem::take(&mut reach.reads).into_iter().filter_map(here).collect();
    for rule in std::mem::take(&mut reach.reviews).into_iter().filter_map(here) {
        match objection(&rule, cluster, namespace).await? {
            Some(objection) => withheld.push(format!("{}: {objection}", rule.title())),
            None => reach.reviews.push(rule),
        }
    }
    Ok(withheld)
}

async fn objection(rule: &Rule, cluster: &Cluster, namespace: &str) -> Result<Option<String>, Refusal> {
    if rule.group == "*" || rule.kind == "*" {
        return Ok(Some("a tenant's policy must name each kind".into()));
    }
    let Some(resource) = cluster.resource_in_any_version(&rule.group, &rule.kind).await? else {
        return Ok(Some("the cluster does not serve it".into()));
    };
    if is_reserved(rule) || !resource.namespaced {
        return Ok(Some("no tenant reviews it".into()));
    }
    let is_allowed =
        cluster.allows("list", &resource, namespace).await? && cluster.allows("update", &resource, namespace).await?;
    Ok((!is_allowed).then(|| format!("an administrator must let {ACCOUNT} list, watch and update {}", resource.plural)))
}

/// Whether a requester, given as a `UserInfo`, is part of Kubernetes or of Pintle, or has been put above tenants.
pub fn is_above(user: &Value, home: &str, exempt_groups: &[String]) -> bool {
    let name = text(&user["username"]);
    let is_system = match name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
        Some((namespace, _)) => namespace == "kube-system" || namespace == home,
        None => name.starts_with("system:"),
    };
    let is_exempt = |group: &str| {
        matches!(group, "system:masters" | "system:nodes") || exempt_groups.iter().any(|listed| listed == group)
    };
    is_system || items(&user["groups"]).iter().map(text).any(is_exempt)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kubernetes_pintle_and_listed_groups_are_above_a_tenant() {
        for (name, group, expected) in [
            ("system:kube-controller-manager", "", true),
            ("system:serviceaccount:kube-system:replicaset-controller", "", true),
            ("system:serviceaccount:home:pintle", "", true),
            ("admin", "system:masters", true),
            ("admin", "platform", true),
            ("system:serviceaccount:team:ci", "system:serviceaccounts", false),
            ("developer", "system:authenticated", false),
        ] {
            assert_eq!(
                is_above(&json!({"username": name, "groups": [group]}), "home", &["platform".into()]),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn a_manifest_that_could_cost_the_host_too_much_is_refused() {
        let with = |schema: Value| Manifest { config_schema: Some(schema), ..Manifest::default() };
        assert_eq!(check_manifest(&with(json!({"description": "no \"$ref\": here"})), &json!({})), Ok(()));
        assert!(check_manifest(&with(json!({"allOf": [{"$ref": "#"}]})), &json!({})).unwrap_err().contains("`$ref`"));
        assert!(
            check_manifest(&with(json!({})), &json!({"a": "x".repeat(LARGEST_CONFIG)})).unwrap_err().contains("64 KiB")
        );
    }
}
