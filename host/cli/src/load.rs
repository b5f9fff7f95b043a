//! Loads the plugin that a command names, for a few calls.

use std::path::Path;

use anyhow::{Context, Result};
use pintle_plan::Plugin;
use pintle_plan::manifest::Manifest;
use pintle_sandbox::{Limits, Options, Program, Sandbox, default_cache_dir, read_component};
use serde_json::json;

use crate::{build, input, logging};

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
    // The sandbox warns of a cache that it cannot use.
    logging::start(logging::Format::Text);
    let sandbox = Sandbox::new(Options { cache_dir: default_cache_dir(), concurrency: 1, compiler: None })?;
    sandbox.load(component, Limits::default()).with_context(|| format!("cannot load {}", plugin.display()))
}
