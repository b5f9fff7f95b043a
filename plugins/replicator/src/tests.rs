//! The plugin against a cluster in memory.

use pintle_sdk::testing::Cluster;

use super::*;

const NAME: &str = "shared-login";

fn secret_in(namespace: &str) -> ObjectRef {
    ObjectRef::of::<Secret>(NAME).in_namespace(namespace)
}

fn set_namespace(cluster: &Cluster, name: &str, stage: &str, accept_from: &str) -> ObjectRef {
    let metadata = json!({"name": name, "labels": {"stage": stage}, "annotations": {ACCEPT_FROM: accept_from}});
    cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
}

/// The example in `default`, with copies in `a` and `b`.
fn start() -> (Cluster, ObjectRef) {
    let mut cluster = Cluster::new(plugin());
    let source = cluster.apply_yaml(include_str!("../examples/shared-login.yaml")).remove(0);
    for name in ["default", "a", "b"] {
        set_namespace(&cluster, name, "test", "default");
    }
    assert_eq!(copies(&mut cluster), ["a", "b"]);
    (cluster, source)
}

/// The namespaces that have a copy, once all has settled.
fn copies(cluster: &mut Cluster) -> Vec<String> {
    cluster.settle();
    let secrets = cluster.list::<Secret>();
    secrets.iter().filter(|it| it.annotation(COPY_OF).is_some()).map(|it| it.namespace().to_owned()).collect()
}

#[track_caller]
fn assert_warned(cluster: &Cluster, part: &str) {
    let events = cluster.events();
    assert!(events.iter().any(|event| event.warning && event.message.contains(part)), "{events:?}");
}

#[test]
fn only_a_namespace_that_matches_and_consents_gets_a_copy() {
    let (mut cluster, _) = start();
    for (name, stage, accept_from) in [
        ("by-name", "test", "other, default/shared-login"),
        ("other-stage", "live", "default"),
        ("silent", "test", ""),
        ("wildcard", "test", "*"),
        ("near-misses", "test", "default/other,other/shared-login,default-2,shared-login"),
    ] {
        set_namespace(&cluster, name, stage, accept_from);
    }
    assert_eq!(copies(&mut cluster), ["a", "b", "by-name"]);
}

#[test]
fn a_copy_follows_the_data_and_takes_no_metadata() {
    let (mut cluster, source) = start();
    cluster.edit(&source, json!({"metadata": {"labels": {"team": "blue"}}, "data": {"password": null, "pin": "MQ=="}}));
    cluster.settle();
    let copy = cluster.object(secret_in("a"));
    assert_eq!(copy["data"], cluster.object(&source)["data"]);
    assert_eq!((copy.label("team"), copy.annotation(TO)), (None, None));
    cluster.take_writes();
    cluster.restart();
    cluster.settle();
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn copies_are_taken_back_while_another_is_in_conflict() {
    let (mut cluster, _) = start();
    let theirs =
        cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME, "namespace": "c"}}));
    let before = cluster.object(&theirs);
    set_namespace(&cluster, "c", "test", "default");
    set_namespace(&cluster, "a", "live", "default");
    set_namespace(&cluster, "b", "test", "");
    assert_eq!(copies(&mut cluster), [""; 0]);
    assert_eq!(cluster.object(&theirs), before);
    assert_warned(&cluster, "without this parent's marks");
}

#[test]
fn the_last_copy_is_taken_back_too() {
    let (mut cluster, source) = start();
    cluster.edit(&source, json!({"metadata": {"annotations": {TO: "stage=none"}}}));
    assert_eq!(copies(&mut cluster), [""; 0]);
}

#[test]
fn a_terminating_namespace_gets_no_copy() {
    let (mut cluster, _) = start();
    let dying = set_namespace(&cluster, "dying", "test", "default");
    cluster.hold(&dying);
    cluster.delete(&dying);
    assert_eq!(copies(&mut cluster), ["a", "b"]);
}

#[test]
fn opting_out_or_deleting_the_source_removes_every_copy() {
    let (mut cluster, source) = start();
    cluster.edit(&source, json!({"metadata": {"annotations": {TO: null}}}));
    assert_eq!(copies(&mut cluster), [""; 0]);

    let (mut cluster, source) = start();
    cluster.delete(&source);
    assert_eq!(copies(&mut cluster), [""; 0]);
    assert!(cluster.get(&source).is_none());
}

#[test]
fn a_bad_selector_is_reported_and_changes_no_copy() {
    let (mut cluster, source) = start();
    cluster.edit(&source, json!({"metadata": {"annotations": {TO: "stage in"}}}));
    assert_eq!(copies(&mut cluster), ["a", "b"]);
    assert_warned(&cluster, TO);
}

#[test]
fn a_copy_cannot_be_made_a_source() {
    let (mut cluster, _) = start();
    set_namespace(&cluster, "c", "live", "a");
    cluster.edit(secret_in("a"), json!({"metadata": {"annotations": {TO: "stage=live"}}}));
    assert_eq!(copies(&mut cluster), ["a", "b"]);
    assert_warned(&cluster, "is a copy");
}

#[test]
fn a_token_is_not_copied() {
    for token in TOKEN_TYPES {
        let (mut cluster, _) = start();
        let metadata = json!({"name": "token", "annotations": {TO: ""}});
        cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": token}));
        assert_eq!(copies(&mut cluster), ["a", "b"]);
        assert_warned(&cluster, token);
    }
}
