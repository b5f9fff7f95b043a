use serde_json::{Value, json};

use super::*;

const APP: &str = r#"k:{"name":"app"}"#;

fn object(spec: Value, managers: &[(&str, &str, Value)]) -> Object {
    let entry = |(manager, operation, node): &(&str, &str, Value)| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": node}});
    let entries: Vec<Value> = managers.iter().map(entry).collect();
    Object::new(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"managedFields": entries}, "spec": spec}))
}

fn gap(spec: Value, live: &Object) -> Option<(String, Option<String>)> {
    let body = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    find_gap(body.as_object().unwrap(), live, "us").map(|gap| (gap.path, gap.manager))
}

#[test]
fn canonical_forms_and_defaults_are_no_gap() {
    let ports = json!({r#"k:{"port":53,"protocol":"TCP"}"#: {"f:port": {}}, r#"k:{"port":53,"protocol":"UDP"}"#: {"f:port": {}, "f:protocol": {}}});
    let live = object(
        json!({"cpu": "2", "ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]}),
        &[("us", "Apply", json!({"f:cpu": {}, "f:ports": ports}))],
    );
    let desired = json!({"cpu": "2000m", "args": [], "ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]});
    assert_eq!(gap(desired, &live), None);
}

#[test]
fn a_taken_field_is_named_with_its_new_manager() {
    let live = object(
        json!({"containers": [{"name": "app", "image": "other"}]}),
        &[
            ("us", "Apply", json!({"f:containers": {APP: {".": {}, "f:name": {}}}})),
            ("script", "Update", json!({"f:containers": {APP: {"f:image": {}}}})),
        ],
    );
    assert_eq!(
        gap(json!({"containers": [{"name": "app", "image": "ours"}]}), &live),
        Some(("spec.containers[name=app].image".into(), Some("script".into())))
    );
}

#[test]
fn a_reordered_environment_is_a_gap() {
    let node = json!({"f:env": {r#"k:{"name":"A"}"#: {"f:name": {}}, r#"k:{"name":"B"}"#: {"f:name": {}}}});
    let live = object(json!({"env": [{"name": "B"}, {"name": "A"}]}), &[("us", "Apply", node)]);
    assert_eq!(gap(json!({"env": [{"name": "B"}, {"name": "A"}]}), &live), None);
    assert_eq!(gap(json!({"env": [{"name": "A"}, {"name": "B"}]}), &live), Some(("spec.env".into(), None)));
}

#[test]
fn a_patch_is_compared_by_key_in_keyed_lists_and_whole_in_others() {
    let node = json!({"f:args": {}, "f:containers": {APP: {"f:name": {}, "f:limits": {"f:cpu": {}}}}});
    let containers = json!([{"name": "side"}, {"name": "app", "limits": {"cpu": "2"}}]);
    let live = object(json!({"args": ["a", "b"], "containers": containers}), &[("them", "Update", node)]);
    let contained = |spec: Value| is_contained(&json!({"spec": spec}), &live);
    assert!(contained(json!({"containers": [{"name": "app", "limits": {"cpu": "2000m"}}]})));
    assert!(contained(json!({"args": ["a", "b"], "absent": {"inner": null}})));
    assert!(!contained(json!({"containers": [{"name": "app", "limits": {"cpu": "2500m"}}]})));
    assert!(!contained(json!({"args": ["a"]})));
    assert!(!contained(json!({"args": null})));
    assert!(!contained(json!({"paused": false})));
}

#[test]
fn a_later_patch_carries_the_fields_of_an_earlier_one() {
    let node = json!({"f:replicas": {}, "f:old": {}, "f:containers": {APP: {"f:name": {}, "f:image": {}}}});
    let live =
        json!({"replicas": 0, "old": 1, "theirs": 1, "containers": [{"name": "app", "image": "a", "tty": true}]});
    let mut body = extract(&live, &node);
    overlay(&mut body, &json!({"old": null, "containers": [{"name": "app", "stdin": true}]}), &node);
    assert_eq!(body, json!({"replicas": 0, "containers": [{"name": "app", "image": "a", "stdin": true}]}));
}

#[test]
fn shared_fields_are_taken_from_a_creator_but_not_from_a_controller() {
    let shared = json!({"f:a": {}, "f:b": {}});
    let live = object(
        json!({}),
        &[("us", "Apply", json!({"f:a": {}})), ("creator", "Update", shared.clone()), ("hpa", "Apply", shared.clone())],
    );
    let entries = take_shared_fields(&live, "us").unwrap();
    assert_eq!(entries[1]["fieldsV1"]["f:spec"], json!({"f:b": {}}));
    assert_eq!(entries[2]["fieldsV1"]["f:spec"], shared);
}

#[test]
fn a_subtree_is_taken_without_the_editors_other_fields() {
    let theirs = json!({"f:note": {}, "f:containers": {APP: {"f:tty": {}, "f:env": {"k:{}": {}}}}});
    let live = object(json!({}), &[("us", "Apply", json!({"f:a": {}})), ("editor", "Update", theirs)]);
    let entries = take_subtrees(&live, "us", &[vec!["spec", "containers", "env"]]).unwrap();
    assert_eq!(entries[0]["fieldsV1"]["f:spec"], json!({"f:a": {}, "f:containers": {APP: {"f:env": {"k:{}": {}}}}}));
    assert_eq!(entries[1]["fieldsV1"]["f:spec"], json!({"f:note": {}, "f:containers": {APP: {"f:tty": {}}}}));
}

#[test]
fn yielding_gives_up_only_what_the_other_manager_has_set() {
    let theirs =
        json!({"f:containers": {APP: {"f:name": {}, "f:image": {}, "f:resources": {"f:requests": {"f:cpu": {}}}}}});
    let container =
        |requests: Value| json!({"containers": [{"name": "app", "image": "a", "resources": {"requests": requests}}]});
    let mut body = container(json!({"cpu": "1", "memory": "1Gi"}));
    "containers[name=app].resources".parse::<FieldPath>().unwrap().yield_to(&theirs, &mut body);
    assert_eq!(body, container(json!({"memory": "1Gi"})));
}

#[test]
fn a_malformed_path_is_refused() {
    for text in ["", ".", "a.", "a..b", "a[0]", "a[b=c", "a[b=c]d", "a]", "a\\", "[a=b]"] {
        assert!(text.parse::<FieldPath>().is_err(), "{text}");
    }
}

/// Comparing each item with each member would take hours here.
#[test]
fn a_very_long_list_is_paired_item_by_item() {
    const LENGTH: usize = 20_000;
    let member = |at| (format!(r#"k:{{"name":"n{at}","protocol":"TCP"}}"#), json!({"f:name": {}, "f:same": {}}));
    let node = json!({"f:env": (0..LENGTH).map(member).collect::<Value>()});
    let desired = json!({"env": (0..LENGTH).map(|at| json!({"name": format!("n{at}"), "same": 1})).collect::<Value>()});
    let mut stored = desired.clone();
    stored["env"].as_array_mut().unwrap().iter_mut().for_each(|item| item["protocol"] = "TCP".into());
    let live = object(stored.clone(), &[("us", "Apply", node.clone()), ("them", "Apply", node.clone())]);
    assert_eq!(gap(desired.clone(), &live), None);
    assert!(is_contained(&json!({"spec": desired}), &live));
    assert_eq!(extract(&stored, &node), desired);
    assert_eq!(without_emptied_maps(&desired, &node), desired);
    let (mut overlaid, mut yielded) = (stored.clone(), desired.clone());
    overlay(&mut overlaid, &desired, &node);
    assert_eq!(overlaid, stored);
    "env".parse::<FieldPath>().unwrap().yield_to(&node, &mut yielded);
    assert_eq!(yielded["env"][LENGTH - 1], json!({"name": "n19999"}));
}
