//! Why a sandbox does not start, or a plugin does not load.

use std::io;

use pintle_plan::call::CallError;
use pintle_plan::manifest::ManifestError;
use pintle_plan::text::printable;

use crate::adapter::CONTRACT;
use crate::limits::Size;
use crate::source::MAX_COMPONENT_SIZE;

#[derive(Debug, thiserror::Error)]
#[error("cannot start the sandbox: {0}")]
pub struct StartError(pub(crate) String);

/// Each message speaks of the plugin as "it", to follow words that name the file.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("it is not a regular file: name a component, which `pintle build` makes")]
    NotAFile,
    #[error("it has {}, past the limit of {} for a component", Size(*.0), Size(MAX_COMPONENT_SIZE))]
    TooLarge(usize),
    #[error("it is empty: build the plugin again, or wait until the file is written")]
    Empty,
    #[error("it is truncated: build or copy the plugin again, or wait until the file is written")]
    Truncated,
    #[error("it is a core WebAssembly module, not a component: build the plugin with `pintle build`")]
    CoreModule,
    #[error("it is text, not a WebAssembly component: name the .wasm file that `pintle build` makes")]
    Text,
    #[error("it is not a WebAssembly component: name the .wasm file that `pintle build` makes")]
    NotWasm,
    #[error("it is not a WebAssembly component that this host can run: {0}")]
    Invalid(String),
    /// It may load another time.
    #[error("{0}")]
    Interrupted(String),
    #[error("it does not export `{0}`: build it against the world `plugin` of {CONTRACT}")]
    MissingExport(String),
    #[error("it imports `{0}`, which plugins are not offered: build it without that import")]
    UnknownImport(String),
    #[error("it is built for version {0} of the contract, and this host has {CONTRACT}: use a matching SDK or host")]
    ContractVersion(String),
    #[error("it does not fit the contract {CONTRACT}: {0}")]
    Mismatch(String),
    #[error("it could not describe itself: {0}")]
    Describe(CallError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

/// An error and its causes on one line. Wasmtime quotes names that the plugin chose.
pub(crate) fn one_line(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}"), 512)
}
