//! Conditions, events, and what is kept out of them.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_plan::call::{CallError, CallResult, FaultKind};
use pintle_plan::contract::{Answer, Condition, Desired, Failure, LogLevel};
use pintle_plan::offline::Fault;
use pintle_plan::report::{Report, Standing};
use pintle_plan::request::Refusal;
use serde_json::{Value, json};

use crate::rig::{
    Rig, condition, config, crd, event, failure, job, job_key, listing, object, parent_key, reference, secret,
};

const MINUTE: Duration = Duration::from_secs(60);
const MARKER: &str =
    "correct horse battery staple, and then enough more words to outgrow the length at which a quotation is cut";

fn standard_conditions(rig: &Rig) -> [Value; 3] {
    ["Ready", "Reconciling", "Stalled"].map(|type_| rig.condition(type_)["status"].clone())
}

fn saying(conditions: impl IntoIterator<Item = Condition>) -> Desired {
    Desired { conditions: conditions.into_iter().collect(), ..Desired::default() }
}

#[test]
fn the_conditions_follow_the_children() {
    let mut rig = Rig::new();
    rig.reconcile(listing([job("a")]));
    assert_eq!(standard_conditions(&rig), ["False", "True", "False"]);
    assert_eq!(rig.condition("Ready")["message"], "Job/job: it has not finished yet");
    rig.cluster.make_failed(&job_key(), "out of tries").unwrap();
    rig.settle();
    assert_eq!(standard_conditions(&rig), ["False", "False", "True"]);
    assert_eq!(rig.condition("Stalled")["message"], "Job/job: it failed: out of tries");
    rig.cluster.make_ready(&job_key()).unwrap();
    rig.settle();
    assert_eq!(standard_conditions(&rig), ["True", "False", "False"]);
    assert_eq!(rig.event_reasons(), ["ChildFailed"]);
}

#[test]
fn only_a_new_status_moves_the_time_of_a_condition() {
    let mut rig = Rig::new();
    let seen = [(true, "a"), (true, "a"), (true, "b"), (false, "b")].map(|(status, message)| {
        rig.reconcile(saying([condition("Open", status, message)]));
        rig.cluster.advance(MINUTE);
        (rig.condition("Open")["lastTransitionTime"].clone(), rig.writes().len())
    });
    let at = |minute: u8| json!(format!("2030-01-01T00:0{minute}:00Z"));
    assert_eq!(seen, [(at(0), 1), (at(0), 0), (at(0), 1), (at(3), 1)]);
}

#[test]
fn the_status_names_the_generation_that_it_describes() {
    let mut rig = Rig::new();
    rig.settle();
    rig.cluster.edit(&parent_key(), "user", &json!({"spec": {"size": 2}})).unwrap();
    rig.settle();
    assert_eq!(rig.parent().value()["status"]["observedGeneration"], 2);
    assert_eq!(rig.condition("Ready")["observedGeneration"], 2);
}

#[test]
fn a_plugin_that_sets_ready_owns_the_conditions_but_for_its_own_failure() {
    let mut rig = Rig::new();
    let answer = Desired { children: vec![job("a")], ..saying([condition("Ready", true, "open")]) };
    assert_eq!(rig.reconcile(answer.clone()).standing, Standing::Ready);
    assert_eq!(standard_conditions(&rig), [json!("True"), Value::Null, Value::Null]);
    rig.answer(failure(false));
    rig.settle();
    assert_eq!(standard_conditions(&rig), [json!("True"), Value::Null, json!("True")]);
    rig.reconcile(answer);
    assert_eq!(rig.condition("Stalled"), Value::Null);
}

#[test]
fn a_plugins_conditions_are_not_taken_for_the_hosts_because_they_share_a_reason() {
    let mut rig = Rig::new();
    rig.reconcile(saying(
        [("Ready", true), ("Reconciling", false), ("Stalled", false)]
            .map(|(type_, status)| condition(type_, status, "")),
    ));
    rig.answer(failure(false));
    for _ in 0..2 {
        rig.driver.restart();
        rig.settle();
        assert_eq!(standard_conditions(&rig), ["True", "False", "True"]);
    }
}

