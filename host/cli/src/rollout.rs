//! `pintle rollout`: shows and steers the rollout of a ClusterPlugin or a Plugin. It never edits the spec.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use pintle_cluster::{Cluster, Permit};
use pintle_engine::api::{self, COMMAND, Command, Order, Phase, PolicyStatus, PreviewStatus, Status};
use pintle_plan::request::{Operation, Write};
use pintle_plan::text::printable;
use serde_json::json;

use crate::connection::{self, block_on};
use crate::output::Format;
use crate::terminal;

const POLL: Duration = Duration::from_millis(300);
const PATIENCE: Duration = Duration::from_secs(30);

/// Show or steer the rollout of a new version
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pintle rollout status site --watch
  pintle rollout promote site
  pintle rollout abort site")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show which version serves, and what a new one would do
    #[command(after_help = "Examples:\n  pintle rollout status site\n  pintle rollout status site --watch")]
    Status {
        #[command(flatten)]
        target: Target,
        /// Wait for the end, and fail unless the new version serves
        #[arg(short, long, conflicts_with = "output")]
        watch: bool,
        /// First wait until the host has seen this digest in the source; a reference from `pintle push` will do
        #[arg(long, requires = "watch")]
        digest: Option<String>,
        /// Print the whole status in this format
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
    },
    /// Approve a version, end its canary step early, or try it again after a rollback
    #[command(after_help = "Examples:\n  pintle rollout promote site\n  pintle rollout promote site --force")]
    Promote {
        #[command(flatten)]
        target: Target,
        /// Go on although the preview is over its limits
        #[arg(long)]
        force: bool,
    },
    /// Stop a new version, and give its parents back to the old one
    #[command(after_help = "Examples:\n  pintle rollout abort site")]
    Abort(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The name of the ClusterPlugin, or of a Plugin
    name: String,
    /// The namespace of a Plugin [default: that of the kubeconfig's context, if it has one of that name]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: connection::Args,
}

/// Returns whether a rollout that was waited for has ended well.
pub fn run(args: &Args) -> Result<bool> {
    let (Action::Status { target, .. } | Action::Promote { target, .. } | Action::Abort(target)) = &args.action;
    block_on(async {
        let cluster = Cluster::connect(target.connection.options()).await?;
        let name = &match &target.namespace {
            Some(namespace) => api::id(namespace, &target.name),
            None => crate::target::plugin_id(&cluster, cluster.default_namespace(), &target.name).await?,
        };
        match args.action {
            Action::Status { watch: true, ref digest, .. } => return watch(&cluster, name, digest.as_deref()).await,
            Action::Status { output, .. } => {
                let (status, _) = read(&cluster, name).await?;
                terminal::print(&output.map_or_else(|| summary(&status), |format| format.value(&json!(status))))
            }
            Action::Promote { force, .. } => {
                order(&cluster, name, if force { Order::Force } else { Order::Promote }).await
            }
            Action::Abort(_) => order(&cluster, name, Order::Abort).await,
        }?;
        Ok(true)
    })
}

/// The status, and whether it is about the present spec.
async fn read(cluster: &Cluster, name: &str) -> Result<(Status, bool)> {
    let (kind, key) = api::locate(name);
    let resource = cluster.fetch(&kind, &key).await?;
    let resource =
        resource.with_context(|| format!("there is no {} {name}: see `kubectl get {}`", kind.kind, kind.plural))?;
    let status = Status::of(&resource);
    let is_current = status.observed_generation == resource.generation();
    Ok((status, is_current))
}

