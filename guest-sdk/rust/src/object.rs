//! A stored object: its JSON, and a typed view of it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, Index};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Condition, Error, ObjectRef, Result, Untyped, View, decode};
use crate::{items, text};

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// An object from the cluster. It dereferences to `K`, and can be indexed like JSON.
#[derive(Clone, PartialEq)]
pub struct Object<K = Untyped> {
    json: Value,
    view: K,
}

impl Object {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        Ok(serde_json::from_str::<Value>(json)?.into())
    }
}

impl From<Value> for Object {
    fn from(json: Value) -> Self {
        Self { json, view: Untyped }
    }
}

impl<K> Object<K> {
    /// The same object, seen as another type.
    pub fn typed<T: View>(self) -> Result<Object<T>> {
        Ok(Object { view: T::decode(&self.json)?, json: self.json })
    }

    /// The whole object.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Its typed view: the spec of a [`#[parent]`](macro@crate::parent), and otherwise the object.
    pub fn view(&self) -> &K {
        &self.view
    }

    /// Gives up all but the typed view.
    pub fn into_view(self) -> K {
        self.view
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        text(&self["metadata"]["name"])
    }

    /// `metadata.namespace`, which is empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        text(&self["metadata"]["namespace"])
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        text(&self["metadata"]["uid"])
    }

    /// `metadata.generation`, or 0 for a kind that has none.
    pub fn generation(&self) -> i64 {
        self["metadata"]["generation"].as_i64().unwrap_or_default()
    }

    /// `metadata.creationTimestamp`, which counts whole seconds. An object under review may have none yet.
    pub fn created(&self) -> Option<crate::Timestamp> {
        text(&self["metadata"]["creationTimestamp"]).parse().ok()
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    /// The owner reference of its controller, if it has one.
    pub fn controller(&self) -> Option<&Value> {
        items(&self["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
    }

    /// The stored status. A field that is not stored has its value from `S::default()`.
    pub fn status<S: Default + Serialize + DeserializeOwned>(&self) -> Result<S> {
        let mut status = serde_json::to_value(S::default())?;
        if let (Some(fields), Some(stored)) = (status.as_object_mut(), self["status"].as_object()) {
            fields.extend(stored.clone());
        }
        decode("status", &status)
    }

    /// The stored condition of this type.
    pub fn condition(&self, type_: &str) -> Option<Condition> {
        self.stored_condition(type_).map(Condition::from_stored)
    }

    /// Whether the stored condition of this type is true, and is not about an earlier generation.
    pub fn is_true(&self, type_: &str) -> bool {
        self.stored_condition(type_).is_some_and(|condition| {
            let generation = condition["observedGeneration"].as_i64();
            condition["status"] == "True" && generation.is_none_or(|generation| generation >= self.generation())
        })
    }

    fn stored_condition(&self, type_: &str) -> Option<&Value> {
        items(&self["status"]["conditions"]).iter().find(|condition| condition["type"] == type_)
    }

    /// Whether a Deployment or a StatefulSet has just the replicas that its spec asks for, all of
    /// them updated and available.
    pub fn is_rolled_out(&self) -> bool {
        let count = |field: &str| self["status"][field].as_i64().unwrap_or_default();
        let wanted = self["spec"]["replicas"].as_i64().unwrap_or(1);
        count("observedGeneration") >= self.generation()
            && ["replicas", "updatedReplicas", "availableReplicas"].into_iter().all(|field| count(field) == wanted)
    }

    /// One value of a Secret's `data`, decoded.
    pub fn secret_bytes(&self, key: &str) -> Option<Vec<u8>> {
        STANDARD.decode(self["data"][key].as_str()?).ok()
    }

    /// Like [`secret_bytes`](Self::secret_bytes), for a value that must be text.
    pub fn secret_text(&self, key: &str) -> Result<Option<String>> {
        let not_text = |_| Error::invalid(format_args!("key `{key}` of Secret/{}", self.name()), "is not UTF-8 text");
        self.secret_bytes(key).map(String::from_utf8).transpose().map_err(not_text)
    }
}

impl<K> Deref for Object<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.view
    }
}

/// A field that the object lacks is `null`.
impl<K> Index<&str> for Object<K> {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.json[field]
    }
}

impl<K> Serialize for Object<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

/// Shows the identity alone, because the body may be a Secret's.
impl<K> fmt::Debug for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&ObjectRef::from(self), f)
    }
}

impl<K> From<&Object<K>> for ObjectRef {
    fn from(object: &Object<K>) -> Self {
        object.json().into()
    }
}
