//! What a plugin reads is tracked, by as few watches as can serve it. Resyncs are too rare to help here.

use pintle_tests::*;

use super::{VALUE, holding, one_child, proxied_host, ready_echo, with_role};
use crate::fixtures::{publish, ready_site};

fn reading(name: &str) -> Value {
    json!({"gets": [{"kind": "ConfigMap", "name": name, "path": VALUE}]})
}

fn selecting(role: &str) -> Value {
    json!({"selects": [{"kind": "ConfigMap", "labelSelector": format!("role={role}")}]})
}

async fn has_open_watches(proxy: &Proxy, count: usize) {
    let open = || proxy.open_watches("configmaps");
    eventually(format!("{count} watch(es) of ConfigMaps"), async || ensure(open() == count, open())).await;
}

#[tokio::test]
async fn a_get_follows_an_object_that_appears_changes_and_goes() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let parent = ready_echo(&cluster, "reader", reading("source")).await;
    assert_eq!(parent.field("/status/gets/0/found").await, false);
    let source = cluster.apply(holding("source", "1")).await;
    parent.has("/status/gets/0/value", "1").await;
    source.set(VALUE, "2").await;
    parent.has("/status/gets/0/value", "2").await;
    source.delete().await;
    parent.has("/status/gets/0/found", false).await;
    cluster.apply(holding("source", "3")).await;
    parent.has("/status/gets/0/value", "3").await;
}

#[tokio::test]
async fn a_select_follows_objects_that_appear_change_stop_matching_and_go() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let mut spec = selecting("source");
    let copy = json!({"path": VALUE, "to": VALUE});
    spec["children"] = json!([{"object": holding("$(name)-copy", ""), "forEach": spec["selects"][0], "copy": [copy]}]);
    let parent = ready_echo(&cluster, "reader", spec).await;
    let sees = async |names: &[&str]| {
        let names: Vec<_> = names.iter().map(|name| format!("{}/{name}", cluster.namespace())).collect();
        parent.has("/status/selects/0/names", names).await;
    };
    sees(&[]).await;
    let b = cluster.apply(with_role("b", "source")).await;
    let a = cluster.apply(with_role("a", "source")).await;
    sees(&["a", "b"]).await;
    a.patch(json!({"data": {"value": "changed"}})).await;
    cluster.object("ConfigMap", "a-copy").has(VALUE, "changed").await;

    for leaving in [json!("other"), Value::Null] {
        a.label("role", leaving).await;
        sees(&["b"]).await;
        a.label("role", "source").await;
        sees(&["a", "b"]).await;
    }
    b.delete().await;
    sees(&["a"]).await;
}

#[tokio::test]
async fn a_change_to_what_a_parent_did_not_read_costs_no_pass_and_no_request() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    let source = cluster.apply(holding("source", "1")).await;
    let getter = ready_echo(&cluster, "getter", reading("absent")).await;
    let selector = ready_echo(&cluster, "selector", selecting("absent")).await;
    // Its status shows when the host has heard of a change.
    let witness = ready_echo(&cluster, "witness", reading("source")).await;
    let passes = || [&getter, &selector].map(|parent| host.pass_count(parent));
    let (before, audit) = (passes(), host.audit());

    for value in ["2", "3", "4", "5", "6"] {
        cluster.apply(with_role(&format!("unrelated-{value}"), "other")).await;
        source.set(VALUE, value).await;
        witness.has("/status/gets/0/value", value).await;
    }
    // The passes that their own status caused may have been under way.
    assert!(passes().iter().zip(before).all(|(now, before)| *now <= before + 2), "{before:?}, {:?}", passes());
    assert_eq!(audit.reads(), ["get configmaps/source"; 5]);
}

#[tokio::test]
async fn parents_share_watches_and_each_watch_stops_with_its_last_reader() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    for (spec, started) in [(reading as fn(&str) -> Value, 1), (selecting, 2)] {
        let edited = ready_echo(&cluster, &format!("edited-{started}"), spec("a")).await;
        let deleted = ready_echo(&cluster, &format!("deleted-{started}"), spec("b")).await;
        has_open_watches(&proxy, 1).await;
        edited.set("/spec", json!({})).await;
        edited.ready().await;
        assert_eq!(proxy.open_watches("configmaps"), 1);

        deleted.delete().await;
        has_open_watches(&proxy, 0).await;
        assert_eq!(proxy.seen(Match::watches().path("configmaps")).len(), started);
    }

    let last = ready_echo(&cluster, "last", reading("a")).await;
    has_open_watches(&proxy, 1).await;
    last.set("/spec", json!({})).await;
    has_open_watches(&proxy, 0).await;
}

#[tokio::test]
async fn plugins_share_the_watch_on_a_kind_of_children() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let _host = cluster.host("echo").plugin("site").through(&proxy).start().await;
    let site = ready_site(&cluster, "web").await;
    ready_echo(&cluster, "parent", one_child("child", "1")).await;
    publish(&cluster, &site, "Shared").await;

    let child = cluster.object("ConfigMap", "child");
    child.set(VALUE, "drifted").await;
    child.has(VALUE, "1").await;
    assert_eq!(proxy.seen(Match::watches().path("configmaps")).len(), 1);
}
