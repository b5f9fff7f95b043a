//! What a plugin would do to one parent, found by running the real pass with its writes held back.
//!
//! It looks ahead to where the parent would end if all went well: no child waits for `after`, and
//! whatever is written becomes ready. The clock is not moved on.

mod change;
mod difference;
mod shadow;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use change::{Action, Change};
pub use difference::{Field, differences};
use shadow::Shadow;

use crate::contract::{ChildState, Failure};
use crate::memory::Trouble;
use crate::report::{Report, Standing};
use crate::request::{Refusal, Write};
use crate::{Key, Memory, Object, Parent, Plugin, World};

/// Enough for the pass to notice a status that never settles.
const MAX_PASSES: usize = 16;

/// It holds no Secret value. Messages are safe to print, whereas keys and fields are as they came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub parent: Key,
    /// The plugin would fail, or its answer would be refused.
    pub failure: Option<Failure>,
    /// In order of their keys. The parent is among them if it is patched, or if nothing changes but its `Ready`.
    pub changes: Vec<Change>,
    pub obstacles: Vec<Obstacle>,
}

/// A child that could not be written or deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub key: Key,
    /// `Invalid`, `Conflict` or `Retrying`.
    pub state: ChildState,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a cache is still filling, or the parent keeps changing: try again")]
pub struct Interrupted;

/// An API server that says what a write would do, without doing it.
#[allow(async_fn_in_trait, reason = "callers are generic, so `Send` is inferred for each server")]
pub trait DryRun {
    /// Answers as [`World::write`] does, or with `None` to have the outcome worked out without it.
    async fn dry_run(&self, write: &Write) -> Option<Result<Option<Object>, Refusal>>;
}

enum NoServer {}

impl DryRun for NoServer {
    async fn dry_run(&self, _: &Write) -> Option<Result<Option<Object>, Refusal>> {
        match *self {}
    }
}

impl Preview {
    /// Nothing would be written, and nothing would go wrong.
    pub fn is_empty(&self) -> bool {
        self.failure.is_none() && self.changes.is_empty() && self.obstacles.is_empty()
    }

    pub fn count(&self, action: Action) -> usize {
        self.changes.iter().filter(|change| change.action == action).count()
    }

    /// Children whose Pods would restart.
    pub fn restarts(&self) -> usize {
        self.changes.iter().filter(|change| change.restarts_pods).count()
    }
}

/// Works out each write from the live object and its field managers. Of `world` it uses only the
/// cached reads: never `fetch`, `record_kind` or `write`. It cannot foresee admission, most
/// validation, or that somebody else has the name of a new child.
pub async fn from_cache(world: &impl World, plugin: &Arc<Plugin>, parent: Parent) -> Result<Preview, Interrupted> {
    rehearse(Shadow::new(world, None::<&NoServer>, &parent.object), plugin, parent).await
}

/// Asks `server` about each write. It calls neither `record_kind` nor `write` of `world`.
pub async fn with_dry_runs(
    world: &impl World,
    server: &impl DryRun,
    plugin: &Arc<Plugin>,
    parent: Parent,
) -> Result<Preview, Interrupted> {
    rehearse(Shadow::new(world, Some(server), &parent.object), plugin, parent).await
}

async fn rehearse<W: World, S: DryRun>(
    shadow: Shadow<'_, W, S>,
    plugin: &Arc<Plugin>,
    parent: Parent,
) -> Result<Preview, Interrupted> {
    let key = parent.object.key();
    let mut memory = Memory::default();
    let mut last = Ok(None);
    for _ in 0..MAX_PASSES {
        let Some(object) = shadow.current(&key) else { break };
        let version = shadow.version();
        let outcome = crate::run(&shadow, plugin, Parent { object, ..parent.clone() }, &mut memory).await;
        let has_failed = outcome.report.as_ref().is_some_and(|report| report.failed);
        let is_refused = |trouble: &Trouble| trouble.refused.is_some();
        let is_settled = shadow.version() == version
            || (shadow.version() == version + outcome.echoes.len() as u64 && !memory.troubles.values().any(is_refused));
        last =
            if outcome.report.is_none() && outcome.again_at.is_some() { Err(Interrupted) } else { Ok(outcome.report) };
        if has_failed || is_settled {
            break;
        }
        // A child may have been refused only for want of a sibling that is there now.
        memory.troubles.values_mut().for_each(|trouble| trouble.refused = None);
    }
    let report = last?;
    let failure = report.as_ref().filter(|report| report.failed).map(|report| Failure {
        reason: report.reason.clone(),
        message: report.message.clone(),
        transient: report.standing == Standing::Reconciling,
    });
    let children = report.as_ref().filter(|report| is_of_an_answer(report)).map_or(&[][..], |report| &report.children);
    let mut changes = shadow.changes();
    let held = children.iter().filter(|child| child.write.is_none() && !child.retained);
    changes.extend(held.filter(|child| child.state != ChildState::Terminating).map(|child| Change::held(&child.key)));
    // A child that is changed and then held is going, which matters more.
    changes.reverse();
    changes.sort_by(|left, right| left.key.cmp(&right.key));
    changes.dedup_by(|later, first| later.key == first.key);
    let obstacles = children
        .iter()
        .filter(|child| matches!(child.state, ChildState::Invalid | ChildState::Conflict | ChildState::Retrying))
        .map(|child| Obstacle { key: child.key.clone(), state: child.state, message: child.message.clone() });
    let obstacles: Vec<Obstacle> = obstacles.collect();
    // Beside other changes, it would rest on the guess that those go well.
    if changes.is_empty() && obstacles.is_empty() && failure.is_none() {
        changes.extend(shadow.current(&key).and_then(|after| Change::of_readiness(&parent.object, &after)));
    }
    Ok(Preview { parent: key, failure, changes, obstacles })
}

/// Without an answer, every child is reported as unlisted.
fn is_of_an_answer(report: &Report) -> bool {
    report.standing != Standing::Paused && (!report.failed || report.reason == crate::pass::EMPTY_ANSWER)
}
