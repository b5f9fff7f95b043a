//! Sets of callbacks that can be called with no lock held.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub type Wake = Arc<dyn Fn() + Send + Sync>;

/// Identifies one member of a [`Subscribers`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// A clone is a snapshot, and copies nothing until one of the two changes.
#[derive(Clone)]
pub struct Subscribers<T>(Arc<BTreeMap<Ticket, T>>);

impl<T> Default for Subscribers<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> Subscribers<T> {
    pub fn add(&mut self, member: T) -> Ticket {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let ticket = Ticket(NEXT.fetch_add(1, Ordering::Relaxed));
        Arc::make_mut(&mut self.0).insert(ticket, member);
        ticket
    }

    /// Returns the member, to be dropped with no lock held: it may own anything.
    #[must_use]
    pub fn remove(&mut self, ticket: Ticket) -> Option<T> {
        Arc::make_mut(&mut self.0).remove(&ticket)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }
}

impl Subscribers<Wake> {
    pub fn wake(&self) {
        self.iter().for_each(|wake| wake());
    }
}
