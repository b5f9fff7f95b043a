//! A rollout over two replicas ends the same, whichever of them goes, and whenever.

use futures::future::join_all;
use pintle_tests::*;

use super::{announce, is_full_run};
use crate::production::{shops, spread};
use crate::shipping::{HOME, installed};

const VERSION: &str = "/metadata/labels/version";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_parent_goes_back_when_a_replica_ends_at_any_write_of_a_rollouts_state() {
    let cluster = Cluster::dedicated().await;
    let proxy = cluster.proxy().await;
    let replica = || cluster.bare_host().through(&proxy).flag("--shards", "2").flag("--lease-duration", "6s");
    let mut hosts = [replica().start().await, replica().spawn()];
    let resource = installed(&cluster, "echo").await;
    let pages: Vec<_> = shops(&cluster, 8).await.iter().map(|shop| cluster.object("ConfigMap", shop.name())).collect();

    let mut runs = Vec::new();
    // The proposal, three steps and the completion.
    for (nth, fault) in (1..=5).flat_map(|nth| [(nth, Fault::HoldBefore), (nth, Fault::HoldAfter)]) {
        runs.extend(
            [(true, Signal::KILL), (true, Signal::TERM), (false, Signal::KILL)]
                .map(|(leads, how)| (nth, fault, leads, how)),
        );
    }
    let runs: Vec<_> =
        runs.into_iter().enumerate().filter(|(number, _)| is_full_run() || [9, 14].contains(number)).collect();
    for (number, (nth, fault, is_leader, signal)) in runs.iter().copied() {
        spread(&hosts.each_ref(), &[1, 1]).await;
        let leader = cluster.in_namespace(HOME).object("Lease", "pintle").field("/spec/holderIdentity").await;
        let victim = hosts.iter_mut().find(|host| (leader == host.identity()) == is_leader).unwrap();
        let (version, before) = (format!("run-{number}"), join_all(pages.iter().map(Object::version)).await);
        let commits = Match::any().path("configmaps/pintle-echo").when(|request| request.parameter("force").is_some());
        let trap = proxy.on(commits.nth(nth), fault);
        resource
            .patch(json!({"spec": {"config": {"labels": {"version": version}}, "rollout": {"steps": [25, 50]}}}))
            .await;
        trap.sprung().await;
        victim.signal(signal);
        victim.exit().await;
        // The dead leader's write lands late, or its answer goes nowhere.
        trap.release();
        resource.ready().await;
        let histories = join_all(pages.iter().zip(&before).map(|(page, before)| page.history_since(before))).await;
        for history in histories {
            let versions: Vec<_> =
                history.iter().map(|form| form.pointer(VERSION).cloned().unwrap_or_default()).collect();
            assert_eq!(versions, [json!(version)], "{signal:?} at write {nth} with {fault:?}; the leader: {is_leader}");
        }
        victim.respawn().await;
    }
    announce(format!("rollouts: {} runs passed", runs.len()));
}
