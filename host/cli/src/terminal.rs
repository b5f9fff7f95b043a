//! Prints results and errors, also when nobody reads them any more.

use std::env;
use std::io::{self, IsTerminal, Write as _};
use std::process::ExitCode;

use anyhow::{Context, Result};
use pintle_plan::text::printable;

const LINE_LIMIT: usize = 4096;

/// Whether text for this stream may be coloured. `NO_COLOR` forbids it, and `CLICOLOR_FORCE` allows it in a pipe.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || (stream.is_terminal() && !is_dumb))
}

/// Writes a result to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    print_while_read(text).map(drop)
}

/// Returns whether the reader is still there.
pub fn print_while_read(text: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Writes one line to standard error.
pub fn note(line: &str) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{}", printable(line, LINE_LIMIT));
}

/// An ending that has been reported, and only lacks its exit code.
#[derive(Debug)]
struct Exit(u8);

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit code {}", self.0)
    }
}

/// For a command that compares: it exits with 0 if all is the same, 1 if not, and 2 on an error.
pub fn verdict(is_same: Result<bool>) -> Result<()> {
    match is_same {
        Ok(true) => Ok(()),
        Ok(false) => Err(anyhow::Error::msg(Exit(1))),
        Err(error) => {
            note(&format!("error: {error:#}"));
            Err(anyhow::Error::msg(Exit(2)))
        }
    }
}

/// Reports an error and its causes as one line, never with a backtrace.
pub fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if let Some(&Exit(code)) = error.downcast_ref() => ExitCode::from(code),
        Err(error) => {
            note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
