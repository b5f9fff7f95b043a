//! Cuts and joins values along the lines of one manager's fields.

use serde_json::{Map, Value};

use super::list::Members;
use super::{field_node, has_members};

/// The part of `live` that `node` owns: what its manager last applied, as the server stored it.
pub fn extract(live: &Value, node: &Value) -> Value {
    match live {
        Value::Object(fields) if has_members(node) || node.get(".").is_some() => fields
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), extract(value, field_node(node, key)?))))
            .collect(),
        Value::Array(list) if has_members(node) => {
            let mut members = Members::of(node);
            list.iter().filter_map(|item| Some(extract(item, members.node_of(item)?))).collect()
        }
        _ => live.clone(),
    }
}

/// Lays `patch` over `base`, an extract by `node`. A `null` removes its key.
pub fn overlay(base: &mut Value, patch: &Value, node: &Value) {
    match (base, patch) {
        (base, Value::Object(fields)) => {
            let mut merged = match base.take() {
                Value::Object(earlier) if has_members(node) => earlier,
                _ => Map::new(),
            };
            for (key, value) in fields {
                let mut slot = merged.remove(key).unwrap_or_default();
                overlay(&mut slot, value, field_node(node, key).unwrap_or(&Value::Null));
                if !slot.is_null() {
                    merged.insert(key.clone(), slot);
                }
            }
            // A map that only held removals is not a wish for an empty map.
            if fields.is_empty() || !merged.is_empty() {
                *base = merged.into();
            }
        }
        (Value::Array(earlier), Value::Array(list)) if has_members(node) => {
            let mut members = Members::of(node);
            let positions = members.positions_in(earlier);
            for item in list {
                match members.fit(item).and_then(|fit| Some((positions[fit.at]?, members.get(fit.at).node))) {
                    Some((at, node)) => overlay(&mut earlier[at], item, node),
                    None => earlier.push(item.clone()),
                }
            }
        }
        (base, _) => base.clone_from(patch),
    }
}

/// Leaves out each empty map whose members `node` owns. A custom resource refuses to have such a
/// map shrunk to `{}`, but lets it be omitted.
pub fn without_emptied_maps(body: &Value, node: &Value) -> Value {
    match body {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(key, value)| {
                let Some(node) = field_node(node, key) else { return Some((key.clone(), value.clone())) };
                let value = without_emptied_maps(value, node);
                let emptied = has_members(node) && value.as_object().is_some_and(Map::is_empty);
                (!emptied).then(|| (key.clone(), value))
            })
            .collect(),
        Value::Array(list) => {
            let mut members = Members::of(node);
            list.iter().map(|item| without_emptied_maps(item, members.node_of(item).unwrap_or(&Value::Null))).collect()
        }
        _ => body.clone(),
    }
}
