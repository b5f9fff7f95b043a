//! What is counted for one plugin as it happens. Its series go when it does.

use parking_lot::Mutex;
use pintle_plan::Object;
use pintle_plan::report::Standing;
use pintle_plan::request::{Operation, Refusal};
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts};

const SECONDS: [f64; 12] = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];
const VERBS: [&str; 5] = ["apply", "patch", "status", "event", "delete"];

pub struct Meters {
    passes: IntCounter,
    errors: IntCounter,
    pub calls: Histogram,
    pub waits: Histogram,
    writes: IntCounterVec,
    refusals: IntCounterVec,
    pub reviews: IntCounterVec,
    /// Where its resource stands and why, if this host leads.
    pub verdict: Mutex<Option<(Standing, &'static str)>>,
}

impl Meters {
    pub fn new(plugin: &str) -> Self {
        Self::named(plugin).expect("the names are fixed, and any text is a label's value")
    }

    fn named(plugin: &str) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).const_label("plugin", plugin);
        let timer = |name, help| Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(SECONDS.into()));
        // A series that is there from the start has a rate from its first event on.
        let counters = |name, help, label, values: &[&str]| {
            let counters = IntCounterVec::new(opts(name, help), &[label])?;
            values
                .iter()
                .try_for_each(|value| counters.get_metric_with_label_values(&[value]).map(drop))
                .map(|()| counters)
        };
        Ok(Self {
            passes: IntCounter::with_opts(opts("pintle_passes_total", "Passes over a parent."))?,
            errors: IntCounter::with_opts(opts(
                "pintle_pass_errors_total",
                "Passes in which the plugin failed or its answer was refused.",
            ))?,
            calls: timer("pintle_call_duration_seconds", "How long one call of the plugin took.")?,
            waits: timer("pintle_queue_wait_seconds", "How long a parent waited for a worker.")?,
            writes: counters("pintle_writes_total", "Writes that passes have sent.", "verb", &VERBS)?,
            refusals: counters(
                "pintle_write_errors_total",
                "Writes that failed, other than for a conflict.",
                "verb",
                &VERBS,
            )?,
            reviews: counters(
                "pintle_reviews_total",
                "Writes that the policy has reviewed.",
                "result",
                &["allowed", "violation", "failed"],
            )?,
            verdict: Mutex::default(),
        })
    }

    pub fn count_pass(&self, has_failed: bool) {
        self.passes.inc();
        self.errors.inc_by(has_failed.into());
    }

    pub fn count_write(&self, operation: &Operation, outcome: &Result<Option<Object>, Refusal>) {
        let verb = match operation {
            _ if outcome.as_ref().is_err_and(Refusal::is_lease_lost) => return,
            Operation::Apply { status: true, .. } | Operation::Merge { status: true, .. } => "status",
            Operation::Apply { .. } => "apply",
            Operation::Merge { .. } => "patch",
            Operation::Create { dry_run: true, .. } => return,
            Operation::Create { .. } => "event",
            Operation::Delete { .. } => "delete",
        };
        self.writes.with_label_values(&[verb]).inc();
        if outcome.as_ref().is_err_and(|refusal| refusal.code != 409) {
            self.refusals.with_label_values(&[verb]).inc();
        }
    }

    pub(super) fn collect(&self) -> Vec<MetricFamily> {
        let Self { passes, errors, calls, waits, writes, refusals, reviews, verdict: _ } = self;
        let all: [&dyn Collector; _] = [passes, errors, calls, waits, writes, refusals, reviews];
        all.iter().flat_map(|meter| meter.collect()).collect()
    }
}
