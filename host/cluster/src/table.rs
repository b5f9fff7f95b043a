//! The contents of one cache, merged from its watch and from replies that may be ahead of it.
//!
//! Versions order what is known of one name. Local time settles what they cannot: a request sent
//! after something was received is at least as fresh, whatever its version says.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::stored::Stored;

/// How far a working watch is taken to lag at most.
const LONGEST_LAG: Duration = Duration::from_secs(300);

/// What an event or a reply says of one object.
pub struct Sighting<'a> {
    pub id: &'a str,
    pub uid: &'a str,
    pub version: u64,
    /// `None` if it is deleted, or outside the selection.
    pub object: Option<Arc<Stored>>,
}

/// A reply says that there is no object of this name.
pub struct Absence<'a> {
    pub id: &'a str,
    /// The UID that is gone, and a version that it had. Empty and 0 if they are not known.
    pub uid: &'a str,
    pub version: u64,
}

impl Absence<'_> {
    /// An object received after the request was sent may have been created since.
    pub fn covers(&self, held: &Stored, sent: Instant) -> bool {
        held.received < sent || held.uid() == self.uid || held.version < self.version
    }
}

/// When a request was sent, and when its reply came.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub sent: Instant,
    pub received: Instant,
}

impl Exchange {
    pub fn since(sent: Instant) -> Self {
        Self { sent, received: Instant::now() }
    }
}

pub struct Listing {
    pub objects: Vec<Arc<Stored>>,
    pub version: u64,
    pub exchange: Exchange,
}

pub struct Difference {
    pub old: Option<Arc<Stored>>,
    pub new: Option<Arc<Stored>>,
}

/// What replies have said of a name, until the watch has caught up.
struct Lead {
    version: u64,
    deleted_uid: Option<String>,
    received: Instant,
}

impl Lead {
    fn has_deleted(&self, uid: &str) -> bool {
        self.deleted_uid.as_deref() == Some(uid)
    }
}

/// What a cache holds.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub objects: usize,
    pub bytes: usize,
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |sum, it| Self { objects: sum.objects + it.objects, bytes: sum.bytes + it.bytes })
    }
}

#[derive(Default)]
pub struct Table {
    bytes: usize,
    by_id: BTreeSet<Sorted<false>>,
    by_owner: BTreeSet<Sorted<true>>,
    /// The version that the watch has reached, and when it last told of objects.
    position: u64,
    heard: Option<Instant>,
    leads: HashMap<String, Lead>,
    contradicted: bool,
}

impl Table {
    pub fn get(&self, id: &str) -> Option<&Arc<Stored>> {
        self.by_id.get(id).map(|entry| &entry.0)
    }

    pub fn size(&self) -> Size {
        Size { objects: self.by_id.len(), bytes: self.bytes }
    }

