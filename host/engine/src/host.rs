//! Starts the host, runs its workers, and stops it in order.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use pintle_cluster::{Cluster, Permit};
use pintle_plan::identity::NAMESPACES;
use pintle_plan::request::{CREATE_ONLY, Operation};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::admission::{Policies, Webhook, WebhookOptions};
use crate::belongings::own_write;
use crate::files::LoadedFiles;
use crate::queue::{Priority, Queue};
use crate::sandboxes::Sandboxes;
use crate::served::{Job, Served};
use crate::shards::{Group, Layout, Shards};
use crate::tenancy::{Ceilings, Tenancies};
use crate::{Error, admission, endpoint, lifecycle, shipping};

pub const DEFAULT_NAMESPACE: &str = "pintle-system";
/// The field manager of all that the host writes for itself.
pub(crate) const MANAGER: &str = "pintle";
/// A host that gets a Lease at once need not start as a standby.
pub(crate) const STANDBY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Options {
    pub cluster: pintle_cluster::Options,
    /// Serve only this one.
    pub namespace: Option<String>,
    /// Passes at once.
    pub workers: usize,
    pub resync: Duration,
    pub listen: SocketAddr,
    /// Its name in Leases.
    pub identity: String,
    pub lease_duration: Duration,
    pub shards: Layout,
    /// How long admission goes on after the signal to stop.
    pub shutdown_delay: Duration,
    /// The cluster holds nothing of value, so a changed CRD need not be additive.
    pub is_throw_away: bool,
    pub ceilings: Ceilings,
    /// Without it, policies review only the children of plugins.
    pub webhook: Option<WebhookOptions>,
}

/// What all the plugins of one host share.
pub(crate) struct Host {
    pub options: Options,
    pub cluster: Cluster,
    pub queue: Arc<Queue<Job>>,
    /// Where its Leases and ledgers are.
    pub home: String,
    /// Where its endpoint listens.
    pub address: SocketAddr,
    pub sandboxes: Arc<Sandboxes>,
    pub tenancies: Tenancies,
    pub policies: Policies,
    pub loading: shipping::LoadLimiter,
    pub webhook: Option<Webhook>,
    pub serves_files: bool,
    roster: Mutex<BTreeMap<Arc<str>, Weak<Served>>>,
    groups: Mutex<Vec<Arc<Shards>>>,
    shutdown: CancellationToken,
    was_ready: AtomicBool,
}

/// Serves the files, or without any the cluster's plugins, until `shutdown`. It fails only for what
/// keeps it from starting at all.
pub async fn run(options: Options, files: LoadedFiles, shutdown: CancellationToken) -> Result<(), Error> {
    let Some(cluster) = shutdown.run_until_cancelled(Cluster::connect(options.cluster.clone())).await.transpose()?
    else {
        return Ok(());
    };
    let (listener, address) = listen(options.listen, "--listen").await?;
    tracing::info!(%address, server = cluster.server(), "listening");

    let webhook = match &options.webhook {
        Some(webhook) => Some(Webhook::listen(webhook).await?),
        None => None,
    };
    let host = Arc::new(Host { address, webhook, shutdown: shutdown.clone(), ..Host::new(options, cluster, &files) });

    let mut background = JoinSet::new();
    background.spawn(endpoint::serve(listener, host.clone()));
    let workers: JoinSet<()> = (0..host.options.workers).map(|_| work(host.clone(), host.queue.clone())).collect();
    let serving = async {
        host.make_home().await;
        Webhook::start(&host, &mut background).await?;
        if !host.serves_files {
            return shipping::serve(&host).await.map(drop);
        }
        let enrol = |id: String| Served::new(&host, &id, &host.shards(crate::ledger::name(&id)));
        let sources: Vec<_> = files.watch(&mut background).map(|(id, versions)| (enrol(id), versions)).collect();
        admission::serve_files(&host, &sources, &mut background);
        try_join_all(sources.into_iter().map(|(served, versions)| lifecycle::serve(served, versions))).await.map(drop)
    };
    let ended = shutdown.run_until_cancelled(serving).await;

    let signalled = Instant::now();
    host.queue.close();
    if ended.is_none() {
        tracing::info!("stopping: finishing the passes under way");
    }
    workers.join_all().await;
    join_all(host.plugins().iter().map(|served| served.suspend())).await;
    join_all(host.groups().iter().map(|shards| shards.leave())).await;
    if ended.is_none() && host.webhook.is_some() {
        // The API server goes on calling until it has heard that this Pod is leaving.
        tokio::time::sleep_until(signalled + host.options.shutdown_delay).await;
    }
    join_all(host.webhook.iter().map(Webhook::drain)).await;
    background.shutdown().await;
    ended.unwrap_or(Ok(()))
}

