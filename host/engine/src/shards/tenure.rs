//! One unbroken time for which this host holds a shard. What began in it can write in no other.

use std::sync::Arc;

use pintle_cluster::{Lease, Permit};
use pintle_plan::Key;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Layout;

pub struct Tenure {
    pub shard: u8,
    pub began: Instant,
    pub permit: Permit,
    pub(super) lease: Lease,
    /// No pass begins after it.
    pub closing: CancellationToken,
    work: TaskTracker,
}

/// Keeps the shard from being handed over.
#[derive(Clone)]
pub struct Turn {
    pub tenure: Arc<Tenure>,
    _work: TaskTrackerToken,
}

impl Tenure {
    pub(super) fn new(shard: u8, lease: Lease) -> Self {
        let (closing, work) = Default::default();
        Self { shard, began: Instant::now(), permit: lease.permit(), lease, closing, work }
    }

    pub fn is_open(&self) -> bool {
        !self.closing.is_cancelled()
    }

    pub fn enter(self: &Arc<Self>) -> Option<Turn> {
        Some(Turn { tenure: self.clone(), _work: self.work.token() }).filter(|_| self.is_open())
    }

    /// Lets the passes under way finish, and then the next host in.
    pub(super) async fn hand_over(&self) {
        self.closing.cancel();
        self.work.close();
        self.work.wait().await;
        if self.permit.is_valid() {
            self.lease.release().await;
        }
    }
}

/// The shards that a host held at one moment, in order.
#[derive(Clone, Default)]
pub struct Tenures {
    pub layout: Layout,
    pub(super) held: Vec<Arc<Tenure>>,
}

impl Tenures {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn get(&self, shard: u8) -> Option<&Arc<Tenure>> {
        self.held.iter().find(|tenure| tenure.shard == shard)
    }

    pub fn of(&self, parent: &Key) -> Option<&Arc<Tenure>> {
        self.get(self.layout.shard(parent))
    }

    /// Its holder installs CRDs and drives rollouts.
    pub fn lead(&self) -> Option<&Arc<Tenure>> {
        self.get(0)
    }

    pub fn own(&self) -> impl Iterator<Item = u8> {
        self.held.iter().map(|tenure| tenure.shard)
    }

    pub fn foreign(&self) -> impl Iterator<Item = u8> {
        self.layout.shards().filter(|shard| self.get(*shard).is_none())
    }

    /// Those whose children are cached. With a single shard, a standby keeps them warm.
    pub fn cached(&self) -> Vec<u8> {
        if self.layout.is_split() { self.own().collect() } else { vec![0] }
    }
}

impl PartialEq for Tenures {
    fn eq(&self, other: &Self) -> bool {
        self.held.iter().map(Arc::as_ptr).eq(other.held.iter().map(Arc::as_ptr))
    }
}
