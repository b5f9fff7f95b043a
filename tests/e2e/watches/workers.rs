//! How many passes run, in all and for one parent, and in what order.

use pintle_tests::*;

use super::{VALUE, holding, one_child, proxied_host, ready_echo, set_value};
use crate::fixtures::echo;

async fn stays_at(trap: &Trap, count: usize) {
    trap.sprung_times(count).await;
    let hits = || trap.hits();
    stays(format!("{count} write(s) under way"), async || ensure(hits().len() == count, format!("{:?}", hits()))).await;
}

#[tokio::test]
async fn as_many_parents_are_served_at_once_as_there_are_workers() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let _host = cluster.host("echo").through(&proxy).flag("--workers", "3").start().await;
    let held = proxy.on(Match::writes().path("configmaps"), Fault::HoldBefore);
    let mut parents = Vec::new();
    for name in ["a", "b", "c", "d", "e"] {
        parents.push(cluster.apply(echo(name, one_child(name, "1"))).await);
    }
    stays_at(&held, 3).await;
    held.release();
    for parent in parents {
        parent.ready().await;
    }
}

#[tokio::test]
async fn a_parent_gets_one_pass_at_a_time_and_the_next_serves_its_latest_edit() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let held = proxy.on(Match::writes().path("configmaps/slow-"), Fault::HoldBefore);
    let parent = cluster.apply(echo("slow", one_child("slow-1", "1"))).await;
    held.sprung().await;
    for name in ["slow-2", "slow-3"] {
        parent.set("/spec/objects/0", holding(name, "1")).await;
    }
    ready_echo(&cluster, "other", one_child("other", "1")).await;
    stays_at(&held, 1).await;

    held.release();
    parent.ready().await;
    cluster.object("ConfigMap", "slow-3").has(VALUE, "1").await;
    assert_eq!(cluster.names("ConfigMap").await, ["other", "pintle-echo", "slow-3"]);
    assert_eq!(proxy.seen(Match::writes().path("slow-2")).len(), 0);
}

#[tokio::test]
async fn the_writes_of_a_pass_cause_no_other() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    // The first pass for a kind may have to wait for its cache.
    ready_echo(&cluster, "first", one_child("first", "1")).await;
    let parent = ready_echo(&cluster, "second", one_child("second", "1")).await;
    host.passes(&parent, 1).await;
    set_value(&parent, "2").await;
    cluster.object("ConfigMap", "second").has(VALUE, "2").await;
    host.passes(&parent, 2).await;
    stays("two passes", async || ensure(host.pass_count(&parent) == 2, host.log())).await;
}

#[tokio::test]
async fn an_edit_made_while_no_host_ran_is_served_first() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("echo").flag("--workers", "1").start().await;
    for name in ["a", "b", "c"] {
        ready_echo(&cluster, name, one_child(name, "1")).await;
    }
    let last = ready_echo(&cluster, "d", one_child("d", "1")).await;
    host.stop().await;
    set_value(&last, "2").await;
    host.restart().await;
    assert_contains(host.logged("pass finished", 1).await.field("parent"), &[&last.to_string()]);
}
