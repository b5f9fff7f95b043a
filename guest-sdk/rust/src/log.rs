//! The plugin's log. The host limits its size; keep Secret values out of it.

use std::fmt::Display;

use crate::host;
use crate::wit::log::Level;

/// Writes a line at the debug level.
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &message.to_string());
}

/// Writes a line at the info level.
pub fn info(message: impl Display) {
    host::log(Level::Info, &message.to_string());
}

/// Writes a line at the warning level.
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &message.to_string());
}

/// Writes a line at the error level.
pub fn error(message: impl Display) {
    host::log(Level::Error, &message.to_string());
}
