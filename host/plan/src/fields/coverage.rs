//! Finds drift from field ownership. An outside change takes the field from us, whereas the
//! server's defaults and canonical forms, which fool a comparison of values, do not.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::list::Members;
use super::{applied_by, entries, field_node, has_members, is_zero};
use crate::object::{Object, items};

/// Lists that are merged by key, although their order has a meaning.
const ORDERED_LISTS: [&str; 2] = ["env", "initContainers"];

/// A desired field that is no longer ours.
#[derive(Debug, PartialEq, Eq)]
pub struct Gap {
    /// In the syntax of `yields`.
    pub path: String,
    /// Who has it now. A field that was removed has nobody.
    pub manager: Option<String>,
}

/// The first field of `body` that the entry of `manager` does not cover.
pub fn find_gap(body: &Map<String, Value>, live: &Object, manager: &str) -> Option<Gap> {
    let Some(ours) = applied_by(live, manager, "") else {
        return Some(Gap { path: "metadata.managedFields".into(), manager: None });
    };
    let others = entries(live).filter(|entry| !entry.is_applied_by(manager, ""));
    let root = Place {
        ours: Some(ours),
        others: others.map(|entry| (entry.manager, entry.node)).collect(),
        live: live.value(),
    };
    let mut fields = body.iter().filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind"));
    let gap = fields.find_map(|(key, desired)| match desired.as_object().filter(|_| key == "metadata") {
        Some(metadata) => {
            let managed = metadata.iter().filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"));
            root.field(key).gap_in_fields(managed).map(|gap| gap.under(".metadata"))
        }
        None => root.gap_in_fields([(key, desired)].into_iter()),
    })?;
    Some(Gap { path: gap.path.trim_start_matches('.').to_owned(), ..gap })
}

impl Gap {
    fn under(self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.path), ..self }
    }
}

/// One position, in our entry, in the other entries and in the live object.
struct Place<'a> {
    ours: Option<&'a Value>,
    others: Vec<(&'a str, &'a Value)>,
    live: &'a Value,
}

impl<'a> Place<'a> {
    fn descend(&self, live: &'a Value, step: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let others = self.others.iter().filter_map(|(manager, node)| Some((*manager, step(node)?)));
        Self { ours: self.ours.and_then(&step), others: others.collect(), live }
    }

    fn field(&self, key: &str) -> Self {
        self.descend(&self.live[key], |node| field_node(node, key))
    }

    fn gap_here(&self) -> Option<Gap> {
        Some(Gap { path: String::new(), manager: self.others.first().map(|(manager, _)| (*manager).to_owned()) })
    }

    fn gap(&self, desired: &Value) -> Option<Gap> {
        let Some(ours) = self.ours else { return self.gap_in_unowned(desired) };
        match desired {
            Value::Object(fields) if has_members(ours) => self.gap_in_fields(fields.iter()),
            Value::Array(list) if has_members(ours) => self.gap_in_items(ours, list),
            // The value is atomic, or its last member has been taken from us.
            Value::Object(fields) => fields.iter().find_map(|(key, value)| {
                let field = self.field(key);
                let lost = !field.others.is_empty() || (field.live.is_null() && !is_zero(value));
                field.gap_here().filter(|_| lost).map(|gap| gap.under(&format!(".{key}")))
            }),
            Value::Array(list) if items(self.live).len() < list.len() => self.gap_here(),
            _ => None,
        }
    }

    /// Empty values leave no trace in our entry.
    fn gap_in_unowned(&self, desired: &Value) -> Option<Gap> {
        let others_own_members = self.others.iter().any(|(_, node)| has_members(node));
        match desired {
            Value::Array(list) if list.is_empty() => {
                let filled_by_another = !self.others.is_empty() && !others_own_members && !is_zero(self.live);
                self.gap_here().filter(|_| filled_by_another)
            }
            Value::Object(fields) if fields.is_empty() => self.gap_here().filter(|_| !others_own_members),
            Value::Object(fields) => self.gap_in_fields(fields.iter()),
            _ => self.gap_here(),
        }
    }

    fn gap_in_fields<'b>(&self, mut fields: impl Iterator<Item = (&'b String, &'b Value)>) -> Option<Gap> {
        fields.find_map(|(key, desired)| {
            let field = self.field(key);
            let reordered = || ORDERED_LISTS.contains(&key.as_str()) && is_reordered(desired, field.live);
            let gap = field.gap(desired).or_else(|| reordered().then(|| field.gap_here()).flatten())?;
            Some(gap.under(&format!(".{}", key.replace('.', "\\."))))
        })
    }

    fn gap_in_items(&self, ours: &'a Value, desired: &[Value]) -> Option<Gap> {
        let (mut members, stored) = (Members::of(ours), items(self.live));
        let positions = members.positions_in(stored);
        let mut others: Vec<_> = self.others.iter().map(|(manager, node)| (*manager, Members::of(node))).collect();
        // An item that spells out its keys chooses first: port 53/UDP, then plain port 53.
        let mut by_precision: Vec<&Value> = desired.iter().collect();
        by_precision.sort_by_cached_key(|item| members.fit(item).map(|fit| fit.omitted));
        by_precision.into_iter().find_map(|item| {
            let member = members.take(item);
            let live = member.and_then(|at| positions[at]).map_or(&Value::Null, |position| &stored[position]);
            let others = others.iter_mut().filter_map(|(manager, members)| Some((*manager, members.node_of(item)?)));
            let place = Place { ours: member.map(|at| members.get(at).node), others: others.collect(), live };
            let gap = if member.is_some() { place.gap(item) } else { place.gap_here().or_else(|| self.gap_here()) }?;
            Some(gap.under(&item["name"].as_str().map_or("[]".into(), |name| format!("[name={name}]"))))
        })
    }
}

fn is_reordered(desired: &Value, live: &Value) -> bool {
    let positions: HashMap<&Value, usize> =
        items(live).iter().enumerate().rev().map(|(at, it)| (&it["name"], at)).collect();
    !items(desired).iter().filter_map(|item| positions.get(&item["name"])).is_sorted()
}
