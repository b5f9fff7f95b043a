//! An answer that is malformed, or oversteps, is refused whole.

use pintle_plan::contract::{Answer, Child, Condition, Desired, GeneratedKey, WriteMode};
use pintle_plan::report::Standing;
use serde_json::{Value, json};

use crate::rig::{Rig, after, child, condition, config, event, listing, object, secret};

/// Gives the answer, with a sound new child in it, to a parent that has an older one.
#[track_caller]
fn assert_refused_by(mut rig: Rig, mut desired: Desired, reason: &str, words: &str) {
    rig.reconcile(listing([config("old", "1")]));
    rig.writes();
    desired.children.push(config("new", "1"));
    let report = rig.reconcile(desired);
    assert_eq!(
        (report.standing, report.reason.as_str(), report.failed),
        (Standing::Stalled, reason, true),
        "{report:?}"
    );
    assert!(report.message.contains(words), "{}", report.message);
    assert_eq!(rig.child_writes(), [""; 0]);
    assert_eq!(rig.event_reasons(), [reason]);
}

#[track_caller]
fn assert_refused(child: Child, reason: &str, words: &str) {
    assert_refused_by(Rig::new(), listing([child]), reason, words);
}

fn with_metadata(metadata: Value) -> Child {
    child(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
}

fn generated(key: &str, length: u32) -> Vec<GeneratedKey> {
    vec![GeneratedKey { key: key.into(), length, revision: String::new() }]
}

#[test]
fn text_that_is_no_json_object_is_refused() {
    for json in ["", "{", "[]", "null", &"[".repeat(100_000)] {
        assert_refused(Child { object: json.into(), ..Child::default() }, "InvalidJson", "children[0]");
        assert_refused_by(
            Rig::new(),
            Desired { status: Some(json.into()), ..Desired::default() },
            "InvalidJson",
            "status",
        );
    }
}

#[test]
fn a_child_without_a_fixed_and_safe_identity_is_refused() {
    for (child, words) in [
        (with_metadata(json!({})), "`metadata.name`"),
        (with_metadata(json!({"generateName": "a-"})), "`generateName`"),
        (with_metadata(json!({"name": "../secrets/a"})), "the name"),
        (with_metadata(json!({"name": "a", "namespace": "b/c"})), "the namespace"),
        (with_metadata(json!({"name": "a", "namespace": 1})), "`metadata.namespace`"),
        (child(object("", "ConfigMap", "a", json!({}))), "`apiVersion`"),
        (child(object("v1", "", "a", json!({}))), "`kind`"),
    ] {
        assert_refused(child, "InvalidAnswer", words);
    }
}

#[test]
fn a_child_of_a_bad_shape_is_refused() {
    let short_lived = object("batch/v1", "Job", "a", json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    for (child, words) in [
        (with_metadata(json!({"name": "a", "labels": ["b"]})), "`metadata.labels`"),
        (with_metadata(json!({"name": "a", "finalizers": "b"})), "`metadata.finalizers`"),
        (child(short_lived), "ttlSecondsAfterFinished"),
        (child(object("example.com/v1", "Shop", "shop", json!({}))), "this is the parent"),
    ] {
        assert_refused(child, "InvalidAnswer", words);
    }
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let with_status = child(object("v1", "Service", "a", json!({"status": {}})));
    for (child, words) in [
        (Child { extra: Some(r#"{"colour": 1}"#.into()), ..config("a", "1") }, "\"colour\""),
        (Child { yields: vec!["spec[".into()], ..config("a", "1") }, "`yields`"),
        (Child { generate: generated("a", 8), ..config("a", "1") }, "only for a Secret"),
        (Child { generate: generated("a", 0), ..secret("1") }, "needs a length"),
        (Child { generate: generated("value", 8), ..secret("1") }, "given twice"),
        (Child { generate: generated("a", 8), write: WriteMode::Replace, ..secret("1") }, "needs the write mode"),
        (Child { adopt: true, write: WriteMode::Patch, ..config("a", "1") }, "never adopts"),
        (Child { write: WriteMode::PatchStatus, ..config("a", "1") }, "needs a `status`"),
        (Child { write: WriteMode::Patch, ..with_status }, "use `patch-status`"),
        (after(&config("b", "1"), config("a", "1")), "ConfigMap/b, which is not listed"),
    ] {
        assert_refused(child, "InvalidAnswer", words);
    }
}

#[test]
fn a_child_that_is_listed_twice_is_refused_also_under_another_version() {
    assert_refused(with_metadata(json!({"name": "new", "namespace": "default"})), "DuplicateChild", "ConfigMap/new");
    let scalers =
        ["autoscaling/v1", "autoscaling/v2"].map(|it| child(object(it, "HorizontalPodAutoscaler", "a", json!({}))));
    assert_refused_by(Rig::new(), listing(scalers), "DuplicateChild", "HorizontalPodAutoscaler/a");
}

#[test]
fn a_cycle_is_refused_and_spelled_out() {
    let (a, b) = (config("a", "1"), config("b", "1"));
    assert_refused(after(&a, a.clone()), "DependencyCycle", "ConfigMap/a after ConfigMap/a");
    let both = listing([after(&b, a.clone()), after(&a, b)]);
    assert_refused_by(Rig::new(), both, "DependencyCycle", "ConfigMap/a after ConfigMap/b after ConfigMap/a");
}

#[test]
fn forged_marks_are_refused() {
    for (field, value, words) in [
        ("labels", json!({"pintle.dev/owner": "a"}), "pintle.dev/owner"),
        ("labels", json!({"pintle.dev/bucket": "1"}), "pintle.dev/bucket"),
        ("annotations", json!({"pintle.dev/mark": "{}"}), "pintle.dev/mark"),
        ("annotations", json!({"teardown.pintle.dev/shop": "a"}), "teardown.pintle.dev/shop"),
        ("finalizers", json!(["pintle.dev/other"]), "pintle.dev/other"),
        ("ownerReferences", json!([{"uid": "a", "controller": true}]), "ownerReferences"),
    ] {
        for write in [WriteMode::Apply, WriteMode::Patch] {
            assert_refused(Child { write, ..with_metadata(json!({"name": "a", field: value})) }, "ForgedMarks", words);
        }
    }
}

#[test]
fn an_answer_that_oversteps_its_access_is_refused() {
    for (child, words) in [
        (secret("1"), "no `write` access to Secret/key"),
        (Child { write: WriteMode::Remove, ..secret("1") }, "no `write` access"),
        (Child { write: WriteMode::Patch, ..secret("1") }, "no `patch` access"),
        (Child { adopt: true, ..config("a", "1") }, "no `adopt` access"),
        (with_metadata(json!({"name": "a", "namespace": "abroad"})), "`crossNamespace`"),
    ] {
        let access = json!({"objects": [{"group": "", "kind": "ConfigMap", "verbs": ["write"]}]});
        assert_refused_by(Rig::with(|manifest| manifest["access"] = access), listing([child]), "AccessDenied", words);
    }
}

#[test]
fn an_answer_past_a_limit_is_refused_with_the_limit() {
    let kinds = (0..100).map(|index| child(object("example.com/v1", &format!("Kind{index}"), "a", json!({}))));
    for (desired, words) in [
        (listing(vec![config("a", "1"); 5000]), "5001 children, and the limit is 5000"),
        (listing(kinds), "101 kinds, and the limit is 100"),
        (Desired { conditions: vec![condition("A", true, ""); 65], ..Desired::default() }, "the limit is 64"),
        (Desired { events: vec![event("A", ""); 33], ..Desired::default() }, "the limit is 32"),
        (Desired { status: Some(" ".repeat(2 << 20)), ..Desired::default() }, "bytes of status"),
    ] {
        assert_refused_by(Rig::new(), desired, "AnswerTooLarge", words);
    }
}

#[test]
fn a_bad_status_condition_or_event_is_refused() {
    let with = |conditions: Vec<Condition>| Desired { conditions, ..Desired::default() };
    for (desired, words) in [
        (Desired { status: Some(r#"{"conditions": []}"#.into()), ..Desired::default() }, "the status has `conditions`"),
        (Desired { events: vec![event("two words", "")], ..Desired::default() }, "must be one word"),
        (Desired { extra: Some(r#"{"colour": 1}"#.into()), ..Desired::default() }, "\"colour\""),
        (with(vec![condition("not a name", true, "")]), "must be a name"),
        (with(vec![condition("Open", true, ""); 2]), "given twice"),
        (with(vec![condition("Stalled", true, "")]), "unless the plugin sets `Ready`"),
    ] {
        assert_refused_by(Rig::new(), desired, "InvalidAnswer", words);
    }
}

#[test]
fn a_decorator_may_not_return_a_status() {
    let rig = Rig::with(|manifest| manifest["parents"][0]["role"] = "decorator".into());
    assert_refused_by(
        rig,
        Desired { status: Some(r#"{"a": 1}"#.into()), ..Desired::default() },
        "InvalidAnswer",
        "decorator",
    );
}

#[test]
fn reconcile_may_not_answer_done() {
    let mut rig = Rig::new();
    rig.answer(Ok(Answer::Done));
    assert_eq!(rig.settle().reason, "InvalidAnswer");
}
