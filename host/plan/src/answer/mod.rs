//! Checks a plugin's answer. One that is malformed, or oversteps, is refused whole.

mod child;
mod normalise;
mod order;
mod summary;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

pub use child::{Entry, Listed, removal_by_kind};
pub use normalise::{SET_BY_TOOLS, drop_nulls};
pub use summary::{Summary, is_reason};

use crate::contract::{Child, ObjectRef};
use crate::identity::{Key, Resource, split_api_version};
use crate::object::Object;
use crate::plugin::Plugin;

/// Why an answer is refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub reason: &'static str,
    pub message: String,
}

impl Flaw {
    fn malformed(message: impl Into<String>) -> Self {
        Self { reason: "InvalidAnswer", message: message.into() }
    }

    fn denied(message: impl Into<String>) -> Self {
        Self { reason: "AccessDenied", message: message.into() }
    }

    pub fn too_large(what: &str, count: usize, limit: usize) -> Self {
        Self { reason: "AnswerTooLarge", message: format!("the answer has {count} {what}, and the limit is {limit}") }
    }

    fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

/// How each kind of an answer is served: `Err` says why it cannot be used now.
pub type Kinds = HashMap<(String, String), Result<Arc<Resource>, Unusable>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unusable {
    NotServed,
    /// The lookup failed, so objects of the kind may well exist.
    Unknown(String),
}

/// The children of an answer that has passed every check.
#[derive(Default)]
pub struct Entries {
    pub list: Vec<Entry>,
    /// Positions in `list`, each after all that it waits for.
    pub order: Vec<usize>,
    positions: HashMap<Key, usize>,
}

/// The first step: the children's JSON and their identities, from which their kinds are looked up.
pub fn parse_children(children: &[Child], limit: usize) -> Result<Vec<Listed<'_>>, Flaw> {
    if children.len() > limit {
        return Err(Flaw::too_large("children", children.len(), limit));
    }
    let parse = |(index, child)| Listed::parse(child).map_err(|flaw| flaw.about(&format!("children[{index}]")));
    children.iter().enumerate().map(parse).collect()
}

impl Entries {
    pub fn new(listed: Vec<Listed<'_>>, kinds: &Kinds, plugin: &Plugin, parent: &Object) -> Result<Self, Flaw> {
        let home = parent.namespace();
        let afters: Vec<&[ObjectRef]> = listed.iter().map(|listed| &listed.child.after[..]).collect();
        let mut entries = Self::default();
        for listed in listed {
            let entry = Entry::new(listed, kinds, plugin, parent)?;
            if entries.positions.insert(entry.key.clone(), entries.list.len()).is_some() {
                let message = format!("{} is listed twice: list each object once", entry.key.seen_from(home));
                return Err(Flaw { reason: "DuplicateChild", message });
            }
            entries.list.push(entry);
        }
        for (index, after) in afters.into_iter().enumerate() {
            let find = |sibling: &ObjectRef| {
                entries.position_of(sibling, home).ok_or_else(|| {
                    let (kind, name) = (&sibling.kind, &sibling.name);
                    Flaw::malformed(format!(
                        "`after` names {kind}/{name}, which is not listed: list it, if only to keep it"
                    ))
                    .about(&entries.list[index].key.seen_from(home))
                })
            };
            let mut positions = after.iter().map(find).collect::<Result<Vec<_>, _>>()?;
            positions.sort_unstable();
            positions.dedup();
            entries.list[index].after = positions;
        }
        entries.order = order::sort(&entries.list, home)?;
        Ok(entries)
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.positions.contains_key(key)
    }

    pub fn after<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Key> {
        entry.after.iter().map(|at| &self.list[*at].key)
    }

    fn position_of(&self, target: &ObjectRef, home: &str) -> Option<usize> {
        let group = split_api_version(&target.api_version).0;
        let namespace = given(target.namespace.as_deref()).unwrap_or(home);
        let find = |namespace| self.positions.get(&Key::new(group, &target.kind, namespace, &target.name));
        find(namespace).or_else(|| find("")).copied()
    }
}

/// An empty namespace means the same as none.
pub fn given(namespace: Option<&str>) -> Option<&str> {
    namespace.filter(|namespace| !namespace.is_empty())
}

/// Checks that the parts of an identity are safe in a URL and in a mark.
pub fn check_identity(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<(), String> {
    let is_token = |text: &str, limit: usize, punctuation: &[char]| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.len() <= limit
            && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(&c))
    };
    let (group, version) = split_api_version(api_version);
    if !is_token(version, 63, &['-']) || (api_version.contains('/') && !is_token(group, 253, &['-', '.'])) {
        return Err("`apiVersion` must be like `v1` or `apps/v1`".into());
    }
    if !is_token(kind, 63, &['-']) {
        return Err("`kind` must be like `ConfigMap`".into());
    }
    if namespace.is_some_and(|namespace| !is_token(namespace, 63, &['-'])) {
        return Err("the namespace must be at most 63 letters, digits and dashes".into());
    }
    let is_bad = |name: &str| {
        matches!(name, "" | "." | "..")
            || name.len() > 1024
            || name.contains(|c: char| c.is_control() || "/%".contains(c))
    };
    if name.is_some_and(is_bad) {
        return Err(
            "the name must not be empty, `.`, `..` or over 1024 bytes, nor hold `/`, `%` or control characters".into(),
        );
    }
    Ok(())
}

/// Refuses any option from a later release, rather than ignore it.
pub fn check_extra(extra: Option<&str>) -> Result<(), String> {
    let Some(extra) = extra else { return Ok(()) };
    let options: serde_json::Map<String, Value> =
        serde_json::from_str(extra).map_err(|_| "`extra` must be a JSON object".to_owned())?;
    match options.keys().next() {
        Some(key) => {
            Err(format!("this host does not know the option {key:?} in `extra`: drop it, or upgrade the host"))
        }
        None => Ok(()),
    }
}

/// Parses a JSON object. The error never quotes the text, which may hold a Secret's values.
pub fn parse_object(json: &str) -> Result<serde_json::Map<String, Value>, Flaw> {
    serde_json::from_str(json).map_err(|error| {
        let problem = if error.is_data() { "it must be an object".to_owned() } else { error.to_string() };
        Flaw { reason: "InvalidJson", message: format!("not valid JSON: {problem}") }
    })
}
