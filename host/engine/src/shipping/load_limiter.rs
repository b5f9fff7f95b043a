//! Lets plugins load one after another. All at once, each would take a connection, a thread and their buffers.

use std::time::Duration;

use tokio::sync::Semaphore;

const AT_ONCE: usize = 2;
/// A slow registry or compilation holds up the others no longer than this.
const LONGEST_TURN: Duration = Duration::from_millis(250);

pub struct LoadLimiter(Semaphore);

impl Default for LoadLimiter {
    fn default() -> Self {
        Self(Semaphore::new(AT_ONCE))
    }
}

impl LoadLimiter {
    pub async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let (turn, mut work) = (self.0.acquire().await, Box::pin(work));
        if let Ok(done) = tokio::time::timeout(LONGEST_TURN, &mut work).await {
            return done;
        }
        drop(turn);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_waits_for_its_turn_but_not_for_slow_work_to_end() {
        let (turns, start) = (LoadLimiter::default(), Instant::now());
        let began = [100, 60_000, 60_000, 100].map(|length| {
            turns.take(async move {
                let began = start.elapsed().as_millis();
                sleep(Duration::from_millis(length)).await;
                began
            })
        });
        assert_eq!(join_all(began).await, [0, 0, 100, 250]);
    }
}
