//! Pairs the items of a list with the members of its node, in linear time: a list can be very long.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use serde_json::Value;

pub struct Member<'a> {
    /// The key fields of a `k:` member, or the value of a `v:` one.
    pub identity: Value,
    pub node: &'a Value,
    is_taken: bool,
}

/// The members that have the same key fields. The members of a set have none.
struct Shape {
    keys: Option<Vec<String>>,
    positions: Vec<usize>,
    /// By which keys an item gives, then by their values. Each is built when it is first needed.
    indexes: HashMap<Vec<bool>, HashMap<Vec<Value>, VecDeque<usize>>>,
}

pub struct Members<'a> {
    all: Vec<Member<'a>>,
    shapes: Vec<Shape>,
}

/// The better fit is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// How many key fields the item leaves to their defaults.
    pub omitted: usize,
    given: Reverse<usize>,
    pub at: usize,
}

impl<'a> Members<'a> {
    pub fn of(node: &'a Value) -> Self {
        let mut members = Self { all: Vec::new(), shapes: Vec::new() };
        for (name, node) in super::members(node) {
            let Some((form @ ("k" | "v"), identity)) = name.split_once(':') else { continue };
            let Ok(identity) = serde_json::from_str::<Value>(identity) else { continue };
            let keys = identity.as_object().filter(|_| form == "k").map(|keys| keys.keys().cloned().collect());
            let at = members.all.len();
            match members.shapes.iter_mut().find(|shape| shape.keys == keys) {
                Some(shape) => shape.positions.push(at),
                None => members.shapes.push(Shape { keys, positions: vec![at], indexes: HashMap::new() }),
            }
            members.all.push(Member { identity, node, is_taken: false });
        }
        members
    }

    pub fn get(&self, at: usize) -> &Member<'a> {
        &self.all[at]
    }

    /// The member that fits `item` best, of those that are not taken.
    pub fn fit(&mut self, item: &Value) -> Option<Fit> {
        self.shapes.iter_mut().filter_map(|shape| shape.fit(item, &self.all)).min()
    }

    pub fn node_of(&mut self, item: &Value) -> Option<&'a Value> {
        self.fit(item).map(|fit| self.all[fit.at].node)
    }

    /// Pairs `item` with a member, which no other item then gets.
    pub fn take(&mut self, item: &Value) -> Option<usize> {
        let at = self.fit(item)?.at;
        self.all[at].is_taken = true;
        Some(at)
    }

    /// For each member, the position of the item in a stored list that spells out its keys.
    pub fn positions_in(&mut self, stored: &[Value]) -> Vec<Option<usize>> {
        let mut positions = vec![None; self.all.len()];
        for (position, item) in stored.iter().enumerate() {
            if let Some(Fit { omitted: 0, at, .. }) = self.fit(item) {
                positions[at].get_or_insert(position);
            }
        }
        positions
    }
}

impl Shape {
    fn fit(&mut self, item: &Value, all: &[Member<'_>]) -> Option<Fit> {
        let given: Vec<bool> = self.keys.iter().flatten().map(|key| item.get(key).is_some()).collect();
        let values = |of: &Value| match &self.keys {
            Some(keys) => {
                keys.iter().zip(&given).filter(|(_, given)| **given).map(|(key, _)| of[key].clone()).collect()
            }
            None => vec![of.clone()],
        };
        let index = self.indexes.entry(given.clone()).or_insert_with(|| {
            let mut index = HashMap::<_, VecDeque<_>>::new();
            self.positions.iter().for_each(|at| index.entry(values(&all[*at].identity)).or_default().push_back(*at));
            index
        });
        let fitting = index.get_mut(&values(item))?;
        while all[*fitting.front()?].is_taken {
            fitting.pop_front();
        }
        let count = given.iter().filter(|given| **given).count();
        Some(Fit { omitted: given.len() - count, given: Reverse(count), at: *fitting.front()? })
    }
}
