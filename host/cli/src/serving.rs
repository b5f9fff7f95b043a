//! What `pintle run` and `pintle dev` share: the host's flags, and its signals.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pintle_engine::api::units::{duration, large_size, size};
use pintle_engine::{Layout, LoadedFiles, Options, PluginFiles};
use pintle_sandbox::{Compiler, Limits};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::values;
use crate::{allocator, build, input, logging, tenants, terminal, webhook};

pub const COMPILE: &str = "compile-for-host";
const TUNING: &str = "Limits and timers";
/// Any that has a Python interpreter in it, and hardly any other.
const LARGE_COMPONENT: usize = 4 << 20;
/// Each needs a slot in the sandbox's pool.
const MOST_CALLS_AT_ONCE: usize = 64;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A plugin's configuration, in YAML or JSON; reloaded when it changes
    #[arg(long = "config", value_name = "NAME=FILE", value_parser = named_file)]
    configs: Vec<(String, PathBuf)>,
    /// Serve only this namespace, and keep the Leases and ledgers in it
    #[arg(short, long, value_parser = values::dns_label)]
    namespace: Option<String>,
    /// How many parents are reconciled at once
    #[arg(long, default_value_t = 16, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: u16,
    /// Into how many parts the replicas divide the parents, from 1 to 64. All must have the same number
    #[arg(long, default_value = "1", value_name = "N")]
    shards: Layout,
    /// How often a parent is reconciled when nothing changes
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = duration)]
    resync: Duration,
    /// Where the endpoint for health, metrics, explain, logs and record listens; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDR")]
    listen: SocketAddr,
    /// The form of the log; RUST_LOG sets its level
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    log_format: logging::Format,
    /// This host's name in Leases. A restart under the same name need not wait for them to run out,
    /// so no two hosts may share one [default: a random name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    identity: Option<String>,
    /// The processor time that one call of a plugin may take
    #[arg(long, default_value = "1s", value_name = "TIME", value_parser = duration, help_heading = TUNING)]
    call_timeout: Duration,
    /// The memory that one call of a plugin may take
    #[arg(long, default_value = "128Mi", value_name = "SIZE", value_parser = size, help_heading = TUNING)]
    call_memory: usize,
    /// The processor time that compiling one component may take
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = duration, help_heading = TUNING)]
    compile_timeout: Duration,
    /// The memory that compiling one component may take
    #[arg(long, default_value = "1Gi", value_name = "SIZE", value_parser = large_size, help_heading = TUNING)]
    compile_memory: usize,
    /// The deadline of each request to the API server
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = duration, help_heading = TUNING)]
    request_timeout: Duration,
    /// How long one watch request lasts, and so how long a dead connection can go unnoticed
    #[arg(long, default_value = "4m", value_name = "TIME", value_parser = duration, help_heading = TUNING)]
    watch_timeout: Duration,
    /// By when another host has taken over from one that has died
    #[arg(long, default_value = "15s", value_name = "TIME", value_parser = duration, help_heading = TUNING)]
    lease_duration: Duration,
    #[command(flatten)]
    pub webhook: webhook::Args,
    #[command(flatten)]
    tenants: tenants::Args,
}

impl Args {
    /// Starts the log, builds the plugins that are folders, and compiles them all.
    pub fn load(&self, plugins: &[PathBuf]) -> Result<LoadedFiles> {
        logging::start(self.log_format);
        let configs: BTreeMap<String, PathBuf> = self.configs.iter().cloned().collect();
        ensure!(configs.len() == self.configs.len(), "--config names a plugin twice: give each one file");
        let files = PluginFiles {
            components: plugins.iter().map(|plugin| build::resolve(plugin)).collect::<Result<_>>()?,
            configs,
            read_config: |path, manifest| input::read_config(path, manifest).map_err(|error| format!("{error:#}")),
            limits: Limits { memory: self.call_memory, time: self.call_timeout, ..Limits::default() },
            compiler: Compiler {
                program: own_program()?,
                subcommand: COMPILE,
                environment: allocator::UNDER_A_LIMIT,
                memory: self.compile_memory,
                time: self.compile_timeout,
                in_turn_from: LARGE_COMPONENT,
                turn: Arc::default(),
            },
        };
        Ok(files.load(usize::from(self.workers).min(MOST_CALLS_AT_ONCE))?)
    }

    pub fn options(&self, cluster: pintle_cluster::Options) -> Options {
        let machine = std::env::var("HOSTNAME").unwrap_or_else(|_| "pintle".into());
        Options {
            cluster: pintle_cluster::Options {
                request_timeout: self.request_timeout,
                watch_timeout: self.watch_timeout,
                ..cluster
            },
            namespace: self.namespace.clone(),
            workers: self.workers.into(),
            resync: self.resync,
            listen: self.listen,
            identity: self.identity.clone().unwrap_or_else(|| format!("{machine}-{:08x}", rand::random::<u32>())),
            lease_duration: self.lease_duration,
            shards: self.shards,
            shutdown_delay: self.webhook.shutdown_delay.unwrap_or_default(),
            is_throw_away: false,
            ceilings: self.tenants.ceilings(),
            webhook: self.webhook.options(None),
        }
    }
}

/// Runs `serve` with a token that SIGTERM or Ctrl-C cancels. A second signal ends it at once.
pub fn until_signalled(serve: impl AsyncFnOnce(CancellationToken) -> Result<()>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    runtime.spawn(allocator::return_freed_memory());
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut signalled = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let shutdown = CancellationToken::new();
        let insisted = async {
            signalled().await;
            shutdown.cancel();
            signalled().await;
            terminal::note("stopping at once");
        };
        tokio::select! {
            served = serve(shutdown.clone()) => served,
            () = insisted => Ok(()),
        }
    });
    // A compilation that is under way is not worth waiting for.
    runtime.shutdown_background();
    served
}

/// On Linux, this very program even after its file has been replaced.
fn own_program() -> Result<PathBuf> {
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() { Ok(running) } else { std::env::current_exe().context("cannot find this program's file") }
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let pair = text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty() && *file != "-");
    pair.map(|(name, file)| (name.to_owned(), file.into()))
        .ok_or("write the plugin's name and a file, as in site=config.yaml")
}
