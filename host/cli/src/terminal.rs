//! Prints results and errors, also when nobody reads them any more.

use std::io::{self, Write as _};
use std::process::ExitCode;

use anyhow::{Context, Result};
use pintle_plan::text::printable;

const LINE_LIMIT: usize = 4096;

/// Writes a result to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error.
pub fn note(line: &str) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{}", printable(line, LINE_LIMIT));
}

/// Reports an error and its causes as one line, never with a backtrace.
pub fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
