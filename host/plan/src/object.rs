//! A stored Kubernetes object, decoded for the length of a pass.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::contract::ObjectRef;
use crate::identity::{Key, split_api_version};
use crate::memory::fingerprint;

/// The deepest nesting that `serde_json` decodes. The API server accepts far more.
pub const MAX_DEPTH: usize = 127;

/// The annotation in which `kubectl apply` repeats an object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Cheap to clone. It always has `apiVersion` and `kind`.
#[derive(Clone, PartialEq)]
pub struct Object {
    value: Arc<Value>,
    too_deep: bool,
}

/// Tells one stored version of one object from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u64, u64);

impl Stamp {
    /// `None` for version 0, which stands for those of an aggregated API that are no numbers.
    pub fn new(uid: &str, version: u64) -> Option<Self> {
        (version != 0).then(|| Self(fingerprint(uid), version))
    }
}

impl Object {
    pub fn new(value: Value) -> Self {
        Self { value: Arc::new(value), too_deep: false }
    }

    /// Decodes what the API server sent. List items lack their type, so it is passed in. Whatever
    /// nests too deep becomes `null`, which leaves the metadata usable.
    pub fn parse(json: &[u8], api_version: &str, kind: &str) -> Result<Self, serde_json::Error> {
        let (mut fields, too_deep): (serde_json::Map<String, Value>, bool) = match serde_json::from_slice(json) {
            Ok(fields) => (fields, false),
            Err(_) => (serde_json::from_slice(&cut_below(json, MAX_DEPTH))?, true),
        };
        fields.insert("apiVersion".into(), api_version.into());
        fields.insert("kind".into(), kind.into());
        Ok(Self { value: Arc::new(Value::Object(fields)), too_deep })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Part of it nested too deep to be decoded, and is missing from `value`.
    pub fn is_too_deep(&self) -> bool {
        self.too_deep
    }

    pub fn api_version(&self) -> &str {
        text(&self.value["apiVersion"])
    }

    pub fn kind(&self) -> &str {
        text(&self.value["kind"])
    }

    pub fn metadata(&self) -> &Value {
        &self.value["metadata"]
    }

    pub fn name(&self) -> &str {
        text(&self.metadata()["name"])
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        text(&self.metadata()["namespace"])
    }

    pub fn uid(&self) -> &str {
        text(&self.metadata()["uid"])
    }

    pub fn resource_version(&self) -> &str {
        text(&self.metadata()["resourceVersion"])
    }

    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::new(self.uid(), self.resource_version().parse().ok()?)
    }

    /// Whether one is a clone of the other, which is quicker to tell than whether they are equal.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }

    pub fn generation(&self) -> Option<i64> {
        self.metadata()["generation"].as_i64()
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata()["deletionTimestamp"].is_string()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata()["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata()["annotations"][key].as_str()
    }

    /// Whether an annotation that is a switch is on, which any value but `false` means.
    pub fn is_flagged(&self, annotation: &str) -> bool {
        self.annotation(annotation).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        items(&self.metadata()["finalizers"]).iter().map(text)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers().any(|finalizer| finalizer == name)
    }

    pub fn owner_references(&self) -> &[Value] {
        items(&self.metadata()["ownerReferences"])
    }

    /// The owner reference that its children have.
    pub(crate) fn controller_reference(&self) -> Value {
        serde_json::json!({
            "apiVersion": self.api_version(), "kind": self.kind(), "name": self.name(), "uid": self.uid(),
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    pub fn key(&self) -> Key {
        Key::new(split_api_version(self.api_version()).0, self.kind(), self.namespace(), self.name())
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            api_version: self.api_version().to_owned(),
            kind: self.kind().to_owned(),
            namespace: self.metadata()["namespace"].as_str().map(str::to_owned),
            name: self.name().to_owned(),
        }
    }
}

/// Shows the identity alone, because the body may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key(), self.resource_version())
    }
}

/// A string's text, and nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, and nothing for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Replaces each list or map that opens deeper than `limit` with `null`.
fn cut_below(json: &[u8], limit: usize) -> Vec<u8> {
    let mut kept = Vec::with_capacity(json.len());
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for &byte in json {
        if !in_string && matches!(byte, b'{' | b'[') {
            depth += 1;
            if depth == limit + 1 {
                kept.extend_from_slice(b"null");
            }
        }
        if depth <= limit {
            kept.push(byte);
        }
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    kept
}

/// The map under `key` of a map, made if it is not there.
pub(crate) fn section<'a>(map: &'a mut Value, key: &str) -> &'a mut Value {
    let section = &mut map[key];
    if !section.is_object() {
        *section = serde_json::Map::new().into();
    }
    section
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_that_nests_too_deep_keeps_its_metadata() {
        let deep = format!("{}\"]}}\\\"\"{}", r#"{"a":["#.repeat(200), "]}".repeat(200));
        let json = format!(r#"{{"spec":{deep},"metadata":{{"name":"deep"}}}}"#);
        let object = Object::parse(json.as_bytes(), "example.com/v1", "App").unwrap();
        assert!(object.is_too_deep());
        assert_eq!(object.key(), Key::new("example.com", "App", "", "deep"));
    }

    #[test]
    fn text_that_is_no_object_is_an_error() {
        for json in ["", "[]", "{", "404 page not found", "}}}"] {
            assert!(Object::parse(json.as_bytes(), "v1", "Pod").is_err(), "{json}");
        }
    }
}
