//! `pintle replay`: runs a recorded call again, and compares the answers.

mod case;
mod readable;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pintle_engine::packing;
use pintle_plan::preview::differences;
use pintle_plan::recording::{FORMAT, Recording, Replayed};
use pintle_plan::text::sha256;
use pintle_sandbox::{Limits, Program};

use self::readable::readable;
use crate::input::{self, Place};
use crate::output::Format;
use crate::sheet::{Sheet, Tone};
use crate::{load, terminal};

/// Run a recorded call again, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
It prints the answer and exits with 0 if that is the recorded one. Otherwise it prints the difference and exits with 1.

Examples:
  pintle replay hello.json
  pintle replay hello.json --plugin plugins/site
  pintle replay hello.json --case plugins/site/tests/hello.yaml")]
pub struct Args {
    /// What `pintle record` wrote, or - for standard input
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// A component file, a plugin folder or an oci:// reference to call [default: the component in the recording]
    #[arg(long, value_name = "PLUGIN")]
    plugin: Option<PathBuf>,
    /// Print the answer in this format, also if it differs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Turn the recording into a case for `pintle test`, in this new file
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    case: Option<PathBuf>,
}

/// Returns whether the answer is the same.
pub fn run(args: &Args) -> Result<bool> {
    let (recording, place) = read(&args.recording)?;
    let program = match &args.plugin {
        Some(plugin) => load::program(plugin)?,
        None => recorded_program(&recording, &place)?,
    };
    if let Some(file) = &args.case {
        return case::write(&recording, file, &program);
    }
    let missing = missing(&recording);
    missing.iter().for_each(|missing| terminal::note(&format!("note: the recording lacks {missing}")));
    let program = program.with_limits(limits(&recording));
    let replayed = recording.replay(|call| program.call(call));
    let Replayed { answer, log } = replayed.context("cannot replay: make a case with --case, and add what it reads")?;
    log.iter().for_each(|(_, line)| terminal::note(&format!("plugin: {line}")));

    let home = recording.parent().namespace().to_owned();
    let (recorded, shown) = (readable(&recording.answer, &home), readable(&answer, &home));
    let fields = differences(&recorded, &shown);
    if fields.is_empty() || args.output.is_some() {
        terminal::print(&args.output.unwrap_or(Format::Yaml).value(&shown))?;
    } else {
        let mut sheet = Sheet::default();
        sheet.push(Tone::Title, format!("{}: recorded (-) and replayed (+)", recording.parent().key()));
        fields.iter().for_each(|field| sheet.field(field));
        sheet.print()?;
    }
    terminal::note(match (fields.is_empty(), answer == recording.answer) {
        (_, true) if recording.left_out.is_empty() => "the same answer, byte for byte",
        (_, true) => "the same answer, but for the values that are masked",
        (true, false) => "the same answer, in another order or spelling",
        (false, _) if missing.is_some() && program.digest() == recording.plugin.digest => {
            "the answer differs, since it depends on what the recording lacks: record with --secrets"
        }
        (false, _) => "the answer differs",
    });
    Ok(fields.is_empty())
}

/// What was left out of a recording, unless it is whole.
pub fn missing(recording: &Recording) -> Option<String> {
    let secrets = recording.left_out.iter().map(|(name, keys)| format!("; the values of {name} ({})", keys.join(", ")));
    recording.seed.is_none().then(|| format!("the random seed{}", secrets.collect::<String>()))
}

fn read(file: &Path) -> Result<(Recording, Place)> {
    let (value, place) = input::read_single(file)?;
    let format = value["format"]
        .as_u64()
        .with_context(|| place.at("format").error("a recording has a number here: make one with `pintle record`"))?;
    let problem =
        format!("this pintle reads the format {FORMAT}, not {format}: use the release that made the recording");
    ensure!(format == FORMAT, place.at("format").error(problem));
    let recording: Recording = place.decode(&value)?;
    ensure!(
        !recording.parent().name().is_empty(),
        place.at("observed.parent").error("must be an object's JSON, as text")
    );
    Ok((recording, place))
}

fn recorded_program(recording: &Recording, place: &Place) -> Result<Program> {
    let (origin, place) = (&recording.plugin, place.at("component"));
    let advice = format!("give {} {} ({}) with --plugin", origin.name, origin.version, origin.digest);
    let packed = recording.component.as_ref().with_context(|| place.error(format!("is not included: {advice}")))?;
    let bytes = packing::from_recording(packed).filter(|bytes| sha256(bytes) == origin.digest);
    let bytes = bytes.with_context(|| place.error(format!("is damaged: {advice}")))?;
    load::sandbox()?.load(&bytes, limits(recording)).map_err(|error| place.error(error))
}

/// The host's, as far as a file may be trusted with this machine.
fn limits(recording: &Recording) -> Limits {
    let time = Duration::from_millis(recording.plugin.time_limit.clamp(10, 60_000));
    Limits { memory: recording.plugin.memory_limit.clamp(1 << 20, 1 << 30), time, ..Limits::default() }
}
