//! Gives up a teardown that holds a terminating namespace, or is stuck under `skip-finalize`.

use super::verdict::{Conclusion, Verdict, list};
use super::{POLL, Pass, Stop};
use crate::contract::{ChildState, Departure, Millis};
use crate::identity::Key;
use crate::identity::NAMESPACES;
use crate::plugin::SKIP_FINALIZE;
use crate::report::ChildReport;
use crate::world::World;

/// How long a trouble that may pass gets to do so.
const PATIENCE: Millis = 30_000;

impl<W: World> Pass<'_, W> {
    /// Returns whether the parent has been let go.
    pub(super) async fn abandon_if_due(&mut self, held: &Conclusion) -> Result<bool, Stop> {
        let troubled: Vec<&ChildReport> =
            held.children.iter().filter(|it| it.matters() && it.is_in_trouble()).collect();
        let is_stuck = held.verdict.failed || !troubled.is_empty();
        let is_hopeless =
            |child: &ChildReport| child.state != ChildState::Retrying || self.is_refused_for_good(&child.key);
        let is_hopeless = held.verdict.is_final || troubled.into_iter().any(is_hopeless);
        let now = self.world.now();
        if !((is_stuck && self.parent.object.is_flagged(SKIP_FINALIZE)) || self.is_namespace_terminating().await) {
            self.memory.pressed_since = None;
            if self.can_hold_namespace() {
                self.come_back_at(now + POLL);
            }
            return Ok(false);
        }
        let deadline = *self.memory.pressed_since.get_or_insert(now) + PATIENCE;
        if now >= deadline || is_hopeless {
            let is_worth_a_retry = self.delete_what_can_be().await?;
            if now >= deadline || !is_worth_a_retry {
                return self.let_go(&held.verdict).await.map(|()| true);
            }
            self.come_back_at(now + 1000);
        }
        self.come_back_at(deadline);
        Ok(false)
    }

    fn can_hold_namespace(&self) -> bool {
        !self.home().is_empty() && self.departure == Some(Departure::Deleted)
    }

    async fn is_namespace_terminating(&self) -> bool {
        if !self.can_hold_namespace() {
            return false;
        }
        let namespaces = NAMESPACES.clone();
        match self.world.fetch(&namespaces, &namespaces.key("", self.home())).await {
            Ok(namespace) => namespace.is_none_or(|namespace| namespace.is_terminating()),
            // A host that is confined to a namespace may not read it, but is told when it writes there.
            Err(_) => self.probe_with_event().await.is_err_and(|refusal| refusal.is_namespace_terminating()),
        }
    }

    /// In order as far as that goes, then in any. Returns whether something failed in a way that may pass.
    async fn delete_what_can_be(&mut self) -> Result<bool, Stop> {
        self.list_children_live().await?;
        self.delete_in_order(&self.doomed()).await?;
        let is_due =
            |key: &Key| self.refused_deletion(key).is_none() && self.live(key).is_some_and(|it| !it.is_terminating());
        let due: Vec<Key> = self.doomed().into_iter().filter(is_due).collect();
        if !due.is_empty() {
            self.confirm_parent().await?;
            self.delete_all(&due).await?;
        }
        Ok(self.blind_spot.as_ref().is_some_and(|(_, refusal)| !refusal.is_final())
            || self.doomed().iter().any(|key| self.may_yet_be_deleted(key)))
    }

    /// Says what it leaves, and releases the parent.
    async fn let_go(&mut self, cause: &Verdict) -> Result<(), Stop> {
        let unseen = self.blind_spot.iter().map(|(kind, _)| format!("any child of the kind {kind}"));
        let left = list(unseen.chain(self.doomed().iter().map(Key::to_string)), ", ");
        let left = if left.is_empty() { "no child" } else { &left };
        let message = format!("{} was let go, leaving {left}: {}", self.children.parent, cause.message);
        self.warn_of_abandonment(&message).await;
        self.withdraw_status().await?;
        self.set_finalizer(false).await
    }
}
