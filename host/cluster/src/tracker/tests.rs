//! When a tracker is woken, and what that costs in requests.

use std::time::Duration;

use pintle_plan::Object;
use serde_json::json;

use crate::scripted::{Counter, Events, Script, selection, settle};
use crate::stored::samples::{config_maps, json};
use crate::{Cluster, Tracker};

fn tracker(cluster: &Cluster) -> (Tracker, Counter) {
    let wakes = Counter::default();
    let counter = wakes.clone();
    (cluster.tracker(None, move || counter.count()), wakes)
}

fn version(object: Option<Object>) -> Option<u64> {
    object.map(|object| object.resource_version().parse().unwrap())
}

async fn get(tracker: &Tracker) -> Option<u64> {
    version(tracker.get(&config_maps(), &config_maps().key("a", "x")).await.unwrap())
}

fn get_now(tracker: &Tracker) -> Option<Option<u64>> {
    tracker.get_now(&config_maps(), &config_maps().key("a", "x")).map(version)
}

/// Leaves the tracker subscribed to `x`, which it has not read yet.
async fn subscribed(script: &mut Script, tracker: &Tracker, wakes: &Counter) -> Events {
    assert!(tracker.get(&config_maps(), &config_maps().key("a", "x")).await.unwrap_err().is_not_synced());
    let events = script.sync(5, &[]).await;
    settle().await;
    assert_eq!(wakes.take(), 1);
    events
}

#[tokio::test(start_paused = true)]
async fn a_miss_is_tracked_and_each_change_costs_one_read_for_all() {
    let (cluster, mut script) = Script::new();
    let ((first, wakes), (second, _)) = (tracker(&cluster), tracker(&cluster));
    let events = subscribed(&mut script, &first, &wakes).await;
    let (found, ()) = tokio::join!(get(&first), async { script.expect("configmaps/x").await.answer(404, "") });
    events.send("ADDED", &json("other", "o", 6)).await;
    assert_eq!((found, get_now(&first), wakes.take()), (None, Some(None), 0));

    events.send("ADDED", &json("x", "u", 7)).await;
    assert_eq!((get_now(&first), get_now(&second), wakes.take()), (None, None, 1));
    settle().await;
    let answer = async { script.expect("configmaps/x").await.answer(200, &json("x", "u", 8)) };
    assert_eq!(tokio::join!(get(&first), get(&second), answer), (Some(8), Some(8), ()));
    events.send("MODIFIED", &json("x", "u", 8)).await;
    assert_eq!((get_now(&first), wakes.take()), (Some(Some(8)), 0));

    events.send("DELETED", &json("x", "u", 9)).await;
    assert_eq!((get_now(&first), wakes.take()), (Some(None), 1));
    assert!(script.is_quiet_for(Duration::from_secs(60)).await);
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_has_dropped_the_body_still_hears_of_each_change() {
    let (cluster, mut script) = Script::new();
    let (tracker, wakes) = tracker(&cluster);
    let events = subscribed(&mut script, &tracker, &wakes).await;
    tokio::join!(get(&tracker), async { script.expect("configmaps/x").await.answer(200, &json("x", "u", 6)) });
    tracker.drop_bodies();
    events.send("ADDED", &json("x", "u", 6)).await;
    assert_eq!((get_now(&tracker), wakes.take()), (None, 0));

    // Somebody else's read is ahead of the watch, whose event is then no news.
    let (resource, key) = (config_maps(), config_maps().key("a", "x"));
    let answer = async { script.expect("configmaps/x").await.answer(200, &json("x", "u", 7)) };
    tokio::join!(cluster.fetch(&resource, &key), answer).0.unwrap();
    assert_eq!((get_now(&tracker), wakes.take()), (Some(Some(7)), 1));

    tracker.drop_bodies();
    events.send("MODIFIED", &json("x", "u", 8)).await;
    assert_eq!(wakes.take(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_change_during_the_read_wakes_and_the_older_reply_is_not_kept() {
    let (cluster, mut script) = Script::new();
    let (tracker, wakes) = tracker(&cluster);
    let events = subscribed(&mut script, &tracker, &wakes).await;
    tokio::join!(get(&tracker), async {
        let read = script.expect("configmaps/x").await;
        events.send("MODIFIED", &json("x", "u", 7)).await;
        read.answer(200, &json("x", "u", 4));
    });
    assert_eq!((get_now(&tracker), wakes.take()), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn an_expired_watch_puts_every_answer_in_doubt() {
    let (cluster, mut script) = Script::new();
    let (tracker, wakes) = tracker(&cluster);
    let events = subscribed(&mut script, &tracker, &wakes).await;
    tokio::join!(get(&tracker), async { script.expect("configmaps/x").await.answer(200, &json("x", "u", 4)) });
    events.send("ERROR", r#"{"code":410}"#).await;
    script.sync(20, &[]).await;
    assert_eq!((get_now(&tracker), wakes.take()), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_sweep_ends_what_was_not_read_since_the_last() {
    let (cluster, mut script) = Script::new();
    let (tracker, wakes) = tracker(&cluster);
    let events = subscribed(&mut script, &tracker, &wakes).await;
    for is_closed in [false, true] {
        tracker.sweep();
        settle().await;
        assert_eq!(events.is_closed(), is_closed);
    }
}

#[tokio::test(start_paused = true)]
async fn selectors_share_a_watch_and_wake_only_for_their_own_objects() {
    let (cluster, mut script) = Script::new();
    let [(red, reds), (blue, blues), (green, greens)] = [(); 3].map(|()| tracker(&cluster));
    let painted = |colour: &str, version: &str| {
        json!({"metadata": {"name": "x", "resourceVersion": version, "labels": {"colour": colour}}}).to_string()
    };
    let (wants_red, items) = (selection("colour=red"), [painted("red", "1")]);
    let (found, events) = tokio::join!(red.select(&wants_red), script.sync(5, &items));
    assert_eq!(found.unwrap().len(), 1);
    assert_eq!(blue.select_now(&selection("colour=blue")), Some(Vec::new()));
    assert_eq!(green.select_now(&selection("colour=green")), Some(Vec::new()));
    events.send("MODIFIED", &painted("blue", "6")).await;
    assert_eq!([reds, blues, greens].map(|wakes| wakes.take()), [1, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_selection_is_an_error_until_it_is_listed() {
    let (cluster, mut script) = Script::new();
    let ((tracker, wakes), all) = (tracker(&cluster), selection(""));
    let (found, ()) = tokio::join!(tracker.select(&all), async { script.expect("limit=").await.answer(403, "") });
    assert_eq!((found.unwrap_err().code, tracker.select_now(&all)), (403, None));
    script.sync(5, &[]).await;
    assert_eq!((wakes.take(), tracker.select_now(&all)), (1, Some(Vec::new())));
}
