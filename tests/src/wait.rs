//! Waits for something to happen, or shows that nothing does.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::{Instant, sleep};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const STAY: Duration = Duration::from_secs(3);
const FIRST_INTERVAL: Duration = Duration::from_millis(20);
const LAST_INTERVAL: Duration = Duration::from_millis(250);

/// Polls until `probe` succeeds. Its error is what it saw instead.
pub async fn eventually<T>(what: impl Display, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut interval = FIRST_INTERVAL;
    loop {
        match probe().await {
            Ok(found) => return found,
            Err(seen) => assert!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}, and last saw:\n{seen}"),
        }
        sleep(interval).await;
        interval = LAST_INTERVAL.min(interval * 2);
    }
}

/// Checks that `probe` keeps succeeding for as long as three short resyncs take.
pub async fn stays(what: impl Display, probe: impl AsyncFnMut() -> Result<(), String>) {
    stays_for(STAY, what, probe).await;
}

pub async fn stays_for(period: Duration, what: impl Display, mut probe: impl AsyncFnMut() -> Result<(), String>) {
    let end = Instant::now() + period;
    loop {
        let is_last = Instant::now() >= end;
        if let Err(seen) = probe().await {
            panic!("expected {what} for {period:?}, but saw:\n{seen}");
        }
        if is_last {
            return;
        }
        sleep(LAST_INTERVAL).await;
    }
}

/// Makes a probe's result from a verdict and what it was based on.
pub fn ensure(holds: bool, seen: impl Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{seen:#}")) }
}

/// Checks that a text, or a JSON value as text, has each of `parts`.
#[track_caller]
pub fn assert_contains(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
