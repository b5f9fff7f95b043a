//! Reads `metadata.managedFields`: which manager owns which field of a live object.
//!
//! A *node* is one level of an entry's `fieldsV1`. Its *members* are `f:<key>` for a map, and
//! `k:<key fields>` or `v:<value>` for a list. A node without members owns its value whole.

mod compare;
mod coverage;
mod ownership;
mod path;
mod subset;

use serde_json::Value;

pub use compare::is_contained;
pub use coverage::{Gap, find_gap};
pub use ownership::{take_shared_fields, take_subtrees};
pub use path::FieldPath;
pub use subset::{extract, overlay, without_emptied_maps};

use crate::object::{Object, items, text};

/// One manager's item in `managedFields`.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub manager: &'a str,
    pub is_apply: bool,
    pub subresource: &'a str,
    pub node: &'a Value,
}

impl<'a> Entry<'a> {
    fn of(entry: &'a Value) -> Self {
        Self {
            manager: text(&entry["manager"]),
            is_apply: entry["operation"] == "Apply",
            subresource: text(&entry["subresource"]),
            node: &entry["fieldsV1"],
        }
    }

    fn is_applied_by(&self, manager: &str, subresource: &str) -> bool {
        self.is_apply && self.manager == manager && self.subresource == subresource
    }
}

pub fn entries(object: &Object) -> impl Iterator<Item = Entry<'_>> {
    items(&object.metadata()["managedFields"]).iter().map(Entry::of)
}

/// The fields that `manager` has applied to the object, or to one of its subresources.
pub fn applied_by<'a>(object: &'a Object, manager: &str, subresource: &str) -> Option<&'a Value> {
    entries(object).find(|entry| entry.is_applied_by(manager, subresource)).map(|entry| entry.node)
}

pub fn field_node<'a>(node: &'a Value, key: &str) -> Option<&'a Value> {
    node.get(format!("f:{key}"))
}

fn members(node: &Value) -> impl Iterator<Item = (&String, &Value)> {
    node.as_object().into_iter().flatten().filter(|(name, _)| *name != ".")
}

fn has_members(node: &Value) -> bool {
    members(node).next().is_some()
}

/// A list node's member.
struct ListMember<'a> {
    /// The key fields of a `k:` member, or the value of a `v:` one.
    identity: Value,
    is_keyed: bool,
    node: &'a Value,
}

impl ListMember<'_> {
    /// How many key fields `item` leaves to their defaults, if it can be this member at all.
    fn omitted_by(&self, item: &Value) -> Option<usize> {
        let Some(keys) = self.identity.as_object().filter(|_| self.is_keyed) else {
            return (self.identity == *item).then_some(0);
        };
        keys.iter().try_fold(0, |omitted, (key, value)| match item.get(key) {
            Some(given) => (given == value).then_some(omitted),
            None => Some(omitted + 1),
        })
    }
}

fn list_members(node: &Value) -> Vec<ListMember<'_>> {
    members(node)
        .filter_map(|(name, node)| {
            let (form, identity) = name.split_once(':').filter(|(form, _)| matches!(*form, "k" | "v"))?;
            Some(ListMember { identity: serde_json::from_str(identity).ok()?, is_keyed: form == "k", node })
        })
        .collect()
}

/// The position of the member that fits `item` best.
fn best_member(members: &[ListMember<'_>], item: &Value) -> Option<usize> {
    members.iter().enumerate().filter_map(|(at, member)| Some((member.omitted_by(item)?, at))).min().map(|(_, at)| at)
}

fn item_node<'a>(node: &'a Value, item: &Value) -> Option<&'a Value> {
    let members = list_members(node);
    best_member(&members, item).map(|at| members[at].node)
}

/// Whether Go would leave this value out of a stored object.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

#[cfg(test)]
mod tests;
