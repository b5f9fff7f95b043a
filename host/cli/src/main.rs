//! The `pintle` command: its arguments, and which module serves each.

mod allocator;
mod build;
mod cases;
mod completions;
mod connection;
mod describe;
mod dev;
mod diff;
mod embedded;
mod explain;
mod files;
mod import;
mod input;
mod inspect;
mod install;
mod load;
mod logging;
mod logs;
mod new;
mod offline;
mod output;
mod push;
mod record;
mod registry;
mod release;
mod render;
mod replay;
mod rollout;
mod run;
mod serving;
mod sheet;
mod target;
mod tenants;
mod terminal;
mod values;
mod webhook;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Runs Kubernetes controllers as WebAssembly components.
#[derive(Parser)]
#[command(name = "pintle", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Every command exits with 2 on an error, and with 1 if its answer is no: a build differs, a case fails, a policy \
refuses, a rollout stops.

Examples:
  pintle new shop --lang python              Start a plugin
  pintle build plugins/site -o site.wasm     Build a plugin
  pintle inspect site.wasm                   See what it serves and what it may touch
  pintle render site.wasm -f site.yaml       See its children, with no cluster
  pintle test plugins/site                   Run its cases, with no cluster
  pintle dev plugins/site                    Try it on a throw-away control plane
  pintle diff site.wasm                      See what it would change in the current cluster
  pintle run --plugin site.wasm              Serve it in the current cluster";

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Dev(dev::Args),
    New(new::Args),
    Import(import::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Render(render::Args),
    Test(cases::Args),
    Diff(diff::Args),
    Record(record::Args),
    Replay(replay::Args),
    Explain(explain::Args),
    Logs(logs::Args),
    Push(push::Args),
    Install(install::Args),
    Rollout(rollout::Args),
    Release(release::Args),
    Completions(completions::Args),
    /// The child process in which the host compiles
    #[command(name = serving::COMPILE, hide = true)]
    Compile {
        reservation: u64,
        memory: u64,
        seconds: u64,
    },
}

/// Returns the answer to the command's question. A command that only acts has the answer yes.
fn dispatch(command: Command) -> Result<bool> {
    match command {
        Command::Run(args) => return run::run(&args),
        Command::Render(args) => return render::run(&args),
        Command::Test(args) => return cases::run(&args),
        Command::Diff(args) => return diff::run(&args),
        Command::Replay(args) => return replay::run(&args),
        Command::Rollout(args) => return rollout::run(&args),
        Command::Dev(args) => dev::run(&args)?,
        Command::New(args) => new::run(&args)?,
        Command::Import(args) => import::run(&args)?,
        Command::Build(args) => build::run(&args)?,
        Command::Inspect(args) => inspect::run(&args)?,
        Command::Record(args) => record::run(&args)?,
        Command::Explain(args) => explain::run(&args)?,
        Command::Logs(args) => logs::run(&args)?,
        Command::Push(args) => push::run(&args)?,
        Command::Install(args) => install::run(&args)?,
        Command::Release(args) => release::run(&args)?,
        Command::Completions(args) => completions::run(&args)?,
        Command::Compile { reservation, memory, seconds } => {
            std::process::exit(pintle_sandbox::compile_for_parent([reservation, memory, seconds]).into())
        }
    }
    Ok(true)
}

fn main() -> ExitCode {
    allocator::refuse_huge_pages();
    terminal::exit_code(dispatch(Cli::parse().command))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_of_every_command_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
