//! `pintle record`: saves one call of a running plugin, with all that it reads.

use std::io::IsTerminal as _;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pintle_engine::endpoint::Wanted;
use pintle_plan::recording::Recording;
use serde_json::json;

use crate::input::MAX_MIB;
use crate::output::Format;
use crate::target::Served;
use crate::{connection, files, replay, target, terminal};

/// Save one call of a running plugin with all its reads, for `pintle replay`
#[derive(clap::Args)]
#[command(after_help = "\
The host calls the plugin once more for the purpose, and writes nothing to the parent or its children. \
With --failed, it hands out a call that it has kept instead.

Examples:
  pintle record site/hello -o hello.json
  pintle record site/hello --failed -o failure.json
  pintle record postgres/shop-db -n shop --secrets > shop-db.json")]
pub struct Args {
    #[command(flatten)]
    target: target::Args,
    /// Where to write the recording, as YAML if the name ends so; json or yaml prints it in that format [default: json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Include the values of Secrets, which you must be allowed to read, and the random seed
    #[arg(long)]
    secrets: bool,
    /// Save the last call that failed, or with a number an earlier one, instead of a new call
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "1", conflicts_with = "secrets")]
    failed: Option<NonZeroU8>,
    /// Which plugin to record, if several serve the parent
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let file = args.output.as_deref().filter(|file| !matches!(file.to_str(), Some("-" | "json" | "yaml")));
    let encode = |recording: &Recording| match args.output.as_deref().and_then(Path::to_str) {
        Some(name) if matches!(name.rsplit('.').next(), Some("yaml" | "yml")) => {
            Ok(Format::Yaml.value(&json!(recording)))
        }
        // This keeps the fields in their order, with `format` first.
        _ => serde_json::to_string_pretty(recording).map(|json| json + "\n"),
    };
    ensure!(file.is_some() || !std::io::stdout().is_terminal(), "a recording is too long to read here: add -o FILE");
    let mut recording = connection::block_on(record(args))?;
    let mut json = encode(&recording)?;
    if json.len() > MAX_MIB << 20 {
        recording.component = None;
        json = encode(&recording)?;
    }
    ensure!(json.len() <= MAX_MIB << 20, "the call reads and returns more than the limit of {MAX_MIB} MiB");
    match file {
        Some(file) => write_private(file, &json).with_context(|| format!("cannot write {}", file.display()))?,
        None => terminal::print(&json)?,
    }
    if recording.component.is_none() {
        terminal::note("note: the plugin is too large to include, or not in the host's cache: replay with --plugin");
    }
    terminal::note(&match replay::missing(&recording) {
        Some(missing) if args.failed.is_some() => format!("note: left out of every call that is kept: {missing}"),
        Some(missing) => format!("note: left out, without --secrets: {missing}"),
        None => "note: it includes the values of the Secrets that the plugin has: keep it as safe as those".into(),
    });
    Ok(())
}

async fn record(args: &Args) -> Result<Recording> {
    let Served { cluster, parent, reports } = args.target.find("record").await?;
    let is_chosen = |plugin: &String| {
        args.name.as_ref().is_none_or(|name| name == plugin || plugin.rsplit('/').next() == Some(name))
    };
    let wanted = Wanted { secrets: args.secrets, failed: args.failed.map_or(0, |number| number.get().into()) };
    match reports.iter().filter(|(_, report)| is_chosen(&report.plugin)).collect::<Vec<_>>()[..] {
        [(host, report)] => Ok(host.record(&cluster, &report.plugin, &parent, wanted).await?),
        _ => {
            let plugins: Vec<&str> = reports.iter().map(|(_, report)| report.plugin.as_str()).collect();
            bail!("{} is served by {}: choose one with --name", parent.key(), plugins.join(" and "))
        }
    }
}

/// Only its owner can read the file, and it is there whole or not at all.
fn write_private(file: &Path, text: &str) -> std::io::Result<()> {
    if file.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(file, text);
    }
    files::replace(file, text.as_bytes(), files::PRIVATE)
}
