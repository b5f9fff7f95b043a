//! What is written and pruned, and when.

use std::time::Duration;

use pintle_plan::contract::{Answer, Child, ChildState, Desired, GeneratedKey, Pruning, WriteMode};
use pintle_plan::names::is_label_key;
use pintle_plan::offline::{Cascade, Driver, Fault};
use pintle_plan::report::Standing;
use pintle_plan::request::{Operation, Refusal};
use pintle_plan::{Key, Object, Plugin};
use serde_json::{Value, json};

use crate::rig::{
    HOME, Rig, after, child, config, config_key, job, job_key, listing, object, parent_key, secret, states,
};

fn data(rig: &Rig, key: &Key) -> Value {
    rig.cluster.get(key).unwrap().value()["data"].clone()
}

#[test]
fn a_new_parent_costs_one_write_for_each_child_and_an_edit_only_those_that_differ() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1"), config("b", "1")]));
    assert_eq!(rig.writes(), ["apply ConfigMap/a", "apply ConfigMap/b", "apply-status Shop/shop"]);
    rig.reconcile(listing([config("b", "2"), config("a", "1")]));
    assert_eq!(rig.writes(), ["apply ConfigMap/b"]);
}

#[test]
fn a_child_waits_for_its_sibling_and_says_so() {
    let mut rig = Rig::new();
    let report = rig.reconcile(listing([after(&job("a"), config("a", "1")), job("a")]));
    assert_eq!((report.children[0].message.as_str(), rig.config_names().len()), ("waits for Job/job", 0));
    rig.cluster.make_ready(&job_key()).unwrap();
    assert_eq!(rig.settle().standing, Standing::Ready);
    assert_eq!(rig.config_names(), ["a"]);
}

#[test]
fn a_long_chain_is_written_in_one_pass() {
    let mut rig = Rig::new();
    let link = |index: u8| config(&index.to_string(), "1");
    let chain = listing((1..30).map(|index| after(&link(index - 1), link(index))).chain([link(0)]));
    rig.answer(Ok(Answer::Desired(chain)));
    assert_eq!(rig.driver.pass(&parent_key()).report.unwrap().standing, Standing::Ready);
}

#[test]
fn an_empty_answer_prunes_only_if_it_says_so() {
    for (pruning, reason, left) in
        [(Pruning::Unlisted, "EmptyAnswer", 1), (Pruning::Hold, "Ready", 1), (Pruning::AllowEmpty, "Ready", 0)]
    {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("a", "1")]));
        let report = rig.reconcile(Desired { pruning, ..Desired::default() });
        assert_eq!((report.reason.as_str(), rig.config_names().len()), (reason, left));
    }
}

#[test]
fn a_refused_child_holds_back_pruning_unless_it_is_best_effort() {
    for (best_effort, standing, left) in [(false, Standing::Stalled, 1), (true, Standing::Ready, 0)] {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("old", "1")]));
        rig.disturb("Job", Fault::Refuse(Refusal::new(422, "Invalid", "no")));
        let report = rig.reconcile(listing([Child { best_effort, ..job("a") }]));
        assert_eq!((report.standing, rig.config_names().len()), (standing, left));
    }
}

#[test]
fn a_child_is_pruned_only_once_a_removed_one_that_came_after_it_is_gone() {
    let is_held: fn(&Rig) = |rig| rig.set_metadata(&job_key(), json!({"finalizers": ["example.com/hold"]}));
    let is_refused: fn(&Rig) = |rig| rig.disturb("Job", Fault::Refuse(Refusal::new(503, "", "not now")));
    let waits: fn(&Rig) = |rig| rig.cluster.delete(&config_key("gate"), Cascade::Background).unwrap();
    for delay in [is_held, is_refused, waits] {
        let (mut rig, old, gate) = (Rig::new(), config("old", "1"), config("gate", "1"));
        rig.reconcile(listing([after(&old, job("a")), old, gate.clone()]));
        delay(&rig);
        let removal = after(&gate, Child { write: WriteMode::Remove, ..job("a") });
        rig.reconcile(listing([removal.clone(), Child { write: WriteMode::Keep, ..gate.clone() }]));
        assert!(rig.cluster.get(&job_key()).is_some() && rig.cluster.get(&config_key("old")).is_some());
        rig.cluster.disturb(|_| None);
        rig.cluster.advance(Duration::from_secs(1));
        rig.set_metadata(&job_key(), json!({"finalizers": null}));
        rig.reconcile(listing([removal, gate]));
        assert_eq!(rig.config_names(), ["gate"]);
    }
}

