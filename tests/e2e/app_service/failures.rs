//! Refused children, and the tenant's namespace.

use super::*;

#[tokio::test]
async fn failures_and_deletions_leave_the_rest_of_a_tenant_running() {
    let cluster = Cluster::dedicated().await;
    let _host = cluster.host("app-service").start().await;
    cluster.restart_controller_manager().await;
    tokio::join!(
        a_refused_secret_or_ingress_only_degrades(&cluster),
        a_refused_or_invalid_spec_fails_and_leaves_the_old_pods(&cluster),
        a_shared_namespace_is_never_touched(&cluster),
        a_terminating_namespace_fails_the_upgrade_until_it_is_gone(&cluster),
    );
}

async fn a_refused_secret_or_ingress_only_degrades(cluster: &Cluster) {
    let spec = |host: &str, data: Value| {
        let secret = json!({"name": "tls", "type": "kubernetes.io/tls", "data": data});
        json!({"secrets": [secret], "ingresses": [ingress("web", host)]})
    };
    let app = App::succeeded(cluster, "extras", spec("not a host", json!({}))).await;
    app.parent.ready().await;
    app.parent.condition_saying("Degraded", "True", &["Secret/tls", "Ingress/web"]).await;
    let warnings = app.logged("warning").await;
    assert_eq!((warnings.len(), app.parent.events_because("UpgradeWarning").await.len()), (2, 2));
    assert_contains(json!(warnings), &["tls.crt", "spec.rules[0].host"]);

    app.edit(spec("shop.example", json!({"tls.crt": "public", "tls.key": "private"}))).await;
    app.parent.condition("Degraded", "False").await;
    app.tenant.object("Ingress", "web").get().await;
    let secret = app.tenant.object("Secret", "tls");
    assert_eq!(secret.field("/type").await, "kubernetes.io/tls");

    app.edit(json!({"secrets": [{"name": "tls", "data": {"k": "v"}}]})).await;
    assert_eq!(secret.has("/type", "Opaque").await["data"], json!({"k": "dg=="}));
}

async fn a_refused_or_invalid_spec_fails_and_leaves_the_old_pods(cluster: &Cluster) {
    let listening = |port: u32| {
        let mut workload = pods("app:2");
        workload["template"]["spec"]["containers"][0]["ports"] = json!([{"containerPort": port}]);
        workload
    };
    let app = App::succeeded(cluster, "refused", json!({"services": [service("old")]})).await;
    let (deployment, old) = (app.workload("Deployment"), app.tenant.object("Service", "old"));
    let before = deployment.pod_uids().await;
    app.edit(json!({"workload": listening(70000), "services": []})).await;
    app.reaches("Failed").await;
    assert_contains(json!(app.logged("failure").await), &["Deployment/refused", "70000", "between 1 and 65535"]);

    app.edit(json!({"workload": listening(7000), "services": [service("new"), service("new")]})).await;
    app.parent.condition_saying("Ready", "False", &["spec.services", "`new`"]).await;
    app.reaches("Failed").await;
    tokio::join!(deployment.stays_unchanged(), old.stays_alive());
    assert_eq!(deployment.pod_uids().await, before);

    app.edit(json!({"services": []})).await;
    app.reaches("Succeeded").await;
    old.gone().await;
}

async fn a_shared_namespace_is_never_touched(cluster: &Cluster) {
    let namespace = cluster.object("Namespace", cluster.namespace());
    let before = namespace.get().await;
    let create = async |name: &str| {
        let spec = json!({"configMaps": [{"name": name}], "secrets": [{"name": name}], "services": [service(name)]});
        let parent = cluster.apply(manifest(name, cluster.namespace(), spec)).await;
        parent.ready().await;
        parent
    };
    let (first, second) = tokio::join!(create("first"), create("second"));
    let refusal = cluster.try_apply(manifest("first", "elsewhere", json!({}))).await.unwrap_err();
    assert_contains(refusal.message, &["spec.tenant", "cannot be changed"]);

    for (parent, left) in [(first, &["second"][..]), (second, &[])] {
        parent.delete().await;
        for kind in ["ConfigMap", "Secret", "Service", "Deployment"] {
            cluster.object(kind, parent.name()).gone().await;
            assert_eq!(cluster.names(kind).await, left, "{kind}");
        }
    }
    namespace.stays("as it was made", |now| *now == before).await;
}

async fn a_terminating_namespace_fails_the_upgrade_until_it_is_gone(cluster: &Cluster) {
    let namespace =
        cluster.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "dying"}})).await;
    namespace.hold().await;
    namespace.delete().await;
    let app = App::create(cluster, "dying", json!({})).await;
    app.reaches("Failed").await;
    app.parent.condition_because("Ready", "False", "TenantTerminating").await;

    namespace.release().await;
    app.reaches("Succeeded").await;
    assert_eq!(app.logged("starting").await.len(), 2);
}
