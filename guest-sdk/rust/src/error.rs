//! Why a call fails.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::{self, Display};

use crate::wit::cluster::ReadError;
use crate::wit::types::Failure;

/// The result of a hook, and of all that it calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Ends a call. The host changes no child, and shows the reason and the message on the parent.
///
/// `?` turns any standard error into a permanent one. Keep Secret values out of messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    reason: String,
    message: String,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A field has a value that the plugin cannot use.
    Invalid,
    /// The host calls again when an input changes.
    Permanent,
    /// The host calls again with back-off.
    Transient,
    /// The plugin has no access to what it tried to read.
    Denied,
    /// The cluster does not serve the kind that was read. The host calls again when it does.
    UnknownKind,
    /// A read had a bad name or selector.
    Malformed,
}

impl Error {
    fn new(kind: ErrorKind, reason: &str, message: impl Display) -> Self {
        Self { kind, reason: reason.to_owned(), message: message.to_string() }
    }

    /// A failure that lasts until the parent, or something that was read, changes.
    pub fn permanent(reason: &str, message: impl Display) -> Self {
        Self::new(ErrorKind::Permanent, reason, message)
    }

    /// A failure that may pass by itself.
    pub fn transient(reason: &str, message: impl Display) -> Self {
        Self::new(ErrorKind::Transient, reason, message)
    }

    /// A permanent failure with the reason `InvalidSpec` and the message `field: problem`. A policy
    /// that returns it refuses the request.
    pub fn invalid(field: impl Display, problem: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, "InvalidSpec", format_args!("{field}: {problem}"))
    }

    /// The same error under another reason.
    #[must_use]
    pub fn with_reason(self, reason: &str) -> Self {
        Self { reason: reason.to_owned(), ..self }
    }

    /// Its cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// One word in camel case, for a condition or an event.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What went wrong, for a person.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn from_read(error: ReadError) -> Self {
        match error {
            ReadError::Denied(message) => Self::new(ErrorKind::Denied, "ReadDenied", message),
            ReadError::UnknownKind(message) => Self::new(ErrorKind::UnknownKind, "UnknownKind", message),
            ReadError::Malformed(message) => Self::new(ErrorKind::Malformed, "MalformedRead", message),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let message = match (&error as &dyn Any).downcast_ref() {
            Some(json_error) => without_value(json_error),
            None => {
                let causes = std::iter::successors(error.source(), |cause| cause.source());
                causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}"))
            }
        };
        Self::permanent("PluginFailed", message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { transient: error.kind == ErrorKind::Transient, reason: error.reason, message: error.message }
    }
}

/// Serde quotes the value that it did not expect, which may be a password.
pub(crate) fn without_value(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let quotes_value = ["invalid type", "invalid value", "unknown variant"].iter().any(|it| message.starts_with(it));
    match message.rsplit_once(", expected ") {
        Some((_, expected)) if quotes_value => format!("expected {expected}"),
        _ => message,
    }
}

/// Fails as [`Error::invalid`] if a name comes twice in the list `field`.
pub fn check_unique(field: impl Display, names: impl IntoIterator<Item = impl Display>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.into_iter().find(|name| !seen.insert(name.to_string())) {
        Some(name) => Err(Error::invalid(field, format_args!("the name `{name}` is used twice"))),
        None => Ok(()),
    }
}
