//! Renders the files in `/config` from the spec and an administrator's overrides.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use pintle_sdk::{overlay, serde_json};

use crate::api::{Format, Microservice};
use crate::children;

/// What a ConfigMap can hold.
const MAX_BYTES: usize = 1 << 20;

/// The text of each file, by name.
pub type Files = BTreeMap<String, String>;

/// The ConfigMap with the overrides, if one is named and exists.
pub fn overrides(service: &Microservice) -> Result<Option<Object>> {
    let Some(reference) = &service.config_overrides else { return Ok(None) };
    cluster::get_object(ObjectRef::new("v1", "ConfigMap", &reference.name))
}

pub fn render(service: &Object<Microservice>, overrides: Option<&Object>) -> Result<Files> {
    let mut files = Files::new();
    for (name, file) in &service.config {
        let mut content = Value::Object(file.content.clone());
        if let Some(overrides) = overrides {
            apply_override(&mut content, overrides, name)?;
            apply_override(&mut content, overrides, &format!("{}--{name}", children::config_name(service)))?;
        }
        content.sort_all_objects();
        let text = match file.format {
            Format::Json => content.to_string(),
            Format::Js => format!("module.exports = {content}"),
        };
        files.insert(name.clone(), text);
    }
    match files.values().map(String::len).sum::<usize>() {
        ..=MAX_BYTES => Ok(files),
        size => Err(bad_override(format!("the files would take {size} bytes, and a ConfigMap holds {MAX_BYTES}"))),
    }
}

fn apply_override(content: &mut Value, overrides: &Object, key: &str) -> Result<()> {
    let Some(text) = overrides["data"][key].as_str() else { return Ok(()) };
    // The message leaves out the text, which may hold a password.
    let fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        let (name, line) = (overrides.name(), error.line());
        bad_override(format!("the key `{key}` of ConfigMap/{name} must be a JSON object: see its line {line}"))
    })?;
    overlay(content, fields.into());
    Ok(())
}

fn bad_override(message: String) -> Error {
    Error::permanent("BadOverride", message)
}
