//! Markers, and the faults of one resource.

use super::*;

fn secret() -> Value {
    let object = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
        "stringData": {"password": "hunter2-hunter2"}, "data": {"binary": "/w=="},
    });
    resource(&object, &[])
}

#[test]
fn only_a_whole_string_value_is_a_marker() {
    let mut copy = config_map("copy", "!{x}");
    let others = json!({"!{x}": "key", "inside": "a !{x}", "two": "!{x}!{x}", "escaped": "!!{x}", "key": "!{x}"});
    copy["data"] = others;
    let references = json!([{"name": "x", "resource": "source", "path": "data.key", "example": [1]}]);
    let cluster = start(&[resource(&config_map("source", "!!{y}"), &[]), referring(&copy, references)]);
    let expected = json!({"!{x}": "key", "inside": "a !{x}", "two": "!{x}!{x}", "escaped": "!{x}", "key": "!{y}"});
    assert_eq!(cluster.object(&copy)["data"], expected);
}

#[test]
fn a_secrets_data_is_base64_unless_it_is_bound() {
    for (modifier, expected) in [("", "aHVudGVyMi1odW50ZXIy"), ("bindsecret", "hunter2-hunter2")] {
        let copy = config_map("copy", "!{x}");
        let references = json!([{"name": "x", "resource": "login", "path": "data.password", "modifier": modifier}]);
        assert_eq!(start(&[secret(), referring(&copy, references)]).object(&copy)["data"]["key"], expected);
    }
}

/// The resource `bad` must fail alone, keep its object, and show no Secret value.
#[track_caller]
fn assert_terminal(bad: Value, expected: &str) {
    let old = config_map("bad", "old");
    let mut cluster = start(&[resource(&old, &[])]);
    set(&mut cluster, &[bad, secret(), resource(&config_map("plain", ""), &[])]);
    assert_eq!(["bad", "plain"].map(|name| state(&cluster, name)), ["TerminalError", "Ready"], "{expected}");
    assert!(message(&cluster, "bad").contains(expected), "{}", message(&cluster, "bad"));
    assert_eq!(cluster.condition(this(), "Error").message, "failed resources: bad");
    assert_eq!(cluster.object(&old)["data"]["key"], "old");
    assert!(!format!("{} {:?}", cluster.object(this())["status"], cluster.events()).contains("hunter2"));
}

#[test]
fn a_bad_reference_fails_its_resource_alone() {
    let named = json!({"name": "x", "resource": "plain", "path": "kind"});
    let bound = |resource, path| json!([{"name": "x", "resource": resource, "path": path, "modifier": "bindsecret"}]);
    for (references, expected) in [
        (json!([]), r#"uses "x", which is not in `references`"#),
        (json!([named, named]), "references[1].name"),
        (json!([{"name": "x", "resource": "plain"}]), "references[0].path: a named reference needs one"),
        (json!([{"name": "x", "resource": "plain", "path": "a["}]), "is no path"),
        (json!([named, {"name": "unused", "resource": "plain", "path": "spec"}]), "finds nothing in `plain`"),
        (json!([named, {"resource": "login", "modifier": "shout"}]), "references[1].modifier"),
        (bound("plain", "data.key"), "only on a Secret"),
        (bound("login", "data.binary"), "finds nothing"),
    ] {
        assert_terminal(referring(&config_map("bad", "!{x}"), references), expected);
    }
}

#[test]
fn a_bad_manifest_fails_its_resource_alone() {
    let references = json!([{"name": "x", "resource": "login", "path": "data.password", "modifier": "bindsecret"}]);
    let check =
        |spec, expected| assert_terminal(json!({"name": "bad", "references": references, "spec": spec}), expected);
    for (field, value, expected) in [
        ("name", json!(null), "metadata.name: is required"),
        ("name", json!("!{x}"), "metadata.name: cannot come from a reference"),
        ("name", json!("a/b"), "metadata.name"),
        ("name", json!("a\nb"), "metadata.name"),
        ("namespace", json!("!{x}"), "metadata.namespace"),
        ("namespace", json!(1), "metadata.namespace"),
        ("labels", json!("!{x}"), "metadata.labels"),
        ("labels", json!({"pintle.dev/owner": "x"}), "own marks"),
        ("annotations", json!({"pintle.dev/mark": "x"}), "own marks"),
        ("annotations", json!({"teardown.pintle.dev/bundle": "x"}), "own marks"),
        ("finalizers", json!(["pintle.dev/bundle"]), "metadata.finalizers"),
        ("ownerReferences", json!({}), "must be a list"),
        ("ownerReferences", json!([{"controller": true}]), "names a controller"),
        ("deep", (0..70).fold(json!(1), |inner, _| json!([inner])), "levels deep"),
    ] {
        let mut object = config_map("bad", "new");
        object["metadata"][field] = value;
        check(json!({"object": object}), expected);
    }
    let typed = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop"}});
    let mut odd_template = deployment("bad", "app:1");
    odd_template["spec"]["template"]["metadata"] = json!([]);
    for (spec, expected) in [
        (json!({}), "spec.object"),
        (json!({"plugin": {"name": "p"}}), "spec.plugin"),
        (typed("!{x}", "ConfigMap"), "apiVersion: cannot come"),
        (typed("v1", "!{x}"), "kind: cannot come"),
        (typed("smith.atlassian.com/v1", "Bundle"), "cannot hold itself"),
        (odd_template, "spec.template.metadata"),
    ] {
        check(spec, expected);
    }
}

#[test]
fn a_refusal_that_quotes_a_bound_secret_is_masked_in_the_status() {
    let copy = config_map("copy", "!{x}");
    let references = json!([{"name": "x", "resource": "login", "path": "data.password", "modifier": "bindsecret"}]);
    let mut cluster = Cluster::new(crate::plugin());
    cluster.refuse(&copy, "hunter2-hunter2 will not do");
    set(&mut cluster, &[secret(), referring(&copy, references)]);
    assert_eq!(message(&cluster, "copy"), "ConfigMap/copy: [secret] will not do");
}

#[test]
fn the_env_hash_follows_data_outside_the_bundle_unless_it_is_disabled() {
    const HASH: &str = "smith.atlassian.com/envRefHash";
    let (followed, mut disabled) = (deployment("followed", "app:1"), deployment("disabled", "app:1"));
    disabled["spec"]["template"]["metadata"]["annotations"] = json!({HASH: "disabled"});
    let mut cluster = start(&[resource(&followed, &[]), resource(&disabled, &[])]);
    let hash =
        |cluster: &Cluster, of: &Value| cluster.object(of)["spec"]["template"]["metadata"]["annotations"][HASH].clone();
    let missing = hash(&cluster, &followed);

    let env = cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "env"}}));
    cluster.settle();
    assert_eq!(hash(&cluster, &followed), missing);
    cluster.edit(&env, json!({"data": {"A": "1"}}));
    cluster.settle();
    assert_ne!(hash(&cluster, &followed), missing);
    assert_eq!(hash(&cluster, &disabled), "disabled");
}
