//! What ten tenants that do their worst cost a well-behaved plugin.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::future::join_all;
use pintle_tests::*;

use crate::latency::{measure, percentile, spread};

const TENANTS: usize = 10;
const RUNS: usize = 3;
const EDITS: usize = 500;
/// So many that the queue's limit on one parent never shows.
const PARENTS: usize = 20;
/// Long enough for the tenants to use up their bursts.
const WARM_UP: Duration = Duration::from_secs(20);

pub async fn run() {
    let cluster = Cluster::dedicated().await;
    let host =
        cluster.bare_host().flag("--call-timeout", "1s").flag("--tenant-call-timeout", "1s").flag("--tenant-cpu", "10");
    let host = host.env("RUST_LOG", "info").start().await;
    let inspected: Value = pintle(&["inspect", &plugin_path("echo"), "-o=json"]).succeeds().await.parse().unwrap();
    for crd in items(&inspected["manifest"]["crds"]) {
        cluster.apply(crd.clone()).await;
    }
    let installing = pintle(&["install", &plugin_path("site")]).succeeds().await;
    cluster
        .in_namespace("pintle-system")
        .kubectl(&["apply", "--server-side", "-f-"])
        .input(installing)
        .succeeds()
        .await;
    let modest = tenant(&cluster).await;
    let (mut sites, mut echoes, mut hostile) = (Vec::new(), Vec::new(), Vec::new());
    for name in (0..PARENTS).map(|count| format!("app-{count}")) {
        let spec = json!({"image": "nginx", "replicas": 0, "content": ""});
        sites.push(cluster.apply(object("apps.pintle.dev/v1alpha1", "Site", &name, spec)).await);
        echoes.push(modest.apply(echo(&name, json!({}))).await);
    }
    for _ in 0..TENANTS {
        hostile.push(tenant(&cluster).await);
    }
    join_all(sites.iter().chain(&echoes).map(Object::ready)).await;

    let both = async || {
        let (began, before) = (Instant::now(), host.processor_time());
        let administrators = measure(&cluster, &sites, EDITS, |_, word| json!({"spec": {"content": word}})).await;
        let note = |parent: &Object, word: &str| {
            let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.name()}, "data": {"word": word}});
            json!({"spec": {"objects": [child]}})
        };
        let times = [administrators, measure(&modest, &echoes, EDITS, note).await];
        (times, (host.processor_time() - before).div_duration_f64(began.elapsed()))
    };
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let solo = both().await;
        let offenders: Vec<Object> = join_all(hostile.iter().map(misbehave)).await.concat();
        let crowded = async {
            tokio::time::sleep(WARM_UP).await;
            both().await
        };
        let crowded = tokio::select! {
            measured = crowded => measured,
            () = prod(&offenders) => unreachable!(),
        };
        for offender in &offenders {
            offender.delete().await;
        }
        tokio::time::sleep(WARM_UP).await;
        runs.push([solo, crowded]);
    }

    println!(
        "| plugin | percentile | alone, ms | among {TENANTS} hostile tenants, ms | ratio |\n| --- | --- | --- | --- | --- |"
    );
    for (plugin, name) in ["a ClusterPlugin", "another tenant's"].into_iter().enumerate() {
        for percent in [50, 99] {
            let [solo, crowded] =
                [0, 1].map(|side| spread(runs.iter().map(|run| percentile(&run[side].0[plugin], percent)).collect()));
            println!("| {name} | p{percent} | {} | {} | {:.2} |", solo.1, crowded.1, crowded.0 / solo.0);
        }
    }
    let [solo, crowded] = [0, 1].map(|side| spread(runs.iter().map(|run| run[side].1 * 100.0).collect()).1);
    println!(
        "\nThe host used {solo}% of a core alone, and {crowded}% among them. Its peak was {} MiB.",
        host.peak_memory() >> 20
    );
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn echo(name: &str, spec: Value) -> Value {
    object("test.pintle.dev/v1", "Echo", name, spec)
}

async fn tenant(cluster: &Cluster) -> Cluster {
    let home = cluster.another_namespace().await;
    home.grant(
        &home.service_account("pintle-tenant"),
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
    )
    .await;
    let component = json!({"it": BASE64_STANDARD.encode(plugin("echo"))});
    home.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "echo"}, "binaryData": component}))
        .await;
    let spec = json!({"source": {"configMap": {"name": "echo"}}, "rollout": {"soak": "0s"}});
    home.apply(object("pintle.dev/v1alpha1", "Plugin", "echo", spec)).await.ready().await;
    home
}

/// The last two stay just within the limits, and ask to be called again at once.
async fn misbehave(tenant: &Cluster) -> Vec<Object> {
    let ways = [
        ("loop", json!({"misbehave": {"loop": true}})),
        ("hoard", json!({"misbehave": {"exhaustMemory": true}})),
        ("flood", json!({"misbehave": {"floodLog": {"count": 1950}}, "wakeAfter": "1ms"})),
        ("huge", json!({"misbehave": {"manyChildren": {"count": 4, "size": 1_040_000}}, "wakeAfter": "1ms"})),
    ];
    join_all(ways.map(|(name, spec)| tenant.apply(echo(name, spec)))).await
}

/// Keeps those that fail from resting in their back-off.
async fn prod(offenders: &[Object]) {
    for (count, offender) in offenders.iter().filter(|it| matches!(it.name(), "loop" | "hoard")).cycle().enumerate() {
        offender.annotate("pintle.dev/reconcile-at", count.to_string()).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
