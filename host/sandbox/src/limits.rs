//! What one call may use, and the meters for its memory and time.

use std::fmt;
use std::time::Duration;

use pintle_plan::call::FaultKind;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Error, ResourceLimiter, Result};

use crate::error::one_line;
use crate::fault::stop;

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in all of an instance's memories and tables.
    pub memory: usize,
    /// Processor time, from instantiation on.
    pub time: Duration,
    /// Bytes in an answer, or in the arguments of one import.
    pub output: usize,
    /// Bytes logged in one call.
    pub log: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 128 * MIB, time: Duration::from_secs(1), output: 16 * MIB, log: 256 * KIB }
    }
}

/// A number of bytes. It is rounded up, so that what passed a limit never reads as equal to it.
pub(crate) struct Size(pub usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(MIB, "MiB"), (KIB, "KiB")].into_iter().find(|(unit, _)| self.0 >= *unit) {
            Some((unit, name)) => write!(f, "{} {name}", (self.0 as f64 * 10.0 / unit as f64).ceil() / 10.0),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// Stops a guest at the growth that passes its limit. A guest that was merely refused would trap
/// a moment later, for no reason that it could name.
pub(crate) struct MemoryMeter {
    used: usize,
    limit: usize,
}

impl MemoryMeter {
    pub fn new(limit: usize) -> Self {
        Self { used: 0, limit }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    fn grow(&mut self, bytes: usize) -> Result<bool> {
        let wanted = self.used.saturating_add(bytes);
        if wanted > self.limit {
            let (wanted, limit) = (Size(wanted), Size(self.limit));
            return Err(stop(
                FaultKind::OutOfMemory,
                format!(
                    "the plugin asked for {wanted} of memory, past its limit of {limit}: make it hold less at once"
                ),
            ));
        }
        self.used = wanted;
        Ok(true)
    }

    fn cannot_grow(&self, error: &Error) -> Error {
        let message = format!("the plugin's memory could not grow to {}: {}", Size(self.used), one_line(error));
        stop(FaultKind::OutOfMemory, message)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(self.cannot_grow(&error))
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(self.cannot_grow(&error))
    }
}

/// Counts the calling thread's processor time, so that a busy machine fails no plugin.
pub(crate) struct TimeMeter {
    start: Duration,
    slept: Duration,
    limit: Duration,
}

impl TimeMeter {
    pub fn start(limit: Duration) -> Self {
        Self { start: thread_time(), slept: Duration::ZERO, limit }
    }

    pub fn slept(&self) -> Duration {
        self.slept
    }

    /// Charges for a sleep, without waiting.
    pub fn sleep(&mut self, duration: Duration) -> Result<()> {
        self.slept = self.slept.saturating_add(duration);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if thread_time().saturating_sub(self.start).saturating_add(self.slept) <= self.limit {
            return Ok(());
        }
        let advice =
            if self.slept.is_zero() { "look for an endless loop" } else { "ask to be woken instead of sleeping" };
        Err(stop(FaultKind::Timeout, format!("the plugin was stopped at its time limit of {:?}: {advice}", self.limit)))
    }
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_just_past_a_limit_reads_as_larger() {
        let sizes = [12, 256 * KIB, 128 * MIB, 128 * MIB + 1].map(|bytes| Size(bytes).to_string());
        assert_eq!(sizes, ["12 bytes", "256 KiB", "128 MiB", "128.1 MiB"]);
    }
}
