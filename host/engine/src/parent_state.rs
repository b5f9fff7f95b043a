//! What the host keeps about one parent from one pass to the next.

use std::sync::{Arc, Weak};

use pintle_cluster::Tracker;
use pintle_plan::Memory;
use pintle_plan::contract::LogLevel;
use pintle_plan::report::{Report, Standing};

use crate::health::Health;
use crate::journal::Journal;
use crate::packed_report::PackedReport;
use crate::served::Job;
use crate::version::Version;

pub struct ParentState {
    pub tracker: Arc<Tracker>,
    /// The pass has it while it runs.
    pub memory: Memory,
    /// The version of the last pass.
    version: Weak<Version>,
    /// The policies of the last pass.
    policies: u64,
    /// The UID with which the parent was seen in an orphaning deletion.
    pub orphaning: Option<Box<str>>,
    pub finding: Option<PackedReport>,
    pub health: Option<Health>,
}

impl ParentState {
    pub fn new(tracker: Tracker) -> Self {
        let (memory, version, policies, orphaning, finding, health) = Default::default();
        Self { tracker: Arc::new(tracker), memory, version, policies, orphaning, finding, health }
    }

    pub fn begin(&mut self, version: &Arc<Version>, policies: u64) -> (Arc<Tracker>, Memory) {
        let mut memory = std::mem::take(&mut self.memory);
        let version = Arc::downgrade(version);
        if !self.version.ptr_eq(&version) || self.policies != policies {
            (self.version, self.policies) = (version, policies);
            memory.forgive();
        }
        if let Some(uid) = &self.orphaning {
            memory.note_orphaning(uid);
        }
        (self.tracker.clone(), memory)
    }

    /// Logs a parent only when its standing changes.
    pub fn end(&mut self, job: &Job, memory: Memory, report: Option<Report>, journal: &Journal) {
        self.memory = memory;
        let Some(report) = report else { return };
        let Report { plugin, standing, reason, message, .. } = &report;
        let earlier = self.finding.as_ref().map(|earlier| (earlier.standing, &*earlier.reason));
        // A restart finds most parents ready, which is no news.
        if earlier.map_or(*standing != Standing::Ready, |earlier| earlier != (*standing, reason.as_str())) {
            if report.failed || *standing == Standing::Stalled {
                journal.note(LogLevel::Warn, &job.parent, &format!("{reason}: {message}"));
                tracing::warn!(plugin, parent = job.title(), reason, "{message}");
            } else {
                tracing::info!(plugin, parent = job.title(), reason, "{message}");
            }
        }
        self.finding = Some(PackedReport::new(&report));
    }
}
