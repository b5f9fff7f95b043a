//! A work queue that is fair, rate-limited, and never hands out an item twice at once.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// One item runs this often in the long run, after a burst of [`BURST`].
const INTERVAL: Duration = Duration::from_millis(200);
const BURST: u32 = 25;
/// Urgent items in a row, after which a routine one gets a turn.
const URGENT_STREAK: u32 = 15;

/// LoadLimiter are taken between owners, and within each owner between its lanes.
pub trait Item: Clone + Ord + Hash {
    fn owner(&self) -> &str;
    fn lane(&self) -> &str;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Start-up, resync and retries.
    Routine,
    /// Something has changed.
    Urgent,
}

pub struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Notify,
    /// How many items of one owner may run at once.
    owner_limit: usize,
}

struct State<T> {
    slots: HashMap<T, Slot>,
    /// By priority. An item that was promoted leaves a stale copy behind, which is skipped.
    ready: [Rotation<Rotation<VecDeque<T>>>; 2],
    timers: BTreeSet<(Instant, T)>,
    running: HashMap<String, usize>,
    urgent_streak: u32,
    is_closed: bool,
}

struct Slot {
    phase: Phase,
    /// When the item's allowance is whole again.
    rested_at: Instant,
    /// When it last became ready.
    due_at: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Timed(Instant, Priority),
    Ready(Priority),
    /// With the priority at which it was added again meanwhile.
    Running(Option<Priority>),
}

impl<T: Item> Queue<T> {
    pub fn new(owner_limit: usize) -> Self {
        let state = State {
            slots: HashMap::new(),
            ready: Default::default(),
            timers: BTreeSet::new(),
            running: HashMap::new(),
            urgent_streak: 0,
            is_closed: false,
        };
        Self { state: Mutex::new(state), changed: Notify::new(), owner_limit }
    }

    /// An item that is running runs once more afterwards.
    pub fn add(&self, item: T, priority: Priority) {
        self.state.lock().schedule(item, Instant::now(), priority);
        self.changed.notify_one();
    }

    /// Ends a run that [`Self::next`] began, and books the next one, if any.
    pub fn finish(&self, item: T, next: Option<(Instant, Priority)>) {
        self.state.lock().finish(item, next);
        self.changed.notify_one();
    }

