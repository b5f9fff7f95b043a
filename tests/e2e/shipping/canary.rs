//! Bad versions and a good one, shipped to 200 parents.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use pintle_tests::*;

use super::*;
use crate::contract::manifests::{IMAGE, VALUE, Vary, note, workload};
use crate::fixtures::echo;

const PARENTS: usize = 200;

/// Its `data` has the spec that each version of the plugin reads.
fn shop(index: usize) -> Value {
    let name = format!("shop-{index}");
    let page = |value| json!({"object": note(&name, value), "copy": [{"path": "/spec/data/edit", "to": "/data/edit"}]});
    let server = workload("Deployment", &name, 1);
    let data = json!({
        "edit": "none",
        "traps": {"misbehave": {"trap": true}},
        "drops": {"children": [page("1")]},
        "hangs": {"children": [page("1")], "objects": [server.clone().with(IMAGE, "app:hang")]},
        "good": {"children": [page("2")], "objects": [server]},
    });
    echo(&name, json!({"children": [page("1")], "objects": [server], "data": data}))
}

async fn all_ready(cluster: &Cluster) {
    for name in (0..PARENTS).map(|index| format!("shop-{index}")) {
        cluster.object("Deployment", &name).has(IMAGE, "app:1").await;
        cluster.object("Echo", &name).ready().await;
    }
}

async fn are_stopped_at_the_preview(cluster: &Cluster, host: &Host, resource: &Object) {
    let audit = host.audit();
    for (version, count, sample) in
        [("traps", "failures", "fails: PluginTrapped"), ("drops", "deletions", "deletes Deployment/")]
    {
        publish(cluster, "echo", &echo_reading(&format!("/spec/data/{version}"))).await;
        stalls(resource, "Blocked", &[&format!("{count}: {PARENTS}"), sample]).await;
        let preview = resource.field("/status/rollout/preview").await;
        assert_eq!(
            (&preview["parents"], &preview[count], items(&preview["samples"]).len()),
            (&json!(PARENTS), &json!(PARENTS), 10)
        );
    }
    assert_eq!(work(&audit), [""; 0]);
}

async fn is_rolled_back(cluster: &Cluster, host: &Host, resource: &Object) {
    let (audit, before) = (host.audit(), resource.field(ACTIVE).await);
    resource.patch(json!({"spec": {"rollout": {"deadline": "15s"}}})).await;
    publish(cluster, "echo", &echo_reading("/spec/data/hangs")).await;
    stalls(resource, "RolledBack", &["20 of 20 were not ready again within 15s", "Deployment/shop-"]).await;
    assert_eq!(resource.field("/status/rollout/preview/restarts").await, PARENTS);
    assert_eq!(resource.events_because("RolledBack").await[0]["type"], "Warning");
    all_ready(cluster).await;
    let touched: BTreeSet<_> = audit.writes_to("deployments").into_iter().collect();
    assert!((1..=PARENTS / 10).contains(&touched.len()), "{touched:?}");
    assert_eq!(resource.field(ACTIVE).await, before);
}

async fn reaches_all_during_edits(cluster: &Cluster, host: &Host, resource: &Object) {
    let (audit, good) = (host.audit(), echo_reading("/spec/data/good"));
    resource.patch(json!({"spec": {"rollout": {"deadline": "5m", "soak": "1s"}}})).await;
    publish(cluster, "echo", &good).await;
    let mut edits = vec!["none".to_owned(); PARENTS];
    let digest = digest_of(&good).await;
    for turn in 0.. {
        let at = turn * 7 % PARENTS;
        edits[at] = turn.to_string();
        cluster.object("Echo", &format!("shop-{at}")).patch(json!({"spec": {"data": {"edit": edits[at]}}})).await;
        let status = resource.get().await;
        assert!(turn < 20_000 && status.pointer(PHASE).unwrap() != "Blocked", "{status:#}");
        if status.pointer(ACTIVE).unwrap() == &digest {
            break;
        }
    }
    for (index, edit) in edits.iter().enumerate() {
        let page = cluster.object("ConfigMap", &format!("shop-{index}"));
        assert_eq!(page.has("/data/edit", edit.as_str()).await.pointer(VALUE).unwrap(), "2");
    }
    assert_eq!(audit.watches(), [""; 0]);
    assert_eq!(audit.writes_to("deployments"), [""; 0]);
    let events = json!(resource.events_because("Canary").await);
    assert_contains(events, &["serves 10% of", "serves 50% of", "serves 100% of"]);
}

#[tokio::test]
async fn bad_versions_are_stopped_or_rolled_back_and_a_good_one_reaches_every_parent() {
    let cluster = Cluster::dedicated().await;
    let host = cluster
        .bare_host()
        .env("RUST_LOG", "info")
        .flag("--watch-timeout", "1h")
        .flag("--lease-duration", "90s")
        .start()
        .await;
    let resource = installed(&cluster, "echo").await;
    stream::iter(0..PARENTS).for_each_concurrent(8, async |index| drop(cluster.apply(shop(index)).await)).await;
    all_ready(&cluster).await;

    are_stopped_at_the_preview(&cluster, &host, &resource).await;
    is_rolled_back(&cluster, &host, &resource).await;
    reaches_all_during_edits(&cluster, &host, &resource).await;
    eventually("the old copies to go", async || {
        let names = cluster.in_namespace(HOME).names("ConfigMap").await;
        ensure(names.iter().filter(|name| name.starts_with("pintle.")).count() == 1, json!(names))
    })
    .await;
}
