//! Which parents, and so which children, belong to which shard.

use std::ops::Range;

use pintle_plan::Key;
use pintle_plan::marks::{self, BUCKET_LABEL, BUCKETS, OWNER_LABEL};
use pintle_plan::selector::Selector;

/// A number of shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout(u8);

impl Default for Layout {
    fn default() -> Self {
        Self(1)
    }
}

impl std::str::FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count| (1..=BUCKETS).contains(count));
        count.map(Self).ok_or_else(|| format!("write a number from 1 to {BUCKETS}"))
    }
}

impl Layout {
    pub fn count(self) -> u8 {
        self.0
    }

    pub fn is_split(self) -> bool {
        self.0 > 1
    }

    pub fn shards(self) -> Range<u8> {
        0..self.0
    }

    pub fn shard(self, parent: &Key) -> u8 {
        if self.is_split() { marks::bucket(parent) % self.0 } else { 0 }
    }

    pub fn children(self, shard: u8) -> Selector {
        let marked = Selector::has(OWNER_LABEL);
        let buckets = (shard..BUCKETS).step_by(self.0.into()).map(|bucket| bucket.to_string());
        if self.is_split() { marked.and(&Selector::one_of(BUCKET_LABEL, buckets)) } else { marked }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_watched_by_the_shard_of_its_parent_and_by_no_other() {
        for layout in [1, 2, 3, 7, 64].map(Layout) {
            for parent in (0..300).map(|number| Key::new("", "Shop", "a", &number.to_string())) {
                let bucket = marks::bucket(&parent).to_string();
                let label = |key: &str| Some(if key == BUCKET_LABEL { bucket.as_str() } else { "owner" });
                let watching: Vec<u8> = layout.shards().filter(|it| layout.children(*it).matches(label)).collect();
                assert_eq!(watching, [layout.shard(&parent)]);
            }
        }
    }
}
