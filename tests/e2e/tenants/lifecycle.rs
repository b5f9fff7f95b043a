//! A tenant's plugin from its first rights to its removal.

use super::*;
use crate::contract::steps::{ready, ready_echo};
use crate::fixtures::site;
use crate::shipping::becomes_active;

async fn bookkeeping(cluster: &Cluster) -> Vec<String> {
    let mut names = cluster.in_namespace(HOME).names("ConfigMap").await;
    names.retain(|name| name.starts_with("pintle.tenant"));
    names
}

#[tokio::test]
async fn a_tenant_installs_what_is_printed_and_gives_way_to_a_cluster_plugin() {
    let (cluster, host) = platform().await;
    let mut host = host.start().await;
    apply_printed(&cluster, &[&plugin_path("tenant"), "--bind=edit", "--bind=pintle-author"]).await;
    let (tenant, member) = (cluster.another_namespace().await, cluster.member_of("team"));
    let (namespace, home) = (cluster.object("Namespace", tenant.namespace()), format!("-n={}", tenant.namespace()));
    namespace.annotate("tenant.pintle.dev/groups", "team").await;
    namespace.label("tenant.pintle.dev/size", "small").await;
    tenant.object("ResourceQuota", "tenant").has("/spec/hard/pods", "20").await;
    tenant.object("NetworkPolicy", "tenant").exists().await;

    let printing = ["install", &plugin_path("site"), "--tenant", tenant.namespace()];
    let own_part = pintle(&[&printing[..], &["--no-crds", "--no-rbac"]].concat()).succeeds().await;
    eventually("the member to be let in", async || {
        let applied = member.kubectl(&["apply", "--server-side", "-f-"]).input(&own_part).output().await;
        ensure(applied.code == Some(0), applied.stderr)
    })
    .await;
    let resource = tenant.object("Plugin", "site");
    resource.condition_saying("Ready", "False", &["no Site", "install its CRD"]).await;
    cluster.object("CustomResourceDefinition", "sites.apps.pintle.dev").stays_absent().await;

    cluster.install_crds("site").await;
    stalls(&resource, "Forbidden", &["pintle-tenant lacks the RBAC", "sites", "an administrator must bind"]).await;
    apply_printed(&cluster, &printing[1..]).await;
    let web = tenant.apply(site("web")).await;
    web.ready().await;
    let elsewhere = cluster.apply(site("web")).await;

    // A new version takes the same way as an administrator's.
    resource.patch(json!({"spec": {"rollout": {"approval": "Manual", "soak": "0s"}}})).await;
    let next = rebuilt("site", 2);
    resource.set("/spec/source", publish_in(&tenant, "next", &next).await).await;
    resource.has("/status/rollout/phase", "AwaitingApproval").await;
    member.pintle(&["rollout", "promote", "site", &home]).succeeds().await;
    becomes_active(&resource, &next).await;
    let audit = host.audit();
    host.restart().await;
    host.passes(&web, 1).await;
    assert_eq!(audit.writes(), [""; 0]);
    assert_eq!(elsewhere.field("/status").await, Value::Null);

    apply_printed(&cluster, &[&plugin_path("site"), "--no-crds"]).await;
    stalls(&resource, "Conflict", &["the ClusterPlugin site owns Site.apps.pintle.dev"]).await;
    elsewhere.ready().await;

    assert_eq!(bookkeeping(&cluster).await.len(), 2);
    member.kubectl(&["delete", "plugin/site", &home]).succeeds().await;
    eventually("its ledger to go", async || ensure(bookkeeping(&cluster).await.is_empty(), "it there")).await;
    tenant.object("Deployment", "web").stays_alive().await;
}

#[tokio::test]
async fn a_tenant_leaves_nothing_behind_however_it_goes() {
    let (cluster, host) = platform().await;
    let mut host = host.start().await;
    let ((rude, resource), (dying, _)) = (tenant_with_echo(&cluster).await, tenant_with_echo(&cluster).await);
    ready_echo(&rude, "app", json!({"objects": notes(&["a"])})).await;
    let held = ready(&dying, "FinalEcho", "held", json!({"finalize": {"hold": true}})).await;
    assert_eq!(held.field(FINALIZERS).await, json!([format!("pintle.dev/{}_echo", dying.namespace())]));

    host.stop().await;
    resource.purge().await;
    // Whatever an administrator gives the host for this kind lets it take the finalizer off.
    let hosts = cluster.in_namespace(HOME).service_account("pintle");
    cluster
        .grant_everywhere(&hosts, json!([rule(&["echoes", "finalechoes", "serviceaccounts"], &["list", "patch"])]))
        .await;
    let namespace = cluster.object("Namespace", dying.namespace());
    namespace.delete().await;
    eventually("its bindings to go", async || ensure(dying.names("RoleBinding").await.is_empty(), "one")).await;
    host.restart().await;
    namespace.gone().await;
    eventually("the ledgers to go", async || ensure(bookkeeping(&cluster).await.is_empty(), "some there")).await;
    assert_eq!(rude.object("ConfigMap", "a").field(VALUE).await, "1");
}
