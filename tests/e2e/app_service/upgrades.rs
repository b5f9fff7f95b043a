//! What an upgrade does to the children, and in which order.

use super::*;

#[tokio::test]
async fn upgrades_bring_the_children_to_the_spec_and_drop_nothing_early() {
    let cluster = Cluster::dedicated().await;
    let host = cluster.host("app-service").resync().start().await;
    tokio::join!(
        a_new_tenant_gets_its_namespace_and_every_child(&cluster, &host),
        a_dropped_config_map_stays_until_the_new_pods_run(&cluster),
        a_kept_service_keeps_its_addresses(&cluster),
        the_old_kind_of_workload_goes_after_the_new_one_is_rolled_out(&cluster),
        the_timeout_follows_the_replicas_and_the_probe(&cluster),
    );
}

async fn a_new_tenant_gets_its_namespace_and_every_child(cluster: &Cluster, host: &Host) {
    let spec = json!({
        "configMaps": [{"name": "web", "data": {"k": "v"}}], "secrets": [{"name": "web", "data": {"k": "hunter22"}}],
        "services": [service("web")], "ingresses": [ingress("web", "shop.example")],
    });
    let app = App::succeeded(cluster, "fresh", spec).await;
    for kind in ["ConfigMap", "Secret", "Service", "Ingress", "Deployment", "Pod"] {
        assert_eq!(app.tenant.select(kind, "apps.pintle.dev/app-service=fresh").await.len(), 1, "{kind}");
    }
    assert_eq!(cluster.object("Namespace", "fresh").field("/metadata/ownerReferences").await, Value::Null);
    let status = app.parent.field("/status").await;
    let log = items(&status["log"]);
    assert_eq!([&log[0]["step"], &log[log.len() - 1]["step"]], ["starting", "success"]);
    assert_eq!(status["readyReplicas"], 1);
    assert_eq!(app.parent.events_because("UpgradeSucceeded").await.len(), 1);

    let audit = host.audit();
    host.resyncs(&app.parent, 3).await;
    let is_ours = |it: &Request| it.is_write() && (it.namespace == "fresh" || it.name == "fresh");
    assert_eq!(audit.requests().into_iter().filter(is_ours).map(|it| it.to_string()).collect::<Vec<_>>(), [""; 0]);
    assert!(!format!("{status}{}", host.whole_log()).contains("hunter22"));
    assert_contains(cluster.kubectl(&["get", "appservice", "fresh"]).succeeds().await, &["TENANT", "Succeeded"]);
}

async fn a_dropped_config_map_stays_until_the_new_pods_run(cluster: &Cluster) {
    let map = |name: &str, key: &str| json!({"name": name, "data": {key: "v"}});
    let app = App::succeeded(cluster, "maps", json!({"configMaps": [map("a", "old"), map("b", "k")]})).await;
    let [a, b, c] = ["a", "b", "c"].map(|name| app.tenant.object("ConfigMap", name));
    let uid = a.uid().await;
    app.tenant.fail_pods().await;
    app.edit(json!({"configMaps": [map("a", "new"), map("c", "k")]})).await;
    app.reaches("Upgrading").await;
    assert_eq!((a.uid().await, a.field("/data").await), (uid, json!({"new": "v"})));
    c.get().await;
    b.stays_unchanged().await;

    app.tenant.recover_pods().await;
    app.reaches("Succeeded").await;
    b.gone().await;
}

async fn a_kept_service_keeps_its_addresses(cluster: &Cluster) {
    let exposed =
        |target: u16| json!({"name": "web", "type": "NodePort", "ports": [{"port": 80, "targetPort": target}]});
    let app = App::succeeded(cluster, "ports", json!({"services": [exposed(8080), service("old")]})).await;
    let (web, deployment) = (app.tenant.object("Service", "web"), app.workload("Deployment"));
    let lasting = async || {
        let addresses = [web.field("/spec/clusterIP").await, web.field("/spec/ports/0/nodePort").await];
        assert!(!addresses.contains(&Value::Null));
        (web.uid().await, addresses, deployment.pod_uids().await, deployment.field("/metadata/generation").await)
    };
    let before = lasting().await;
    app.edit(json!({"services": [exposed(9090), service("new")]})).await;
    app.reaches("Succeeded").await;
    assert_eq!(web.field("/spec/ports/0/targetPort").await, 9090);
    assert_eq!(app.tenant.names("Service").await, ["new", "web"]);
    assert_eq!(lasting().await, before);

    for headless in [true, false] {
        app.edit(json!({"services": [{"name": "new", "headless": headless, "ports": [{"port": 80}]}]})).await;
        app.reaches("Succeeded").await;
        assert_eq!(app.tenant.object("Service", "new").field("/spec/clusterIP").await == "None", headless);
    }
}

async fn the_old_kind_of_workload_goes_after_the_new_one_is_rolled_out(cluster: &Cluster) {
    let mut workload = pods("db:1");
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    workload["kind"] = json!("StatefulSet");
    workload["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let app = App::succeeded(cluster, "db", json!({"workload": workload})).await;
    let (set, headless) = (app.workload("StatefulSet"), app.tenant.object("Service", "db-headless"));
    let uid = set.uid().await;
    app.edit(json!({"workload": pods("db:2")})).await;
    app.reaches("Succeeded").await;
    assert_eq!(set.uid().await, uid);
    assert_eq!(set.pods().await[0]["spec"]["containers"][0]["image"], "db:2");

    let mut workload = pods("db:hang");
    (workload["kind"], workload["volumeClaimTemplates"]) = (json!("Deployment"), Value::Null);
    app.edit(json!({"workload": workload})).await;
    app.reaches("Upgrading").await;
    app.workload("Deployment").get().await;
    tokio::join!(set.stays_unchanged(), headless.stays_unchanged());

    app.edit(json!({"workload": pods("db:3")})).await;
    app.reaches("Succeeded").await;
    tokio::join!(set.gone(), headless.gone());
}

async fn the_timeout_follows_the_replicas_and_the_probe(cluster: &Cluster) {
    let mut probed = pods("app:1");
    probed["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": 10});
    let app = App::create(cluster, "timed", json!({"replicas": 3, "workload": probed})).await;
    assert_eq!(app.reaches("Succeeded").await["timeoutSeconds"], 300);
    for (replicas, seconds) in [(1, 80), (0, 40)] {
        app.edit(json!({"replicas": replicas, "workload": pods("app:1")})).await;
        assert_eq!(app.reaches("Succeeded").await["timeoutSeconds"], seconds);
    }
}
