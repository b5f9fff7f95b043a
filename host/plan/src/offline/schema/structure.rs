//! Walks an object along its schema.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::{Misfit, MisfitKind, built_in};
use crate::names;
use crate::object::{items, text};

/// What a CRD may say of a value, beyond its structure. They mean the same in JSON Schema.
const CONSTRAINTS: [&str; 16] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
];
const MOST_MISFITS: usize = 1000;

pub struct Walk {
    /// Values and metadata are checked too.
    is_thorough: bool,
    field: String,
    misfits: Vec<Misfit>,
}

impl Walk {
    pub fn fields_only() -> Self {
        Self { is_thorough: false, field: String::new(), misfits: Vec::new() }
    }

    pub fn thorough() -> Self {
        Self { is_thorough: true, ..Self::fields_only() }
    }

    /// An unknown field comes first, as it is often the missing one misspelt.
    pub fn over(mut self, schema: &Value, object: &Value) -> Vec<Misfit> {
        let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
        self.value(if schema.is_object() { schema } else { &anything }, object);
        self.misfits.sort_by_key(|misfit| misfit.kind != MisfitKind::Unknown);
        self.misfits
    }

    fn note(&mut self, kind: MisfitKind, problem: impl Into<String>) {
        if self.misfits.len() < MOST_MISFITS {
            self.misfits.push(Misfit { field: self.field.clone(), kind, problem: problem.into() });
        }
    }

    fn at(&mut self, step: &str, visit: impl FnOnce(&mut Self)) {
        let length = self.field.len();
        if length > 0 && !step.starts_with('[') {
            self.field.push('.');
        }
        self.field.push_str(step);
        visit(self);
        self.field.truncate(length);
    }

    fn value(&mut self, schema: &Value, value: &Value) {
        if let Some(name) = schema["$ref"].as_str() {
            return self.built_in(name, value);
        }
        if !schema.is_object() || (value.is_null() && schema["nullable"] == true) {
            return;
        }
        if self.is_thorough
            && let Err(problem) = check_type(schema, value).and_then(|()| check_value(schema, value))
        {
            return self.note(MisfitKind::Wrong, problem);
        }
        match value {
            Value::Object(map) => self.members(schema, map),
            Value::Array(list) => {
                for (index, item) in list.iter().enumerate() {
                    self.at(&format!("[{index}]"), |walk| walk.value(&schema["items"], item));
                }
            }
            _ => {}
        }
    }

    fn members(&mut self, schema: &Value, map: &Map<String, Value>) {
        let is_resource = self.field.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        // The server drops a null.
        for (name, member) in map.iter().filter(|(_, member)| !member.is_null()) {
            let declared = schema["properties"].get(name).or(schema.get("additionalProperties"));
            self.at(name, |walk| match (name.as_str(), declared) {
                ("metadata", _) if is_resource && walk.is_thorough => walk.built_in(built_in::METADATA, member),
                ("apiVersion" | "kind" | "metadata", _) if is_resource => {}
                (_, Some(declared)) => walk.value(declared, member),
                _ if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
                _ => walk.note(MisfitKind::Unknown, unknown(schema, name)),
            });
        }
        for name in items(&schema["required"]).iter().map(text) {
            if map.get(name).is_none_or(|member| member.is_null() && schema["properties"][name]["nullable"] != true) {
                self.at(name, |walk| walk.note(MisfitKind::Missing, "is required"));
            }
        }
    }

    fn built_in(&mut self, type_: &str, value: &Value) {
        self.value(built_in::named(type_).unwrap_or(&Value::Null), value);
        let mut refuse = |field: &str, problem: String| self.at(field, |walk| walk.note(MisfitKind::Wrong, problem));
        match type_ {
            "core.v1.Container" | "core.v1.Volume"
                if value["name"].as_str().is_some_and(|name| !names::is_dns_label(name)) =>
            {
                refuse("name", names::DNS_LABEL.into());
            }
            built_in::METADATA => {
                for (key, label) in value["labels"].as_object().into_iter().flatten() {
                    let field = format!("labels.{key}");
                    if !names::is_label_key(key) {
                        refuse(&field, format!("the key must be {}, after an optional `domain/`", names::LABEL_PART));
                    } else if !names::is_label_value(text(label)) {
                        refuse(&field, format!("must be {}", names::LABEL_PART));
                    }
                }
            }
            _ => {}
        }
    }
}

fn unknown(schema: &Value, name: &str) -> String {
    let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let distances = known.map(|known| (strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()), known));
    match distances.min().filter(|(distance, _)| *distance <= name.len().div_ceil(4)) {
        Some((_, known)) => format!("unknown field, did you mean `{known}`?"),
        None => "unknown field".into(),
    }
}

fn check_type(schema: &Value, value: &Value) -> Result<(), String> {
    let (fits, wanted) = match text(&schema["type"]) {
        "object" => (value.is_object(), "a map"),
        "array" => (value.is_array(), "a list"),
        "string" => (value.is_string(), "a string"),
        "boolean" => (value.is_boolean(), "true or false"),
        "number" => (value.is_number(), "a number"),
        "integer" => (is_integer(value), "an integer"),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (is_integer(value) || value.is_string(), "an integer or a string")
        }
        _ => return Ok(()),
    };
    let found = match value {
        _ if fits => return Ok(()),
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) if is_integer(value) => "an integer",
        Value::Number(_) => "a fraction or a number past 64 bits",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    Err(format!("must be {wanted}, not {found}"))
}

/// Some languages write every number as `1.0`.
fn is_integer(value: &Value) -> bool {
    value.is_i64() || value.as_f64().is_some_and(|number| number.fract() == 0.0 && number.abs() <= 2_f64.powi(53))
}

fn check_value(schema: &Value, value: &Value) -> Result<(), String> {
    let choices = items(&schema["enum"]);
    if !choices.is_empty() && !choices.contains(value) {
        let named: Vec<String> = choices.iter().filter(|choice| *choice != "").map(Value::to_string).collect();
        return Err(format!("must be one of {}", named.join(", ")));
    }
    match text(&schema["format"]) {
        "int32" if value.as_i64().is_some_and(|number| i32::try_from(number).is_err()) => {
            return Err("must fit in 32 bits".into());
        }
        "byte" if BASE64_STANDARD.decode(text(value).replace(['\r', '\n'], "")).is_err() => {
            return Err("must be base64".into());
        }
        "quantity" if crate::fields::quantity(value).is_none() => {
            return Err("must be a quantity, such as 250m or 1Gi".into());
        }
        _ => {}
    }
    let constraints: Map<String, Value> =
        CONSTRAINTS.iter().filter_map(|name| Some(((*name).to_owned(), schema.get(name)?.clone()))).collect();
    if constraints.is_empty() {
        return Ok(());
    }
    // A pattern that only Go understands is left to the real server.
    let Ok(validator) = jsonschema::draft4::new(&constraints.into()) else { return Ok(()) };
    validator.validate(value).map_err(|error| error.masked().to_string())
}
