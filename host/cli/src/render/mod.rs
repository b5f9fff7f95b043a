//! `pintle render`: the children that a plugin makes of the parents in some files.

mod children;
mod policy;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use pintle_plan::contract::{ChildState, LogLevel};
use pintle_plan::offline::{Cluster, Driver};
use pintle_plan::report::{Report, Standing};

use crate::offline::{self, assume_ready};
use crate::output::Format;
use crate::{input, load, terminal};

/// Print the children that a plugin makes of the parents in some files, or a policy's verdicts, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
The plugin can read the other objects in the files. Every child is taken to become ready.

A policy is asked about each object as if it were being created. The objects that it allows are printed as \
they would be stored. It exits with 0 if it allows all, 1 if it refuses one, and 2 if it cannot say.

Examples:
  pintle render site.wasm -f site.yaml
  pintle render plugins/site -f examples/ -n shop | kubectl apply -f -
  pintle render site.wasm -f site.yaml | pintle render guardrails.wasm --config rules.yaml -f -
  kubectl get sites -o yaml | pintle render site.wasm -f - -o json")]
pub struct Args {
    /// A component file, a plugin folder to build first, or an oci:// reference
    plugin: PathBuf,
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The plugin's configuration, as YAML or JSON
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// YAML documents, or a JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

/// Returns whether a policy allows every object.
pub fn run(args: &Args) -> Result<bool> {
    let program = load::program(&args.plugin)?;
    let (manifest, inputs) = (program.manifest(), input::read_objects(&args.files)?);
    if manifest.is_policy() && inputs.iter().all(|input| manifest.parent_kind(&input.object.key()).is_none()) {
        return policy::run(args, &program, &inputs);
    }
    let plugin = load::configured(manifest, args.config.as_deref())?;
    let cluster = offline::cluster(&[manifest], &inputs, args.namespace.as_deref())?;

    let mut driver = Driver::new(&cluster, plugin, |call| assume_ready(program.call(call)))?;
    driver.set_auto_ready(true);
    let settled = driver.settle();
    show_log(&cluster);
    let reports = settled?;
    reports.iter().try_for_each(check)?;

    let rendered = children::collect(&reports, cluster.take_writes());
    rendered.notes.iter().for_each(|note| terminal::note(&format!("note: {note}")));
    for parent in reports
        .iter()
        .filter(|report| report.children.is_empty() && report.standing != Standing::Paused)
        .filter_map(|it| cluster.get(&it.parent))
    {
        let status = parent.value().get("status").map(|status| format!(", and gets the status {status}"));
        terminal::note(&format!("note: {} has no children{}", parent.key(), status.unwrap_or_default()));
    }
    terminal::print(&args.output.objects(&rendered.objects)).map(|()| true)
}

/// A parent takes several calls, which mostly log the same.
fn show_log(cluster: &Cluster) {
    let mut seen = HashSet::new();
    for (level, line) in cluster.take_log() {
        if level != LogLevel::Debug && seen.insert(line.clone()) {
            terminal::note(&format!("plugin: {line}"));
        }
    }
}

fn check(report: &Report) -> Result<()> {
    let Report { parent, reason, message, .. } = report;
    let is_refused = |state| matches!(state, ChildState::Invalid | ChildState::Conflict | ChildState::Retrying);
    match report.children.iter().find(|child| is_refused(child.state) && !child.best_effort) {
        Some(child) if !report.failed => {
            bail!("{parent}: its child {} is refused: {}", child.key.seen_from(&parent.namespace), child.message)
        }
        _ if report.failed || report.standing == Standing::Stalled => bail!("{parent}: {reason}: {message}"),
        _ => Ok(()),
    }
}
