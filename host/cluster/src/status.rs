//! How one watch is doing, shared between its task and those who read from it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::request::Refusal;
use pintle_plan::world::Selection;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::wake::Wake;

type Waiting = HashMap<usize, Weak<dyn Fn() + Send + Sync>>;

pub struct Status {
    /// The selection, in words.
    pub subject: String,
    /// `None` until the first attempt to list has ended. Once it is `Ok`, it stays so.
    first_list: watch::Sender<Option<Result<(), Refusal>>>,
    /// Those who were turned away before that, by address.
    waiting: Mutex<Waiting>,
    pub trouble: Mutex<Option<String>>,
    /// Asks the task to list again.
    pub relist: Notify,
}

impl Status {
    pub fn new(selection: &Selection) -> Self {
        let Selection { resource, namespace, labels } = selection;
        let mut subject = format!("{}.{}", resource.plural, resource.group()).trim_end_matches('.').to_owned();
        if let Some(namespace) = namespace {
            subject += &format!(" in {}", pintle_plan::text::printable(namespace, 100));
        }
        if !labels.is_empty() {
            subject += &format!(" labelled {labels}");
        }
        Self {
            subject,
            first_list: watch::Sender::new(None),
            waiting: Mutex::default(),
            trouble: Mutex::default(),
            relist: Notify::new(),
        }
    }

    pub fn is_synced(&self) -> bool {
        matches!(*self.first_list.borrow(), Some(Ok(())))
    }

    pub async fn synced(&self) -> Result<(), Refusal> {
        let mut receiver = self.first_list.subscribe();
        let outcome = receiver.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(Refusal::not_synced(&self.subject)))
    }

    /// Waits a moment for the first list. After an `Err`, `wake` is called once the list is in.
    pub async fn synced_or_wake(&self, wake: &Wake) -> Result<(), Refusal> {
        const PATIENCE: Duration = Duration::from_secs(2);
        let outcome = timeout(PATIENCE, self.synced()).await;
        let mut waiting = self.waiting.lock();
        if self.is_synced() {
            return Ok(());
        }
        if waiting.len() == waiting.capacity() {
            waiting.retain(|_, wake| wake.strong_count() > 0);
        }
        waiting.insert(Arc::as_ptr(wake).addr(), Arc::downgrade(wake));
        outcome.unwrap_or_else(|_| Err(Refusal::not_synced(&self.subject)))
    }

    pub fn set_synced(&self) {
        self.first_list.send_replace(Some(Ok(())));
        let waiting = std::mem::take(&mut *self.waiting.lock());
        waiting.values().filter_map(Weak::upgrade).for_each(|wake| wake());
    }

    pub fn set_failed(&self, refusal: &Refusal) {
        if !self.is_synced() {
            self.first_list.send_replace(Some(Err(refusal.clone())));
        }
    }
}
