//! Whatever a plugin answers, the pass neither panics nor acts on an answer that it refuses.

use pintle_plan::contract::{Child, Desired, GeneratedKey, WriteMode};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::model::{Slot, slot};
use crate::rig::{Rig, child, condition, event, listing, seeded};

const FIELDS: &str = "apiVersion kind metadata name namespace labels annotations finalizers ownerReferences uid \
                      controller spec status data stringData template containers conditions";

fn field() -> impl Strategy<Value = &'static str> {
    select(FIELDS.split(' ').collect::<Vec<_>>())
}

fn noise() -> impl Strategy<Value = String> {
    prop_oneof![".{0,12}", r#"[a-z\[\]{}=.,:"\\\n]{0,12}"#]
}

fn any_json() -> impl Strategy<Value = Value> {
    let fixed = select(vec![Value::Null, json!(true), json!(-1), json!(1e300), json!("it")]);
    prop_oneof![3 => fixed, 1 => noise().prop_map(Value::from)].prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((field(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// A sound object with garbage in a few places, which gets further than noise does.
fn damaged_child() -> impl Strategy<Value = Child> {
    use WriteMode::*;
    let damage = prop::collection::vec((prop::option::of(select(&["metadata", "spec"])), field(), any_json()), 1..3);
    let write = select(&[Apply, Replace, Ensure, Patch, PatchStatus, Keep, Remove]);
    let options = (prop::option::weighted(0.1, noise()), prop::option::weighted(0.1, noise()));
    (slot(), damage, write, options).prop_map(|(slot, damage, write, (yields, generated))| {
        let mut object = slot.object("two", false);
        for (section, field, value) in damage {
            let place = if let Some(section) = section { &mut object[section] } else { &mut object };
            if place.is_object() {
                place[field] = value;
            }
        }
        let generate = generated.map(|key| GeneratedKey { key, length: 8, revision: String::new() });
        Child { write, yields: Vec::from_iter(yields), generate: Vec::from_iter(generate), ..child(object) }
    })
}

fn with_children() -> Rig {
    let mut rig = Rig::new();
    rig.reconcile(listing(Slot::ALL.map(|slot| child(slot.object("one", false)))));
    rig.writes();
    rig
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn noise_for_a_child_is_refused_and_writes_no_child(
        object in prop_oneof![noise(), any_json().prop_map(|json| json.to_string())],
    ) {
        let mut rig = with_children();
        let sound = child(Slot::Config.object("two", true));
        let report = rig.reconcile(listing([sound, Child { object, ..Child::default() }]));
        prop_assert!(report.failed, "{report:?}");
        prop_assert_eq!(rig.child_writes(), [""; 0]);
    }

    #[test]
    fn a_damaged_answer_settles_and_writes_no_child_if_it_is_refused(
        children in prop::collection::vec(damaged_child(), 1..3),
        status in prop::option::weighted(0.3, (field(), any_json())),
        message in noise(),
    ) {
        let mut rig = with_children();
        let report = rig.reconcile(Desired {
            status: status.map(|(field, value)| json!({field: value}).to_string()),
            conditions: vec![condition("Open", true, &message)],
            events: vec![event("Opened", &message)],
            ..listing(children)
        });
        let writes = rig.child_writes();
        let is_refused = report.failed && report.reason != "StatusRefused";
        prop_assert!(!is_refused || writes.is_empty(), "{report:?} {writes:?}");
        prop_assert!(!report.message.contains(char::is_control), "{report:?}");
    }
}
