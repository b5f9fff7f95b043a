//! Delays between attempts, which grow and are spread so that clients do not return in step.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
pub const LONGEST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// The next delay. It is never shorter than what the server asked for.
    pub fn next(&mut self, retry_after: Option<Duration>) -> Duration {
        let ceiling = FIRST.saturating_mul(2_u32.saturating_pow(self.failures)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(rand::random_range(0.6..=1.0)).max(retry_after.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_a_ceiling() {
        let mut backoff = Backoff::default();
        let delays: Vec<_> = (0..100).map(|_| backoff.next(None)).collect();
        assert!(delays[0] <= FIRST);
        assert!(delays[7..].iter().all(|delay| (LONGEST / 2..=LONGEST).contains(delay)));
    }

    #[test]
    fn the_server_may_ask_for_more_than_the_ceiling() {
        assert_eq!(Backoff::default().next(Some(LONGEST * 2)), LONGEST * 2);
    }
}
