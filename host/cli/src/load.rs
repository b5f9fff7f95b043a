//! Loads the plugin that a command names, for a few calls.

use std::io::IsTerminal as _;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use pintle_plan::Plugin;
use pintle_plan::manifest::Manifest;
use pintle_sandbox::{Limits, Options, Program, Sandbox, default_cache_dir, read_component};
use serde_json::json;

use crate::{build, input, logging, terminal};

const NOTICEABLE: Duration = Duration::from_secs(1);

/// The plugin with the configuration in this file, or with none.
pub fn configured(manifest: &Manifest, config: Option<&Path>) -> Result<Plugin> {
    let config = config.map_or_else(|| Ok(json!({})), |file| input::read_config(file, manifest))?;
    Plugin::new(manifest.clone(), &config).with_context(|| format!("{} needs --config", manifest.name))
}

/// Takes a component file, a plugin folder or an `oci://` reference.
pub fn program(plugin: &Path) -> Result<Program> {
    compile(plugin, &component(plugin)?)
}

pub fn component(plugin: &Path) -> Result<Vec<u8>> {
    let file = build::resolve(plugin)?;
    read_component(&file).with_context(|| format!("cannot load {}", file.display()))
}

pub fn compile(plugin: &Path, component: &[u8]) -> Result<Program> {
    let (_loading, ended) = mpsc::channel::<()>();
    let news = format!("Compiling {}", plugin.display());
    std::thread::spawn(move || {
        if std::io::stderr().is_terminal() && ended.recv_timeout(NOTICEABLE) == Err(RecvTimeoutError::Timeout) {
            terminal::note(&news);
        }
    });
    sandbox()?.load(component, Limits::default()).with_context(|| format!("cannot load {}", plugin.display()))
}

pub fn sandbox() -> Result<Sandbox> {
    // It warns of a cache that it cannot use.
    logging::start(logging::Format::Text);
    Ok(Sandbox::new(Options { cache_dir: default_cache_dir(), concurrency: 1, compiler: None })?)
}
