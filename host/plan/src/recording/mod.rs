//! One call of a plugin with all that it read, in a form that can be stored and run again.
//!
//! JSON that crosses the contract stays text, so that no tool on the way can reorder or round it.

mod capture;
mod mask;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use capture::capture;
pub use replay::{Replayed, Unrecorded};

use crate::call::{CallError, CallResult};
use crate::contract::{Answer, Desired, Failure, Hook, Millis, ObjectRef, Observed, Query, ReadError, Scope};
use crate::object::Object;

/// It rises when an older `replay` would misread a recording. A new field alone does not raise it.
pub const FORMAT: u64 = 1;

/// It has no `Debug`, because it may hold a Secret's values.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    pub format: u64,
    pub plugin: Origin,
    pub hook: Hook,
    pub observed: Observed,
    pub reads: Vec<Reading>,
    /// The parent's children as they are stored, whether or not the plugin read them.
    pub children: Vec<String>,
    /// Only a recording whose Secrets are not masked has it.
    pub seed: Option<[u8; 32]>,
    /// The Secrets whose values are masked, each with its keys.
    pub left_out: BTreeMap<String, Vec<String>>,
    pub answer: Ending,
    /// The plugin itself: gzip, then base64.
    pub component: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub name: String,
    pub version: String,
    pub digest: String,
    pub memory_limit: usize,
    pub time_limit: Millis,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub question: Question,
    pub objects: Vec<String>,
    pub error: Option<ReadError>,
}

impl Reading {
    pub(crate) fn new(question: Question, found: Result<Vec<String>, ReadError>) -> Self {
        let error = found.as_ref().err().cloned();
        Self { question, objects: found.unwrap_or_default(), error }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    Get(ObjectRef),
    Select(Query),
}

impl Question {
    pub(crate) fn length(&self) -> usize {
        let optional = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        match self {
            Self::Get(it) => it.api_version.len() + it.kind.len() + it.name.len() + optional(&it.namespace),
            Self::Select(it) => {
                let namespace = if let Scope::Namespace(namespace) = &it.scope { namespace.len() } else { 0 };
                it.api_version.len() + it.kind.len() + it.label_selector.len() + namespace + optional(&it.extra)
            }
        }
    }
}

/// How a call that was not abandoned ended.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Desired(Desired),
    Done,
    Failed(Failure),
    /// It trapped, or passed a limit.
    Stopped {
        reason: String,
        message: String,
    },
}

impl Ending {
    pub(crate) fn of(result: &CallResult) -> Option<Self> {
        Some(match result.clone() {
            Ok(Answer::Desired(desired)) => Self::Desired(desired),
            Ok(Answer::Done) => Self::Done,
            Ok(Answer::Failed(failure)) => Self::Failed(failure),
            Err(CallError::Fault { kind, message }) => Self::Stopped { reason: kind.reason().into(), message },
            Err(CallError::Abandoned(_)) => return None,
        })
    }
}

impl Recording {
    /// It does not yet say which plugin was called, nor with which seed.
    pub(crate) fn new(
        hook: Hook,
        observed: Observed,
        reads: Vec<Reading>,
        children: Vec<String>,
        answer: Ending,
    ) -> Self {
        let (plugin, seed, left_out, component) = Default::default();
        Self { format: FORMAT, plugin, hook, observed, reads, children, seed, left_out, answer, component }
    }

    /// Most of the bytes of a call that has failed.
    pub fn size(&self) -> usize {
        let ending =
            if let Ending::Failed(failure) = &self.answer { failure.reason.len() + failure.message.len() } else { 0 };
        let questions: usize = self.reads.iter().map(|reading| reading.question.length()).sum();
        self.object_texts().map(String::len).sum::<usize>() + self.observed.config.len() + questions + ending
    }

    pub fn parent(&self) -> Object {
        decode(&self.observed.parent)
    }

    /// The parent, its children and what was read: each once, in order of their keys.
    pub fn objects(&self) -> Vec<Object> {
        let objects = self.object_texts().map(|text| decode(text)).map(|object| (object.key(), object));
        objects.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The parent comes last, as it may have been read in another version too.
    fn object_texts(&self) -> impl Iterator<Item = &String> {
        self.reads.iter().flat_map(|reading| &reading.objects).chain(&self.children).chain([&self.observed.parent])
    }
}

fn decode(text: &str) -> Object {
    Object::new(text.parse().unwrap_or_default())
}
