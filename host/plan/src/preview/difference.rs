//! The fields in which two values differ.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::redact::{MASK, Redactor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// In the syntax of `yields`, with `[2]` for an item that has no name.
    pub path: String,
    /// Absent if the field is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// Absent if the field goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

impl Field {
    /// Masks the Secret values in it, or with `wholly` all its values.
    pub(crate) fn mask(&mut self, wholly: bool, redactor: &Redactor) {
        self.path = redactor.mask(&self.path, 8);
        let [was_masked, is_masked] =
            [&mut self.before, &mut self.after].map(|side| side.as_mut().is_some_and(|it| redactor.mask_within(it)));
        // Where the new value quotes a Secret, the old one may well quote what that held earlier.
        self.before.iter_mut().filter(|_| wholly || (is_masked && !was_masked)).for_each(blank);
        self.after.iter_mut().filter(|_| wholly).for_each(blank);
    }
}

fn blank(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(blank),
        _ => *value = MASK.into(),
    }
}

/// Each as deep down as both sides go. It is empty only if the two are equal.
pub fn differences(before: &Value, after: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    compare("", Some(before), Some(after), &mut fields);
    fields
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, fields: &mut Vec<Field>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let dot = if path.is_empty() { "" } else { "." };
                compare(&format!("{path}{dot}{}", key.replace('.', "\\.")), before.get(key), after.get(key), fields);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) if let Some(names) = shared_order(before, after) => {
            for name in names {
                let [before, after] = [before, after].map(|list| list.iter().find(|item| item["name"] == name));
                compare(&format!("{path}[name={name}]"), before, after, fields);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) if before.len() == after.len() => {
            for (index, (before, after)) in before.iter().zip(after).enumerate() {
                compare(&format!("{path}[{index}]"), Some(before), Some(after), fields);
            }
        }
        _ => fields.push(Field { path: path.to_owned(), before: before.cloned(), after: after.cloned() }),
    }
}

/// The names in either list, if each item has its own, and those in both have kept their order.
fn shared_order<'a>(before: &'a [Value], after: &'a [Value]) -> Option<Vec<&'a str>> {
    let names = |list: &'a [Value]| {
        let names: Vec<&str> = list.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
        let distinct: BTreeSet<&str> = names.iter().copied().collect();
        (distinct.len() == names.len()).then_some((names, distinct))
    };
    let ((mut before, were_there), (after, are_there)) = (names(before)?, names(after)?);
    let stayed = before.iter().filter(|name| are_there.contains(*name));
    stayed.eq(after.iter().filter(|name| were_there.contains(*name))).then_some(())?;
    before.extend(after.into_iter().filter(|name| !were_there.contains(name)));
    Some(before)
}
