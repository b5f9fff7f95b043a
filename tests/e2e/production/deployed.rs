//! The chart, installed by the real `helm`. No image runs here, so the test plays the container.

use std::sync::atomic::{AtomicU16, Ordering};

use pintle_tests::status::text;
use pintle_tests::*;

use super::chart::helm;
use crate::contract::manifests::{manifest, notes};
use crate::contract::steps::{converge, ready_echo};
use crate::fixtures::{publish, ready_site};
use crate::shipping::HOME;
use crate::shipping::install::{apply_printed, wait_until_it_may};
use crate::tenants::{rule, tenant_with_echo};

/// A release with one of its replicas running, which the API server reaches by its Pod and its Service.
struct Deployed {
    host: Process,
    name: String,
    container: Value,
    _files: Pod,
    _network: PodNetwork,
    cluster: Cluster,
}

/// The first of two. They are below those that the system hands out, so that no other test gets them meanwhile.
fn free_ports() -> u16 {
    static PAIRS_TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 20_000 + (std::process::id() % 1000) as u16 * 10 + PAIRS_TAKEN.fetch_add(1, Ordering::Relaxed) * 2;
    let is_free =
        |port: &u16| [*port, port + 1].iter().all(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok());
    std::iter::repeat_with(next).take_while(|port| *port < 32_000).find(is_free).unwrap()
}

/// As the kubelet would start it.
fn start(pod: &Pod, name: &str, container: &Value) -> Process {
    let value = |variable: &Value| match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
        Some("metadata.name") => name.to_owned(),
        _ => variable["value"].as_str().expect("a plain value").to_owned(),
    };
    let environment: Vec<_> = items(&container["env"]).iter().map(|it| (text(&it["name"]), value(it))).collect();
    let expand = |argument| {
        environment.iter().fold(text(argument).to_owned(), |it, (name, value)| it.replace(&format!("$({name})"), value))
    };
    let arguments: Vec<String> = items(&container["args"]).iter().map(expand).collect();
    let run = pod.run(
        &arguments.iter().map(String::as_str).collect::<Vec<_>>(),
        text(&container["volumeMounts"][0]["mountPath"]),
    );
    environment.iter().fold(run, |run, (name, value)| run.env(name, value)).spawn()
}

fn port_named(container: &Value, name: &Value) -> u16 {
    let port = items(&container["ports"]).iter().find(|port| port["name"] == *name).unwrap();
    port["containerPort"].as_u64().unwrap().try_into().unwrap()
}

impl Deployed {
    async fn new() -> Self {
        let (cluster, network) = Cluster::with_pod_network().await;
        let (home, labels) = (cluster.in_namespace(HOME), json!({"pod-security.kubernetes.io/enforce": "restricted"}));
        cluster
            .apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": labels}}))
            .await;
        let port = free_ports();
        let settings = [
            &format!("port={port}"),
            &format!("admission.port={}", port + 1),
            "listenAddress=127.0.0.1",
            "shards=2",
            "extraArgs={--call-timeout=20s}",
        ];
        helm(&["install", "--wait"], &settings).env("KUBECONFIG", cluster.kubeconfig()).succeeds().await;
        home.object("PodDisruptionBudget", "pintle").has("/status/disruptionsAllowed", 1).await;
        wait_until_it_may(&cluster, "watch", "customresourcedefinitions", true).await;

        let replica = home.object("Deployment", "pintle").pods().await.remove(0);
        let (name, container) = (text(&replica["metadata"]["name"]), &replica["spec"]["containers"][0]);
        network.route(format!("{}:{port}", text(&replica["status"]["podIP"])), port);
        let service = home.object("Service", "pintle").field("/spec").await;
        let address = format!("{}:{}", text(&service["clusterIP"]), service["ports"][0]["port"]);
        network.route(address, port_named(container, &service["ports"][0]["targetPort"]));

        let pod = Pod::new(&home, name, text(&replica["spec"]["serviceAccountName"])).await;
        let (host, name, container) = (start(&pod, name, container), name.to_owned(), container.clone());
        let deployed = Self { host, name, container, _files: pod, _network: network, cluster };
        deployed.host.logged("listening", 1).await;
        assert_eq!(deployed.probe("livenessProbe").await, 200);
        eventually("readiness", async || ensure(deployed.probe("readinessProbe").await == 200, "503")).await;
        deployed
    }

    async fn probe(&self, probe: &str) -> u16 {
        let get = &self.container[probe]["httpGet"];
        http_get(&format!("127.0.0.1:{}", port_named(&self.container, &get["port"])), text(&get["path"]), "").await.0
    }
}

