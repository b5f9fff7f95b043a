//! Compiles in a child process, since Wasmtime bounds neither the time nor the memory that this takes.

use std::cell::Cell;
use std::io::{self, Read as _, Write as _};
use std::os::unix::process::ExitStatusExt as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use wasmtime::component::Component;
use wasmtime::{Engine, Result, bail};

use crate::error::one_line;
use crate::limits::Size;
use crate::pool;

/// The exit code of a child that has said on standard error why it refuses the component.
const REFUSED: u8 = 3;

#[derive(Clone, Debug)]
pub struct Compiler {
    /// Called with `subcommand` and three numbers, it must pass those to [`compile_for_parent`].
    pub program: PathBuf,
    pub subcommand: &'static str,
    /// All that the child gets.
    pub environment: &'static [(&'static str, &'static str)],
    pub memory: usize,
    /// Processor time, in whole seconds.
    pub time: Duration,
    /// Components of at least this size compile one at a time, since each may take all that memory.
    pub in_turn_from: usize,
    pub turn: Arc<Mutex<()>>,
}

/// The compiler was stopped by something other than the component.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Interrupted(pub String);

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long the calling thread's compilers have run.
pub fn compile_time() -> Duration {
    WAITED.get()
}

impl Compiler {
    pub(crate) fn compile(&self, engine: &Engine, reservation: usize, component: &[u8]) -> Result<Component> {
        let _turn = (component.len() >= self.in_turn_from).then(|| self.turn.lock());
        let (seconds, began) = (self.time.as_secs().max(1), Instant::now());
        let mut command = Command::new(&self.program);
        command.arg(self.subcommand).args([reservation as u64, self.memory as u64, seconds].map(|it| it.to_string()));
        command.env_clear().envs(self.environment.iter().copied());
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| Interrupted(format!("the compiler does not start: {error}")))?;
        // The child reads all before it writes. If it dies first, its status says why.
        let _ = child.stdin.take().map(|mut input| input.write_all(component));
        let output = child.wait_with_output()?;
        WAITED.set(WAITED.get() + began.elapsed());
        let said = String::from_utf8_lossy(&output.stderr);
        let is_out_of_memory = said.contains("out of memory") || said.contains("Cannot allocate memory");
        match (output.status.code(), output.status.signal()) {
            (Some(0), _) => {}
            (Some(code), _) if code == i32::from(REFUSED) && !is_out_of_memory => bail!("{said}"),
            (_, Some(signal)) if signal == Signal::XCPU.as_raw() => {
                bail!("compiling it takes more than {seconds}s: make it smaller, or raise the host's --compile-timeout")
            }
            (_, Some(signal)) if signal == Signal::KILL.as_raw() => {
                let cause = "the compiler was killed, most likely by the system: give the host more memory";
                return Err(Interrupted(cause.into()).into());
            }
            _ => bail!(
                "the compiler ended with {}, most likely at its limit of {} of memory: \
                 make it smaller, or raise the host's --compile-memory",
                output.status,
                Size(self.memory)
            ),
        }
        // SAFETY: these bytes come straight from this program's own Wasmtime, which has ended well.
        #[allow(unsafe_code, reason = "Wasmtime cannot verify machine code")]
        unsafe {
            Component::deserialize(engine, output.stdout)
        }
    }
}

/// The whole life of the child: from a component on standard input to machine code on standard output.
/// Returns its exit code.
pub fn compile_for_parent([reservation, memory, seconds]: [u64; 3]) -> u8 {
    let compile = || {
        for (resource, limit) in [(Resource::Core, 0), (Resource::Data, memory), (Resource::Cpu, seconds)] {
            let maximum = getrlimit(resource).maximum;
            setrlimit(resource, Rlimit { current: Some(limit.min(maximum.unwrap_or(limit))), maximum })?;
        }
        let mut component = Vec::new();
        io::stdin().read_to_end(&mut component)?;
        let code = Engine::new(&pool::config(1, reservation.try_into()?))?.precompile_component(&component)?;
        io::stdout().write_all(&code)?;
        Ok::<_, wasmtime::Error>(io::stdout().flush()?)
    };
    let Err(error) = compile() else { return 0 };
    // The parent may have gone.
    let _ = write!(io::stderr(), "{}", one_line(&error));
    REFUSED
}
