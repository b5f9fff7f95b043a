//! `pintle run`: the host.

use std::path::PathBuf;

use anyhow::Result;
use pintle_engine::dry_run::{Forecast, forecast};

use crate::{connection, serving, terminal};

/// Serve plugins in a cluster
#[derive(clap::Args)]
#[command(after_help = "\
Without --plugin, it serves the cluster's ClusterPlugins and Plugins.

Examples:
  pintle run
  pintle run --webhook-listen 0.0.0.0:9443 --webhook-service pintle
  pintle run --shards 6
  pintle run --dry-run
  pintle run --plugin site.wasm
  pintle run --plugin site.wasm --plugin registry.wasm --config registry=registry.yaml -n team-a")]
pub struct Args {
    /// A component to serve, with the access that it asks for; reloaded when it changes
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// Print what this host would write if it took over now, and stop. Exit code 0: nothing; 1: something; 2: an error
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: connection::Args,
    #[command(flatten)]
    serving: serving::Args,
}

pub fn run(args: &Args) -> Result<bool> {
    if args.dry_run {
        return foresee(args);
    }
    let files = args.serving.load(&args.plugins)?;
    let options = args.serving.options(args.connection.options());
    serving::until_signalled(async |shutdown| Ok(pintle_engine::run(options, files, shutdown).await?))?;
    Ok(true)
}

/// Whether there is nothing to write.
fn foresee(args: &Args) -> Result<bool> {
    let files = args.serving.load(&args.plugins)?;
    let options = args.serving.options(args.connection.options());
    let Forecast { plugins, parents, lines } = connection::block_on(async { Ok(forecast(options, files).await?) })?;
    terminal::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())?;
    let outcome = if lines.is_empty() { "nothing would be written" } else { "nothing was written" };
    terminal::note(&format!("Tried {plugins} plugin(s) on {parents} parent(s): {outcome}."));
    Ok(lines.is_empty())
}
