//! The labels and the annotation by which a child is known. Their form is stored, so it is fixed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::contract::Removal;
use crate::identity::Key;
use crate::object::{Object, section};
use crate::text::digest;

/// A hash of the plugin and the parent. Children are watched and indexed by it.
pub const OWNER_LABEL: &str = "pintle.dev/owner";
/// Spreads parents over shards.
pub const BUCKET_LABEL: &str = "pintle.dev/bucket";
/// Holds a [`Mark`].
pub const MARK_ANNOTATION: &str = "pintle.dev/mark";

const PLACES: [(&str, &[&str]); 2] = [("labels", &[OWNER_LABEL, BUCKET_LABEL]), ("annotations", &[MARK_ANNOTATION])];
pub const BUCKETS: u8 = 64;
const VERSION: u32 = 1;

/// The value of [`OWNER_LABEL`]. It leaves out the UID, so that a restored parent finds its children.
pub fn owner_hash(plugin: &str, parent: &Key) -> String {
    digest(format!("{plugin}\n{}", parent.encode()), 32)
}

/// The value of [`BUCKET_LABEL`].
pub fn bucket(parent: &Key) -> u8 {
    u8::from_str_radix(&digest(parent.encode(), 2), 16).unwrap_or_default() % BUCKETS
}

/// How a mark's `after` names a sibling. Whole keys could outgrow the limit on annotations.
pub fn sibling_hash(sibling: &Key) -> String {
    digest(sibling.encode(), 12)
}

/// How a mark's `generated` names the revision of a key.
pub fn revision_hash(revision: &str) -> String {
    digest(revision, 12)
}

/// All that the host needs to know about a child when the plugin cannot be asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    v: u32,
    pub plugin: String,
    pub parent: Key,
    /// The object that the mark was written on. On a copy, it does not match.
    pub child: Key,
    /// Of the desired form, without any Secret value.
    pub hash: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub removal: Removal,
    /// Its dependents stay when it is deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphan: bool,
    /// A hash of the revision of each generated key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub generated: BTreeMap<String, String>,
}

impl Mark {
    pub fn new(plugin: &str, parent: &Key, child: &Key, hash: &str, removal: Removal) -> Self {
        Self {
            v: VERSION,
            plugin: plugin.to_owned(),
            parent: parent.clone(),
            child: child.clone(),
            hash: hash.to_owned(),
            after: Vec::new(),
            removal,
            orphan: false,
            generated: BTreeMap::new(),
        }
    }

    /// Reads the annotation's value. A version from a later release is not guessed at.
    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str::<Self>(annotation).ok().filter(|mark| mark.v == VERSION)
    }

    pub fn is_from_later_release(annotation: &str) -> bool {
        serde_json::from_str::<Value>(annotation).is_ok_and(|mark| mark["v"].as_u64() > Some(VERSION.into()))
    }

    pub fn on(object: &Object) -> Option<Self> {
        object.annotation(MARK_ANNOTATION).and_then(Self::parse)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn is_retained(&self) -> bool {
        self.removal == Removal::Retain
    }

    /// Whether the garbage collector deletes the child, through an owner reference. It would
    /// misread a reference across namespaces, and would cascade to the child's dependents.
    pub fn is_collected(&self) -> bool {
        let in_reach = self.parent.namespace.is_empty() || self.parent.namespace == self.child.namespace;
        self.removal == Removal::Delete && !self.orphan && in_reach
    }

    /// Whether the host must delete the child itself, and so needs a finalizer on the parent.
    pub fn needs_finalizer(&self) -> bool {
        !self.is_retained() && !self.is_collected()
    }
}

/// Takes the host's marks and the record of field managers out of an object.
pub fn strip(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.remove("managedFields");
    for (section, keys) in PLACES {
        let Some(entries) = metadata.get_mut(section).and_then(Value::as_object_mut) else { continue };
        entries.retain(|key, _| !keys.contains(&key.as_str()));
        if entries.is_empty() {
            metadata.remove(section);
        }
    }
}

/// Serialises an object as [`strip`] would leave it, without copying it.
pub(crate) struct Unmarked<'a>(pub &'a Value);

impl Serialize for Unmarked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Some(fields), Some(metadata)) = (self.0.as_object(), self.0["metadata"].as_object()) else {
            return self.0.serialize(serializer);
        };
        let kept = metadata.iter().filter(|(key, _)| *key != "managedFields");
        let mut head = Value::from_iter([("metadata", Value::from_iter(kept.map(|(key, it)| (key, it.clone()))))]);
        strip(&mut head);
        serializer.collect_map(fields.iter().map(|(key, field)| (key, head.get(key).unwrap_or(field))))
    }
}

/// Gives an object just the marks and field managers that `original` has. Its `metadata` must be a map.
pub(crate) fn restore(object: &mut Value, original: &Object) {
    strip(object);
    let (metadata, stored) = (&mut object["metadata"], original.metadata());
    if let Some(managers) = stored.get("managedFields") {
        metadata["managedFields"] = managers.clone();
    }
    for (place, keys) in PLACES {
        for (key, mark) in keys.iter().filter_map(|key| Some((key, stored[place].get(key)?))) {
            section(metadata, place)[key] = mark.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unmarked_object_reads_like_a_stripped_one() {
        let metadata = serde_json::json!({
            "name": "a", "managedFields": [{}], "labels": {OWNER_LABEL: "o", "app": "a"}, "annotations": {MARK_ANNOTATION: ""},
        });
        for metadata in [metadata, Value::Null] {
            let mut object = serde_json::json!({"kind": "Pod", "metadata": metadata, "spec": {"managedFields": 1}});
            let unmarked = serde_json::to_string(&Unmarked(&object)).unwrap();
            strip(&mut object);
            assert_eq!(unmarked, object.to_string());
        }
    }

    #[test]
    fn the_stored_form_of_a_mark_is_fixed() {
        let (parent, child) = (Key::new("example.com", "Shop", "a", "b"), Key::new("", "Secret", "a", "c"));
        let stored = r#"{"v":1,"plugin":"shop","parent":"example.com/Shop/a/b","child":"/Secret/a/c","hash":"00","removal":"retain"}"#;
        let mark = Mark::new("shop", &parent, &child, "00", Removal::Retain);
        assert_eq!(mark.encode(), stored);
        assert_eq!(Mark::parse(stored), Some(mark));
        assert_eq!(Mark::parse(&stored.replace(r#""v":1"#, r#""v":2"#)), None);
        assert_eq!(owner_hash("shop", &parent), "d62e5246f80cbff94da5c5a60dd96c88");
        assert_eq!((bucket(&parent), sibling_hash(&child).as_str()), (10, "96378eb8d8a5"));

        let options = r#""after":["96378eb8d8a5"],"removal":"delete-after-finalize","orphan":true,"generated":{"key":"6b86b273ff34"}"#;
        let full = stored.replace(r#""removal":"retain""#, options);
        assert_eq!((Mark::parse(&full).unwrap().encode(), revision_hash("1").as_str()), (full, "6b86b273ff34"));
        let tenants = crate::Plugin::named("team/shop");
        assert_eq!(
            [tenants.manager(), tenants.patch_manager("00"), tenants.finalizer(), tenants.teardown_annotation()],
            ["pintle/team_shop", "pintle/team_shop/00", "pintle.dev/team_shop", "teardown.pintle.dev/team_shop"]
        );
    }
}
