//! When children that are no longer listed go, and when they stay.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn an_empty_answer_prunes_only_with_allow_empty() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a", "b", "c"])})).await;
    parent.set("/spec", json!({})).await;
    unready(&parent, "EmptyAnswer", &["3", "allow-empty"]).await;
    assert_eq!(note_names(&cluster).await, ["a", "b", "c"]);

    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_none(note_names(&cluster).await);
}

#[tokio::test]
async fn held_pruning_spares_unlisted_children_but_not_one_to_remove() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a", "b", "c"])})).await;
    converge(&parent, json!({"pruning": "hold", "children": [{"object": note("c", "1"), "write": "remove"}]})).await;
    assert_eq!(note_names(&cluster).await, ["a", "b"]);
    converge(&parent, json!({"objects": notes(&["a"])})).await;
    assert_eq!(note_names(&cluster).await, ["a"]);
}

#[tokio::test]
async fn nothing_is_pruned_while_a_required_child_is_not_written() {
    let (cluster, _host) = serving().await;
    cluster.create(note("taken", "theirs")).await;
    let slow = json!({"object": note("slow", "1"), "readiness": "progressing"});
    let cases = [
        ("conflict", json!([{"object": note("taken", "1")}]), "ChildConflict"),
        ("unserved", json!([{"object": widget("nowhere.example", "a", json!({}))}]), "ChildRetrying"),
        ("waiting", json!([slow, {"object": note("next", "1"), "after": [target(&slow["object"])]}]), "Progressing"),
        ("patch", json!([{"object": note("absent", "1"), "write": "patch"}]), "Progressing"),
    ];
    each(cases, async |(name, children, reason)| {
        let parent = ready_echo(&cluster, name, json!({"objects": notes(&[name])})).await;
        parent.set("/spec", json!({"children": children})).await;
        unready(&parent, reason, &[]).await;
        assert_alive(&cluster.object("ConfigMap", name)).await;
    })
    .await;
}

#[tokio::test]
async fn a_best_effort_child_that_fails_is_reported_but_holds_back_neither_pruning_nor_readiness() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["old"])})).await;
    let optional = [note("Not_A_Name", "1"), widget("nowhere.example", "monitor", json!({}))];
    let children = optional.map(|object| json!({"object": object, "bestEffort": true}));
    parent.set("/spec", json!({"objects": notes(&["new"]), "children": children})).await;
    parent.condition_saying("Ready", "True", &["ConfigMap/Not_A_Name", "Widget/monitor", "install its CRD"]).await;
    assert_eq!(note_names(&cluster).await, ["new"]);
    assert_eq!(parent.events_because("ChildInvalid").await[0]["type"], "Warning");
}

#[tokio::test]
async fn a_child_that_was_dropped_while_the_host_was_down_is_pruned() {
    let (cluster, mut host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [note("a", "1"), role("reader")]})).await;
    host.kill().await;
    parent.set("/spec", json!({"objects": notes(&["a"])})).await;
    host.restart().await;
    cluster.object("Role", "reader").gone().await;
}

#[tokio::test]
async fn a_pruned_job_takes_its_pods_along() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [job("once")]})).await;
    let pod = live(&cluster, &cluster.list("Pod").await[0]);
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    pod.gone().await;
}

#[tokio::test]
async fn a_childs_pods_outlive_it_only_as_far_as_it_asks() {
    let (cluster, _host) = serving().await;
    let cases = [("never", false, false), ("on-replace", true, false), ("always", true, true)];
    each(cases, async |(orphaning, outlives_replacement, outlives_pruning)| {
        let set = workload("StatefulSet", orphaning, 1);
        let spec = |policy: &str| {
            let set = set.clone().with("/spec/podManagementPolicy", policy);
            json!({"children": [{"object": set, "write": "replace", "orphanDependents": orphaning}]})
        };
        let parent = ready_echo(&cluster, orphaning, spec("OrderedReady")).await;
        let pod = cluster.object("Pod", &format!("{orphaning}-0"));
        let uid = pod.uid().await;
        converge(&parent, spec("Parallel")).await;
        pod.has("/metadata/ownerReferences/0/uid", live(&cluster, &set).uid().await).await;
        assert_eq!(pod.uid().await == uid, outlives_replacement, "for {orphaning}");

        converge(&parent, json!({"pruning": "allow-empty"})).await;
        live(&cluster, &set).gone().await;
        if outlives_pruning { pod.stays_alive().await } else { pod.gone().await }
    })
    .await;
}
