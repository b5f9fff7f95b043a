//! What a pass found, for the queue and for `pintle explain`.

use serde::{Deserialize, Serialize};

use crate::contract::{ChildState, Millis, WriteMode};
use crate::identity::Key;
use crate::object::Stamp;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// When to run again even if nothing changes. A time that has passed means at once.
    pub again_at: Option<Millis>,
    /// Absent if the pass had nothing to do with the parent, or was cut short.
    pub report: Option<Report>,
    /// How many requests of the pass changed something.
    pub writes: usize,
    /// The pass's own writes that the plugin has seen and answered. They call for no further pass.
    pub echoes: Vec<Stamp>,
}

/// Where a parent stands. It holds no Secret value, and all its text is safe to print.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub plugin: String,
    pub parent: Key,
    pub standing: Standing,
    pub reason: String,
    pub message: String,
    /// The pass ended without an answer that it could use.
    pub failed: bool,
    /// The listed children in the answer's order, then the others.
    pub children: Vec<ChildReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Ready,
    Reconciling,
    /// It will not get further until something is changed.
    Stalled,
    Paused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildReport {
    pub key: Key,
    pub state: ChildState,
    pub message: String,
    /// Absent for a child that the answer does not list.
    pub write: Option<WriteMode>,
    pub after: Vec<Key>,
    pub best_effort: bool,
    pub retained: bool,
}
