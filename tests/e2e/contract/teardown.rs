//! What becomes of the children of a parent that is deleted.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

const FINALIZER: &str = "pintle.dev/echo";

#[tokio::test]
async fn a_parent_has_the_finalizer_only_while_it_needs_one_and_gets_it_before_the_child() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    assert_eq!(parent.field(FINALIZERS).await, Value::Null);
    let audit = host.audit();
    let unowned = json!({"object": note("b", "1"), "removal": "delete-after-finalize"});
    converge(&parent, json!({"objects": notes(&["a"]), "children": [unowned]})).await;
    assert_eq!(audit.writes()[..2], ["patch echoes/app", "patch configmaps/b"]);
    assert_eq!(parent.field(FINALIZERS).await, json!([FINALIZER]));
    assert_eq!(cluster.object("ConfigMap", "b").field(OWNERS).await, Value::Null);
    converge(&parent, json!({"objects": notes(&["a"])})).await;
    parent.has(FINALIZERS, Value::Null).await;
}

#[tokio::test]
async fn each_way_to_cascade_keeps_its_meaning() {
    let (cluster, _host) = serving().await;
    let removals = [("Echo", "delete"), ("Echo", "delete-after-finalize"), ("FinalEcho", "delete")];
    let cascades = [Cascade::Background, Cascade::Foreground, Cascade::Orphan];
    let cases = cascades.into_iter().flat_map(|cascade| removals.map(|(kind, removal)| (cascade, kind, removal)));
    each(cases, async |(cascade, kind, removal)| {
        let name = format!("{cascade:?}-{kind}-{removal}").to_lowercase();
        let parent =
            ready(&cluster, kind, &name, json!({"children": [{"object": note(&name, "1"), "removal": removal}]})).await;
        let child = cluster.object("ConfigMap", &name);
        parent.delete_with(cascade).await;
        parent.gone().await;
        if matches!(cascade, Cascade::Orphan) {
            child.stays("orphaned", |child| child["metadata"]["ownerReferences"].is_null()).await;
        } else {
            child.gone().await;
        }
    })
    .await;
}

#[tokio::test]
async fn children_that_a_foreground_deletion_has_removed_are_not_made_again() {
    let (cluster, mut host) = resyncing().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a", "b", "held"])})).await;
    let (held, audit) = (cluster.object("ConfigMap", "held"), host.audit());
    held.hold().await;
    parent.delete_with(Cascade::Foreground).await;
    cluster.object("ConfigMap", "a").gone().await;
    cluster.object("ConfigMap", "b").gone().await;
    host.restart().await;
    parent.stays("terminating", |parent| parent["metadata"]["deletionTimestamp"].is_string()).await;
    held.release().await;
    parent.gone().await;
    assert_none(note_names(&cluster).await);
    assert_none(audit.writes_to("configmaps"));
}

#[tokio::test]
async fn children_are_deleted_in_reverse_order_and_the_parent_says_what_it_waits_for() {
    let (cluster, _host) = serving().await;
    let database = note("database", "1");
    let parent = ready(
        &cluster,
        "FinalEcho",
        "app",
        json!({"objects": [database], "children": [after(note("client", "1"), &database)]}),
    )
    .await;
    let client = cluster.object("ConfigMap", "client");
    client.hold().await;
    parent.hold().await;
    parent.delete().await;
    unready(&parent, "Deleting", &["ConfigMap/client"]).await;
    assert_alive(&live(&cluster, &database)).await;
    client.release().await;
    parent.has(FINALIZERS, json!(["test.pintle.dev/hold"])).await;
    assert_none(note_names(&cluster).await);
}

#[tokio::test]
async fn finalize_holds_the_parent_until_its_last_job_is_done() {
    let (cluster, host) = serving().await;
    cluster.hang_pods().await;
    each([Cascade::Background, Cascade::Foreground], async |cascade| {
        let name = format!("{cascade:?}").to_lowercase();
        let (data, backup) = (note(&name, "1"), job(&name));
        let finalize = json!({"objects": [backup], "until": [target(&backup)], "keepRest": false});
        let spec = json!({"children": [{"object": data, "removal": "delete-after-finalize"}], "finalize": finalize});
        let parent = ready(&cluster, "FinalEcho", &name, spec).await;
        parent.delete_with(cascade).await;
        unready(&parent, "Finalizing", &[&format!("Job/{name}")]).await;
        parent.has(FINALIZERS, json!([FINALIZER])).await;
        assert_alive(&live(&cluster, &data)).await;
    })
    .await;
    cluster.recover_pods().await;
    for name in ["background", "foreground"] {
        cluster.object("FinalEcho", name).gone().await;
    }
    assert_none([note_names(&cluster).await, cluster.names("Job").await].concat());
    assert_eq!(host.whole_audit().writes_to("jobs").iter().filter(|write| write.starts_with("patch")).count(), 2);
    host.says(&["finalize: deleted"]).await;
}

