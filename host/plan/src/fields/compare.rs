//! Compares a patch with a live object by value. A patched object carries no hash of ours.

use std::collections::HashMap;

use serde_json::Value;

use super::list::Members;
use super::{entries, field_node, has_members, is_zero};
use crate::object::{Object, items};

/// Maps whose values the server stores in a canonical form, `2` for `2000m`.
pub const QUANTITY_MAPS: [&str; 3] = ["limits", "requests", "hard"];

/// Whether applying `patch` would leave `live` as it is.
pub fn is_contained(patch: &Value, live: &Object) -> bool {
    let nodes: Vec<&Value> = entries(live).map(|entry| entry.node).collect();
    patch
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "apiVersion")
        .all(|(key, value)| contains(value, &live.value()[key], &below(&nodes, key), Context::default()))
}

#[derive(Clone, Copy, Default)]
struct Context {
    /// Inside a value that an apply replaces whole, so that surplus counts as a difference.
    atomic: bool,
    quantities: bool,
}

fn below<'a>(nodes: &[&'a Value], key: &str) -> Vec<&'a Value> {
    nodes.iter().filter_map(|node| field_node(node, key)).collect()
}

fn contains(patch: &Value, live: &Value, nodes: &[&Value], context: Context) -> bool {
    let granular = nodes.iter().any(|node| has_members(node));
    let was_applied = context.atomic || !nodes.is_empty();
    match (patch, live) {
        (Value::Null, _) => live.is_null(),
        (_, Value::Null) => (was_applied && is_zero(patch)) || only_removes(patch),
        (Value::Object(fields), Value::Object(stored)) => {
            let atomic = was_applied && !granular && !fields.is_empty();
            let surplus = atomic && stored.iter().any(|(key, value)| !fields.contains_key(key) && !is_zero(value));
            !surplus
                && fields.iter().all(|(key, value)| {
                    let context = Context { atomic, quantities: context.quantities || QUANTITY_MAPS.contains(&&**key) };
                    contains(value, &live[key], &below(nodes, key), context)
                })
        }
        (Value::Array(list), _) if granular => contains_items(list, items(live), nodes, context),
        (Value::Array(list), Value::Array(stored)) => {
            let context = Context { atomic: true, ..context };
            list.len() == stored.len()
                && list.iter().zip(stored).all(|(item, stored)| contains(item, stored, &[], context))
        }
        _ => patch == live || (context.quantities && is_same_quantity(patch, live)),
    }
}

/// Each item is compared only with the stored ones that share its rarest plain value.
fn contains_items(list: &[Value], stored: &[Value], nodes: &[&Value], context: Context) -> bool {
    let mut members: Vec<Members<'_>> = nodes.iter().map(|node| Members::of(node)).collect();
    let mut sharing = HashMap::<_, Vec<&Value>>::new();
    for item in stored {
        plain_values(item).for_each(|plain| sharing.entry(plain).or_default().push(item));
    }
    list.iter().all(|item| {
        let nodes: Vec<&Value> = members.iter_mut().filter_map(|members| members.node_of(item)).collect();
        let is_it = |stored: &Value| contains(item, stored, &nodes, context);
        let alike = plain_values(item).map(|plain| sharing.get(&plain).map_or(&[][..], Vec::as_slice));
        match alike.min_by_key(|alike| alike.len()).filter(|_| !context.quantities) {
            Some(alike) => alike.iter().copied().any(is_it),
            None => stored.iter().any(is_it),
        }
    })
}

/// The item, or those of its fields, that the server stores exactly as they are given.
fn plain_values(item: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = item.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    let is_plain = |value: &Value| !value.is_object() && !value.is_array() && !is_zero(value);
    fields.chain([("", item)]).filter(move |(key, value)| is_plain(value) && !QUANTITY_MAPS.contains(key))
}

fn only_removes(patch: &Value) -> bool {
    patch.is_null() || patch.as_object().is_some_and(|fields| !fields.is_empty() && fields.values().all(only_removes))
}

pub fn is_same_quantity(left: &Value, right: &Value) -> bool {
    quantity(left).zip(quantity(right)).is_some_and(|(left, right)| (left - right).abs() <= left.abs() * 1e-14)
}

pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &text[number.len()..];
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(name, power)| (name, 1024_f64, power));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut scales = binary.chain(decimal.map(|(name, power)| (name, 1000_f64, power)));
    let (_, base, power) = scales.find(|(name, ..)| *name == suffix)?;
    Some(number.parse::<f64>().ok()? * base.powi(power))
}
