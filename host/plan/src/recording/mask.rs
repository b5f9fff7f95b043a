//! Takes the Secret values out of a recording, and leaves all else as it is, byte for byte.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::{Ending, Recording};
use crate::object::Object;
use crate::redact::{MASK, Redactor};

/// Outside a Secret, a shorter value is likelier to be chance, and masking it would spoil the replay.
const SHORTEST: usize = 8;

impl Recording {
    /// Also drops the seed. Doing it again changes nothing.
    pub fn leave_out_secrets(&mut self) {
        self.seed = None;
        let (mut redactor, mut left_out) = (Redactor::default(), BTreeMap::<_, BTreeSet<_>>::new());
        let parent = self.parent();
        for text in self.texts() {
            find_secrets(&text.parse().unwrap_or_default(), &mut |secret| {
                let (plain, encoded) = (entries(&secret["stringData"]), entries(&secret["data"]));
                let plain = plain.map(|(key, value)| (key, json!(BASE64_STANDARD.encode(crate::object::text(value)))));
                for (key, value) in encoded.map(|(key, value)| (key, value.clone())).chain(plain) {
                    redactor.note(&json!({"apiVersion": "v1", "kind": "Secret", "data": {key: value}}));
                    let name = Object::new(secret.clone()).key().seen_from(parent.namespace());
                    left_out.entry(name).or_default().insert(key.clone());
                }
            });
        }
        redactor
            .retain(|value| value.len() >= SHORTEST && !parent.name().contains(value) && parent.namespace() != value);
        let has_secrets = !left_out.is_empty();
        for text in self.texts() {
            match text.parse::<Value>() {
                Ok(original) if has_secrets && (original.is_object() || original.is_array()) => {
                    let mut masked = original.clone();
                    mask(&mut masked, &redactor);
                    if masked != original {
                        *text = masked.to_string();
                    }
                }
                // There is no telling where the values of a malformed Secret are.
                Err(_) if text.trim_start().starts_with('{') && text.contains("\"Secret\"") => *text = MASK.into(),
                _ => *text = redactor.mask(text, SHORTEST),
            }
        }
        self.left_out.extend(left_out.into_iter().map(|(name, keys)| (name, Vec::from_iter(keys))));
    }

    /// All JSON and all messages.
    fn texts(&mut self) -> Vec<&mut String> {
        let observed = &mut self.observed;
        let mut texts = vec![&mut observed.parent, &mut observed.config];
        texts.extend(observed.extra.iter_mut().chain(observed.children.iter_mut().map(|child| &mut child.message)));
        texts.extend(self.reads.iter_mut().flat_map(|reading| &mut reading.objects).chain(&mut self.children));
        match &mut self.answer {
            Ending::Desired(desired) => {
                for child in &mut desired.children {
                    texts.extend([&mut child.object].into_iter().chain(&mut child.extra));
                    texts.extend(child.generate.iter_mut().map(|key| &mut key.revision));
                }
                texts.extend(desired.status.iter_mut().chain(&mut desired.extra));
                texts.extend(desired.conditions.iter_mut().flat_map(|it| [&mut it.reason, &mut it.message]));
                texts.extend(desired.events.iter_mut().flat_map(|it| [&mut it.reason, &mut it.message]));
            }
            Ending::Failed(failure) => texts.extend([&mut failure.reason, &mut failure.message]),
            Ending::Stopped { message, .. } => texts.push(message),
            Ending::Done => {}
        }
        texts
    }
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn is_secret(value: &Value) -> bool {
    value["kind"] == "Secret" && value["apiVersion"] == "v1"
}

/// A parent's spec may hold whole Secrets.
fn find_secrets(value: &Value, found: &mut impl FnMut(&Value)) {
    match value {
        _ if is_secret(value) => found(value),
        Value::Object(fields) => fields.values().for_each(|field| find_secrets(field, found)),
        Value::Array(items) => items.iter().for_each(|item| find_secrets(item, found)),
        _ => {}
    }
}

fn mask(value: &mut Value, redactor: &Redactor) {
    let is_secret = is_secret(value);
    match value {
        Value::String(text) => *text = redactor.mask(text, SHORTEST),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, redactor)),
        Value::Object(fields) => {
            let is_metadata = fields.contains_key("uid");
            // It may have values that no Secret holds any more.
            fields.remove(crate::object::LAST_APPLIED);
            let masked = std::mem::take(fields).into_iter().map(|(key, mut field)| {
                match key.as_str() {
                    "data" if is_secret => blank(&mut field, &BASE64_STANDARD.encode(MASK)),
                    "stringData" if is_secret => blank(&mut field, MASK),
                    "apiVersion" | "kind" => {}
                    "name" | "namespace" if is_metadata => {}
                    _ => mask(&mut field, redactor),
                }
                (redactor.mask(&key, SHORTEST), field)
            });
            *fields = masked.collect::<Map<_, _>>();
        }
        _ => {}
    }
}

fn blank(value: &mut Value, placeholder: &str) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| blank(field, placeholder)),
        Value::Null => {}
        _ => *value = placeholder.into(),
    }
}
