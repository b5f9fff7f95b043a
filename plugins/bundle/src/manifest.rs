//! Turns a resource into the object to apply.
//!
//! The host refuses a whole answer for one malformed child. Finding such a child here lets the others go on.

use std::collections::BTreeMap;

use pintle_sdk::pod;
use pintle_sdk::prelude::*;

use crate::api::Resource;
use crate::outcome::terminal;
use crate::references::{self, escaped_marker, marker};

const ENV_HASH: &str = "smith.atlassian.com/envRefHash";
const MAX_DEPTH: usize = 64;

/// The manifest as it is written in the Bundle.
fn written(resource: &Resource) -> Result<&Map<String, Value>> {
    let spec = &resource.spec;
    match spec.get("object") {
        _ if spec.contains_key("apiVersion") || spec.contains_key("kind") => Ok(spec),
        _ if spec.contains_key("plugin") => Err(terminal("spec.plugin: is not supported: use `spec.object`")),
        Some(Value::Object(manifest)) => Ok(manifest),
        _ => Err(terminal("spec.object: must be a manifest")),
    }
}

/// The identity of a resource's object, which is known before any reference is.
pub fn target(resource: &Resource) -> Result<ObjectRef> {
    let manifest = written(resource)?;
    let api_version = literal("apiVersion", manifest.get("apiVersion"))?;
    let kind = literal("kind", manifest.get("kind"))?;
    let name = literal("metadata.name", manifest.get("metadata").and_then(|metadata| metadata.get("name")))?;
    Ok(ObjectRef::new(api_version, kind, name))
}

fn literal<'a>(field: &str, value: Option<&'a Value>) -> Result<&'a str> {
    let problem = match value.and_then(Value::as_str) {
        None | Some("") => "is required",
        Some(text) if marker(text).or(escaped_marker(text)).is_some() => "cannot come from a reference",
        Some(text) if text.len() > 253 || text.contains(char::is_control) => "must be at most 253 printable characters",
        Some(text) => return Ok(text),
    };
    Err(Error::invalid(field, problem))
}

/// The manifest with its references filled in. `sources` has the live objects of its dependencies.
pub fn render(resource: &Resource, namespace: &str, sources: &BTreeMap<&str, &Object>) -> Result<Value> {
    let mut manifest = Value::from(written(resource)?.clone());
    references::substitute(&mut manifest, resource, sources)?;
    if depth(&manifest) > MAX_DEPTH {
        return Err(terminal(format_args!("the manifest nests more than {MAX_DEPTH} levels deep")));
    }
    check_metadata(&manifest["metadata"], namespace)?;
    if manifest["apiVersion"] == "apps/v1" && manifest["kind"] == "Deployment" {
        add_env_hash(&mut manifest)?;
    }
    Ok(manifest)
}

fn depth(value: &Value) -> usize {
    let inner = match value {
        Value::Object(fields) => fields.values().map(depth).max(),
        Value::Array(items) => items.iter().map(depth).max(),
        _ => None,
    };
    inner.map_or(0, |inner| inner + 1)
}

fn check_metadata(metadata: &Value, namespace: &str) -> Result<()> {
    let refuse = |field: &str, problem: &str| Err(Error::invalid(format_args!("metadata.{field}"), problem));
    if metadata["name"].as_str().is_some_and(|name| matches!(name, "." | "..") || name.contains(['/', '%'])) {
        return refuse("name", "must not be `.` or `..`, nor hold `/` or `%`");
    }
    let given = &metadata["namespace"];
    if !(given.is_null() || given == "" || given == namespace) {
        return refuse("namespace", "must be the Bundle's own: leave it out");
    }
    for field in ["labels", "annotations"] {
        match &metadata[field] {
            Value::Object(entries) if entries.keys().any(|key| pintle_sdk::names::is_mark(key)) => {
                return refuse(field, "has one of Pintle's own marks: leave it out");
            }
            Value::Object(_) | Value::Null => {}
            _ => return refuse(field, "must map keys to strings"),
        }
    }
    let list = |field: &str| match &metadata[field] {
        Value::Array(items) => Ok(items.as_slice()),
        Value::Null => Ok(&[][..]),
        _ => Err(Error::invalid(format_args!("metadata.{field}"), "must be a list")),
    };
    if list("finalizers")?.iter().filter_map(Value::as_str).any(|name| name.starts_with("pintle.dev/")) {
        return refuse("finalizers", "has one of Pintle's own: leave it out");
    }
    if list("ownerReferences")?.iter().any(|owner| owner["controller"] == true) {
        return refuse("ownerReferences", "names a controller, but the Bundle controls its objects");
    }
    Ok(())
}

/// Makes a change in the data behind the containers' environment replace the Pods.
fn add_env_hash(deployment: &mut Value) -> Result<()> {
    let Some(template) = deployment.pointer_mut("/spec/template") else { return Ok(()) };
    if template["metadata"]["annotations"][ENV_HASH] == "disabled" {
        return Ok(());
    }
    let hash = pod::hash_sources(pod::env_sources(template))
        .map_err(|error| Error::invalid("spec.template", format_args!("cannot read an `env` source: {error}")))?;
    let slot = ["metadata", "annotations", ENV_HASH]
        .into_iter()
        .try_fold(template, |parent, key| (parent.is_object() || parent.is_null()).then(|| &mut parent[key]));
    *slot.ok_or_else(|| Error::invalid("spec.template.metadata.annotations", "must map keys to strings"))? =
        hash.into();
    Ok(())
}
