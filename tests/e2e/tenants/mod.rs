//! `Plugin`s, under real RBAC. The host has only the rights that `pintle install --host` prints.

mod ceilings;
mod confinement;
mod endpoint;
mod lifecycle;
mod policies;

use pintle_tests::*;

use crate::contract::manifests::*;
use crate::shipping::install::{apply_printed, wait_until_it_may};
use crate::shipping::{HOME, publish_in, stalls};

const ACCOUNT: &str = "pintle-tenant";

/// A plane with the CRDs of `echo`, and a host that has not started yet.
async fn platform() -> (Cluster, HostBuilder) {
    let cluster = Cluster::dedicated().await;
    apply_printed(&cluster, &["--host"]).await;
    cluster.install_crds("echo").await;
    wait_until_it_may(&cluster, "watch", "plugins", true).await;
    let host = cluster.bare_host().user(&cluster.in_namespace(HOME).service_account("pintle"));
    (cluster, host)
}

pub fn rule(resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": ["*"], "resources": resources, "verbs": verbs})
}

/// What `echo` needs to serve its parents with ConfigMaps.
pub fn basic_rights() -> Value {
    let parents = ["echoes", "echoes/status", "finalechoes", "finalechoes/status", "serviceaccounts"];
    json!([rule(&parents, &["*"]), rule(&["configmaps", "events"], &["*"])])
}

pub async fn empower(tenant: &Cluster, rules: Value) -> Object {
    tenant.grant(&tenant.service_account(ACCOUNT), rules).await
}

async fn declare(tenant: &Cluster, name: &str, spec: Value) -> Object {
    let spec = spec.with("/rollout/soak", "0s");
    tenant.apply(manifest("pintle.dev/v1alpha1", "Plugin", name, json!({"spec": spec}))).await
}

/// Declares a first-party plugin from the tenant's own ConfigMap.
pub async fn offer(tenant: &Cluster, name: &str) -> Object {
    declare(tenant, name, json!({"source": publish_in(tenant, name, &plugin(name)).await})).await
}

/// A new namespace in which `echo` serves.
pub async fn tenant_with_echo(cluster: &Cluster) -> (Cluster, Object) {
    let tenant = cluster.another_namespace().await;
    empower(&tenant, basic_rights()).await;
    let resource = offer(&tenant, "echo").await;
    resource.ready().await;
    (tenant, resource)
}
