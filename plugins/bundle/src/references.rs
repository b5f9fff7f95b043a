//! Replaces the `!{name}` markers in a manifest by values from other resources' live objects.
//!
//! Any such value may be a Secret's, so no error quotes one.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use crate::api::{Reference, Resource};
use crate::outcome::terminal;
use crate::path::Path;

/// `x`, if the whole text is `!{x}`.
pub fn marker(text: &str) -> Option<&str> {
    text.strip_prefix("!{")?.strip_suffix('}').filter(|name| !name.is_empty() && !name.contains(['{', '}']))
}

/// `!{x}`, if the whole text is `!!{x}`.
pub fn escaped_marker(text: &str) -> Option<&str> {
    text.strip_prefix('!').filter(|rest| marker(rest).is_some())
}

/// `sources` has the live object of each of the resource's dependencies.
pub fn substitute(manifest: &mut Value, resource: &Resource, sources: &BTreeMap<&str, &Object>) -> Result<()> {
    let mut values = BTreeMap::new();
    for (index, reference) in resource.references.iter().enumerate() {
        let Some(source) = sources.get(reference.resource.as_str()) else { continue };
        let in_field = |error| terminal(format_args!("references[{index}].{error}"));
        let source = modified(reference, source).map_err(in_field)?;
        let Some(name) = reference.name.as_deref() else { continue };
        if values.insert(name, look_up(reference, &source).map_err(in_field)?).is_some() {
            return Err(in_field(Error::invalid("name", format_args!("{name:?} is used twice"))));
        }
    }
    replace_markers(manifest, &values)
}

fn modified(reference: &Reference, source: &Object) -> Result<Value> {
    let mut object = source.json().clone();
    match reference.modifier.as_deref() {
        None | Some("") => {}
        Some("bindsecret") if source["apiVersion"] == "v1" && source["kind"] == "Secret" => {
            for (key, value) in object.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
                // JSON has no place for bytes that are not text, so a path to them finds nothing.
                *value = source.secret_text(key).ok().flatten().into();
            }
        }
        Some("bindsecret") => return Err(Error::invalid("modifier", "`bindsecret` is valid only on a Secret")),
        Some(other) => return Err(Error::invalid("modifier", format_args!("{other:?} is unknown: use `bindsecret`"))),
    }
    Ok(object)
}

fn look_up(reference: &Reference, source: &Value) -> Result<Value> {
    let text = reference.path.as_deref().ok_or_else(|| Error::invalid("path", "a named reference needs one"))?;
    let problem = |problem: &str| Error::invalid("path", format_args!("{text:?} {problem}"));
    let path = Path::parse(text).ok_or_else(|| problem(r#"is no path like `a.b[0].c[?(@.key=="text")].d`"#))?;
    path.find(source).cloned().ok_or_else(|| problem(&format!("finds nothing in `{}`", reference.resource)))
}

fn replace_markers(value: &mut Value, values: &BTreeMap<&str, Value>) -> Result<()> {
    match value {
        Value::Object(fields) => fields.values_mut().try_for_each(|field| replace_markers(field, values))?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| replace_markers(item, values))?,
        Value::String(text) => {
            if let Some(name) = marker(text) {
                let undeclared = || terminal(format_args!("the manifest uses {name:?}, which is not in `references`"));
                *value = values.get(name).ok_or_else(undeclared)?.clone();
            } else if let Some(literal) = escaped_marker(text) {
                *value = literal.into();
            }
        }
        _ => {}
    }
    Ok(())
}
