//! What can go wrong with a local control plane.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

pub(crate) const PACKAGES: &str = "kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot find {program} in KUBEBUILDER_ASSETS, on PATH or in {at}/bin: install it with \
         `micromamba create -p {at} -c conda-forge {PACKAGES}`, or with `make tools` in Pintle's source folder",
        at = prefix.display()
    )]
    Missing { program: String, prefix: PathBuf },
    #[error("{program} stopped ({status}); its log ends:\n{log}")]
    Crashed { program: &'static str, status: ExitStatus, log: String },
    #[error("{program} was not ready after {seconds} s; its log ends:\n{log}")]
    NotReady { program: &'static str, seconds: u64, log: String },
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
    #[error("cannot generate the control plane's keys")]
    Keys(#[from] rcgen::Error),
    #[error("cannot read the control plane's kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("a request to the local API server failed")]
    Api(#[from] kube::Error),
}

impl Error {
    /// For `map_err`. The action completes "cannot …".
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }

    pub(crate) fn is_port_race(&self) -> bool {
        matches!(self, Self::Crashed { log, .. } if log.contains("address already in use"))
    }
}
