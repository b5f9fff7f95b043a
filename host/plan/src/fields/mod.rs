//! Reads `metadata.managedFields`: which manager owns which field of a live object.
//!
//! A *node* is one level of an entry's `fieldsV1`. Its *members* are `f:<key>` for a map, and
//! `k:<key fields>` or `v:<value>` for a list. A node without members owns its value whole.

mod compare;
mod coverage;
mod list;
mod ownership;
mod path;
mod spelling;
mod subset;

use serde_json::Value;

pub use compare::{is_contained, quantity};
pub use coverage::{Gap, find_gap};
pub use ownership::{take_shared_fields, take_subtrees};
pub use path::FieldPath;
pub use spelling::spell_like;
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
    node.get(["f:", key].concat())
}

fn members(node: &Value) -> impl Iterator<Item = (&String, &Value)> {
    node.as_object().into_iter().flatten().filter(|(name, _)| *name != ".")
}

fn has_members(node: &Value) -> bool {
    members(node).next().is_some()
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
