//! `pintle render`: the children that a plugin makes of the parents in some files.

mod children;
mod policy;
pub mod setup;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use pintle_plan::call::CallResult;
use pintle_plan::contract::{Answer, ChildState, LogLevel, Readiness};
use pintle_plan::offline::{Cluster, Driver};
use pintle_plan::report::{Report, Standing};

use crate::output::Format;
use crate::{input, load, terminal};

/// Print the children that a plugin makes of the parents in some files, or a policy's verdicts, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
The plugin can read the other objects in the files. Every child is taken to become ready.

A policy is asked about each object as if it were being created. The objects that it allows are printed as
they would be stored. It exits with 0 if it allows all, 1 if it refuses one, and 2 if it cannot say.

Examples:
  pintle render site.wasm -f site.yaml
  pintle render plugins/site -f examples/ -n shop | kubectl apply -f -
  pintle render site.wasm -f site.yaml | pintle render guardrails.wasm --config rules.yaml -f -
  kubectl get sites -o yaml | pintle render site.wasm -f - -o json")]
pub struct Args {
    /// A component file, or a plugin folder to build first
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

pub fn run(args: &Args) -> Result<()> {
    let program = load::program(&args.plugin)?;
    let (manifest, inputs) = (program.manifest(), input::read_objects(&args.files));
    let is_parent = |input: &input::Input| manifest.parent_kind(&input.object.key()).is_some();
    if manifest.is_policy()
        && !inputs.as_ref().map_or(!manifest.parents.is_empty(), |inputs| inputs.iter().any(is_parent))
    {
        return terminal::verdict(inputs.and_then(|inputs| policy::run(args, &program, &inputs)));
    }
    let inputs = inputs?;
    let plugin = load::configured(manifest, args.config.as_deref())?;
    let cluster = setup::cluster(&[manifest], &inputs, args.namespace.as_deref())?;

    let mut driver = Driver::new(&cluster, plugin, |call| assume_ready(program.call(call)))?;
    driver.set_auto_ready(true);
    let settled = driver.settle();
    show_log(&cluster);
    let reports = settled?;
    reports.iter().try_for_each(check)?;

    let rendered = children::collect(&reports, cluster.take_writes());
    rendered.notes.iter().for_each(|note| terminal::note(&format!("note: {note}")));
    terminal::print(&args.output.objects(&rendered.objects))
}

/// A plugin's own rule for readiness waits for a controller that is not there.
pub fn assume_ready(mut result: CallResult) -> CallResult {
    if let Ok(Answer::Desired(desired)) = &mut result {
        for child in desired.children.iter_mut().filter(|child| child.readiness == Some(Readiness::Progressing)) {
            child.readiness = Some(Readiness::Ready);
        }
    }
    result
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
