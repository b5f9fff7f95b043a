//! One replica works, and another is ready to.

use std::time::{Duration, Instant};

use pintle_tests::*;

use super::*;
use crate::fixtures::{PAGE, publish, ready_site};
use crate::shipping::{installed, work};

#[tokio::test]
async fn a_standby_takes_over_from_its_caches_and_writes_nothing_that_is_there() {
    let cluster = Cluster::dedicated().await;
    // Longer than any wait, so that only giving the Lease up can let the second host in.
    let first = cluster.bare_host().flag("--lease-duration", "90s").start().await;
    let (resource, shops) = (installed(&cluster, "echo").await, shops(&cluster, 3).await);
    let second = cluster.bare_host().flag("--lease-duration", "90s").stand_by().await;
    // Each namespace's service account is of a parent kind too.
    let cached = 2 * shops.len() + cluster.names("Namespace").await.len();
    second.metric_becomes(r#"pintle_cache_objects{plugin="echo"}"#, cached).await;
    resource.patch(json!({"spec": {"config": {"labels": {"version": "2"}}}})).await;
    resource.ready().await;
    second.whole_audit().assert_no_writes();

    let audit = second.audit();
    first.stop().await;
    for shop in &shops {
        second.passes(shop, 1).await;
    }
    assert_eq!(work(&audit), [""; 0]);
    restock(&cluster, &shops, "2").await;
    let is_refill =
        |it: &&Request| it.verb == "list" && (it.resource == "echoes" || it.uri.contains("pintle.dev%2Fowner"));
    assert_eq!(audit.requests().iter().filter(is_refill).map(|it| &it.uri).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn a_standby_serves_within_the_leases_time_of_a_kill() {
    let cluster = Cluster::shared().await;
    let first = cluster.host("site").flag("--lease-duration", "30s").start().await;
    let site = ready_site(&cluster, "web").await;
    let _second = cluster.host("site").stand_by().await;
    first.kill().await;
    let killed = Instant::now();
    site.patch(json!({"spec": {"content": "From the second"}})).await;
    cluster.object("ConfigMap", "web").has(PAGE, "From the second").await;
    assert!(killed.elapsed() < Duration::from_secs(30), "it took {:?}", killed.elapsed());
}

#[tokio::test]
async fn a_standby_whose_watch_has_died_does_not_bring_back_an_old_spec() {
    let cluster = Cluster::shared().await;
    let (first, proxy) = (cluster.host("site").start().await, cluster.proxy().await);
    let site = ready_site(&cluster, "web").await;
    let second = cluster.host("site").through(&proxy).stand_by().await;
    proxy.watching("sites").await;
    proxy.stall_watches("sites");
    publish(&cluster, &site, "Newer").await;
    first.stop().await;
    second.passes(&site, 2).await;
    assert_eq!(second.whole_audit().writes_to("configmaps"), [""; 0]);
}

#[tokio::test]
async fn nor_an_old_version_of_a_plugin() {
    let cluster = Cluster::dedicated().await;
    let (first, proxy) = (cluster.bare_host().start().await, cluster.proxy().await);
    let (resource, shops) = (installed(&cluster, "echo").await, shops(&cluster, 1).await);
    let second = cluster.bare_host().through(&proxy).stand_by().await;
    proxy.watching("clusterplugins").await;
    proxy.stall_watches("clusterplugins");
    resource.patch(json!({"spec": {"config": {"labels": {"version": "2"}}}})).await;
    resource.ready().await;
    first.stop().await;
    restock(&cluster, &shops, "2").await;
    cluster.object("ConfigMap", "shop-0").stays("new", |it| it["metadata"]["labels"]["version"] == "2").await;
    assert_eq!(second.whole_audit().writes(), ["patch configmaps/shop-0", "patch echoes/shop-0/status"]);
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_starts_no_write_and_its_late_one_is_repaired() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let first = cluster.host("site").through(&proxy).flag("--lease-duration", "10s").start().await;
    let site = ready_site(&cluster, "web").await;
    let _second = cluster.host("site").stand_by().await;
    let held = proxy.on(Match::writes().path("configmaps/web"), Fault::HoldBefore);
    site.patch(json!({"spec": {"content": "Older"}})).await;
    held.sprung().await;
    proxy.lull(Duration::from_millis(300)).await;
    first.signal(Signal::STOP);
    publish(&cluster, &site, "Newer").await;

    let (page, started) = (cluster.object("ConfigMap", "web"), proxy.seen(Match::writes()).len());
    held.release();
    eventually("the late write to land", async || ensure(held.hits()[0].status == Some(200), "it under way")).await;
    first.signal(Signal::CONT);
    first.says(&["standing by"]).await;
    page.has(PAGE, "Newer").await;
    publish(&cluster, &site, "Newest").await;
    assert_eq!(proxy.seen(Match::writes()).len(), started);
}
