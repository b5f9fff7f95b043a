//! Turns a write into a request, and tells from the reply whether the object is gone.

use std::fmt::Write as _;

use http::Method;
use pintle_plan::Object;
use pintle_plan::object::items;
use pintle_plan::request::{Operation, Refusal, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Request;
use crate::path;

pub fn request(Write { resource, key, manager, operation }: &Write, is_dry: bool) -> Result<Request, Refusal> {
    let stages = |is_dry: bool| if is_dry { "All" } else { "" };
    let patch = |status: bool, force: &str, content_type, body: String| {
        let path = path::object(resource, key)? + if status && resource.has_status { "/status" } else { "" };
        let path = path::with_query(path, &[("fieldManager", manager), ("force", force), ("dryRun", stages(is_dry))]);
        Ok(Request { content_type, ..Request::new(Method::PATCH, path, body.into()) })
    };
    match operation {
        Operation::Apply { body, status } => patch(*status, "true", "application/apply-patch+yaml", as_yaml(body)),
        Operation::Merge { patch: body, status } => patch(*status, "", "application/merge-patch+json", text(body)),
        Operation::Create { body, dry_run } => {
            let query = [("fieldManager", manager.as_str()), ("dryRun", stages(is_dry || *dry_run))];
            let path = path::with_query(path::collection(resource, Some(&key.namespace))?, &query);
            Ok(Request::new(Method::POST, path, text(body).into()))
        }
        Operation::Delete { uid, resource_version, orphan } => {
            let version = Some(resource_version).filter(|version| !version.is_empty());
            let options = json!({
                "apiVersion": "v1",
                "kind": "DeleteOptions",
                "preconditions": {"uid": uid, "resourceVersion": version},
                // With a body, the server does not look at the query.
                "dryRun": is_dry.then_some(["All"]),
                "propagationPolicy": if *orphan { "Orphan" } else { "Background" },
            });
            Ok(Request::new(Method::DELETE, path::object(resource, key)?, text(&options).into()))
        }
    }
}

/// `to_string` gives the same, more slowly, through a formatter.
fn text(body: &Value) -> String {
    serde_json::to_string(body).unwrap_or_default()
}

/// YAML looks 1,024 characters ahead for the colon after a key, and an escape takes up to six.
fn is_long(key: &str) -> bool {
    key.len() > 170
}

fn has_long_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(key, field)| is_long(key) || has_long_key(field)),
        _ => items(value).iter().any(has_long_key),
    }
}

/// Announces each long key with a question mark.
fn with_explicit_keys(value: &Value) -> String {
    let entry = |(key, field): (&String, &Value)| {
        format!("{}{}: {}", if is_long(key) { "? " } else { "" }, json!(key), with_explicit_keys(field))
    };
    match value {
        Value::Object(fields) => format!("{{{}}}", fields.iter().map(entry).collect::<Vec<_>>().join(",")),
        Value::Array(list) => format!("[{}]", list.iter().map(with_explicit_keys).collect::<Vec<_>>().join(",")),
        _ => text(value),
    }
}

/// The server reads an apply as YAML, which refuses or alters a few things that JSON allows.
fn as_yaml(body: &Value) -> String {
    // Without the marker, some of its parsers would take the text for JSON.
    let json = if has_long_key(body) { format!("--- {}", with_explicit_keys(body)) } else { text(body) };
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let mut yaml = String::with_capacity(json.len());
    for character in json.chars() {
        if matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            let _ = write!(yaml, "\\u{:04x}", u32::from(character));
        } else {
            yaml.push(character);
        }
    }
    yaml
}

/// Most kinds answer a completed delete with a `Status`. A CRD may name its kind that too.
pub fn is_status(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Type<'a> {
        api_version: &'a str,
        kind: &'a str,
    }
    serde_json::from_slice::<Type<'_>>(json).is_ok_and(|found| (found.api_version, found.kind) == ("v1", "Status"))
}

/// Whether the object in a reply is only the last state of one that the write has removed.
pub fn has_removed(operation: &Operation, object: &Object) -> bool {
    let is_deleted = matches!(operation, Operation::Delete { .. }) || object.is_terminating();
    let has_grace = object.metadata()["deletionGracePeriodSeconds"].as_i64().is_some_and(|seconds| seconds > 0);
    let is_namespace = (object.api_version(), object.kind()) == ("v1", "Namespace");
    let is_emptying = is_namespace && !items(&object.value()["spec"]["finalizers"]).is_empty();
    is_deleted && object.finalizers().next().is_none() && !has_grace && !is_emptying
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apply_escapes_only_what_yaml_would_not_keep() {
        assert_eq!(as_yaml(&json!("\u{7f}\u{85}\u{ffff}é😀")), r#""\u007f\u0085\uffffé😀""#);
    }

    #[test]
    fn a_terminating_object_is_gone_once_nothing_holds_it() {
        let removed = |kind: &str, finalizers: &[&str], grace: i64| {
            let metadata =
                json!({"deletionTimestamp": "t", "finalizers": finalizers, "deletionGracePeriodSeconds": grace});
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": {"finalizers": ["k"]}});
            has_removed(&Operation::Merge { patch: json!({}), status: false }, &Object::new(object))
        };
        assert!(removed("Pod", &[], 0));
        assert!(!removed("Pod", &["f"], 0) && !removed("Pod", &[], 30) && !removed("Namespace", &[], 0));
    }
}