#[test]
fn a_failed_call_keeps_the_status_and_the_children_and_says_what_went_wrong() {
    let timeout = Err(CallError::Fault { kind: FaultKind::Timeout, message: "it ran for 1s".into() });
    for (answer, reason) in [(failure(false), "OutOfStock"), (failure(true), "OutOfStock"), (timeout, "PluginTimedOut")]
    {
        let mut rig = Rig::new();
        rig.reconcile(Desired { status: Some(r#"{"url": "a"}"#.into()), ..listing([config("a", "1")]) });
        rig.answer(answer);
        rig.settle();
        assert_eq!(
            (&rig.condition("Ready")["status"], &rig.condition("Ready")["reason"]),
            (&json!("False"), &json!(reason))
        );
        assert_eq!(rig.parent().value()["status"]["url"], "a");
        assert_eq!((rig.config_names(), rig.event_reasons()), (vec!["a".to_owned()], vec![reason.to_owned()]));
    }
}

fn with_only_a_url() -> Rig {
    let schema = json!({"properties": {"spec": {}, "status": {"properties": {"url": {}}}}});
    Rig::with(|manifest| manifest["crds"] = json!([crd(schema)]))
}

#[test]
fn the_host_leaves_out_what_the_crd_does_not_declare() {
    let mut rig = with_only_a_url();
    rig.reconcile(Desired { status: Some(r#"{"url": "a"}"#.into()), ..Desired::default() });
    assert_eq!(rig.parent().value()["status"], json!({"url": "a"}));
}

#[test]
fn a_status_that_does_not_fit_the_crd_is_reported() {
    let report = with_only_a_url().reconcile(Desired { status: Some(r#"{"port": 1}"#.into()), ..Desired::default() });
    assert!(report.reason == "StatusRefused" && report.message.contains(".status.port"), "{report:?}");
}

#[test]
fn a_decorator_reports_through_events_alone() {
    let mut rig = Rig::with(|manifest| manifest["parents"][0]["role"] = "decorator".into());
    rig.answer(failure(false));
    rig.settle();
    assert_eq!((rig.parent().value().get("status"), rig.event_reasons()), (None, vec!["OutOfStock".to_owned()]));
}

#[test]
fn an_event_is_recorded_once_for_each_change() {
    let mut rig = Rig::new();
    let counts = ["1", "1", "2"].map(|value| {
        rig.cluster.advance(MINUTE);
        rig.driver.restart();
        rig.reconcile(Desired { events: vec![event("Stocked", "")], ..listing([config("a", value)]) });
        rig.cluster.events().len()
    });
    assert_eq!(counts, [1, 1, 2]);
}

#[test]
fn a_pass_that_is_repeated_does_not_repeat_its_events() {
    let mut rig = Rig::new();
    rig.disturb("Shop", Fault::Refuse(Refusal::lease_lost()));
    rig.answer(Ok(Answer::Desired(Desired { events: vec![event("Stocked", "")], ..listing([config("a", "1")]) })));
    rig.driver.pass(&parent_key());
    rig.cluster.disturb(|_| None);
    rig.driver.restart();
    assert_eq!((rig.settle().standing, rig.event_reasons()), (Standing::Ready, vec!["Stocked".to_owned()]));
}

#[test]
fn a_lasting_failure_is_one_event() {
    let mut rig = Rig::new();
    rig.answer(failure(true));
    for _ in 0..3 {
        rig.settle();
        rig.wake();
        rig.driver.restart();
    }
    assert_eq!(rig.event_reasons(), ["OutOfStock"]);
}

#[test]
fn a_long_failure_message_is_cut_and_stays_one_line() {
    let mut rig = Rig::new();
    rig.answer(Ok(Answer::Failed(Failure {
        reason: "not a word".into(),
        message: "é\n".repeat(400_000),
        transient: false,
    })));
    let Report { reason, message, .. } = rig.settle();
    assert!(reason == "PluginFailed" && message.len() <= 2048 && message.starts_with("é\\né"), "{reason}: {message}");
    assert!(rig.cluster.events()[0].value()["message"].as_str().unwrap().len() <= 1024);
}

/// Settles, and looks for the marker in everything but the data of a Secret, and the Job that may quote it.
#[track_caller]
fn assert_masked(rig: &mut Rig) {
    let mut shown = format!("{:?} {:?}", rig.settle(), rig.cluster.take_log());
    for object in rig.cluster.objects().iter().filter(|object| object.key() != job_key()) {
        shown += &if object.kind() == "Secret" { object.metadata() } else { object.value() }.to_string();
    }
    assert!(shown.contains("[secret]"), "{shown}");
    assert!(!shown.contains("battery") && !shown.contains(&BASE64_STANDARD.encode(MARKER)), "{shown}");
}

#[test]
fn a_secret_value_that_the_server_quotes_is_masked() {
    let mut rig = Rig::new();
    let message = format!("Invalid value: {MARKER:?}, or {}", BASE64_STANDARD.encode(MARKER));
    rig.disturb("Secret", Fault::Refuse(Refusal::new(422, "Invalid", message)));
    rig.answer(Ok(Answer::Desired(listing([secret(MARKER)]))));
    assert_masked(&mut rig);
}

#[test]
fn a_secret_value_that_the_plugin_has_read_is_masked_wherever_it_says_it() {
    let leaks: [CallResult; 7] = [
        Ok(Answer::Failed(Failure { reason: "Denied".into(), message: MARKER.into(), transient: false })),
        Err(CallError::Fault { kind: FaultKind::Trap, message: format!("panicked at {MARKER}") }),
        Ok(Answer::Desired(saying([condition("Ready", false, MARKER)]))),
        Ok(Answer::Desired(Desired { events: vec![event("Read", MARKER)], ..Desired::default() })),
        Ok(Answer::Desired(Desired { events: vec![event(MARKER, "")], ..Desired::default() })),
        Ok(Answer::Desired(saying([condition(MARKER, true, "")]))),
        Ok(Answer::Desired(listing([config(MARKER, "1"), config(MARKER, "1")]))),
    ];
    for leak in leaks {
        let mut rig = Rig::new();
        rig.cluster.insert(&object("v1", "Secret", "key", json!({"stringData": {"value": MARKER}}))).unwrap();
        rig.script(move |call| {
            call.imports.get(&reference(&secret("")))?.unwrap();
            call.imports.log(LogLevel::Debug, MARKER);
            leak.clone()
        });
        assert_masked(&mut rig);
    }
}

#[test]
fn a_secret_value_that_a_sibling_quotes_is_masked() {
    let mut rig = Rig::new();
    rig.reconcile(listing([secret(MARKER), job("a")]));
    rig.cluster.make_failed(&job_key(), &format!("cannot log in with {MARKER}")).unwrap();
    assert_masked(&mut rig);
}
