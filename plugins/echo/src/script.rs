//! The fields that spell out an answer.

use pintle_sdk::prelude::*;

use crate::misbehave::Misbehaviour;

#[schema]
pub struct Script {
    /// Children with default options.
    pub objects: Vec<Value>,
    /// Children with options.
    pub children: Vec<ChildScript>,
    /// What becomes of children that are not listed.
    pub pruning: Option<PruningName>,
    /// The status to return.
    pub status: Option<Value>,
    /// The conditions to return.
    pub conditions: Vec<ConditionScript>,
    /// The events to return.
    pub events: Vec<EventScript>,
    /// Asks for a call at this time, until it has come.
    pub wake_at: Option<Timestamp>,
    /// Asks for a call so long after each call, such as `2s`.
    pub wake_after: Option<String>,
    /// The answer's `extra`.
    pub extra: Option<Value>,
    /// Lines to log.
    pub logs: Vec<LogLine>,
    /// Reads by name, reported in `status.gets`.
    pub gets: Vec<Get>,
    /// Lists, reported in `status.selects`.
    pub selects: Vec<Select>,
    /// Inputs of the call to report in the status.
    pub report: Vec<Input>,
    /// Ways to go wrong.
    pub misbehave: Option<Misbehaviour>,
    /// Stored and ignored.
    pub data: Option<Value>,
}

#[schema]
pub struct Finale {
    #[serde(flatten)]
    pub script: Script,
    /// The answer is pending until these children are ready.
    pub until: Vec<Target>,
    /// The answer is pending whatever the children do.
    pub hold: bool,
    /// Keeps the existing children that the pending answer does not list.
    #[field(default = true)]
    pub keep_rest: bool,
}

/// Every option is that of the contract's `child`, unless it is described here.
#[schema]
pub struct ChildScript {
    #[field(default = json!({}))]
    pub object: Value,
    /// Text to send unchecked, in place of `object`.
    pub raw: Option<String>,
    pub write: Option<WriteName>,
    pub after: Vec<Target>,
    pub best_effort: bool,
    pub adopt: bool,
    pub removal: Option<RemovalName>,
    pub orphan_dependents: Option<OrphaningName>,
    pub yields: Vec<String>,
    pub readiness: Option<ReadinessName>,
    pub generate: Vec<GeneratedKey>,
    pub extra: Option<Value>,
    /// Makes one child for each selected object, whose `$(name)` and `$(namespace)` it may use.
    pub for_each: Option<Select>,
    /// Values to copy into the object. While one is missing, the child is kept as it is.
    pub copy: Vec<Transfer>,
    /// A JSON pointer to a field that gets new random text in every call.
    pub random: Option<String>,
    /// The child is listed from this time on.
    pub not_before: Option<Timestamp>,
}

#[schema]
pub struct GeneratedKey {
    pub key: String,
    #[field(default = 32)]
    pub length: u32,
    #[field(default)]
    pub revision: String,
}

#[schema]
pub struct Transfer {
    /// The object to read. By default it is the one from `forEach`, or else the parent.
    pub from: Option<Target>,
    /// A JSON pointer into that object.
    pub path: String,
    /// A JSON pointer into the child.
    pub to: String,
}

#[schema]
pub struct Target {
    #[field(default = "v1")]
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl From<&Target> for ObjectRef {
    fn from(target: &Target) -> Self {
        Self { namespace: target.namespace.clone(), ..Self::new(&target.api_version, &target.kind, &target.name) }
    }
}

#[schema]
pub struct Get {
    #[serde(flatten)]
    pub target: Target,
    /// A JSON pointer to the value to report.
    pub path: Option<String>,
}

#[schema]
pub struct Select {
    #[field(default = "v1")]
    pub api_version: String,
    pub kind: String,
    /// By default the parent's, and `*` for all.
    pub namespace: Option<String>,
    #[field(default)]
    pub label_selector: String,
    pub extra: Option<Value>,
}

impl Select {
    pub fn run(&self) -> Result<Vec<Object>> {
        let query = Query::new(&self.api_version, &self.kind).labels(&self.label_selector);
        let query = match self.namespace.as_deref() {
            None => query,
            Some("*") => query.all_namespaces(),
            Some(namespace) => query.in_namespace(namespace),
        };
        cluster::select_objects(&self.extra.iter().fold(query, Query::extra))
    }
}

#[schema]
pub struct ConditionScript {
    #[serde(rename = "type")]
    pub type_: String,
    /// Left out for `Unknown`.
    pub status: Option<bool>,
    #[field(default = "Scripted")]
    pub reason: String,
    #[field(default)]
    pub message: String,
}

#[schema]
pub struct EventScript {
    pub warning: bool,
    pub reason: String,
    #[field(default)]
    pub message: String,
}

#[schema]
pub struct LogLine {
    #[field(default = Level::Info)]
    pub level: Level,
    pub message: String,
}

#[schema]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[schema]
#[serde(rename_all = "lowercase")]
pub enum Input {
    Children,
    Config,
    Calls,
}

/// Gives an enum of the contract a twin that has the contract's names in JSON.
macro_rules! named {
    ($($name:ident => $of:ident { $($variant:ident),* })*) => {$(
        #[schema]
        #[serde(rename_all = "kebab-case")]
        pub enum $name {
            $($variant),*
        }

        impl From<$name> for $of {
            fn from(name: $name) -> Self {
                match name {
                    $($name::$variant => Self::$variant),*
                }
            }
        }
    )*};
}

named! {
    WriteName => WriteMode { Apply, Replace, Ensure, Patch, PatchStatus, Keep, Remove }
    RemovalName => Removal { ByKind, Delete, DeleteAfterFinalize, Retain }
    OrphaningName => Orphaning { Never, OnReplace, Always }
    ReadinessName => Readiness { Progressing, Ready, Failed }
    PruningName => Pruning { Unlisted, AllowEmpty, Hold }
}
