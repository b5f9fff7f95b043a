//! `pintle run --dry-run`.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::notes;
use crate::shipping::installed;

fn assert_only_dry_runs(audit: &Audit) {
    let real = audit.all().into_iter().filter(|it| it.is_write() && !it.resource.starts_with("selfsubject"));
    // A delete says so in its body.
    let real: Vec<_> = real.filter(|it| !it.uri.contains("dryRun=") && it.verb != "delete").map(|it| it.uri).collect();
    assert_eq!(real, [""; 0]);
}

#[tokio::test]
async fn it_reports_what_the_host_then_writes_and_afterwards_nothing() {
    let cluster = Cluster::dedicated().await;
    let user = cluster.administrator();
    let (next, audit) = (cluster.bare_host().user(&user).flag("--shards", "2").admitting(), cluster.audit(&user));
    let empty = next.dry_run().await;
    assert_eq!(empty.code, Some(1), "{empty:?}");
    assert_contains(empty.stdout, &["writes the CRD clusterplugins.pintle.dev"]);

    let mut host = cluster.bare_host().start().await;
    installed(&cluster, "echo").await;
    let shops = shops(&cluster, 4).await;
    let beside = next.dry_run().await;
    assert_eq!((beside.code, beside.stdout.as_str()), (Some(0), ""), "{beside:?}");
    assert_contains(beside.stderr, &["1 plugin(s) on 4 parent(s): nothing would be written"]);

    host.stop().await;
    cluster.object("ConfigMap", "shop-0").set("/data/value", "drift").await;
    shops[1].set("/spec/objects", notes(&["other"])).await;
    cluster.object("ConfigMap", "shop-2").label("pintle.dev/bucket", "64").await;
    let report = next.dry_run().await;
    assert_eq!(report.code, Some(1), "{report:?}");
    let about = |index: usize, news: &str| format!("echo: Echo/shop-{index} in {}: {news}", cluster.namespace());
    for (index, news) in [
        (0, r#"changes ConfigMap/shop-0; data.value: "drift" -> "1""#),
        (1, "creates ConfigMap/other"),
        (1, "deletes ConfigMap/shop-1"),
        (1, "writes its status"),
        (2, "writes ConfigMap/shop-2 again"),
    ] {
        assert_contains(&report.stdout, &[&about(index, news)]);
    }
    assert!(!report.stdout.contains("shop-3"), "{report:?}");
    assert_only_dry_runs(&audit);
    cluster.object("ConfigMap", "shop-1").get().await;

    host.restart().await;
    for shop in &shops {
        host.passes(shop, 1).await;
    }
    shops[1].ready().await;
    assert_eq!(next.dry_run().await.stdout, "");
}

#[tokio::test]
async fn it_tries_files_too() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    shops(&cluster, 1).await;
    assert_eq!(cluster.host("echo").dry_run().await.code, Some(0));
    let changed = cluster.host("echo").config("echo", json!({"labels": {"new": "yes"}})).dry_run().await;
    assert_contains(changed.stdout, &["changes ConfigMap/shop-0; metadata.labels"]);
    assert_eq!(pintle(&["run", "--dry-run"]).output().await.code, Some(2));
}
