//! Whatever comes and goes leaves nothing behind in the host: parents, reads, versions, tenants and replicas.

use std::time::{Duration, Instant};

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{Vary, secret};
use crate::faults::{announce, setting};
use crate::shipping::{becomes_active, installed, publish};
use crate::tenants::{basic_rights, empower, offer};

const ROUND: Duration = Duration::from_secs(30);

/// Every name, and so every read and watch, is new.
async fn churn(cluster: &Cluster, resource: &Object, round: usize, parents: usize) {
    let open = async |index| {
        let name = format!("shop-{round}-{index}");
        let reads = json!([{"kind": "ConfigMap", "name": format!("absent-{name}"), "path": "/data"}]);
        let selects = json!([{"kind": "Service", "labelSelector": format!("round-{round}")}]);
        let objects = json!([note(&name, "1"), secret(&name, json!({"word": name}))]);
        let shop =
            cluster.apply(echo(&name, json!({"objects": objects, "gets": reads}).with("/selects", selects))).await;
        shop.ready().await;
        shop
    };
    let shops: Vec<Object> = stream::iter(0..parents).map(open).buffered(4).collect().await;
    restock(cluster, &shops, "2").await;
    let version = rebuilt("echo", (round % 251) as u8);
    publish(cluster, "echo", &version).await;
    becomes_active(resource, &version).await;
    for shop in &shops {
        shop.delete().await;
    }
    for shop in &shops {
        cluster.object("ConfigMap", shop.name()).gone().await;
    }
}

#[tokio::test]
async fn memory_watches_and_tasks_stay_flat_under_churn() {
    let minutes = setting("PINTLE_SOAK_MINUTES").map(|it| it.parse::<usize>().expect("a number of minutes"));
    let (rounds, parents) = minutes.map_or((3, 5), |minutes| (minutes * 2, 50));
    let cluster = Cluster::dedicated().await;
    let replica = || cluster.bare_host().flag("--shards", "2").flag("--watch-timeout", "1m").env("RUST_LOG", "info");
    let host = replica().start().await;
    let resource = installed(&cluster, "echo").await;
    let tenant = cluster.another_namespace().await;
    empower(&tenant, basic_rights().with("/0/resources", json!(["*"]))).await;
    cluster.restart_controller_manager().await;

    let (began, mut memory, mut at_rest) = (Instant::now(), Vec::new(), None::<[f64; 2]>);
    for round in 0..rounds {
        let guest = replica().spawn();
        spread(&[&host, &guest], &[1, 1]).await;
        let visitor = offer(&tenant, "reloader").await;
        churn(&cluster, &resource, round, parents).await;
        visitor.ready().await;
        visitor.delete().await;
        visitor.gone().await;
        guest.stop().await;
        spread(&[&host], &[2]).await;
        let sample = async || [host.metric("pintle_watches").await, host.metric("pintle_tasks").await];
        let [watches, tasks] =
            eventually(format!("round {round} to end with {at_rest:?} watches and tasks"), async || {
                let first = sample().await;
                tokio::time::sleep(Duration::from_secs(1)).await;
                let [watches, tasks] = sample().await;
                // Each idle connection is a task, and there can be one for each write that is sent at once.
                let is_flat = at_rest.is_none_or(|[then, tasks_then]| watches == then && tasks <= tasks_then + 32.0);
                ensure(first == [watches, tasks] && is_flat, format!("{watches} and {tasks}")).map(|()| first)
            })
            .await;
        at_rest.get_or_insert([watches, tasks]);
        if minutes.is_some() {
            memory.push(host.memory() >> 10);
            announce(format!(
                "soak, after {:?}: {} KiB, {watches} watches, {tasks} tasks",
                began.elapsed(),
                memory[round]
            ));
            tokio::time::sleep((ROUND * (round as u32 + 1)).saturating_sub(began.elapsed())).await;
        }
    }
    // The first sixth fills the pools.
    let mean = |sixth: usize| memory.iter().skip(rounds / 6 * sixth).take(rounds / 6).sum::<u64>();
    assert!(mean(5) <= mean(1) * 11 / 10, "the memory grows: {memory:?}");
}
