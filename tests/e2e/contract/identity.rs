//! Which objects are a parent's children, and which are not.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn a_child_that_moves_to_another_version_or_group_stays_the_same_object() {
    let (cluster, host) = resyncing().await;
    let about = json!({"kind": "Pod", "name": "web", "namespace": cluster.namespace()});
    let event = json!({
        "type": "Normal", "reason": "Noted", "action": "Note", "reportingInstance": "one",
        "eventTime": "2030-01-02T03:04:05.000000Z",
    });
    let core = event.clone().with("/involvedObject", about.clone()).with("/reportingComponent", "example.com/test");
    let grouped = event.with("/regarding", about).with("/reportingController", "example.com/test");
    let cases = [
        (autoscaler("v1", "web"), autoscaler("v2", "web").with("/spec/maxReplicas", 4)),
        (manifest("v1", "Event", "noted", core), manifest("events.k8s.io/v1", "Event", "noted", grouped)),
    ];
    each(cases, async |(old, new)| {
        let parent = ready_echo(&cluster, name_of(&old), json!({"objects": [old]})).await;
        let uid = live(&cluster, &old).uid().await;
        for form in [&new, &old] {
            converge(&parent, json!({"objects": [form]})).await;
            assert_eq!(live(&cluster, form).uid().await, uid);
        }
    })
    .await;
    host.stays_quiet(&cluster.object("Echo", "web")).await;
    assert_none(deletions(host.whole_audit()));
}

/// The object as a backup tool puts it back.
fn backed_up(mut object: Value, keeps_managers: bool) -> Value {
    let is_kept = |key: &str| {
        matches!(key, "name" | "labels" | "annotations" | "finalizers") || (keeps_managers && key == "managedFields")
    };
    object["metadata"].as_object_mut().unwrap().retain(|key, _| is_kept(key));
    object.as_object_mut().unwrap().remove("status");
    object
}

async fn assert_restore_is_taken_back(is_host_running: bool) {
    let (cluster, mut host) = serving().await;
    let key = json!({"object": secret("key", json!({})), "generate": [{"key": "value"}]});
    let objects = json!([note("a", "1").with("/data/more", "2"), note("b", "1"), deployment("web")]);
    let parent = ready_echo(&cluster, "app", json!({"objects": objects, "children": [key]})).await;
    let [a, b, web, secret] = [&objects[0], &objects[1], &objects[2], &key["object"]].map(|it| live(&cluster, it));
    let generated = secret.field(VALUE).await;

    host.stop().await;
    let mut backup = Vec::new();
    for object in [&a, &b, &web, &secret, &parent] {
        backup.push(backed_up(object.get().await, is_host_running));
        object.delete().await;
    }
    let audit = host.audit();
    if is_host_running {
        host.restart().await;
    }
    for object in backup {
        cluster.create(object).await;
    }
    if !is_host_running {
        host.restart().await;
    }
    parent.ready().await;
    assert_none(deletions(&audit));
    assert_eq!(note_names(&cluster).await, ["a", "b"]);
    assert_eq!(secret.field(VALUE).await, generated);
    assert_eq!(web.field("/metadata/ownerReferences/0/uid").await, parent.uid().await);

    converge(&parent, json!({"objects": notes(&["a"]), "children": [key]})).await;
    assert_eq!((b.try_get().await, web.try_get().await), (None, None));
    assert_eq!(a.field("/data").await, json!({"value": "1"}));
}

#[tokio::test]
async fn a_parent_that_is_restored_after_its_children_takes_them_back() {
    assert_restore_is_taken_back(true).await;
}

#[tokio::test]
async fn a_parent_that_is_restored_while_the_host_is_down_takes_its_children_back() {
    assert_restore_is_taken_back(false).await;
}

#[tokio::test]
async fn of_two_parents_that_ask_for_one_object_one_owns_it_and_the_other_names_the_owner() {
    let (cluster, mut host) = resyncing().await;
    // Both are there when the host starts, so their passes run side by side.
    host.stop().await;
    for name in ["left", "right"] {
        echo(&cluster, name, json!({"children": [{"object": note("prize", name), "adopt": true}]})).await;
    }
    host.restart().await;
    let prize = cluster.object("ConfigMap", "prize");
    let won = prize.exists().await;
    let winner = cluster.object("Echo", text(&won["data"]["value"]));
    let loser = cluster.object("Echo", if winner.name() == "left" { "right" } else { "left" });
    winner.ready().await;
    unready(&loser, "ChildConflict", &["ConfigMap/prize", &winner.to_string()]).await;
    host.stays_quiet(&loser).await;

    loser.delete().await;
    host.resyncs(&winner, 2).await;
    assert_eq!(prize.get().await, won);
}

