//! A stable part of a plugin's parents. Their hashes stand on a ring, and a share is an arc of it.

use pintle_plan::Key;
use pintle_plan::text::digest;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    start: u64,
    /// How far past the start it ends.
    reach: u64,
}

fn rank(parent: &Key) -> u64 {
    u64::from_str_radix(&digest(parent.encode(), 16), 16).unwrap_or_default()
}

/// Short enough to be stored for thousands of parents.
pub fn tag(parent: &Key) -> u32 {
    (rank(parent) >> 32) as u32
}

impl Share {
    /// Holds this parent alone.
    pub fn around(parent: &Key) -> Self {
        Self { start: rank(parent), reach: 0 }
    }

    pub fn whole() -> Self {
        Self { start: 0, reach: u64::MAX }
    }

    pub fn includes(self, parent: &Key) -> bool {
        self.distance(parent) <= self.reach
    }

    fn distance(self, parent: &Key) -> u64 {
        rank(parent).wrapping_sub(self.start)
    }

    /// Grows to hold this percentage of the parents, rounded down. It never loses one.
    pub fn widened<'a>(self, percent: u8, parents: impl Iterator<Item = &'a Key>) -> Self {
        let mut distances: Vec<u64> = parents.map(|parent| self.distance(parent)).collect();
        distances.sort_unstable();
        let last = (distances.len() * usize::from(percent) / 100).checked_sub(1).and_then(|at| distances.get(at));
        let reach = if percent >= 100 { u64::MAX } else { self.reach.max(last.copied().unwrap_or_default()) };
        Self { reach, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_holds_its_share_and_all_of_the_step_before() {
        for count in [1, 2, 9, 10, 57, 200] {
            let parents: Vec<Key> = (0..count).map(|at| Key::new("", "Shop", "a", &format!("{count}-{at}"))).collect();
            let (mut share, mut earlier) = (Share::around(&parents[count / 2]), vec![&parents[count / 2]]);
            for percent in [1, 10, 50, 99, 100] {
                share = share.widened(percent, parents.iter());
                let held: Vec<&Key> = parents.iter().filter(|parent| share.includes(parent)).collect();
                assert_eq!(held.len(), (count * usize::from(percent) / 100).max(1));
                assert!(earlier.iter().all(|parent| held.contains(parent)));
                earlier = held;
            }
            assert!(share.includes(&Key::new("", "Shop", "a", "made-later")));
        }
    }
}
