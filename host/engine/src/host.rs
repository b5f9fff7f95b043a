//! Starts the host, runs its workers, and stops it in order.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, try_join_all};
use pintle_cluster::Cluster;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::files::LoadedFiles;
use crate::queue::{Priority, Queue};
use crate::served::{Job, Served};
use crate::{Error, endpoint, lifecycle};

pub(crate) const DEFAULT_NAMESPACE: &str = "pintle-system";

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
}

pub(crate) type Plugins = Arc<BTreeMap<Arc<str>, Arc<Served>>>;

/// Serves the plugins until `shutdown`. It fails only for what keeps one from starting at all.
pub async fn run(options: Options, files: LoadedFiles, shutdown: CancellationToken) -> Result<(), Error> {
    let Some(cluster) = shutdown.run_until_cancelled(Cluster::connect(options.cluster.clone())).await.transpose()?
    else {
        return Ok(());
    };
    let not_listening = |cause| Error::Listen { address: options.listen, cause };
    let listener = TcpListener::bind(options.listen).await.map_err(not_listening)?;
    let address = listener.local_addr().map_err(not_listening)?;
    tracing::info!(%address, server = cluster.server(), "listening");

    // With other plugins around, a slow one must leave them some workers.
    let share = if files.len() > 1 { (options.workers * 3 / 4).max(1) } else { options.workers };
    let home = options.namespace.as_deref().or(cluster.pod_namespace()).unwrap_or(DEFAULT_NAMESPACE).to_owned();
    let host = Arc::new(Host { queue: Arc::new(Queue::new(share)), home, address, cluster, options });

    let mut background = JoinSet::new();
    let sources: Vec<_> =
        files.watch(&mut background).map(|(id, versions)| (Served::new(&host, id), versions)).collect();
    let plugins: Plugins = Arc::new(sources.iter().map(|(served, _)| (served.id.clone(), served.clone())).collect());
    background.spawn(endpoint::serve(listener, host.cluster.clone(), plugins.clone()));
    let workers: JoinSet<()> = (0..host.options.workers).map(|_| work(host.queue.clone(), plugins.clone())).collect();

    let lifecycles = sources.into_iter().map(|(served, versions)| lifecycle::serve(served, versions));
    let ended = shutdown.run_until_cancelled(try_join_all(lifecycles)).await;

    host.queue.close();
    if ended.is_none() {
        tracing::info!("stopping: finishing the passes under way");
    }
    workers.join_all().await;
    join_all(plugins.values().map(|served| served.retire())).await;
    background.shutdown().await;
    ended.transpose().map(drop)
}

async fn work(queue: Arc<Queue<Job>>, plugins: Plugins) {
    while let Some(job) = queue.next().await {
        let next = match plugins.get(&job.plugin) {
            // A fault in the host must not take a worker away, or leave the parent stuck as running.
            Some(served) => AssertUnwindSafe(served.pass(&job)).catch_unwind().await.unwrap_or_else(|_| {
                tracing::error!(plugin = &*job.plugin, parent = job.title(), "the pass panicked: please report this");
                Some((Instant::now() + Duration::from_secs(60), Priority::Routine))
            }),
            None => None,
        };
        queue.finish(job, next);
    }
}
