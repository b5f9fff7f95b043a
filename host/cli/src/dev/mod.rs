//! `pintle dev`: the host, on a throw-away control plane.

mod changes;
mod rebuild;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use pintle_local::ControlPlane;
use pintle_plan::request::Write;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use self::changes::Changes;
use self::rebuild::Folder;
use crate::{serving, terminal};

/// Serve plugins on a local control plane that is thrown away afterwards
#[derive(clap::Args)]
#[command(after_help = "\
It prints a line that points kubectl at the control plane, and runs until Ctrl-C. Each change \
that a plugin makes there is a line: + created, ~ changed, - deleted. Without a plugin it serves the ClusterPlugins \
and Plugins that you apply, which is the way to rehearse a rollout.

Examples:
  pintle dev plugins/site
  pintle dev site.wasm bundle.wasm")]
pub struct Args {
    /// Component files, reloaded when they change, or plugin folders, rebuilt when a file is saved
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    serving: serving::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let folders = args.plugins.iter().filter(|plugin| plugin.is_dir());
    let folders: Vec<_> = folders.map(|dir| Folder::before_first_build(dir)).collect();
    let files = args.serving.load(&args.plugins)?;
    for folder in folders {
        std::thread::spawn(|| folder.follow());
    }
    serving::until_signalled(async |shutdown| {
        let options = pintle_local::Options { progress: Box::new(terminal::note), ..Default::default() };
        let Some(plane) = shutdown.run_until_cancelled(ControlPlane::start(options)).await.transpose()? else {
            return Ok(());
        };
        terminal::print(&format!("export KUBECONFIG={}\n", plane.kubeconfig().display()))?;
        let (journal, writes) = unbounded_channel();
        tokio::spawn(print_changes(writes));
        let kubeconfig = Some(plane.kubeconfig().to_owned());
        let cluster = pintle_cluster::Options { kubeconfig, journal: Some(journal), ..Default::default() };
        // Plugins that only review their own parents report on those, which is more telling here.
        let is_admitting = args.plugins.is_empty() || files.has_policy();
        let webhook = args.serving.webhook.options(is_admitting.then(|| ([127, 0, 0, 1], 0).into()));
        let options = pintle_engine::Options { is_throw_away: true, webhook, ..args.serving.options(cluster) };
        let served = tokio::select! {
            served = pintle_engine::run(options, files, shutdown) => served.map_err(Into::into),
            crashed = watch_over(&plane) => crashed,
        };
        plane.stop().await;
        served
    })
}

async fn print_changes(mut writes: UnboundedReceiver<Write>) -> Result<()> {
    let mut changes = Changes::default();
    while let Some(write) = writes.recv().await {
        if let Some(line) = changes.describe(write) {
            terminal::print(&format!("{line}\n"))?;
        }
    }
    Ok(())
}

/// Returns only when one of the servers has stopped.
async fn watch_over(plane: &ControlPlane) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        plane.check().await?;
    }
}
