//! The write modes other than `apply` and `replace`, and the order of writes.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn a_patch_sets_and_removes_fields_of_a_foreign_object_and_never_owns_it() {
    let (cluster, host) = resyncing().await;
    let patch = note("theirs", "ours").with("/data/doomed", Value::Null).with("/metadata/labels/stale", Value::Null);
    let parent = echo(&cluster, "app", writing("patch", patch)).await;
    unready(&parent, "Progressing", &["ConfigMap/theirs", "no such object"]).await;
    assert_none(note_names(&cluster).await);

    let original = note("theirs", "1").with("/data/doomed", "2").with("/data/other", "3");
    let theirs = cluster.create(original.with("/metadata/labels/stale", "4")).await;
    parent.ready().await;
    assert_eq!(theirs.field("/data").await, json!({"value": "ours", "other": "3"}));
    for pointer in [OWNERS, "/metadata/labels", "/metadata/annotations"] {
        assert_eq!(theirs.field(pointer).await, Value::Null);
    }
    host.stays_quiet(&parent).await;

    converge(&parent, writing("patch", manifest("v1", "ConfigMap", "theirs", json!({"data": {"later": "5"}})))).await;
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_eq!(theirs.field("/data").await, json!({"value": "ours", "other": "3", "later": "5"}));
}

#[tokio::test]
async fn a_patch_of_one_list_item_leaves_the_others_and_is_put_back_when_undone() {
    let (cluster, _host) = serving().await;
    let sidecar = json!({"name": "sidecar", "image": "sidecar:1"});
    let containers = json!([{"name": "app", "image": "app:1"}, sidecar]);
    let theirs = cluster.create(deployment("web").with("/spec/template/spec/containers", containers)).await;
    let patch = manifest("apps/v1", "Deployment", "web", json!({}));
    let patch = patch.with("/spec/template/spec/containers", json!([{"name": "app", "image": "app:2"}]));
    ready_echo(&cluster, "app", writing("patch", patch)).await;
    assert_eq!(theirs.field(IMAGE).await, "app:2");
    theirs.set(IMAGE, "app:3").await;
    assert_eq!(theirs.has(IMAGE, "app:2").await["spec"]["template"]["spec"]["containers"][1]["image"], "sidecar:1");
}

#[tokio::test]
async fn a_patched_child_keeps_its_other_fields_and_stays_a_child() {
    let (cluster, _host) = serving().await;
    let whole = note("a", "1").with("/data/other", "2").with("/data/doomed", "3");
    let parent = ready_echo(&cluster, "app", json!({"objects": [whole]})).await;
    let child = cluster.object("ConfigMap", "a");
    converge(&parent, writing("patch", note("a", "patched").with("/data/doomed", Value::Null))).await;
    assert_eq!(child.field("/data").await, json!({"value": "patched", "other": "2"}));
    converge(&parent, json!({"objects": [whole]})).await;
    assert_eq!(child.field("/data").await, whole["data"]);
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_eq!(child.try_get().await, None);
}

#[tokio::test]
async fn a_plugin_can_patch_its_own_parent() {
    let (cluster, host) = resyncing().await;
    let patch = parent("Echo", "app", json!({"data": "defaulted"}));
    let patch = patch.with("/metadata/labels", json!({"new": "1", "old": null}));
    let parent = cluster.create(parent("Echo", "app", writing("patch", patch)).with("/metadata/labels/old", "1")).await;
    parent.has("/spec/data", "defaulted").await;
    parent.ready().await;
    assert_eq!(parent.field("/metadata/labels").await, json!({"new": "1"}));
    host.stays_quiet(&parent).await;
}

#[tokio::test]
async fn a_status_patch_changes_only_the_given_fields_of_the_status() {
    let (cluster, host) = resyncing().await;
    let theirs = cluster.create(service("theirs")).await;
    let condition = |kind: &str| json!({"type": kind, "status": "True", "reason": "Set", "message": "", "lastTransitionTime": "2030-01-02T03:04:05Z"});
    let before = theirs.patch_status(json!({"conditions": [condition("Theirs")]})).await;
    let patch = service("theirs").with("/spec/selector/app", "ignored");
    let patch = patch.with("/status/conditions", json!([condition("Ours")]));
    let parent = ready_echo(&cluster, "app", writing("patch-status", patch)).await;
    theirs.condition("Ours", "True").await;
    theirs.condition("Theirs", "True").await;
    host.stays_quiet(&parent).await;
    assert_eq!(theirs.field("/spec").await, before["spec"]);
    assert_eq!(host.whole_audit().writes_to("services"), ["patch services/theirs/status"]);
}

