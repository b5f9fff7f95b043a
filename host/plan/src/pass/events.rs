//! Records Kubernetes events. Each is named after its content, so a repeat changes nothing.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Pass;
use super::status::timestamp;
use crate::contract::{Event, LogLevel};
use crate::identity::Resource;
use crate::request::{Operation, Refusal};
use crate::text::{digest, printable};
use crate::world::World;

/// The API server's limit.
const MESSAGE_LIMIT: usize = 1024;

impl<W: World> Pass<'_, W> {
    /// `occasion` tells this event from an earlier one with the same words. Returns false if the
    /// event is worth another try.
    pub(super) async fn record(&mut self, event: &Event, occasion: &str) -> bool {
        let sent = self.post(self.subject(), event, occasion, false).await;
        self.outcome.writes += usize::from(sent.is_ok());
        let Err(refusal) = sent else { return true };
        if refusal.code == 409 || refusal.is_namespace_terminating() {
            return true;
        }
        let line = format!("cannot record the event {}: {}", event.reason, self.quote(&refusal));
        self.world.view().log(LogLevel::Warn, &line);
        refusal.is_final()
    }

    /// A terminating namespace takes no events, so this one goes to the Namespace object instead.
    pub(super) async fn warn_of_abandonment(&self, message: &str) {
        let event = Event { warning: true, reason: "TeardownAbandoned".into(), message: message.into() };
        self.world.view().log(LogLevel::Warn, &printable(message, MESSAGE_LIMIT));
        if self.post(self.subject(), &event, "", false).await.is_err_and(|refusal| refusal.code != 409) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "name": self.home()});
            // The log has it, should this fail as well.
            let _ = self.post(namespace, &event, "", false).await;
        }
    }

    /// Asks whether the parent's namespace would take an event, without recording one.
    pub(super) async fn probe_with_event(&self) -> Result<(), Refusal> {
        self.post(self.subject(), &Event { warning: false, reason: "Probe".into(), message: String::new() }, "", true)
            .await
    }

    fn subject(&self) -> Value {
        let parent = &self.parent.object;
        json!({
            "apiVersion": parent.api_version(), "kind": parent.kind(),
            "namespace": parent.namespace(), "name": parent.name(), "uid": parent.uid(),
        })
    }

    async fn post(&self, subject: Value, event: &Event, occasion: &str, dry_run: bool) -> Result<(), Refusal> {
        let parent = &self.parent.object;
        let identity = [&self.plugin.id, parent.uid(), &event.reason, &event.message, occasion].join("\n");
        let stem: String =
            parent.name().chars().filter(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')).take(40).collect();
        let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("parent");
        let namespace = subject["namespace"].as_str().filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        let events = Arc::new(Resource::core("Event", "events", true));
        let key = events.key(namespace, &format!("{stem}.{}", digest(identity, 20)));
        let now = timestamp(self.world.now());
        let body = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": key.name, "namespace": key.namespace},
            "involvedObject": subject,
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason, "message": printable(&event.message, MESSAGE_LIMIT),
            "source": {"component": self.plugin.manager()}, "reportingComponent": self.plugin.manager(),
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        self.send(&events, &key, Operation::Create { body, dry_run }).await.map(drop)
    }
}
