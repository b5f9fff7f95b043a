//! The values of `wit/plugin.wit`, free of any generated binding. The WIT file documents them.
//! Their JSON form is part of a recording's format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Unix time in milliseconds.
pub type Millis = u64;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub parent: String,
    pub children: Vec<ObservedChild>,
    pub config: String,
    pub now: Millis,
    pub extra: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedChild {
    pub target: ObjectRef,
    pub state: ChildState,
    pub message: String,
    pub owned: bool,
    pub retained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChildState {
    Waiting,
    Invalid,
    Conflict,
    Retrying,
    Progressing,
    Ready,
    Failed,
    Terminating,
}

impl ChildState {
    /// The live object has the form that was asked for.
    pub fn is_written(self) -> bool {
        matches!(self, Self::Progressing | Self::Ready | Self::Failed)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Invalid => "invalid",
            Self::Conflict => "conflict",
            Self::Retrying => "retrying",
            Self::Progressing => "progressing",
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::Terminating => "terminating",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Desired {
    pub children: Vec<Child>,
    pub pruning: Pruning,
    pub status: Option<String>,
    pub conditions: Vec<Condition>,
    pub events: Vec<Event>,
    pub wake_at: Option<Millis>,
    pub extra: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Child {
    pub object: String,
    pub write: WriteMode,
    pub after: Vec<ObjectRef>,
    pub best_effort: bool,
    pub adopt: bool,
    pub removal: Removal,
    pub orphan_dependents: Orphaning,
    pub yields: Vec<String>,
    pub readiness: Option<Readiness>,
    pub generate: Vec<GeneratedKey>,
    pub extra: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteMode {
    #[default]
    Apply,
    Replace,
    Ensure,
    Patch,
    PatchStatus,
    Keep,
    Remove,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Removal {
    #[default]
    ByKind,
    Delete,
    DeleteAfterFinalize,
    Retain,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Orphaning {
    #[default]
    Never,
    OnReplace,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Readiness {
    Progressing,
    Ready,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pruning {
    #[default]
    Unlisted,
    AllowEmpty,
    Hold,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GeneratedKey {
    pub key: String,
    pub length: u32,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: Option<bool>,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub message: String,
    pub transient: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadError {
    Denied(String),
    UnknownKind(String),
    Malformed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub scope: Scope,
    pub label_selector: String,
    pub extra: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    ParentNamespace,
    Namespace(String),
    AllNamespaces,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Departure {
    Deleted,
    Deselected,
}

/// Which export of `reconciler` to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    Reconcile,
    Finalize(Departure),
}

/// What either hook returns. Only `finalize` can answer `Done`.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Desired(Desired),
    Done,
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReviewOperation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewOrigin {
    Admission,
    Plugin,
    Audit,
}

/// It has no `Debug`, because it may hold a Secret.
#[derive(Clone)]
pub struct ReviewRequest {
    pub origin: ReviewOrigin,
    pub operation: ReviewOperation,
    pub target: ObjectRef,
    pub subresource: Option<String>,
    pub object: Option<String>,
    pub old_object: Option<String>,
    pub user: Option<String>,
    pub config: String,
    pub now: Millis,
    pub extra: Option<String>,
}

#[derive(Clone, Default)]
pub struct ReviewVerdict {
    pub violations: Vec<String>,
    pub warnings: Vec<String>,
    pub mutated: Option<String>,
    pub extra: Option<String>,
}
