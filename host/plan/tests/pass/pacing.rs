//! Back-off, fights, and plugins that do not settle, on a clock that the tests move.

use std::time::Duration;

use pintle_plan::Key;
use pintle_plan::call::{CallError, CallResult, FaultKind};
use pintle_plan::contract::{Answer, Child, ChildState, Desired, Failure, Pruning, WriteMode};
use pintle_plan::offline::{Cascade, Cluster, Fault};
use pintle_plan::report::Standing;
use pintle_plan::request::Refusal;
use serde_json::{Value, json};

use crate::rig::{HOME, Rig, config, config_key, failure, listing, parent_key, secret, states};

/// The waits, in milliseconds, before each of the next passes.
fn waits<const N: usize>(rig: &mut Rig) -> [u128; N] {
    [(); N].map(|()| {
        rig.settle();
        rig.wake().as_millis()
    })
}

/// Has the plugin answer by how often it was called.
fn count_calls(rig: &Rig, answer: impl Fn(&str) -> Desired + 'static) {
    let mut calls = 0;
    rig.script(move |_| {
        calls += 1;
        Ok(Answer::Desired(answer(&calls.to_string())))
    });
}

#[test]
fn a_refused_write_is_tried_again_ever_more_slowly() {
    for (code, state, expected) in [
        (503, ChildState::Retrying, [500, 1000, 2000, 4000, 8000, 16_000, 20_000, 20_000]),
        (422, ChildState::Invalid, [5000, 10_000, 20_000, 40_000, 80_000, 160_000, 300_000, 300_000]),
    ] {
        let mut rig = Rig::new();
        rig.disturb("ConfigMap", Fault::Refuse(Refusal::new(code, "", "no")));
        assert_eq!(states(&rig.reconcile(listing([config("a", "1")]))), [state]);
        assert_eq!(waits(&mut rig), expected);
        assert_eq!(rig.child_writes().len(), expected.len());
        rig.cluster.disturb(|_| None);
        assert_eq!((rig.settle().standing, rig.driver.next_wake()), (Standing::Ready, None));
    }
}

#[test]
fn a_write_is_not_tried_again_before_the_server_has_asked() {
    let mut rig = Rig::new();
    let asked = std::time::Duration::from_secs(90);
    rig.disturb("ConfigMap", Fault::Refuse(Refusal { retry_after: Some(asked), ..Refusal::new(429, "", "busy") }));
    rig.reconcile(listing([config("a", "1")]));
    assert_eq!(rig.wake(), asked);
}

#[test]
fn a_changed_child_or_a_request_by_annotation_ends_the_wait() {
    let mut rig = Rig::new();
    rig.disturb("ConfigMap", Fault::Refuse(Refusal::new(422, "", "no")));
    let mut tries = |value: &str, token: &str| {
        rig.set_metadata(&parent_key(), json!({"annotations": {"pintle.dev/reconcile-at": token}}));
        rig.reconcile(listing([config("a", value)]));
        rig.child_writes().len()
    };
    assert_eq!([tries("1", "a"), tries("1", "a"), tries("2", "a"), tries("2", "b")], [1, 0, 1, 1]);
}

#[test]
fn only_a_transient_failure_is_retried_and_ever_more_slowly() {
    let mut rig = Rig::new();
    rig.answer(failure(false));
    assert_eq!((rig.settle().standing, rig.driver.next_wake()), (Standing::Stalled, None));
    rig.answer(failure(true));
    let waits: [_; 8] = waits(&mut rig);
    assert!(waits.is_sorted() && waits[0] <= 2000 && waits[7] == 60_000, "{waits:?}");
}

#[test]
fn a_plugin_is_woken_when_it_asks_but_never_without_pause() {
    for (wanted, expected) in [(90_000, 90_000), (0, 1000)] {
        let mut rig = Rig::new();
        rig.reconcile(Desired { wake_at: Some(rig.cluster.now() + wanted), ..Desired::default() });
        assert_eq!(rig.wake().as_millis(), expected);
    }
}

