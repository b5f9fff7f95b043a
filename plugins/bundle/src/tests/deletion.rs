//! Objects that leave the spec.

use std::time::Duration;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn delayed(name: &str, delay: &str) -> Value {
    let mut object = config_map(name, "");
    object["metadata"]["annotations"] = json!({"smith.atlassian.com/deletionDelay": delay});
    resource(&object, &[])
}

fn deadlines(cluster: &Cluster) -> Vec<Option<Timestamp>> {
    status(cluster).objects_to_delete.iter().map(|object| object.delete_after).collect()
}

#[test]
fn an_emptied_bundle_is_ready_and_has_no_objects() {
    let mut cluster = start(&[resource(&config_map("a", ""), &[])]);
    set(&mut cluster, &[]);
    assert!(is_ready(&cluster));
    assert_eq!(cluster.children(this()), [""; 0]);
    assert_eq!(status(&cluster), BundleStatus::default());
}

#[test]
fn renaming_a_resource_writes_no_object() {
    let mut cluster = start(&[resource(&config_map("a", ""), &[])]);
    cluster.take_writes();
    set(&mut cluster, &[json!({"name": "renamed", "spec": config_map("a", "")})]);
    assert_eq!(cluster.take_writes(), ["apply-status Bundle/shop in default"]);
}

#[test]
fn a_delay_starts_when_the_bundle_is_ready_and_outlasts_a_restart() {
    let (mut cluster, web) = (start(&[delayed("a", "2m")]), deployment("web", "app:1"));
    set(&mut cluster, &[resource(&web, &[])]);
    cluster.advance(5 * MINUTE);
    assert_eq!(deadlines(&cluster), [None]);

    cluster.make_ready(&web);
    cluster.settle();
    let due = cluster.now() + 2 * MINUTE;
    cluster.advance(MINUTE);
    cluster.restart();
    cluster.settle();
    assert_eq!(deadlines(&cluster), [Some(due)]);
    cluster.advance(MINUTE);
    assert_eq!(cluster.children(this()), ["Deployment/web"]);
    assert_eq!(deadlines(&cluster), []);
}

#[test]
fn an_object_whose_delay_has_ended_still_waits_for_the_bundle_to_be_ready() {
    let (mut cluster, web) = (start(&[delayed("a", "1m")]), deployment("web", "app:1"));
    set(&mut cluster, &[]);
    set(&mut cluster, &[resource(&web, &[])]);
    cluster.advance(5 * MINUTE);
    cluster.settle();
    assert_eq!(cluster.children(this()), ["ConfigMap/a", "Deployment/web"]);
    cluster.make_ready(&web);
    cluster.settle();
    assert_eq!(cluster.children(this()), ["Deployment/web"]);
}

#[test]
fn putting_an_object_back_resets_its_delay() {
    let mut cluster = start(&[delayed("a", "2m")]);
    set(&mut cluster, &[]);
    cluster.advance(MINUTE);
    set(&mut cluster, &[delayed("a", "2m")]);
    assert_eq!(deadlines(&cluster), []);
    set(&mut cluster, &[]);
    assert_eq!(deadlines(&cluster), [Some(cluster.now() + 2 * MINUTE)]);
}

#[test]
fn an_unreadable_delay_keeps_the_object_and_warns_once() {
    let mut cluster = start(&[delayed("a", "soon")]);
    set(&mut cluster, &[]);
    set(&mut cluster, &[resource(&config_map("b", ""), &[])]);
    assert_eq!(cluster.children(this()), ["ConfigMap/a", "ConfigMap/b"]);
    assert_eq!(count_events(&cluster, "InvalidDeletionDelay"), 1);
}

#[test]
fn a_bundle_with_an_invalid_graph_is_deleted_in_the_order_last_written_and_without_delay() {
    let second = |depends_on| resource(&config_map("b", ""), depends_on);
    let mut cluster = start(&[delayed("a", "1h"), second(&["a"])]);
    set(&mut cluster, &[second(&["b"])]);
    cluster.take_writes();
    cluster.delete(this());
    cluster.settle();
    let deletes: Vec<String> = cluster.take_writes().into_iter().filter(|it| it.starts_with("delete")).collect();
    assert_eq!(deletes, ["delete ConfigMap/b in default", "delete ConfigMap/a in default"]);
    assert!(cluster.get(this()).is_none());
}
