//! One call of a plugin, as the pass asks for it and a sandbox carries it out.

use std::sync::Arc;

use crate::contract::{
    Answer, Failure, Hook, LogLevel, ObjectRef, Observed, Query, ReadError, ReviewRequest, ReviewVerdict,
};

pub struct Call {
    pub hook: Hook,
    pub observed: Observed,
    /// Seeds the call's secure randomness.
    pub seed: [u8; 32],
    pub imports: Arc<dyn Imports>,
}

pub struct ReviewCall {
    pub request: ReviewRequest,
    pub seed: [u8; 32],
    pub imports: Arc<dyn Imports>,
}

pub type ReviewResult = Result<Result<ReviewVerdict, Failure>, CallError>;

/// Serves a plugin's imports. No method waits for the network.
pub trait Imports: Send + Sync {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>>;
    fn select(&self, query: &Query) -> Read<Vec<String>>;
    fn log(&self, level: LogLevel, message: &str);
}

/// The inner result is the plugin's to see. The outer error ends the call.
pub type Read<T> = Result<Result<T, ReadError>, Abandon>;

/// The cache cannot answer yet. The pass fills it and calls again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call was abandoned until the cache can answer its read")]
pub struct Abandon;

pub type CallResult = Result<Answer, CallError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Abandoned(#[from] Abandon),
    /// The plugin was stopped. The message names the limit or the trap, and what to do.
    #[error("{message}")]
    Fault { kind: FaultKind, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Trap,
    Timeout,
    OutOfMemory,
    OutputTooLarge,
    LogTooLarge,
}

impl FaultKind {
    /// The reason in the parent's conditions.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Trap => "PluginTrapped",
            Self::Timeout => "PluginTimedOut",
            Self::OutOfMemory => "PluginOutOfMemory",
            Self::OutputTooLarge => "PluginOutputTooLarge",
            Self::LogTooLarge => "PluginLogTooLarge",
        }
    }
}
