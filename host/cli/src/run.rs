//! `pintle run`: the host.

use std::path::PathBuf;

use anyhow::Result;

use crate::{connection, serving};

/// Serve plugins in a cluster
#[derive(clap::Args)]
#[command(after_help = "\
Without --plugin, it serves the cluster's ClusterPlugins and Plugins.

Examples:
  pintle run
  pintle run --webhook-listen 0.0.0.0:9443 --webhook-service pintle
  pintle run --plugin site.wasm
  pintle run --plugin site.wasm --plugin registry.wasm --config registry=registry.yaml -n team-a")]
pub struct Args {
    /// A component to serve, with the access that it asks for; reloaded when it changes
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    connection: connection::Args,
    #[command(flatten)]
    serving: serving::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let files = args.serving.load(&args.plugins)?;
    let options = args.serving.options(args.connection.options());
    serving::until_signalled(async |shutdown| Ok(pintle_engine::run(options, files, shutdown).await?))
}
