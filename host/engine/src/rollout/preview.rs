//! Calls a new version for every live parent, and writes nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::Tracker;
use pintle_plan::contract::Failure;
use pintle_plan::preview::{self, Interrupted, Preview};
use pintle_plan::{Key, Parent};
use tokio::task::JoinSet;

use super::Findings;
use super::canary::Census;
use crate::live::Live;
use crate::served::{Job, Served};
use crate::version::Version;

pub const AT_ONCE: usize = 8;
/// For one parent, while caches fill.
const ATTEMPTS: u32 = 10;

struct Trial {
    served: Arc<Served>,
    new: Arc<Version>,
    old: Option<Arc<Version>>,
    /// One for all parents, so that a watch which only the new version needs is started once.
    tracker: Arc<Tracker>,
}

pub async fn run(served: &Arc<Served>, new: &Arc<Version>, census: Census) -> Findings {
    let held: HashSet<Key> = census.held.iter().cloned().collect();
    let tracker = Arc::new(served.cluster.tracker(served.namespace.clone(), || {}));
    let trial =
        Arc::new(Trial { served: served.clone(), new: new.clone(), old: served.routing().active.clone(), tracker });
    let (mut findings, layout) = (Findings::default(), served.host.options.shards);
    // The children of another host's shard are cached only for as long as it takes.
    for shard in layout.shards() {
        served.children.warm_up(&new.plugin.manifest.access, &[shard]).await;
        let parents: Vec<Key> = census.keys().chain(&held).filter(|key| layout.shard(key) == shard).cloned().collect();
        let (mut waiting, mut running) = (parents.into_iter(), JoinSet::new());
        loop {
            for parent in waiting.by_ref().take(AT_ONCE - running.len()) {
                running.spawn(served.tenant.drive(trial.clone().compare(Arc::new(parent))));
            }
            match running.join_next().await {
                Some(Ok(Some(Some((new, old))))) if held.contains(&new.parent) => findings.add_held(&new, old.as_ref()),
                Some(Ok(Some(Some((new, old))))) => findings.add(&new, old.as_ref()),
                Some(Ok(Some(None))) => {}
                Some(Ok(None) | Err(_)) => {
                    findings.add(&failure(&Key::new("", "", "", ""), "HostFault", "the preview panicked"), None)
                }
                None => break,
            }
        }
        served.children.keep_only(&served.shards.held().cached());
    }
    findings
}

/// Repeats a preview while caches fill. `None` for a parent that has gone meanwhile.
pub async fn patiently<F>(version: &Version, key: &Key, rehearse: impl Fn(Parent) -> F) -> Option<Preview>
where
    F: Future<Output = Result<Preview, Interrupted>>,
{
    for attempt in 1..=ATTEMPTS {
        match rehearse(version.parent(key)?).await {
            Ok(preview) => return Some(preview),
            Err(Interrupted) => tokio::time::sleep(Duration::from_millis(50) * attempt).await,
        }
    }
    Some(failure(key, "NotPreviewed", &Interrupted.to_string()))
}

impl Trial {
    /// `None` for a parent that has gone meanwhile.
    async fn compare(self: Arc<Self>, parent: Arc<Key>) -> Option<(Preview, Option<Preview>)> {
        let Some(old) = &self.old else { return Some((self.rehearse(&self.new, &parent).await?, None)) };
        // An edit that the old version is about to serve must look the same to both.
        for attempt in 1.. {
            let stamp = || old.stored(&parent).map(|it| it.stamp());
            let before = stamp();
            let new = match self.rehearse(&self.new, &parent).await {
                Some(new) if new.is_empty() => return Some((new, None)),
                Some(new) => new,
                None => before
                    .as_ref()
                    .map(|_| failure(&parent, "KindDropped", "the new version does not serve its kind"))?,
            };
            let baseline = self.rehearse(old, &parent).await;
            if stamp() == before || attempt == ATTEMPTS {
                return Some((new, baseline));
            }
        }
        None
    }

    async fn rehearse(&self, version: &Version, key: &Arc<Key>) -> Option<Preview> {
        let job = Job { plugin: self.served.id.clone(), parent: key.clone() };
        let world = &Live::new(&self.served, version, self.tracker.clone(), job);
        let rehearse = |parent| async move {
            // What is to be adopted is in no cache.
            if self.old.is_none() || version.plugin.take_over.is_some() {
                preview::with_dry_runs(world, world, &version.plugin, parent).await
            } else {
                preview::from_cache(world, &version.plugin, parent).await
            }
        };
        patiently(version, key, rehearse).await
    }
}

fn failure(parent: &Key, reason: &str, message: &str) -> Preview {
    let failure = Some(Failure { reason: reason.into(), message: message.into(), transient: false });
    Preview { parent: parent.clone(), failure, changes: Vec::new(), obstacles: Vec::new() }
}
