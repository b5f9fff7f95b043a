//! A world that keeps its writes to itself, and lays them over the reads of another.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::DryRun;
use super::change::{Change, History};
use crate::call::{Call, CallResult};
use crate::contract::{LogLevel, Millis};
use crate::marks::OWNER_LABEL;
use crate::offline::scratch;
use crate::policy::Subject;
use crate::redact::Redactor;
use crate::request::{Operation, Refusal, Write};
use crate::world::{Labelled, Selection, View, World};
use crate::{Key, Object, Resource};

/// Later than any real `resourceVersion`.
const FIRST_REVISION: u64 = 1 << 62;

type Written = Result<Option<Object>, Refusal>;

pub struct Shadow<'a, W, S> {
    world: &'a W,
    server: Option<&'a S>,
    parent: Key,
    overlay: Arc<Overlay>,
}

struct Overlay {
    view: Arc<dyn View>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What is really there, as far as it has been read.
    seen: HashMap<Key, Object>,
    written: BTreeMap<Key, History>,
    /// Those for which a dry run has been refused.
    refused: HashSet<Key>,
    /// Grows with each write, and each time that the parent turns out to have changed.
    version: u64,
}

impl State {
    fn current(&self, key: &Key) -> Option<&Object> {
        self.written.get(key).map_or_else(|| self.seen.get(key), |history| history.after.as_ref())
    }

    fn is_created(&self, key: &Key) -> bool {
        self.written.get(key).is_some_and(|history| history.before.is_none())
    }

    /// Whether the real object is still near enough to ours for the server's verdict to count.
    fn is_known_to_server(&self, key: &Key) -> bool {
        self.written
            .get(key)
            .is_none_or(|history| history.before.is_some() && history.orphaned.is_none() && !self.refused.contains(key))
    }

    /// The server misses something that the pass takes to exist by now, such as a namespace.
    fn explains(&self, refusal: &Refusal) -> bool {
        let is_missed = |key: &Key| refusal.message.contains(&format!("\"{}\" not found", key.name));
        self.written.keys().any(|key| self.is_created(key) && is_missed(key))
    }
}

impl Overlay {
    fn written(&self, key: &Key) -> Option<Option<Object>> {
        self.state.lock().written.get(key).map(|history| history.after.clone())
    }

    fn note(&self, key: &Key, live: Option<Object>) -> Option<Object> {
        let mut state = self.state.lock();
        match &live {
            Some(object) => state.seen.insert(key.clone(), object.clone()),
            None => state.seen.remove(key),
        };
        live
    }

    fn lay_over(&self, Selection { resource, namespace, labels }: &Selection, mut live: Vec<Object>) -> Vec<Object> {
        let mut state = self.state.lock();
        if resource.key("", "").is_secret() {
            state.seen.extend(live.iter().map(|secret| (secret.key(), secret.clone())));
        }
        let is_in_scope = |key: &Key| {
            key.is(resource.group(), &resource.kind) && namespace.as_ref().is_none_or(|only| *only == key.namespace)
        };
        if state.written.keys().any(is_in_scope) {
            live.retain(|object| !state.written.contains_key(&object.key()));
            let ours = state.written.iter().filter(|(key, _)| is_in_scope(key)).filter_map(|(_, it)| it.after.clone());
            live.extend(ours.filter(|object| labels.matches(|label| object.label(label))));
            live.sort_by_cached_key(Object::key);
        }
        live
    }
}

impl View for Overlay {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        self.view.resource(api_version, kind)
    }

    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        self.written(key).or_else(|| Some(self.note(key, self.view.get(resource, key)?)))
    }

    fn select(&self, selection: &Selection) -> Option<Vec<Object>> {
        Some(self.lay_over(selection, self.view.select(selection)?))
    }

    fn log(&self, level: LogLevel, line: &str) {
        self.view.log(level, line);
    }
}

impl<'a, W: World, S: DryRun> Shadow<'a, W, S> {
    pub fn new(world: &'a W, server: Option<&'a S>, parent: &Object) -> Self {
        let state = State { seen: [(parent.key(), parent.clone())].into(), ..State::default() };
        let overlay = Arc::new(Overlay { view: world.view(), state: Mutex::new(state) });
        Self { world, server, parent: parent.key(), overlay }
    }

    pub fn current(&self, key: &Key) -> Option<Object> {
        self.overlay.state.lock().current(key).cloned()
    }

    pub fn version(&self) -> u64 {
        self.overlay.state.lock().version
    }

    pub fn changes(&self) -> Vec<Change> {
        let state = self.overlay.state.lock();
        let mut redactor = Redactor::default();
        let written = state.written.values().flat_map(|history| history.before.iter().chain(&history.after));
        let all = state.seen.values().chain(written).filter(|_| !state.written.is_empty());
        all.for_each(|object| redactor.note(object.value()));
        state.written.iter().filter_map(|(key, history)| Change::of(key, history, &redactor)).collect()
    }