#[test]
fn an_immutable_change_is_reported_unless_the_child_is_to_be_replaced() {
    for (write, state, is_same) in
        [(WriteMode::Apply, ChildState::Invalid, true), (WriteMode::Replace, ChildState::Progressing, false)]
    {
        let mut rig = Rig::new();
        rig.reconcile(listing([job("a")]));
        let first = rig.cluster.get(&job_key()).unwrap();
        assert_eq!(states(&rig.reconcile(listing([Child { write, ..job("b") }]))), [state]);
        assert_eq!(rig.cluster.get(&job_key()).unwrap().uid() == first.uid(), is_same);
    }
}

#[test]
fn a_replacement_that_is_invalid_in_itself_deletes_nothing() {
    let mut rig = Rig::new();
    rig.reconcile(listing([job("a")]));
    rig.writes();
    rig.cluster.disturb(|write| {
        matches!(write.operation, Operation::Create { dry_run: true, .. })
            .then(|| Fault::Refuse(Refusal::new(422, "Invalid", "no")))
    });
    rig.reconcile(listing([Child { write: WriteMode::Replace, ..job("b") }]));
    assert_eq!(rig.child_writes(), ["apply Job/job (422)", "dry-run Job/job (422)"]);
}

#[test]
fn an_object_that_appears_just_before_the_create_is_left_alone() {
    let mut rig = Rig::new();
    let cluster = rig.cluster.clone();
    rig.cluster.disturb(move |_| {
        cluster.apply(&object("v1", "ConfigMap", "a", json!({"data": {"value": "theirs"}}))).unwrap();
        None
    });
    assert_eq!(states(&rig.reconcile(listing([config("a", "1")]))), [ChildState::Conflict]);
    assert_eq!(data(&rig, &config_key("a")), json!({"value": "theirs"}));
}

#[test]
fn an_adopted_field_goes_when_it_is_dropped_and_others_stay() {
    let mut rig = Rig::new();
    let with = |data: Value| object("v1", "ConfigMap", "a", json!({"data": data}));
    rig.cluster.insert(&with(json!({"a": "1", "b": "2", "theirs": "3"}))).unwrap();
    for data in [json!({"a": "1", "b": "2"}), json!({"a": "1"})] {
        rig.reconcile(listing([Child { adopt: true, ..child(with(data)) }]));
    }
    assert_eq!(data(&rig, &config_key("a")), json!({"a": "1", "theirs": "3"}));
}

#[test]
fn a_yielded_field_stays_with_whoever_took_it() {
    let mut rig = Rig::new();
    let answer = |other: &str| {
        let body = object("v1", "ConfigMap", "a", json!({"data": {"size": "3", "other": other}}));
        listing([Child { yields: vec!["data.size".into()], ..child(body) }])
    };
    rig.reconcile(answer("1"));
    rig.cluster.edit(&config_key("a"), "scaler", &json!({"data": {"size": "7"}})).unwrap();
    rig.reconcile(answer("2"));
    assert_eq!(data(&rig, &config_key("a")), json!({"size": "7", "other": "2"}));
}

#[test]
fn a_generated_value_stays_until_its_revision_changes() {
    let mut rig = Rig::new();
    let values = [("a", "1"), ("b", "1"), ("b", "2")].map(|(value, revision)| {
        let generate = vec![GeneratedKey { key: "token".into(), length: 24, revision: revision.into() }];
        rig.driver.restart();
        rig.reconcile(listing([Child { generate, ..secret(value) }]));
        data(&rig, &Key::new("", "Secret", HOME, "key"))["token"].as_str().unwrap().to_owned()
    });
    assert_eq!((values[0].len(), &values[0]), (32, &values[1]));
    assert_ne!(values[1], values[2]);
}

