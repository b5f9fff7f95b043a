//! `pintle dev`: the host, on a throw-away control plane.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use pintle_local::ControlPlane;

use crate::{serving, terminal};

/// Serve plugins on a local control plane that is thrown away afterwards
#[derive(clap::Args)]
#[command(after_help = "\
It prints a line that points kubectl at the control plane, and runs until Ctrl-C.

Examples:
  pintle dev plugins/site
  pintle dev site.wasm bundle.wasm")]
pub struct Args {
    /// Component files, reloaded when they change, or plugin folders to build first
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    serving: serving::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let files = args.serving.load(&args.plugins)?;
    serving::until_signalled(async |shutdown| {
        let options = pintle_local::Options { progress: Box::new(terminal::note), ..Default::default() };
        let Some(plane) = shutdown.run_until_cancelled(ControlPlane::start(options)).await.transpose()? else {
            return Ok(());
        };
        terminal::print(&format!("export KUBECONFIG={}\n", plane.kubeconfig().display()))?;
        let cluster = pintle_cluster::Options { kubeconfig: Some(plane.kubeconfig().to_owned()), ..Default::default() };
        let options = pintle_engine::Options { is_throw_away: true, ..args.serving.options(cluster) };
        let served = tokio::select! {
            served = pintle_engine::run(options, files, shutdown) => served.map_err(Into::into),
            crashed = watch_over(&plane) => crashed,
        };
        plane.stop().await;
        served
    })
}

/// Returns only when one of the servers has stopped.
async fn watch_over(plane: &ControlPlane) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        plane.check().await?;
    }
}
