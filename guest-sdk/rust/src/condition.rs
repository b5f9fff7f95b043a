//! Conditions and events.

use std::fmt::Display;

use serde_json::Value;

use crate::value::text;
use crate::wit::types;

/// One of the parent's conditions. The host adds the transition time and the observed generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Such as `Ready`.
    pub type_: String,
    /// `None` is `Unknown`.
    pub status: Option<bool>,
    /// One word in camel case.
    pub reason: String,
    /// For a person. It may be empty.
    pub message: String,
    pub(crate) event: Option<Event>,
}

impl Condition {
    /// `status` is `true`, `false`, or `None` for `Unknown`.
    pub fn new(type_: &str, status: impl Into<Option<bool>>, reason: &str, message: impl Display) -> Self {
        let (type_, reason) = (type_.to_owned(), reason.to_owned());
        Self { type_, status: status.into(), reason, message: message.to_string(), event: None }
    }

    /// Records an event too, but only if the stored condition has another status or reason.
    #[must_use]
    pub fn with_event(self, event: Event) -> Self {
        Self { event: Some(event), ..self }
    }

    pub(crate) fn from_stored(stored: &Value) -> Self {
        let status = match text(&stored["status"]) {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        };
        Self::new(text(&stored["type"]), status, text(&stored["reason"]), text(&stored["message"]))
    }
}

/// An event on the parent. The host records it only in a pass that writes a child or the status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its type is `Warning`, not `Normal`.
    pub warning: bool,
    /// One word in camel case.
    pub reason: String,
    /// For a person.
    pub message: String,
}

impl Event {
    /// An event of type `Normal`.
    pub fn normal(reason: &str, message: impl Display) -> Self {
        Self { warning: false, reason: reason.to_owned(), message: message.to_string() }
    }

    /// An event of type `Warning`.
    pub fn warning(reason: &str, message: impl Display) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}

impl From<Condition> for types::Condition {
    fn from(Condition { type_, status, reason, message, .. }: Condition) -> Self {
        Self { type_, status, reason, message }
    }
}

impl From<Event> for types::Event {
    fn from(Event { warning, reason, message }: Event) -> Self {
        Self { warning, reason, message }
    }
}
