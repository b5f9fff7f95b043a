//! The WASI that Python and JavaScript need in order to start, with nothing behind it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rand::SeedableRng as _;
use rand::rngs::{StdRng, Xoshiro256PlusPlus};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::cli::{stderr, stdout};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::pipe::ClosedInputStream;
use wasmtime_wasi::p2::{DynOutputStream, DynPollable, OutputStream, Pollable, StreamError, StreamResult, subscribe};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::limits::KIB;
use crate::log::{Log, Stream};
use crate::state::{MAX_RANDOM_BYTES, State};

const PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
/// Handles live in the host's memory, which the guest's limit does not cover.
const MAX_HANDLES: usize = 4096;

pub(crate) fn offers(import: &str) -> bool {
    let package = import.strip_prefix("wasi:").and_then(|rest| rest.split_once('/'));
    package.is_some_and(|(package, interface)| PACKAGES.contains(&package) && interface.contains("@0.2."))
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    wall_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    stdout::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    stderr::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub(crate) struct Wasi {
    context: WasiCtx,
    handles: ResourceTable,
}

impl Wasi {
    /// A context starts with no files, environment, arguments or input.
    fn new(random: &mut StdRng) -> Self {
        let context = WasiCtx::builder()
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .secure_random(StdRng::from_rng(random))
            .insecure_random(Xoshiro256PlusPlus::seed_from_u64(0))
            .insecure_random_seed(0)
            .max_random_size(MAX_RANDOM_BYTES as u64)
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Self { context, handles }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| Box::new(Wasi::new(&mut self.random)));
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.handles }
    }
}

fn datetime(time: Duration) -> wall_clock::Datetime {
    wall_clock::Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() }
}

impl wall_clock::Host for State {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(Duration::from_millis(self.now)))
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(Duration::from_millis(1)))
    }
}

/// This clock moves only when the guest sleeps. A sleep ends at once, and counts as time used.
impl monotonic_clock::Host for State {
    fn now(&mut self) -> Result<u64> {
        Ok(self.time.slept().as_nanos().try_into().unwrap_or(u64::MAX))
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        self.time.sleep(Duration::from_nanos(nanoseconds))?;
        let handles = self.ctx().table;
        let always_ready = handles.push(ClosedInputStream)?;
        subscribe(handles, always_ready)
    }
}

impl stdout::Host for State {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        open(self, Stream::Stdout)
    }
}

impl stderr::Host for State {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        open(self, Stream::Stderr)
    }
}

fn open(state: &mut State, stream: Stream) -> Result<Resource<DynOutputStream>> {
    let stream: DynOutputStream = Box::new(LogStream { log: state.log.clone(), stream });
    Ok(state.ctx().table.push(stream)?)
}

struct LogStream {
    log: Arc<Log>,
    stream: Stream,
}

#[wasmtime_wasi::async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.log.write_stream(self.stream, &bytes).map_err(StreamError::Trap)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 * KIB)
    }
}
