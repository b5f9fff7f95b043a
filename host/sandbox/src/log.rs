//! One call's log: counted against its limit, and fed by `log.write`, stdout and stderr.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_plan::call::{FaultKind, Imports};
use pintle_plan::contract::LogLevel;
use pintle_plan::text::printable;
use wasmtime::Result;

use crate::fault::stop;
use crate::limits::Size;

/// What a line costs beyond its text, so that empty lines cannot flood the host's log.
const LINE_COST: usize = 32;
const LAST_ERROR_LIMIT: usize = 1024;
/// Python and JavaScript print an exception, and then a few lines about aborting.
const LAST_STDERR_LINES: usize = 5;
/// The runtimes of both end with this advice, which a plugin's user cannot follow.
const BACKTRACE_ADVICE: &str = "note: run with `RUST_BACKTRACE=1`";

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

pub(crate) struct Log {
    sink: Arc<dyn Imports>,
    limit: usize,
    written: Mutex<Written>,
}

#[derive(Default)]
struct Written {
    bytes: usize,
    /// The last error in the log, or the last lines on stderr.
    last_error: Vec<String>,
    /// For each stream, a line whose end has not come yet.
    unfinished: [Vec<u8>; 2],
}

impl Log {
    pub fn new(sink: Arc<dyn Imports>, limit: usize) -> Self {
        Self { sink, limit, written: Mutex::default() }
    }

    pub fn write(&self, level: LogLevel, message: &str) -> Result<()> {
        let written = &mut self.written.lock();
        self.charge(written, message.len() + LINE_COST)?;
        if level == LogLevel::Error {
            written.last_error = vec![printable(message, LAST_ERROR_LIMIT)];
        }
        self.sink.log(level, message);
        Ok(())
    }

    pub fn write_stream(&self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let written = &mut self.written.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = piece.ends_with(b"\n");
            self.charge(written, piece.len() + if ends_line { LINE_COST } else { 0 })?;
            written.unfinished[stream as usize].extend_from_slice(piece);
            if ends_line {
                self.end_line(written, stream);
            }
        }
        Ok(())
    }

    /// Passes on what the streams still hold when the call ends.
    pub fn flush(&self) {
        let written = &mut self.written.lock();
        self.end_line(written, Stream::Stdout);
        self.end_line(written, Stream::Stderr);
    }

    pub fn last_error(&self) -> Option<String> {
        Some(self.written.lock().last_error.join(" | ")).filter(|lines| !lines.is_empty())
    }

    fn charge(&self, written: &mut Written, bytes: usize) -> Result<()> {
        written.bytes = written.bytes.saturating_add(bytes);
        if written.bytes <= self.limit {
            return Ok(());
        }
        let (size, limit) = (Size(written.bytes), Size(self.limit));
        let message = format!("the plugin logged {size} in one call, past its limit of {limit}: make it log less");
        Err(stop(FaultKind::LogTooLarge, message))
    }

    fn end_line(&self, written: &mut Written, stream: Stream) {
        let line = mem::take(&mut written.unfinished[stream as usize]);
        match (stream, String::from_utf8_lossy(&line).trim_end()) {
            (_, "") => {}
            (Stream::Stdout, line) => self.sink.log(LogLevel::Info, line),
            (Stream::Stderr, line) if line.starts_with(BACKTRACE_ADVICE) => {}
            (Stream::Stderr, line) => {
                if written.last_error.len() == LAST_STDERR_LINES {
                    written.last_error.remove(0);
                }
                written.last_error.push(printable(line.trim_start(), LAST_ERROR_LIMIT / LAST_STDERR_LINES));
                self.sink.log(LogLevel::Error, line);
            }
        }
    }
}
