//! The schemas of Kubernetes' own kinds, in the form of a CRD's.
//!
//! A line of the table is a kind and its type, or a type and its fields. `!` marks a required
//! field, `[T]` a list, `{T}` a map and `(A|B)` a choice.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

pub const METADATA: &str = "meta.v1.ObjectMeta";

static SCHEMAS: LazyLock<HashMap<&str, Value>> = LazyLock::new(|| {
    let lines = include_str!("built_in.txt").lines().filter(|line| !line.starts_with('#'));
    let rows = lines.filter_map(|line| line.split_once(' '));
    rows.map(|(name, rest)| (name, if name.contains('/') { of_type(rest) } else { of_fields(rest) })).collect()
});

pub fn of_kind(api_version: &str, kind: &str) -> Option<&'static Value> {
    named(SCHEMAS.get(format!("{api_version}/{kind}").as_str())?["$ref"].as_str()?)
}

pub fn named(name: &str) -> Option<&'static Value> {
    SCHEMAS.get(name)
}

fn of_fields(fields: &str) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, type_) in fields.split(' ').filter_map(|field| field.split_once(':')) {
        required.extend(name.strip_suffix('!'));
        properties.insert(name.trim_end_matches('!').into(), of_type(type_));
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn of_type(type_: &str) -> Value {
    let between = |open, close| type_.strip_prefix(open)?.strip_suffix(close);
    if let Some(item) = between('[', ']') {
        return json!({"type": "array", "items": of_type(item)});
    }
    if let Some(member) = between('{', '}') {
        return json!({"type": "object", "additionalProperties": of_type(member)});
    }
    if let Some(choices) = between('(', ')') {
        // The server takes an empty string for a field that is not set.
        return json!({"type": "string", "enum": choices.split('|').chain([""]).collect::<Vec<_>>()});
    }
    match type_ {
        "any" => Value::Bool(true),
        "int-or-string" => json!({"x-kubernetes-int-or-string": true}),
        "quantity" => json!({"format": "quantity"}),
        "int32" => json!({"type": "integer", "format": "int32"}),
        "byte" => json!({"type": "string", "format": "byte"}),
        "string" | "boolean" | "integer" | "number" => json!({"type": type_}),
        name => json!({"$ref": name}),
    }
}
