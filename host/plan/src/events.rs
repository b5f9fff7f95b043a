//! Kubernetes events. Each is named after its content, so a repeat changes nothing.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::contract::{Event, Millis};
use crate::request::{Operation, Write};
use crate::text::{digest, printable};
use crate::{Object, Resource, timestamp};

/// The API server's limit.
pub(crate) const EVENT_MESSAGE_LIMIT: usize = 1024;

pub struct Notice<'a> {
    /// The field manager, and the component that reports.
    pub source: &'a str,
    pub about: &'a Object,
    pub event: &'a Event,
    /// Tells this event from an earlier one with the same words.
    pub occasion: &'a str,
}

/// An event's `involvedObject`.
pub fn subject(object: &Object) -> Value {
    json!({
        "apiVersion": object.api_version(), "kind": object.kind(),
        "namespace": object.namespace(), "name": object.name(), "uid": object.uid(),
    })
}

impl Notice<'_> {
    pub fn write(&self, subject: Value, now: Millis, dry_run: bool) -> Write {
        let Self { source, about, event, occasion } = *self;
        let identity = [source, about.uid(), &event.reason, &event.message, occasion].join("\n");
        let stem: String = about.name().chars().filter(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')).take(40).collect();
        let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("parent");
        let namespace = subject["namespace"].as_str().filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        let resource = Arc::new(Resource::core("Event", "events", true));
        let key = resource.key(namespace, &format!("{stem}.{}", digest(identity, 20)));
        let now = timestamp(now);
        let body = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": key.name, "namespace": key.namespace},
            "involvedObject": subject,
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason, "message": printable(&event.message, EVENT_MESSAGE_LIMIT),
            "source": {"component": source}, "reportingComponent": source,
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        Write { resource, key, manager: source.to_owned(), operation: Operation::Create { body, dry_run } }
    }
}
