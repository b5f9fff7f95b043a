//! What a `Site` costs in writes, and how its children are kept as they should be.

use pintle_tests::*;

use crate::fixtures::{PAGE, config_map, publish, ready_site, site};

const STATUS_WRITE: &str = "patch sites/web/status";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// The writes other than those of the status, sorted.
fn child_writes(audit: &Audit) -> Vec<String> {
    let mut writes = audit.writes();
    writes.retain(|write| write != STATUS_WRITE);
    writes.sort();
    writes
}

#[tokio::test]
async fn a_new_site_costs_one_write_per_child_and_one_per_status_change() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").resync().start().await;
    let (audit, beginning) = (host.audit(), host.lease("site").version().await);

    cluster.hang_pods().await;
    let site = cluster.apply(site("web")).await;
    site.condition_saying("Ready", "False", &["Deployment/web"]).await;
    cluster.recover_pods().await;
    site.ready().await;
    host.stays_quiet(&site).await;

    assert_eq!(child_writes(&audit), ["patch configmaps/web", "patch deployments/web", "patch services/web"]);
    let mut statuses: Vec<_> = site.history_since(&beginning).await.iter().map(|it| it["status"].clone()).collect();
    statuses.retain(|status| !status.is_null());
    statuses.dedup();
    assert_eq!(audit.writes_to("sites"), vec![STATUS_WRITE; statuses.len()], "for {statuses:#?}");
}

#[tokio::test]
async fn an_edit_of_the_content_writes_the_config_map_and_no_other_child() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    let audit = host.audit();
    publish(&cluster, &site, "Goodbye").await;
    host.stop().await;
    assert_eq!(audit.writes(), ["patch configmaps/web", STATUS_WRITE]);
}

#[tokio::test]
async fn a_converged_site_costs_no_request_over_resyncs() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").resync().start().await;
    let site = ready_site(&cluster, "web").await;
    let audit = host.audit();
    host.resyncs(&site, 4).await;
    audit.assert_no_writes();
    assert_eq!(audit.reads(), [""; 0]);
}

#[tokio::test]
async fn a_converged_site_costs_no_write_over_a_restart_or_a_crash() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("site").resync().start().await;
    let site = ready_site(&cluster, "web").await;
    let audit = host.audit();
    host.restart().await;
    host.passes(&site, 2).await;
    host.kill().await;
    host.restart().await;
    host.passes(&site, 2).await;
    audit.assert_no_writes();
}

#[tokio::test]
async fn an_edited_child_is_repaired_and_keeps_what_others_added() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    ready_site(&cluster, "web").await;
    let (page, deployment) = (cluster.object("ConfigMap", "web"), cluster.object("Deployment", "web"));
    let audit = host.audit();

    page.patch(json!({"data": {"index.html": "Defaced", "extra.html": "Mine"}})).await;
    assert_eq!(page.has(PAGE, "Hello").await["data"]["extra.html"], "Mine");
    deployment.set(IMAGE, "nginx:other").await;
    deployment.has(IMAGE, "nginx:1").await;
    assert_eq!(audit.writes_to("services"), [""; 0]);
}

#[tokio::test]
async fn a_deleted_child_is_made_again() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    for kind in ["ConfigMap", "Service", "Deployment"] {
        let child = cluster.object(kind, "web");
        let uid = child.uid().await;
        child.delete().await;
        assert_eq!(child.recreated(&uid).await["metadata"]["ownerReferences"][0]["uid"], site.uid().await);
    }
    cluster.object("Deployment", "web").rolled_out().await;
    site.ready().await;
}

#[tokio::test]
async fn children_edited_or_deleted_while_the_host_was_down_are_repaired() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    let (page, service) = (cluster.object("ConfigMap", "web"), cluster.object("Service", "web"));
    host.kill().await;
    page.set(PAGE, "Defaced").await;
    service.delete().await;
    service.gone().await;

    let audit = host.audit();
    host.restart().await;
    page.has(PAGE, "Hello").await;
    service.exists().await;
    host.passes(&site, 1).await;
    assert_eq!(child_writes(&audit), ["patch configmaps/web", "patch services/web"]);
}

#[tokio::test]
async fn a_hand_made_object_with_a_childs_name_is_left_alone_and_reported_until_it_goes() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("site").start().await;
    let hand_made = cluster.create(config_map("web")).await;
    let before = hand_made.set("/data", json!({"index.html": "Mine"})).await;

    let site = cluster.apply(site("web")).await;
    site.condition_saying("Ready", "False", &["ConfigMap/web"]).await;
    site.stalled().await;
    cluster.object("Deployment", "web").stays_absent().await;
    assert_eq!(hand_made.get().await, before);

    hand_made.delete().await;
    site.ready().await;
    hand_made.has(PAGE, "Hello").await;
}

#[tokio::test]
async fn a_host_for_one_namespace_leaves_the_others_alone() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let elsewhere = cluster.another_namespace().await;
    let outsider = elsewhere.apply(site("web")).await;
    ready_site(&cluster, "web").await;
    outsider.stays("without a status", |site| site["status"].is_null()).await;
    assert_eq!(elsewhere.names("ConfigMap").await, [""; 0]);
    let mut strays = host.whole_audit().requests();
    let is_about_the_plugin =
        |it: &Request| matches!(it.resource.as_str(), "customresourcedefinitions" | "clusterplugins");
    strays.retain(|request| request.namespace != cluster.namespace() && !is_about_the_plugin(request));
    assert!(strays.is_empty(), "{strays:#?}");
}
