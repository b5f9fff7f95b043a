//! The fault suite: a disturbed host must end each step where an undisturbed one does. See docs/reliability.md.

mod disturbance;
mod memory;
mod rollouts;
mod run;
mod scenario;
mod state;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures::{FutureExt, StreamExt, stream};
use pintle_tests::*;

use self::disturbance::Disturbance;
use self::run::{Reference, Stage};
use self::scenario::Scenario;

/// The disturbed runs of a sample, which the scenarios share.
const SAMPLE: usize = 20;
/// A run mostly waits for back-offs and for the control plane.
const SCENARIOS_AT_ONCE: usize = 4;
/// Each costs a minute of waiting, and more of them seldom say anything new.
const MOST_FAILURES_PER_SCENARIO: usize = 3;

pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_full_run() -> bool {
    let extent = setting("PINTLE_FAULTS");
    assert!(matches!(extent.as_deref(), None | Some("all")), "set PINTLE_FAULTS to `all`, or unset it for a sample");
    extent.is_some()
}

/// Prints past the test runner, which shows the output of failed tests only.
pub fn announce(line: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("faults: {line}\n").as_bytes()).unwrap();
}

type Menu = fn(&Reference) -> Vec<Disturbance>;

/// Which disturbances are tried.
struct Choice {
    seed: u64,
    /// Part of the names of those to try.
    only: Option<String>,
    runs_per_scenario: usize,
}

impl Choice {
    fn from_environment(scenarios: usize) -> Self {
        let seed =
            setting("PINTLE_FAULTS_SEED").map_or(1, |seed| seed.parse().expect("PINTLE_FAULTS_SEED is a number"));
        let only = setting("PINTLE_FAULTS_ONLY");
        let is_sample = !is_full_run() && only.is_none();
        Self { seed, only, runs_per_scenario: if is_sample { SAMPLE.div_ceil(scenarios) } else { usize::MAX } }
    }

    fn shuffled(&self, scenario: &Scenario, mut disturbances: Vec<Disturbance>) -> Vec<Disturbance> {
        disturbances.retain(|it| self.only.as_ref().is_none_or(|only| it.to_string().contains(only)));
        disturbances.sort_by_cached_key(|disturbance| {
            let mut hasher = DefaultHasher::new();
            (self.seed, &scenario.name, disturbance.to_string()).hash(&mut hasher);
            hasher.finish()
        });
        disturbances
    }
}

#[derive(Default)]
struct Tally {
    /// Those in which the disturbance sprang at least once.
    runs: usize,
    idle_runs: usize,
    /// The steps in which it sprang, by the kind of disturbance.
    steps: BTreeMap<&'static str, usize>,
    failures: Vec<String>,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.runs += other.runs;
        self.idle_runs += other.idle_runs;
        self.failures.extend(other.failures);
        for (kind, count) in other.steps {
            *self.steps.entry(kind).or_default() += count;
        }
    }

    fn summary(&self) -> String {
        let (steps, failures) = (self.steps.values().sum::<usize>(), self.failures.len());
        let Self { runs, idle_runs, .. } = self;
        format!("{runs} runs with {steps} disturbed steps passed, {failures} failed, {idle_runs} never sprang")
    }
}

/// A failed run must not end the others.
async fn caught<T>(run: impl Future<Output = T>) -> Result<T, String> {
    let outcome = AssertUnwindSafe(run).catch_unwind().await;
    outcome.map_err(|panic| panic.downcast::<String>().map_or_else(|_| "see above".to_owned(), |message| *message))
}

async fn try_scenario(cluster: &Cluster, scenario: &Scenario, choice: &Choice, menu: Menu) -> Tally {
    let (mut stage, mut tally) = (Stage::new(cluster, scenario).await, Tally::default());
    let fail = |tally: &mut Tally, run: &str, cause: String| {
        let failure = format!("{} failed with \"{run}\": {cause}", scenario.name);
        announce(&failure);
        tally.failures.push(failure);
    };
    let reference = match caught(stage.undisturbed()).await {
        Ok(reference) => reference,
        Err(cause) => {
            fail(&mut tally, "no disturbance", cause);
            return tally;
        }
    };
    for disturbance in choice.shuffled(scenario, menu(&reference)) {
        match caught(stage.disturbed(&reference, &disturbance)).await {
            Ok(0) => tally.idle_runs += 1,
            Ok(steps) => tally.add(Tally { runs: 1, steps: [(disturbance.kind(), steps)].into(), ..Tally::default() }),
            Err(cause) => fail(&mut tally, &disturbance.to_string(), cause),
        }
        if tally.runs == choice.runs_per_scenario || tally.failures.len() == MOST_FAILURES_PER_SCENARIO {
            break;
        }
    }
    let writes: Vec<_> = reference.steps.iter().map(|step| step.writes.len()).collect();
    announce(format!("{}, whose steps write {writes:?} times: {}", scenario.name, tally.summary()));
    tally
}

/// Has a host install every CRD, and the garbage collector learn of them.
async fn install_kinds(cluster: &Cluster, scenarios: &[Scenario]) {
    for scenario in scenarios {
        cluster.host(&scenario.plugin).start().await.stop().await;
    }
    cluster.restart_controller_manager().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_disturbed_host_ends_each_step_where_an_undisturbed_one_does() {
    let scenarios = Scenario::load(setting("PINTLE_FAULTS_SCENARIOS").as_deref());
    try_all(&scenarios, &Choice::from_environment(scenarios.len()), Disturbance::all, SCENARIOS_AT_ONCE).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn so_does_one_whose_api_server_or_etcd_restarts() {
    let chosen = setting("PINTLE_FAULTS_SCENARIOS").or((!is_full_run()).then(|| "site".to_owned()));
    let choice = Choice {
        only: None,
        runs_per_scenario: if is_full_run() { usize::MAX } else { 1 },
        ..Choice::from_environment(1)
    };
    try_all(&Scenario::load(chosen.as_deref()), &choice, Disturbance::restarts, 1).await;
}

async fn try_all(scenarios: &[Scenario], choice: &Choice, menu: Menu, at_once: usize) {
    announce(format!("{} scenario(s), PINTLE_FAULTS_SEED={}", scenarios.len(), choice.seed));
    let (started, cluster) = (Instant::now(), Cluster::dedicated().await);
    install_kinds(&cluster, scenarios).await;

    let tallies = stream::iter(scenarios).map(|scenario| try_scenario(&cluster, scenario, choice, menu));
    let mut total = Tally::default();
    for tally in tallies.buffer_unordered(at_once).collect::<Vec<_>>().await {
        total.add(tally);
    }
    announce(format!("in all, after {} s: {}", started.elapsed().as_secs(), total.summary()));
    announce(format!("disturbed steps by kind: {:?}", total.steps));
    assert!(total.failures.is_empty(), "{}", total.failures.join("\n\n"));
    assert!(total.runs > total.idle_runs, "too few disturbances sprang");
}
