//! When a teardown is given up: under `skip-finalize`, and in a terminating namespace.

use std::time::Duration;

use pintle_plan::Key;
use pintle_plan::contract::{Answer, Desired};
use pintle_plan::offline::{Cascade, Fault, ListFault};
use pintle_plan::request::Refusal;
use serde_json::json;

use crate::rig::{HOME, Rig, abroad, failure, listing, object, parent_key};

const PRESSURES: [fn(&Rig); 2] = [skip_finalize, delete_namespace];

fn skip_finalize(rig: &Rig) {
    rig.set_metadata(&parent_key(), json!({"annotations": {"pintle.dev/skip-finalize": "true"}}));
}

fn delete_namespace(rig: &Rig) {
    rig.cluster.insert(&object("v1", "Namespace", HOME, json!({}))).unwrap();
    rig.cluster.delete(&Key::new("", "Namespace", "", HOME), Cascade::Background).unwrap();
}

/// Its `finalize` has been failing for an hour.
fn long_held() -> Rig {
    let mut rig = Rig::finalizing();
    rig.reconcile(listing([abroad()]));
    rig.script(|_| failure(false));
    rig.cluster.delete(&parent_key(), Cascade::Background).unwrap();
    rig.settle();
    rig.cluster.advance(Duration::from_secs(3600));
    rig
}

fn troubles(code: u16) -> [impl Fn(&Rig); 2] {
    [true, false].map(|is_of_writes| {
        move |rig: &Rig| match Refusal::new(code, "", "no") {
            refusal if is_of_writes => rig.disturb("ConfigMap", Fault::Refuse(refusal)),
            refusal => rig.cluster.disturb_lists("ConfigMap", Some(ListFault::Refuse(refusal))),
        }
    })
}

fn seconds_until_gone(rig: &mut Rig) -> u64 {
    let mut waited = Duration::ZERO;
    while !rig.is_gone() {
        waited += rig.wake();
        assert!(waited.as_secs() < 600, "the parent stays");
    }
    waited.as_secs()
}

#[test]
fn a_trouble_that_passes_leaves_no_child_behind() {
    for press in PRESSURES {
        for start in troubles(503) {
            let mut rig = long_held();
            start(&rig);
            press(&rig);
            assert!(!rig.is_gone());
            rig.cluster.disturb(|_| None);
            rig.cluster.disturb_lists("ConfigMap", None);
            assert!(seconds_until_gone(&mut rig) < 5);
            assert_eq!(rig.config_names(), [""; 0]);
        }
    }
}

#[test]
fn the_parent_is_let_go_at_once_if_waiting_cannot_help_and_otherwise_after_thirty_seconds() {
    for (code, seconds) in [(403, 0), (400, 0), (503, 30), (429, 30), (0, 30)] {
        for press in PRESSURES {
            // A child that the host remembers is deleted although its kind cannot be listed.
            for (start, left) in troubles(code).into_iter().zip([1, 0]) {
                let mut rig = long_held();
                start(&rig);
                press(&rig);
                assert_eq!((seconds_until_gone(&mut rig), rig.config_names().len()), (seconds, left), "for {code}");
                let log = rig.cluster.take_log();
                assert!(log.iter().any(|(_, line)| line.contains("let go") && line.contains("ConfigMap")), "{log:?}");
            }
        }
    }
}

#[test]
fn a_finalize_that_may_yet_succeed_holds_a_namespace_for_thirty_seconds() {
    for answer in [failure(true), Ok(Answer::Desired(Desired::default()))] {
        let mut rig = long_held();
        rig.script(move |_| answer.clone());
        delete_namespace(&rig);
        assert_eq!((seconds_until_gone(&mut rig), rig.config_names().len()), (30, 0));
    }
}
