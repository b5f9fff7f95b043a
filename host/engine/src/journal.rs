//! What a plugin has logged lately, and its last calls that failed.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_plan::Key;
use pintle_plan::contract::{LogLevel, Millis};
use pintle_plan::recording::Recording;
use pintle_plan::text::printable;
use serde::{Deserialize, Serialize};

use crate::clock;

const LOG_BYTES: usize = 256 << 10;
/// What a line costs beyond its text.
const LINE_COST: usize = 128;
const FAILURES: usize = 10;
const FAILURE_BYTES: usize = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    /// Rises from line to line.
    pub number: u64,
    pub time: Millis,
    pub level: LogLevel,
    /// The parent, or the object under review.
    pub about: Arc<Key>,
    pub text: String,
}

struct Failure {
    parent: Arc<Key>,
    occasion: u64,
    recording: Recording,
}

pub struct Journal {
    plugin: Arc<str>,
    /// A tenant must not be able to drown the host's own log.
    is_tenants: bool,
    /// With their cost.
    lines: Mutex<(VecDeque<Line>, usize)>,
    failures: Mutex<VecDeque<Failure>>,
}

impl Journal {
    pub fn new(plugin: &Arc<str>, is_tenants: bool) -> Self {
        Self { plugin: plugin.clone(), is_tenants, lines: Mutex::default(), failures: Mutex::default() }
    }

    /// Also passes the line on to the host's log.
    pub fn log(&self, level: LogLevel, about: &Arc<Key>, text: &str) {
        const TARGET: &str = "pintle_plugin";
        self.note(level, about, text);
        let (plugin, parent) = (&*self.plugin, || printable(&about.to_string(), 512));
        match if self.is_tenants { LogLevel::Debug } else { level } {
            LogLevel::Debug => tracing::debug!(target: TARGET, plugin, parent = parent(), "{text}"),
            LogLevel::Info => tracing::info!(target: TARGET, plugin, parent = parent(), "{text}"),
            LogLevel::Warn => tracing::warn!(target: TARGET, plugin, parent = parent(), "{text}"),
            LogLevel::Error => tracing::error!(target: TARGET, plugin, parent = parent(), "{text}"),
        }
    }

    pub fn note(&self, level: LogLevel, about: &Arc<Key>, text: &str) {
        let ((lines, bytes), time) = (&mut *self.lines.lock(), clock::now());
        // Starting from the time, a restarted host goes on where a reader has stopped.
        let number = lines.back().map_or(time * 1000, |last| last.number + 1);
        lines.push_back(Line { number, time, level, about: about.clone(), text: text.to_owned() });
        *bytes += text.len() + LINE_COST;
        while *bytes > LOG_BYTES
            && let Some(oldest) = lines.pop_front()
        {
            *bytes -= oldest.text.len() + LINE_COST;
        }
    }

    pub fn lines(&self, after: u64, about: Option<&Key>) -> Vec<Line> {
        let is_wanted = |line: &&Line| line.number > after && about.is_none_or(|about| *about == *line.about);
        self.lines.lock().0.iter().filter(is_wanted).cloned().collect()
    }

    /// `record` is not called for a repeat. No Secret value is kept.
    pub fn keep(&self, parent: &Arc<Key>, occasion: u64, digest: &str, record: impl FnOnce() -> Option<Recording>) {
        let is_it = |kept: &Failure| {
            kept.parent == *parent && kept.occasion == occasion && kept.recording.plugin.digest == digest
        };
        if self.failures.lock().iter().any(is_it) {
            return;
        }
        let Some(mut recording) = record().filter(|recording| recording.size() <= FAILURE_BYTES) else { return };
        recording.leave_out_secrets();
        let mut failures = self.failures.lock();
        failures.push_back(Failure { parent: parent.clone(), occasion, recording });
        while failures.len() > FAILURES || failures.iter().map(|it| it.recording.size()).sum::<usize>() > FAILURE_BYTES
        {
            failures.pop_front();
        }
    }

    /// The latest is number 1.
    pub fn failure(&self, parent: &Key, number: usize) -> Option<Recording> {
        let failures = self.failures.lock();
        let kept = failures.iter().rev().filter(|kept| *kept.parent == *parent).nth(number.checked_sub(1)?)?;
        Some(kept.recording.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_pushes_out_the_oldest_lines() {
        let (journal, about) = (Journal::new(&"a".into(), true), Arc::new(Key::new("", "Pod", "a", "b")));
        (0..5000).for_each(|count| journal.note(LogLevel::Info, &about, &format!("{count:0128}")));
        let lines = journal.lines(0, None);
        assert_eq!((lines.len(), lines[0].text.parse()), (1024, Ok(5000 - 1024)));
        assert_eq!(journal.lines(lines[1021].number, Some(&about)).len(), 2);
        assert!(journal.lines(0, Some(&Key::new("", "Pod", "a", "c"))).is_empty());
    }
}
