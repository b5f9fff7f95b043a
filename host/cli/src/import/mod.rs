//! `pintle import metacontroller`: makes a plugin folder of a controller and its hooks. The SDKs do the adapting.

mod controller;
mod folder;
mod settings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::folder::Hooks;
use crate::build::{self, Language, shell_word};
use crate::{input, new, terminal};

/// Make a plugin folder of a controller that was written for another tool
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
}

const EXAMPLES: &str = "\
Examples:
  pintle import metacontroller -f controller.yaml -f crd.yaml --hook sync.py -o indexed-job
  pintle import metacontroller -f manifests/ --hook sync.js --hook customize.js --related v1/secrets -o copier";

#[derive(clap::Subcommand)]
enum Source {
    /// Turn CompositeControllers and DecoratorControllers, with their unchanged hooks, into one plugin
    #[command(after_help = EXAMPLES)]
    Metacontroller(Metacontroller),
}

#[derive(clap::Args)]
struct Metacontroller {
    /// The controllers and the CRDs of their kinds: files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A hook in Python or JavaScript. The first serves each URL whose path does not name another
    #[arg(long = "hook", value_name = "FILE", required = true)]
    hooks: Vec<PathBuf>,
    /// A resource that the customize hook names, such as v1/secrets [default: read access to everything]
    #[arg(long, value_name = "VERSION/PLURAL")]
    related: Vec<String>,
    /// The folder to make. Its last part names the plugin
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(Args { source: Source::Metacontroller(args) }: &Args) -> Result<()> {
    let (language, notes) = import(args)?;
    notes.iter().for_each(|note| terminal::note(&format!("note: {note}")));
    let install = match language {
        Language::Python => build::python::install_command(Path::new(".")),
        _ => "npm install".into(),
    };
    let dir = shell_word(&args.output);
    terminal::print(&format!("Made {dir}. Next:\n  cd {dir}\n  {install}\n  pintle dev .\n"))
}

/// Returns notes on what is not carried over, too.
fn import(args: &Metacontroller) -> Result<(Language, Vec<String>)> {
    let name = new::name_of(&args.output)?;
    let hooks = Hooks::read(&args.hooks)?;
    let (settings, notes) = settings::derive(name, &input::read_objects(&args.files)?, &hooks, &args.related)?;
    let language = hooks.language;
    new::create(&args.output, folder::files(name, hooks, &settings, &notes)?)?;
    Ok((language, notes))
}
