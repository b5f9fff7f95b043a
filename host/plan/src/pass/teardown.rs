//! A parent that is leaving: `finalize`, then its children in reverse order, then the finalizer.

use serde_json::Map;

use super::verdict::{Conclusion, Verdict};
use super::{Ending, Pass, Stop};
use crate::contract::{Departure, Hook};
use crate::identity::Key;
use crate::plugin::{PAUSED, SKIP_FINALIZE};
use crate::report::{ChildReport, Standing};
use crate::world::World;

/// One for the children in the cache, one for those that it lacked, and one to see that all are gone.
const ROUNDS: usize = 3;

impl<W: World> Pass<'_, W> {
    pub(super) async fn tear_down(&mut self, departure: Departure) -> Ending {
        if !self.holds_parent() {
            if departure == Departure::Deselected {
                self.remove_from_deselected().await?;
            }
            return Ok(None);
        }
        let (held, is_resting) = match self.dismantle(departure).await {
            Ok(None) => {
                self.withdraw_status().await?;
                return self.set_finalizer(false).await.map(|()| None);
            }
            Ok(Some(conclusion)) => (conclusion, false),
            Err(Stop::Failed(mut verdict)) => {
                verdict.message += &format!(" (the deletion waits; the annotation {SKIP_FINALIZE}=true lets it go on)");
                (self.conclusion(verdict), false)
            }
            Err(Stop::Resting) => (self.conclusion(Verdict::not_settling("children")), true),
            Err(stop) => return Err(stop),
        };
        if self.abandon_if_due(&held).await? {
            return Ok(None);
        }
        if is_resting { Err(Stop::Resting) } else { Ok(Some(held)) }
    }

    /// Most objects of a decorated kind were never selected, and must not hear from the host at all.
    async fn remove_from_deselected(&mut self) -> Result<(), Stop> {
        if self.parent.object.is_flagged(PAUSED) {
            return Ok(());
        }
        match self.delete_unheld().await {
            Ok(()) => self.withdraw_status().await,
            Err(Stop::Failed(_)) => Err(Stop::Interrupted),
            Err(stop) => Err(stop),
        }
    }

    async fn delete_unheld(&mut self) -> Result<(), Stop> {
        self.observe_children().await?;
        let doomed = self.doomed();
        if doomed.is_empty() {
            return Ok(());
        }
        self.check_sees_all()?;
        self.delete_in_order(&doomed).await?;
        // Summing up books the next pass for a deletion that was refused.
        self.conclusion(Verdict::new(Standing::Reconciling, "Deleting", ""));
        Ok(())
    }

    /// A parent that is no longer served must not go on saying that it is ready.
    pub(super) async fn withdraw_status(&mut self) -> Result<(), Stop> {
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
        let is_skipped = self.parent.object.is_flagged(SKIP_FINALIZE);
        if !is_skipped && self.parent.object.is_flagged(PAUSED) {
            return Ok(Some(self.conclusion(Verdict::paused())));
        }
        // Both `finalize` and the order of deletion depend on all the children.
        self.check_sees_all()?;
        let must_finalize = !is_skipped && self.finalizes() && !self.is_finalized();
        if must_finalize && let Some(mut pending) = self.converge(Hook::Finalize(departure)).await? {
            say_finalizing(&mut pending);
            return Ok(Some(pending));
        }
        if self.delete_children(must_finalize).await? {
            return Ok(None);
        }
        let mut held = self.conclusion(Verdict::new(Standing::Reconciling, "Deleting", ""));
        let left = held.children.iter().filter(|child| !child.retained);
        let in_the_way: Vec<&ChildReport> = left.filter(|child| child.matters() || !child.state.is_written()).collect();
        let message = format!("waits for children to go: {}", self.name_all(in_the_way.into_iter()));
        held.verdict = Verdict::new(Standing::Reconciling, "Deleting", &message);
        Ok(Some(held))
    }

    /// Returns whether the API server itself says that none is left.
    async fn delete_children(&mut self, has_just_finalized: bool) -> Result<bool, Stop> {
        self.check_sees_all()?;
        for _ in 0..ROUNDS {
            if self.doomed().is_empty() {
                self.list_children_live().await?;
                self.check_sees_all()?;
                if self.doomed().is_empty() {
                    return Ok(true);
                }
            }
            if has_just_finalized && !self.is_finalized() {
                self.record_finalized().await?;
            }
            self.delete_in_order(&self.doomed()).await?;
            if !self.doomed().is_empty() {
                break;
            }
        }
        Ok(false)
    }

    pub(super) fn doomed(&self) -> Vec<Key> {
        self.children.iter().filter(|(_, child)| !child.mark.is_retained()).map(|(key, _)| key.clone()).collect()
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
