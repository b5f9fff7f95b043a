//! Loads a component once for each digest, and calls it.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::call::{Call, CallError, CallResult, ReviewCall, ReviewResult};
use pintle_plan::manifest::Manifest;
use pintle_plan::text::sha256;
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, PoolConcurrencyLimitError, Store};

use crate::adapter::{self, Guest, Linked};
use crate::cache::Cache;
use crate::compiler::{Compiler, Interrupted};
use crate::describing::Describing;
use crate::error::{LoadError, StartError, one_line};
use crate::gate::Gate;
use crate::limits::Limits;
use crate::state::{State, Surroundings, new_store};
use crate::{fault, pool, source, wasi};

/// More calls at once would only share the same processors, and each reserves address space.
const MAX_CONCURRENCY: usize = 256;
/// A pool with room can seem full for a moment: Wasmtime searches its shards one after another, and
/// borrows slots to clear them when a component is dropped.
const POOL_RETRIES: u32 = 1000;

#[derive(Clone, Debug)]
pub struct Options {
    /// Where compiled components are kept between runs, if anywhere.
    pub cache_dir: Option<PathBuf>,
    /// How many calls run at once. Further callers block.
    pub concurrency: usize,
    /// Without it, this process compiles, under no limit.
    pub compiler: Option<Compiler>,
}

impl Default for Options {
    fn default() -> Self {
        let concurrency = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { cache_dir: crate::default_cache_dir(), concurrency, compiler: None }
    }
}

#[derive(Clone)]
pub struct Sandbox(Arc<Runtime>);

struct Runtime {
    engine: Engine,
    reservation: usize,
    compiler: Option<Compiler>,
    linker: Linker<State>,
    gate: Gate,
    cache: Option<Cache>,
    /// By digest. The inner lock is held while that digest compiles.
    compiled: Mutex<HashMap<String, Arc<Mutex<Weak<Compiled>>>>>,
}

struct Compiled {
    digest: String,
    size: usize,
    memories: usize,
    linked: Linked,
}

/// A loaded plugin. Its code is freed with the last `Program` of its digest.
#[derive(Clone)]
pub struct Program {
    sandbox: Sandbox,
    compiled: Arc<Compiled>,
    manifest: Arc<Manifest>,
    limits: Limits,
}

impl Sandbox {
    pub fn new(options: Options) -> Result<Self, StartError> {
        Self::start(&options).map_err(|error| StartError(one_line(&error)))
    }

    fn start(options: &Options) -> wasmtime::Result<Self> {
        let slots = options.concurrency.clamp(1, MAX_CONCURRENCY);
        let (engine, reservation) = pool::engine(slots.try_into()?)?;
        let mut linker = Linker::new(&engine);
        adapter::link(&mut linker)?;
        wasi::link(&mut linker)?;
        let ticked = engine.clone();
        let gate = Gate::new(slots, move || ticked.increment_epoch())?;
        let cache = options.cache_dir.as_deref().map(|folder| Cache::new(folder, &engine));
        let compiler = options.compiler.clone();
        Ok(Self(Arc::new(Runtime { engine, reservation, compiler, linker, gate, cache, compiled: Mutex::default() })))
    }

    /// Compiles a component, checks it against the contract and asks it for its manifest. Blocks.
    pub fn load(&self, bytes: &[u8], limits: Limits) -> Result<Program, LoadError> {
        let (compiled, manifest) = self.compile_and_describe(bytes, limits)?;
        Ok(Program { sandbox: self.clone(), compiled, manifest: Arc::new(Manifest::parse(&manifest)?), limits })
    }

    /// The manifest as the component gives it, once it is known to be valid. Blocks.
    pub fn describe(&self, bytes: &[u8]) -> Result<String, LoadError> {
        let (_, manifest) = self.compile_and_describe(bytes, Limits::default())?;
        Manifest::parse(&manifest)?;
        Ok(manifest)
    }

    fn compile_and_describe(&self, bytes: &[u8], limits: Limits) -> Result<(Arc<Compiled>, String), LoadError> {
        source::check_shape(bytes)?;
        let compiled = self.compile_once(bytes)?;
        let surroundings = Surroundings { imports: Arc::new(Describing), now: 0, seed: [0; 32] };
        let described = self.enter(&compiled, limits, &surroundings, |store, guest| guest.describe(store));
        Ok((compiled, described.map_err(LoadError::Describe)??))
    }

