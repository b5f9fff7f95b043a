//! What no policy is asked about, so that none can lock an administrator out, and no tenant's reaches upwards.

use pintle_plan::Key;
use pintle_plan::marks::Mark;
use pintle_plan::object::{items, text};
use pintle_plan::plugin::split_tenant;
use pintle_plan::policy::Subject;

use crate::api::GROUP;
use crate::belongings;
use crate::host::Host;
use crate::tenancy;

/// With these, a policy is removed, and users and the host log in.
pub const GROUPS: [&str; 4] = [GROUP, "admissionregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io"];
pub const NODE_GROUPS: [&str; 2] = ["system:nodes", "system:bootstrappers"];
pub const OWN_CRDS: [&str; 2] = ["clusterplugins.pintle.dev", "plugins.pintle.dev"];

pub fn namespaces(home: &str) -> [&str; 3] {
    ["kube-system", "kube-node-lease", home]
}

/// A host that is limited to one namespace is at home among the objects that it is there for.
pub fn home(host: &Host) -> &str {
    if host.options.namespace.is_some() { "kube-system" } else { &host.home }
}

fn is_exempt(host: &Host, key: &Key) -> bool {
    let namespace = if key.is("", "Namespace") { &key.name } else { &key.namespace };
    namespaces(home(host)).contains(&namespace.as_str())
        || belongings::is_the_hosts(key, &host.home)
        || host.options.namespace.as_ref().is_some_and(|only| *only != key.namespace)
        || GROUPS.contains(&key.group.as_str())
        || (key.is("apiextensions.k8s.io", "CustomResourceDefinition") && OWN_CRDS.contains(&key.name.as_str()))
}

/// A node must be able to join, or the host may have nowhere to run.
fn is_node_joining(subject: &Subject) -> bool {
    let groups = subject.user.iter().flat_map(|user| items(&user["groups"]));
    subject.key.namespace.is_empty() && groups.map(text).any(|group| NODE_GROUPS.contains(&group))
}

/// Whether this plugin's policy has no say, whatever it asks for.
pub fn is_beyond(host: &Host, id: &str, subject: &Subject) -> bool {
    is_exempt(host, &subject.key)
        || is_node_joining(subject)
        || (split_tenant(id).is_some() && is_above_tenants(host, subject))
}

fn is_above_tenants(host: &Host, subject: &Subject) -> bool {
    let stored =
        if subject.user.is_some() { subject.old.as_ref() } else { subject.old.as_ref().or(subject.object.as_ref()) };
    let is_cluster_plugins = |mark: Mark| mark.child == subject.key && split_tenant(&mark.plugin).is_none();
    if stored.and_then(Mark::on).is_some_and(is_cluster_plugins) {
        return true;
    }
    let Some(user) = &subject.user else { return false };
    let name = text(&user["username"]);
    // One that names no namespace is in the parent's, which may be any.
    let near = name.split(':').nth(2).unwrap_or_default();
    let is_plugins_account = || {
        let accounts = host.policies.accounts.read();
        accounts.values().any(|account| account.user(near) == name)
    };
    tenancy::is_above(user, home(host), &host.options.ceilings.exempt_groups)
        || host.webhook.as_ref().is_some_and(|webhook| webhook.own_user() == name)
        || is_plugins_account()
}
