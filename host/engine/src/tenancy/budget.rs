//! An allowance that is spent first, and paid off with time.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub struct Budget {
    per_second: f64,
    /// What may be owed without waiting.
    burst: f64,
    paid_off_at: Mutex<Instant>,
}

impl Budget {
    pub fn new(per_second: f64, burst: f64) -> Self {
        Self { per_second, burst, paid_off_at: Mutex::new(Instant::now()) }
    }

    pub fn spend(&self, amount: f64) {
        let mut paid_off_at = self.paid_off_at.lock();
        *paid_off_at = (*paid_off_at).max(Instant::now()) + self.time_for(amount);
    }

    pub fn owed(&self) -> f64 {
        self.paid_off_at.lock().saturating_duration_since(Instant::now()).as_secs_f64() * self.per_second
    }

    /// Until what has been spent so far is within the burst.
    pub fn wait(&self) -> impl Future<Output = ()> + use<> {
        let pause = self.time_for(self.owed() - self.burst);
        async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
    }

    fn time_for(&self, amount: f64) -> Duration {
        Duration::try_from_secs_f64(amount / self.per_second).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_the_rest_goes_at_the_rate_however_long_the_rest_before() {
        let budget = Budget::new(4.0, 8.0);
        tokio::time::advance(Duration::from_secs(3600)).await;
        let (start, mut times) = (Instant::now(), Vec::new());
        for _ in 0..12 {
            budget.spend(1.0);
            budget.wait().await;
            times.push(start.elapsed().as_millis());
        }
        assert_eq!(times[7..], [0, 250, 500, 750, 1000]);
    }
}
