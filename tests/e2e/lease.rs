//! One host at a time serves a plugin, and hands over when it ends.

use pintle_tests::*;

use crate::fixtures::{PAGE, publish, ready_site};

const HOLDER: &str = "/spec/holderIdentity";

#[tokio::test]
async fn a_second_host_waits_for_the_lease_and_gets_it_on_sigterm() {
    let cluster = Cluster::shared().await;
    // Longer than any wait, so that only giving the Lease up can let the second host in.
    let first = cluster.host("site").flag("--lease-duration", "90s").start().await;
    let site = ready_site(&cluster, "web").await;
    let second = cluster.host("site").spawn();
    eventually("the second host to look at the Lease", async || {
        ensure(second.whole_audit().all().iter().any(|request| request.resource == "leases"), second.log())
    })
    .await;

    publish(&cluster, &site, "From the first").await;
    first.lease("site").stays("with the first host", |lease| lease["spec"]["holderIdentity"] == first.identity()).await;
    second.whole_audit().assert_no_writes();

    first.stop().await;
    second.lease("site").has(HOLDER, second.identity()).await;
    publish(&cluster, &site, "From the second").await;
}

#[tokio::test]
async fn a_killed_hosts_lease_is_taken_over_when_it_runs_out() {
    let cluster = Cluster::shared().await;
    let first = cluster.host("site").flag("--lease-duration", "10s").start().await;
    let site = ready_site(&cluster, "web").await;
    first.kill().await;
    let second = cluster.host("site").flag("--lease-duration", "10s").start().await;
    publish(&cluster, &site, "From the second").await;
    second.lease("site").has(HOLDER, second.identity()).await;
}

#[tokio::test]
async fn sigterm_finishes_the_pass_under_way_before_the_lease_is_given_up() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let host = cluster.host("site").through(&proxy).start().await;
    let site = ready_site(&cluster, "web").await;
    let held = proxy.on(Match::writes().path("configmaps/web"), Fault::HoldBefore);
    site.patch(json!({"spec": {"content": "Last words"}})).await;
    held.sprung().await;

    host.signal(Signal::TERM);
    host.lease("site").stays("held", |lease| lease["spec"]["holderIdentity"] == host.identity()).await;
    let late = cluster.apply(crate::fixtures::site("late")).await;
    held.release();
    assert!(host.exit().await.success());
    assert_eq!(cluster.object("ConfigMap", "web").field(PAGE).await, "Last words");
    assert_eq!(site.field("/status/observedGeneration").await, 2);
    assert_ne!(host.lease("site").field(HOLDER).await, host.identity());
    assert_eq!(late.field("/status").await, Value::Null);
}

#[tokio::test]
async fn a_host_that_is_cut_off_loses_its_lease_and_serves_again_afterwards() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let host = cluster.host("site").through(&proxy).flag("--lease-duration", "10s");
    let host = host.flag("--watch-timeout", "2s").flag("--request-timeout", "5s").start().await;
    let site = ready_site(&cluster, "web").await;
    let silence = proxy.black_hole();
    host.says(&["lost the Lease"]).await;
    site.patch(json!({"spec": {"content": "Meanwhile"}})).await;
    host.health(503).await;
    silence.lift();
    cluster.object("ConfigMap", "web").has(PAGE, "Meanwhile").await;
    host.health(200).await;
}
