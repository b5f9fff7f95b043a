//! A parent that is deleted and made again under its name inherits nothing from the old one.

use pintle_tests::*;

use super::{holding, one_child, proxied_host, ready_echo};
use crate::fixtures::echo;

const OWNER: &str = "/metadata/ownerReferences/0/uid";

async fn make_again(cluster: &Cluster, manifest: &Value) -> Object {
    let old = cluster.object(manifest["kind"].as_str().unwrap(), manifest["metadata"]["name"].as_str().unwrap());
    old.purge().await;
    let new = cluster.create(manifest.clone()).await;
    assert_eq!(new.field("/metadata/generation").await, 1);
    new
}

/// Waits until the parent is ready and owns the ConfigMap `child`.
async fn is_served(cluster: &Cluster, parent: &Object) {
    parent.ready().await;
    cluster.object("ConfigMap", "child").has(OWNER, parent.uid().await).await;
}

/// Lets a request of a host that has died reach the server, and checks that it is refused.
async fn lands_too_late(trap: Trap) {
    trap.release();
    let answered = async || trap.hits()[0].status.ok_or_else(|| "no answer".to_owned());
    let status = eventually("the late request to be answered", answered).await;
    assert!(matches!(status, 404 | 409 | 422), "{:#?}", trap.hits());
}

#[tokio::test]
async fn a_parent_made_again_gets_its_own_status_and_children_even_if_no_watch_saw_it_go() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let manifest = echo("parent", one_child("child", "1"));
    is_served(&cluster, &cluster.create(manifest.clone()).await).await;
    is_served(&cluster, &make_again(&cluster, &manifest).await).await;

    // A watch that resumes tells of both steps. After one that has expired, a list shows only the outcome.
    for expired in [0, 1] {
        proxy.watching("/echoes").await;
        // The child's too, or its collection would make the host look at the parent.
        proxy.stall_watches("");
        let parent = make_again(&cluster, &manifest).await;
        let expiry = proxy.on(Match::watches().path("/echoes").times(expired), Fault::ExpireInStream);
        proxy.cut_watches("/echoes");
        expiry.sprung_times(expired).await;
        parent.ready().await;
        proxy.resume_watches("");
        is_served(&cluster, &parent).await;
    }
    cluster.object("ConfigMap", "child").stays_alive().await;
}

#[tokio::test]
async fn a_parent_made_again_does_not_inherit_a_back_off() {
    let cluster = Cluster::shared().await;
    let (proxy, _host) = proxied_host(&cluster).await;
    let manifest = echo("parent", one_child("child", "1"));
    let refusal = proxy.on(Match::writes().path("configmaps/child"), Fault::Status(422));
    let old = cluster.create(manifest.clone()).await;
    old.condition_because("Stalled", "True", "ChildInvalid").await;

    proxy.stall_watches("/echoes");
    let parent = make_again(&cluster, &manifest).await;
    let created = parent.version().await;
    refusal.lift();
    proxy.on(Match::watches().path("/echoes").times(1), Fault::ExpireInStream);
    proxy.cut_watches("/echoes");
    is_served(&cluster, &parent).await;
    for form in parent.history_since(&created).await {
        assert_ne!(condition(&form, "Stalled")["status"], "True", "in {form:#}");
    }
}

#[tokio::test]
async fn a_late_status_or_finalizer_for_the_old_parent_does_not_land_on_the_new_one() {
    let cluster = Cluster::shared().await;
    let (proxy, mut host) = proxied_host(&cluster).await;
    for (name, subresource) in [("status", "/status"), ("finalizer", "")] {
        let mut manifest = echo(name, one_child(name, "1"));
        manifest["kind"] = json!("FinalEcho");
        let late = Match::writes().path(&format!("finalechoes/{name}{subresource}")).times(1);
        let late = proxy.on(late, Fault::HoldBefore);
        cluster.create(manifest.clone()).await;
        late.sprung().await;
        host.kill().await;

        let parent = make_again(&cluster, &manifest).await;
        let fresh = parent.get().await;
        lands_too_late(late).await;
        assert_eq!(parent.get().await, fresh);
        host.restart().await;
        parent.ready().await;
    }
}

#[tokio::test]
async fn a_late_delete_for_the_old_parent_spares_the_child_of_the_new_one() {
    let cluster = Cluster::shared().await;
    let (proxy, mut host) = proxied_host(&cluster).await;
    let spec = json!({"objects": [holding("child", "1"), holding("other", "1")]});
    let old = ready_echo(&cluster, "parent", spec.clone()).await;
    let late = proxy.on(Match::writes().method("DELETE").times(1), Fault::HoldBefore);
    old.patch(json!({"spec": one_child("other", "1")})).await;
    late.sprung().await;
    host.kill().await;

    let parent = make_again(&cluster, &echo("parent", spec)).await;
    host.restart().await;
    is_served(&cluster, &parent).await;
    lands_too_late(late).await;
    is_served(&cluster, &parent).await;
}
