//! The host and its peers, each as a process whose requests the API server counts.

use std::time::Duration;

use jiff::Timestamp;
use pintle_tests::*;

use crate::Extent;

/// A process that uses less than this in a second, and writes nothing, has nothing left to do.
const IDLE: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Pintle,
    KubeRs,
    Kopf,
    Floor,
}

impl Contender {
    pub fn with_peers(extent: Extent, peers: &[Self]) -> Vec<Self> {
        [Self::Pintle].iter().chain(peers.iter().filter(|_| !extent.alone)).copied().collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pintle => "Pintle",
            Self::KubeRs => "kube-rs",
            Self::Kopf => "kopf",
            Self::Floor => "floor",
        }
    }

    /// Starts it as a controller of Sites.
    pub fn start(self, cluster: &Cluster) -> Controller {
        let beside = |name: &str| std::env::current_exe().unwrap().with_file_name(name).display().to_string();
        let operator = repository().join("tests/bench/peers/kopf_operator.py").display().to_string();
        let command = match self {
            Self::Pintle => return Controller::host(cluster, &["--plugin", &plugin_path("site")]),
            Self::KubeRs => tool(&beside("peer-kube-rs"), &[]),
            Self::Floor => tool(&beside("peer-floor"), &[]),
            Self::Kopf => tool("kopf", &["run", "--standalone", "--all-namespaces", "--quiet", &operator]),
        };
        Controller::start(cluster, command.env("PYTHONDONTWRITEBYTECODE", "1"))
    }
}

pub struct Controller {
    pub process: Process,
    pub started: Timestamp,
    /// Since it started.
    pub requests: Audit,
    cluster: Cluster,
    user: User,
}

impl Controller {
    /// With its default settings.
    pub fn host(cluster: &Cluster, flags: &[&str]) -> Self {
        Self::start(cluster, pintle(&[&["run", "--listen=127.0.0.1:0", "--log-format=json"], flags].concat()))
    }

    fn start(cluster: &Cluster, command: Run) -> Self {
        let user = cluster.administrator();
        let (requests, started) = (cluster.audit(&user), Timestamp::now());
        let process = command.env("KUBECONFIG", &user.kubeconfig).spawn();
        Self { process, started, requests, cluster: cluster.clone(), user }
    }

    /// From now on.
    pub fn audit(&self) -> Audit {
        self.cluster.audit(&self.user)
    }

    /// Waits for a second in which it does nothing.
    pub async fn settle(&self) {
        loop {
            let (audit, before) = (self.audit(), self.process.processor_time());
            tokio::time::sleep(Duration::from_secs(1)).await;
            assert!(self.process.is_running(), "the controller has ended");
            if self.process.processor_time() - before < IDLE && audit.writes().is_empty() {
                return;
            }
        }
    }

    /// When the host logged this message for the first time.
    pub async fn time_of(&self, message: &str) -> Timestamp {
        self.process.logged(message, 1).await.field("timestamp").parse().expect("a log line has a time")
    }
}

pub fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64()
}

/// When the server finished the last of the writes that `is_meant` picks.
pub fn last_write(requests: &[Request], is_meant: impl Fn(&Request) -> bool) -> Timestamp {
    let writes = requests.iter().filter(|request| request.is_write() && is_meant(request));
    writes.map(|request| request.time).max().expect("there was such a write")
}
