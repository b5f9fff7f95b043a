//! Metrics and alerts, as the real `promtool` reads them, and the log.

use pintle_tests::*;

use super::*;
use crate::fixtures::ready_site;
use crate::shipping::{digest_of, installed};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

#[tokio::test]
async fn the_alerts_fire_when_they_should_and_each_has_its_advice() {
    for words in [["check", "rules", "chart/alerts.yaml"], ["test", "rules", "alerts.test.yaml"]] {
        tool("promtool", &words).folder(repository().join("deploy")).succeeds().await;
    }
    for alert in read("deploy/chart/alerts.yaml").lines().filter_map(|line| line.split_once("alert: ")) {
        assert_contains(read("docs/operations.md"), &[&format!("| `{}` |", alert.1)]);
        assert_contains(read("deploy/alerts.test.yaml"), &[alert.1]);
    }
}

#[tokio::test]
async fn the_metrics_follow_each_plugin_and_go_with_it() {
    let cluster = Cluster::dedicated().await;
    let host = cluster.bare_host().start().await;
    let resource = installed(&cluster, "echo").await;
    let shops = shops(&cluster, 3).await;
    host.metric_becomes(r#"pintle_writes_total{plugin="echo",verb="apply"}"#, 3).await;
    shops[0].annotate("pintle.dev/paused", "true").await;
    shops[1].patch(json!({"spec": {"misbehave": {"trap": true}}})).await;
    for state in ["ready", "paused", "stalled"] {
        host.metric_becomes(&format!(r#"pintle_parents{{plugin="echo",state="{state}"}}"#), 1).await;
    }
    let line = host.says(&["PluginTrapped"]).await.parse::<Value>().unwrap();
    assert_contains(&line["fields"], &[r#""plugin":"echo""#, r#""parent":"Echo/shop-1 in "#]);
    for series in
        ["passes_total", "pass_errors_total", "call_duration_seconds_sum", "queue_wait_seconds_count", "cache_bytes"]
    {
        assert!(host.metric(&format!(r#"pintle_{series}{{plugin="echo"}}"#)).await > 0.0, "{series}");
    }
    host.metric_becomes(&format!(r#"pintle_plugin_version_info{{digest="{}""#, digest_of(&plugin("echo")).await), 1)
        .await;

    let tenants = format!(r#"plugin="{}/echo""#, cluster.namespace());
    crate::tenants::offer(&cluster, "echo").await.stalled().await;
    let page = host.http_get("/metrics").await.1;
    assert_contains(&page, &[&tenants]);
    let proxied = http_get(&host.address().await, "/metrics", "X-Forwarded-Uri: /any\r\n").await.1;
    assert!(proxied.contains(r#"plugin="echo""#) && !proxied.contains(&tenants), "{proxied}");
    tool("promtool", &["check", "metrics"]).input(&page).succeeds().await;
    let alerts = read("deploy/chart/alerts.yaml");
    for name in alerts.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| word.starts_with("pintle_")) {
        assert_contains(&page, &[&format!("\n{name}")]);
    }
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE pintle_")?.split(' ').next()) {
        assert_contains(read("docs/metrics.md"), &[&format!("`pintle_{name}`")]);
    }

    resource.delete().await;
    eventually("its series to go", async || {
        let page = host.http_get("/metrics").await.1;
        ensure(!page.contains(r#"plugin="echo""#), page)
    })
    .await;
}

#[tokio::test]
async fn parents_that_wait_for_a_worker_are_counted() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let host = cluster.host("site").through(&proxy).flag("--workers", "1").start().await;
    let held = proxy.on(Match::writes().path("configmaps/first"), Fault::HoldBefore);
    cluster.apply(crate::fixtures::site("first")).await;
    held.sprung().await;
    for name in ["second", "third"] {
        cluster.apply(crate::fixtures::site(name)).await;
    }
    host.metric_becomes("pintle_queue_depth", 2).await;
    held.release();
    ready_site(&cluster, "third").await;
    host.metric_becomes("pintle_queue_depth", 0).await;
}
