//! Brings a child into the one form in which it is hashed and sent.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use crate::identity::Key;
use crate::text::digest;

const SET_BY_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// These come along when a plugin builds on an object that it has read. The second would also
/// copy a Secret's values into its metadata.
pub const SET_BY_TOOLS: [&str; 2] = ["deployment.kubernetes.io/revision", crate::object::LAST_APPLIED];

/// A custom resource with an empty collection here gets a new `resourceVersion` on every apply.
const METADATA_COLLECTIONS: [&str; 4] = ["annotations", "finalizers", "labels", "ownerReferences"];

pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub fn tidy_metadata(metadata: &mut Map<String, Value>, key: &Key) {
    metadata.retain(|field, _| !SET_BY_SERVER.contains(&field.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|name, value| value.is_null() || !SET_BY_TOOLS.contains(&name.as_str()));
    }
    metadata.retain(|field, value| {
        let is_empty = value.is_null()
            || value.as_object().is_some_and(Map::is_empty)
            || value.as_array().is_some_and(Vec::is_empty);
        !(is_empty && METADATA_COLLECTIONS.contains(&field.as_str()))
    });
    if key.namespace.is_empty() {
        metadata.remove("namespace");
    } else {
        metadata.insert("namespace".into(), key.namespace.as_str().into());
    }
}

/// Moves `stringData` into `data`, since a key that is dropped from the former would stay. Checks
/// the values too: the server's complaint about one would quote it.
pub fn fold_secret(secret: &mut Map<String, Value>) -> Result<(), String> {
    let mut data = Map::new();
    for section in ["data", "stringData"] {
        let entries = match secret.remove(section) {
            Some(Value::Object(entries)) => entries,
            None | Some(Value::Null) => continue,
            Some(_) => return Err(format!("`{section}` must map keys to strings")),
        };
        for (key, value) in entries {
            let encoded = match value {
                Value::Null => Value::Null,
                Value::String(text) if section == "stringData" => STANDARD.encode(text).into(),
                Value::String(text) => match STANDARD.decode(text.replace(['\r', '\n'], "")) {
                    Ok(bytes) => STANDARD.encode(bytes).into(),
                    Err(_) => return Err(format!("`data.{key}` is not base64: encode it, or move it to `stringData`")),
                },
                _ => return Err(format!("`{section}.{key}` must be a string")),
            };
            data.insert(key, encoded);
        }
    }
    if !data.is_empty() {
        secret.insert("data".into(), data.into());
    }
    Ok(())
}

/// The hash in a child's mark. A Secret's values are left out, or anyone who can see its metadata
/// could test guesses against it.
pub fn stored_hash(body: &Value, key: &Key) -> String {
    let mut masked;
    let mut hashed = body;
    if key.is_secret() {
        masked = body.clone();
        masked.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten().for_each(|(_, value)| {
            value.take();
        });
        hashed = &masked;
    }
    digest(serde_json::to_vec(hashed).unwrap_or_default(), 32)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_hash_is_fixed_and_blind_to_secret_values() {
        let hash =
            |kind: &str, json: &str| stored_hash(&serde_json::from_str(json).unwrap(), &Key::new("", kind, "a", "b"));
        assert_eq!(
            hash("ConfigMap", r#"{"z": 9007199254740993, "data": {"k": "é"}}"#),
            "109c9309f414d11c4afaa8057788d080"
        );
        assert_eq!(hash("Secret", r#"{"data": {"k": "YQ=="}}"#), hash("Secret", r#"{"data": {"k": "Yg=="}}"#));
        assert_ne!(hash("Secret", r#"{"data": {"k": "YQ=="}}"#), hash("Secret", r#"{"data": {"l": "YQ=="}}"#));
    }

    #[test]
    fn string_data_wins_over_data() {
        let mut secret = json!({"data": {"a": "b2\nxk", "b": "b2\nxk"}, "stringData": {"a": "new"}});
        fold_secret(secret.as_object_mut().unwrap()).unwrap();
        assert_eq!(secret, json!({"data": {"a": "bmV3", "b": "b2xk"}}));
    }
}
