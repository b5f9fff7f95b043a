//! A list that is slow, broken or refused is never taken for an empty or a shorter one.

use std::time::Duration;

use pintle_tests::*;

use super::{VALUE, assert_unseen, holding, proxied_host, ready_echo, secret, with_role};

/// Ways in which listing a resource goes wrong, when its pages are short.
fn broken_lists(resource: &str) -> [(Match, Fault); 6] {
    let faults = [
        (Match::lists(), Fault::HoldBefore),
        (Match::lists(), Fault::Status(403)),
        (Match::lists(), Fault::Status(500)),
        (Match::later_pages(), Fault::LoseRequest),
        (Match::later_pages(), Fault::CutResponse),
        (Match::later_pages(), Fault::Status(410)),
    ];
    faults.map(|(picks, fault)| (picks.path(resource), fault))
}

/// A parent with a fixed Secret, and another for each of three ConfigMaps.
async fn parent_of_copies(cluster: &Cluster) -> Object {
    for name in ["a", "b", "c"] {
        cluster.apply(with_role(name, "source")).await;
    }
    let sources = json!({"kind": "ConfigMap", "labelSelector": "role=source"});
    let copies = json!({"object": secret("copy-$(name)"), "forEach": sources});
    ready_echo(cluster, "copier", json!({"objects": [secret("fixed")], "children": [copies], "selects": [sources]}))
        .await
}

/// Restarts the host under each fault in turn. A new source then shows that it has recovered.
async fn restarts_while_listing_fails(resource: &str) {
    let cluster = Cluster::shared().await;
    let (proxy, mut host) = proxied_host(&cluster).await;
    let parent = parent_of_copies(&cluster).await;
    let (before, sources) = (parent.version().await, parent.field("/status/selects/0/names").await);
    assert_eq!(items(&sources).len(), 3);
    proxy.limit_pages(2);

    for (round, (picks, fault)) in broken_lists(resource).into_iter().enumerate() {
        host.stop().await;
        let trap = proxy.on(picks, fault);
        host.respawn().await;
        trap.sprung().await;
        // Nothing is served before the first list of a kind of children has ended, one way or the other.
        if resource == "configmaps" || fault != Fault::HoldBefore {
            host.passes(&parent, 1).await;
        } else {
            stays("no pass", async || ensure(host.pass_count(&parent) == 0, "one")).await;
        }
        trap.release();
        cluster.apply(with_role(&format!("new-{round}"), "source")).await;
        cluster.object("Secret", &format!("copy-new-{round}")).exists().await;
        parent.ready().await;
    }

    assert_unseen(&proxy, Match::writes().method("DELETE"));
    assert_eq!(proxy.seen(Match::writes().path("/secrets/")).len(), cluster.names("Secret").await.len());
    for form in parent.history_since(&before).await {
        let shown = items(&form["status"]["selects"][0]["names"]);
        assert!(shown.starts_with(items(&sources)), "the plugin was shown {shown:?}");
    }
}

#[tokio::test]
async fn a_slow_cut_or_refused_list_is_never_shown_to_a_plugin_and_prunes_nothing() {
    restarts_while_listing_fails("configmaps").await;
}

#[tokio::test]
async fn a_slow_cut_or_refused_list_of_children_neither_deletes_nor_rewrites_one() {
    restarts_while_listing_fails("secrets").await;
}

#[tokio::test]
async fn a_list_that_breaks_off_after_an_expired_watch_leaves_the_cache_as_it_was() {
    let cluster = Cluster::shared().await;
    let (proxy, host) = proxied_host(&cluster).await;
    let parent = parent_of_copies(&cluster).await;
    proxy.watching("configmaps").await;
    proxy.limit_pages(2);
    let broken = proxy.on(Match::later_pages().path("configmaps"), Fault::CutResponse);
    proxy.on(Match::watches().path("configmaps").times(1), Fault::ExpireInStream);
    proxy.cut_watches("configmaps");
    broken.sprung().await;

    parent.patch(json!({"spec": {"data": "edited"}})).await;
    parent.ready().await;
    assert_eq!(items(&parent.field("/status/selects/0/names").await).len(), 3);
    assert_unseen(&proxy, Match::writes().method("DELETE"));
    assert_contains(host.health(503).await, &["configmaps"]);

    cluster.object("ConfigMap", "c").delete().await;
    broken.lift();
    cluster.object("Secret", "copy-c").gone().await;
}

#[tokio::test]
async fn a_refused_read_by_name_is_reported_and_never_shown_as_a_miss() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let source = cluster.apply(holding("source", "old")).await;
    let get = json!({"kind": "ConfigMap", "name": "source", "path": VALUE});
    let parent = ready_echo(&cluster, "reader", json!({"gets": [get]})).await;
    let before = parent.version().await;

    let trap = proxy.on(Match::any().path("configmaps/source"), Fault::Status(403));
    source.set(VALUE, "new").await;
    parent.condition_because("Ready", "False", "ReadFailed").await;
    trap.lift();
    parent.has("/status/gets/0/value", "new").await;
    for form in parent.history_since(&before).await {
        assert_eq!(form["status"]["gets"][0]["found"], true, "in {form:#}");
    }
}

#[tokio::test]
async fn lists_and_watches_that_are_told_to_wait_are_tried_again_no_sooner() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let told = [Match::lists().path("configmaps"), Match::watches().path("secrets")];
    let traps = told.map(|picks| proxy.on(picks.times(5), Fault::RetryAfter(429, 2)));
    let parent = ready_echo(&cluster, "patient", json!({"objects": [holding("a", "1"), secret("b")]})).await;

    for trap in traps {
        let refused = trap.sprung_times(5).await;
        let pauses: Vec<_> = refused.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
        assert!(pauses.iter().all(|pause| *pause >= Duration::from_secs(2)), "{pauses:?} for {}", refused[0].uri);
    }
    for child in [cluster.object("ConfigMap", "a"), cluster.object("Secret", "b")] {
        let uid = child.uid().await;
        child.delete().await;
        child.recreated(&uid).await;
    }
    parent.ready().await;
}