#[test]
fn a_fight_is_slowed_down_and_reported_until_it_ends() {
    let edit: fn(&Cluster) =
        |cluster| drop(cluster.edit(&config_key("a"), "script", &json!({"data": {"value": "theirs"}})));
    let delete: fn(&Cluster) = |cluster| drop(cluster.delete(&config_key("a"), Cascade::Background));
    for (undo, words) in [(edit, r#""script" keeps changing data.value"#), (delete, "keeps being deleted")] {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("a", "ours")]));
        for _ in 0..120 {
            undo(&rig.cluster);
            rig.cluster.advance(Duration::from_millis(500));
            rig.settle();
        }
        let (applies, report) = (rig.child_writes().len(), rig.settle());
        assert!((6..=20).contains(&applies) && report.message.contains(words), "{applies}: {report:?}");
        waits::<2>(&mut rig);
        assert_eq!(rig.settle().standing, Standing::Ready);
        assert_eq!(rig.cluster.get(&config_key("a")).unwrap().value()["data"]["value"], "ours");
    }
}

/// Has somebody send `patch` twice a second for a minute, and then stop.
#[track_caller]
fn assert_slowed_down(rig: &mut Rig, key: &Key, patch: &Value) {
    rig.writes();
    for _ in 0..120 {
        rig.cluster.edit(key, "script", patch).unwrap();
        rig.cluster.advance(Duration::from_millis(500));
        rig.settle();
    }
    rig.cluster.edit(key, "script", patch).unwrap();
    let (report, writes) = (rig.settle(), rig.child_writes());
    assert!(
        (6..=25).contains(&writes.len()) && report.message.contains("slowed down"),
        "{patch}: {writes:?} {report:?}"
    );
    while rig.settle().standing != Standing::Ready {
        assert!(rig.wake().as_secs() <= 20);
    }
    assert_eq!(rig.driver.children(&parent_key()).len(), 1);
}

#[test]
fn a_fight_over_a_secrets_value_is_slowed_down() {
    let mut rig = Rig::new();
    rig.reconcile(listing([secret("ours")]));
    assert_slowed_down(&mut rig, &Key::new("", "Secret", HOME, "key"), &json!({"stringData": {"value": "theirs"}}));
}

#[test]
fn a_fight_over_the_marks_or_the_owner_reference_is_slowed_down_in_every_mode() {
    let listed = |write| listing([Child { write, ..config("a", "1") }]);
    let unlisted = Desired { pruning: Pruning::Hold, ..Desired::default() };
    let answers = [listed(WriteMode::Apply), listed(WriteMode::Ensure), listed(WriteMode::Keep), unlisted];
    let cases = answers.iter().flat_map(|answer| [(answer, "labels"), (answer, "ownerReferences")]);
    for (answer, field) in cases.chain([(&answers[0], "annotations")]) {
        let mut rig = Rig::new();
        rig.reconcile(listed(WriteMode::Apply));
        rig.reconcile(answer.clone());
        assert_slowed_down(&mut rig, &config_key("a"), &json!({"metadata": {field: null}}));
    }
}

#[test]
fn a_failure_whose_words_keep_changing_is_told_ever_more_rarely() {
    let failures: [fn(u32) -> CallResult; 3] = [
        |call| Ok(Answer::Failed(Failure { reason: "Late".into(), message: call.to_string(), transient: false })),
        |call| Ok(Answer::Failed(Failure { reason: format!("Late{call}"), message: String::new(), transient: true })),
        |call| Err(CallError::Fault { kind: FaultKind::Trap, message: call.to_string() }),
    ];
    for fail in failures {
        let (mut rig, mut calls, mut waited) = (Rig::new(), 0, Duration::ZERO);
        rig.script(move |_| {
            calls += 1;
            fail(calls)
        });
        while waited.as_secs() < 3600 {
            assert!(rig.settle().failed);
            waited += rig.wake();
        }
        let writes = rig.writes();
        assert!(writes.len() <= 40, "{writes:?}");
        rig.settle();
        rig.answer(failure(false));
        rig.cluster.edit(&parent_key(), "user", &json!({"spec": {"size": 2}})).unwrap();
        assert_eq!(rig.settle().reason, "OutOfStock");
    }
}

#[test]
fn many_edits_of_the_parent_are_no_fight() {
    let mut rig = Rig::new();
    for value in 0..30 {
        let value = value.to_string();
        assert_eq!(rig.reconcile(listing([config("a", &value), secret(&value)])).standing, Standing::Ready);
    }
}

#[test]
fn children_that_differ_on_every_call_are_stopped_and_nothing_is_pruned() {
    let answers: [fn(&str) -> Desired; 2] = [|call| listing([config("a", call)]), |call| listing([config(call, "1")])];
    for answer in answers {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("old", "1")]));
        rig.writes();
        count_calls(&rig, answer);
        let (report, writes) = (rig.settle(), rig.child_writes());
        assert!(report.reason == "NotSettling" && report.message.contains("children"), "{report:?}");
        assert!(writes.len() == 9 && writes.iter().all(|write| write.starts_with("apply")), "{writes:?}");
        assert_eq!(waits(&mut rig), [1000, 2000, 4000]);
        assert_eq!(rig.reconcile(listing([config("new", "1")])).standing, Standing::Ready);
        assert_eq!(rig.config_names(), ["new"]);
    }
}

#[test]
fn a_status_that_differs_on_every_call_is_stopped() {
    let mut rig = Rig::new();
    count_calls(&rig, |call| Desired { status: Some(json!({"call": call}).to_string()), ..Desired::default() });
    let report = rig.settle();
    assert!(report.reason == "NotSettling" && report.message.contains("status"), "{report:?}");
    assert_eq!(rig.condition("Stalled")["reason"], "NotSettling");
    assert_eq!(rig.writes().iter().filter(|write| *write == "apply-status Shop/shop").count(), 9);
    assert_eq!(waits(&mut rig), [1000, 2000, 4000]);
}

#[test]
fn a_plugin_may_take_a_few_steps_through_its_status() {
    let mut rig = Rig::new();
    rig.script(|call| {
        let parent: Value = serde_json::from_str(&call.observed.parent).unwrap();
        let step = parent["status"]["step"].as_u64().map_or(1, |step| (step + 1).min(6));
        Ok(Answer::Desired(Desired { status: Some(json!({"step": step}).to_string()), ..Desired::default() }))
    });
    assert_eq!((rig.settle().standing, &rig.parent().value()["status"]["step"]), (Standing::Ready, &json!(6)));
}
