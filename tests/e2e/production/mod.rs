//! The host as an operator runs it: in several replicas, from its chart, and watched.

#[cfg(target_os = "linux")]
mod chart;
#[cfg(target_os = "linux")]
mod deployed;
mod dry_run;
mod metrics;
mod shards;
mod soak;
mod standby;

use futures::{StreamExt, stream};
use pintle_tests::*;

use crate::contract::manifests::note;
use crate::fixtures::echo;

const HELD: &str = "pintle_shards_held";

/// Waits until the hosts hold these numbers of shards, in any order.
pub async fn spread(hosts: &[&Host], expected: &[usize]) {
    eventually(format!("the shards to be spread as {expected:?}"), async || {
        let mut held = Vec::new();
        for host in hosts {
            held.push(host.metric(HELD).await as usize);
        }
        held.sort_unstable();
        ensure(held == expected, format!("{held:?}"))
    })
    .await;
}

/// Ready parents, each with a ConfigMap of its name.
pub async fn shops(cluster: &Cluster, count: usize) -> Vec<Object> {
    let open = async |index| {
        let name = format!("shop-{index}");
        let shop = cluster.apply(echo(&name, json!({"objects": [note(&name, "1")]}))).await;
        shop.ready().await;
        shop
    };
    stream::iter(0..count).map(open).buffered(8).collect().await
}

/// Edits them all, and waits until each edit is served.
async fn restock(cluster: &Cluster, shops: &[Object], value: &str) {
    let edit = async |shop: &Object| {
        shop.set("/spec/objects", json!([note(shop.name(), value)])).await;
        cluster.object("ConfigMap", shop.name()).has("/data/value", value).await;
        shop.ready().await;
    };
    stream::iter(shops).for_each_concurrent(8, edit).await;
}
