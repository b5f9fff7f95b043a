//! Runs the real pass up to its first write, which is not sent, and keeps its last call.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Ending, Origin, Question, Reading, Recording};
use crate::call::{Call, CallResult, Imports, Read};
use crate::contract::{LogLevel, Millis, ObjectRef, Observed, ObservedChild, Query};
use crate::identity::split_api_version;
use crate::reads::LONGEST_QUERY;
use crate::request::{Operation, Refusal, Write};
use crate::world::{Labelled, Selection, View, World};
use crate::{Key, Memory, Object, Parent, Plugin, Resource};

/// With a copy of the host's `memory`, a child that was refused is shown to the plugin as such.
/// The error says why the pass makes no call.
pub async fn capture(
    world: &impl World,
    plugin: &Arc<Plugin>,
    parent: Parent,
    mut memory: Memory,
    origin: Origin,
) -> Result<Recording, String> {
    // A plugin that does not settle is the very one to record.
    memory.resting = None;
    let witness =
        Witness { world, origin, seen: Mutex::default(), last: Mutex::default(), has_written: AtomicBool::default() };
    let report = crate::run(&witness, plugin, parent, &mut memory).await.report;
    let Some(recording) = witness.last.into_inner() else {
        return Err(match report {
            Some(report) => format!("the plugin is not called for it now ({}: {})", report.reason, report.message),
            None => "the plugin is not called for it now: try again, unless its teardown is past `finalize`".into(),
        });
    };
    Ok(recording)
}

struct Witness<'a, W> {
    world: &'a W,
    origin: Origin,
    /// The children are among them, with the marks that a plugin never sees.
    seen: Mutex<HashMap<Key, Object>>,
    last: Mutex<Option<Recording>>,
    /// From then on, the pass reacts to a refusal that is made up.
    has_written: AtomicBool,
}

impl<W> Witness<'_, W> {
    fn note<'o>(&self, objects: impl Iterator<Item = &'o Object>) {
        self.seen.lock().extend(objects.map(|object| (object.key(), object.clone())));
    }

    fn note_all(&self, labelled: Labelled) -> Labelled {
        self.note(labelled.found.iter().map(|(_, object)| object));
        labelled
    }

    fn children(&self, observed: &Observed) -> Vec<String> {
        let seen = self.seen.lock();
        let owned =
            observed.children.iter().filter(|child| child.owned).filter_map(|ObservedChild { target, .. }| {
                let (group, namespace) = (split_api_version(&target.api_version).0, target.namespace.as_deref());
                seen.get(&Key::new(group, &target.kind, namespace.unwrap_or_default(), &target.name))
            });
        owned.map(|child| child.value().to_string()).collect()
    }
}

struct Tap {
    imports: Arc<dyn Imports>,
    reads: Mutex<Vec<Reading>>,
}

impl Tap {
    fn note(&self, question: Question, found: Read<Vec<String>>) -> Read<Vec<String>> {
        let (found, mut reads) = (found?, self.reads.lock());
        if question.length() <= LONGEST_QUERY && reads.iter().all(|earlier| earlier.question != question) {
            reads.push(Reading::new(question, found.clone()));
        }
        Ok(found)
    }
}

impl Imports for Tap {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>> {
        let found = self.imports.get(target).map(|found| found.map(Vec::from_iter));
        Ok(self.note(Question::Get(target.clone()), found)?.map(|mut objects| objects.pop()))
    }

    fn select(&self, query: &Query) -> Read<Vec<String>> {
        self.note(Question::Select(query.clone()), self.imports.select(query))
    }

    /// The host's log is for calls that count.
    fn log(&self, _: LogLevel, _: &str) {}
}

impl<W: World> World for Witness<'_, W> {
    fn now(&self) -> Millis {
        self.world.now()
    }

    fn seed(&self) -> [u8; 32] {
        self.world.seed()
    }

    fn view(&self) -> Arc<dyn View> {
        self.world.view()
    }

    async fn call(&self, Call { hook, observed, seed, imports }: Call) -> CallResult {
        let tap = Arc::new(Tap { imports, reads: Mutex::default() });
        let result = self.world.call(Call { hook, observed: observed.clone(), seed, imports: tap.clone() }).await;
        if let Some(answer) = Ending::of(&result).filter(|_| !self.has_written.load(Ordering::SeqCst)) {
            let (reads, children) = (std::mem::take(&mut *tap.reads.lock()), self.children(&observed));
            let recording = Recording::new(hook, observed, reads, children, answer);
            *self.last.lock() = Some(Recording { plugin: self.origin.clone(), seed: Some(seed), ..recording });
        }
        result
    }

    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.world.resource(api_version, kind).await
    }

    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.world.get(resource, key).await.inspect(|found| self.note(found.iter()))
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        self.world.select(selection).await
    }

    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.world.fetch(resource, key).await.inspect(|found| self.note(found.iter()))
    }

    async fn labelled(&self, owner: &str) -> Labelled {
        self.note_all(self.world.labelled(owner).await)
    }

    async fn fetch_labelled(&self, owner: &str, namespace: Option<&str>) -> Labelled {
        self.note_all(self.world.fetch_labelled(owner, namespace).await)
    }

    async fn record_kind(&self, _: &Arc<Resource>) -> Result<(), Refusal> {
        Ok(())
    }

    async fn write(&self, write: Write) -> Result<Option<Object>, Refusal> {
        // Events and dry runs change nothing that a plugin sees.
        if matches!(write.operation, Operation::Create { .. }) {
            return Ok(None);
        }
        self.has_written.store(true, Ordering::SeqCst);
        // The one refusal that ends a pass without a word.
        Err(Refusal::lease_lost())
    }
}