#[tokio::test]
async fn somebody_elses_secret_is_not_changed_deleted_or_shown_as_a_child() {
    let (cluster, _host) = serving().await;
    let theirs = cluster.create(secret("theirs", json!({"value": "1"}))).await;
    let before = theirs.get().await;
    let wanted = secret("theirs", json!({"value": "2"}));
    let spec = |write: &str| json!({"children": [{"object": wanted, "write": write}], "report": ["children"]});
    let parent = cluster.create(parent("FinalEcho", "app", spec("keep"))).await;
    for (write, state) in [("apply", "conflict"), ("replace", "conflict"), ("keep", "waiting"), ("remove", "ready")] {
        let generation = parent.set("/spec", spec(write)).await["metadata"]["generation"].clone();
        let child = &parent.has("/status/observedGeneration", generation).await["status"]["children"][0];
        assert_eq!((&child["state"], &child["owned"]), (&json!(state), &json!(false)), "for {write}");
    }
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    parent.delete().await;
    parent.gone().await;
    assert_eq!(theirs.get().await, before);
}

#[tokio::test]
async fn adoption_takes_an_unmarked_object_but_not_one_that_something_else_controls() {
    let (cluster, _host) = serving().await;
    let free = cluster.create(note("free", "theirs").with("/data/more", "theirs")).await;
    let boss = cluster.create(note("boss", "1")).await;
    let reference = target(&note("boss", "1")).with("/uid", boss.uid().await).with("/controller", true);
    let bound = cluster.create(note("bound", "theirs").with(OWNERS, json!([reference]))).await;
    let (uid, before) = (free.uid().await, bound.get().await);

    let children = ["free", "bound"].map(|name| json!({"object": note(name, "ours"), "adopt": true}));
    let parent = echo(&cluster, "app", json!({"children": children})).await;
    unready(&parent, "ChildConflict", &["ConfigMap/bound", "controlled by ConfigMap/boss"]).await;
    assert_eq!((free.field("/data").await, free.uid().await), (json!({"value": "ours", "more": "theirs"}), uid));

    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_eq!((free.try_get().await, bound.get().await), (None, before));
}

#[tokio::test]
async fn a_child_that_loses_one_mark_gets_it_back() {
    let (cluster, mut host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    let child = cluster.object("ConfigMap", "a");
    let before = child.field("/metadata").await;
    let assert_restored = async || {
        for field in ["labels", "annotations", "uid"] {
            child.has(&format!("/metadata/{field}"), before[field].clone()).await;
        }
    };
    child.label("pintle.dev/owner", Value::Null).await;
    assert_restored().await;
    child.annotate("pintle.dev/mark", Value::Null).await;
    assert_restored().await;
    host.stop().await;
    child.label("pintle.dev/owner", Value::Null).await;
    host.restart().await;
    assert_restored().await;

    parent.ready().await;
    assert_eq!(parent.events().await, [Value::Null; 0]);
    assert_eq!(note_names(&cluster).await, ["a"]);
}

#[tokio::test]
async fn a_child_that_loses_every_mark_is_reported_and_not_created_over_and_over() {
    let (cluster, host) = resyncing().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    let child = cluster.object("ConfigMap", "a");
    let bare = child.patch(json!({"metadata": {"labels": null, "annotations": null, "ownerReferences": null}})).await;
    unready(&parent, "ChildConflict", &["ConfigMap/a", "marks"]).await;
    host.stays_quiet(&parent).await;
    assert_eq!(child.get().await, bare);
}

#[tokio::test]
async fn a_host_for_one_namespace_writes_and_reads_in_no_other() {
    let (cluster, _host) = serving().await;
    let far = cluster.another_namespace().await;
    let get = json!({"kind": "ConfigMap", "namespace": far.namespace(), "name": "a"});
    ready_echo(&cluster, "reader", json!({"gets": [get]})).await.has("/status/gets/0/error", "denied").await;
    let child = note("a", "1").with("/metadata/namespace", far.namespace());
    echo(&cluster, "writer", json!({"objects": [child]}))
        .await
        .condition_saying("Ready", "False", &["--namespace"])
        .await;
    assert_none(note_names(&far).await);
}
