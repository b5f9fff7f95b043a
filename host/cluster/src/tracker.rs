//! Remembers what one parent has read, and wakes it when any of that changes.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Resource};

use crate::cluster::{Cluster, scoped};
use crate::discovery::Interest;
use crate::named::{Named, Reader};
use crate::registry::Running;
use crate::store::{Store, Watch};
use crate::wake::Wake;
use crate::{path, wire};

/// The `_now` methods neither wait nor spawn, and return `None` when the `async` one must be used.
/// Dropping the tracker ends its subscriptions.
pub struct Tracker {
    cluster: Cluster,
    scope: Option<String>,
    wake: Wake,
    /// Nearly every parent asks for a few kinds, and most read nothing else.
    kinds: Mutex<Vec<Subscription<Interest>>>,
    reads: Mutex<Option<Box<Reads>>>,
}

#[derive(Default)]
struct Reads {
    names: HashMap<(Arc<Resource>, String), Subscription<Arc<Reader>>>,
    selections: HashMap<Selection, Subscription<Arc<Watch>>>,
}

struct Subscription<T> {
    handle: T,
    /// Since the last sweep.
    was_read: bool,
}

impl Tracker {
    pub(crate) fn new(cluster: Cluster, scope: Option<String>, wake: Wake) -> Self {
        Self { cluster, scope, wake, kinds: Mutex::default(), reads: Mutex::default() }
    }

    pub fn resource_now(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        let mut kinds = self.kinds.lock();
        if let Some(known) = kinds.iter_mut().find(|known| known.handle.is_for(api_version, kind)) {
            known.was_read = true;
            return known.handle.answer();
        }
        let Some(handle) = self.cluster.0.discovery.interest(api_version, kind, self.wake.clone()) else {
            return Some(None);
        };
        let answer = handle.answer();
        kinds.push(Subscription { handle, was_read: true });
        answer
    }

    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        match self.resource_now(api_version, kind) {
            Some(answer) => Ok(answer),
            None => self.cluster.resource(api_version, kind).await,
        }
    }

    pub fn get_now(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        if path::object(resource, key).is_err() {
            return Some(None);
        }
        let running = self.cluster.0.named.running(&self.surroundings(resource, key))?;
        self.reader(running, resource, key).answer()
    }

    /// If the kind cannot be watched yet, it says why, and wakes when it can.
    pub async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        if let Some(answer) = self.get_now(resource, key) {
            return Ok(answer);
        }
        let reader = self.reader(self.cluster.0.named.start(&self.surroundings(resource, key)), resource, key);
        // The read comes after the subscription and the start of the watch, so no change falls between.
        reader.status().synced_or_wake(&self.wake).await?;
        let _asking = reader.asking.lock().await;
        if let Some(answer) = reader.answer() {
            return Ok(answer);
        }
        let fetched = self.cluster.fetch(resource, key).await?;
        Ok(reader.answer().unwrap_or(fetched))
    }

    pub fn select_now(&self, selection: &Selection) -> Option<Vec<Object>> {
        let watch = self.watch(self.cluster.0.stores.running(&self.widened(selection))?, selection);
        watch.is_synced().then(|| watch.matching(None, &selection.labels))
    }

    /// In order of namespace, then name. If the list is not whole yet, it says why, and wakes when it is.
    pub async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        let watch = self.watch(self.cluster.0.stores.start(&self.widened(selection)), selection);
        watch.status().synced_or_wake(&self.wake).await?;
        Ok(watch.matching(None, &selection.labels))
    }

    /// Frees what it has read by name, which is large. It still wakes when that changes.
    pub fn drop_bodies(&self) {
        self.reads.lock().iter().flat_map(|reads| reads.names.values()).for_each(|name| name.handle.drop_body());
    }

    /// Forgets each subscription that was not read since the previous sweep.
    pub fn sweep(&self) {
        self.kinds.lock().retain_mut(|kind| std::mem::take(&mut kind.was_read));
        let mut reads = self.reads.lock();
        let Some(Reads { names, selections }) = reads.as_deref_mut() else { return };
        names.retain(|_, name| std::mem::take(&mut name.was_read));
        selections.retain(|_, selection| std::mem::take(&mut selection.was_read));
        if names.is_empty() && selections.is_empty() {
            *reads = None;
        }
    }

    /// What is watched for the sake of one list. An impersonated user gets one watch of a kind,
    /// however many selectors it comes up with.
    fn widened(&self, selection: &Selection) -> Selection {
        let labels = if self.cluster.is_impersonating() { Selector::default() } else { selection.labels.widened() };
        scoped(Selection { resource: selection.resource.clone(), namespace: selection.namespace.clone(), labels })
    }

    /// What is watched for the sake of one name. A tracker with a scope never watches cluster-wide.
    fn surroundings(&self, resource: &Arc<Resource>, key: &Key) -> Selection {
        let namespace = self.scope.as_ref().map(|_| key.namespace.clone());
        scoped(Selection { resource: resource.clone(), namespace, labels: Selector::default() })
    }

    fn reader(&self, running: Arc<Running<Named>>, resource: &Arc<Resource>, key: &Key) -> Arc<Reader> {
        let id = wire::id(if resource.namespaced { &key.namespace } else { "" }, &key.name);
        let mut reads = self.reads.lock();
        let names = &mut reads.get_or_insert_default().names;
        subscribe(names, (resource.clone(), id.clone()), || Reader::new(running, id, self.wake.clone()))
    }

    fn watch(&self, running: Arc<Running<Store>>, selection: &Selection) -> Arc<Watch> {
        let mut reads = self.reads.lock();
        let selections = &mut reads.get_or_insert_default().selections;
        subscribe(selections, selection.clone(), || Watch::waking(running, selection.labels.clone(), self.wake.clone()))
    }
}

fn subscribe<K: Eq + Hash, T>(all: &mut HashMap<K, Subscription<Arc<T>>>, key: K, new: impl FnOnce() -> T) -> Arc<T> {
    let subscription = all.entry(key).or_insert_with(|| Subscription { handle: Arc::new(new()), was_read: true });
    subscription.was_read = true;
    subscription.handle.clone()
}

#[cfg(test)]
mod tests;
