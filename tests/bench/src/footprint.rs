//! What the host costs with wide parents, among unrelated objects, with many plugins and in each language.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_tests::*;

use crate::contender::Controller;
use crate::figures::{Table, mebibytes};
use crate::sites::{self, echo};
use crate::{Extent, shipping};

/// Enough that their processor time is many ticks of the clock.
const WIDE_PARENTS: usize = 5;
const PARENTS_PER_PLUGIN: usize = 10;

async fn serving(cluster: &Cluster, plugin: &str) -> Controller {
    let host = Controller::host(cluster, &["--plugin", &plugin_path(plugin)]);
    host.time_of("serving").await;
    host.settle().await;
    host
}

fn add_memory(table: &mut Table, column: &str, host: &Controller) {
    table.add("resident memory, MiB", column, mebibytes(host.process.memory()));
    table.add("of which private, MiB", column, mebibytes(host.process.private_memory()));
    table.add("peak memory, MiB", column, mebibytes(host.process.peak_memory()));
}

pub async fn wide_parents(extent: Extent) {
    let mut table = Table::new(format!("{WIDE_PARENTS} parents with many children, created in turn"));
    for count in [extent.parents / 5, extent.parents * 2].repeat(extent.runs) {
        let (cluster, column) = (Cluster::without_controllers().await, format!("{count} children each"));
        cluster.install_crds("echo").await;
        let host = serving(&cluster, "echo").await;
        let (used, held) = (host.process.processor_time(), host.process.memory());
        for name in (0..WIDE_PARENTS).map(|index| format!("wide-{index}")) {
            let spec = json!({"misbehave": {"manyChildren": {"count": count, "size": 100}}});
            cluster.create(echo(&name, spec)).await.ready().await;
        }
        host.settle().await;
        table.add("processor time, s", &column, (host.process.processor_time() - used).as_secs_f64());
        table.add("peak memory over the idle host's, MiB", &column, mebibytes(host.process.peak_memory() - held));
        let kept = host.process.memory().saturating_sub(held);
        table.add("of which it keeps when idle again, MiB", &column, mebibytes(kept));
    }
    table.print();
}

pub async fn unrelated_secrets(extent: Extent) {
    let count = extent.parents * 20;
    let mut table = Table::new(format!("{count} unrelated Secrets of 10 KB, with a plugin that reads one by name"));
    let cluster = Cluster::without_controllers().await;
    cluster.install_crds("echo").await;
    // Random, because the host compresses what it caches.
    let secret = |name: String| {
        let data = json!({"key": BASE64_STANDARD.encode(rand::random::<[u8; 10_000]>())});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
    };
    cluster.create(secret("wanted".into())).await;
    let parent =
        cluster.create(echo("reader", json!({"gets": [{"kind": "Secret", "name": "wanted", "path": "/type"}]}))).await;
    let restarts = async |table: &mut Table, column: &str| {
        for _ in 0..extent.runs {
            let host = serving(&cluster, "echo").await;
            parent.has("/status/gets/0/value", "Opaque").await;
            add_memory(table, column, &host);
            host.process.stop().await;
        }
    };
    restarts(&mut table, "without them").await;
    let host = serving(&cluster, "echo").await;
    sites::create_all(&cluster, (0..count).map(|index| secret(format!("other-{index}")))).await;
    host.settle().await;
    add_memory(&mut table, "after watching them come (one run)", &host);
    host.process.stop().await;
    restarts(&mut table, "started among them").await;
    table.print();
}

pub async fn many_plugins(extent: Extent) {
    let count = extent.parents / 10;
    let mut table =
        Table::new(format!("{count} ClusterPlugins, each with its own kind and {PARENTS_PER_PLUGIN} parents"));
    let cluster = Cluster::without_controllers().await;
    let mut host = Controller::host(&cluster, &[]);
    host.time_of("serving the cluster's plugins").await;
    for name in (0..count).map(|index| format!("p{index:03}")) {
        let group = format!("{name}.pintle.dev");
        shipping::install(&cluster, &name, &shipping::altered(plugin("site"), "apps.pintle.dev", &group)).await;
        for index in 0..PARENTS_PER_PLUGIN {
            let mut parent = sites::site(&format!("{name}-{index}"));
            parent["apiVersion"] = json!(format!("{group}/v1alpha1"));
            cluster.create(parent).await;
        }
    }
    for _ in 0..extent.runs {
        host.settle().await;
        host.process.stop().await;
        host = Controller::host(&cluster, &[]);
        host.time_of("serving the cluster's plugins").await;
        host.settle().await;
        assert_eq!(cluster.names("Deployment").await.len(), count * PARENTS_PER_PLUGIN);
        add_memory(&mut table, "after a restart", &host);
        let mut watches = BTreeMap::<String, u32>::new();
        let is_of_children =
            |request: &Request| request.verb == "watch" && request.uri.contains("labelSelector=pintle.dev");
        for request in host.requests.all().into_iter().filter(is_of_children) {
            *watches.entry(request.resource).or_default() += 1;
        }
        let most = watches.into_values().max().expect("the children are watched");
        table.add("watches on the children of one kind", "after a restart", most.into());
    }
    table.print();
}

pub async fn languages(extent: Extent) {
    let count = extent.parents / 10;
    let mut table = Table::new(format!("A host with `site` in each language, and {count} parents"));
    for (language, plugin) in crate::calls::LANGUAGES.repeat(extent.runs) {
        let cluster = Cluster::without_controllers().await;
        cluster.install_crds(plugin).await;
        let host = serving(&cluster, plugin).await;
        sites::warm_up(&cluster, &host).await;
        sites::fill(&cluster, &host, count, &mut table, language).await;
    }
    table.print();
}
