//! A field of a document in a file, for errors that say where they are.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::layout;

pub(super) struct Source {
    /// What errors call the file.
    pub name: String,
    pub text: String,
}

/// It prints as `file:line`.
#[derive(Clone)]
pub struct Place {
    pub(super) source: Arc<Source>,
    /// The line on which its document starts.
    pub(super) start: usize,
    /// Such as `spec.ports[0].name`, and empty for the document itself.
    field: String,
}

impl Place {
    pub(super) fn new(source: &Arc<Source>, start: usize) -> Self {
        Self { source: source.clone(), start, field: String::new() }
    }

    /// A field inside this one, which need not exist. It may be several steps down.
    pub fn at(&self, field: &str) -> Self {
        let dot = if self.field.is_empty() || field.is_empty() || field.starts_with('[') { "" } else { "." };
        Self { field: format!("{}{dot}{field}", self.field), ..Self::new(&self.source, self.start) }
    }

    pub fn item(&self, index: usize) -> Self {
        self.at(&format!("[{index}]"))
    }

    /// `file:line: field: problem`.
    pub fn error(&self, problem: impl fmt::Display) -> anyhow::Error {
        if self.field.is_empty() { anyhow!("{self}: {problem}") } else { anyhow!("{self}: {}: {problem}", self.field) }
    }

    /// Decodes the value that stands here.
    pub fn decode<T: DeserializeOwned>(&self, value: &Value) -> Result<T> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let problem = error.inner().to_string().replace("a sequence", "a list").replace("sequence,", "list,");
            self.at(error.path().to_string().trim_start_matches('.')).error(problem)
        })
    }

    fn line(&self) -> usize {
        let inside = || layout::parse(layout::from_line(&self.source.text, self.start))?.line_of(&self.field);
        self.start + (!self.field.is_empty()).then(inside).flatten().map_or(0, |line| line.saturating_sub(1))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}
