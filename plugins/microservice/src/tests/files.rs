//! Rendering and overrides.

use super::*;

#[test]
fn a_file_is_compact_json_sorted_by_byte_at_every_level() {
    let content = json!({"é": 1, "b": [{"z": 1, "a": "\n"}], "B": {}});
    let rig = Rig::new(json!({"config": {"a.json": {"content": content}, "a.js": {"format": "js"}}}));
    assert_eq!(rig.file("a.json"), r#"{"B":{},"b":[{"a":"\n","z":1}],"é":1}"#);
    assert_eq!(rig.file("a.js"), "module.exports = {}");
}

#[test]
fn the_specific_override_wins_and_other_keys_do_not_count() {
    let mut rig = Rig::running();
    rig.0.set_auto_ready(true);
    rig.set_overrides(json!({
        "app.json": r#"{"v": null, "a": {"x": 1, "y": [1]}, "b": {"c": 1}}"#,
        "web-config--app.json": r#"{"a": {"y": [2]}, "b": 3}"#,
        "other-config--app.json": "{oops",
        "unused.json": "{oops",
    }));
    assert_eq!(rig.file("app.json"), r#"{"a":{"x":1,"y":[2]},"b":3,"v":null}"#);
    rig.assert_condition("ConfigValid", true, "Rendered");
}

#[test]
fn an_override_that_is_no_object_is_named_but_not_quoted() {
    for text in ["{hunter2", r#""hunter2""#, "[]", "null", "", &"[".repeat(1000)] {
        let mut rig = Rig::running();
        rig.set_overrides(json!({"web-config--app.json": text}));
        rig.assert_condition("ConfigValid", false, "BadOverride");
        let message = "the key `web-config--app.json` of ConfigMap/over must be a JSON object: see its line 1";
        assert_eq!(rig.0.events(), [Event::warning("BadOverride", message)]);
        rig.assert_condition("Ready", true, "Running");
    }
}

#[test]
fn a_bad_override_lets_the_service_scale_but_nothing_start_or_come_back() {
    let mut rig = Rig::running();
    rig.set_overrides(json!({"app.json": "{oops"}));
    rig.ask_for(2);
    rig.edit(json!({"instanceCount": 3, "serviceType": "NodePort", "generateToken": true}));
    rig.assert_deployed(1, 3);
    assert_eq!(rig.status(), Status::RUNNING);
    assert_eq!(rig.0.object(web("Service"))["spec"]["type"], "NodePort");

    for kind in ["Service", "ConfigMap", "Deployment"] {
        rig.delete(kind);
    }
    assert_eq!(rig.children(), [""; 0]);
    rig.assert_condition("Ready", false, "BadOverride");
    rig.set_overrides(json!({"app.json": "{}"}));
    rig.assert_deployed(2, 3);
}

#[test]
fn a_bad_override_holds_an_update_at_either_step() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    for (step, version, replicas) in [(Status::STOPPING, 1, 0), (Status::STARTING, 2, 1)] {
        rig.set_overrides(json!({"app.json": "{oops"}));
        rig.roll_out();
        assert_eq!(rig.status(), step);
        rig.assert_deployed(version, replicas);
        rig.set_overrides(json!({"app.json": "{}"}));
    }
    assert_eq!(rig.status(), Status::RUNNING);
}
