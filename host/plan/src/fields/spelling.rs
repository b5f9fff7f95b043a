//! Writes a body as the API server would store it, as far as the live object shows how.

use std::collections::HashMap;

use serde_json::Value;

use super::compare::{QUANTITY_MAPS, is_same_quantity};
use super::list::Members;
use super::{field_node, has_members, is_zero};
use crate::object::items;

/// Where `body` of a built-in kind means the same as `live`, gives it the same form. `ours` is what
/// its manager has applied before.
pub fn spell_like(body: &mut Value, live: &Value, ours: Option<&Value>) {
    spell(body, live, Place { name: "", ours, atomic: false, quantities: false });
}

#[derive(Clone, Copy)]
struct Place<'a> {
    /// Of the field, or of the list that this is an item of.
    name: &'a str,
    ours: Option<&'a Value>,
    /// Within a value that an apply replaces whole.
    atomic: bool,
    quantities: bool,
}

fn spell(body: &mut Value, live: &Value, place: Place<'_>) {
    let atomic = place.atomic || place.ours.is_some_and(|node| !has_members(node));
    match (body, live) {
        (Value::Object(fields), Value::Object(stored)) => {
            let node = |key: &str| place.ours.and_then(|node| field_node(node, key));
            // The server dropped an empty value the last time, and will again.
            fields.retain(|key, value| stored.contains_key(key) || !is_zero(value) || !(atomic || node(key).is_some()));
            for (key, stored) in stored {
                let quantities = place.quantities || QUANTITY_MAPS.contains(&key.as_str()) || key == "sizeLimit";
                match fields.get_mut(key) {
                    Some(value) => spell(value, stored, Place { name: key, ours: node(key), atomic, quantities }),
                    None if atomic && is_default(place.name, key, stored) => {
                        fields.insert(key.clone(), stored.clone());
                    }
                    None => {}
                }
            }
        }
        (Value::Array(list), _) => {
            let mut members = place.ours.map(Members::of);
            let by_name: HashMap<&str, &Value> =
                items(live).iter().rev().filter_map(|it| Some((it["name"].as_str()?, it))).collect();
            for (index, item) in list.iter_mut().enumerate() {
                let named = item["name"].as_str().and_then(|name| by_name.get(name).copied());
                let ours = members.as_mut().and_then(|members| members.node_of(item));
                spell(item, named.unwrap_or(&live[index]), Place { ours, atomic, ..place });
            }
        }
        (body, _) if place.quantities && is_same_quantity(body, live) => body.clone_from(live),
        _ => {}
    }
}

/// The defaults that lie within atomic values. All others survive an apply, since nobody owns them.
fn is_default(holder: &str, key: &str, value: &Value) -> bool {
    match (holder, key) {
        ("volumeClaimTemplates", "apiVersion" | "kind" | "status") | ("subjects" | "roleRef", "apiGroup") => true,
        ("metadata", "creationTimestamp") => value.is_null(),
        ("fieldRef", "apiVersion") => value == "v1",
        ("resourceFieldRef", "divisor") => value == "0",
        ("serviceAccountToken", "expirationSeconds") => value == 3600,
        ("spec", "volumeMode") => value == "Filesystem",
        ("ports", "protocol") => value == "TCP",
        ("rules", "scope") => value == "*",
        _ => false,
    }
}
