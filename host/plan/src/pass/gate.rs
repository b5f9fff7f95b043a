//! Has the policies review a child before it is written.

use serde_json::Value;

use super::Pass;
use super::assess::{Action, Step};
use super::write::removals;
use crate::answer::{Entry, drop_nulls};
use crate::contract::{Event, ReviewOrigin, WriteMode};
use crate::events;
use crate::identity::Key;
use crate::marks::Mark;
use crate::object::Object;
use crate::offline::scratch;
use crate::policy::Subject;
use crate::request::{Operation, Refusal, Write};
use crate::world::World;

impl<W: World> Pass<'_, W> {
    /// Returns the policies' warnings.
    pub(super) async fn pass_policies(&self, entry: &Entry, step: &Step) -> Result<Vec<String>, Refusal> {
        if !self.world.is_reviewed(&entry.key) {
            return Ok(Vec::new());
        }
        let applied = |live: &Object, manager: String, body: Value| {
            let operation = Operation::Apply { body: body.clone(), status: false };
            let write = Write { resource: step.resource.clone(), key: entry.key.clone(), manager, operation };
            scratch::apply_unchecked(live, &write).map_or(body, |object| object.value().clone())
        };
        let (old, new) = match &step.action {
            Action::Create(mark) => (None, self.body_for(entry, mark, None)),
            Action::Update(mark, live) => {
                (Some(live), applied(live, self.plugin.manager(), self.body_for(entry, mark, Some(live))))
            }
            Action::Patch(live) => {
                let mut additions = entry.body.clone();
                drop_nulls(&mut additions);
                // A manager that owns nothing takes nothing away.
                let mut patched = applied(live, String::new(), additions);
                removals(&entry.body, live.value()).iter().for_each(|patch| json_patch::merge(&mut patched, patch));
                (Some(live), patched)
            }
            Action::Remark(..) | Action::Remove => return Ok(Vec::new()),
        };
        let subresource = (entry.mode == WriteMode::PatchStatus && step.resource.has_status).then(|| "status".into());
        let subject = Subject::write(ReviewOrigin::Plugin, Object::new(new), old.cloned());
        self.world.review(Subject { subresource, ..subject }).await
    }

    /// A policy may put up with something in an update that it refuses in a create.
    pub(super) async fn pass_policies_as_new(&self, entry: &Entry, mark: &Mark) -> Result<(), Refusal> {
        if !self.world.is_reviewed(&entry.key) {
            return Ok(());
        }
        let object = Object::new(self.body_for(entry, mark, None));
        self.world.review(Subject::write(ReviewOrigin::Plugin, object, None)).await.map(drop)
    }

    pub(super) async fn warn_of_policies(&self, child: &Key, warnings: Vec<String>) {
        if warnings.is_empty() {
            return;
        }
        let words = format!("{}: {}", child.seen_from(self.home()), warnings.join("; "));
        let message = self.reads.lock().redactor.plugin_text(&words);
        let event = Event { warning: true, reason: "PolicyWarning".into(), message };
        let occasion = self.parent.object.generation().unwrap_or_default().to_string();
        // The policy's status counts the object, should this fail.
        let _ = self.post(events::subject(&self.parent.object), &event, &occasion, false).await;
    }
}