    /// `None` if the outcome has to be worked out here.
    async fn ask_server(&self, write: &Write) -> Option<Written> {
        let server = self.server.filter(|_| self.overlay.state.lock().is_known_to_server(&write.key))?;
        let is_first = self.overlay.written(&write.key).is_none();
        let answer = server.dry_run(&if is_first { write.clone() } else { without_version(write) }).await?;
        let mut state = self.overlay.state.lock();
        match answer {
            Err(refusal) if state.explains(&refusal) => None,
            Err(refusal) => {
                state.refused.extend((!refusal.is_stale()).then(|| write.key.clone()));
                Some(Err(refusal))
            }
            // The server has not seen the writes before this one.
            Ok(_) if !is_first => None,
            stored => Some(stored),
        }
    }
}

fn without_version(write: &Write) -> Write {
    let mut write = write.clone();
    match &mut write.operation {
        Operation::Apply { body, .. } | Operation::Merge { patch: body, .. } => {
            body.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("resourceVersion"));
        }
        Operation::Delete { resource_version, .. } => resource_version.clear(),
        Operation::Create { .. } => {}
    }
    write
}

impl<W: World, S: DryRun> World for Shadow<'_, W, S> {
    fn is_preview(&self) -> bool {
        true
    }

    fn now(&self) -> Millis {
        self.world.now()
    }

    fn seed(&self) -> [u8; 32] {
        self.world.seed()
    }

    fn view(&self) -> Arc<dyn View> {
        self.overlay.clone()
    }

    async fn call(&self, call: Call) -> CallResult {
        self.world.call(call).await
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.world.resource(api_version, kind).await
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Written {
        match self.overlay.written(key) {
            Some(ours) => Ok(ours),
            None => Ok(self.overlay.note(key, self.world.get(resource, key).await?)),
        }
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        Ok(self.overlay.lay_over(selection, self.world.select(selection).await?))
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Written {
        if let Some(ours) = self.overlay.written(key) {
            return Ok(ours);
        }
        let known = self.current(key);
        if self.server.is_none() {
            let unknown = || Refusal::new(0, "NotCached", format!("{key} is in no cache"));
            return known.map(Some).ok_or_else(unknown);
        }
        let live = self.world.fetch(resource, key).await?;
        self.overlay.state.lock().version += u64::from(*key == self.parent && live != known);
        Ok(self.overlay.note(key, live))
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        let Labelled { mut found, failed } = self.world.labelled(owner).await;
        let mut state = self.overlay.state.lock();
        state.seen.extend(found.iter().map(|(_, object)| (object.key(), object.clone())));
        if !state.written.is_empty() {
            found.retain(|(_, object)| !state.written.contains_key(&object.key()));
            let ours = state.written.values().filter_map(|it| Some((it.resource.clone(), it.after.clone()?)));
            found.extend(ours.filter(|(_, object)| object.label(OWNER_LABEL) == Some(owner)));
        }
        Labelled { found, failed }
    }

    /// Nothing is at stake if the cache lacks a child.
    async fn fetch_labelled(&self, owner: &str, _: Option<&str>) -> Labelled {
        self.labelled(owner).await
    }

    async fn record_kind(&self, _: &Arc<Resource>) -> Result<(), Refusal> {
        Ok(())
    }

    fn is_reviewed(&self, key: &Key) -> bool {
        self.world.is_reviewed(key)
    }

    async fn review(&self, subject: Subject) -> Result<Vec<String>, Refusal> {
        self.world.review(subject).await
    }

    async fn write(&self, write: Write) -> Written {
        // Only events are created this way.
        if matches!(write.operation, Operation::Create { dry_run: false, .. }) {
            return Ok(None);
        }
        let answer = self.ask_server(&write).await;
        let mut state = self.overlay.state.lock();
        let (live, revision) = (state.current(&write.key).cloned(), FIRST_REVISION + 4 * state.version);
        let stored = match (&write.operation, answer) {
            (_, Some(Err(refusal))) => return Err(refusal),
            (Operation::Delete { .. }, _) => None,
            (_, Some(Ok(stored))) => stored,
            (_, None) => scratch::write(live.as_ref(), &write, self.now(), revision)?,
        };
        if matches!(write.operation, Operation::Create { .. }) {
            return Ok(stored);
        }
        let is_news = |stored: &Object| live.as_ref().is_none_or(|live| live.generation() != stored.generation());
        let stored = stored.map(|stored| {
            let becomes_ready = write.key != self.parent && write.resource.has_status && is_news(&stored);
            scratch::at_revision(&stored, revision + 2, becomes_ready)
        });
        state.version += 1;
        let history = state.written.entry(write.key.clone()).or_insert_with(|| History::new(&write.resource, live));
        history.add(&write, write.key == self.parent, stored.clone());
        Ok(stored)
    }
}
