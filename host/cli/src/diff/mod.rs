//! `pintle diff`: what a build would change, in a live cluster or against an earlier build.

mod between;
mod findings;
mod installed;
mod live;
mod remote;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::output::Format;
use crate::{connection, target, terminal};

/// Show what a build would change, and write nothing
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error, or if the build would fail on a \
parent or have a child refused. Secret values are masked.

Examples:
  pintle diff site.wasm
  pintle diff plugins/site site/hello -n shop
  pintle diff site.wasm --from old.wasm -f examples/ -o markdown")]
pub struct Args {
    /// A component file, a plugin folder to build first, or an oci:// reference
    plugin: PathBuf,
    /// Only this parent, named as for kubectl [default: all]
    #[arg(value_name = "KIND/NAME", value_parser = target::kind_and_name, conflicts_with = "from")]
    parent: Option<(String, String)>,
    /// Only the parents in this namespace; with --from, the namespace of objects that name none
    #[arg(short, long)]
    namespace: Option<String>,
    /// The plugin's configuration, as YAML or JSON [default: that of its ClusterPlugin, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The name under which the plugin is installed [default: its manifest's]
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    name: Option<String>,
    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Compare with this earlier build, instead of a cluster
    #[arg(long, value_name = "OLD", help_heading = NO_CLUSTER, conflicts_with_all = ["kubeconfig", "context"])]
    from: Option<PathBuf>,
    /// The parents to compare the children of, and what else the plugin can read
    #[arg(short, long = "filename", value_name = "FILE", num_args = 1.., requires = "from", help_heading = NO_CLUSTER)]
    files: Vec<PathBuf>,
    /// The earlier build's configuration [default: --config, if that build takes any]
    #[arg(long, value_name = "FILE", requires = "from", help_heading = NO_CLUSTER)]
    from_config: Option<PathBuf>,
    #[command(flatten)]
    connection: connection::Args,
}

const NO_CLUSTER: &str = "Without a cluster";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Markdown,
    Json,
    Yaml,
}

/// Returns whether nothing would change.
pub fn run(args: &Args) -> Result<bool> {
    let mut findings = match &args.from {
        Some(old) => between::compare(old, args)?,
        None => {
            // Building and pulling a plugin may start a runtime of their own.
            let program = crate::load::program(&args.plugin)?;
            connection::block_on(live::compare(&program, args))?
        }
    };
    findings.parents.retain(|preview| !preview.is_empty());
    match args.output {
        Output::Text => findings.text().print(),
        Output::Markdown => terminal::print(&findings.markdown()),
        Output::Json => terminal::print(&Format::Json.value(&json!(findings))),
        Output::Yaml => terminal::print(&Format::Yaml.value(&json!(findings))),
    }?;
    let broken = findings.broken();
    ensure!(
        broken == 0,
        "this build cannot serve {broken} of {} parents, so their changes are not all known",
        findings.compared
    );
    Ok(findings.is_empty())
}
