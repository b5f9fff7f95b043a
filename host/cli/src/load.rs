//! Loads the plugin that a command names, for a few calls.

use std::path::Path;

use anyhow::{Context, Result};
use pintle_sandbox::{Limits, Options, Program, Sandbox, default_cache_dir, read_component};

use crate::{build, logging};

/// Takes a component file or a plugin folder.
pub fn program(plugin: &Path) -> Result<Program> {
    // The sandbox warns of a cache that it cannot use.
    logging::start(logging::Format::Text);
    let file = build::resolve(plugin)?;
    let sandbox = Sandbox::new(Options { cache_dir: default_cache_dir(), concurrency: 1 })?;
    read_component(&file)
        .and_then(|bytes| sandbox.load(&bytes, Limits::default()))
        .with_context(|| format!("cannot load {}", file.display()))
}
