//! Schemas derived from types: for a CRD, and for the configuration.

pub mod crd;
pub mod embedded;
mod structural;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

const RULES: &str = "x-kubernetes-validations";
const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

fn inlined() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true)
}

/// The schema of `T` in the form that a CRD must have.
fn of_resource<T: JsonSchema>() -> Value {
    structural::convert(inlined().into_generator().into_root_schema_for::<T>().to_value()).into()
}

/// A struct in a configuration refuses unknown keys, so that a misspelt one is not lost in silence.
pub fn of_config<T: JsonSchema>() -> Value {
    let close = RecursiveTransform(|schema: &mut Schema| {
        if let Some(schema) = schema.as_object_mut()
            && schema.contains_key("properties")
            && !["additionalProperties", "oneOf", "anyOf", "allOf"].iter().any(|key| schema.contains_key(*key))
        {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    inlined().with_transform(close).into_generator().into_root_schema_for::<T>().to_value()
}

/// Adds a CEL rule to those that a schema has.
pub fn rule(rule: &'static str, message: &'static str) -> impl FnMut(&mut Schema) {
    move |schema| {
        if let Value::Array(rules) = schema.ensure_object().entry(RULES).or_insert_with(|| json!([])) {
            rules.push(json!({"rule": rule, "message": message}));
        }
    }
}
