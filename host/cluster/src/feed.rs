//! Lists a selection, then watches it, and never gives up.
//!
//! kube's `watcher` would decode each object, and cannot be told that the server has gone back to an older version.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use pintle_plan::world::Selection;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tracing::{debug, info, warn};

use crate::api::{self, Api, Request};
use crate::backoff::{self, Backoff};
use crate::discovery::Signals;
use crate::status::Status;
use crate::stored::Stored;
use crate::table::{Exchange, Listing};
use crate::wire::{self, Item};
use crate::{access, list, path};

const METADATA_EVENTS: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const TOO_LARGE: &str = "CacheTooLarge";
const LONGEST_EVENT: usize = 64 << 20;
/// A watch is accepted before it is checked, so it proves itself only by lasting this long.
const PROBATION: Duration = Duration::from_secs(1);
const FORBIDDEN_OPTIONAL_RETRY: Duration = Duration::from_secs(60);

/// Receives what a feed learns.
pub trait Sink: Send + Sync + 'static {
    /// Without bodies nothing is listed, and events carry metadata alone.
    const WANTS_BODIES: bool = false;
    /// The host can do without it, so a failure is no news.
    const IS_OPTIONAL: bool = false;

    /// The form in which a listed item waits for the end of its list.
    fn stage(&self, _item: &Item<'_>) -> Option<Arc<Stored>> {
        None
    }

    /// The watch starts afresh. Any event before this may have been missed.
    fn listed(&self, listing: Listing);

    fn event(&self, item: &Item<'_>, is_deleted: bool);

    /// Every event up to this version has been delivered.
    fn reached(&self, _version: u64) {}
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub struct Feed<S> {
    api: Arc<Api>,
    signals: Arc<Signals>,
    selection: Selection,
    sink: Arc<S>,
    status: Arc<Status>,
    /// Where the next watch starts. `None` calls for a list.
    position: Option<String>,
    /// The last watch ended before its time, so the server may have been restored from a backup.
    was_cut: bool,
    is_served: bool,
    /// The JSON of the last list and of every event since, which is at least what is held.
    received: usize,
    backoff: Backoff,
}

impl<S: Sink> Feed<S> {
    pub fn new(api: Arc<Api>, signals: Arc<Signals>, selection: Selection, sink: Arc<S>, status: Arc<Status>) -> Self {
        let backoff = Backoff::default();
        Self {
            api,
            signals,
            selection,
            sink,
            status,
            position: None,
            was_cut: false,
            is_served: true,
            received: 0,
            backoff,
        }
    }

    pub async fn run(mut self) {
        let mut kinds = self.signals.kinds_changed();
        loop {
            kinds.mark_unchanged();
            let started = Instant::now();
            let Err(refusal) = self.list_and_watch().await else { continue };
            let delay = self.backoff.next(refusal.retry_after);
            match refusal.code {
                // Only a list is believed, since it empties the cache.
                404 if self.position.is_none() => {
                    self.set_unserved(started);
                    sleep(Duration::from_millis(200)).await;
                    let _ = tokio::time::timeout(backoff::LONGEST, kinds.changed()).await;
                    continue;
                }
                404 | 410 => {
                    self.position = None;
                    self.report_if_repeated(&refusal);
                }
                _ => self.report(&refusal),
            }
            // A kind that cannot be watched is listed over and over instead.
            if refusal.code == 405 || refusal.causes.iter().any(|cause| cause.reason == "ResourceVersionTooLarge") {
                self.position = None;
            }
            sleep(if S::IS_OPTIONAL && refusal.code == 403 { FORBIDDEN_OPTIONAL_RETRY } else { delay }).await;
        }
    }

    async fn list_and_watch(&mut self) -> Result<(), Refusal> {
        if let Some(position) = self.position.as_deref().filter(|_| self.was_cut) {
            // A watch from a version in the future would be accepted, and stay silent.
            let current = list::current_version(&self.api, &self.selection).await?;
            if wire::version(&current) < wire::version(position) {
                self.position = None;
            }
        }
        if self.position.is_none() {
            self.list().await?;
        }
        self.was_cut = true;
        self.watch().await
    }

    async fn list(&mut self) -> Result<(), Refusal> {
        access::check_watchable(&self.api, &self.selection).await?;
        let (sent, mut objects, mut received) = (Instant::now(), Vec::new(), 0);
        let position = if S::WANTS_BODIES {
            let take = |json: &[u8]| {
                received += json.len();
                objects.extend(self.read(json).and_then(|item| self.sink.stage(&item)));
                if received <= self.api.largest_cache {
                    return Ok(());
                }
                let (subject, limit) = (&self.status.subject, self.api.largest_cache >> 20);
                let fix = "delete some, or have an administrator raise --tenant-cache";
                Err(Refusal::new(
                    413,
                    TOO_LARGE,
                    format!("the {subject} are more than the {limit} MiB that are cached: {fix}"),
                ))
            };
            list::all(&self.api, &self.selection, take).await?
        } else {
            list::current_version(&self.api, &self.selection).await?
        };
        self.sink.listed(Listing { objects, version: wire::version(&position), exchange: Exchange::since(sent) });
        self.status.set_synced();
        (self.position, self.received) = (Some(position), received);
        if !std::mem::replace(&mut self.is_served, true) {
            info!("{} are served again", self.status.subject);
            self.signals.doubt(self.selection.resource.group());
        }
        Ok(())
    }

    async fn watch(&mut self) -> Result<(), Refusal> {
        let length = Duration::from_secs(self.api.watch_timeout.as_secs().clamp(1, 86_400));
        let grace = (length / 4).clamp(Duration::from_secs(2), Duration::from_secs(10));
        let started = Instant::now();
        let body = self.api.open(&self.watch_request(length)?).await?;
        let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(LONGEST_EVENT));
        let status = self.status.clone();
        let mut is_proven = false;
        let mut alarm = std::pin::pin!(sleep(PROBATION));
        let mut last_line = Instant::now();
        loop {
            tokio::select! {
                biased;
                () = status.relist.notified() => {
                    return Err(Refusal::new(410, "Expired", "the server contradicts the watch"));
                }
                line = lines.next() => {
                    let Some(line) = line else { break };
                    self.handle(&line.map_err(|error| api::broken(&error))?)?;
                    last_line = Instant::now();
                }
                () = &mut alarm => {
                    if !std::mem::replace(&mut is_proven, true) {
                        self.recover();
                    }
                    let deadline = (started + length).max(last_line) + grace;
                    if deadline <= Instant::now() {
                        self.api.drop_idle_connections();
                        let message = format!("the connection was silent for {}s", last_line.elapsed().as_secs());
                        return Err(Refusal::new(0, api::NO_ANSWER, message));
                    }
                    alarm.set(sleep_until(deadline));
                }
            }
        }
        self.was_cut = started.elapsed() < length;
        if self.was_cut {
            self.report_if_repeated(&Refusal::new(0, api::UNREACHABLE, "each watch is closed at once"));
            sleep(self.backoff.next(None)).await;
        } else {
            self.recover();
            self.sink.reached(self.position.as_deref().map_or(0, wire::version));
        }
        Ok(())
    }

    fn watch_request(&self, length: Duration) -> Result<Request, Refusal> {
        let Selection { resource, namespace, labels } = &self.selection;
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", self.position.as_deref().unwrap_or_default()),
            ("timeoutSeconds", &length.as_secs().to_string()),
            ("labelSelector", &labels.to_string()),
        ];
        let request = Request::get(path::with_query(path::collection(resource, namespace.as_deref())?, &query));
        Ok(if S::WANTS_BODIES { request } else { Request { accept: METADATA_EVENTS, ..request } })
    }

    fn handle(&mut self, line: &str) -> Result<(), Refusal> {
        let event = serde_json::from_str::<Event<'_>>(line).map_err(|error| {
            // A line that was cut short comes again whole. Any other would come again as it is.
            if !error.is_eof() {
                self.position = None;
            }
            wire::unreadable(&self.status.subject)
        })?;
        let json = event.object.get().as_bytes();
        if event.r#type == "ERROR" {
            return Err(wire::refusal(500, json, None));
        }
        let Some(item) = self.read(json) else { return Ok(()) };
        match event.r#type {
            "BOOKMARK" => self.sink.reached(item.version()),
            other => self.sink.event(&item, other == "DELETED"),
        }
        self.position = Some(item.metadata.resource_version.into_owned());
        self.received = self.received.saturating_add(if S::WANTS_BODIES { json.len() } else { 0 });
        if self.received / 2 > self.api.largest_cache {
            return Err(Refusal::new(410, "Expired", "the cache must be measured again"));
        }
        Ok(())
    }

    fn read<'a>(&self, json: &'a [u8]) -> Option<Item<'a>> {
        let item = Item::parse(json);
        if item.is_none() {
            warn!("passing over one of the {}, whose metadata cannot be read", self.status.subject);
        }
        item
    }

    fn set_unserved(&mut self, asked: Instant) {
        *self.status.trouble.lock() = None;
        self.backoff = Backoff::default();
        if std::mem::replace(&mut self.is_served, false) {
            info!("{} are not served; waiting for them", self.status.subject);
            self.sink.listed(Listing { objects: Vec::new(), version: 0, exchange: Exchange::since(asked) });
            self.status.set_synced();
            self.signals.doubt(self.selection.resource.group());
        }
    }

    /// For what happens now and then to a healthy watch.
    fn report_if_repeated(&self, refusal: &Refusal) {
        if self.backoff.failures() > 3 {
            self.report(refusal);
        }
    }

    fn report(&self, refusal: &Refusal) {
        if (refusal.code == 403 || refusal.reason == TOO_LARGE) && self.status.is_synced() {
            self.api.revoked.cancel();
        }
        let fix = if refusal.code == 403 { "; grant `list` and `watch` on them" } else { "" };
        let trouble = format!("cannot watch {}: {}{fix}", self.status.subject, printable(&refusal.message, 500));
        if self.status.trouble.lock().replace(trouble.clone()).is_none() {
            // What a tenant may not see is no news to an administrator.
            if S::IS_OPTIONAL || self.api.user.is_some() { debug!("{trouble}") } else { warn!("{trouble}") }
        }
        self.status.set_failed(refusal);
    }

    fn recover(&mut self) {
        self.backoff = Backoff::default();
        if self.status.trouble.lock().take().is_some() && !S::IS_OPTIONAL {
            info!("watching {} again", self.status.subject);
        }
    }
}

#[cfg(test)]
mod tests;
