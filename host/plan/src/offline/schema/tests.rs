//! What a strict cluster takes and refuses.

use serde_json::{Value, json};

use crate::offline::Cluster;

fn strict() -> Cluster {
    let spec = json!({
        "type": "object", "required": ["size", "tier"],
        "properties": {
            "size": {"type": "integer", "minimum": 1},
            "tier": {"type": "string", "enum": ["gold", "free"], "default": "free"},
            "host": {"type": "string", "pattern": "^[a-z]+$"},
            "port": {"x-kubernetes-int-or-string": true},
            "rest": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        },
    });
    let version =
        json!({"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "shops.example.com"},
        "spec": {"group": "example.com", "names": {"kind": "Shop", "plural": "shops"}, "versions": [version]},
    });
    let cluster = Cluster::new();
    cluster.enforce_schemas();
    cluster.insert(&crd).unwrap();
    cluster
}

fn shop(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_custom_resource_must_fit_its_crd() {
    for (spec, expected) in [
        (json!({"sise": 1}), "spec.sise: unknown field, did you mean `size`?; spec.size: is required"),
        (json!({"size": "1"}), "spec.size: must be an integer, not a string"),
        (json!({"size": 0}), "spec.size: value is less than the minimum of 1"),
        (json!({"size": 1, "tier": "Gold"}), r#"spec.tier: must be one of "gold", "free""#),
        (json!({"size": 1, "host": "A"}), r#"spec.host: value does not match "^[a-z]+$""#),
        (json!({"size": 1, "port": 0.5}), "spec.port: must be an integer or a string, not a fraction"),
    ] {
        let refusal = strict().apply(&shop(spec)).unwrap_err();
        assert!(refusal.faults_the_body() && refusal.message.contains(expected), "{refusal}");
    }
    strict().apply(&shop(json!({"size": 1.0, "port": "http", "host": null, "rest": {"any": [1]}}))).unwrap();
}

#[test]
fn a_null_is_dropped_or_defaulted_unless_the_schema_says_nothing_of_it() {
    let stored = strict().insert(&shop(json!({"size": 1, "tier": null, "host": null, "rest": {"a": null}}))).unwrap();
    assert_eq!(stored.value()["spec"], json!({"size": 1, "tier": "free", "rest": {"a": null}}));
}

#[test]
fn a_write_is_not_blamed_for_what_was_wrong_before() {
    let cluster = strict();
    let key = cluster.insert(&shop(json!({}))).unwrap().key();
    cluster.edit(&key, "user", &json!({"spec": {"host": "a"}})).unwrap();
    let refusal = cluster.edit(&key, "user", &json!({"spec": {"host": 1}})).unwrap_err();
    assert_eq!(refusal.causes.iter().map(|cause| &cause.field).collect::<Vec<_>>(), ["spec.host"]);
}

#[test]
fn every_type_in_the_table_is_defined() {
    let table = include_str!("built_in.txt").lines().skip(1);
    let types = table.flat_map(|line| line.split(' ').skip(1)).filter_map(|field| field.rsplit(':').next());
    let named: Vec<&str> =
        types.map(|it| it.trim_matches(['[', ']', '{', '}'])).filter(|it| it.contains(".v")).collect();
    assert!(named.contains(&"core.v1.Container"));
    named.iter().for_each(|name| assert!(super::built_in::named(name).is_some(), "{name}"));
}
