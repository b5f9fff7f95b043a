//! An answer that follows the clock is found although the offline clock stands still.

use pintle_plan::contract::{Answer, Child, Desired, Millis};
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::{Cluster, Driver};
use pintle_plan::{Key, Plugin};
use serde_json::json;

/// The plugin writes what `value` makes of the time since the start.
fn follower(value: fn(Millis) -> Millis, wake_after: Option<Millis>) -> Option<Key> {
    let manifest = json!({
        "name": "clock", "version": "1", "hooks": ["reconcile"],
        "parents": [{"apiVersion": "v1", "kind": "ServiceAccount", "role": "decorator"}],
        "access": {"objects": [{"group": "", "kind": "ConfigMap", "verbs": ["write"]}]},
    });
    let plugin = Plugin::new(Manifest::parse(&manifest.to_string()).unwrap(), &json!({})).unwrap();
    let cluster = Cluster::new();
    let parent =
        cluster.insert(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}})).unwrap();
    let start = cluster.now();
    let mut driver = Driver::new(&cluster, plugin, |call| {
        let (now, metadata) = (call.observed.now, json!({"name": "stamp"}));
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"at": value(now - start).to_string()}});
        let children = vec![Child { object: object.to_string(), ..Child::default() }];
        Ok(Answer::Desired(Desired { children, wake_at: wake_after.map(|wait| now + wait), ..Desired::default() }))
    })
    .unwrap();
    driver.settle().unwrap();
    let before = cluster.objects();
    let found = driver.follows_clock(&parent.key());
    assert_eq!((cluster.now(), cluster.objects()), (start, before));
    found
}

#[test]
fn a_timestamp_is_found_but_not_a_deadline_or_a_change_that_is_announced() {
    let stamp = Some(Key::new("", "ConfigMap", "default", "stamp"));
    assert_eq!(follower(|time| time, None), stamp);
    assert_eq!(follower(|time| time / 60_000, None), stamp);
    assert_eq!(follower(|time| time / 1000, Some(300_000)), stamp);
    assert_eq!(follower(|_| 0, None), None);
    assert_eq!(follower(|time| (time > 30_000).into(), None), None);
    assert_eq!(follower(|time| time / 60_000, Some(60_000)), None);
}