async fn watch(cluster: &Cluster, name: &str, digest: Option<&str>) -> Result<bool> {
    let (digest, mut told) = (digest.and_then(|text| text.rsplit('@').next()), String::new());
    loop {
        let (status, is_current) = read(cluster, name).await?;
        let ready = status
            .condition("Ready")
            .filter(|_| is_current && (digest.is_none() || status.source_digest.as_deref() == digest));
        if let Some(ready) = ready.filter(|_| !status.is("Reconciling")) {
            terminal::print(&summary(&status))?;
            if !status.is("Ready") {
                terminal::note(&format!("the rollout has stopped: {}", ready.reason));
            }
            return Ok(status.is("Ready"));
        }
        let news = ready.map_or("waiting for the host", |ready| &ready.message);
        if news != told {
            terminal::note(news);
            news.clone_into(&mut told);
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn order(cluster: &Cluster, name: &str, order: Order) -> Result<()> {
    let Some(rollout) = read(cluster, name).await?.0.rollout.filter(|rollout| rollout.phase != Phase::Complete) else {
        bail!("{name} has no rollout under way: to go back, put the old version in its source");
    };
    if (order, rollout.phase) == (Order::Promote, Phase::Blocked) {
        bail!(
            "its preview is over the limits: read `pintle rollout status {name}`, then add --force to go on all the same"
        );
    }
    let nonce = format!("{:08x}", rand::random::<u32>());
    let command = Command { order, revision: rollout.revision, nonce }.to_string();
    let operation = Operation::Merge { patch: json!({"metadata": {"annotations": {COMMAND: command}}}), status: false };
    let (resource, key) = api::locate(name);
    cluster.write(&Write { resource, key, manager: "pintle-rollout".into(), operation }, &Permit::always()).await?;
    let obeyed = async {
        loop {
            let (status, _) = read(cluster, name).await?;
            if status.rollout.as_ref().is_none_or(|rollout| rollout.command.as_ref() == Some(&command)) {
                return terminal::print(&summary(&status));
            }
            tokio::time::sleep(POLL).await;
        }
    };
    let unheard =
        "the order is recorded, but not acted on yet: check that the host runs, and that the plugin is not suspended";
    tokio::time::timeout(PATIENCE, obeyed).await.ok().context(unheard)?
}

fn summary(status: &Status) -> String {
    let active = status.active_version.as_ref().zip(status.active_digest.as_ref());
    let mut rows = vec![("Active", active.map_or("none".into(), |(version, digest)| format!("{version}  {digest}")))];
    rows.extend(status.held_digest.clone().map(|digest| ("Held", digest)));
    if let Some(rollout) = status.rollout.as_ref().filter(|rollout| rollout.phase != Phase::Complete) {
        rows.push(("New", format!("{}  {}", rollout.version, rollout.digest)));
        rows.push(("Phase", format!("{:?}, with {}% of the parents", rollout.phase, rollout.percent)));
        if let Some(PreviewStatus { parents, failures, creates, changes, restarts, deletions, refusals, samples }) =
            &rollout.preview
        {
            let counts = format!(
                "failures {failures}, creates {creates}, changes {changes}, Pod restarts {restarts}, deletions {deletions}"
            );
            let refusals = if *refusals > 0 { format!(", newly refused objects {refusals}") } else { String::new() };
            rows.push(("Preview", format!("parents {parents}, {counts}{refusals}")));
            rows.extend(samples.iter().map(|sample| ("", sample.clone())));
        }
    }
    if let Some(PolicyStatus { objects: Some(objects), refusals, failures, samples, .. }) = &status.policy {
        let (refusals, failures) = (refusals.unwrap_or_default(), failures.unwrap_or_default());
        rows.push(("Policy", format!("stored objects {objects}, refused {refusals}, failures {failures}")));
        rows.extend(samples.iter().map(|sample| ("", sample.clone())));
    }
    rows.push((
        "Status",
        status
            .condition("Ready")
            .map_or("no host has seen it yet".into(), |it| format!("{}: {}", it.reason, it.message)),
    ));
    let line = |(title, text): (&str, String)| {
        format!("{:9}{}\n", format!("{title}:").trim_start_matches(':'), printable(&text, 4096))
    };
    rows.into_iter().map(line).collect()
}
