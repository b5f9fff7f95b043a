//! Records the events of a pass.

use serde_json::{Value, json};

use super::Pass;
use crate::contract::{Event, LogLevel};
use crate::events::{self, EVENT_MESSAGE_LIMIT, Notice};
use crate::request::Refusal;
use crate::text::printable;
use crate::world::World;

impl<W: World> Pass<'_, W> {
    /// `occasion` tells this event from an earlier one with the same words. Returns false if the
    /// event is worth another try.
    pub(super) async fn record(&mut self, event: &Event, occasion: &str) -> bool {
        let sent = self.post(events::subject(&self.parent.object), event, occasion, false).await;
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
        self.world.view().log(LogLevel::Warn, &printable(message, EVENT_MESSAGE_LIMIT));
        if self
            .post(events::subject(&self.parent.object), &event, "", false)
            .await
            .is_err_and(|refusal| refusal.code != 409)
        {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "name": self.home()});
            // The log has it, should this fail as well.
            let _ = self.post(namespace, &event, "", false).await;
        }
    }

    /// Asks whether the parent's namespace would take an event, without recording one.
    pub(super) async fn probe_with_event(&self) -> Result<(), Refusal> {
        self.post(
            events::subject(&self.parent.object),
            &Event { warning: false, reason: "Probe".into(), message: String::new() },
            "",
            true,
        )
        .await
    }

    pub(super) async fn post(
        &self,
        subject: Value,
        event: &Event,
        occasion: &str,
        dry_run: bool,
    ) -> Result<(), Refusal> {
        let notice = Notice { source: &self.plugin.manager(), about: &self.parent.object, event, occasion };
        self.world.write(notice.write(subject, self.world.now(), dry_run)).await.map(drop)
    }
}
