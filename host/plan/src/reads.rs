//! Serves a plugin's `get` and `select` within its access, from what is cached.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::access::Verb;
use crate::answer::{check_extra, check_identity, given};
use crate::call::{Abandon, Imports, Read};
use crate::contract::{LogLevel, ObjectRef, Query, ReadError, Scope};
use crate::identity::{Key, Resource, split_api_version};
use crate::inventory::Inventory;
use crate::marks;
use crate::memory::fingerprint;
use crate::object::{MAX_DEPTH, Object};
use crate::plugin::{Bounds, Plugin};
use crate::recording::{self, Reading};
use crate::redact::Redactor;
use crate::request::Refusal;
use crate::world::{Lookup, Selection, View};

/// Different reads in one pass, the parent's own children aside.
const MAX_READS: usize = 1000;
/// A read with longer arguments is refused.
pub const LONGEST_QUERY: usize = 16 << 10;

#[derive(Clone, PartialEq, Eq, Hash)]
enum CacheRead {
    Kind(String, String),
    Object(Arc<Resource>, Key),
    List(Selection),
}

#[derive(Clone)]
enum Reply {
    Kind(Option<Arc<Resource>>),
    Objects(Vec<Object>),
}

/// The reads of one pass. An answer stays the same until the pass writes.
pub struct Reads {
    replies: HashMap<CacheRead, Reply>,
    /// What the last call was abandoned for.
    unanswered: Option<CacheRead>,
    /// In the plugin's own words.
    asked: HashSet<recording::Question>,
    /// Roughly, of the replies.
    bytes: usize,
    kinds: usize,
    bounds: Bounds,
    pub redactor: Redactor,
}

impl Reads {
    pub fn new(bounds: Bounds) -> Self {
        let (replies, unanswered, asked, bytes, kinds, redactor) = Default::default();
        Self { replies, unanswered, asked, bytes, kinds, bounds, redactor }
    }

    /// The limit that has been reached, if any.
    pub fn excess(&self) -> Option<String> {
        if self.replies.len() > MAX_READS || self.asked.len() >= 2 * MAX_READS {
            return Some(format!(
                "the plugin made over {MAX_READS} different reads: use `select` in place of many `get`s"
            ));
        }
        if self.kinds > self.bounds.read_kinds {
            return Some(format!("the plugin read over {} kinds: read fewer", self.bounds.read_kinds));
        }
        let limit = self.bounds.read_bytes;
        (self.bytes > limit).then(|| format!("the plugin read over {} MiB: select fewer objects", limit >> 20))
    }

    fn keep(&mut self, question: CacheRead, reply: Reply) {
        match &reply {
            Reply::Objects(objects) => self.bytes += objects.iter().map(|object| weight(object.value())).sum::<usize>(),
            Reply::Kind(_) => self.kinds += 1,
        }
        self.replies.insert(question, reply);
    }

    /// Makes the next call see what the pass has written.
    pub fn refresh(&mut self) {
        self.replies.retain(|question, _| matches!(question, CacheRead::Kind(..)));
        (self.asked, self.bytes) = Default::default();
    }

    /// Changes when any object that was read does.
    pub fn fingerprint(&self) -> u64 {
        let lists = self.replies.values().filter_map(|reply| match reply {
            Reply::Objects(objects) => Some(objects),
            Reply::Kind(_) => None,
        });
        lists.flatten().fold(0, |sum, object| sum.wrapping_add(fingerprint((object.uid(), object.resource_version()))))
    }

    /// Waits for the answer that the last call was abandoned for.
    pub async fn catch_up(reads: &Mutex<Self>, world: &impl Lookup) -> Result<(), Refusal> {
        let Some(question) = reads.lock().unanswered.take() else {
            return Err(Refusal::new(0, "Abandoned", "the call was abandoned for no read"));
        };
        let reply = match &question {
            CacheRead::Kind(api_version, kind) => Reply::Kind(world.find_kind(api_version, kind).await?),
            CacheRead::Object(resource, key) => Reply::Objects(Vec::from_iter(world.find_object(resource, key).await?)),
            CacheRead::List(selection) => Reply::Objects(world.find_list(selection).await?),
        };
        reads.lock().keep(question, reply);
        Ok(())
    }
}

