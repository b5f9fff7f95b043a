//! The paths in `yields`, such as `spec.containers[name=app].resources`.

use std::str::FromStr;

use serde_json::Value;

use super::list::Members;
use super::{field_node, has_members};

const MAX_LENGTH: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Field(String),
    /// The list items whose field has this value.
    Item(String, String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a path like `spec.containers[name=app].resources`, with `\\.` for a dot in a key")]
pub struct BadPath;

impl FromStr for FieldPath {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        if text.len() > MAX_LENGTH {
            return Err(BadPath);
        }
        let mut steps = Vec::new();
        let mut characters = text.chars().peekable();
        loop {
            let mut key = String::new();
            while let Some(character) = characters.next_if(|c| !matches!(c, '.' | '[' | ']')) {
                key.push(if character == '\\' { characters.next().ok_or(BadPath)? } else { character });
            }
            if key.is_empty() {
                return Err(BadPath);
            }
            steps.push(Step::Field(key));
            if characters.next_if_eq(&'[').is_some() {
                let test: String = std::iter::from_fn(|| characters.next_if(|c| *c != ']')).collect();
                let (field, value) = test.split_once('=').filter(|(field, _)| !field.is_empty()).ok_or(BadPath)?;
                characters.next().ok_or(BadPath)?;
                steps.push(Step::Item(field.to_owned(), value.to_owned()));
            }
            match characters.next() {
                None => return Ok(Self(steps)),
                Some('.') => {}
                Some(_) => return Err(BadPath),
            }
        }
    }
}

impl FieldPath {
    /// Takes out of `body` whatever `theirs`, another manager's fields, owns at or below this path.
    pub fn yield_to(&self, theirs: &Value, body: &mut Value) {
        give_up(&self.0, theirs, body, &Value::Null);
    }
}

/// Returns whether `value` is theirs as a whole. `keys` identify the list item that `value` is.
fn give_up(steps: &[Step], theirs: &Value, value: &mut Value, keys: &Value) -> bool {
    if steps.is_empty() && !has_members(theirs) {
        return true;
    }
    let (step, rest) = steps.split_first().map_or((None, steps), |(step, rest)| (Some(step), rest));
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            let on_path = step.is_none_or(|step| matches!(step, Step::Field(field) if field == key));
            let node = field_node(theirs, key).filter(|_| on_path && keys.get(key).is_none());
            !node.is_some_and(|node| give_up(rest, node, value, &Value::Null))
        }),
        Value::Array(list) => {
            let mut members = Members::of(theirs);
            for item in list.iter_mut().filter(|item| step.is_none_or(|step| step.selects(item))) {
                if let Some(member) = members.fit(item).map(|fit| members.get(fit.at)) {
                    give_up(rest, member.node, item, &member.identity);
                }
            }
        }
        _ => {}
    }
    false
}

impl Step {
    fn selects(&self, item: &Value) -> bool {
        let Self::Item(field, wanted) = self else { return false };
        match &item[field] {
            Value::String(text) => text == wanted,
            Value::Number(number) => number.to_string() == *wanted,
            _ => false,
        }
    }
}
