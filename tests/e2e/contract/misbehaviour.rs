//! A plugin that goes wrong fails only the parent that it was called for, and changes no child.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

/// Each case is what to add to a good spec, the reason that the parent then gives, and a part of its message.
async fn assert_contained(cases: Vec<(Value, &str, &str)>) {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").flag("--call-timeout", "1s").start().await;
    let bystander = ready_echo(&cluster, "bystander", json!({"objects": notes(&["calm"])})).await;
    each(cases.into_iter().enumerate(), async |(index, (bad, reason, cause))| {
        let [name, changed, dropped, added] = ["app", "changed", "dropped", "added"].map(|it| format!("{it}-{index}"));
        let parent = ready_echo(&cluster, &name, json!({"objects": notes(&[&changed, &dropped])})).await;
        let (audit, objects) = (host.audit(), json!([note(&changed, "2"), note(&added, "2")]));
        parent.set("/spec", bad.with("/objects", objects.clone())).await;
        assert_contains(parent.condition_because("Stalled", "True", reason).await, &[cause]);
        assert_eq!(parent.events_because(reason).await[0]["type"], "Warning");
        converge(&bystander, json!({"objects": notes(&["calm"]), "data": index})).await;
        let is_ours = |write: &String| write.ends_with(&format!("-{index}")) || write.contains(&format!("/{name}-"));
        assert_none(audit.writes_to("configmaps").into_iter().filter(is_ours).collect());

        converge(&parent, json!({"objects": objects})).await;
        assert_eq!(cluster.object("ConfigMap", &dropped).try_get().await, None);
    })
    .await;
}

#[tokio::test]
async fn a_plugin_that_is_stopped_or_fails_hurts_only_that_parent() {
    let cases = [
        (json!({"loop": true}), "PluginTimedOut", "time limit"),
        (json!({"trap": true}), "PluginTrapped", "trap"),
        (json!({"panic": "out of biscuits"}), "PluginTrapped", "out of biscuits"),
        (json!({"exhaustMemory": true}), "PluginOutOfMemory", "128 MiB"),
        (json!({"floodLog": {"count": 1_000_000}}), "PluginLogTooLarge", "256 KiB"),
        (json!({"hugeOutput": 17 << 20}), "PluginOutputTooLarge", "16 MiB"),
        (json!({"manyChildren": {"count": 5001, "size": 1}}), "AnswerTooLarge", "5000"),
        (json!({"fail": {"message": "no such tier"}}), "Scripted", "no such tier"),
        (json!({"fail": {"reason": "not a word"}}), "PluginFailed", "asks for a failure"),
        (json!({"fail": {"message": "é".repeat(3000), "size": 1 << 20}}), "Scripted", "ééé"),
    ];
    assert_contained(cases.map(|(how, reason, cause)| (json!({"misbehave": how}), reason, cause)).into()).await;
}

#[tokio::test]
async fn a_malformed_answer_is_refused_whole_and_hurts_only_that_parent() {
    let children = |children: Value| json!({"children": children});
    let child = |object: Value| children(json!([{"object": object}]));
    let (a, b) = (note("a", "1"), note("b", "1"));
    let versions = [autoscaler("v1", "a"), autoscaler("v2", "a")].map(|object| json!({"object": object}));
    let forged = a.clone().with("/metadata/labels", json!({"pintle.dev/owner": "somebody"}));
    let nameless = a.clone().with("/metadata", json!({"generateName": "a-"}));
    assert_contained(vec![
        (json!({"misbehave": {"badJson": "child"}}), "InvalidJson", "children[2]"),
        (json!({"misbehave": {"badJson": "status"}}), "InvalidJson", "status"),
        (children(json!([{"raw": "[]"}])), "InvalidJson", "must be an object"),
        (children(json!([{"object": a}, {"object": a}])), "DuplicateChild", "ConfigMap/a"),
        (children(json!(versions)), "DuplicateChild", "HorizontalPodAutoscaler/a"),
        (children(json!([after(a.clone(), &b), after(b.clone(), &a)])), "DependencyCycle", "ConfigMap/b"),
        (children(json!([after(a.clone(), &b)])), "InvalidAnswer", "not listed"),
        (child(forged), "ForgedMarks", "pintle.dev/owner"),
        (child(nameless), "InvalidAnswer", "generateName"),
        (child(note("../secrets/a", "1")), "InvalidAnswer", "name"),
        (children(json!([{"object": a, "generate": [{"key": "k"}]}])), "InvalidAnswer", "only for a Secret"),
        (json!({"extra": {"unheardOf": true}}), "InvalidAnswer", "unheardOf"),
        (json!({"conditions": [{"type": "not a type"}]}), "InvalidAnswer", "not a type"),
    ])
    .await;
}

#[tokio::test]
async fn a_plugin_that_never_settles_is_reported_slowed_down_and_prunes_nothing() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["dropped"])})).await;
    let (audit, restless) = (host.audit(), cluster.object("ConfigMap", "app-restless"));
    parent.set("/spec", json!({"misbehave": {"neverSettle": "child"}})).await;
    unready(&parent, "NotSettling", &["children"]).await;
    ready_echo(&cluster, "bystander", json!({})).await;
    restless.stays("at a low count", |it| text(&it["data"]["value"]).parse::<u32>().unwrap() <= 60).await;
    assert_none(deletions(&audit));
}

#[tokio::test]
async fn a_status_that_never_settles_is_reported_and_slowed_down() {
    let (cluster, _host) = serving().await;
    let parent = echo(&cluster, "app", json!({"misbehave": {"neverSettle": "status"}})).await;
    unready(&parent, "NotSettling", &["status"]).await;
    parent.stays("at a low count", |it| it["status"]["count"].as_u64() <= Some(60)).await;
}
