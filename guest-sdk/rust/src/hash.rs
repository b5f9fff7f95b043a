//! A digest that stays the same from one build to the next.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Result;

/// Sixteen hexadecimal digits that change when the value's JSON does, fit for a name or a label.
/// The order of keys does not count.
///
/// Whoever sees a hash can test guesses against it. For a Secret, use [`pod::hash_data`](crate::pod::hash_data).
pub fn hash(value: impl Serialize) -> Result<String> {
    Ok(hash_json(serde_json::to_value(value)?))
}

pub(crate) fn hash_json(mut value: Value) -> String {
    value.sort_all_objects();
    Sha256::digest(value.to_string()).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
