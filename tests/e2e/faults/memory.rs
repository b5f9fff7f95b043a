//! What a host does not need, or no longer needs, costs it no memory.
#![cfg(target_os = "linux")]

use std::hash::{BuildHasher, RandomState};

use futures::{StreamExt, stream};
use pintle_tests::*;

use super::is_full_run;
use crate::fixtures::{config_map, echo};

const MOST_GROWTH: u64 = 20 << 20;

/// Random, because the host compresses what it caches.
fn noise(bytes: usize) -> String {
    let random = RandomState::new();
    (0..bytes / 16).map(|index| format!("{:016x}", random.hash_one(index))).collect()
}

#[tokio::test]
async fn unrelated_config_maps_raise_the_peak_memory_by_under_20_mib_even_when_listing_again() {
    // Either way, a host that kept them or listed them whole would need over twice the bound.
    let (count, size) = if is_full_run() { (20_000, 10 << 10) } else { (100, 500 << 10) };
    let cluster = Cluster::dedicated().await;
    let proxy = cluster.proxy().await;
    let mut host = cluster.host("echo").through(&proxy).flag("--lease-duration", "90s").start().await;
    // The first start may have compiled the plugin, and that peak would hide a later one.
    host.restart().await;
    let source = cluster.apply(config_map("source")).await;
    let owned: Vec<_> = (0..10).map(|index| config_map(&format!("owned-{index}"))).collect();
    let get = json!({"kind": "ConfigMap", "name": "source", "path": "/data/value"});
    let parent = cluster.apply(echo("parent", json!({"objects": owned, "gets": [get]}))).await;
    parent.ready().await;
    let before = host.peak_memory();
    let stays_small = async |host: &Host, phase: &str| {
        source.patch(json!({"data": {"value": phase}})).await;
        parent.has("/status/gets/0/value", phase).await;
        let growth = host.peak_memory().saturating_sub(before);
        assert!(growth < MOST_GROWTH, "the peak has risen by {} KiB after {phase}", growth >> 10);
    };

    let data = json!({"noise": noise(size)});
    let add = async |index| {
        let mut manifest = config_map(&format!("unrelated-{index}"));
        manifest["data"] = data.clone();
        cluster.create(manifest).await;
    };
    stream::iter(0..count).for_each_concurrent(8, add).await;
    stays_small(&host, "watching").await;

    let expiry = proxy.on(Match::watches().path("configmaps").times(2), Fault::ExpireInStream);
    proxy.cut_watches("configmaps");
    expiry.sprung_times(2).await;
    let child = cluster.object("ConfigMap", "owned-0");
    let uid = child.uid().await;
    child.delete().await;
    child.recreated(&uid).await;
    stays_small(&host, "listing again").await;

    host.restart().await;
    stays_small(&host, "a restart").await;
    let lists = proxy.seen(Match::lists());
    assert!(lists.iter().all(|list| list.parameter("limit").is_some()), "a list is not paged: {lists:#?}");
}

#[tokio::test]
async fn a_host_that_falls_idle_returns_most_of_what_a_large_answer_took() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    let parent = cluster.apply(echo("parent", json!({"objects": [config_map("small")]}))).await;
    parent.ready().await;
    let before = host.memory();
    parent.set("/spec", json!({"misbehave": {"manyChildren": {"count": 30, "size": 200_000}}})).await;
    parent.ready().await;
    let taken = host.peak_memory() - before;
    assert!(taken > MOST_GROWTH, "the answer took only {} KiB, which shows nothing", taken >> 10);
    eventually("the memory to be returned", async || {
        let kept = host.memory().saturating_sub(before);
        ensure(kept < taken / 2, format!("{} of {} KiB are kept", kept >> 10, taken >> 10))
    })
    .await;
}
