//! The parts of an answer that are about the parent: status, conditions, events and wake-ups.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn the_status_follows_the_answer_down_to_nothing_and_spares_the_fields_of_others() {
    let (cluster, host) = resyncing().await;
    let parent = ready_echo(&cluster, "app", json!({"status": {"map": {"a": 1}, "list": [1], "word": "x"}})).await;
    parent.patch_status(json!({"theirs": true})).await;
    converge(&parent, json!({"status": {"map": {}, "list": [], "word": null}})).await;
    assert_eq!(keys(&parent.field("/status").await), ["conditions", "list", "observedGeneration", "theirs"]);
    host.stays_quiet(&parent).await;
    converge(&parent, json!({})).await;
    assert_eq!(keys(&parent.field("/status").await), ["conditions", "observedGeneration", "theirs"]);
}

#[tokio::test]
async fn an_edited_status_is_put_right() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"status": {"word": "ours"}})).await;
    parent.patch_status(json!({"word": "theirs", "conditions": []})).await;
    parent.has("/status/word", "ours").await;
    cluster.kubectl(&["wait", "--for=condition=Ready", "echo/app"]).succeeds().await;
}

#[tokio::test]
async fn a_plugin_that_sets_ready_owns_the_conditions_but_for_its_own_failure() {
    let (cluster, _host) = serving().await;
    let spec = json!({"conditions": [{"type": "Ready", "status": true, "reason": "Mine"}], "status": {"word": "kept"}});
    let parent = ready_echo(&cluster, "app", spec.clone()).await;
    let types = async || -> Value {
        items(&parent.field("/status/conditions").await).iter().map(|it| it["type"].clone()).collect()
    };
    assert_eq!(types().await, json!(["Ready"]));

    parent.set("/spec/misbehave", json!({"fail": {}})).await;
    parent.condition_because("Stalled", "True", "Scripted").await;
    assert_eq!((types().await, parent.field("/status/word").await), (json!(["Ready", "Stalled"]), json!("kept")));
    converge(&parent, spec).await;
    assert_eq!(types().await, json!(["Ready"]));
}

#[tokio::test]
async fn a_plugins_ready_outlasts_its_failure_also_if_its_conditions_look_like_the_hosts() {
    let (cluster, _host) = serving().await;
    let conditions = [("Ready", true), ("Reconciling", false), ("Stalled", false)];
    let conditions = conditions.map(|(type_, status)| json!({"type": type_, "status": status, "reason": "Fine"}));
    let parent = ready_echo(&cluster, "app", json!({})).await;
    converge(&parent, json!({"conditions": conditions})).await;
    parent.set("/spec/misbehave", json!({"fail": {}})).await;
    parent.condition_because("Stalled", "True", "Scripted").await;
    assert_eq!(condition(&parent.get().await, "Ready")["status"], "True");
}

#[tokio::test]
async fn a_plugins_event_is_recorded_once_for_each_change_and_not_on_a_resync_or_restart() {
    let (cluster, mut host) = resyncing().await;
    let events = json!([{"reason": "Greeted", "message": "hello"}, {"warning": true, "reason": "Warned"}]);
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"]), "events": events})).await;
    let greeting = parent.events_because("Greeted").await.remove(0);
    assert_eq!((text(&greeting["type"]), text(&greeting["message"])), ("Normal", "hello"));
    assert_eq!(greeting["involvedObject"]["uid"], parent.uid().await);
    assert_eq!(parent.events_because("Warned").await[0]["type"], "Warning");
    host.restart().await;
    host.passes(&parent, 2).await;
    assert_eq!(parent.events().await.len(), 2);

    parent.set("/spec/objects/0/data/value", "2").await;
    parent.ready().await;
    assert_eq!(parent.events().await.len(), 4);
}

#[tokio::test]
async fn a_plugin_is_called_at_the_time_that_it_asks_for_also_after_a_restart() {
    let (cluster, mut host) = serving().await;
    let time = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(4)).round(jiff::Unit::Second).unwrap();
    echo(&cluster, "app", json!({"children": [{"object": note("late", "1"), "notBefore": time.to_string()}]})).await;
    host.restart().await;
    let late = cluster.object("ConfigMap", "late").exists().await;
    assert!(text(&late["metadata"]["creationTimestamp"]).parse::<jiff::Timestamp>().unwrap() >= time);
}

#[tokio::test]
async fn regular_wake_ups_cost_no_write() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"]), "wakeAfter": "300ms"})).await;
    host.stays_quiet(&parent).await;
}

#[tokio::test]
async fn a_transient_failure_is_retried_and_a_permanent_one_waits_for_a_change() {
    let (cluster, host) = serving().await;
    let failing = |transient: bool| json!({"misbehave": {"fail": {"transient": transient, "reason": "Nope"}}});
    let permanent = echo(&cluster, "permanent", failing(false)).await;
    permanent.condition_because("Stalled", "True", "Nope").await;
    let transient = echo(&cluster, "transient", failing(true)).await;
    transient.condition_because("Reconciling", "True", "Nope").await;
    host.passes(&transient, 3).await;
    let passes = host.pass_count(&permanent);
    host.passes(&transient, 4).await;
    assert_eq!(host.pass_count(&permanent), passes);
    assert_eq!(transient.events_because("Nope").await.len(), 1);
}
