//! Builds a Python plugin: componentize-py imports it, and takes a snapshot of the interpreter.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{Destination, Inputs, run_tool, shell_word};
use crate::{embedded, terminal};

/// The SDK is written against the bindings that this version generates.
const TOOL_VERSION: &str = "0.25.1";
const TOOL: &str = "componentize-py";
const ENTRY_MODULE: &str = "_pintle_entry";
/// Cached bytecode goes by the second of a file's last change, and so could hide a quick edit.
const ENTRY_PRELUDE: &str = "import sys\nsys.dont_write_bytecode = True\nfrom pintle_sdk._component import *\n";
/// The SDK writes this around its account of a plugin that cannot be imported.
const IMPORT_FAILURE: &str = "pintle: the import failed\n";

#[derive(Deserialize)]
struct PyProject {
    project: Project,
    #[serde(default)]
    tool: Tools,
}

#[derive(Deserialize)]
struct Project {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    pintle: Settings,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    /// The module whose attribute `plugin` is the plugin.
    module: String,
    python_path: Vec<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { module: "plugin".into(), python_path: vec![".".into()] }
    }
}

/// The command that installs the tools for the plugin in `dir`.
pub fn install_command(dir: &Path) -> String {
    let venv = shell_word(&if dir == Path::new(".") { ".venv".into() } else { dir.join(".venv") });
    format!("python3 -m venv {venv} && {venv}/bin/pip install {TOOL}=={TOOL_VERSION} pytest")
}

pub fn build(dir: &Path, destination: Destination) -> Result<PathBuf> {
    let file = dir.join("pyproject.toml");
    let (name, settings) = read_project(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let own_venv = Some(path::absolute(dir.join(".venv"))?).filter(|venv| venv.is_dir());
    let venv = own_venv.or_else(|| path::absolute(env::var_os("VIRTUAL_ENV")?).ok());

    let mut inputs = Inputs::default();
    inputs.add(format!("{TOOL_VERSION} {} {:?}", settings.module, settings.python_path));
    inputs.add(embedded::WIT);
    sdk().for_each(|(_, content)| inputs.add(content));
    for folder in &settings.python_path {
        inputs.add_folder(&dir.join(folder)).with_context(|| format!("{}: python-path", file.display()))?;
    }
    for package in venv.iter().flat_map(|venv| installed_packages(venv)) {
        inputs.add(package.as_os_str().as_encoded_bytes());
    }
    destination.refresh(&name, inputs, || componentize(dir, &settings, venv.as_deref()))
}

fn read_project(file: &Path) -> Result<(String, Settings)> {
    let text = fs::read_to_string(file)?;
    let PyProject { project, tool } = toml::from_str(&text).map_err(|error| {
        let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
        anyhow::anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let is_made_of = |text: &str, signs: &str| {
        !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || signs.contains(letter))
    };
    ensure!(is_made_of(&project.name, "._-"), "project.name may have only letters, digits, `.`, `_` and `-`");
    ensure!(is_made_of(&tool.pintle.module, "._"), "tool.pintle.module must be a module's name, such as `plugin`");
    Ok((project.name, tool.pintle))
}

/// For a project that has no copy of its own.
fn sdk() -> impl Iterator<Item = embedded::File> {
    embedded::files("python/vendor")
}

/// The entries of `site-packages`, whose names include each package's version.
fn installed_packages(venv: &Path) -> Vec<PathBuf> {
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let all = entries(venv.join("lib")).flat_map(|python| entries(python.join("site-packages")));
    let mut packages: Vec<_> = all.filter(|entry| !entry.ends_with("__pycache__")).collect();
    packages.sort();
    packages
}

fn find_tool(dir: &Path, venv: Option<&Path>) -> Result<PathBuf> {
    let in_venv = venv.map(|venv| venv.join("bin").join(TOOL)).filter(|tool| tool.is_file());
    let (tool, install) = (in_venv.unwrap_or_else(|| TOOL.into()), install_command(dir));
    let output = run_tool(Command::new(&tool).arg("--version"), dir, &install)?;
    ensure!(
        String::from_utf8_lossy(&output.stdout).split_whitespace().last() == Some(TOOL_VERSION),
        "{} is not version {TOOL_VERSION}: install that with `{install}`",
        tool.display()
    );
    Ok(tool)
}

fn componentize(dir: &Path, settings: &Settings, venv: Option<&Path>) -> Result<Vec<u8>> {
    let mut command = Command::new(find_tool(dir, venv)?);
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let [wit, modules, output] = ["plugin.wit", "modules", "plugin.wasm"].map(|name| scratch.path().join(name));
    embedded::write(&modules, sdk())?;
    fs::write(&wit, embedded::WIT)?;
    let entry = format!("{ENTRY_PRELUDE}load({:?})\n", settings.module);
    fs::write(modules.join(format!("{ENTRY_MODULE}.py")), entry)?;

    command.arg("--wit-path").arg(wit).args(["--world", "plugin", "componentize", ENTRY_MODULE]);
    for folder in settings.python_path.iter().chain([&modules]) {
        command.arg("--python-path").arg(folder);
    }
    command.arg("--output").arg(&output).envs(venv.map(|venv| ("VIRTUAL_ENV", venv)));
    terminal::note(&format!("Building {} with {TOOL}", dir.display()));
    let ran = run_tool(&mut command, dir, &install_command(dir))?;
    if !ran.status.success() {
        without_noise(&String::from_utf8_lossy(&ran.stderr)).lines().for_each(terminal::note);
        bail!("{TOOL} could not build {}: its messages are above", dir.display());
    }
    fs::read(&output).with_context(|| format!("{TOOL} wrote no component"))
}

/// The plugin's own traceback, without those of the tool and the interpreter around it.
fn without_noise(messages: &str) -> &str {
    messages.split(IMPORT_FAILURE).nth(1).unwrap_or(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_up_installs_the_version_that_builds_ask_for() {
        let versions = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/versions.sh")).unwrap();
        assert!(versions.contains(&format!("{TOOL}=={TOOL_VERSION}")));
    }

    #[test]
    fn a_mistake_in_the_project_file_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pyproject.toml");
        let read = |text: &str| {
            fs::write(&file, text).unwrap();
            read_project(&file).map_or_else(|error| error.to_string(), |(name, _)| name)
        };
        assert_eq!(read("\u{feff}[project]\r\nname = 'shop'\r\n"), "shop");
        assert_eq!(read(""), "line 1: missing field `project`");
        assert!(read("[project]\nname = '../shop'").starts_with("project.name may have only"));
        assert!(
            read("[project]\nname = 'shop'\n[tool.pintle]\nmodul = 'a'").starts_with("line 4: unknown field `modul`")
        );
    }
}