#[tokio::test]
async fn ensure_creates_once_and_leaves_whatever_exists() {
    let (cluster, _host) = serving().await;
    let theirs = cluster.create(note("theirs", "1")).await;
    let before = theirs.get().await;
    let children = ["ours", "theirs"].map(|name| json!({"object": note(name, ""), "write": "ensure", "random": VALUE}));
    let parent = ready_echo(&cluster, "app", json!({"children": children})).await;
    let ours = cluster.object("ConfigMap", "ours");
    assert_eq!(text(&ours.field(VALUE).await).len(), 32);
    let edited = ours.set(VALUE, "edited").await;
    converge(&parent, json!({"children": children, "data": "another pass"})).await;
    assert_eq!((ours.get().await, theirs.get().await), (edited.clone(), before));

    ours.delete().await;
    ours.recreated(text(&edited["metadata"]["uid"])).await;
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_eq!(note_names(&cluster).await, ["theirs"]);
}

#[tokio::test]
async fn a_kept_child_is_not_created_changed_or_pruned() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["kept"])})).await;
    let audit = host.audit();
    let children = ["kept", "absent"].map(|name| json!({"object": note(name, "2"), "write": "keep"}));
    converge(&parent, json!({"children": children})).await;
    cluster.object("ConfigMap", "kept").set(VALUE, "edited").await;
    converge(&parent, json!({"children": children, "pruning": "allow-empty"})).await;
    assert_none(audit.writes_to("configmaps"));
}

#[tokio::test]
async fn a_child_to_remove_waits_for_its_turn_and_is_ready_once_it_is_gone() {
    let (cluster, _host) = serving().await;
    let parent =
        ready_echo(&cluster, "app", json!({"children": [{"object": note("old", "1"), "removal": "retain"}]})).await;
    let (old, gate) = (cluster.object("ConfigMap", "old"), note("gate", "1"));
    old.hold().await;
    let children = json!([
        {"object": gate, "readiness": "progressing"},
        after(note("old", "1"), &gate).with("/write", "remove"),
        after(note("new", "1"), &note("old", "1")),
    ]);
    parent.set("/spec", json!({"children": children})).await;
    unready(&parent, "Progressing", &["ConfigMap/old: waits for ConfigMap/gate"]).await;
    assert_alive(&old).await;

    parent.set("/spec/children/0/readiness", "ready").await;
    unready(&parent, "Progressing", &["ConfigMap/old: it is being deleted"]).await;
    assert_eq!(note_names(&cluster).await, ["gate", "old"]);
    old.release().await;
    parent.ready().await;
    assert_eq!(note_names(&cluster).await, ["gate", "new"]);
}

#[tokio::test]
async fn a_child_is_created_and_changed_only_once_what_it_comes_after_is_ready_in_its_new_form() {
    let (cluster, _host) = serving().await;
    let spec = |version: &str| {
        let web = workload("Deployment", "web", 1).with(IMAGE, format!("app:{version}"));
        json!({"objects": [web], "children": [after(note("announcement", version), &web)]})
    };
    let parent = echo(&cluster, "app", json!({})).await;
    let announcement = cluster.object("ConfigMap", "announcement");
    for (version, announced) in [("1", None), ("2", Some(json!("1")))] {
        let hanging = spec(version).with(&format!("/objects/0{IMAGE}"), "app:hang");
        parent.set("/spec", hanging).await;
        unready(&parent, "Progressing", &["ConfigMap/announcement: waits for Deployment/web"]).await;
        assert_eq!(announcement.try_get().await.map(|it| it["data"]["value"].clone()), announced);
        converge(&parent, spec(version)).await;
        assert_eq!(announcement.field(VALUE).await, version);
    }
}

#[tokio::test]
async fn a_chain_of_children_is_written_in_order_and_pruned_in_reverse() {
    let (cluster, host) = serving().await;
    // It is longer than the number of calls after which a plugin counts as not settling.
    let links: Vec<Value> = (0..12).map(|index| note(&format!("link-{index}"), "1")).collect();
    let children: Vec<Value> = links.windows(2).rev().map(|pair| after(pair[1].clone(), &pair[0])).collect();
    let parent = ready_echo(&cluster, "app", json!({"objects": [links[0]], "children": children})).await;
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    let created = links.iter().map(|link| format!("patch configmaps/{}", name_of(link)));
    let deleted = links.iter().rev().map(|link| format!("delete configmaps/{}", name_of(link)));
    assert_eq!(host.whole_audit().writes_to("configmaps"), created.chain(deleted).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_child_is_replaced_although_the_quota_on_its_kind_is_full() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let quota = manifest("v1", "ResourceQuota", "jobs", json!({"spec": {"hard": {"count/jobs.batch": "1"}}}));
    let quota = cluster.apply(quota).await;
    quota.has("/status/used/count~1jobs.batch", "0").await;
    let parent = cluster.apply(parent("Echo", "full", writing("replace", job("once")))).await;
    parent.ready().await;
    quota.has("/status/used/count~1jobs.batch", "1").await;
    parent.set("/spec", writing("replace", job("once").with(IMAGE, "app:2"))).await;
    cluster.object("Job", "once").has(IMAGE, "app:2").await;
}
