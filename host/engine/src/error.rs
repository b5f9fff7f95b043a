//! Why the host cannot start, or cannot take up a new version, and the retries that come first.

use std::time::Duration;

use pintle_plan::request::Refusal;
use pintle_plan::text::printable;

use crate::tenancy::ACCOUNT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load {path}: {cause}")]
    Load { path: String, cause: String },
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Sandbox(#[from] pintle_sandbox::StartError),
    #[error(transparent)]
    Connect(#[from] pintle_cluster::ConnectError),
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { address: std::net::SocketAddr, flag: &'static str, cause: std::io::Error },
    #[error(transparent)]
    Lease(Refusal),
    #[error("the host lacks the RBAC to {what}: {cause}; grant that to its user with a Role or ClusterRole")]
    Forbidden { what: String, cause: String },
    #[error(
        "{ACCOUNT} lacks the RBAC to {what}: {cause}; an administrator must bind that service account to a Role \
         that allows it, such as the one that `pintle install --tenant` prints"
    )]
    TenantForbidden { what: String, cause: String },
    #[error("cannot {what}: {cause}")]
    Refused { what: String, cause: String },
    /// It may pass by itself.
    #[error("waiting to {what}: {cause}")]
    Unsettled { what: String, cause: String },
}

impl Error {
    /// For a request that was tried once.
    pub(crate) fn of(what: &str, refusal: &Refusal) -> Self {
        if refusal.is_final() {
            return Self::refused(what, refusal);
        }
        Self::Unsettled { what: what.to_owned(), cause: refusal.message.clone() }
    }

    pub(crate) fn refused(what: &str, refusal: &Refusal) -> Self {
        let (what, cause) = (what.to_owned(), printable(&refusal.message, 1024));
        match is_forbidden(refusal) {
            true if cause.contains(&format!(":{ACCOUNT}\" cannot")) => Self::TenantForbidden { what, cause },
            true => Self::Forbidden { what, cause },
            false => Self::Refused { what, cause },
        }
    }
}

fn is_forbidden(refusal: &Refusal) -> bool {
    refusal.code == 403 && !refusal.is_by_policy() && !refusal.is_namespace_terminating()
}

/// Tries with back-off for as long as waiting can help, and says so once.
pub(crate) async fn persist<T, F>(what: &str, attempt: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Refusal>>,
{
    Patience::Endless.persist(what, attempt).await
}

/// For a caller that has a status to report the failure in, and comes back later.
pub(crate) async fn persist_briefly<T, F>(what: &str, attempt: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Refusal>>,
{
    Patience::Brief.persist(what, attempt).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    Endless,
    /// About three seconds.
    Brief,
}

impl Patience {
    pub async fn persist<T, F>(self, what: &str, mut attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        const LONGEST_PAUSE: Duration = Duration::from_secs(5);
        const FIRST_PAUSE: Duration = Duration::from_millis(50);
        const WORTH_SAYING: Duration = Duration::from_millis(800);
        let mut pause = FIRST_PAUSE;
        loop {
            let refusal = match attempt().await {
                Ok(value) => return Ok(value),
                Err(refusal) if refusal.faults_the_body() || refusal.code == 403 => {
                    return Err(Error::refused(what, &refusal));
                }
                Err(refusal) => refusal,
            };
            if self == Self::Brief && pause > WORTH_SAYING * 2 {
                return Err(Error::Unsettled { what: what.to_owned(), cause: printable(&refusal.message, 1024) });
            }
            if self == Self::Endless && pause == WORTH_SAYING {
                tracing::warn!(cause = printable(&refusal.message, 1024), "waiting to {what}");
            }
            tokio::time::sleep(pause.max(refusal.retry_after.unwrap_or_default())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
