//! What a host does before it serves, and what it says when it cannot.

use pintle_tests::*;
use tokio::net::TcpSocket;

use crate::fixtures::ready_site;

/// Checks that one line of the log has all of `parts`, and that it is not repeated.
async fn says_once(host: &Host, parts: &[&str]) {
    host.says(parts).await;
    stays("one message", async || {
        let log = host.log();
        let mentions = log.lines().filter(|line| parts.iter().all(|part| line.contains(part))).count();
        ensure(mentions == 1 && !log.contains("panicked"), log)
    })
    .await;
}

#[tokio::test]
async fn a_file_that_is_no_component_gets_one_clear_message() {
    let cluster = Cluster::shared().await;
    let host = cluster.host_of("notes", b"Not WebAssembly").spawn();
    says_once(&host, &["notes.wasm", "component"]).await;
    assert_eq!(host.exit().await.code(), Some(2));
}

#[tokio::test]
async fn a_missing_kubeconfig_gets_one_clear_message() {
    let site = plugin_path("site");
    let named = pintle(&["run", "--plugin", &site, "--kubeconfig", "/nowhere/config"]).fails().await;
    assert_contains(&named, &["kubeconfig", "/nowhere/config"]);
    let inferred = pintle(&["run", "--plugin", &site]).env("KUBECONFIG", "/nowhere/config").fails().await;
    assert_contains(&inferred, &["kubeconfig", "/nowhere/config"]);
    assert_eq!((named.lines().count(), inferred.lines().count()), (1, 1), "{named}{inferred}");
}

#[tokio::test]
async fn an_unreachable_server_gets_one_clear_message() {
    let cluster = Cluster::shared().await;
    // Bound but not listening: the port refuses connections, and nobody else can take it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (user, address) = (cluster.administrator(), socket.local_addr().unwrap().to_string());
    let mut kubeconfig: Value = std::fs::read_to_string(&user.kubeconfig).unwrap().parse().unwrap();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{address}"));
    std::fs::write(&user.kubeconfig, kubeconfig.to_string()).unwrap();

    says_once(&cluster.host("site").user(&user).spawn(), &[&address, "refused"]).await;
}

#[tokio::test]
async fn missing_rbac_gets_one_clear_message() {
    let cluster = Cluster::shared().await;
    let user = cluster.user();
    let all_but_deployments = json!([
        {"apiGroups": ["", "apps.pintle.dev", "coordination.k8s.io", "events.k8s.io"], "resources": ["*"], "verbs": ["*"]},
    ]);
    cluster.grant(&user, all_but_deployments).await;
    cluster
        .grant_everywhere(&user, json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]))
        .await;

    let host = cluster.host("site").user(&user).spawn();
    says_once(&host, &[&user.name, "list", "deployments"]).await;
    cluster
        .apply(crate::fixtures::site("web"))
        .await
        .condition_saying("Ready", "False", &["list", "deployments"])
        .await;
}

#[tokio::test]
async fn a_crd_is_installed_and_listed_with_patience_and_again_after_it_is_deleted() {
    let cluster = Cluster::dedicated().await;
    let proxy = cluster.proxy().await;
    let install = proxy.on(Match::writes().path("customresourcedefinitions"), Fault::Status(500));
    let busy = proxy.on(Match::lists().path("v1alpha1/sites").times(3), Fault::RetryAfter(429, 2));
    let host = cluster.host("site").through(&proxy).spawn();
    install.sprung_times(6).await;
    assert!(busy.hits().is_empty());
    install.lift();
    assert!(busy.sprung_times(3).await.windows(2).all(|pair| (pair[1].at - pair[0].at).as_secs() >= 2));
    host.serving().await;

    let crd = cluster.object("CustomResourceDefinition", "sites.apps.pintle.dev");
    let uid = crd.uid().await;
    crd.delete().await;
    crd.recreated(&uid).await;
    crd.condition("Established", "True").await;
    ready_site(&cluster, "web").await;
}

#[tokio::test]
async fn a_user_with_no_rights_at_all_gets_one_clear_message() {
    let cluster = Cluster::shared().await;
    let user = cluster.user();
    says_once(&cluster.host("site").user(&user).spawn(), &[&user.name, "forbidden"]).await;
}

#[tokio::test]
async fn a_crd_that_someone_else_installed_is_left_alone() {
    let cluster = Cluster::dedicated().await;
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "sites.apps.pintle.dev"},
        "spec": {
            "group": "apps.pintle.dev",
            "scope": "Namespaced",
            "names": {"kind": "Site", "plural": "sites"},
            "versions": [version],
        },
    });
    let crd = cluster.create(crd).await;
    crd.condition("Established", "True").await;
    let before = crd.get().await;

    let host = cluster.host("site").start().await;
    ready_site(&cluster, "web").await;
    assert_eq!(crd.get().await, before);
    host.ledger("site").exists().await;
    host.health(200).await;
}