    /// The bytes of a component that was loaded, if the cache still has them. Blocks.
    pub fn source(&self, digest: &str) -> Option<Vec<u8>> {
        self.0.cache.as_ref()?.source(digest)
    }

    fn compile_once(&self, bytes: &[u8]) -> Result<Arc<Compiled>, LoadError> {
        let digest = sha256(bytes);
        let entry = {
            let mut entries = self.0.compiled.lock();
            // Nobody holds the lock of an entry that only the map refers to.
            entries.retain(|_, entry| Arc::strong_count(entry) > 1 || entry.lock().strong_count() > 0);
            entries.entry(digest.clone()).or_default().clone()
        };
        let mut entry = entry.lock();
        if let Some(compiled) = entry.upgrade() {
            return Ok(compiled);
        }
        let compiled = Arc::new(self.compile(digest, bytes)?);
        *entry = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    fn compile(&self, digest: String, bytes: &[u8]) -> Result<Compiled, LoadError> {
        let compile = || {
            tracing::debug!(%digest, size = bytes.len(), "compiling a component");
            match &self.0.compiler {
                Some(compiler) => compiler.compile(&self.0.engine, self.0.reservation, bytes),
                None => Component::from_binary(&self.0.engine, bytes),
            }
        };
        let component = match &self.0.cache {
            Some(cache) => cache.get_or_compile(&digest, compile),
            None => compile(),
        };
        let component = component.map_err(|error| match error.downcast_ref() {
            Some(Interrupted(cause)) => LoadError::Interrupted(cause.clone()),
            None => LoadError::Invalid(one_line(&error)),
        })?;
        let linked = Linked::new(&self.0.linker, &component)?;
        self.0.cache.iter().for_each(|cache| cache.keep_source(&digest, bytes));
        let memories = component.resources_required().map_or(usize::MAX, |needs| needs.num_memories as usize);
        Ok(Compiled { digest, size: bytes.len(), memories, linked })
    }

    /// Runs `body` on a new instance, in a store of its own, once the pool has room.
    fn enter<T>(
        &self,
        compiled: &Compiled,
        limits: Limits,
        surroundings: &Surroundings,
        body: impl FnOnce(&mut Store<State>, Guest<'_>) -> wasmtime::Result<T>,
    ) -> Result<T, CallError> {
        // Declared first, so that it outlasts the store that occupies the slots.
        let _permit = self.0.gate.enter(compiled.memories);
        let mut retries = 0..POOL_RETRIES;
        let (mut store, guest) = loop {
            let mut store = new_store(&self.0.engine, limits, surroundings.clone());
            match compiled.linked.instantiate(&mut store) {
                Err(error) if error.is::<PoolConcurrencyLimitError>() && retries.next().is_some() => drop(store),
                guest => break (store, guest),
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        let result = guest.and_then(|guest| body(&mut store, guest));
        store.data().log.flush();
        result.map_err(|error| fault::explain(&error, store.data()))
    }
}

impl Program {
    /// `sha256:` and the hash of the component's bytes.
    pub fn digest(&self) -> &str {
        &self.compiled.digest
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The component's size in bytes.
    pub fn size(&self) -> usize {
        self.compiled.size
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The same code under other limits.
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self { limits, ..self.clone() }
    }

    /// Calls a hook in a fresh instance. Blocks.
    pub fn call(&self, call: Call) -> CallResult {
        let Call { hook, observed, seed, imports } = call;
        let surroundings = Surroundings { imports, now: observed.now, seed };
        self.sandbox.enter(&self.compiled, self.limits, &surroundings, |store, guest| guest.call(store, hook, observed))
    }

    /// Calls `review` in a fresh instance. Blocks.
    pub fn review(&self, ReviewCall { request, seed, imports }: ReviewCall) -> ReviewResult {
        let surroundings = Surroundings { imports, now: request.now, seed };
        self.sandbox.enter(&self.compiled, self.limits, &surroundings, |store, guest| guest.review(store, request))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.manifest.name, self.digest())
    }
}
