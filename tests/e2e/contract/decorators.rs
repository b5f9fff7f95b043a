//! A decorator gives children to an object whose status is not its own.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

const SELECTED: &str = "test.pintle.dev/echo";

fn account(name: &str, spec: &Value) -> Value {
    let metadata = json!({"labels": {SELECTED: "yes"}, "annotations": {"test.pintle.dev/spec": spec.to_string()}});
    manifest("v1", "ServiceAccount", name, json!({"metadata": metadata}))
}

#[tokio::test]
async fn a_decorator_serves_only_what_it_selects_and_is_then_quiet() {
    let (cluster, host) = resyncing().await;
    let unlabelled = account("unlabelled", &json!({"objects": notes(&["b"])})).with("/metadata/labels", json!({}));
    let unlabelled = cluster.create(unlabelled).await;
    let selected = cluster.create(account("selected", &json!({"objects": notes(&["a"])}))).await;
    cluster.object("ConfigMap", "a").has("/metadata/ownerReferences/0/uid", selected.uid().await).await;
    host.stays_quiet(&selected).await;
    assert_eq!(host.whole_audit().writes_to("serviceaccounts"), ["patch serviceaccounts/selected"]);
    assert_eq!(note_names(&cluster).await, ["a"]);

    unlabelled.label(SELECTED, "").await;
    cluster.object("ConfigMap", "b").exists().await;
}

#[tokio::test]
async fn a_deselected_parent_is_finalized_and_left_as_it_was_also_if_the_host_was_down() {
    let (cluster, mut host) = serving().await;
    let parent = cluster.create(account("app", &json!({"objects": notes(&["a"])}))).await;
    let child = cluster.object("ConfigMap", "a");
    for is_host_down in [false, true] {
        parent.label(SELECTED, "yes").await;
        child.exists().await;
        if is_host_down {
            host.stop().await;
        }
        parent.label(SELECTED, Value::Null).await;
        if is_host_down {
            host.restart().await;
        }
        let released = parent.has(FINALIZERS, Value::Null).await;
        assert_eq!(keys(&released["metadata"]["annotations"]), ["test.pintle.dev/spec"]);
        assert_eq!(child.try_get().await, None);
        host.says(&["finalize: deselected"]).await;
    }
}

#[tokio::test]
async fn a_decorator_reports_trouble_through_events() {
    let (cluster, _host) = serving().await;
    cluster.create(note("taken", "theirs")).await;
    let cases = [
        ("conflict", json!({"objects": notes(&["taken"])}), "ChildConflict", "ConfigMap/taken"),
        ("failure", json!({"misbehave": {"fail": {"message": "no such tier"}}}), "Scripted", "no such tier"),
        ("status", json!({"status": {"mine": true}}), "InvalidAnswer", "decorator"),
    ];
    each(cases, async |(name, spec, reason, cause)| {
        let parent = cluster.create(account(name, &spec)).await;
        assert_contains(&parent.events_because(reason).await[0], &["Warning", cause]);
    })
    .await;
}
