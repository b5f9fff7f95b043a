//! What the host makes for a plugin outside of any parent, and how that is found again once the plugin has gone.

use std::sync::{Arc, LazyLock};

use pintle_cluster::Permit;
use pintle_plan::identity::CONFIG_MAPS;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Resource};
use serde_json::{Value, json};

use crate::host::{Host, MANAGER};

/// A label with the host's namespace.
const HOST: &str = "pintle.dev/host-namespace";
/// A label with the tenant's namespace.
const TENANT: &str = "pintle.dev/tenant";
/// An annotation with the plugin's id.
const PLUGIN: &str = "pintle.dev/plugin";

pub static VALIDATING: LazyLock<Arc<Resource>> = LazyLock::new(|| webhooks("ValidatingWebhookConfiguration"));
pub static MUTATING: LazyLock<Arc<Resource>> = LazyLock::new(|| webhooks("MutatingWebhookConfiguration"));

fn webhooks(kind: &str) -> Arc<Resource> {
    let plural = format!("{}s", kind.to_lowercase());
    Arc::new(Resource { api_version: "admissionregistration.k8s.io/v1".into(), ..Resource::core(kind, &plural, false) })
}

pub fn metadata(key: &Key, id: &str, home: &str) -> Value {
    let mut metadata = json!({"name": key.name, "labels": {HOST: home}, "annotations": {PLUGIN: id}});
    if !key.namespace.is_empty() {
        metadata["namespace"] = key.namespace.as_str().into();
    }
    if let Some((tenant, _)) = split_tenant(id) {
        metadata["labels"][TENANT] = tenant.into();
    }
    metadata
}

/// Whether the name is one that the host keeps for itself.
pub fn is_the_hosts(key: &Key, home: &str) -> bool {
    let is_kept = key.is("", "ConfigMap") || key.is("", "Secret") || key.is("coordination.k8s.io", "Lease");
    key.name.starts_with("pintle")
        && ((is_kept && key.namespace == home)
            || key.is(VALIDATING.group(), &VALIDATING.kind)
            || key.is(MUTATING.group(), &MUTATING.kind))
}

/// A write that is the host's own doing, and no plugin's.
pub fn own_write(resource: &Arc<Resource>, key: Key, operation: Operation) -> Write {
    Write { resource: resource.clone(), key, manager: MANAGER.into(), operation }
}

pub async fn delete(host: &Host, permit: &Permit, resource: &Arc<Resource>, object: &Object) -> Result<(), Refusal> {
    let operation = Operation::Delete { uid: object.uid().into(), resource_version: String::new(), orphan: false };
    let write = own_write(resource, object.key(), operation);
    host.cluster.write(&write, permit).await.map(drop)
}

/// Deletes the webhook configurations of the plugins that are gone, and a tenant's ConfigMaps too:
/// its resource can go without a finalizer, and it could otherwise fill the host's namespace.
/// With a `tenant`, only what is in its name is looked at.
pub async fn sweep(
    host: &Host,
    permit: &Permit,
    tenant: Option<&str>,
    is_gone: impl Fn(&str) -> bool,
) -> Result<(), Refusal> {
    let ours = Selector::equals(HOST, &host.home);
    let tenants = ours.and(&tenant.map_or_else(|| Selector::has(TENANT), |tenant| Selector::equals(TENANT, tenant)));
    let hooks = if tenant.is_some() { &tenants } else { &ours };
    for (resource, labels) in [(&*VALIDATING, hooks), (&*MUTATING, hooks), (&*CONFIG_MAPS, &tenants)] {
        let namespace = resource.namespaced.then(|| host.home.clone());
        let objects =
            match host.cluster.list(&Selection { resource: resource.clone(), namespace, labels: labels.clone() }).await
            {
                // What the host may not list, it has not made.
                Err(refusal) if refusal.code == 403 => continue,
                listed => listed?,
            };
        for object in objects.iter().filter(|object| object.annotation(PLUGIN).is_some_and(&is_gone)) {
            delete(host, permit, resource, object).await?;
        }
    }
    Ok(())
}