/// Only the policy of `bundle` knows what is wrong with this one.
async fn refuses_a_cycle(cluster: &Cluster) -> Result<(), String> {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let resources = json!([{"name": "a", "dependsOn": ["a"], "spec": {"object": object}}]);
    let bundle = manifest("smith.atlassian.com/v1", "Bundle", "cycle", json!({"spec": {"resources": resources}}));
    let path = format!("/apis/smith.atlassian.com/v1/namespaces/{}/bundles?dryRun=All", cluster.namespace());
    let answer = cluster.request("POST", &path, &bundle).await;
    ensure(answer.as_ref().is_err_and(|no| no.message.contains("policy bundle:")), format!("{answer:?}"))
}

#[tokio::test]
async fn the_host_runs_with_its_deployments_own_arguments_account_probes_and_service() {
    let deployed = Deployed::new().await;
    let Deployed { cluster, host, name, container, .. } = &deployed;
    let home = cluster.in_namespace(HOME);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    home.object("Lease", "pintle.shard-1").has("/spec/holderIdentity", name.as_str()).await;

    for plugin in ["site", "bundle"] {
        apply_printed(cluster, &[&plugin_path(plugin)]).await;
        cluster.object("ClusterPlugin", plugin).ready().await;
    }
    publish(cluster, &ready_site(cluster, "web").await, "From the chart").await;
    assert!(std::fs::read_dir(format!("/proc/{}/root/var/cache/pintle/compiled", host.id())).unwrap().count() > 0);
    eventually("the policy to be in force", async || refuses_a_cycle(cluster).await).await;

    // It gives up its shards at once, and goes on answering for a while.
    host.signal(Signal::TERM);
    home.object("Lease", "pintle").has("/spec/holderIdentity", Value::Null).await;
    assert_eq!(deployed.probe("readinessProbe").await, 503);
    refuses_a_cycle(cluster).await.unwrap();
    assert!(host.exit().await.success());
    tool("helm", &["uninstall", "pintle", "-n", HOME]).env("KUBECONFIG", cluster.kubeconfig()).succeeds().await;
    cluster.object("Deployment", "web").stays_alive().await;
}

#[tokio::test]
async fn a_tenant_with_the_charts_role_asks_the_host_through_the_pod_proxy() {
    let deployed = Deployed::new().await;
    let Deployed { cluster, name, container, .. } = &deployed;
    let (home, user) = (cluster.in_namespace(HOME), cluster.user());
    cluster.install_crds("echo").await;
    let (tenant, _) = tenant_with_echo(cluster).await;
    let saying = |message: &str| json!({"logs": [{"message": message}], "objects": notes(&["a"])});
    let app = ready_echo(&tenant, "app", saying("from a Pod")).await;
    let here = format!("-n={}", tenant.namespace());

    home.grant(&user, json!([rule(&["leases"], &["list"])])).await;
    tenant.grant(&user, json!([rule(&["echoes", "configmaps"], &["get"])])).await;
    let right_to_the_plugin = tenant.grant(&user, json!([rule(&["plugins"], &["get"])])).await;
    assert_contains(user.pintle(&["logs", "echo", &here]).fails().await, &[name, "pods/proxy"]);

    home.grant(&user, home.object("Role", "pintle-asker").field("/rules").await).await;
    let explained = user.pintle(&["explain", "echo/app", &here]).succeeds().await;
    assert_contains(&explained, &["ConfigMap/a"]);
    let following = user.pintle(&["logs", "echo", "--follow", &here]).spawn();
    following.says(&["from a Pod"]).await;
    converge(&app, saying("later")).await;
    following.says(&["later"]).await;
    let recording = user.pintle(&["record", "echo/app", &here]).succeeds().await;
    pintle(&["replay", "-"]).input(recording).succeeds().await;

    // The same role opens the metrics, which must then name no tenant.
    let port = port_named(container, &json!("http"));
    let path = format!("/api/v1/namespaces/{HOME}/pods/{name}:{port}/proxy/metrics");
    let proxied = user.kubectl(&["get", "--raw", &path]).succeeds().await;
    assert!(proxied.contains("pintle_") && !proxied.contains(tenant.namespace()), "{proxied}");
    assert_contains(http_get(&format!("127.0.0.1:{port}"), "/metrics", "").await.1, &[tenant.namespace()]);

    right_to_the_plugin.delete().await;
    assert!(!following.exit().await.success());
    assert_contains(user.pintle(&["record", "echo/app", &here]).fails().await, &["you must be allowed", "plugins"]);
}
