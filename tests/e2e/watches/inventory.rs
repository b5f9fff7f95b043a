//! No child is left behind because a cache, a list or the ledger lacks it.

use pintle_tests::*;

use super::{VALUE, assert_unseen, holding, one_child, proxied_host, ready_echo, secret, set_value};
use crate::fixtures::echo;

/// A spec whose child only the host will delete.
fn uncollected(object: Value) -> Value {
    json!({"children": [{"object": object, "removal": "delete-after-finalize"}]})
}

#[tokio::test]
async fn a_child_that_the_host_has_not_heard_of_does_not_outlive_its_parent() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    ready_echo(&cluster, "first", json!({"objects": [secret("first")]})).await;
    proxy.watching("secrets").await;
    proxy.stall_watches("secrets");
    proxy.on(Match::writes().path("secrets/unheard").times(1), Fault::LoseResponse);
    proxy.on(Match::writes().method("PATCH").path("secrets/unheard"), Fault::Status(403));
    let parent = cluster.apply(echo("parent", uncollected(secret("unheard")))).await;
    parent.condition_because("Ready", "False", "ChildRetrying").await;
    let child = cluster.object("Secret", "unheard");
    child.exists().await;

    parent.delete().await;
    parent.gone().await;
    assert_eq!(child.try_get().await, None);
}

#[tokio::test]
async fn a_kind_that_cannot_be_listed_holds_only_pruning_and_finalizers() {
    let cluster = Cluster::shared().await;
    let (proxy, mut host) = proxied_host(&cluster).await;
    let leaving = ready_echo(&cluster, "leaving", uncollected(secret("unseen"))).await;
    let edited = ready_echo(&cluster, "edited", one_child("edited", "1")).await;
    let pruning = ready_echo(&cluster, "pruning", one_child("old", "1")).await;
    host.stop().await;
    let trap = proxy.on(Match::lists().path("secrets"), Fault::Status(403));
    host.restart().await;

    set_value(&edited, "2").await;
    pruning.set("/spec/objects/0", holding("new", "1")).await;
    leaving.delete().await;
    cluster.object("ConfigMap", "edited").has(VALUE, "2").await;
    edited.ready().await;
    cluster.object("ConfigMap", "new").exists().await;
    for held in [&pruning, &leaving] {
        held.condition_saying("Ready", "False", &["cannot list", "Secret"]).await;
    }
    assert_unseen(&proxy, Match::writes().method("DELETE"));

    trap.lift();
    leaving.gone().await;
    assert_eq!(cluster.object("Secret", "unseen").try_get().await, None);
    cluster.object("ConfigMap", "old").gone().await;
}

#[tokio::test]
async fn a_child_of_a_kind_in_the_manifest_is_pruned_although_the_ledger_is_lost() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("registry").start().await;
    let mut manifest = json!({"apiVersion": "registry.apicur.io/v1", "kind": "ApicurioRegistry", "spec": {}});
    manifest["metadata"] = json!({"name": "shelf"});
    let registry = cluster.apply(manifest).await;
    let ingress = cluster.object("Ingress", "shelf-ingress");
    ingress.exists().await;
    host.stop().await;
    host.ledger("registry").delete().await;
    registry.patch(json!({"spec": {"deployment": {"managedResources": {"disableIngress": true}}}})).await;
    host.restart().await;
    ingress.gone().await;
}

#[tokio::test]
async fn skip_finalize_waits_for_a_deletion_that_fails_for_a_while() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let parent = ready_echo(&cluster, "parent", uncollected(secret("child"))).await;
    let trap = proxy.on(Match::writes().method("DELETE"), Fault::Status(503));
    parent.annotate("pintle.dev/skip-finalize", "true").await;
    parent.delete().await;
    parent.condition_saying("Ready", "False", &["Secret/child"]).await;
    trap.lift();
    parent.gone().await;
    assert_eq!(cluster.object("Secret", "child").try_get().await, None);
}
