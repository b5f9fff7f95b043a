//! Which of its own writes a pass answers, so that they need no other.

use pintle_plan::contract::{Answer, Desired};
use pintle_plan::offline::Fault;
use serde_json::{Value, json};

use crate::rig::{Rig, child, config, config_key, listing, object, parent_key};

#[test]
fn one_pass_is_enough_for_a_new_parent() {
    let mut rig = Rig::new();
    rig.answer(Ok(Answer::Desired(listing([config("a", "1")]))));
    let outcome = rig.driver.pass(&parent_key());
    let written = [rig.cluster.get(&config_key("a")).unwrap(), rig.parent()].map(|it| it.stamp().unwrap());
    assert_eq!((outcome.again_at, outcome.echoes), (None, written.to_vec()));
}

#[test]
fn a_plugin_that_acts_on_its_status_gets_another_pass_at_once() {
    let mut rig = Rig::new();
    rig.script(|call| {
        let parent: Value = serde_json::from_str(&call.observed.parent).unwrap();
        let children = (parent["status"]["step"] == 1).then(|| config("a", "1"));
        Ok(Answer::Desired(Desired { status: Some(json!({"step": 1}).to_string()), ..listing(children) }))
    });
    let outcome = rig.driver.pass(&parent_key());
    assert_eq!((outcome.again_at, outcome.echoes), (Some(rig.cluster.now()), Vec::new()));
    assert!(rig.config_names().is_empty());
    rig.driver.pass(&parent_key());
    assert_eq!(rig.config_names(), ["a"]);
}

#[test]
fn a_patch_of_the_parent_is_news_since_it_may_pause_it() {
    let mut rig = Rig::new();
    rig.reconcile(Desired::default());
    let metadata = json!({"metadata": {"annotations": {"pintle.dev/paused": "true"}}});
    let mut patch = child(object("example.com/v1", "Shop", "shop", metadata));
    patch.write = pintle_plan::contract::WriteMode::Patch;
    rig.answer(Ok(Answer::Desired(listing([patch]))));
    assert_eq!(rig.driver.pass(&parent_key()).echoes, []);
    assert_eq!(rig.parent().annotation("pintle.dev/paused"), Some("true"));
}

#[test]
fn a_write_whose_answer_is_lost_is_news() {
    let mut rig = Rig::new();
    rig.disturb("ConfigMap", Fault::LoseAnswer);
    rig.answer(Ok(Answer::Desired(listing([config("a", "1")]))));
    let echoes = rig.driver.pass(&parent_key()).echoes;
    assert!(!echoes.contains(&rig.cluster.get(&config_key("a")).unwrap().stamp().unwrap()));
}