#[tokio::test]
async fn a_finalize_that_fails_or_never_ends_holds_the_parent_until_it_is_fixed_or_skipped() {
    let (cluster, _host) = serving().await;
    let cases = [
        ("fixed", json!({"misbehave": {"fail": {}}}), "Scripted", "pintle.dev/skip-finalize"),
        ("trapping", json!({"misbehave": {"trap": true}}), "PluginTrapped", "pintle.dev/skip-finalize"),
        ("pending", json!({"hold": true}), "Finalizing", "finalize"),
    ];
    each(cases, async |(name, finalize, reason, advice)| {
        let parent = ready(&cluster, "FinalEcho", name, json!({"objects": notes(&[name]), "finalize": finalize})).await;
        let child = cluster.object("ConfigMap", name);
        parent.delete().await;
        unready(&parent, reason, &[advice]).await;
        assert_alive(&child).await;
        match name {
            "fixed" => drop(parent.set("/spec/finalize", json!({})).await),
            _ => parent.annotate("pintle.dev/skip-finalize", "true").await,
        }
        parent.gone().await;
        assert_eq!(child.try_get().await, None);
    })
    .await;
}

#[tokio::test]
async fn a_parent_that_was_deleted_while_the_host_was_down_is_finalized() {
    let (cluster, mut host) = serving().await;
    let receipt = json!({"object": note("receipt", "1"), "removal": "retain"});
    let finalize = json!({"children": [receipt], "until": [target(&receipt["object"])]});
    let parent = ready(&cluster, "FinalEcho", "app", json!({"objects": notes(&["a"]), "finalize": finalize})).await;
    host.kill().await;
    parent.delete().await;
    host.restart().await;
    parent.gone().await;
    assert_eq!(note_names(&cluster).await, ["receipt"]);
}

#[tokio::test]
async fn a_retained_child_outlives_its_parent_and_goes_back_to_one_of_the_same_name() {
    let (cluster, _host) = serving().await;
    let key = json!({"object": secret("key", json!({})), "generate": [{"key": "value"}]});
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a", "b"]), "children": [key]})).await;
    let spec = json!({"objects": notes(&["b"]), "children": [key, {"object": note("a", "1"), "removal": "retain"}]});
    converge(&parent, spec.clone()).await;
    let (a, key) = (cluster.object("ConfigMap", "a"), cluster.object("Secret", "key"));
    let before = (a.uid().await, key.field(VALUE).await);
    parent.delete_with(Cascade::Foreground).await;
    parent.gone().await;
    assert_eq!(note_names(&cluster).await, ["a"]);

    let successor = ready_echo(&cluster, "app", spec.with("/children/1/object/data/value", "2")).await;
    assert_eq!((a.uid().await, key.field(VALUE).await), before);
    assert_eq!(a.field(VALUE).await, "2");
    converge(&successor, json!({"pruning": "allow-empty", "report": ["children"]})).await;
    assert_eq!(successor.field("/status/children/0/retained").await, true);
}

#[tokio::test]
async fn a_reference_that_somebody_adds_does_not_have_a_retained_child_collected() {
    let (cluster, _host) = serving().await;
    let parent =
        ready_echo(&cluster, "app", json!({"children": [{"object": note("a", "1"), "removal": "retain"}]})).await;
    let reference = target(&parent.get().await).with("/uid", parent.uid().await);
    let child = cluster.apply(manifest("v1", "ConfigMap", "a", json!({})).with(OWNERS, json!([reference]))).await;
    child.has(OWNERS, Value::Null).await;
    parent.delete_with(Cascade::Foreground).await;
    parent.gone().await;
    assert_alive(&child).await;
}
