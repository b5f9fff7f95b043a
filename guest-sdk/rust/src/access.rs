//! The access that a plugin's hooks ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::reference::group_of;
use crate::{Kind, ObjectRef};

type Names = &'static [&'static str];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Objects {
    group: &'static str,
    kind: &'static str,
    names: Names,
    namespaces: Names,
}

/// The manifest's `access`.
#[derive(Clone, Default)]
pub struct Access {
    verbs: BTreeMap<Objects, BTreeSet<&'static str>>,
    cross_namespace: bool,
}

impl Access {
    /// Asks for verbs on one kind. Empty lists of names and namespaces allow any.
    pub fn allow(
        &mut self,
        verbs: Names,
        (group, kind): (&'static str, &'static str),
        names: Names,
        namespaces: Names,
    ) {
        self.verbs.entry(Objects { group, kind, names, namespaces }).or_default().extend(verbs);
    }

    /// Asks to reach other namespaces than the parent's.
    pub fn cross_namespace(&mut self) {
        self.cross_namespace = true;
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        for (objects, verbs) in &other.verbs {
            self.verbs.entry(objects.clone()).or_default().extend(verbs);
        }
        self.cross_namespace |= other.cross_namespace;
    }

    pub(crate) fn reviews(&self, target: &ObjectRef) -> bool {
        let matches = |pattern: &str, value: &str| pattern == "*" || pattern == value;
        let lists = |names: Names, name: &str| names.is_empty() || names.contains(&name);
        self.verbs.iter().any(|(objects, verbs)| {
            verbs.contains("review")
                && matches(objects.group, target.group())
                && matches(objects.kind, &target.kind)
                && lists(objects.names, &target.name)
                && lists(objects.namespaces, target.namespace.as_deref().unwrap_or_default())
        })
    }

    pub(crate) fn to_json(&self) -> Value {
        let rules = self.verbs.iter().map(|(Objects { group, kind, names, namespaces }, verbs)| {
            json!({"group": group, "kind": kind, "verbs": verbs, "names": names, "namespaces": namespaces})
        });
        json!({"objects": rules.collect::<Value>(), "crossNamespace": self.cross_namespace})
    }
}

/// How an access rule names a kind.
pub fn group_and_kind<K: Kind>() -> (&'static str, &'static str) {
    (group_of(K::API_VERSION), K::KIND)
}
