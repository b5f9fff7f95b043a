//! A watch that breaks, expires or goes silent is taken up again, and no request waits for ever.

use pintle_tests::*;

use super::{VALUE, holding, one_child, proxied_host, ready_echo, set_value};

#[tokio::test]
async fn after_an_expired_watch_the_host_lists_again_and_catches_up_with_all_that_it_missed() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let source = cluster.apply(holding("source", "old")).await;
    let get = json!({"kind": "ConfigMap", "name": "source", "path": VALUE});
    let reader = ready_echo(&cluster, "reader", json!({"gets": [get]})).await;
    let edited = ready_echo(&cluster, "edited", one_child("follower", "old")).await;
    ready_echo(&cluster, "robbed", one_child("lost", "1")).await;
    let lost = cluster.object("ConfigMap", "lost");

    for fault in [Fault::Status(410), Fault::ExpireInStream] {
        // One is on the children, and one on what is read by name.
        let are_open = || (proxy.open_watches("/echoes"), proxy.open_watches("configmaps")) == (1, 2);
        eventually("the watches to be open", async || ensure(are_open(), "fewer")).await;
        proxy.stall_watches("");
        let (uid, value) = (lost.uid().await, format!("{fault:?}"));
        lost.delete().await;
        set_value(&edited, &value).await;
        source.set(VALUE, value.as_str()).await;

        // The events could only come from a watch that resumes where it was, so each such watch is refused.
        let version = |request: &Exchange| request.parameter("resourceVersion")?.parse::<u64>().ok();
        let latest = source.version().await.parse().ok();
        let expiry = proxy.on(Match::watches().when(move |watch| version(watch) < latest), fault);
        proxy.cut_watches("");
        lost.recreated(&uid).await;
        cluster.object("ConfigMap", "follower").has(VALUE, value.as_str()).await;
        reader.has("/status/gets/0/value", value.as_str()).await;
        assert!(expiry.hits().len() >= 3, "{:#?}", expiry.hits());
        expiry.lift();
    }
}

#[tokio::test]
async fn a_watch_that_is_refused_or_dropped_is_reported_and_resumed() {
    let cluster = Cluster::shared().await;
    let (proxy, host) = proxied_host(&cluster).await;
    let parent = ready_echo(&cluster, "parent", one_child("child", "old")).await;
    for fault in [Fault::Status(401), Fault::Status(403), Fault::Status(503), Fault::LoseRequest] {
        let trap = proxy.on(Match::watches().path("/echoes"), fault);
        proxy.cut_watches("/echoes");
        trap.sprung_times(2).await;
        assert_contains(host.health(503).await, &["cannot watch echoes"]);
        set_value(&parent, &format!("{fault:?}")).await;
        trap.lift();
        cluster.object("ConfigMap", "child").has(VALUE, format!("{fault:?}")).await;
        host.health(200).await;
    }
}

/// A host that gives up on a silent connection within seconds, and a parent of the ConfigMap `child`.
async fn impatient_host(cluster: &Cluster) -> (Proxy, Host, Object) {
    let proxy = cluster.proxy().await;
    let host = cluster.host("echo").through(&proxy).flag("--watch-timeout", "2s").flag("--request-timeout", "2s");
    let host = host.flag("--lease-duration", "90s").start().await;
    (proxy, host, ready_echo(cluster, "parent", one_child("child", "old")).await)
}

async fn stays_unhealthy(host: &Host, cause: &str) {
    let check = async || {
        let (code, body) = host.http_get("/healthz").await;
        ensure(code == 503 && body.contains(cause), format!("{code} {body}"))
    };
    eventually(format!("/healthz to name {cause:?}"), check).await;
    stays("/healthz to go on failing", check).await;
}

#[tokio::test]
async fn a_silent_watch_is_given_up_by_the_hosts_own_clock_and_fails_its_health_check() {
    let cluster = Cluster::shared().await;
    let (proxy, host, parent) = impatient_host(&cluster).await;
    // A watch may be between two requests just now, and is then caught when it starts again.
    let silence = proxy.on(Match::any().method("GET").path("/echoes"), Fault::HoldBefore);
    proxy.stall_watches("/echoes");
    set_value(&parent, "new").await;
    stays_unhealthy(&host, "cannot watch echoes").await;
    let child = cluster.object("ConfigMap", "child");
    assert_eq!(child.field(VALUE).await, "old");

    silence.lift();
    child.has(VALUE, "new").await;
    host.health(200).await;
}

#[tokio::test]
async fn an_unanswered_apply_is_given_up_by_the_hosts_own_clock_and_fails_its_health_check() {
    let cluster = Cluster::shared().await;
    let (proxy, host, parent) = impatient_host(&cluster).await;
    let silence = proxy.on(Match::writes().method("PATCH"), Fault::HoldBefore);
    set_value(&parent, "unheard").await;
    silence.sprung().await;
    set_value(&parent, "new").await;
    stays_unhealthy(&host, "did not answer PATCH").await;

    silence.lift();
    cluster.object("ConfigMap", "child").has(VALUE, "new").await;
    parent.ready().await;
    host.health(200).await;
}
