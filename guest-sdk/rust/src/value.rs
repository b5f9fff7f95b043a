//! Helpers for JSON.

use serde_json::Value;

/// Merges objects field by field. Any other value replaces what was there.
pub fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// `null` for an empty list or map, so that the host leaves the field out.
///
/// # Panics
///
/// As `json!` does, for a map whose keys cannot be text.
pub fn unless_empty(value: impl serde::Serialize) -> Value {
    match serde_json::json!(value) {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Object(fields) if fields.is_empty() => Value::Null,
        filled => filled,
    }
}

/// The text of a JSON string. Anything else, a missing field included, has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a JSON list. Anything else, a missing field included, has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
