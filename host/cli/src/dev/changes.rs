//! Tells what the plugins' writes have changed. It names fields and never values, which may come from a Secret.

use std::collections::HashMap;

use pintle_plan::preview::differences;
use pintle_plan::request::{CREATE_ONLY, Operation, Write};
use pintle_plan::text::printable;
use pintle_plan::{Key, Plugin, marks};
use serde_json::{Value, json};

const MOST_FIELDS: usize = 8;
/// The field manager of the host's own objects.
const HOST: &str = "pintle";

/// What was last applied to each object, by field manager and by whether it was the status.
#[derive(Default)]
pub struct Changes(HashMap<Key, HashMap<(String, bool), Value>>);

impl Changes {
    /// A line about a write that went through, unless it was only bookkeeping.
    pub fn describe(&mut self, Write { key, manager, operation, .. }: Write) -> Option<String> {
        if manager == HOST {
            return None;
        }
        let line = match operation {
            Operation::Create { .. } => return None,
            Operation::Delete { .. } => {
                self.0.remove(&key);
                format!("- {key}")
            }
            Operation::Merge { patch, .. } => format!("~ {key}: {}", fields(None, &content(patch))?),
            Operation::Apply { body, status } => {
                let is_new = body["metadata"]["resourceVersion"] == CREATE_ONLY;
                let body = content(body);
                let before = self.0.entry(key.clone()).or_default().insert((manager, status), body.clone());
                match fields(before, &body) {
                    _ if is_new => format!("+ {key}"),
                    Some(fields) => format!("~ {key}: {fields}"),
                    None if status || body == json!({}) => return None,
                    None => format!("~ {key}: applied again"),
                }
            }
        };
        Some(printable(&line, 1024))
    }
}

/// A body without its identity and without what the host adds. The log tells of conditions.
fn content(mut body: Value) -> Value {
    marks::strip(&mut body);
    let Some(sections) = body.as_object_mut() else { return body };
    sections.retain(|name, section| match (name.as_str(), section) {
        ("apiVersion" | "kind", _) => false,
        ("metadata", Value::Object(fields)) => {
            fields.retain(|field, entries| {
                let Value::Object(entries) = entries else { return false };
                entries.retain(|key, _| !key.starts_with(Plugin::TEARDOWN_PREFIX));
                (field == "labels" || field == "annotations") && !entries.is_empty()
            });
            !fields.is_empty()
        }
        ("status", Value::Object(fields)) => {
            fields.retain(|field, _| field != "conditions" && field != "observedGeneration");
            !fields.is_empty()
        }
        _ => true,
    });
    body
}

/// The maps alone, against which every other field shows as new.
fn outline(value: &Value) -> Value {
    let maps = value.as_object().into_iter().flatten().filter(|(_, inner)| inner.is_object());
    maps.map(|(key, inner)| (key.clone(), outline(inner))).collect()
}

fn fields(before: Option<Value>, after: &Value) -> Option<String> {
    let before = before.unwrap_or_else(|| outline(after));
    let mut paths: Vec<String> = differences(&before, after).into_iter().map(|field| field.path).collect();
    if paths.len() > MOST_FIELDS {
        let more = paths.split_off(MOST_FIELDS).len();
        paths.push(format!("{more} more"));
    }
    (!paths.is_empty()).then(|| paths.join(", "))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_write_is_told_by_its_fields_and_bookkeeping_is_not() {
        let mut changes = Changes::default();
        let mut tell = |manager: &str, operation| {
            let resource = pintle_plan::identity::SECRETS.clone();
            let key = resource.key("shop", "login");
            changes.describe(Write { resource, key, manager: manager.into(), operation }).unwrap_or_default()
        };
        let apply = |version: &str, data: Value| {
            let body = json!({"kind": "Secret", "metadata": {"resourceVersion": version}, "data": data});
            Operation::Apply { body, status: false }
        };
        assert_eq!(tell("app", apply(CREATE_ONLY, json!({"a": "1", "b": "1"}))), "+ Secret/login in shop");
        assert_eq!(tell("app", apply("7", json!({"a": "2", "b": "1"}))), "~ Secret/login in shop: data.a");
        assert_eq!(tell("app", apply("8", json!({"a": "2", "b": "1"}))), "~ Secret/login in shop: applied again");
        assert_eq!(tell("patcher", apply("8", json!({"c": "1"}))), "~ Secret/login in shop: data.c");
        let record = json!({"metadata": {"annotations": {"teardown.pintle.dev/app": "uid"}}});
        assert_eq!(tell("app", Operation::Merge { patch: record, status: false }), "");
        assert_eq!(tell(HOST, apply("9", json!({}))), "");
        assert_eq!(tell("app", Operation::Merge { patch: json!({"metadata": {"finalizers": []}}), status: false }), "");
        assert_eq!(tell("app", Operation::Apply { body: json!({"status": {"conditions": []}}), status: true }), "");
        let delete = Operation::Delete { uid: "u".into(), resource_version: "9".into(), orphan: false };
        assert_eq!(tell("app", delete), "- Secret/login in shop");
    }
}
