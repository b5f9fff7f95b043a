//! Prints results and errors, also when nobody reads them any more.

use std::io::{self, Write as _};
use std::process::ExitCode;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use pintle_plan::text::printable;

const LINE_LIMIT: usize = 4096;

/// Whether text for this stream may be coloured. `NO_COLOR` forbids it, and `CLICOLOR_FORCE` allows it in a pipe.
pub fn has_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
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

/// 0 for yes, 1 for no, and 2 for an error, which is reported with its causes as one line.
pub fn exit_code(answer: Result<bool>) -> ExitCode {
    match answer {
        Ok(is_yes) => u8::from(!is_yes).into(),
        Err(error) => {
            note(&format!("error: {error:#}"));
            2.into()
        }
    }
}