/// The imports of one call.
pub struct Reader {
    pub plugin: Arc<Plugin>,
    /// The namespace of the parent, or of the object under review.
    pub home: String,
    pub family: Option<Family>,
    pub view: Arc<dyn View>,
    pub reads: Arc<Mutex<Reads>>,
}

/// What a reconciler reads without access.
pub struct Family {
    pub parent: Object,
    pub children: Arc<Inventory>,
}

impl Family {
    fn get(&self, key: &Key) -> Option<&Object> {
        let parent = Some(&self.parent).filter(|_| *key == self.children.parent);
        self.children.get(key).map(|child| &child.object).or(parent)
    }
}

/// Either way in which a read gives no objects.
enum Miss {
    Error(ReadError),
    Abandon,
}

impl From<ReadError> for Miss {
    fn from(error: ReadError) -> Self {
        Self::Error(error)
    }
}

impl Imports for Reader {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>> {
        Ok(self.answer(recording::Question::Get(target.clone()))?.map(|mut objects| objects.pop()))
    }

    fn select(&self, query: &Query) -> Read<Vec<String>> {
        self.answer(recording::Question::Select(query.clone()))
    }

    fn log(&self, level: LogLevel, message: &str) {
        let line = self.reads.lock().redactor.plugin_text(message);
        self.view.log(level, &line);
    }
}

impl Reader {
    /// All that was read since the last write, as it was answered.
    pub fn readings(&self) -> Vec<Reading> {
        let mut asked = Vec::from_iter(self.reads.lock().asked.clone());
        asked.sort_by_cached_key(|question| serde_json::json!(question).to_string());
        asked
            .into_iter()
            .filter_map(|question| Some(Reading::new(question.clone(), self.answer(question).ok()?)))
            .collect()
    }

    fn answer(&self, question: recording::Question) -> Read<Vec<String>> {
        let (found, is_child) = match &question {
            _ if question.length() > LONGEST_QUERY => {
                return Ok(Err(ReadError::Malformed(format!(
                    "a read's arguments are limited to {LONGEST_QUERY} bytes"
                ))));
            }
            recording::Question::Get(target) => {
                self.find(target).map_or_else(|miss| (Err(miss), false), |it| (Ok(it.0), it.1))
            }
            recording::Question::Select(query) => (self.list(query), false),
        };
        let answer = self.hand_over(found)?;
        let mut reads = self.reads.lock();
        // A recording has the children anyway.
        if !is_child && !reads.asked.contains(&question) {
            if reads.excess().is_some() {
                return Err(Abandon);
            }
            reads.asked.insert(question);
        }
        Ok(answer)
    }

    /// Also tells whether it is the parent or a child.
    fn find(&self, target: &ObjectRef) -> Result<(Vec<Object>, bool), Miss> {
        let ObjectRef { api_version, kind, name, .. } = target;
        let namespace = given(target.namespace.as_deref());
        check_identity(api_version, kind, namespace, Some(name)).map_err(ReadError::Malformed)?;
        let resource = self.resource(api_version, kind)?;
        let key = resource.key(self.namespace_for(&resource, namespace)?, name);
        match self.family.as_ref().and_then(|family| family.get(&key)) {
            Some(object) if object.api_version() == api_version => return Ok((vec![object.clone()], true)),
            Some(_) => {}
            None => self.check_access(&key)?,
        }
        Ok((self.objects(CacheRead::Object(resource, key))?, false))
    }

    fn list(&self, query: &Query) -> Result<Vec<Object>, Miss> {
        let named = match &query.scope {
            Scope::Namespace(namespace) => Some(namespace.as_str()),
            Scope::ParentNamespace | Scope::AllNamespaces => None,
        };
        check_identity(&query.api_version, &query.kind, named, None).map_err(ReadError::Malformed)?;
        check_extra(query.extra.as_deref()).map_err(ReadError::Malformed)?;
        let labels = query.label_selector.parse().map_err(|error| ReadError::Malformed(format!("{error}")))?;
        let resource = self.resource(&query.api_version, &query.kind)?;
        let namespace = if resource.namespaced && query.scope == Scope::AllNamespaces {
            self.plugin.manifest.access.check_leaving(&self.home).map_err(ReadError::Denied)?;
            self.plugin.namespace.as_deref().unwrap_or_default()
        } else {
            self.namespace_for(&resource, named)?
        };
        let key = resource.key(namespace, "");
        self.check_access(&key)?;
        let namespace = given(Some(&key.namespace)).map(str::to_owned);
        let mut objects = self.objects(CacheRead::List(Selection { resource, namespace, labels }))?;
        let fence = &self.plugin.manifest.access.fence;
        objects.retain(|object| fence.check(Verb::Read, &self.home, &object.key()).is_ok());
        Ok(objects)
    }

