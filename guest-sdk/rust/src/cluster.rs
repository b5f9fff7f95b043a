//! Reads from the host's cache.
//!
//! Each is tracked: when its answer changes, the parent is reconciled again, even if the read found
//! nothing. A read needs `reads` access; for a child, use [`Parent::live`](crate::Parent::live).

use serde_json::Value;

use crate::wit::cluster::{self, Scope};
use crate::{Error, Kind, Object, ObjectRef, Result, View, host};

/// The object of this name in the parent's namespace, or a cluster-scoped one.
pub fn get<K: Kind>(name: &str) -> Result<Option<Object<K>>> {
    get_object(ObjectRef::of::<K>(name))?.map(typed).transpose()
}

/// Any object, as JSON. [`Object::typed`] decodes it.
pub fn get_object(target: impl Into<ObjectRef>) -> Result<Option<Object>> {
    host::get(&target.into()).map_err(Error::from_read)?.as_deref().map(Object::parse).transpose()
}

/// The objects in the parent's namespace that match a label selector, in order of name.
pub fn select<K: Kind>(labels: &str) -> Result<Vec<Object<K>>> {
    select_objects(&Query::of::<K>().labels(labels))?.into_iter().map(typed).collect()
}

/// The objects that match a query, as JSON, in order of namespace, then name.
pub fn select_objects(query: &Query) -> Result<Vec<Object>> {
    host::select(&query.0).map_err(Error::from_read)?.iter().map(|json| Object::parse(json)).collect()
}

/// Names the object in an error, which would otherwise seem to be about the parent.
pub(crate) fn typed<K: View>(object: Object) -> Result<Object<K>> {
    let target = ObjectRef::from(&object);
    object.typed().map_err(|error| Error::permanent("UnreadableObject", format_args!("{target}: {error}")))
}

/// Which objects to list. By default, all of one kind in the parent's namespace.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query(cluster::Query);

impl Query {
    /// A query for any kind.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(cluster::Query {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            scope: Scope::ParentNamespace,
            label_selector: String::new(),
            extra: None,
        })
    }

    /// A query for a kind that has a type.
    pub fn of<K: Kind>() -> Self {
        Self::new(K::API_VERSION, K::KIND)
    }

    /// Only those that match a selector, written as for `kubectl --selector`.
    pub fn labels(self, selector: impl Into<String>) -> Self {
        Self(cluster::Query { label_selector: selector.into(), ..self.0 })
    }

    /// Looks in this namespace.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self(cluster::Query { scope: Scope::Namespace(namespace.into()), ..self.0 })
    }

    /// Looks in every namespace.
    pub fn all_namespaces(self) -> Self {
        Self(cluster::Query { scope: Scope::AllNamespaces, ..self.0 })
    }

    /// Options that a later host adds to the contract. A host refuses those that it does not know.
    pub fn extra(self, options: &Value) -> Self {
        Self(cluster::Query { extra: Some(options.to_string()), ..self.0 })
    }
}