    /// `None` once the queue is closed, whatever is still in it.
    pub async fn next(&self) -> Option<T> {
        loop {
            let mut changed = std::pin::pin!(self.changed.notified());
            changed.as_mut().enable();
            let first_timer = {
                let mut state = self.state.lock();
                if state.is_closed {
                    return None;
                }
                if let Some(item) = state.take(self.owner_limit) {
                    // There may be more, or a timer that nobody is waiting for now.
                    self.changed.notify_one();
                    return Some(item);
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match first_timer {
                Some(at) => drop(tokio::time::timeout_at(at, changed).await),
                None => changed.await,
            }
        }
    }

    /// How long a running item has waited for a worker.
    pub fn waited(&self, item: &T) -> Duration {
        self.state.lock().slots.get(item).map(|slot| slot.due_at.elapsed()).unwrap_or_default()
    }

    /// How many items of one owner wait for a worker.
    pub fn depth(&self, owner: &str) -> usize {
        let state = self.state.lock();
        let waiting = |priority: Priority| {
            let lanes = state.ready[priority as usize].groups.get(owner).into_iter().flat_map(|it| it.groups.values());
            lanes
                .flatten()
                .filter(|item| state.slots.get(item).is_some_and(|it| it.phase == Phase::Ready(priority)))
                .count()
        };
        waiting(Priority::Routine) + waiting(Priority::Urgent)
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_waiters();
    }
}

impl<T: Item> State<T> {
    /// Of two bookings, the earlier time holds.
    fn schedule(&mut self, item: T, at: Instant, priority: Priority) {
        let now = Instant::now();
        let entry = self.slots.entry(item);
        // Of two equal items only the first is kept, so that all its clones share their memory.
        let item = entry.key().clone();
        let slot = entry.or_insert(Slot { phase: Phase::Timed(at, priority), rested_at: now, due_at: now });
        let allowed = slot.rested_at.checked_sub(INTERVAL * (BURST - 1)).unwrap_or(now);
        let mut at = at.max(allowed);
        let mut priority = priority;
        match slot.phase {
            Phase::Running(again) => return slot.phase = Phase::Running(again.max(Some(priority))),
            Phase::Ready(queued) if queued >= priority => return,
            Phase::Ready(_) => at = now,
            Phase::Timed(booked, earlier) => {
                slot.due_at = booked.min(now);
                self.timers.remove(&(booked, item.clone()));
                if booked <= at {
                    (at, priority) = (booked.max(allowed), priority.max(earlier));
                }
            }
        }
        if at > now {
            slot.phase = Phase::Timed(at, priority);
            self.timers.insert((at, item));
        } else {
            slot.phase = Phase::Ready(priority);
            self.ready[priority as usize].entry(item.owner()).entry(item.lane()).push_back(item);
        }
    }

    fn finish(&mut self, item: T, next: Option<(Instant, Priority)>) {
        if let Some(count) = self.running.get_mut(item.owner()) {
            *count = count.saturating_sub(1);
        }
        let Some(slot) = self.slots.get_mut(&item) else { return };
        let again = match slot.phase {
            Phase::Running(again) => again.map(|priority| (Instant::now(), priority)),
            _ => None,
        };
        match again.or(next) {
            Some((at, priority)) => {
                slot.phase = Phase::Timed(at, priority);
                self.schedule(item, at, priority);
            }
            None => drop(self.slots.remove(&item)),
        }
    }

    fn take(&mut self, owner_limit: usize) -> Option<T> {
        let now = Instant::now();
        while self.timers.first().is_some_and(|(at, _)| *at <= now) {
            let (at, item) = self.timers.pop_first()?;
            self.schedule(item, at, Priority::Routine);
        }
        let mut order = [Priority::Urgent, Priority::Routine];
        if self.urgent_streak >= URGENT_STREAK {
            order.reverse();
        }
        let (item, priority) =
            order.into_iter().find_map(|priority| Some((self.pop(priority, owner_limit)?, priority)))?;
        self.urgent_streak = if priority == Priority::Urgent { self.urgent_streak.saturating_add(1) } else { 0 };
        *self.running.entry(item.owner().to_owned()).or_default() += 1;
        let slot = self.slots.get_mut(&item)?;
        (slot.phase, slot.rested_at) = (Phase::Running(None), slot.rested_at.max(now) + INTERVAL);
        Some(item)
    }

    fn pop(&mut self, priority: Priority, owner_limit: usize) -> Option<T> {
        let is_current = |item: &T| self.slots.get(item).is_some_and(|slot| slot.phase == Phase::Ready(priority));
        self.ready[priority as usize].take_turn(|owner, lanes| {
            if self.running.get(owner).is_some_and(|count| *count >= owner_limit) {
                return None;
            }
            lanes.take_turn(|_, items| std::iter::from_fn(|| items.pop_front()).find(is_current))
        })
    }
}

/// Named groups that take turns. One that runs empty is dropped.
struct Rotation<G> {
    turns: VecDeque<String>,
    groups: HashMap<String, G>,
}

trait Group: Default {
    fn is_empty(&self) -> bool;
}

impl<T> Group for VecDeque<T> {
    fn is_empty(&self) -> bool {
        self.is_empty()
    }
}

impl<G> Group for Rotation<G> {
    fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }
}

impl<G> Default for Rotation<G> {
    fn default() -> Self {
        Self { turns: VecDeque::new(), groups: HashMap::new() }
    }
}

impl<G: Group> Rotation<G> {
    fn entry(&mut self, name: &str) -> &mut G {
        self.groups.entry(name.to_owned()).or_insert_with(|| {
            self.turns.push_back(name.to_owned());
            G::default()
        })
    }

