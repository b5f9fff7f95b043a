//! What ten tenants that do their worst cost a well-behaved plugin.

use std::time::{Duration, Instant};

use futures::future::join_all;
use pintle_tests::*;

use crate::figures::{Table, mebibytes};
use crate::latency::{Pace, measure};
use crate::sites::{self, echo, object};
use crate::{Extent, shipping};

const TENANTS: usize = 10;
/// So many that the queue's limit on one parent never shows.
const PARENTS: usize = 20;
/// Long enough for the tenants to use up their bursts.
const WARM_UP: Duration = Duration::from_secs(20);

pub async fn run(extent: Extent) {
    let cluster = Cluster::dedicated().await;
    let host =
        cluster.bare_host().flag("--call-timeout", "1s").flag("--tenant-call-timeout", "1s").flag("--tenant-cpu", "10");
    let host = host.env("RUST_LOG", "info").start().await;
    cluster.install_crds("echo").await;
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

    let mut table = Table::new(format!("Among {TENANTS} hostile tenants"));
    let mut both = async |column: &str| {
        let (began, before, edits) = (Instant::now(), host.processor_time(), extent.parents / 2);
        let times = measure(&cluster, &sites, edits, Pace::OneAtATime, sites::new_content).await;
        table.add_times("a ClusterPlugin", column, &times);
        table.add_times("another tenant's", column, &measure(&modest, &echoes, edits, Pace::OneAtATime, note).await);
        table.add(
            "cores that the host uses",
            column,
            (host.processor_time() - before).div_duration_f64(began.elapsed()),
        );
        table.add("resident memory, MiB", column, mebibytes(host.memory()));
    };
    for _ in 0..extent.runs {
        both("alone").await;
        let offenders: Vec<Object> = join_all(hostile.iter().map(misbehave)).await.concat();
        let crowded = async {
            tokio::time::sleep(WARM_UP).await;
            both("among them").await;
        };
        tokio::select! {
            () = crowded => {}
            () = prod(&offenders) => unreachable!(),
        }
        for offender in &offenders {
            offender.delete().await;
        }
        tokio::time::sleep(WARM_UP).await;
    }
    table.print();
}

fn note(parent: &Object, word: &str) -> Value {
    let metadata = json!({"name": parent.name()});
    json!({"spec": {"objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"word": word}}]}})
}

async fn tenant(cluster: &Cluster) -> Cluster {
    let home = cluster.another_namespace().await;
    home.grant(
        &home.service_account("pintle-tenant"),
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
    )
    .await;
    shipping::publish(&home, "echo", &plugin("echo")).await;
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
