//! The flags that choose a cluster.

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The kubeconfig to use [default: KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

/// Runs async work to its end.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Runtime::new().context("cannot start the runtime")?.block_on(work)
}

impl Args {
    pub fn options(&self) -> pintle_cluster::Options {
        pintle_cluster::Options {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            ..Default::default()
        }
    }
}
