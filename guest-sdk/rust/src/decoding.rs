//! Decoding that names the field at fault.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::without_value;
use crate::{Error, Result};

/// Decodes the JSON of the field at `path`. An error names the innermost field at fault, and leaves
/// out its value.
pub fn decode<T: DeserializeOwned>(path: &str, value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| undecodable(path, &error))
}

/// Like [`decode`], and refuses a key that `T` skips, as the types of `k8s_openapi` do a misspelt one.
pub fn decode_strict<T: DeserializeOwned + Serialize>(path: &str, value: &Value) -> Result<T> {
    let decoded = decode(path, value)?;
    check_known(path, value, &serde_json::to_value(&decoded)?).map(|()| decoded)
}

fn check_known(path: &str, given: &Value, decoded: &Value) -> Result<()> {
    match given {
        Value::Null => Ok(()),
        _ if decoded.is_null() => Err(Error::invalid(path, "is no known field")),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| check_known(&format!("{path}.{key}"), value, &decoded[key]))
        }
        Value::Array(items) => {
            (0..).zip(items).try_for_each(|(at, item)| check_known(&format!("{path}[{at}]"), item, &decoded[at]))
        }
        _ => Ok(()),
    }
}

fn undecodable(root: &str, error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
    let (inner, problem) = (error.path().to_string(), without_value(error.inner()));
    let missing = problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
    let parts = [root, inner.trim_start_matches('.'), missing.unwrap_or_default()];
    let path = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".").replace(".[", "[");
    let path = if path.is_empty() { "the object" } else { &path };
    Error::invalid(path, if missing.is_some() { "is required" } else { &problem })
}
