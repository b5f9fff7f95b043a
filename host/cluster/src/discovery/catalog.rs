//! The cache of discovery documents, and those who depend on them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::Resource;
use pintle_plan::request::Refusal;
use tokio::time::Instant;

use super::document::Document;
use super::follow::Signals;
use crate::api::{Api, Request, retrying};
use crate::wake::{Subscribers, Ticket, Wake};
use crate::wire;

/// Beyond this, a page that no tracker holds makes room for each new one.
const MOST_PAGES: usize = 1024;
/// A caller who misses a kind has the server asked again, if the answer is older than this.
const MISS_LIFETIME: Duration = Duration::from_secs(1);
/// How long a miss is polled for when no tracker holds it, and how often all else is checked.
const LONG: Duration = Duration::from_secs(600);

pub struct Catalog {
    pub api: Arc<Api>,
    pub signals: Arc<Signals>,
    pages: Mutex<HashMap<String, Arc<Page>>>,
}

/// One discovery path, and its last answer.
pub struct Page {
    path: String,
    /// Held during a request, with the outcome of the last one and when that came.
    asking: tokio::sync::Mutex<Option<(Instant, Result<(), Refusal>)>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    document: Option<Document>,
    asked: Option<Instant>,
    has_failed: bool,
    missed: Option<Instant>,
    interested: HashMap<Arc<Wanted>, Subscribers<Wake>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Wanted {
    api_version: String,
    kind: String,
}

impl Catalog {
    pub fn new(api: Arc<Api>, signals: Arc<Signals>) -> Self {
        Self { api, signals, pages: Mutex::default() }
    }

    pub fn page(&self, path: &str) -> Arc<Page> {
        let mut pages = self.pages.lock();
        if let Some(page) = pages.get(path) {
            return page.clone();
        }
        if pages.len() >= MOST_PAGES {
            let surplus = pages.len() + 1 - MOST_PAGES;
            pages.extract_if(|_, page| Arc::strong_count(page) == 1).take(surplus).for_each(drop);
        }
        let page = Arc::new(Page { path: path.to_owned(), asking: Default::default(), state: Mutex::default() });
        pages.insert(path.to_owned(), page.clone());
        page
    }

    pub fn pages(&self) -> Vec<Arc<Page>> {
        self.pages.lock().values().cloned().collect()
    }

    pub async fn find<T>(&self, path: &str, pick: impl Fn(&Document) -> Option<T>) -> Result<Option<T>, Refusal> {
        let page = self.page(path);
        if let Some(Some(found)) = page.look_up(&pick) {
            return Ok(Some(found));
        }
        let mut last = page.asking.lock().await;
        match &*last {
            Some((at, outcome)) if at.elapsed() < MISS_LIFETIME => outcome.clone()?,
            _ => self.ask(&page, &mut last).await?,
        }
        Ok(page.look_up(&pick).flatten())
    }

    /// After a failure the old answer stands, and the page is due for polling.
    pub async fn refresh(&self, page: &Page) {
        let _ = self.ask(page, &mut *page.asking.lock().await).await;
    }

    async fn ask(&self, page: &Page, last: &mut Option<(Instant, Result<(), Refusal>)>) -> Result<(), Refusal> {
        let request = Request::get(page.path.clone());
        let document = match retrying(|| self.api.send(&request)).await {
            Ok(body) => Document::parse(&body).ok_or_else(|| wire::unreadable(&page.path)),
            Err(refusal) if refusal.code == 404 => Ok(Document::default()),
            Err(refusal) => {
                Err(Refusal { message: format!("cannot discover {}: {}", page.path, refusal.message), ..refusal })
            }
        };
        let outcome = document.as_ref().map(|_| ()).map_err(Refusal::clone);
        *last = Some((Instant::now(), outcome.clone()));
        if let Some(woken) = page.record(document.ok()) {
            woken.iter().for_each(Subscribers::wake);
            self.signals.announce();
        }
        outcome
    }
}

impl Page {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.path.strip_prefix("/apis/").and_then(|rest| rest.split('/').next()).unwrap_or_default()
    }

    /// `None` if the server has not answered yet.
    pub fn look_up<T>(&self, pick: impl Fn(&Document) -> Option<T>) -> Option<Option<T>> {
        let mut state = self.state.lock();
        let found = pick(state.document.as_ref()?);
        if found.is_none() {
            state.missed = Some(Instant::now());
        }
        Some(found)
    }

    pub fn was_asked(&self) -> bool {
        self.state.lock().asked.is_some() || self.asking.try_lock().is_err()
    }

    /// When it was last asked for, if it should be asked for again.
    pub fn due(&self) -> Option<Instant> {
        let state = self.state.lock();
        let (document, asked) = (state.document.as_ref()?, state.asked?);
        let is_missed = state.missed.is_some_and(|at| at.elapsed() < LONG)
            || state.interested.keys().any(|wanted| document.resource(&wanted.kind).is_none());
        (is_missed || state.has_failed || asked.elapsed() > LONG).then_some(asked)
    }

    /// If an earlier answer no longer holds, returns those whom that concerns.
    fn record(&self, document: Option<Document>) -> Option<Vec<Subscribers<Wake>>> {
        let mut state = self.state.lock();
        (state.asked, state.has_failed) = (Some(Instant::now()), document.is_none());
        let old = state.document.replace(document?)?;
        let new = state.document.as_ref().filter(|new| **new != old)?;
        let concerned =
            state.interested.iter().filter(|(wanted, _)| old.resource(&wanted.kind) != new.resource(&wanted.kind));
        let concerned = concerned.map(|(_, subscribers)| subscribers.clone()).collect();
        // Whoever still misses something hears of the change, and looks again.
        state.missed = None;
        Some(concerned)
    }
}

/// One tracker's interest in one kind.
pub struct Interest {
    page: Arc<Page>,
    wanted: Arc<Wanted>,
    ticket: Ticket,
}

impl Interest {
    pub(super) fn new(page: Arc<Page>, api_version: &str, kind: &str, wake: Wake) -> Self {
        let wanted = Arc::new(Wanted { api_version: api_version.to_owned(), kind: kind.to_owned() });
        let mut state = page.state.lock();
        let entry = state.interested.entry(wanted);
        let wanted = entry.key().clone();
        let ticket = entry.or_default().add(wake);
        drop(state);
        Self { page, wanted, ticket }
    }

    pub fn is_for(&self, api_version: &str, kind: &str) -> bool {
        self.wanted.kind == kind && self.wanted.api_version == api_version
    }

    pub fn answer(&self) -> Option<Option<Arc<Resource>>> {
        Some(self.page.state.lock().document.as_ref()?.resource(&self.wanted.kind))
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut state = self.page.state.lock();
        let Some(subscribers) = state.interested.get_mut(&self.wanted) else { return };
        let _wake = subscribers.remove(self.ticket);
        if subscribers.is_empty() {
            state.interested.remove(&self.wanted);
        }
        drop(state);
    }
}
