//! Runs a table against a model server, with events, replies and lists arriving in any order.

use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::stored::samples::{json, stored};
use crate::wire;

const NAMES: [&str; 2] = ["x", "y"];

#[derive(Clone, Debug)]
enum Step {
    Write { name: usize, is_selected: bool, is_ours: bool },
    Delete { name: usize, is_ours: bool },
    Fetch { name: usize },
    Reply { index: usize },
    Event,
    Bookmark,
    List,
}

/// An object on the server. Its UID is the version at which it was created.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Live {
    uid: u64,
    version: u64,
    is_selected: bool,
}

type Snapshot = [Option<Live>; 2];

struct Pending {
    name: usize,
    sent: Instant,
    /// The server's version when it answered.
    served: usize,
    deleted: Option<Live>,
}

struct Model {
    table: Table,
    now: Instant,
    /// The server's state at each version.
    history: Vec<Snapshot>,
    watched: usize,
    replies: Vec<Pending>,
    list: Option<(Instant, usize)>,
    /// For each name, the version that our own requests have shown us.
    floors: [usize; 2],
    deleted: HashSet<String>,
    /// What a listener knows, and all that it was ever told.
    mirror: BTreeMap<String, u64>,
    told: HashSet<u64>,
}

fn selected(live: Option<Live>) -> Option<Live> {
    live.filter(|live| live.is_selected)
}