#[test]
fn a_child_that_loses_its_label_gets_it_back_also_after_a_restart() {
    for restarts in [false, true] {
        let mut rig = Rig::new();
        rig.reconcile(listing([config("a", "1")]));
        let uids =
            |rig: &Rig| rig.driver.children(&parent_key()).iter().map(|it| it.uid().to_owned()).collect::<Vec<_>>();
        let before = uids(&rig);
        rig.set_metadata(&config_key("a"), json!({"labels": null}));
        if restarts {
            rig.driver.restart();
        }
        assert_eq!((rig.settle().standing, uids(&rig)), (Standing::Ready, before));
    }
}

#[test]
fn a_parent_of_the_same_name_takes_over_the_children_that_an_orphaning_delete_left() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1"), config("b", "1")]));
    rig.cluster.delete(&parent_key(), Cascade::Orphan).unwrap();
    let left = rig.cluster.get(&config_key("a")).unwrap();
    let parent = rig.cluster.insert(&object("example.com/v1", "Shop", "shop", json!({}))).unwrap();
    rig.reconcile(listing([config("a", "1")]));
    let [child]: [Object; 1] = rig.driver.children(&parent_key()).try_into().unwrap();
    assert_eq!((child.uid(), child.owner_references()[0]["uid"].as_str()), (left.uid(), Some(parent.uid())));
}

#[test]
fn two_parents_do_not_share_a_child_even_by_adoption() {
    let mut rig = Rig::new();
    rig.reconcile(listing([Child { adopt: true, ..config("a", "1") }]));
    let rival = rig.cluster.insert(&object("example.com/v1", "Shop", "the-rival", json!({}))).unwrap();
    let before = rig.cluster.get(&config_key("a"));
    assert!(rig.settle().message.contains("it belongs to Shop/shop"));
    rig.cluster.delete(&rival.key(), Cascade::Background).unwrap();
    assert_eq!(rig.cluster.get(&config_key("a")), before);
}

#[test]
fn a_kind_that_is_not_served_holds_back_only_its_own_child() {
    let mut rig = Rig::new();
    let report = rig.reconcile(listing([child(object("example.com/v1", "Till", "a", json!({}))), config("a", "1")]));
    assert_eq!(states(&report), [ChildState::Retrying, ChildState::Ready]);
    assert!(report.message.contains("does not serve Till"), "{}", report.message);
}

#[test]
fn a_paused_parent_is_left_alone_until_it_is_resumed() {
    let mut rig = Rig::new();
    rig.reconcile(listing([config("a", "1")]));
    rig.set_metadata(&parent_key(), json!({"annotations": {"pintle.dev/paused": "true"}}));
    assert_eq!(rig.reconcile(listing([config("b", "1")])).standing, Standing::Paused);
    assert_eq!(rig.config_names(), ["a"]);
    rig.set_metadata(&parent_key(), json!({"annotations": null}));
    rig.settle();
    assert_eq!(rig.config_names(), ["b"]);
}

#[test]
fn what_the_host_adds_fits_kubernetes_limits_however_long_the_plugins_name() {
    let rig = Rig::finalizing();
    let mut plugin = Plugin::new(rig.manifest.clone(), &json!({})).unwrap();
    plugin.id = "long-name.".repeat(30) + "x";
    let patch = Child { write: WriteMode::Patch, ..child(object("v1", "ConfigMap", "b", json!({"data": {"c": "1"}}))) };
    let answer = listing([config("a", "1"), patch]);
    rig.cluster.insert(&object("v1", "ConfigMap", "b", json!({}))).unwrap();
    Driver::new(&rig.cluster, plugin, |_| Ok(Answer::Desired(answer.clone()))).unwrap().settle().unwrap();
    let writes = rig.cluster.take_writes();
    assert!(writes.len() == 4 && writes.iter().all(|sent| sent.write.manager.len() <= 128), "{writes:?}");
    let labels = rig.cluster.get(&config_key("a")).unwrap().metadata()["labels"].clone();
    assert!(labels.as_object().unwrap().values().all(|value| is_label_key(value.as_str().unwrap())), "{labels}");
    assert!(rig.parent().finalizers().map(is_label_key).eq([true]));
}
