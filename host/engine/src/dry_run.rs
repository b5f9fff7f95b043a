//! What this host would write if it took over now. It stands by, and rehearses a pass of each parent.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt as _, stream};
use parking_lot::Mutex;
use pintle_cluster::{Cluster, Permit, Tracker};
use pintle_plan::preview::{self, DryRun};
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::text::printable;
use pintle_plan::{Key, Object};
use serde_json::Value;

use crate::admission::{Entry, Policy};
use crate::api::{self, PolicySpec};
use crate::crds::{Extent, Installer};
use crate::error::{Patience, persist_briefly};
use crate::host::Host;
use crate::live::Live;
use crate::rollout::describe;
use crate::rollout::preview::{AT_ONCE, patiently};
use crate::routing::Routing;
use crate::served::{Job, Served};
use crate::version::{Candidate, Version};
use crate::{Error, Layout, LoadedFiles, Options, ledger, shipping};

#[derive(Default)]
pub struct Forecast {
    pub plugins: usize,
    pub parents: usize,
    /// One for each write or failure, safe to print.
    pub lines: Vec<String>,
}

/// It takes no Lease, listens nowhere, and sends only dry runs.
pub async fn forecast(options: Options, files: LoadedFiles) -> Result<Forecast, Error> {
    let cluster = Cluster::connect(options.cluster.clone()).await?;
    let mut host = Host::new(Options { shards: Layout::default(), ..options }, cluster, &files);
    // From a laptop, it stands for the host that runs in some Pod.
    if !host.serves_files && host.options.namespace.is_none() && host.cluster.pod_namespace().is_none() {
        host.home = shipping::home_in_use(&host).await.unwrap_or(host.home);
    }
    let host = Arc::new(host);
    let (mut forecast, mut plugins) = (Forecast::default(), Vec::new());
    for candidate in files.candidates() {
        let id = &candidate.plugin.id;
        let served = Served::new(&host, id, &host.shards(ledger::name(id)));
        forecast.add_crds(&host, id, &candidate.plugin.manifest.crds).await?;
        let problem = stand_by(&served, candidate).await.err();
        plugins.push((served, problem.map(|error| error.to_string())));
    }
    if !host.serves_files {
        forecast.add_crds(&host, api::GROUP, &api::crds()).await?;
        let installed = persist_briefly("look up its own kinds", || {
            host.cluster.resource_in_any_version(api::GROUP, &api::PLUGINS.kind)
        });
        if installed.await?.is_some() {
            plugins = shipping::stand_by(&host).await?;
        }
    }
    for (served, problem) in plugins {
        forecast.plugins += 1;
        forecast
            .lines
            .extend(problem.map(|problem| printable(&format!("{}: cannot serve: {problem}", served.id), 4096)));
        if served.is_active() {
            forecast.add_parents(&served).await;
        }
    }
    Ok(forecast)
}

async fn stand_by(served: &Arc<Served>, candidate: &Candidate) -> Result<(), Error> {
    persist_briefly("read the plugin's ledger", || served.children.ledger.refresh()).await?;
    let policy = Policy::open(served, candidate, &PolicySpec::default(), None, Arc::default()).await?;
    served.host.policies.set(&served.host, &served.id, policy.map(|policy| Entry::Serving(Arc::new(policy))));
    let version = Version::bind(served, candidate, &served.cluster.tracker(None, || {}), Patience::Brief).await?;
    served.children.warm_up(&version.plugin.manifest.access, &[0]).await;
    served.activate(Routing::to(Arc::new(version), served.shards.held()));
    Ok(())
}

impl Forecast {
    async fn add_crds(&mut self, host: &Host, owner: &str, crds: &[Value]) -> Result<(), Error> {
        let permit = &Permit::when(|| false);
        let installer = Installer { host, permit, owner, extent: Extent::All, patience: Patience::Brief };
        let names = installer.foresee(crds).await?;
        self.lines.extend(names.iter().map(|name| printable(&format!("{owner}: writes the CRD {name}"), 1024)));
        Ok(())
    }

    async fn add_parents(&mut self, served: &Served) {
        let (routing, tracker) = (served.routing(), Arc::new(served.cluster.tracker(served.namespace.clone(), || {})));
        let rehearsals = routing.keys().into_iter().map(|key| rehearse(served, &routing, tracker.clone(), key));
        let mut rehearsals = stream::iter(rehearsals).buffered(AT_ONCE);
        while let Some(rehearsed) = rehearsals.next().await {
            self.parents += usize::from(rehearsed.is_some());
            self.lines.extend(rehearsed.unwrap_or_default());
        }
    }
}

/// `None` for an object that the plugin leaves alone.
async fn rehearse(served: &Served, routing: &Routing, tracker: Arc<Tracker>, key: Key) -> Option<Vec<String>> {
    let (version, parent) = routing.route(&key)?;
    let world = Live::new(served, version, tracker, Job { plugin: served.id.clone(), parent: Arc::new(key.clone()) });
    let witness = Witness { world: &world, written: Mutex::default() };
    let preview =
        patiently(version, &key, |parent| preview::with_dry_runs(&world, &witness, &version.plugin, parent)).await?;

    let mut news: Vec<String> =
        preview.failure.iter().map(|it| format!("fails: {}: {}", it.reason, it.message)).collect();
    let near = |object: &Key| object.seen_from(&key.namespace);
    news.extend(preview.changes.iter().filter(|change| !change.held).map(|change| describe(change, &key.namespace)));
    news.extend(preview.obstacles.iter().map(|it| format!("cannot write {}: {}", near(&it.key), it.message)));
    let is_told = |object: &Key| {
        preview.changes.iter().any(|it| it.key == *object && !it.held)
            || preview.obstacles.iter().any(|it| it.key == *object)
    };
    news.extend(witness.written.into_inner().iter().filter_map(|written| match written {
        (object, true) if *object == key => Some("writes its status".to_owned()),
        (object, _) if is_told(object) => None,
        (object, _) if *object == key => Some("changes its finalizer or the host's annotations".to_owned()),
        (object, _) => Some(format!("writes {} again, with no change but to the host's marks", near(object))),
    }));
    let lines: Vec<_> = news.iter().map(|news| printable(&format!("{}: {key}: {news}", served.id), 4096)).collect();
    (version.selects(&parent) || !lines.is_empty()).then_some(lines)
}

/// Notes every write, also those that a preview leaves out as the host's own business.
struct Witness<'a> {
    world: &'a Live<'a>,
    /// With whether it is to the status.
    written: Mutex<BTreeSet<(Key, bool)>>,
}

impl DryRun for Witness<'_> {
    async fn dry_run(&self, write: &Write) -> Option<Result<Option<Object>, Refusal>> {
        let is_status =
            matches!(write.operation, Operation::Apply { status: true, .. } | Operation::Merge { status: true, .. });
        self.written.lock().insert((write.key.clone(), is_status));
        self.world.dry_run(write).await
    }
}
