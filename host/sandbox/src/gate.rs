//! Admits as many calls as the pool has room for, and ticks their clock while any runs.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

/// How often a running guest stops to look at its time.
const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Gate {
    capacity: usize,
    /// Held by the caller that is next, so that one that needs several slots is not overtaken.
    turn: Mutex<()>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    usage: Mutex<Usage>,
    slot_freed: Condvar,
    ticker_needed: Condvar,
}

#[derive(Default)]
struct Usage {
    taken: usize,
    closed: bool,
}

pub(crate) struct Permit<'a> {
    shared: &'a Shared,
    slots: usize,
}

impl Gate {
    pub fn new(capacity: usize, tick: impl Fn() + Send + 'static) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let ticker = shared.clone();
        thread::Builder::new().name("sandbox-ticker".into()).spawn(move || {
            while ticker.wait_for_a_call() {
                thread::sleep(TICK);
                tick();
            }
        })?;
        Ok(Self { capacity, turn: Mutex::new(()), shared })
    }

    /// Waits for room. A caller that needs more slots than there are runs alone.
    pub fn enter(&self, slots: usize) -> Permit<'_> {
        let slots = slots.clamp(1, self.capacity);
        let _turn = self.turn.lock();
        let mut usage = self.shared.usage.lock();
        self.shared.slot_freed.wait_while(&mut usage, |usage| usage.taken + slots > self.capacity);
        usage.taken += slots;
        drop(usage);
        self.shared.ticker_needed.notify_one();
        Permit { shared: &self.shared, slots }
    }
}

impl Shared {
    /// Returns false once the gate is gone.
    fn wait_for_a_call(&self) -> bool {
        let mut usage = self.usage.lock();
        if usage.taken == 0 && !usage.closed {
            // One wait and no loop: a tick for a call that is over already spares the calls of
            // the next milliseconds from waking this thread.
            self.ticker_needed.wait(&mut usage);
        }
        !usage.closed
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.shared.usage.lock().taken -= self.slots;
        self.shared.slot_freed.notify_one();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.shared.usage.lock().closed = true;
        self.shared.ticker_needed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn the_ticker_runs_only_during_calls_and_ends_with_the_gate() {
        let (sender, ticks) = mpsc::channel();
        let gate = Gate::new(1, move || sender.send(()).unwrap()).unwrap();
        assert!(ticks.recv_timeout(TICK * 10).is_err());
        let permit = gate.enter(1);
        assert_eq!(ticks.iter().take(3).count(), 3);
        drop(permit);
        ticks.try_iter().for_each(drop);
        thread::sleep(TICK * 10);
        drop(gate);
        assert!(ticks.iter().count() <= 1);
    }
}
