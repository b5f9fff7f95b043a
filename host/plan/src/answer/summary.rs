//! Checks what an answer says about its parent: status, conditions and events.

use serde_json::{Map, Value};

use super::{Flaw, check_extra, parse_object};
use crate::contract::{Condition, Desired, Event};
use crate::manifest::Role;
use crate::names::is_label_key;
use crate::redact::Redactor;
use crate::text::printable;

const MAX_CONDITIONS: usize = 64;
const MAX_EVENTS: usize = 32;
const MAX_STATUS_BYTES: usize = 1 << 20;

/// Its messages are safe to store and to print.
#[derive(Default)]
pub struct Summary {
    pub status: Map<String, Value>,
    pub conditions: Vec<Condition>,
    pub events: Vec<Event>,
}

impl Summary {
    pub fn new(desired: &Desired, role: Role, redactor: &Redactor) -> Result<Self, Flaw> {
        check_extra(desired.extra.as_deref()).map_err(Flaw::malformed)?;
        for (what, count, limit) in [
            ("conditions", desired.conditions.len(), MAX_CONDITIONS),
            ("events", desired.events.len(), MAX_EVENTS),
            ("bytes of status", desired.status.as_ref().map_or(0, String::len), MAX_STATUS_BYTES),
        ] {
            if count > limit {
                return Err(Flaw::too_large(what, count, limit));
            }
        }
        let status = desired.status.as_deref().map(parse_object).transpose().map_err(|flaw| flaw.about("status"))?;
        let mut summary = Self {
            status: status.unwrap_or_default(),
            conditions: desired.conditions.clone(),
            events: desired.events.clone(),
        };
        drop_empty(&mut summary.status);
        summary.check(role, redactor).map_err(Flaw::malformed)?;
        let messages = summary.conditions.iter_mut().map(|condition| &mut condition.message);
        for message in messages.chain(summary.events.iter_mut().map(|event| &mut event.message)) {
            *message = redactor.plugin_text(message);
        }
        Ok(summary)
    }

    /// The plugin's own `Ready`, with which it takes charge of all the conditions.
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == "Ready")
    }

    fn check(&self, role: Role, redactor: &Redactor) -> Result<(), String> {
        // Once it is cut, a value can no longer be recognised.
        let quote = |text: &str| printable(&redactor.plugin_text(text), 100);
        if role == Role::Decorator && !(self.status.is_empty() && self.conditions.is_empty()) {
            return Err("a decorator does not own its parent's status or conditions: report through events".into());
        }
        if self.status.contains_key("conditions") {
            return Err("the status has `conditions`: return them as the answer's conditions".into());
        }
        for (index, Condition { type_, .. }) in self.conditions.iter().enumerate() {
            if !is_label_key(type_) {
                return Err(format!("the condition type {:?} must be a name like `Ready`", quote(type_)));
            }
            if self.conditions[..index].iter().any(|earlier| earlier.type_ == *type_) {
                return Err(format!("the condition {type_} is given twice: give it once"));
            }
            if matches!(type_.as_str(), "Reconciling" | "Stalled") && self.ready().is_none() {
                return Err(format!("the condition {type_} is the host's unless the plugin sets `Ready` too"));
            }
        }
        let conditions = self.conditions.iter().map(|condition| &condition.reason).filter(|reason| !reason.is_empty());
        match conditions.chain(self.events.iter().map(|event| &event.reason)).find(|reason| !is_reason(reason)) {
            Some(reason) => Err(format!("the reason {:?} must be one word, like `NotFound`", quote(reason))),
            None => Ok(()),
        }
    }
}

/// The form that Kubernetes requires of a condition's reason, at the length it allows an event's.
pub fn is_reason(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c))
}

/// A custom resource refuses a `null`, and a map that has shrunk to nothing.
fn drop_empty(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| match value {
        Value::Null => false,
        Value::Object(inner) => {
            drop_empty(inner);
            !inner.is_empty()
        }
        _ => {
            super::normalise::drop_nulls(value);
            true
        }
    });
}
