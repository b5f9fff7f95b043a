//! A real `pintle run` with its own API user and its own copy of each plugin.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use pintle_local::Tether;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::cluster::unique;
use crate::wait::PATIENCE;
use crate::{Audit, Cluster, LogLine, Object, Output, Process, Proxy, Run, User, ensure, eventually, pintle, plugin};

#[must_use]
pub struct HostBuilder {
    cluster: Cluster,
    user: User,
    files: Tether,
    plugins: Vec<String>,
    configs: Vec<String>,
    flags: BTreeMap<String, String>,
    environment: BTreeMap<String, String>,
}

impl Cluster {
    /// Prepares a host for the plugin built from `plugins/<name>`.
    pub fn host(&self, name: &str) -> HostBuilder {
        self.host_of(name, &plugin(name))
    }

    /// Prepares a host for any file.
    pub fn host_of(&self, name: &str, component: &[u8]) -> HostBuilder {
        self.bare_host().component(name, component)
    }

    /// Prepares a host without a file, which serves the cluster's plugins.
    pub fn bare_host(&self) -> HostBuilder {
        let builder = HostBuilder {
            cluster: self.clone(),
            user: self.administrator(),
            files: Tether::new("pintle-host-").expect("a temporary folder can be made"),
            plugins: Vec::new(),
            configs: Vec::new(),
            flags: BTreeMap::new(),
            environment: BTreeMap::new(),
        };
        let builder = builder
            .flag("--identity", &unique("host"))
            .flag("--listen", "127.0.0.1:0")
            .flag("--log-format", "json")
            // A build for tests takes many times as long for a call.
            .flag("--call-timeout", "20s")
            .flag("--tenant-call-timeout", "20s")
            // A build for tests takes many times as long for a pass.
            .flag("--tenant-cpu", "100")
            .env("RUST_LOG", "info,pintle_engine=debug");
        if self.is_shared() { builder.namespaced() } else { builder }
    }
}

impl HostBuilder {
    /// Serves another of the built plugins too.
    pub fn plugin(self, name: &str) -> Self {
        self.component(name, &plugin(name))
    }

    pub fn component(mut self, name: &str, component: &[u8]) -> Self {
        self.files.write(&format!("{name}.wasm"), component).expect("the plugin can be copied");
        self.plugins.push(name.to_owned());
        self
    }

    pub fn config(mut self, plugin: &str, config: Value) -> Self {
        let file = self.files.write(&format!("{plugin}.json"), config.to_string()).expect("the config can be written");
        self.configs.push(format!("--config={plugin}={}", file.display()));
        self
    }

