//! One pass over one parent: observe, decide, compare, write, settle.

mod abandon;
mod assess;
mod body;
mod calling;
mod conclude;
mod converge;
mod delete;
mod events;
mod gate;
mod observe;
mod orphaning;
mod parent;
mod prune;
mod remark;
mod remember;
mod repair;
mod replace;
mod status;
mod teardown;
mod verdict;
mod write;

use std::collections::{HashMap, HashSet};
use std::future::Future;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;

pub use status::{StatusShape, timestamp};
pub(crate) use verdict::EMPTY_ANSWER;
use verdict::{Conclusion, Verdict};

use crate::contract::{Departure, Desired, Hook, Millis, ObservedChild};
use crate::identity::{Key, Resource};
use crate::inventory::Inventory;
use crate::manifest::ParentKind;
use crate::memory::Memory;
use crate::object::{Object, Stamp};
use crate::plugin::{PAUSED, Plugin};
use crate::reads::Reads;
use crate::report::Outcome;
use crate::request::{Operation, Refusal, Write};
use crate::world::World;

/// Requests that one pass has under way at once, so that a large parent leaves room for others.
const SIDE_BY_SIDE: usize = 16;
/// How often to look at something whose changes cannot be watched.
const POLL: Millis = 10_000;

#[derive(Clone)]
pub struct Parent {
    pub resource: Arc<Resource>,
    pub object: Object,
    pub status: StatusShape,
}

/// Brings one parent's children and status in line with what its plugin desires.
pub async fn run<W: World>(world: &W, plugin: &Arc<Plugin>, parent: Parent, memory: &mut Memory) -> Outcome {
    let key = parent.object.key();
    let Some(kind) = plugin.manifest.parent_kind(&key) else { return Outcome::default() };
    memory.bind(&parent.object);
    let mut reads = Reads::new(plugin.bounds);
    reads.redactor.note(parent.object.value());
    let mut pass = Pass {
        world,
        plugin,
        kind,
        departure: match (parent.object.is_terminating(), kind.selects(&parent.object)) {
            (true, _) => Some(Departure::Deleted),
            (false, false) => Some(Departure::Deselected),
            (false, true) => None,
        },
        parent,
        remembered: memory.recall_children(),
        memory,
        children: Arc::new(Inventory::new(plugin, key)),
        has_observed: false,
        blind_spot: None,
        others: HashMap::new(),
        tracked: HashSet::new(),
        unavailable: HashMap::new(),
        reads: Arc::new(Mutex::new(reads)),
        changes: Vec::new(),
        written: Vec::new(),
        settled_on: None,
        outcome: Outcome::default(),
    };
    let ending = pass.serve().await;
    pass.conclude(ending).await;
    pass.outcome
}

struct Pass<'a, W> {
    world: &'a W,
    plugin: &'a Arc<Plugin>,
    kind: &'a ParentKind,
    parent: Parent,
    departure: Option<Departure>,
    memory: &'a mut Memory,
    children: Arc<Inventory>,
    has_observed: bool,
    /// A kind that could not be listed, and why. The parent may have children of it.
    blind_spot: Option<(String, Refusal)>,
    /// The children of earlier passes that the host has not deleted.
    remembered: HashMap<Key, Arc<Resource>>,
    /// What is known to be live under a listed name that is not a child's.
    others: HashMap<Key, Option<Object>>,
    /// Those of `others` whose changes cause another pass.
    tracked: HashSet<Key>,
    /// Listed children that cannot be looked at now, and why.
    unavailable: HashMap<Key, String>,
    reads: Arc<Mutex<Reads>>,
    /// One value for each write to a child, which tells it from any other write.
    changes: Vec<String>,
    /// What its writes to children have stored.
    written: Vec<Stamp>,
    /// What `reconcile` was last given, and its answer, once that leaves nothing to do.
    settled_on: Option<(Vec<ObservedChild>, Desired)>,
    outcome: Outcome,
}

/// Why a pass ends before it has settled.
enum Stop {
    /// The parent is not what the cache said. Start over.
    Stale,
    /// A cache is still filling, or the Lease is lost. Try again shortly.
    Interrupted,
    /// The plugin did not settle a moment ago, and is not called again yet.
    Resting,
    /// The status could not be written, and another pass is booked.
    Deferred,
    Failed(Verdict),
}

/// `None` when there is nothing to say about the parent.
type Ending = Result<Option<Conclusion>, Stop>;

impl<W: World> Pass<'_, W> {
    async fn serve(&mut self) -> Ending {
        if let Some(departure) = self.departure {
            return self.tear_down(departure).await;
        }
        self.observe_children().await?;
        if self.parent.object.is_flagged(PAUSED) {
            return Ok(Some(self.conclusion(Verdict::paused())));
        }
        self.forget_finalized().await?;
        self.converge(Hook::Reconcile).await
    }

    fn home(&self) -> &str {
        self.parent.object.namespace()
    }

    fn come_back_at(&mut self, time: Millis) {
        self.outcome.again_at = Some(self.outcome.again_at.map_or(time, |earlier| earlier.min(time)));
    }

    async fn send(&self, resource: &Arc<Resource>, key: &Key, operation: Operation) -> Result<Option<Object>, Refusal> {
        let write = Write { resource: resource.clone(), key: key.clone(), manager: self.plugin.manager(), operation };
        self.world.write(write).await
    }

    fn quote(&self, refusal: &Refusal) -> String {
        self.reads.lock().redactor.server_text(&refusal.message)
    }

    /// Ends the pass because the host could not do `what`.
    fn stop(&self, reason: &str, what: &str, refusal: &Refusal) -> Stop {
        if refusal.is_not_synced() || refusal.is_lease_lost() {
            return Stop::Interrupted;
        }
        let verdict = Verdict::setback(reason, format!("cannot {what}: {}", self.quote(refusal)));
        Stop::Failed(Verdict { retry: Some(refusal.least_wait()), is_final: refusal.is_final(), ..verdict })
    }
}

/// The results come in the order of the requests.
async fn side_by_side<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    futures::stream::iter(requests).buffered(SIDE_BY_SIDE).collect().await
}