    fn namespace_for<'a>(&'a self, resource: &Resource, named: Option<&'a str>) -> Result<&'a str, ReadError> {
        let namespace = named.unwrap_or(&self.home);
        if resource.namespaced && namespace.is_empty() {
            return Err(ReadError::Malformed("the parent has no namespace: name one".into()));
        }
        Ok(namespace)
    }

    fn check_access(&self, key: &Key) -> Result<(), ReadError> {
        self.plugin.manifest.access.check(Verb::Read, &self.home, key).map_err(ReadError::Denied)?;
        self.plugin.check_reach(&key.namespace).map_err(ReadError::Denied)
    }

    fn resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Miss> {
        // Even whether a kind is served is told only to a plugin that has to do with it.
        let (group, access) = (split_api_version(api_version).0, &self.plugin.manifest.access);
        let is_open = |verb| access.covers_kind(verb, group, kind);
        let is_parents = self.family.as_ref().is_some_and(|family| family.children.parent.is(group, kind));
        if !(is_open(Verb::Read) || is_open(Verb::Write) || is_parents) {
            self.check_access(&Key::new(group, kind, "", ""))?;
        }
        match self.ask(CacheRead::Kind(api_version.to_owned(), kind.to_owned()))? {
            Reply::Kind(Some(resource)) => Ok(resource),
            _ => Err(ReadError::UnknownKind(format!("the cluster does not serve {kind} in {api_version}")).into()),
        }
    }

    fn objects(&self, question: CacheRead) -> Result<Vec<Object>, Miss> {
        match self.ask(question)? {
            Reply::Objects(objects) => Ok(objects),
            Reply::Kind(_) => Ok(Vec::new()),
        }
    }

    fn ask(&self, question: CacheRead) -> Result<Reply, Miss> {
        let mut reads = self.reads.lock();
        if let Some(reply) = reads.replies.get(&question).filter(|_| reads.bytes <= reads.bounds.read_bytes) {
            return Ok(reply.clone());
        }
        let cached = match &question {
            _ if reads.excess().is_some() => None,
            CacheRead::Kind(api_version, kind) => self.view.resource(api_version, kind).map(Reply::Kind),
            CacheRead::Object(resource, key) => self.view.get(resource, key).map(Vec::from_iter).map(Reply::Objects),
            CacheRead::List(selection) => self.view.select(selection).map(Reply::Objects),
        };
        let Some(reply) = cached else {
            reads.unanswered = Some(question);
            return Err(Miss::Abandon);
        };
        reads.keep(question, reply.clone());
        if reads.bytes > reads.bounds.read_bytes {
            return Err(Miss::Abandon);
        }
        Ok(reply)
    }

    fn hand_over(&self, found: Result<Vec<Object>, Miss>) -> Read<Vec<String>> {
        let objects = match found {
            Ok(objects) => objects,
            Err(Miss::Error(error)) => return Ok(Err(error)),
            Err(Miss::Abandon) => return Err(Abandon),
        };
        if let Some(deep) = objects.iter().find(|object| object.is_too_deep()) {
            return Ok(Err(ReadError::Malformed(format!("{} nests more than {MAX_DEPTH} levels deep", deep.key()))));
        }
        let mut reads = self.reads.lock();
        objects.iter().for_each(|object| reads.redactor.note(object.value()));
        Ok(Ok(objects.iter().map(for_plugin).collect()))
    }
}

/// About the length of its JSON.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(weight).sum::<usize>() + 3,
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + 3 + weight(field)).sum::<usize>() + 3,
        _ => 5,
    }
}

/// An object as a plugin sees it.
pub fn for_plugin(object: &Object) -> String {
    serde_json::to_string(&marks::Unmarked(object.value())).unwrap_or_default()
}
