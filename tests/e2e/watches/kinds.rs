//! Kinds that come and go while the host runs, and parents that cannot be decoded.

use std::time::{Duration, Instant};

use pintle_tests::*;

use super::{VALUE, one_child, proxied_host, ready_echo, set_value};
use crate::fixtures::{echo, publish, ready_site, site};

/// A CRD that takes any content. Its plural is the kind and an `s`.
fn open_crd(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    })
}

#[tokio::test]
async fn children_and_reads_follow_their_crd_as_it_comes_changes_goes_and_comes_back() {
    const API_VERSION: &str = "late.example.com/v1";
    let cluster = Cluster::dedicated().await;
    let (proxy, host) = proxied_host(&cluster).await;
    let gadget = json!({"apiVersion": API_VERSION, "kind": "Gadget", "metadata": {"name": "g"}});
    let parent = cluster.apply(echo("parent", json!({"children": [{"object": gadget, "readiness": "ready"}]}))).await;
    let get = json!({"apiVersion": API_VERSION, "kind": "Gadget", "name": "g"});
    let select = json!({"apiVersion": API_VERSION, "kind": "Gadget"});
    let reader = ready_echo(&cluster, "reader", json!({"gets": [get], "selects": [select]})).await;
    let bystander = ready_echo(&cluster, "bystander", one_child("plain", "0")).await;
    let child = cluster.object(&format!("{API_VERSION}/Gadget"), "g");
    let is_missed = async |round: &str| {
        parent.condition_saying("Ready", "False", &["Gadget", API_VERSION, "CRD"]).await;
        reader.has("/status/gets/0/error", "unknown-kind").await;
        reader.has("/status/selects/0/error", "unknown-kind").await;
        set_value(&bystander, round).await;
        cluster.object("ConfigMap", "plain").has(VALUE, round).await;
    };
    let install = async || {
        let crd = cluster.apply(open_crd("late.example.com", "v1", "Gadget")).await;
        let installed = Instant::now();
        parent.ready().await;
        assert!(installed.elapsed() < Duration::from_secs(30), "it took {:?}", installed.elapsed());
        reader.has("/status/gets/0/found", true).await;
        reader.has("/status/selects/0/names", json!([format!("{}/g", cluster.namespace())])).await;
        crd
    };

    is_missed("never installed").await;
    let crd = install().await;

    // A new schema ends the kind's watches.
    let watches = || proxy.seen(Match::watches().path("gadgets")).len();
    let (before, uid) = (watches(), child.uid().await);
    crd.set("/spec/versions/0/schema/openAPIV3Schema/description", "Changed").await;
    eventually("a new watch", async || ensure(watches() > before, "none")).await;
    child.delete().await;
    child.recreated(&uid).await;

    crd.delete().await;
    crd.gone().await;
    is_missed("deleted").await;
    let activity = || (proxy.seen(Match::any()).len(), host.log().lines().count());
    let (requests, lines) = activity();
    stays_for(Duration::from_secs(5), "no flood of requests or log lines", async || {
        let (later_requests, later_lines) = activity();
        let seen = format!("{:#?}", proxy.seen(Match::any()).split_off(requests));
        ensure(later_requests < requests + 40 && later_lines < lines + 20, seen)
    })
    .await;
    host.health(200).await;

    install().await;
    child.exists().await;
}

#[tokio::test]
async fn a_parent_that_cannot_be_decoded_fails_alone_also_after_a_restart() {
    let cluster = Cluster::dedicated().await;
    cluster.create(open_crd("apps.pintle.dev", "v1alpha1", "Site")).await.condition("Established", "True").await;
    let mut host = cluster.host("site").start().await;
    let nested = (0..200).fold(json!(0), |inner, _| json!({"in": inner}));
    let add_odd_parents = async |suffix: &str| {
        for (name, field, value) in [("mistyped", "replicas", json!("two")), ("deep", "content", nested.clone())] {
            let mut manifest = site(&format!("{name}-{suffix}"));
            manifest["spec"][field] = value;
            cluster.create(manifest).await;
        }
    };
    let they_fail = async |suffix: &str| {
        cluster.object("Site", &format!("mistyped-{suffix}")).condition_saying("Stalled", "True", &["replicas"]).await;
        // It is too deep for the test's parser too, so it comes as text.
        let deep = cluster.object("Site", &format!("deep-{suffix}"));
        deep.wait("say that it is too deep", |it| it.to_string().contains("ParentTooDeep")).await;
    };

    add_odd_parents("watched").await;
    let sound = ready_site(&cluster, "sound").await;
    they_fail("watched").await;

    host.stop().await;
    add_odd_parents("listed").await;
    host.restart().await;
    publish(&cluster, &sound, "Still served").await;
    they_fail("listed").await;
    assert_eq!(cluster.names("ConfigMap").await, ["sound"]);
    host.health(200).await;
}
