//! Builds a JavaScript or TypeScript plugin with `pintle-js`, the tool in the project's own copy of the SDK.

use std::ffi::OsStr;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Destination, Inputs, run_tool, shell_word};
use crate::terminal;

const INSTALL_NODE: &str = "conda install --channel conda-forge 'nodejs>=20.19'";
const OLDEST_NODE: (u32, u32) = (20, 19);
const TOOL: &str = "bin/pintle-js.js";

#[derive(Deserialize)]
struct Package {
    name: String,
}

pub fn build(dir: &Path, destination: Destination) -> Result<PathBuf> {
    let file = dir.join("package.json");
    let name = read_name(&file).with_context(|| format!("cannot read {}", file.display()))?;
    check_node(dir)?;
    let tool = find_tool(dir)?;
    let mut inputs = Inputs::default();
    inputs.add(run(&tool, dir, &["digest".as_ref(), ".".as_ref()])?);
    destination.refresh(&name, inputs, || {
        terminal::note(&format!("Building {} with pintle-js", dir.display()));
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let output = scratch.path().join("plugin.wasm");
        run(&tool, dir, &["build".as_ref(), ".".as_ref(), output.as_ref()])?;
        fs::read(&output).context("pintle-js wrote no component")
    })
}

/// The package's name without its scope.
fn read_name(file: &Path) -> Result<String> {
    let Package { name } = serde_json::from_str(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?;
    let name = name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')).map_or(&*name, |(_, name)| name);
    ensure!(
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter)),
        "its name may have only letters, digits, `.`, `_` and `-`"
    );
    Ok(name.to_owned())
}

fn check_node(dir: &Path) -> Result<()> {
    let output = run_tool(Command::new("node").arg("--version"), dir, INSTALL_NODE)?;
    let version = String::from_utf8_lossy(&output.stdout);
    let mut numbers = version.trim().trim_start_matches('v').split('.').map_while(|number| number.parse().ok());
    ensure!(
        numbers.next().zip(numbers.next()) >= Some(OLDEST_NODE),
        "Node.js {} is too old: install a later one with `{INSTALL_NODE}`",
        version.trim()
    );
    Ok(())
}

/// Looks for the SDK as Node would. Its own examples are inside it.
fn find_tool(dir: &Path) -> Result<PathBuf> {
    let start = fs::canonicalize(dir).or_else(|_| path::absolute(dir))?;
    let mut packages = start.ancestors().flat_map(|folder| {
        let modules = Some(folder.join("node_modules")).filter(|modules| modules.is_dir());
        modules.into_iter().flat_map(|modules| [modules.join("pintle-sdk").join(TOOL), folder.join(TOOL)])
    });
    packages.find(|tool| tool.is_file()).with_context(|| {
        format!("the package pintle-sdk is not installed: install it with `(cd {} && npm install)`", shell_word(dir))
    })
}

/// Returns standard output.
fn run(tool: &Path, dir: &Path, arguments: &[&OsStr]) -> Result<Vec<u8>> {
    let ran = run_tool(Command::new("node").arg(tool).args(arguments), dir, INSTALL_NODE)?;
    String::from_utf8_lossy(&ran.stderr).lines().for_each(terminal::note);
    ensure!(ran.status.success(), "pintle-js could not build {}: its messages are above", dir.display());
    Ok(ran.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_component_is_named_after_the_package() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("package.json");
        let read = |text: &str| {
            fs::write(&file, text).unwrap();
            read_name(&file).unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(read("\u{feff}{\"name\": \"shop\"}\r\n"), "shop");
        assert_eq!(read(r#"{"name": "@team/shop"}"#), "shop");
        assert_eq!(read("{}"), "missing field `name` at line 1 column 2");
        assert!(read(r#"{"name": "../shop"}"#).starts_with("its name may have only"));
    }
}
