//! Gives a labelled Namespace a quota, a limit range, a network policy, its members' rights and the account of its plugins.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

/// On a Namespace: the name of its size.
const SIZE: &str = "tenant.pintle.dev/size";
/// On a Namespace: the groups that work in it, with commas between.
const GROUPS: &str = "tenant.pintle.dev/groups";
const ACCOUNT: &str = "pintle-tenant";
const NAME: &str = "tenant";
const RBAC: &str = "rbac.authorization.k8s.io";

#[kind(api_version = "v1")]
struct Namespace {}

/// The plugin's configuration.
#[schema]
struct Config {
    /// By name. Without any, there is one called small.
    sizes: BTreeMap<String, Size>,
    /// The ClusterRoles that a tenant's groups get in its namespace.
    #[field(default = vec!["edit".into(), "pintle-author".into()])]
    member_roles: Vec<String>,
    /// Those that its plugins get.
    #[field(default = vec!["edit".into()])]
    plugin_roles: Vec<String>,
}

#[schema]
struct Size {
    /// The quota's `hard`, such as `{pods: 20, limits.memory: 8Gi}`.
    #[field(required)]
    quota: Map<String, Value>,
    /// The limits of a container that names none.
    default_limits: Map<String, Value>,
    /// Its requests.
    default_requests: Map<String, Value>,
}

#[reconcile(
    decorator,
    labels = SIZE,
    writes(
        "ResourceQuota", "LimitRange", "ServiceAccount", "networking.k8s.io/NetworkPolicy",
        "rbac.authorization.k8s.io/RoleBinding",
    ),
)]
fn tenant(namespace: &Parent<Namespace, Config>, out: &mut Desired) -> Result<()> {
    let (config, size) = (namespace.config(), size(namespace)?);
    let object = |api_version: &str, kind: &str, name: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace.name()}});
    // A limit of zero is no limit, and would cost no quota.
    let limited = size["defaultLimits"].as_object().into_iter().flat_map(Map::keys);
    let least: Map<_, _> = limited.map(|name| (name.clone(), json!(if name == "cpu" { "1m" } else { "1" }))).collect();
    let limits = json!({"type": "Container", "default": size["defaultLimits"], "defaultRequest": size["defaultRequests"], "min": least});
    let fences = [
        ("v1", "ResourceQuota", json!({"hard": size["quota"]})),
        ("v1", "LimitRange", json!({"limits": [limits]})),
        ("networking.k8s.io/v1", "NetworkPolicy", json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]})),
    ];
    let fences = fences.map(|(api_version, kind, spec)| {
        let mut fence = object(api_version, kind, NAME);
        fence["spec"] = spec;
        out.add(fence)
    });
    out.add(object("v1", "ServiceAccount", ACCOUNT));

    let groups = namespace.annotation(GROUPS).unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty());
    let members: Vec<Value> = groups.map(|name| json!({"apiGroup": RBAC, "kind": "Group", "name": name})).collect();
    let account = vec![json!({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace.name()})];
    for (who, subjects, roles) in
        [("members", members, &config.member_roles), ("plugins", account, &config.plugin_roles)]
    {
        for role in roles.iter().filter(|_| !subjects.is_empty()) {
            let mut binding = object(&format!("{RBAC}/v1"), "RoleBinding", &format!("{NAME}-{who}-{role}"));
            binding["roleRef"] = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": role});
            binding["subjects"] = json!(subjects);
            // Nobody gets in before the fences stand.
            out.add(binding).after_all(&fences);
        }
    }
    Ok(())
}

fn size(namespace: &Parent<Namespace, Config>) -> Result<Value> {
    let small = json!({"small": {
        "quota": {"pods": 20, "requests.cpu": 2, "limits.memory": "4Gi", "count/configmaps": 100, "count/secrets": 100},
        "defaultLimits": {"memory": "256Mi"},
        "defaultRequests": {"cpu": "50m", "memory": "64Mi"},
    }});
    let sizes = if namespace.config().sizes.is_empty() { small } else { json!(namespace.config().sizes) };
    sizes.get(namespace.label(SIZE).unwrap_or_default()).cloned().ok_or_else(|| {
        let known: Vec<&str> = sizes.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
        Error::invalid(SIZE, format_args!("there is no such size: choose {}", known.join(" or ")))
    })
}

plugin!(tenant);
