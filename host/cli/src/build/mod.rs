//! `pintle build`: turns a plugin's source into a component. Each language has a module here.

mod bake;
mod destination;
mod js;
pub mod python;
mod rust;
mod sources;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use self::destination::{Destination, Inputs};
pub use self::sources::sources;
use crate::terminal;

/// Build a plugin folder to a component
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pintle build\n  pintle build plugins/site -o dist/site.wasm")]
pub struct Args {
    /// The folder that holds the plugin's Cargo.toml, pyproject.toml or package.json
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where to write the component [default: DIR/<name>.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    /// JavaScript or TypeScript
    #[value(aliases = ["ts", "javascript", "typescript"])]
    Js,
}

impl Language {
    /// The first of these files that a folder has tells its language.
    const PROJECT_FILES: [(&str, Self); 3] =
        [("Cargo.toml", Self::Rust), ("pyproject.toml", Self::Python), ("package.json", Self::Js)];

    pub fn of(dir: &Path) -> Result<Self> {
        const ANY: &str = "Cargo.toml, pyproject.toml or package.json";
        ensure!(dir.is_dir(), "{} is not a folder: name the one that holds the plugin's {ANY}", dir.display());
        let found = Self::PROJECT_FILES.into_iter().find(|(file, _)| dir.join(file).is_file());
        found.map(|(_, language)| language).with_context(|| {
            format!("{} has no {ANY}: name a plugin's folder, or make one with `pintle new`", dir.display())
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    let file = build(&args.dir, args.output.as_deref())?;
    terminal::print(&format!("{}\n", file.display()))
}

/// The component that a `PLUGIN` argument stands for. A folder is built first.
pub fn resolve(plugin: &Path) -> Result<PathBuf> {
    if let Some(reference) = crate::registry::reference(plugin)? {
        return crate::registry::download(&reference);
    }
    if plugin.is_dir() { build(plugin, None) } else { Ok(plugin.to_owned()) }
}

/// Builds the plugin in `dir`, and returns the file that holds it.
pub fn build(dir: &Path, output: Option<&Path>) -> Result<PathBuf> {
    let destination = Destination { dir, output };
    match Language::of(dir)? {
        Language::Rust => rust::build(dir, destination),
        Language::Python => python::build(dir, destination),
        Language::Js => js::build(dir, destination),
    }
}

/// Runs in the plugin's folder, so that the settings there apply. `install` is the command that gets the tool.
fn run_tool(command: &mut Command, dir: &Path, install: &str) -> Result<Output> {
    let tool = command.get_program().display().to_string();
    command.current_dir(dir).stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("{tool} is not on the PATH: install it with `{install}`"),
        _ => anyhow!("cannot run {tool}: {error}"),
    })
}

/// A path as one word of a command that the user may paste.
pub fn shell_word(path: &Path) -> String {
    let path = path.display().to_string();
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
