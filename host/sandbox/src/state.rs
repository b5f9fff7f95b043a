//! What the host keeps for one instance.

use std::sync::Arc;

use pintle_plan::call::Imports;
use pintle_plan::contract::Millis;
use rand::SeedableRng as _;
use rand::rngs::StdRng;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::limits::{KIB, Limits, MemoryMeter, TimeMeter};
use crate::log::Log;
use crate::wasi::Wasi;

/// The most random bytes that one request yields.
pub(crate) const MAX_RANDOM_BYTES: usize = 64 * KIB;

/// All that a guest can learn of the outside, besides its arguments.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub imports: Arc<dyn Imports>,
    pub now: Millis,
    pub seed: [u8; 32],
}

pub(crate) struct State {
    pub imports: Arc<dyn Imports>,
    pub now: Millis,
    /// ChaCha, keyed with the call's seed.
    pub random: StdRng,
    pub limits: Limits,
    pub memory: MemoryMeter,
    pub time: TimeMeter,
    pub log: Arc<Log>,
    /// Made when the guest first uses WASI.
    pub wasi: Option<Box<Wasi>>,
}

/// A store whose time runs from now, on this thread.
pub(crate) fn new_store(engine: &Engine, limits: Limits, surroundings: Surroundings) -> Store<State> {
    let Surroundings { imports, now, seed } = surroundings;
    let state = State {
        log: Arc::new(Log::new(imports.clone(), limits.log)),
        imports,
        now,
        random: StdRng::from_seed(seed),
        limits,
        memory: MemoryMeter::new(limits.memory),
        time: TimeMeter::start(limits.time),
        wasi: None,
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| &mut state.memory);
    store.set_hostcall_fuel(limits.output);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| store.data().time.check().map(|()| UpdateDeadline::Continue(1)));
    store
}
