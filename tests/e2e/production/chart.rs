//! The chart, installed by the real `helm`. No image runs here, so the test plays the container.

use std::collections::BTreeSet;

use pintle_tests::*;

use crate::fixtures::{publish, ready_site};
use crate::shipping::HOME;
use crate::shipping::install::{apply_printed, wait_until_it_may};

fn helm(words: &[&str], settings: &[&str]) -> Run {
    let chart = repository().join("deploy/chart").display().to_string();
    let settings =
        settings.iter().chain(&["image.repository=registry.example.com/pintle"]).flat_map(|it| ["--set", it]);
    let words = words.iter().copied().chain(["pintle", &chart, "--namespace", HOME]).chain(settings);
    tool("helm", &words.collect::<Vec<_>>())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Each single right and each binding, however the rules group them.
fn rights(yaml: &str) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for object in
        serde_saphyr::from_multiple::<Value>(yaml).unwrap().iter().filter(|it| text(&it["kind"]).contains("Role"))
    {
        let Value::Object(metadata) = &object["metadata"] else { continue };
        let name = json!([object["kind"], metadata, object["aggregationRule"], object["roleRef"], object["subjects"]]);
        rights.insert(name.to_string());
        for rule in items(&object["rules"]) {
            let names = rule.get("resourceNames").cloned().unwrap_or(json!([""]));
            let parts = [&rule["apiGroups"], &rule["resources"], &names, &rule["verbs"]];
            rights.extend(parts.iter().fold(vec![name.to_string()], |all, part| {
                all.iter().flat_map(|start| items(part).iter().map(move |it| format!("{start} {it}"))).collect()
            }));
        }
    }
    rights
}

#[tokio::test]
async fn its_rbac_is_what_install_prints_and_has_no_wildcard() {
    let charted = rights(&helm(&["template"], &[]).succeeds().await);
    assert_eq!(charted, rights(&pintle(&["install", "--host"]).succeeds().await));
    assert!(charted.len() > 50 && charted.iter().all(|right| !right.contains('*')), "{charted:#?}");
}

#[tokio::test]
async fn its_options_render_and_a_wrong_one_is_refused() {
    let options = [
        "admission.enabled=false",
        "cache.enabled=false",
        "monitoring.rules=true",
        "monitoring.podMonitor=true",
        "nodeSelector.pool=a",
    ];
    let rendered = helm(&["template"], &options).succeeds().await;
    assert!(
        serde_saphyr::from_multiple::<Value>(&rendered).is_ok()
            && !rendered.contains("webhook-listen")
            && !rendered.contains("webhookconfigurations")
    );
    assert_contains(
        &rendered,
        &["kind: PodMonitor", "alert: PintleDown", "{{ $labels.plugin }}", r#"nodeSelector: {"pool":"a"}"#],
    );
    assert!(!rendered.contains("volume"), "{rendered}");
    let claimed = helm(&["template"], &["cache.volume.persistentVolumeClaim.claimName=code"]).succeeds().await;
    assert!(claimed.contains("claimName: code") && !claimed.contains("emptyDir"), "{claimed}");
    assert_contains(helm(&["template"], &["shard=3"]).fails().await, &["shard"]);
    assert_contains(
        pintle(&["--version"]).succeeds().await,
        &[rendered.split("example.com/pintle:").nth(1).unwrap().split('"').next().unwrap()],
    );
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

async fn probe(container: &Value, probe: &str) -> u16 {
    let get = &container[probe]["httpGet"];
    let port = items(&container["ports"]).iter().find(|port| port["name"] == get["port"]).unwrap();
    http_get(&format!("127.0.0.1:{}", port["containerPort"]), text(&get["path"]), "").await.0
}

#[tokio::test]
async fn the_host_runs_with_its_deployments_own_arguments_account_and_probes() {
    let cluster = Cluster::dedicated().await;
    let (home, labels) = (cluster.in_namespace(HOME), json!({"pod-security.kubernetes.io/enforce": "restricted"}));
    cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": labels}})).await;
    // Below the ports that the system hands out, so that no other test gets them meanwhile.
    let is_free =
        |port: &u16| [*port, port + 1].iter().all(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok());
    let port = (20_000 + (std::process::id() % 5000) as u16 * 2..32_000).find(is_free).unwrap();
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
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    let pod = Pod::new(&home, name, text(&replica["spec"]["serviceAccountName"])).await;
    let host = start(&pod, name, container);
    host.logged("listening", 1).await;
    assert_eq!(probe(container, "livenessProbe").await, 200);
    eventually("readiness", async || ensure(probe(container, "readinessProbe").await == 200, "503")).await;
    home.object("Lease", "pintle.shard-1").has("/spec/holderIdentity", name).await;

    for plugin in ["site", "bundle"] {
        apply_printed(&cluster, &[&plugin_path(plugin)]).await;
        cluster.object("ClusterPlugin", plugin).ready().await;
    }
    publish(&cluster, &ready_site(&cluster, "web").await, "From the chart").await;
    assert!(std::fs::read_dir(format!("/proc/{}/root/var/cache/pintle/compiled", host.id())).unwrap().count() > 0);

    // The Service leads to the webhook, whose certificate is for that Service.
    let client =
        cluster.object("ValidatingWebhookConfiguration", "pintle-bundle").field("/webhooks/0/clientConfig").await;
    let service = home.object("Service", text(&client["service"]["name"])).field("/spec/ports/0").await;
    let target = items(&container["ports"]).iter().find(|port| port["name"] == service["targetPort"]).unwrap();
    assert_eq!(service["port"], client["service"]["port"]);
    let (files, server) =
        (Tether::new("pintle-trust-").unwrap(), format!("https://127.0.0.1:{}", target["containerPort"]));
    let trust = json!({"server": server, "tls-server-name": format!("pintle.{HOME}.svc"), "certificate-authority-data": client["caBundle"]});
    let kubeconfig = json!({
        "clusters": [{"name": "it", "cluster": trust}], "users": [{"name": "it", "user": {"token": "none"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}], "current-context": "it",
    });
    let kubeconfig = files.write("kubeconfig", kubeconfig.to_string()).unwrap();
    let knock = async || kubectl(&["get", "--raw", "/"]).env("KUBECONFIG", &kubeconfig).fails().await;
    assert_contains(knock().await, &["NotFound"]);

    // It gives up its shards at once, and goes on answering for a while.
    host.signal(Signal::TERM);
    home.object("Lease", "pintle").has("/spec/holderIdentity", Value::Null).await;
    assert_eq!(probe(container, "readinessProbe").await, 503);
    assert_contains(knock().await, &["NotFound"]);
    assert!(host.exit().await.success());
    tool("helm", &["uninstall", "pintle", "-n", HOME]).env("KUBECONFIG", cluster.kubeconfig()).succeeds().await;
    cluster.object("Deployment", "web").stays_alive().await;
}