    /// Sets a flag such as `--workers`, in place of any earlier value.
    pub fn flag(mut self, flag: &str, value: &str) -> Self {
        self.flags.insert(flag.to_owned(), value.to_owned());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Resyncs every second. Leave it out where that could hide a missed change.
    pub fn resync(self) -> Self {
        self.flag("--resync", "1s")
    }

    /// Serves only the test's namespace, as every host on the shared plane does.
    pub fn namespaced(self) -> Self {
        let namespace = self.cluster.namespace().to_owned();
        self.flag("--namespace", &namespace)
    }

    /// Serves admission on a free port.
    pub fn admitting(self) -> Self {
        self.flag("--webhook-listen", "127.0.0.1:0")
    }

    /// Runs as this user, not as an administrator.
    pub fn user(mut self, user: &User) -> Self {
        self.user = user.clone();
        self
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        self.user(proxy.user())
    }

    /// Starts the host and waits until it serves every plugin.
    pub async fn start(self) -> Host {
        let host = self.spawn();
        host.serving().await;
        host
    }

    /// Starts the host, and waits until it could take over.
    pub async fn stand_by(self) -> Host {
        let host = self.spawn();
        host.becomes_ready().await;
        host
    }

    /// The same flags and files, with `--dry-run`.
    pub async fn dry_run(&self) -> Output {
        self.command(&["--dry-run"]).output().await
    }

    /// Starts the host without waiting.
    pub fn spawn(self) -> Host {
        let whole_life = self.cluster.audit(&self.user);
        Host { process: self.launch(), earlier: Vec::new(), whole_life, setup: self }
    }

    fn launch(&self) -> Process {
        self.command(&[]).spawn()
    }

    fn command(&self, more: &[&str]) -> Run {
        let mut arguments = vec!["run".to_owned(), format!("--kubeconfig={}", self.user.kubeconfig.display())];
        arguments.extend(self.plugins.iter().map(|name| format!("--plugin={}", self.plugin_file(name).display())));
        arguments.extend(self.configs.iter().cloned());
        arguments.extend(self.flags.iter().map(|(flag, value)| format!("{flag}={value}")));
        let run = pintle(&arguments.iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>());
        self.environment.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    fn plugin_file(&self, name: &str) -> PathBuf {
        self.files.folder().join(format!("{name}.wasm"))
    }
}

/// Dereferences to its present [`Process`], for the log, signals and memory.
pub struct Host {
    earlier: Vec<Process>,
    process: Process,
    whole_life: Audit,
    setup: HostBuilder,
}

impl Deref for Host {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Host {
    /// Waits until every plugin's caches are in sync.
    pub async fn serving(&self) {
        match self.setup.plugins.len() {
            0 => self.logged("serving the cluster's plugins", 1).await,
            files => self.logged("serving", files).await,
        };
    }

    /// Stops the host with SIGTERM if it is running, starts it as it was, and waits until it serves.
    pub async fn restart(&mut self) {
        self.respawn().await;
        self.serving().await;
    }

    /// Restarts without waiting for the new process.
    pub async fn respawn(&mut self) {
        if self.is_running() {
            self.stop().await;
        }
        let ended = std::mem::replace(&mut self.process, self.setup.launch());
        self.earlier.push(ended);
    }

    /// The logs of every run.
    pub fn whole_log(&self) -> String {
        self.earlier.iter().chain([&self.process]).map(Process::log).collect()
    }

    /// What the host writes in a Lease that it holds.
    pub fn identity(&self) -> &str {
        &self.setup.flags["--identity"]
    }

    pub fn lease(&self, plugin: &str) -> Object {
        self.own("Lease", plugin)
    }

    pub fn ledger(&self, plugin: &str) -> Object {
        self.own("ConfigMap", plugin)
    }

    fn own(&self, kind: &str, plugin: &str) -> Object {
        let namespace = self.setup.flags.get("--namespace").map_or("pintle-system", String::as_str);
        self.setup.cluster.in_namespace(namespace).object(kind, &format!("pintle-{plugin}"))
    }

    /// The file that the host loads a plugin from.
    pub fn plugin_file(&self, name: &str) -> PathBuf {
        self.setup.plugin_file(name)
    }

    /// Replaces a plugin's file in one step, without waiting.
    pub fn swap(&self, name: &str, component: &[u8]) {
        let next = self.setup.files.write("next", component).expect("the plugin can be written");
        std::fs::rename(next, self.plugin_file(name)).expect("the plugin can be replaced");
    }

    /// Replaces a plugin's file, and waits until the host has taken it up.
    pub async fn reload(&self, name: &str, component: &[u8]) -> LogLine {
        let before = self.lines("reloaded").len();
        self.swap(name, component);
        self.logged("reloaded", before + 1).await
    }

    /// How many passes this process has finished for a parent.
    pub fn pass_count(&self, parent: &Object) -> usize {
        let names = [parent.to_string(), format!("{parent} in {}", parent.cluster.namespace())];
        self.lines("pass finished").iter().filter(|line| names.contains(&line.field("parent"))).count()
    }

    /// Waits until this process has finished `total` passes for a parent.
    pub async fn passes(&self, parent: &Object, total: usize) {
        let what = format!("pass {total} for {parent}");
        self.wait_for(&what, || (self.pass_count(parent) >= total).then_some(())).await;
    }

    /// Waits for `count` more passes for a parent. Needs [`HostBuilder::resync`].
    pub async fn resyncs(&self, parent: &Object, count: usize) {
        self.passes(parent, self.pass_count(parent) + count).await;
    }

    /// Lets the pass under way end, then checks that three more write nothing. Needs [`HostBuilder::resync`].
    pub async fn stays_quiet(&self, parent: &Object) {
        self.resyncs(parent, 1).await;
        let audit = self.audit();
        self.resyncs(parent, 3).await;
        audit.assert_no_writes();
    }

    /// The host's requests from now on, restarts included.
    pub fn audit(&self) -> Audit {
        self.setup.cluster.audit(&self.setup.user)
    }

    /// The host's requests since it first started.
    pub fn whole_audit(&self) -> &Audit {
        &self.whole_life
    }

    /// Where the host's endpoint listens, like `127.0.0.1:41234`.
    pub async fn address(&self) -> String {
        self.logged("listening", 1).await.field("address")
    }

    /// The status and body of a GET to the host's endpoint.
    pub async fn http_get(&self, path: &str) -> (u16, String) {
        http_get(&self.address().await, path, "").await
    }

    /// The sum of the series whose line starts with `series`, such as `pintle_passes_total{plugin="site"}`.
    pub async fn metric(&self, series: &str) -> f64 {
        let page = self.http_get("/metrics").await.1;
        let lines = page.lines().filter(|line| line.starts_with(series));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    pub async fn metric_becomes(&self, series: &str, expected: usize) {
        eventually(format!("{series} to be {expected}"), async || {
            let found = self.metric(series).await;
            ensure(found == expected as f64, found)
        })
        .await;
    }

    pub async fn becomes_ready(&self) {
        eventually("/readyz to answer 200", async || {
            let (code, body) = self.http_get("/readyz").await;
            ensure(code == 200, body)
        })
        .await;
    }

    /// Waits for `/healthz` to answer with this status, and returns the body.
    pub async fn health(&self, status: u16) -> String {
        eventually(format!("/healthz to answer {status}"), async || {
            let (code, body) = self.http_get("/healthz").await;
            ensure(code == status, format!("{code} {body}")).map(|()| body)
        })
        .await
    }
}

/// The status and body of a GET on loopback. Each line of `headers` ends in CRLF.
pub async fn http_get(address: &str, path: &str, headers: &str) -> (u16, String) {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n{headers}\r\n").as_bytes()).await?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await.map(|_| response)
    };
    let response = tokio::time::timeout(PATIENCE, exchange).await.expect("the host answers in time");
    let response = response.expect("the host's endpoint is reachable");
    let (head, body) = response.split_once("\r\n\r\n").expect("the answer is HTTP");
    (head.split(' ').nth(1).and_then(|code| code.parse().ok()).expect("the answer has a status"), body.to_owned())
}
