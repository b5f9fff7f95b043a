//! Objects that are read by name. A metadata-only watch says when one must be read again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_plan::world::Selection;
use pintle_plan::{Object, Resource};
use tokio::time::Instant;

use crate::feed::Sink;
use crate::registry::Running;
use crate::status::Status;
use crate::stored::Stored;
use crate::table::{Absence, Exchange, Listing};
use crate::wake::{Subscribers, Ticket, Wake};
use crate::wire::Item;

/// Holds nothing about an object that nobody reads.
pub struct Named {
    resource: Arc<Resource>,
    status: Arc<Status>,
    entries: Mutex<HashMap<String, Entry>>,
}

#[derive(Clone)]
enum Answer {
    Unknown,
    Missing,
    Found(Arc<Stored>),
    /// Its only reader has had it, and just waits for a change.
    Dropped,
}

struct Entry {
    answer: Answer,
    /// The latest version heard of, or 0.
    version: u64,
    deleted_uid: Option<String>,
    /// A request sent after this is at least as fresh as all that is known here.
    changed: Instant,
    readers: Subscribers<Wake>,
    /// Lets one reader ask the server for all of them.
    asking: Arc<tokio::sync::Mutex<()>>,
}

impl Entry {
    fn new() -> Self {
        Self {
            answer: Answer::Unknown,
            version: 0,
            deleted_uid: None,
            changed: Instant::now(),
            readers: Subscribers::default(),
            asking: Arc::default(),
        }
    }

    fn has_deleted(&self, item: &Item<'_>) -> bool {
        self.deleted_uid.as_deref() == Some(&item.metadata.uid)
    }

    /// Returns whether the readers must be woken. Whoever finds `Unknown` has been, or is asking.
    fn set(&mut self, answer: Answer) -> bool {
        self.changed = Instant::now();
        match (std::mem::replace(&mut self.answer, answer), &self.answer) {
            (_, Answer::Unknown) => true,
            (Answer::Unknown, _) | (Answer::Missing, Answer::Missing) => false,
            (Answer::Found(old), Answer::Found(new)) => !old.equals(new),
            _ => true,
        }
    }
}

impl Named {
    pub fn new(selection: Selection, status: Arc<Status>) -> Self {
        Self { resource: selection.resource, status, entries: Mutex::default() }
    }

    /// Takes the reply to a write or a read.
    pub fn reply(&self, resource: &Resource, item: &Item<'_>, exchange: Exchange) {
        self.update(&item.id(), |entry| {
            let is_fresh = exchange.sent > entry.changed;
            if !is_fresh && (entry.has_deleted(item) || item.version() < entry.version) {
                return false;
            }
            if item.version() < entry.version {
                self.status.relist.notify_one();
            }
            if matches!(&entry.answer, Answer::Found(held) if held.is(item)) {
                return false;
            }
            // With no version to go by, it may be older than an event from before the subscription.
            if (!is_fresh && entry.version == 0) || resource.api_version != self.resource.api_version {
                return entry.set(Answer::Unknown);
            }
            (entry.version, entry.deleted_uid) = (item.version(), None);
            entry.set(Answer::Found(Stored::new(&self.resource, item, exchange.received)))
        });
    }

    pub fn absence(&self, absence: &Absence<'_>, exchange: Exchange) {
        self.update(absence.id, |entry| {
            let uid = match &entry.answer {
                Answer::Found(held) if !absence.covers(held, exchange.sent) => return false,
                Answer::Found(held) if held.version >= absence.version => held.uid(),
                _ => absence.uid,
            };
            if !uid.is_empty() {
                entry.deleted_uid = Some(uid.to_owned());
            }
            entry.version = entry.version.max(absence.version);
            let is_overtaken =
                matches!(entry.answer, Answer::Unknown | Answer::Dropped) && exchange.sent <= entry.changed;
            entry.set(if is_overtaken { Answer::Unknown } else { Answer::Missing })
        });
    }

    fn update(&self, id: &str, change: impl FnOnce(&mut Entry) -> bool) {
        let woken = self.entries.lock().get_mut(id).and_then(|entry| change(entry).then(|| entry.readers.clone()));
        woken.iter().for_each(Subscribers::wake);
    }
}

impl Sink for Named {
    fn listed(&self, _: Listing) {
        let forget = |entry: &mut Entry| {
            (entry.version, entry.deleted_uid) = (0, None);
            entry.set(Answer::Unknown);
            entry.readers.clone()
        };
        let readers: Vec<_> = self.entries.lock().values_mut().map(forget).collect();
        // Nobody was given an answer before the first list.
        if self.status.is_synced() {
            readers.iter().for_each(Subscribers::wake);
        }
    }

    fn event(&self, item: &Item<'_>, is_deleted: bool) {
        self.update(&item.id(), |entry| {
            if entry.has_deleted(item) || (1..=entry.version).contains(&item.version()) {
                return false;
            }
            entry.version = item.version();
            let is_gone = is_deleted && !matches!(entry.answer, Answer::Unknown);
            entry.set(if is_gone { Answer::Missing } else { Answer::Unknown })
        });
    }
}

/// One tracker's interest in one name.
pub struct Reader {
    running: Arc<Running<Named>>,
    id: String,
    ticket: Ticket,
    pub asking: Arc<tokio::sync::Mutex<()>>,
}

impl Reader {
    pub fn new(running: Arc<Running<Named>>, id: String, wake: Wake) -> Self {
        let mut entries = running.sink.entries.lock();
        let entry = entries.entry(id.clone()).or_insert_with(Entry::new);
        let (ticket, asking) = (entry.readers.add(wake), entry.asking.clone());
        drop(entries);
        Self { running, id, ticket, asking }
    }

    pub fn status(&self) -> &Status {
        &self.running.status
    }

    pub fn drop_body(&self) {
        self.running.sink.update(&self.id, |entry| {
            if matches!(entry.answer, Answer::Found(_)) && entry.readers.iter().nth(1).is_none() {
                entry.answer = Answer::Dropped;
            }
            false
        });
    }

    /// `None` if the server must be asked.
    pub fn answer(&self) -> Option<Option<Object>> {
        if !self.status().is_synced() {
            return None;
        }
        let answer = self.running.sink.entries.lock().get(&self.id)?.answer.clone();
        match answer {
            Answer::Unknown | Answer::Dropped => None,
            Answer::Missing => Some(None),
            Answer::Found(held) => Some(Some(held.decode())),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut entries = self.running.sink.entries.lock();
        let Some(entry) = entries.get_mut(&self.id) else { return };
        let _wake = entry.readers.remove(self.ticket);
        if entry.readers.is_empty() {
            entries.remove(&self.id);
        }
        drop(entries);
    }
}