    /// In order of namespace, then name.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.by_id.iter().map(|entry| &entry.0)
    }

    pub fn labelled(&self, owner: &str) -> impl Iterator<Item = &Arc<Stored>> {
        let (first, end) = (format!("{owner}\0"), format!("{owner}\u{1}"));
        self.by_owner.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end))).map(|entry| &entry.0)
    }

    /// Whether the server has contradicted the watch, as after a restore of etcd. Only a new list helps.
    pub fn take_contradiction(&mut self) -> bool {
        std::mem::take(&mut self.contradicted)
    }

    pub fn event(&mut self, seen: Sighting<'_>, now: Instant) -> Option<Difference> {
        (self.position, self.heard) = (seen.version, Some(now));
        if let Some(lead) = self.leads.get(seen.id) {
            if lead.has_deleted(seen.uid) || seen.version < lead.version {
                return None;
            }
            self.leads.remove(seen.id);
        }
        self.set(seen.id, seen.object)
    }

    pub fn reply(&mut self, seen: Sighting<'_>, exchange: Exchange) -> Option<Difference> {
        let lead = self.leads.get(seen.id);
        let known = lead.map_or(0, |lead| lead.version).max(self.position);
        let is_old =
            (seen.version != 0 && seen.version <= known) || lead.is_some_and(|lead| lead.has_deleted(seen.uid));
        if is_old {
            let overtaken = Some(exchange.sent) <= self.heard.max(lead.map(|lead| lead.received));
            let held = self.get(seen.id).map(|held| (held.uid(), held.version));
            if overtaken || held == seen.object.as_ref().map(|_| (seen.uid, seen.version)) {
                return None;
            }
            self.contradicted = true;
        }
        let lead = Lead { version: seen.version, deleted_uid: None, received: exchange.received };
        self.leads.insert(seen.id.to_owned(), lead);
        self.set(seen.id, seen.object)
    }

    pub fn absence(&mut self, absence: &Absence<'_>, exchange: Exchange) -> Option<Difference> {
        let held = self.get(absence.id).cloned();
        let (uid, version) = match &held {
            Some(held) if !absence.covers(held, exchange.sent) => return None,
            Some(held) if held.version >= absence.version => (held.uid(), held.version),
            _ => (absence.uid, absence.version),
        };
        if !uid.is_empty() {
            let fresh = Lead { version, deleted_uid: None, received: exchange.received };
            let lead = self.leads.entry(absence.id.to_owned()).or_insert(fresh);
            // Of two deleted objects, the earlier is kept out by the version alone.
            if lead.deleted_uid.is_none() || version >= lead.version {
                lead.deleted_uid = Some(uid.to_owned());
            }
            (lead.version, lead.received) = (lead.version.max(version), exchange.received);
        }
        self.set(absence.id, None)
    }

    /// Takes a complete list in place of the contents, but for what replies have said since.
    pub fn replace(&mut self, listing: Listing) -> Vec<Difference> {
        let Listing { objects, version, exchange } = listing;
        (self.position, self.heard) = (version, Some(exchange.received));
        self.leads.retain(|_, lead| lead.received >= exchange.sent);
        let mut listed: BTreeSet<Sorted<false>> = objects.into_iter().map(Sorted).collect();
        for (id, lead) in &self.leads {
            let is_deleted = listed.get(id.as_str()).is_some_and(|entry| lead.has_deleted(entry.0.uid()));
            if is_deleted || lead.version > version {
                listed.remove(id.as_str());
                listed.extend(self.get(id).cloned().map(Sorted));
            }
        }
        let unlisted: Vec<_> = self.by_id.difference(&listed).map(|entry| entry.0.clone()).collect();
        let mut differences: Vec<_> = unlisted.iter().filter_map(|held| self.set(held.id(), None)).collect();
        differences.extend(listed.iter().filter_map(|entry| self.set(entry.0.id(), Some(entry.0.clone()))));
        differences
    }

    /// The watch is working, and has told of everything up to this version.
    pub fn reach(&mut self, version: u64, now: Instant) {
        self.position = version;
        self.leads.retain(|id, lead| {
            let (is_recent, is_ahead) = (now - lead.received < LONGEST_LAG, lead.version > version);
            // The watch has never shown an object that a reply did.
            self.contradicted |= !is_recent && is_ahead && self.by_id.contains(id.as_str());
            is_recent && (is_ahead || lead.deleted_uid.is_some())
        });
        self.leads.shrink_to_fit();
    }

    fn set(&mut self, id: &str, new: Option<Arc<Stored>>) -> Option<Difference> {
        let old = self.get(id).cloned();
        match (&old, &new) {
            (None, None) => return None,
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) || old.equals(new) => return None,
            _ => {}
        }
        if let Some(old) = &old {
            self.bytes -= old.footprint();
            self.by_id.remove(id);
            self.by_owner.remove(old.owner_and_id());
        }
        if let Some(new) = &new {
            self.bytes += new.footprint();
            self.by_id.insert(Sorted(new.clone()));
            self.by_owner.extend(new.has_owner().then(|| Sorted(new.clone())));
        }
        Some(Difference { old, new })
    }
}

/// An index entry that borrows its key from the object, and so costs one pointer.
struct Sorted<const BY_OWNER: bool>(Arc<Stored>);

impl<const BY_OWNER: bool> Borrow<str> for Sorted<BY_OWNER> {
    fn borrow(&self) -> &str {
        if BY_OWNER { self.0.owner_and_id() } else { self.0.id() }
    }
}

impl<const BY_OWNER: bool> Ord for Sorted<BY_OWNER> {
    fn cmp(&self, other: &Self) -> Ordering {
        str::cmp(self.borrow(), other.borrow())
    }
}

impl<const BY_OWNER: bool> PartialOrd for Sorted<BY_OWNER> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<const BY_OWNER: bool> PartialEq for Sorted<BY_OWNER> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<const BY_OWNER: bool> Eq for Sorted<BY_OWNER> {}

#[cfg(test)]
mod tests;
