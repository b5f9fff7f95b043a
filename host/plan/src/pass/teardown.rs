//! A parent that is leaving: `finalize`, then its children in reverse order, then the finalizer.

use std::sync::Arc;

use serde_json::Map;

use super::verdict::{Conclusion, Verdict, list};
use super::{Ending, Pass, Stop};
use crate::contract::{Departure, Hook, Millis};
use crate::identity::{Key, Resource};
use crate::object::text;
use crate::plugin::{PAUSED, SKIP_FINALIZE};
use crate::report::{ChildReport, Standing};
use crate::world::World;

/// How long a teardown that is merely slow may hold up the deletion of its namespace.
const NAMESPACE_PATIENCE: Millis = 30_000;
/// How often a held parent looks whether its namespace has begun to terminate.
const NAMESPACE_POLL: Millis = 10_000;

impl<W: World> Pass<'_, W> {
    pub(super) async fn tear_down(&mut self, departure: Departure) -> Ending {
        if !self.holds_parent() {
            if departure == Departure::Deselected {
                self.remove_from_deselected().await?;
            }
            return Ok(None);
        }
        let held = match self.dismantle(departure).await {
            Ok(None) => {
                self.withdraw_status().await?;
                return self.set_finalizer(false).await.map(|()| None);
            }
            Ok(Some(conclusion)) => conclusion,
            Err(Stop::Failed(mut verdict)) => {
                verdict.message += &format!(" (the deletion waits; the annotation {SKIP_FINALIZE}=true lets it go on)");
                self.conclusion(verdict)
            }
            Err(Stop::Resting) if self.is_overdue() && self.is_namespace_terminating().await => {
                self.conclusion(Verdict::not_settling("children"))
            }
            Err(stop) => return Err(stop),
        };
        let is_stuck =
            held.verdict.failed || held.children.iter().any(|child| child.matters() && child.is_in_trouble());
        let is_let_go = if is_stuck && self.is_asked_to(SKIP_FINALIZE) {
            true
        } else {
            (is_stuck || self.is_overdue()) && self.is_namespace_terminating().await
        };
        if is_let_go {
            return self.let_go(&held.verdict).await.map(|()| None);
        }
        if departure == Departure::Deleted && !self.home().is_empty() {
            self.come_back_at(self.world.now() + NAMESPACE_POLL);
        }
        Ok(Some(held))
    }

    /// Most objects of a decorated kind were never selected, and must not hear from the host at all.
    async fn remove_from_deselected(&mut self) -> Result<(), Stop> {
        if self.is_asked_to(PAUSED) {
            return Ok(());
        }
        if self.observe_children().await.is_err() {
            self.come_back_at(self.world.now() + NAMESPACE_POLL);
            return Err(Stop::Interrupted);
        }
        let doomed = self.doomed();
        if self.delete_in_order(&doomed).await? || !doomed.is_empty() {
            // For the sake of any deletion that was refused, and is due again.
            self.conclusion(Verdict::new(Standing::Reconciling, "Deleting", ""));
        }
        self.withdraw_status().await
    }

    /// A parent that is no longer served must not go on saying that it is ready.
    async fn withdraw_status(&mut self) -> Result<(), Stop> {
        if self.departure == Some(Departure::Deselected)
            && self.applied_status().is_some_and(|status| !status.is_empty())
        {
            self.write_status(Map::new()).await?;
        }
        Ok(())
    }

    /// Ends with `None` when nothing is left to wait for.
    async fn dismantle(&mut self, departure: Departure) -> Ending {
        if self.parent.object.has_finalizer("orphan") || self.memory.is_orphaning() {
            return Ok(None);
        }
        self.observe_children().await?;
        if departure == Departure::Deleted && self.were_children_orphaned().await? {
            return Ok(None);
        }
        if !self.is_asked_to(SKIP_FINALIZE) {
            if self.is_asked_to(PAUSED) {
                return Ok(Some(self.conclusion(Verdict::paused())));
            }
            if self.finalizes() && !self.is_finalized() {
                if let Some(mut pending) = self.converge(Hook::Finalize(departure)).await? {
                    say_finalizing(&mut pending);
                    return Ok(Some(pending));
                }
                if !self.doomed().is_empty() {
                    self.record_finalized().await?;
                }
            }
        }
        self.delete_in_order(&self.doomed()).await?;
        if self.doomed().is_empty() {
            return Ok(None);
        }
        let mut held = self.conclusion(Verdict::new(Standing::Reconciling, "Deleting", ""));
        let left = held.children.iter().filter(|child| !child.retained);
        let in_the_way: Vec<&ChildReport> = left.filter(|child| child.matters() || !child.state.is_written()).collect();
        let message = format!("waits for children to go: {}", self.name_all(in_the_way.into_iter()));
        held.verdict = Verdict::new(Standing::Reconciling, "Deleting", &message);
        Ok(Some(held))
    }

    fn doomed(&self) -> Vec<Key> {
        self.children.iter().filter(|(_, child)| !child.mark.is_retained()).map(|(key, _)| key.clone()).collect()
    }

    /// The other trace of `--cascade=orphan`: the garbage collector has cut every child loose.
    async fn were_children_orphaned(&mut self) -> Result<bool, Stop> {
        let linked = |pass: &Self, wanted: bool| -> Vec<(Arc<Resource>, Key)> {
            let collected = pass.children.iter().filter(|(_, child)| child.mark.is_collected());
            let is_linked = |references: &[_]| references.iter().any(|reference| pass.children.is_to_parent(reference));
            let matching = collected.filter(|(_, child)| is_linked(child.object.owner_references()) == wanted);
            matching.map(|(key, child)| (child.resource.clone(), key.clone())).collect()
        };
        if linked(self, false).is_empty() {
            return Ok(false);
        }
        // Each kind has its own watch, and some may be behind.
        self.fetch_children(linked(self, true)).await?;
        Ok(linked(self, true).is_empty())
    }

    fn is_overdue(&self) -> bool {
        let since = text(&self.parent.object.metadata()["deletionTimestamp"]).parse::<jiff::Timestamp>();
        since.is_ok_and(|since| self.world.now() > since.as_millisecond().unsigned_abs() + NAMESPACE_PATIENCE)
    }

    async fn is_namespace_terminating(&self) -> bool {
        if self.home().is_empty() || self.departure != Some(Departure::Deleted) {
            return false;
        }
        let namespaces = Arc::new(Resource::core("Namespace", "namespaces", false));
        match self.world.fetch(&namespaces, &namespaces.key("", self.home())).await {
            Ok(namespace) => namespace.is_none_or(|namespace| namespace.is_terminating()),
            // A host that is confined to a namespace may not read it, but is told when it writes there.
            Err(_) => self.probe_with_event().await.is_err_and(|refusal| refusal.is_namespace_terminating()),
        }
    }

    /// Deletes what it can in any order, says what it leaves, and releases the parent.
    async fn let_go(&mut self, cause: &Verdict) -> Result<(), Stop> {
        self.delete_in_order(&self.doomed()).await?;
        let is_due =
            |key: &Key| self.refused_deletion(key).is_none() && self.live(key).is_some_and(|it| !it.is_terminating());
        let due: Vec<Key> = self.doomed().into_iter().filter(is_due).collect();
        self.delete_all(&due).await?;
        let left = match list(self.doomed().iter().map(Key::to_string), ", ") {
            _ if !self.has_observed => "children that could not be listed".into(),
            left if left.is_empty() => "no child".into(),
            left => left,
        };
        let message = format!("{} was let go, leaving {left}: {}", self.children.parent, cause.message);
        self.warn_of_abandonment(&message).await;
        self.set_finalizer(false).await
    }
}

fn say_finalizing(pending: &mut Conclusion) {
    let Verdict { standing, message, .. } = &pending.verdict;
    pending.verdict = match standing {
        Standing::Ready => Verdict::new(Standing::Reconciling, "Finalizing", "waits for the plugin's `finalize`"),
        Standing::Reconciling => Verdict::new(Standing::Reconciling, "Finalizing", message),
        Standing::Stalled | Standing::Paused => return,
    };
}
