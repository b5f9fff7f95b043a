//! What a kind's schema does to an object: it fills in defaults, and finds what does not fit.

mod built_in;
mod structure;
#[cfg(test)]
mod tests;

use serde_json::Value;

use structure::Walk;

use crate::names;
use crate::object::Object;

/// Something in an object that the API server would refuse. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Such as `spec.ports[0].name`.
    pub field: String,
    pub kind: MisfitKind,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MisfitKind {
    Unknown,
    Missing,
    Wrong,
}

pub fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(map) => {
            // The server takes a null for a field that is left out.
            map.retain(|name, member| {
                let declared = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                !member.is_null() || !declared.is_object() || declared["nullable"] == true
            });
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

/// The path of a field of a custom resource that its schema does not allow for.
pub fn undeclared(schema: &Value, object: &Value) -> Option<String> {
    let misfits = Walk::fields_only().over(schema, object);
    misfits.into_iter().find(|misfit| misfit.kind == MisfitKind::Unknown).map(|misfit| misfit.field)
}

/// `custom` is the schema from a CRD. A kind without any schema has only its metadata checked.
pub fn misfits(custom: &Value, object: &Object) -> Vec<Misfit> {
    let built_in = built_in::of_kind(object.api_version(), object.kind());
    let mut misfits = Walk::thorough().over(built_in.unwrap_or(custom), object.value());
    if built_in.is_some() {
        // Controllers fill in what a status requires.
        misfits.retain(|misfit| misfit.kind != MisfitKind::Missing || !misfit.field.starts_with("status."));
    }
    let name = names::check_object_name(&object.key()).err();
    misfits.extend(name.map(|problem| Misfit { field: "metadata.name".into(), kind: MisfitKind::Wrong, problem }));
    misfits
}
