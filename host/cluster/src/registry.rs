//! Shares one running watch among all who want the same selection.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pintle_plan::Key;
use pintle_plan::world::Selection;
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;
use crate::discovery::Signals;
use crate::feed::{Feed, Sink};
use crate::status::Status;

/// A sink and the task that feeds it, which stops when this is dropped.
pub struct Running<S> {
    pub sink: Arc<S>,
    pub status: Arc<Status>,
    _task: AbortOnDropHandle<()>,
}

type Watches<S> = HashMap<Selection, Weak<Running<S>>>;

pub struct Registry<S> {
    api: Arc<Api>,
    signals: Arc<Signals>,
    new_sink: fn(Selection, Arc<Status>) -> S,
    by_kind: Mutex<HashMap<String, Watches<S>>>,
}

impl<S: Sink> Registry<S> {
    pub fn new(api: &Arc<Api>, signals: &Arc<Signals>, new_sink: fn(Selection, Arc<Status>) -> S) -> Self {
        Self { api: api.clone(), signals: signals.clone(), new_sink, by_kind: Mutex::default() }
    }

    pub fn running(&self, selection: &Selection) -> Option<Arc<Running<S>>> {
        self.by_kind.lock().get(&selection.resource.kind)?.get(selection)?.upgrade()
    }

    pub fn start(&self, selection: &Selection) -> Arc<Running<S>> {
        let mut by_kind = self.by_kind.lock();
        if let Some(running) = by_kind.get(&selection.resource.kind).and_then(|all| all.get(selection)?.upgrade()) {
            return running;
        }
        by_kind.retain(|_, watches| {
            watches.retain(|_, running| running.strong_count() > 0);
            !watches.is_empty()
        });
        let status = Arc::new(Status::new(selection));
        let sink = Arc::new((self.new_sink)(selection.clone(), status.clone()));
        let feed = Feed::new(self.api.clone(), self.signals.clone(), selection.clone(), sink.clone(), status.clone());
        let task = AbortOnDropHandle::new(self.api.runtime.spawn(feed.run()));
        let running = Arc::new(Running { sink, status, _task: task });
        by_kind.entry(selection.resource.kind.clone()).or_default().insert(selection.clone(), Arc::downgrade(&running));
        running
    }

    /// The watches that could see this object, in any version of its kind.
    pub fn covering(&self, key: &Key) -> Vec<Arc<Running<S>>> {
        let covers = |Selection { resource, namespace, .. }: &Selection| {
            resource.group() == key.group && namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
        };
        let by_kind = self.by_kind.lock();
        let watches = by_kind.get(&key.kind).into_iter().flatten();
        watches.filter(|(selection, _)| covers(selection)).filter_map(|(_, running)| running.upgrade()).collect()
    }

    pub fn all(&self) -> Vec<Arc<Running<S>>> {
        self.by_kind.lock().values().flat_map(HashMap::values).filter_map(Weak::upgrade).collect()
    }

    pub fn troubles(&self) -> Vec<String> {
        self.all().iter().filter_map(|running| running.status.trouble.lock().clone()).collect()
    }
}
