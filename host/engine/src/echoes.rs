//! Holds back the news of a parent while its pass runs, since most is of that pass's own writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_plan::Key;
use pintle_plan::object::Stamp;

/// Beyond this, another pass costs less than keeping count.
const MOST_HELD: usize = 16_384;

#[derive(Default)]
pub struct Echoes(Mutex<HashMap<Arc<Key>, HashSet<Stamp>>>);

/// However the pass ends, any news that it has not explained then takes its course.
pub struct Listening<'a, F: Fn()> {
    echoes: &'a Echoes,
    parent: &'a Key,
    pub own: Vec<Stamp>,
    on_news: F,
}

impl Echoes {
    pub fn listen<'a, F: Fn()>(&'a self, parent: &'a Arc<Key>, on_news: F) -> Listening<'a, F> {
        self.0.lock().entry(parent.clone()).or_default();
        Listening { echoes: self, parent, own: Vec::new(), on_news }
    }

    /// Returns false if nobody listens.
    pub fn hold(&self, parent: &Key, stamp: Stamp) -> bool {
        let mut all = self.0.lock();
        all.get_mut(parent).filter(|held| held.len() < MOST_HELD).map(|held| held.insert(stamp)).is_some()
    }
}

impl<F: Fn()> Drop for Listening<'_, F> {
    fn drop(&mut self) {
        let mut held = self.echoes.0.lock().remove(self.parent).unwrap_or_default();
        for own in &self.own {
            held.remove(own);
        }
        if !held.is_empty() {
            (self.on_news)();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn is_news(heard: &[(&str, u64)], own: &[(&str, u64)]) -> bool {
        let (echoes, parent, is_news) = (Echoes::default(), Arc::new(Key::new("", "Pod", "a", "b")), Cell::new(false));
        let stamp = |(uid, version): &(&str, u64)| Stamp::new(uid, *version).unwrap();
        let mut listening = echoes.listen(&parent, || is_news.set(true));
        assert!(heard.iter().all(|it| echoes.hold(&parent, stamp(it))));
        listening.own = own.iter().map(stamp).collect();
        drop(listening);
        assert!(!echoes.hold(&parent, stamp(&("late", 1))));
        is_news.get()
    }

    #[test]
    fn only_the_very_versions_that_a_pass_has_written_are_no_news() {
        assert!(!is_news(&[("a", 1), ("b", 2), ("a", 1)], &[("a", 1), ("b", 2), ("c", 3)]));
        assert!(is_news(&[("a", 1), ("a", 2)], &[("a", 1)]));
        assert!(is_news(&[("b", 1)], &[("a", 1)]));
        assert!(is_news(&[("a", 1)], &[]));
    }
}
