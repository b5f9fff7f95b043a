//! The cache of one selection, and those who listen to it.

use std::cell::OnceCell;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use pintle_plan::marks::Mark;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Object, Resource};
use tokio::time::Instant;

use crate::feed::Sink;
use crate::registry::Running;
use crate::status::Status;
use crate::stored::Stored;
use crate::table::{Absence, Difference, Exchange, Listing, Sighting, Size, Table};
use crate::wake::{Subscribers, Ticket, Wake};
use crate::wire::{self, Item};

/// An object came, changed or left. If it was deleted and made again, the two UIDs differ.
pub struct Change<'a> {
    pub old: Option<&'a Stored>,
    pub new: Option<&'a Stored>,
    marks: OnceCell<Vec<Mark>>,
}

impl<'a> Change<'a> {
    fn new(old: Option<&'a Stored>, new: Option<&'a Stored>) -> Self {
        Self { old, new, marks: OnceCell::new() }
    }

    /// Those of both versions, read once for all the listeners.
    pub fn marks(&self) -> &[Mark] {
        self.marks.get_or_init(|| self.old.into_iter().chain(self.new).filter_map(Stored::mark).collect())
    }
}

type Listener = Arc<dyn Fn(&Change<'_>) + Send + Sync>;

pub struct Store {
    selection: Selection,
    status: Arc<Status>,
    table: Mutex<Table>,
    listeners: Mutex<Subscribers<Listener>>,
    /// Keeps changes in order on their way to the listeners. Readers never take it.
    turn: ReentrantMutex<()>,
}

impl Store {
    pub fn new(selection: Selection, status: Arc<Status>) -> Self {
        Self { selection, status, table: Mutex::default(), listeners: Mutex::default(), turn: ReentrantMutex::new(()) }
    }

    /// Takes the reply to a write or a read. Another version of the kind may have another shape.
    pub fn reply(&self, resource: &Resource, item: &Item<'_>, exchange: Exchange) {
        if resource.api_version == self.selection.resource.api_version {
            let id = item.id();
            let seen = self.sighting(&id, item, self.selection.labels.matches(|key| item.label(key)));
            self.update(|table| table.reply(seen, exchange));
        }
    }

    pub fn absence(&self, absence: &Absence<'_>, exchange: Exchange) {
        self.update(|table| table.absence(absence, exchange));
    }

    pub fn size(&self) -> Size {
        self.table.lock().size()
    }

    fn sighting<'a>(&self, id: &'a str, item: &'a Item<'_>, is_selected: bool) -> Sighting<'a> {
        let object = is_selected.then(|| {
            let held = self.held(id).filter(|held| held.is(item));
            held.unwrap_or_else(|| Stored::new(&self.selection.resource, item, Instant::now()))
        });
        Sighting { id, uid: &item.metadata.uid, version: item.version(), object }
    }

    fn held(&self, id: &str) -> Option<Arc<Stored>> {
        self.table.lock().get(id).cloned()
    }

    fn update<D: IntoIterator<Item = Difference>>(&self, change: impl FnOnce(&mut Table) -> D) {
        let _turn = self.turn.lock();
        let mut table = self.table.lock();
        let differences = change(&mut table);
        if table.take_contradiction() {
            self.status.relist.notify_one();
        }
        drop(table);
        let listeners = self.listeners.lock().clone();
        for Difference { old, new } in differences {
            let change = Change::new(old.as_deref(), new.as_deref());
            listeners.iter().for_each(|listener| listener(&change));
        }
    }
}

impl Sink for Store {
    const WANTS_BODIES: bool = true;

    /// What has not changed is shared with the cache, so a new list is no second copy.
    fn stage(&self, item: &Item<'_>) -> Option<Arc<Stored>> {
        let listed = Stored::new(&self.selection.resource, item, Instant::now());
        Some(self.held(listed.id()).filter(|held| held.equals(&listed)).unwrap_or(listed))
    }

    fn listed(&self, listing: Listing) {
        self.update(|table| table.replace(listing));
    }

    fn event(&self, item: &Item<'_>, is_deleted: bool) {
        let id = item.id();
        let seen = self.sighting(&id, item, !is_deleted);
        self.update(|table| table.event(seen, Instant::now()));
    }

    fn reached(&self, version: u64) {
        self.update(|table| {
            table.reach(version, Instant::now());
            None
        });
    }
}

/// A handle on a shared watch, which stops with its last handle.
pub struct Watch {
    running: Arc<Running<Store>>,
    ticket: Ticket,
}

impl Watch {
    /// Tells the listener of all that is held, and then of each change.
    pub(crate) fn listening(running: Arc<Running<Store>>, listener: Listener) -> Self {
        let store = running.sink.clone();
        let _turn = store.turn.lock();
        let held: Vec<_> = store.table.lock().all().cloned().collect();
        held.iter().for_each(|object| listener(&Change::new(None, Some(object))));
        Self::new(running, listener)
    }

    /// Wakes when an object that matches comes, changes or leaves, after the first list.
    pub(crate) fn waking(running: Arc<Running<Store>>, labels: Selector, wake: Wake) -> Self {
        let status = running.status.clone();
        let listener = move |change: &Change<'_>| {
            let mut versions = change.old.into_iter().chain(change.new);
            if versions.any(|object| labels.matches(|key| object.label(key))) && status.is_synced() {
                wake();
            }
        };
        Self::new(running, Arc::new(listener))
    }

    pub(crate) fn new(running: Arc<Running<Store>>, listener: Listener) -> Self {
        let ticket = running.sink.listeners.lock().add(listener);
        Self { running, ticket }
    }

    /// `Ok` once the first full list is in and the listeners have heard of it. `Err` as soon as an
    /// attempt before that has failed; the watch keeps trying by itself.
    pub async fn synced(&self) -> Result<(), Refusal> {
        self.status().synced().await
    }

    pub fn is_synced(&self) -> bool {
        self.status().is_synced()
    }

    pub fn size(&self) -> Size {
        self.running.sink.size()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Object> {
        self.running.sink.held(&wire::id(namespace, name)).map(|held| held.decode())
    }

    /// One version of an object, without the cost of decoding it.
    pub fn stored(&self, namespace: &str, name: &str) -> Option<Arc<Stored>> {
        self.running.sink.held(&wire::id(namespace, name))
    }

    /// Each namespace and name, in order.
    pub fn names(&self) -> Vec<(String, String)> {
        let table = self.running.sink.table.lock();
        table.all().map(|held| (held.namespace().to_owned(), held.name().to_owned())).collect()
    }

    /// The objects whose owner label has this value.
    pub fn labelled(&self, owner: &str) -> Vec<Object> {
        self.decoded(|table| table.labelled(owner).cloned().collect())
    }

    /// In one namespace, or in all that are watched.
    pub fn matching(&self, namespace: Option<&str>, labels: &Selector) -> Vec<Object> {
        let is_wanted = |held: &&Arc<Stored>| {
            namespace.is_none_or(|namespace| held.namespace() == namespace) && labels.matches(|key| held.label(key))
        };
        self.decoded(|table| table.all().filter(is_wanted).cloned().collect())
    }

    pub(crate) fn status(&self) -> &Status {
        &self.running.status
    }

    /// Decodes with the table unlocked.
    fn decoded(&self, pick: impl FnOnce(&Table) -> Vec<Arc<Stored>>) -> Vec<Object> {
        let picked = pick(&self.running.sink.table.lock());
        picked.iter().map(|held| held.decode()).collect()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _listener = self.running.sink.listeners.lock().remove(self.ticket);
    }
}
