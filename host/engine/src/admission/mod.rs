//! Policies at work: before a plugin writes a child, at the API server's admission, and on stored objects.

mod audit;
mod certificates;
mod exemptions;
mod gate;
mod policy;
mod reading;
mod registration;
mod review;
mod rotation;
mod table;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

pub use audit::{Audit, audit};
pub use gate::gate;
use pintle_plan::text::printable;
pub use policy::Policy;
pub use registration::Registration;
pub use table::{Entry, Knowledge, Pending, Policies};
use tokio::sync::watch;
use tokio::task::JoinSet;
pub use webhook::{Webhook, WebhookAddress, WebhookOptions};

use crate::api::PolicySpec;
use crate::host::Host;
use crate::served::Served;
use crate::version::Candidate;

const RETRY: Duration = Duration::from_secs(2);

/// Puts the policies among some files in force, whoever holds their Leases.
pub fn serve_files(host: &Arc<Host>, files: &[(Arc<Served>, watch::Receiver<Candidate>)], tasks: &mut JoinSet<()>) {
    for (served, candidates) in files {
        let manifest = candidates.borrow().plugin.manifest.clone();
        host.policies.set(host, &served.id, manifest.reviews().then(|| Entry::Pending(Pending::of_file(&manifest))));
        tasks.spawn(follow_file(served.clone(), candidates.clone()));
    }
    host.policies.know(Knowledge::FirstHand);
}

async fn follow_file(served: Arc<Served>, mut candidates: watch::Receiver<Candidate>) {
    let (host, id, mut told) = (&served.host, &*served.id, None);
    loop {
        let candidate = candidates.borrow_and_update().clone();
        match Policy::open(&served, &candidate, &PolicySpec::default(), None, Arc::default()).await {
            Ok(policy) => host.policies.set(host, id, policy.map(|policy| Entry::Serving(Arc::new(policy)))),
            Err(error) => {
                let cause = printable(&error.to_string(), 2048);
                if told.replace(cause.clone()).as_ref() != Some(&cause) {
                    tracing::warn!(plugin = id, cause, "cannot put its policy in force");
                }
                tokio::time::sleep(RETRY).await;
                continue;
            }
        }
        if candidates.changed().await.is_err() {
            return;
        }
    }
}