    /// Offers each group its turn until one yields something.
    fn take_turn<T>(&mut self, mut take: impl FnMut(&str, &mut G) -> Option<T>) -> Option<T> {
        (0..self.turns.len()).find_map(|_| {
            let name = self.turns.pop_front()?;
            let group = self.groups.get_mut(&name)?;
            let taken = take(&name, group);
            if group.is_empty() {
                self.groups.remove(&name);
            } else {
                self.turns.push_back(name);
            }
            taken
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::Priority::{Routine, Urgent};
    use super::*;

    /// The first letter is the owner, and the second the lane.
    impl Item for &'static str {
        fn owner(&self) -> &str {
            &self[..1]
        }

        fn lane(&self) -> &str {
            &self[1..2]
        }
    }

    fn queue(owner_limit: usize, items: &[(&'static str, Priority)]) -> Queue<&'static str> {
        let queue = Queue::new(owner_limit);
        items.iter().for_each(|(item, priority)| queue.add(*item, *priority));
        queue
    }

    fn available(queue: &Queue<&'static str>) -> Vec<&'static str> {
        std::iter::from_fn(|| queue.next().now_or_never().flatten()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn owners_take_turns_and_so_do_their_lanes() {
        let items = ["ax1", "ax2", "ax3", "ay1", "bx1", "bx2"].map(|item| (item, Urgent));
        assert_eq!(available(&queue(9, &items)), ["ax1", "bx1", "ay1", "bx2", "ax2", "ax3"]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_goes_ahead_of_routine_work_and_is_not_run_twice() {
        let queue =
            queue(9, &[("ax1", Routine), ("ax2", Routine), ("ax3", Routine), ("ax2", Urgent), ("ax2", Routine)]);
        assert_eq!(available(&queue), ["ax2", "ax1", "ax3"]);
    }

    #[tokio::test(start_paused = true)]
    async fn routine_work_is_not_starved() {
        let queue = queue(9, &[("ax1", Routine), ("ax2", Urgent)]);
        for _ in 0..URGENT_STREAK {
            assert_eq!(queue.next().await, Some("ax2"));
            queue.finish("ax2", Some((Instant::now(), Urgent)));
        }
        assert_eq!(queue.next().await, Some("ax1"));
    }

    #[tokio::test(start_paused = true)]
    async fn an_item_added_while_it_runs_runs_once_more_afterwards() {
        let queue = queue(9, &[("ax1", Urgent)]);
        assert_eq!(available(&queue), ["ax1"]);
        queue.add("ax1", Urgent);
        queue.add("ax1", Urgent);
        assert!(available(&queue).is_empty());
        queue.finish("ax1", None);
        assert_eq!(available(&queue), ["ax1"]);
        queue.finish("ax1", None);
        assert!(available(&queue).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn one_owner_cannot_take_every_worker() {
        let queue = queue(2, &["ax1", "ax2", "ax3"].map(|item| (item, Urgent)));
        assert_eq!(available(&queue), ["ax1", "ax2"]);
        queue.add("bx1", Routine);
        assert_eq!(available(&queue), ["bx1"]);
        queue.finish("ax1", None);
        assert_eq!(available(&queue), ["ax3"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_booked_run_comes_on_time_unless_a_change_comes_first() {
        let (queue, start, minute) = (queue(9, &[("ax1", Urgent)]), Instant::now(), Duration::from_secs(60));
        queue.finish(queue.next().await.unwrap(), Some((start + minute, Routine)));
        queue.finish(queue.next().await.unwrap(), Some((start + minute * 2, Routine)));
        assert_eq!(start.elapsed(), minute);
        queue.add("ax1", Urgent);
        queue.finish(queue.next().await.unwrap(), None);
        assert_eq!(start.elapsed(), minute);
        assert!(tokio::time::timeout(minute * 5, queue.next()).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn an_item_that_keeps_coming_back_is_slowed_after_a_burst() {
        let (queue, start) = (queue(9, &[("ax1", Urgent)]), Instant::now());
        for _ in 0..BURST + 10 {
            let item = queue.next().await.unwrap();
            queue.add(item, Urgent);
            queue.finish(item, None);
        }
        assert_eq!(start.elapsed(), INTERVAL * 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_closed_queue_hands_out_nothing() {
        let queue = queue(9, &[("ax1", Urgent)]);
        queue.close();
        assert_eq!(queue.next().await, None);
    }
}
