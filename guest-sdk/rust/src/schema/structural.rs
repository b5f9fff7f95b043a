//! Turns a JSON Schema into a structural one, which is all that the API server takes.
//!
//! What cannot be said structurally becomes free-form, and is checked when it is decoded.

use serde_json::{Map, Value, json};

use super::{FREE_FORM, INT_OR_STRING, RULES};
use crate::value::{items, text};

type Schema = Map<String, Value>;

const KEPT_AS_THEY_ARE: [&str; 12] = [
    "default",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
];

pub fn convert(source: Value) -> Schema {
    let Value::Object(mut source) = source else { return free_form() };
    let alternatives = source.remove("oneOf").or_else(|| source.remove("anyOf"));
    let mut schema = match alternatives {
        Some(Value::Array(alternatives)) => {
            unite(alternatives.into_iter().filter(|it| it["type"] != "null").map(convert).collect())
        }
        _ => Schema::new(),
    };
    for (keyword, value) in source {
        add_keyword(&mut schema, keyword, value);
    }
    if type_of(&schema) == "integer" {
        narrow_integer(&mut schema);
    }
    if type_of(&schema) == "array" {
        schema.entry("items").or_insert_with(|| free_form().into());
    }
    if !schema.contains_key("type") && !schema.contains_key(INT_OR_STRING) {
        schema.extend(free_form());
    }
    schema
}

fn add_keyword(schema: &mut Schema, keyword: String, value: Value) {
    let (keyword, value) = match (keyword.as_str(), value) {
        // The API server drops a null where the schema has no place for one, which is what `None` means.
        (_, Value::Null) => return,
        ("type", Value::Array(types)) => match &without_null(types)[..] {
            [only] => (keyword, only.clone()),
            [a, b] if is_int_or_string(text(a), text(b)) => (INT_OR_STRING.into(), true.into()),
            _ => return,
        },
        ("const", value) => ("enum".into(), json!([value])),
        ("enum", Value::Array(values)) => (keyword, values.into_iter().filter(|it| !it.is_null()).collect()),
        ("description", Value::String(lines)) => (keyword, unwrap_lines(&lines).into()),
        ("items", schema) => (keyword, convert(schema).into()),
        ("properties", Value::Object(fields)) => {
            let mut all = take_object(schema, "properties");
            all.extend(fields.into_iter().map(|(name, field)| (name, convert(field).into())));
            (keyword, all.into())
        }
        ("additionalProperties" | "unevaluatedProperties", Value::Bool(false)) => return,
        ("additionalProperties" | "unevaluatedProperties", Value::Bool(true)) | ("patternProperties", _) => {
            (FREE_FORM.into(), true.into())
        }
        ("additionalProperties", values) => (keyword, convert(values).into()),
        (RULES, Value::Array(rules)) => {
            let inner = schema.remove(RULES).unwrap_or_default();
            (keyword, items(&inner).iter().cloned().chain(rules).collect())
        }
        ("type" | "format", value) => (keyword, value),
        (other, value) if KEPT_AS_THEY_ARE.contains(&other) || other.starts_with("x-kubernetes-") => (keyword, value),
        _ => return,
    };
    schema.insert(keyword, value);
    // A struct with a flattened map has both, and a CRD may not.
    if schema.contains_key("properties") && schema.remove("additionalProperties").is_some() {
        schema.extend(free_form());
    }
}

/// One schema that takes whatever any of these does.
fn unite(mut alternatives: Vec<Schema>) -> Schema {
    alternatives.dedup();
    let all = |wanted: &str| alternatives.iter().all(|schema| type_of(schema) == wanted);
    match &alternatives[..] {
        [only] => only.clone(),
        _ if all("string") => unite_strings(&alternatives),
        _ if all("object") => unite_objects(alternatives),
        [a, b] if is_int_or_string(type_of(a), type_of(b)) => Schema::from_iter([(INT_OR_STRING.into(), true.into())]),
        _ => free_form(),
    }
}

fn unite_strings(alternatives: &[Schema]) -> Schema {
    let mut schema = Schema::from_iter([("type".into(), "string".into())]);
    if let Some(values) = alternatives.iter().map(|it| it.get("enum").map(items)).collect::<Option<Vec<_>>>() {
        schema.insert("enum".into(), values.concat().into());
    }
    schema
}

fn unite_objects(alternatives: Vec<Schema>) -> Schema {
    let mut schema = Schema::from_iter([("type".into(), "object".into())]);
    let mut fields = Map::new();
    for mut alternative in alternatives {
        if alternative.contains_key(FREE_FORM) || alternative.contains_key("additionalProperties") {
            schema.extend(free_form());
        }
        for (name, field) in take_object(&mut alternative, "properties") {
            let field = match (fields.remove(&name), field) {
                (Some(Value::Object(earlier)), Value::Object(field)) => unite(vec![earlier, field]).into(),
                (_, field) => field,
            };
            fields.insert(name, field);
        }
    }
    // A default would be filled in for the other alternatives too.
    for field in fields.values_mut().filter_map(Value::as_object_mut) {
        field.remove("default");
    }
    schema.insert("properties".into(), fields.into());
    schema
}

/// Kubernetes knows two formats of integer, and warns of any other.
fn narrow_integer(schema: &mut Schema) {
    let format = match schema.get("format").map_or("", text) {
        "int8" | "uint8" | "int16" | "uint16" | "int32" | "int" => "int32",
        "uint32" | "uint" => {
            schema.entry("maximum").or_insert(u32::MAX.into());
            "int64"
        }
        _ => "int64",
    };
    schema.insert("format".into(), format.into());
}

/// Joins the lines of a doc comment's paragraphs.
fn unwrap_lines(comment: &str) -> String {
    comment.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}

fn is_int_or_string(a: &str, b: &str) -> bool {
    matches!((a, b), ("integer", "string") | ("string", "integer"))
}

fn without_null(types: Vec<Value>) -> Vec<Value> {
    types.into_iter().filter(|name| name != "null").collect()
}

fn take_object(schema: &mut Schema, keyword: &str) -> Map<String, Value> {
    match schema.remove(keyword) {
        Some(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

fn type_of(schema: &Schema) -> &str {
    schema.get("type").map_or("", text)
}

fn free_form() -> Schema {
    Schema::from_iter([(FREE_FORM.into(), true.into())])
}
