//! Replicas that divide the parents among them.

use std::collections::BTreeSet;

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{IMAGE, Vary, parent, workload};
use crate::shipping::{HOME, PHASE, installed, publish, stalls};

fn replica(cluster: &Cluster, shards: &str) -> HostBuilder {
    cluster.host("echo").flag("--shards", shards).flag("--lease-duration", "20s")
}

fn written(audit: &Audit) -> BTreeSet<String> {
    audit.writes_to("configmaps").into_iter().collect()
}

#[tokio::test]
async fn three_replicas_hold_a_third_each_and_rebalance_without_a_second_writer() {
    const PARENTS: usize = 90;
    let cluster = Cluster::shared().await;
    let first = replica(&cluster, "6").start().await;
    let shops = shops(&cluster, PARENTS).await;
    let (second, third) = (replica(&cluster, "6").spawn(), replica(&cluster, "6").spawn());
    let hosts = [&first, &second, &third];
    // The shards move during these edits.
    let audits = hosts.map(Host::audit);
    restock(&cluster, &shops, "2").await;
    spread(&hosts, &[2, 2, 2]).await;
    assert_eq!(audits.iter().map(|audit| audit.writes_to("configmaps").len()).sum::<usize>(), PARENTS);

    let audits = hosts.map(Host::audit);
    restock(&cluster, &shops, "3").await;
    let shares = audits.each_ref().map(written);
    assert_eq!(
        (shares.iter().flatten().collect::<BTreeSet<_>>().len(), shares.iter().flatten().count()),
        (PARENTS, PARENTS)
    );
    for (host, share) in hosts.iter().zip(&shares) {
        assert!((PARENTS / 9..PARENTS * 5 / 9).contains(&share.len()), "{shares:?}");
        // The namespace's service account is of a parent kind too.
        host.metric_becomes("pintle_cache_objects", PARENTS + 1 + share.len()).await;
        host.metric_becomes(r#"pintle_parents{plugin="echo",state="ready"}"#, share.len()).await;
    }
    for shop in &shops[..6] {
        let explained = cluster.pintle(&["explain", &shop.to_string(), "-n", cluster.namespace()]).succeeds().await;
        assert_eq!(explained.matches(&format!("ConfigMap/{}", shop.name())).count(), 1, "{explained}");
    }

    let audit = third.audit();
    first.stop().await;
    spread(&[&second, &third], &[3, 3]).await;
    second.kill().await;
    spread(&[&third], &[6]).await;
    third.metric_becomes(r#"pintle_parents{plugin="echo",state="ready"}"#, PARENTS).await;
    audit.assert_no_writes();
    restock(&cluster, &shops[..12], "4").await;
    eventually("the others' Leases to go", async || {
        let names = cluster.names("Lease").await;
        ensure(names.iter().filter(|name| name.contains(".replica-")).count() == 1, json!(names))
    })
    .await;
}

#[tokio::test]
async fn a_host_with_another_number_of_shards_waits_until_the_others_have_stopped() {
    let cluster = Cluster::shared().await;
    let mut serving = replica(&cluster, "1").start().await;
    let shops = shops(&cluster, 8).await;
    for (old, new) in [("1", "3"), ("3", "2"), ("2", "1")] {
        let next = replica(&cluster, new).stand_by().await;
        next.says(&[&format!("every host with --shards {old} has stopped")]).await;
        restock(&cluster, &shops, &format!("{old} of old")).await;
        next.whole_audit().assert_no_writes();
        serving.stop().await;
        restock(&cluster, &shops, &format!("{new} of new")).await;
        serving = next;
    }
    assert_contains(pintle(&["run", "--shards=65"]).fails().await, &["from 1 to 64"]);
}

#[tokio::test]
async fn a_child_whose_bucket_is_changed_gets_it_back() {
    const BUCKET: &str = "/metadata/labels/pintle.dev~1bucket";
    let cluster = Cluster::shared().await;
    let _host = replica(&cluster, "2").start().await;
    for (mode, name) in [("apply", "applied"), ("ensure", "ensured")] {
        cluster.apply(echo(name, crate::contract::manifests::writing(mode, note(name, "1")))).await.ready().await;
        let child = cluster.object("ConfigMap", name);
        let bucket = child.field(BUCKET).await;
        child.label("pintle.dev/bucket", (bucket.as_str().unwrap().parse::<u8>().unwrap() ^ 1).to_string()).await;
        child.has(BUCKET, bucket).await;
    }
}

#[tokio::test]
async fn a_rollout_the_log_and_a_removal_span_all_shards() {
    const PARENTS: usize = 12;
    let cluster = Cluster::dedicated().await;
    let replica = || cluster.bare_host().flag("--shards", "3").flag("--lease-duration", "60s");
    let leader = replica().start().await;
    let resource = installed(&cluster, "echo").await;
    let (second, third) = (replica().spawn(), replica().spawn());
    spread(&[&leader, &second, &third], &[1, 1, 1]).await;
    let shops = shops(&cluster, PARENTS).await;
    let foreign = shops.iter().find(|shop| third.pass_count(shop) > 0).unwrap();

    // One parent suffers under the new version, where the leader cannot see it.
    let server = workload("Deployment", "web", 1);
    let hangs = json!({"objects": [server.clone().with(IMAGE, "app:hang")]});
    foreign
        .set(
            "/spec",
            json!({"objects": [server], "data": {"hangs": hangs, "drops": {"objects": [note("other", "1")]}}}),
        )
        .await;
    foreign.ready().await;
    publish(&cluster, "echo", &echo_reading("/spec/data/drops")).await;
    stalls(&resource, "Blocked", &["deletions: 1", "deletes Deployment/web"]).await;
    assert_eq!(resource.field("/status/rollout/preview/parents").await, PARENTS);
    resource.patch(json!({"spec": {"rollout": {"deadline": "8s"}}})).await;
    publish(&cluster, "echo", &echo_reading("/spec/data/hangs")).await;
    stalls(&resource, "RolledBack", &["1 of 1 were not ready again", foreign.name(), "Deployment/web"]).await;
    cluster.object("Deployment", "web").has(IMAGE, "app:1").await;

    let good = rebuilt("echo", 1);
    resource.patch(json!({"spec": {"rollout": {"deadline": "5m"}}})).await;
    publish(&cluster, "echo", &good).await;
    crate::shipping::becomes_active(&resource, &good).await;
    resource.patch(json!({"spec": {"config": {"labels": {"version": "2"}}}})).await;
    resource.ready().await;
    assert_eq!(
        (cluster.select("ConfigMap", "version=2").await.len(), resource.field(PHASE).await),
        (PARENTS - 1, json!("Complete"))
    );

    for shop in &shops {
        shop.patch(json!({"spec": {"misbehave": {"trap": true}}})).await;
        shop.stalled().await;
    }
    let log = cluster.pintle(&["logs", "echo"]).succeeds().await;
    assert!(shops.iter().all(|shop| log.contains(&format!("{shop} in"))), "{log}");

    let mut holders = Vec::new();
    for name in (0..PARENTS).map(|index| format!("final-{index}")) {
        holders.push(cluster.apply(parent("FinalEcho", &name, json!({"objects": [note(&name, "1")]}))).await);
        holders.last().unwrap().ready().await;
    }
    third.signal(Signal::STOP);
    resource.annotate("pintle.dev/skip-finalize", "true").await;
    resource.delete().await;
    resource.condition_saying("Reconciling", "True", &["waiting for the host of shard"]).await;
    third.signal(Signal::CONT);
    resource.gone().await;
    for holder in holders {
        assert_eq!(holder.field("/metadata/finalizers").await, Value::Null);
    }
    assert!(cluster.in_namespace(HOME).names("ConfigMap").await.iter().all(|name| !name.starts_with("pintle.")));
}

#[tokio::test]
async fn a_release_waits_for_every_shard() {
    let cluster = Cluster::dedicated().await;
    let replica = || cluster.bare_host().flag("--shards", "2");
    let (leader, follower) = (replica().start().await, replica().spawn());
    let (tenant, _) = {
        installed(&cluster, "site").await;
        cluster.host("echo").start().await.stop().await;
        crate::tenants::tenant_with_echo(&cluster).await
    };
    spread(&[&leader, &follower], &[1, 1]).await;
    let shops = shops(&tenant, 8).await;
    assert!(shops.iter().any(|shop| follower.pass_count(shop) > 0));
    let released = cluster.pintle(&["release", &format!("{}/echo", tenant.namespace())]).succeeds().await;
    assert_contains(released, &["children released: 8"]);
    stays("no child to be marked again", async || {
        let marked = tenant.select("ConfigMap", "pintle.dev/owner").await;
        ensure(marked.is_empty(), json!(marked))
    })
    .await;
}
