//! The access that a plugin's hooks ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::reference::group_of;
use crate::wit::policy::Request;
use crate::{Kind, Operation};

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
    operations: Option<Names>,
    subresources: Names,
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

    /// Has a policy asked about these operations, instead of creates and updates.
    pub fn operations(&mut self, operations: Names) {
        self.operations = Some(operations);
    }

    /// Has a policy asked about these subresources too.
    pub fn subresources(&mut self, subresources: Names) {
        self.subresources = subresources;
    }

    fn reviewed_operations(&self) -> Names {
        self.operations.unwrap_or(&["create", "update"])
    }

    /// The manifest's `policy`, for the hooks with this access.
    pub(crate) fn policy<'a>(hooks: impl Iterator<Item = &'a Self>) -> Value {
        let (mut operations, mut subresources, mut reads) = (BTreeSet::new(), BTreeSet::new(), Self::default());
        for hook in hooks {
            operations.extend(hook.reviewed_operations().iter().copied());
            subresources.extend(hook.subresources.iter().copied());
            let read = hook.verbs.iter().filter(|(_, verbs)| verbs.contains("read"));
            read.for_each(|(it, _)| reads.allow(&["read"], (it.group, it.kind), it.names, it.namespaces));
        }
        json!({"operations": operations, "subresources": subresources, "reads": reads.to_json()["objects"]})
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        for (objects, verbs) in &other.verbs {
            self.verbs.entry(objects.clone()).or_default().extend(verbs);
        }
        self.cross_namespace |= other.cross_namespace;
    }

    pub(crate) fn reviews(&self, Request { target, operation, subresource, .. }: &Request) -> bool {
        let operation = match operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
            Operation::Connect => "connect",
        };
        let is_for_it = subresource.as_deref().is_none_or(|name| self.subresources.contains(&name));
        if !is_for_it || !self.reviewed_operations().contains(&operation) {
            return false;
        }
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