pub(crate) async fn listen(address: SocketAddr, flag: &'static str) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|cause| Error::Listen { address, flag, cause })
}

pub(crate) async fn work(host: Arc<Host>, queue: Arc<Queue<Job>>) {
    while let Some(job) = queue.next().await {
        let next = match host.plugin(&job.plugin) {
            // A fault in the host must not take a worker away, or leave the parent stuck as running.
            Some(served) => {
                AssertUnwindSafe(served.pass(&job)).catch_unwind().await.ok().flatten().unwrap_or_else(|| {
                    tracing::error!(
                        plugin = &*job.plugin,
                        parent = job.title(),
                        "the pass panicked: please report this"
                    );
                    Some((Instant::now() + Duration::from_secs(60), Priority::Routine))
                })
            }
            None => None,
        };
        queue.finish(job, next);
    }
}

impl Host {
    /// One that listens nowhere.
    pub fn new(options: Options, cluster: Cluster, files: &LoadedFiles) -> Self {
        // With other plugins around, a slow one must leave them some workers.
        let share = if files.len() == 1 { options.workers } else { (options.workers * 3 / 4).max(1) };
        let (tenancies, policies, loading, webhook, roster, groups, shutdown, was_ready) = Default::default();
        Self {
            queue: Arc::new(Queue::new(share)),
            home: options.namespace.as_deref().or(cluster.pod_namespace()).unwrap_or(DEFAULT_NAMESPACE).to_owned(),
            address: options.listen,
            sandboxes: files.sandboxes(),
            serves_files: files.len() > 0,
            cluster,
            options,
            tenancies,
            policies,
            loading,
            webhook,
            roster,
            groups,
            shutdown,
            was_ready,
        }
    }

    /// Why it could not take over, or answer the API server, at once. A plugin that comes later does
    /// not count, or all replicas would leave their Service together.
    pub fn unreadiness(&self) -> Option<&'static str> {
        let is_starting = |served: &Arc<Served>| !served.tenant.is_some() && !served.has_started.load(Ordering::SeqCst);
        if self.shutdown.is_cancelled() {
            return Some("it is stopping");
        }
        if !self.was_ready.load(Ordering::SeqCst) {
            if !self.policies.have_started() || self.plugins().iter().any(is_starting) {
                return Some("its plugins are starting");
            }
            if self.webhook.as_ref().is_some_and(|webhook| !webhook.is_ready()) {
                return Some("it has no certificate");
            }
        }
        self.was_ready.store(true, Ordering::SeqCst);
        None
    }

    /// The plugin gets passes for as long as somebody keeps it.
    pub fn enrol(&self, served: &Arc<Served>) {
        let mut roster = self.roster.lock();
        roster.retain(|_, other| other.strong_count() > 0);
        roster.insert(served.id.clone(), Arc::downgrade(served));
    }

    pub fn plugin(&self, id: &str) -> Option<Arc<Served>> {
        self.roster.lock().get(id)?.upgrade()
    }

    pub fn plugins(&self) -> Vec<Arc<Served>> {
        self.roster.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Joins the replicas that share the Lease of this name. The host leaves them when it stops.
    pub fn shards(&self, name: String) -> Arc<Shards> {
        let Options { identity, lease_duration: duration, shards: layout, .. } = self.options.clone();
        let group =
            Group { cluster: self.cluster.clone(), namespace: self.home.clone(), name, identity, duration, layout };
        let shards = Arc::new(Shards::new(group, endpoint::advertisement(self)));
        self.groups.lock().push(shards.clone());
        shards
    }

    pub fn groups(&self) -> Vec<Arc<Shards>> {
        self.groups.lock().clone()
    }

    /// Makes the host's namespace if it is missing. If that fails, so does the Lease, and says why.
    async fn make_home(&self) {
        let resource = NAMESPACES.clone();
        let key = resource.key("", &self.home);
        if let Ok(None) = self.cluster.fetch(&resource, &key).await {
            let metadata = json!({"name": key.name, "resourceVersion": CREATE_ONLY});
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            let operation = Operation::Apply { body, status: false };
            let write = own_write(&resource, key, operation);
            let _ = self.cluster.write(&write, &Permit::always()).await;
        }
    }
}
