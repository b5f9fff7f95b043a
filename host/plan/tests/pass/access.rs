//! A plugin reads, and is believed to own, only what its access covers.

use pintle_plan::contract::{Answer, Child, Desired, ObjectRef, Pruning, Query, ReadError, Scope, WriteMode};
use pintle_plan::marks::{self, MARK_ANNOTATION, Mark, OWNER_LABEL};
use serde_json::{Value, json};

use crate::rig::{HOME, Rig, config, config_key, listing, object, parent_key, reference, secret};

fn with_access(access: Value) -> Rig {
    Rig::with(|manifest| manifest["access"] = access)
}

fn config_map(namespace: &str, name: &str) -> ObjectRef {
    ObjectRef { namespace: Some(namespace.into()), ..reference(&config(name, "")) }
}

#[test]
fn listing_somebody_elses_secret_gives_no_right_to_read_it() {
    for write in [WriteMode::Apply, WriteMode::Ensure, WriteMode::Keep, WriteMode::Patch] {
        let mut rig = with_access(json!({"objects": [{"group": "", "kind": "Secret", "verbs": ["write"]}]}));
        let target = reference(&secret(""));
        rig.cluster.insert(&object("v1", "Secret", &target.name, json!({"stringData": {"value": "theirs"}}))).unwrap();
        rig.script(move |call| {
            let read = call.imports.get(&target)?;
            assert!(matches!(read, Err(ReadError::Denied(_))), "{write:?}: {read:?}");
            Ok(Answer::Desired(listing([Child { write, ..secret("ours") }])))
        });
        assert_eq!(rig.settle().children.len(), 1);
    }
}

#[test]
fn a_read_stays_within_the_names_and_namespaces_of_its_rule() {
    for (limit, crosses, expected) in [
        (json!({}), true, [true, true, true, true]),
        (json!({}), false, [true, true, false, true]),
        (json!({"names": ["a"]}), true, [true, false, true, false]),
        (json!({"namespaces": ["far"]}), true, [false, false, true, false]),
    ] {
        let mut rule = limit.clone();
        (rule["group"], rule["kind"], rule["verbs"]) = (json!(""), json!("ConfigMap"), json!(["read"]));
        let mut rig = with_access(json!({"objects": [rule], "crossNamespace": crosses}));
        rig.script(move |call| {
            let (api_version, kind, scope) = ("v1".into(), "ConfigMap".into(), Scope::ParentNamespace);
            let query = Query { api_version, kind, scope, label_selector: String::new(), extra: None };
            let get = |namespace, name| call.imports.get(&config_map(namespace, name)).map(|read| read.is_ok());
            let allowed = [get(HOME, "a")?, get(HOME, "b")?, get("far", "a")?, call.imports.select(&query)?.is_ok()];
            assert_eq!(allowed, expected, "{limit}, crossing {crosses}");
            Ok(Answer::Desired(Desired::default()))
        });
        assert!(!rig.settle().failed);
    }
}

#[test]
fn too_many_different_reads_fail_the_pass() {
    let mut rig = Rig::new();
    rig.script(|call| {
        (0..1000).try_for_each(|index| call.imports.get(&config_map(HOME, &format!("c{index}"))).map(drop))?;
        Ok(Answer::Desired(Desired::default()))
    });
    assert_eq!(rig.settle().reason, "TooManyReads");
}

#[test]
fn a_mark_makes_a_child_only_of_what_the_plugin_may_write() {
    let mut rig =
        with_access(json!({"objects": [{"group": "", "kind": "ConfigMap", "verbs": ["write"], "names": ["a", "b"]}]}));
    rig.reconcile(listing([config("a", "1")]));
    let mark = Mark::on(&rig.cluster.get(&config_key("a")).unwrap()).unwrap();
    for name in ["b", "c"] {
        let forged = Mark::new(&mark.plugin, &parent_key(), &config_key(name), &mark.hash, mark.removal);
        let labels = json!({OWNER_LABEL: marks::owner_hash(&mark.plugin, &parent_key())});
        let metadata = json!({"labels": labels, "annotations": {MARK_ANNOTATION: forged.encode()}});
        rig.cluster.insert(&object("v1", "ConfigMap", name, json!({"metadata": metadata}))).unwrap();
    }
    rig.reconcile(Desired { pruning: Pruning::AllowEmpty, ..Desired::default() });
    assert_eq!(rig.config_names(), ["c"]);
}
