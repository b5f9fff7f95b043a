//! `pintle test`: runs a plugin's cases through the pass, on a cluster in memory.

mod expect;
mod file;
mod name;
mod play;
mod referee;
mod request;
mod scene;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use pintle_sandbox::Program;

use self::file::Case;
use crate::input::{self, Revision};
use crate::load;
use crate::sheet::{Sheet, Tone};

/// Run a plugin's cases, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
The cases are DIR/tests/*.yaml. It exits with 0 if all pass, 1 if one fails, and 2 if they cannot be run.

Examples:
  pintle test
  pintle test plugins/site --filter rollout
  pintle test --update")]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Run only the cases whose file or name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Rewrite the expectations that differ, and fill in those that are missing
    #[arg(long)]
    update: bool,
    /// Test this component, and build nothing
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    updated: usize,
    failed: usize,
}

/// Returns whether no case has failed.
pub fn run(args: &Args) -> Result<bool> {
    let folder = args.dir.join("tests");
    let folder = folder.strip_prefix(".").unwrap_or(&folder);
    let mut files = Vec::new();
    for file in case_files(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        files.push((file::read(&file)?, file));
    }
    let is_empty = |files: &[(Vec<Case>, PathBuf)]| files.iter().all(|(cases, _)| cases.is_empty());
    ensure!(!is_empty(&files), "there is no case: write one in {}", folder.join("NAME.yaml").display());
    if let Some(filter) = &args.filter {
        for (cases, file) in &mut files {
            let file = file.file_name().unwrap_or_default().to_string_lossy();
            cases.retain(|case| file.contains(filter) || case.name.contains(filter));
        }
        ensure!(!is_empty(&files), "no case has `{filter}` in its name or its file's");
    }
    let program = load::program(args.plugin.as_ref().unwrap_or(&args.dir))?;
    let mut tally = Tally::default();
    for (cases, file) in &files {
        run_file(file, cases, &program, args.update, &mut tally)?;
    }
    let Tally { passed, updated, failed } = tally;
    let updated = if args.update { format!(", {updated} updated") } else { String::new() };
    let mut sheet = Sheet::default();
    sheet.push(Tone::Title, format!("{passed} passed{updated}, {failed} failed"));
    sheet.print().map(|()| failed == 0)
}

/// Fills in the expectations of the cases in one file. Returns whether all of them could be played.
pub fn update(file: &Path, program: &Program) -> Result<bool> {
    let mut tally = Tally::default();
    run_file(file, &file::read(file)?, program, true, &mut tally).map(|()| tally.failed == 0)
}

fn case_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    // Editors keep their locks and copies in hidden files.
    let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_yaml = |file: &Path| {
        file.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
    };
    files.retain(|file| is_yaml(file) && !is_hidden(file) && !file.is_dir());
    files.sort();
    Ok(files)
}

fn run_file(file: &Path, cases: &[Case], program: &Program, update: bool, tally: &mut Tally) -> Result<()> {
    let (mut revisions, mut sheet) = (Vec::new(), Sheet::default());
    for case in cases {
        let played = play::play(case, program);
        let title = |verdict: &str| format!("{verdict:8}{} {}", case.place, case.name).trim_end().to_owned();
        if played.fault.is_none() && played.corrected == case.document {
            tally.passed += 1;
            sheet.push(Tone::Good, title("ok"));
        } else if played.fault.is_none() && update {
            tally.updated += 1;
            sheet.push(Tone::Notable, title("updated"));
            revisions.push(Revision { place: case.place.clone(), value: played.corrected });
        } else {
            tally.failed += 1;
            sheet.push(Tone::Bad, title("FAILED"));
            sheet.append(played.mismatches);
            played.fault.iter().for_each(|fault| sheet.push(Tone::Plain, format!("    {fault:#}")));
            played.log.iter().for_each(|line| sheet.push(Tone::Plain, format!("    plugin: {line}")));
        }
    }
    input::rewrite(file, &revisions, "steps")?;
    sheet.print()
}