impl Model {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            table: Table::default(),
            now,
            history: vec![Snapshot::default(); 2],
            watched: 0,
            replies: Vec::new(),
            list: Some((now, 1)),
            floors: [0; 2],
            deleted: HashSet::new(),
            mirror: BTreeMap::new(),
            told: HashSet::new(),
        }
    }

    fn latest(&self) -> usize {
        self.history.len() - 1
    }

    fn object(&self, name: usize, live: Option<Live>) -> Option<Arc<Stored>> {
        selected(live).map(|live| stored(&json(NAMES[name], &live.uid.to_string(), live.version), self.now))
    }

    fn held(&self, name: usize) -> Option<&Arc<Stored>> {
        self.table.get(&wire::id("a", NAMES[name]))
    }

    fn commit(&mut self, name: usize, live: Option<Live>, is_ours: bool) {
        let mut next = self.history[self.latest()];
        let deleted = std::mem::replace(&mut next[name], live).filter(|_| live.is_none());
        self.history.push(next);
        self.replies.extend(is_ours.then_some(Pending { name, sent: self.now, served: self.latest(), deleted }));
    }

    fn step(&mut self, step: &Step) {
        self.now += Duration::from_millis(1);
        let (state, version) = (self.history[self.latest()], self.history.len() as u64);
        match *step {
            Step::Write { name, is_selected, is_ours } => {
                let uid = state[name].map_or(version, |live| live.uid);
                self.commit(name, Some(Live { uid, version, is_selected }), is_ours);
            }
            Step::Delete { name, is_ours } if state[name].is_some() => self.commit(name, None, is_ours),
            Step::Fetch { name } => {
                self.replies.push(Pending { name, sent: self.now, served: self.latest(), deleted: None });
            }
            Step::Reply { index } if !self.replies.is_empty() => {
                let pending = self.replies.remove(index % self.replies.len());
                self.reply(&pending);
            }
            Step::Event if self.list.is_none() && self.watched < self.latest() => self.event(),
            Step::Bookmark if self.list.is_none() => self.table.reach(self.watched as u64, self.now),
            Step::List => self.start_or_finish_list(),
            _ => {}
        }
        self.check();
    }

    fn reply(&mut self, &Pending { name, sent, served, deleted }: &Pending) {
        let (id, exchange) = (wire::id("a", NAMES[name]), Exchange { sent, received: self.now });
        let live = self.history[served][name];
        let known = live.or(deleted);
        let (uid, version) = known.map(|live| (live.uid.to_string(), live.version)).unwrap_or_default();
        if known.is_some() {
            self.floors[name] = self.floors[name].max(served);
        }
        let difference = if live.is_some() {
            self.table.reply(Sighting { id: &id, uid: &uid, version, object: self.object(name, live) }, exchange)
        } else {
            let missing = self.held(name).filter(|held| held.received < sent).map(|held| held.uid().to_owned());
            self.deleted.extend(missing.into_iter().chain([uid.clone()]));
            self.table.absence(&Absence { id: &id, uid: &uid, version }, exchange)
        };
        self.hear(difference);
    }

    fn event(&mut self) {
        self.watched += 1;
        for (name, text) in NAMES.iter().enumerate() {
            let [old, new] = [self.watched - 1, self.watched].map(|version| selected(self.history[version][name]));
            if let Some(live) = new.or(old).filter(|_| old != new) {
                let (id, uid, object) = (&wire::id("a", text), &live.uid.to_string(), self.object(name, new));
                let difference = self.table.event(Sighting { id, uid, version: self.watched as u64, object }, self.now);
                self.hear(difference);
            }
        }
    }

    fn start_or_finish_list(&mut self) {
        let Some((sent, version)) = self.list.take() else { return self.list = Some((self.now, self.latest())) };
        let objects = (0..NAMES.len()).filter_map(|name| self.object(name, self.history[version][name])).collect();
        let exchange = Exchange { sent, received: self.now };
        let differences = self.table.replace(Listing { objects, version: version as u64, exchange });
        self.watched = version;
        self.hear(differences);
    }

    fn hear(&mut self, differences: impl IntoIterator<Item = Difference>) {
        for Difference { old, new } in differences {
            let id = old.as_ref().or(new.as_ref()).unwrap().id().to_owned();
            assert_eq!(self.mirror.remove(&id), old.map(|old| old.version));
            if let Some(new) = new {
                assert!(self.told.insert(new.version), "told twice");
                self.mirror.insert(id, new.version);
            }
        }
    }

    fn check(&mut self) {
        assert!(!self.table.take_contradiction());
        assert!(self.table.all().map(|held| held.version).eq(self.mirror.values().copied()));
        assert!(self.table.labelled("parent").map(|held| held.version).eq(self.mirror.values().copied()));
        for name in 0..NAMES.len() {
            let held = self.held(name);
            assert!(held.is_none_or(|held| !self.deleted.contains(held.uid())), "a deleted object came back");
            let since = &self.history[self.floors[name].max(self.watched)..];
            let mut states = since.iter().map(|state| selected(state[name]).map(|live| live.version));
            assert!(states.any(|state| state == held.map(|held| held.version)), "older than what was seen");
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let name = || 0..NAMES.len();
    let step = prop_oneof![
        4 => (name(), prop::bool::weighted(0.75), any::<bool>())
            .prop_map(|(name, is_selected, is_ours)| Step::Write { name, is_selected, is_ours }),
        2 => (name(), any::<bool>()).prop_map(|(name, is_ours)| Step::Delete { name, is_ours }),
        2 => name().prop_map(|name| Step::Fetch { name }),
        5 => (0..4_usize).prop_map(|index| Step::Reply { index }),
        6 => Just(Step::Event),
        1 => Just(Step::Bookmark),
        2 => Just(Step::List),
    ];
    prop::collection::vec(step, 0..60)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_table_never_goes_back_and_ends_equal_to_the_server(steps in steps()) {
        let mut model = Model::new();
        steps.iter().for_each(|step| model.step(step));
        if model.list.is_some() {
            model.step(&Step::List);
        }
        while model.watched < model.latest() || !model.replies.is_empty() {
            model.step(&Step::Event);
            model.step(&Step::Reply { index: 0 });
        }
        model.now += LONGEST_LAG;
        model.step(&Step::Bookmark);
        prop_assert!(model.table.leads.is_empty());
    }
}

/// A table that holds `x` at version 400, and a clock in seconds from then.
fn listed_at_500() -> (Table, impl Fn(u64) -> Instant) {
    let (mut table, start) = (Table::default(), Instant::now());
    let exchange = Exchange { sent: start, received: start };
    table.replace(Listing { objects: vec![stored(&json("x", "u", 400), start)], version: 500, exchange });
    (table, move |seconds| start + Duration::from_secs(seconds))
}

fn reply(table: &mut Table, version: u64, at: Instant) {
    let seen = Sighting { id: "a\0x", uid: "u", version, object: Some(stored(&json("x", "u", version), at)) };
    table.reply(seen, Exchange { sent: at, received: at });
}

#[test]
fn a_fresh_reply_with_an_older_version_is_believed_and_calls_for_a_list() {
    let (mut table, clock) = listed_at_500();
    reply(&mut table, 90, clock(1));
    assert_eq!(table.get("a\0x").unwrap().version, 90);
    assert!(table.take_contradiction());
}

#[test]
fn a_later_list_restores_a_deleted_object_from_a_backup() {
    let (mut table, clock) = listed_at_500();
    table.absence(&Absence { id: "a\0x", uid: "u", version: 400 }, Exchange { sent: clock(1), received: clock(2) });
    let exchange = Exchange { sent: clock(3), received: clock(4) };
    table.replace(Listing { objects: vec![stored(&json("x", "u", 80), clock(4))], version: 90, exchange });
    assert_eq!(table.get("a\0x").unwrap().version, 80);
}

#[test]
fn a_write_that_the_watch_never_shows_calls_for_a_list() {
    let (mut table, clock) = listed_at_500();
    reply(&mut table, 600, clock(1));
    for (now, is_contradicted) in [(clock(2), false), (clock(2) + LONGEST_LAG, true)] {
        table.reach(500, now);
        assert_eq!(table.take_contradiction(), is_contradicted);
    }
}
