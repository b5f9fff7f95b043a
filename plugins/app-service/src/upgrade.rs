//! The phases of an upgrade, its deadline and its log. The stored status is all of its memory.

use std::time::Duration;

use pintle_sdk::ObservedChild;
use pintle_sdk::prelude::*;

use crate::spec::App;
use crate::status::{Entry, Phase, Status, Step};

const LOG_LENGTH: usize = 20;

/// Where the children stand against the present spec.
pub enum Outcome {
    /// The required ones are written, and the workload is rolled out.
    Done,
    /// What is awaited.
    Pending(String),
    Failed(Error),
}

pub struct Upgrade<'a> {
    app: &'a App,
    status: Status,
    /// What this call adds to the log.
    news: Vec<Entry>,
    is_new: bool,
}

impl<'a> Upgrade<'a> {
    /// The stored upgrade, unless a new generation or a recovery starts another.
    pub fn resume(app: &'a App, outcome: &Outcome) -> Result<Self> {
        let status: Status = app.status()?;
        // Unlike `observedGeneration`, the log does not move when a call fails.
        let is_new_generation = status.log.last().is_none_or(|entry| entry.generation != app.generation());
        let has_recovered = status.phase == Phase::Failed && !matches!(outcome, Outcome::Failed(_));
        let mut upgrade = Self { app, status, news: Vec::new(), is_new: is_new_generation || has_recovered };
        if is_new_generation {
            upgrade.status.warned.clear();
        }
        if upgrade.is_new {
            let timeout = timeout_seconds(app);
            (upgrade.status.started_at, upgrade.status.timeout_seconds) = (app.now(), timeout);
            upgrade.enter(Phase::Upgrading, Step::Starting, format!("upgrading, with {timeout} s to roll out"));
        }
        Ok(upgrade)
    }

    /// The log is too short to tell which objects have had their warning.
    pub fn warn(&mut self, refused: &[&ObservedChild]) {
        for child in refused {
            let name = child.target.to_string();
            if !self.status.warned.contains(&name) {
                self.status.warned.push(name);
                self.log(Step::Warning, child.to_string());
            }
        }
    }

    pub fn advance(&mut self, outcome: &Outcome, ready_replicas: i64) {
        let earlier = std::mem::replace(&mut self.status.ready_replicas, ready_replicas);
        if let Outcome::Failed(error) = outcome {
            return self.fail(error.message());
        }
        if self.status.phase == Phase::Succeeded {
            return;
        }
        // A rolling update has more Pods than it wants for a while.
        let wanted = i64::from(self.app.replicas);
        let (ready, is_done) = (ready_replicas.min(wanted), matches!(outcome, Outcome::Done));
        if ready != earlier.min(wanted) || (self.is_new && !is_done) {
            self.log(Step::Progress, format!("ready {ready}/{wanted}"));
        }
        if is_done {
            self.enter(Phase::Succeeded, Step::Success, "rolled out".into());
        } else if self.status.phase == Phase::Upgrading && self.app.now() >= self.deadline() {
            let message = format!("not rolled out within {} s, and not rolled back", self.status.timeout_seconds);
            self.enter(Phase::TimedOut, Step::Timeout, message);
        }
    }

    /// Sets the status, the events and `Ready`.
    pub fn report(mut self, outcome: &Outcome, out: &mut Desired) {
        out.condition(match (outcome, self.status.phase) {
            (Outcome::Done, _) => Condition::new("Ready", true, "Succeeded", ""),
            (Outcome::Failed(error), _) => Condition::new("Ready", false, error.reason(), error),
            (Outcome::Pending(what), Phase::Succeeded) => Condition::new("Ready", false, "Unavailable", what),
            (Outcome::Pending(what), phase) => Condition::new("Ready", false, &format!("{phase:?}"), what),
        });
        if self.status.phase == Phase::Upgrading {
            out.wake_at(self.deadline());
        }
        // An answer may have only so many events, and only warnings come in numbers.
        let announced = self.news.iter().enumerate().filter(|(at, it)| *at < LOG_LENGTH || it.step != Step::Warning);
        announced.filter_map(|(_, entry)| entry.event()).for_each(|event| out.event(event));

        let log = &mut self.status.log;
        log.append(&mut self.news);
        log.drain(..log.len().saturating_sub(LOG_LENGTH));
        out.status(self.status);
    }

    fn fail(&mut self, cause: &str) {
        let last = self.status.log.iter().rfind(|entry| entry.step == Step::Failure);
        if self.status.phase != Phase::Failed || last.is_none_or(|entry| entry.message != cause) {
            self.enter(Phase::Failed, Step::Failure, cause.into());
        }
    }

    fn deadline(&self) -> Timestamp {
        self.status.started_at + Duration::from_secs(self.status.timeout_seconds.unsigned_abs())
    }

    fn enter(&mut self, phase: Phase, step: Step, message: String) {
        self.status.phase = phase;
        self.log(step, message);
    }

    fn log(&mut self, step: Step, message: String) {
        self.news.push(Entry { time: self.app.now(), generation: self.app.generation(), step, message });
    }
}

fn timeout_seconds(app: &App) -> i64 {
    let base = i64::from(app.config().base_timeout_seconds);
    let delay = app.containers().first().and_then(|first| first["readinessProbe"]["initialDelaySeconds"].as_i64());
    base.saturating_add(delay.unwrap_or_default()).saturating_mul(2 * i64::from(app.replicas)).max(base)
}
