//! Naming objects, and the states of children.

use std::fmt;

use serde_json::{Value, json};

use crate::value::text;
use crate::{ChildState, Kind, ObjectRef, ObservedChild};

/// Group, kind, namespace and name: what makes two references the same.
pub(crate) type Identity<'a> = (&'a str, &'a str, &'a str, &'a str);

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl ObjectRef {
    /// An object in the parent's namespace, or a cluster-scoped one.
    pub fn new(api_version: &str, kind: &str, name: impl Into<String>) -> Self {
        Self { api_version: api_version.to_owned(), kind: kind.to_owned(), namespace: None, name: name.into() }
    }

    /// Like [`new`](Self::new), for a kind that has a type.
    pub fn of<K: Kind>(name: impl Into<String>) -> Self {
        Self::new(K::API_VERSION, K::KIND, name)
    }

    /// The object of this name in another namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether it names an object of this kind, in any version.
    pub fn is<K: Kind>(&self) -> bool {
        self.group() == group_of(K::API_VERSION) && self.kind == K::KIND
    }

    pub(crate) fn identity<'a>(&'a self, home: &'a str) -> Identity<'a> {
        (self.group(), &self.kind, self.namespace.as_deref().unwrap_or(home), &self.name)
    }

    /// The least object that has this identity.
    pub(crate) fn stub(&self) -> Value {
        let metadata = match &self.namespace {
            Some(namespace) => json!({"name": self.name, "namespace": namespace}),
            None => json!({"name": self.name}),
        };
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata})
    }
}

/// `Kind/name`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// `Kind/name: the cause of its state`.
impl fmt::Display for ObservedChild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.target, if self.message.is_empty() { self.state.as_str() } else { &self.message })
    }
}

impl From<&ObjectRef> for ObjectRef {
    fn from(target: &ObjectRef) -> Self {
        target.clone()
    }
}

impl From<&ObservedChild> for ObjectRef {
    fn from(child: &ObservedChild) -> Self {
        child.target.clone()
    }
}

/// The identity in a manifest. A part that it lacks is empty.
impl From<&Value> for ObjectRef {
    fn from(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            namespace: metadata["namespace"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
            ..Self::new(text(&object["apiVersion"]), text(&object["kind"]), text(&metadata["name"]))
        }
    }
}

impl ChildState {
    /// The live object has the form that was asked for, whether or not it is ready.
    pub fn is_written(self) -> bool {
        matches!(self, Self::Progressing | Self::Ready | Self::Failed)
    }

    /// The last attempt to write the child did not succeed. Its message says why.
    pub fn is_refused(self) -> bool {
        matches!(self, Self::Invalid | Self::Conflict | Self::Retrying)
    }

    /// The reason that the host's own conditions give for a child in this state.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Invalid => "ChildInvalid",
            Self::Conflict => "ChildConflict",
            Self::Retrying => "ChildRetrying",
            Self::Failed => "ChildFailed",
            Self::Waiting | Self::Progressing | Self::Terminating => "Progressing",
            Self::Ready => "Ready",
        }
    }

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Invalid => "invalid",
            Self::Conflict => "conflict",
            Self::Retrying => "retrying",
            Self::Progressing => "progressing",
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::Terminating => "terminating",
        }
    }
}
