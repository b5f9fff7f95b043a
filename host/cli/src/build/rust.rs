//! Builds a Rust plugin: Cargo makes a core module, which is then wrapped.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use pintle_sandbox::{Options, Sandbox};
use serde::Deserialize;
use wit_component::ComponentEncoder;

use super::bake::bake;
use super::{Destination, Inputs, run_tool};

const INSTALL: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target wasm32-unknown-unknown";
const TARGET: &str = "wasm32-unknown-unknown";

/// Defined here, so that a plugin's `Cargo.toml` needs no profile. Macros and build scripts run
/// once and are not shipped, so optimising them would only cost time.
const PROFILE: [&str; 8] = [
    "inherits='release'",
    "opt-level='s'",
    "lto=true",
    "codegen-units=1",
    "panic='abort'",
    "strip=true",
    "build-override.opt-level=0",
    "build-override.codegen-units=256",
];

pub fn build(dir: &Path, destination: Destination) -> Result<PathBuf> {
    check_target(dir)?;
    let (name, module) = compile(dir)?;
    let mut inputs = Inputs::default();
    inputs.add(&module);
    destination.refresh(&name, inputs, || componentize(&name, &module))
}

fn componentize(name: &str, module: &[u8]) -> Result<Vec<u8>> {
    let whole = wrap(module)
        .with_context(|| format!("{name} is not a plugin: it needs pintle-sdk and a `#[reconcile]` function"))?;
    let sandbox = Sandbox::new(Options { cache_dir: None, concurrency: 1, compiler: None })?;
    let manifest = sandbox.describe(&whole).with_context(|| format!("cannot load {name}"))?;
    bake(module, &manifest)?.map_or(Ok(whole), |baked| wrap(&baked))
}

fn check_target(dir: &Path) -> Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = run_tool(Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]), dir, INSTALL)?;
    ensure!(output.status.success(), "rustc does not work: {}", String::from_utf8_lossy(&output.stderr).trim());
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir(),
        "Rust has no {TARGET} target: install it with `rustup target add {TARGET}`"
    );
    Ok(())
}

/// Cargo's message about a crate that it has built.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    filenames: Vec<PathBuf>,
}

/// Returns the package's name and its core module.
fn compile(dir: &Path) -> Result<(String, Vec<u8>)> {
    let mut cargo = Command::new("cargo");
    // Cargo skips link-time optimisation for a crate that is built as an rlib too.
    cargo.args(["rustc", "--lib", "--crate-type", "cdylib", "--target", TARGET, "--profile", "plugin"]);
    cargo.args(["--message-format", "json-render-diagnostics"]).stderr(Stdio::inherit());
    for setting in PROFILE {
        cargo.arg("--config").arg(format!("profile.plugin.{setting}"));
    }
    cargo.args(without_home().into_iter().flat_map(|setting| ["--config".into(), setting]));
    if let Some(target_dir) = env::var_os("CARGO_TARGET_DIR").and_then(|path| std::path::absolute(path).ok()) {
        cargo.env("CARGO_TARGET_DIR", target_dir);
    }
    let output = run_tool(&mut cargo, dir, INSTALL)?;
    ensure!(output.status.success(), "cargo could not build {}: its messages are above", dir.display());
    let Some((name, path)) = last_module(&String::from_utf8_lossy(&output.stdout)) else {
        bail!("cargo built no WebAssembly module from {}", dir.display());
    };
    Ok((name, fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// A setting that keeps the author's home folder out of the component, where panics would name it.
fn without_home() -> Option<String> {
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))?;
    let flag = format!("--remap-path-prefix={}=", cargo_home.join("registry/src").to_str()?);
    Some(format!(r#"target.'cfg(target_family = "wasm")'.rustflags=[{}]"#, serde_json::Value::from(flag)))
}

/// The plugin is built after all its dependencies, some of which may be modules too.
fn last_module(messages: &str) -> Option<(String, PathBuf)> {
    messages.lines().rev().filter_map(|line| serde_json::from_str::<Artifact>(line).ok()).find_map(|artifact| {
        let module = artifact.filenames.into_iter().find(|file| file.extension().is_some_and(|end| end == "wasm"))?;
        Some((package_name(&artifact.package_id)?.to_owned(), module))
    })
}

/// An id is `URL#name@version`, or `URL#version` when the folder has the package's name.
fn package_name(id: &str) -> Option<&str> {
    let (url, fragment) = id.rsplit_once('#')?;
    fragment.split_once('@').map(|(name, _)| name).or_else(|| url.rsplit('/').next())
}

fn wrap(module: &[u8]) -> Result<Vec<u8>> {
    let (_, bindings) = wit_component::metadata::decode(module)?;
    let exports_something = bindings.resolve.worlds.get(bindings.world).is_some_and(|world| !world.exports.is_empty());
    ensure!(exports_something, "it exports nothing");
    ComponentEncoder::default().validate(true).module(module)?.encode()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_is_the_last_module_that_cargo_reports() {
        let messages = r#"{"package_id":"path+file:///a/helper#0.1.0","filenames":["/t/helper.wasm"]}
{"package_id":"path+file:///a/folder#my-shop@0.1.0","filenames":["/t/my_shop.wasm"]}
{"reason":"build-finished","success":true}"#;
        assert_eq!(last_module(messages), Some(("my-shop".into(), "/t/my_shop.wasm".into())));
        assert_eq!(package_name("path+file:///a/shop#0.1.0"), Some("shop"));
    }

    #[test]
    fn a_library_that_exports_no_plugin_is_refused() {
        assert_eq!(wrap(b"\0asm\x01\0\0\0").unwrap_err().to_string(), "it exports nothing");
    }
}
