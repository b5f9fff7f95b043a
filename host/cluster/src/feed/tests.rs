//! How a watch gets through each kind of failure.

use std::time::Duration;

use tokio::time::Instant;

use crate::scripted::{Counter, Script, page, selection, settle};
use crate::stored::samples::json;
use crate::{Cluster, Watch};

fn start() -> (Cluster, Script, Watch, Counter) {
    let ((cluster, script), changes) = (Script::new(), Counter::default());
    let counter = changes.clone();
    let watch = cluster.watch(selection(""), move |_| counter.count());
    (cluster, script, watch, changes)
}

fn names(watch: &Watch) -> String {
    watch.names().into_iter().map(|(_, name)| name).collect()
}

#[tokio::test(start_paused = true)]
async fn a_list_that_fails_after_one_page_shows_nothing() {
    let (cluster, mut script, watch, changes) = start();
    script.expect("limit=").await.answer(200, &page(5, "more", &[json("a", "1", 1)]));
    script.expect("continue=more").await.answer(403, "no");
    assert_eq!(watch.synced().await.unwrap_err().code, 403);
    assert_eq!((names(&watch).as_str(), changes.take()), ("", 0));
    assert_eq!(cluster.troubles(), ["cannot watch configmaps: HTTP 403: no; grant `list` and `watch` on them"]);

    let _events = script.sync(5, &[json("a", "1", 1), json("b", "2", 2)]).await;
    assert!(script.is_quiet_for(Duration::from_secs(2)).await);
    assert_eq!((watch.synced().await, names(&watch).as_str(), changes.take()), (Ok(()), "ab", 2));
    assert!(cluster.troubles().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_expired_watch_lists_again_and_tells_only_the_differences() {
    let (_cluster, mut script, watch, changes) = start();
    let events = script.sync(5, &[json("a", "1", 1), json("b", "2", 2), json("c", "3", 3)]).await;
    changes.take();
    events.send("ERROR", r#"{"code":410}"#).await;
    script.expect("limit=250").await.answer(200, &page(9, "", &[json("a", "1", 1), json("b", "new", 8)]));
    let resumed = script.expect("resourceVersion=9").await;
    assert_eq!((names(&watch).as_str(), changes.take()), ("ab", 2));

    resumed.answer(410, "gone");
    script.sync(12, &[]).await;
    assert_eq!((names(&watch).as_str(), changes.take()), ("", 2));
}

#[tokio::test(start_paused = true)]
async fn watches_that_always_expire_are_a_trouble() {
    let (cluster, mut script, _watch, _) = start();
    for round in 0..5 {
        assert_eq!(cluster.troubles().is_empty(), round < 4);
        script.sync(5, &[]).await.send("ERROR", r#"{"code":410}"#).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let (_cluster, mut script, watch, _) = start();
    let start = Instant::now();
    for _ in 0..5 {
        script.expect("limit=").await.begin(http::Response::builder().status(429).header("Retry-After", "2"));
    }
    script.sync(5, &[]).await;
    assert!(watch.is_synced());
    assert_eq!(start.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_given_up_and_resumed_from_its_last_bookmark() {
    let (cluster, mut script, _watch, _) = start();
    let events = script.sync(5, &[]).await;
    events.send("BOOKMARK", r#"{"metadata":{"resourceVersion":"7"}}"#).await;
    let start = Instant::now();
    let probe = script.expect("limit=1").await;
    assert!((240..=250).contains(&start.elapsed().as_secs()) && events.is_closed());
    assert!(cluster.troubles()[0].contains("silent"));
    probe.answer(200, &page(9, "", &[]));
    script.expect("resourceVersion=7").await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_returns_with_older_versions_is_listed_again() {
    let (_cluster, mut script, watch, _) = start();
    drop(script.sync(500, &[json("a", "1", 400)]).await);
    script.expect("limit=1").await.answer(200, &page(90, "", &[]));
    script.sync(90, &[json("a", "1", 80)]).await;
    assert_eq!(watch.get("a", "a").unwrap().resource_version(), "80");
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_is_no_longer_served_is_empty_and_seldom_asked_for() {
    let (cluster, mut script, watch, changes) = start();
    drop(script.sync(5, &[json("a", "1", 1)]).await);
    script.expect("limit=1").await.answer(404, "404 page not found");
    script.expect("limit=250").await.answer(404, "404 page not found");
    assert!(script.is_quiet_for(Duration::from_secs(10)).await);
    assert_eq!((watch.is_synced(), names(&watch).as_str(), changes.take()), (true, "", 2));
    assert!(cluster.troubles().is_empty());
    script.sync(9, &[json("b", "2", 8)]).await;
    assert_eq!(names(&watch), "b");
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_object_does_not_harm_the_others() {
    let (_cluster, mut script, watch, _) = start();
    let bad = r#"{"metadata":{"name":7}}"#;
    let events = script.sync(5, &[bad.to_owned(), json("a", "1", 1)]).await;
    events.send("ADDED", bad).await;
    events.send("ADDED", &json("b", "2", 7)).await;
    assert_eq!(names(&watch), "ab");
}

#[tokio::test(start_paused = true)]
async fn equal_selections_share_a_watch_that_stops_with_its_last_handle() {
    let (cluster, mut script, first, changes) = start();
    let events = script.sync(5, &[json("a", "1", 1)]).await;
    let counter = changes.clone();
    let second = cluster.watch(selection(""), move |_| counter.count());
    assert_eq!(changes.take(), 2);
    drop(first);
    events.send("ADDED", &json("b", "2", 7)).await;
    assert_eq!(changes.take(), 1);
    drop(second);
    settle().await;
    assert!(events.is_closed() && script.is_quiet_for(Duration::from_secs(600)).await);
}
