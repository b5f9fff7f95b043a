//! What a CRD's schema does to an object: it fills in defaults, and refuses undeclared fields.

use serde_json::Value;

pub fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(map) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    map.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, member) in map {
                fill_defaults(schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]), member);
            }
        }
        Value::Array(list) => list.iter_mut().for_each(|item| fill_defaults(&schema["items"], item)),
        _ => {}
    }
}

/// The path of a field of the object that the schema does not allow for.
pub fn undeclared(schema: &Value, object: &Value) -> Option<String> {
    find_undeclared(schema, object, true)
}

fn find_undeclared(schema: &Value, value: &Value, is_root: bool) -> Option<String> {
    match value {
        _ if !schema.is_object() => None,
        Value::Object(map) => map.iter().find_map(|(name, member)| {
            let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
            if is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
                return None;
            }
            let below = match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                Some(property) => find_undeclared(property, member, false)?,
                None if schema["x-kubernetes-preserve-unknown-fields"] == true => return None,
                None => String::new(),
            };
            Some(format!(".{name}{below}"))
        }),
        Value::Array(list) => list.iter().enumerate().find_map(|(index, item)| {
            find_undeclared(&schema["items"], item, false).map(|below| format!("[{index}]{below}"))
        }),
        _ => None,
    }
}
