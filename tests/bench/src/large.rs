//! Ten times the parents: what they cost to create, to hold, to restart on and to preview.

use std::time::{Duration, Instant};

use pintle_tests::*;

use crate::contender::{Contender, Controller, last_write, seconds_between};
use crate::figures::{Table, mebibytes};
use crate::{Extent, shipping, sites};

pub async fn run(extent: Extent) {
    let count = extent.parents * 10;
    let mut table = Table::new(format!("{count} Sites"));
    for _ in 0..extent.runs {
        for contender in Contender::with_peers(extent, &[Contender::KubeRs]) {
            let (cluster, controller) = sites::stage(contender).await;
            let parents = sites::fill(&cluster, &controller, count, &mut table, contender.name()).await;
            stop(contender, controller).await;
            restart(&cluster, contender, &parents, &mut table).await;
            if contender == Contender::Pintle {
                preview(&cluster, &mut table).await;
            }
        }
    }
    table.print();
}

/// The host gives up its Lease, and a peer has none.
async fn stop(contender: Contender, controller: Controller) {
    if contender == Contender::Pintle {
        controller.process.stop().await;
    }
}

async fn restart(cluster: &Cluster, contender: Contender, parents: &[Object], table: &mut Table) {
    let (name, controller) = (contender.name(), contender.start(cluster));
    // It is listed last, and edited before any cache can have been filled.
    let edited = parents.last().expect("there are parents");
    edited.patch(sites::new_content(edited, "restarted")).await;
    controller.settle().await;
    sites::is_served(edited).await;
    controller.settle().await;

    let requests = controller.requests.requests();
    let is_the_edit = |request: &&Request| request.name == edited.name();
    let writes = requests.iter().filter(|request| request.is_write() && !is_the_edit(request));
    table.add("restart: writes for other parents", name, writes.count() as f64);
    table.add("restart: processor time, s", name, controller.process.processor_time().as_secs_f64());
    table.add("restart: resident memory, MiB", name, mebibytes(controller.process.memory()));
    table.add("restart: peak memory, MiB", name, mebibytes(controller.process.peak_memory()));
    let served = last_write(&requests, |request| is_the_edit(&request) && request.subresource == "status");
    table.add("restart: an edit is served after, s", name, seconds_between(controller.started, served));
    if contender == Contender::Pintle {
        table.add(
            "restart: of which after the sync, s",
            name,
            seconds_between(controller.time_of("serving").await, served),
        );
    }
    stop(contender, controller).await;
}

/// From the new version's ConfigMap being written to the counts being in the status. It includes compiling.
async fn preview(cluster: &Cluster, table: &mut Table) {
    let host = Controller::host(cluster, &[]);
    host.time_of("serving the cluster's plugins").await;
    let resource = shipping::install(cluster, "site", &plugin("site")).await;
    resource.set("/spec/rollout/approval", "Manual").await;
    let versions = [("no child", rebuilt("site", 1)), ("every Deployment", shipping::new_site())];
    for (changes, version) in versions {
        host.settle().await;
        let (earlier, began) = (resource.field("/status/rollout/digest").await, Instant::now());
        shipping::publish(&cluster.in_namespace("pintle-system"), "site", &version).await;
        loop {
            let rollout = resource.field("/status/rollout").await;
            if rollout["digest"] != earlier && rollout["phase"] == "AwaitingApproval" {
                break;
            }
            assert!(began.elapsed() < Duration::from_secs(300), "the preview does not end: {rollout}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        table.add(&format!("preview that changes {changes}, s"), "Pintle", began.elapsed().as_secs_f64());
    }
}
