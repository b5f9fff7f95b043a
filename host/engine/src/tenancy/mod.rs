//! What the plugins of one tenant share: a queue, a share of the processor, and a rate of writes.
//!
//! A tenant's work runs on threads of its own, so that all of it is counted, and so that the
//! system can prefer everything else to a tenant that has been busy.

mod budget;
mod ceilings;
mod powers;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_sandbox::{compile_time, thread_time};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::budget::Budget;
pub use self::ceilings::Ceilings;
pub use self::powers::{check_manifest, is_above, narrow};
use crate::host::{self, Host};
use crate::queue::Queue;
use crate::served::Job;

pub const ACCOUNT: &str = "pintle-tenant";
/// Passes at once, in one namespace.
const WORKERS: usize = 2;
/// The processor time that a tenant which has rested may use at once.
const BURST: Duration = Duration::from_secs(2);
const COMPILER_BURST: Duration = Duration::from_secs(120);
/// A tenant gives way after a piece of work this long, or while it owes this much.
const HEAVY: Duration = Duration::from_millis(100);

pub fn user(namespace: &str) -> String {
    format!("system:serviceaccount:{namespace}:{ACCOUNT}")
}

pub struct Tenancy {
    pub namespace: String,
    pub queue: Arc<Queue<Job>>,
    processor: Budget,
    compiler: Budget,
    writes: Budget,
    calling: Arc<Semaphore>,
    compiling: Arc<Semaphore>,
    was_heavy: AtomicBool,
    _workers: JoinSet<()>,
}

#[derive(Default)]
pub struct Tenancies(Mutex<HashMap<String, Arc<Tenancy>>>);

impl Tenancies {
    pub fn of(&self, host: &Arc<Host>, namespace: &str) -> Arc<Tenancy> {
        let mut all = self.0.lock();
        // A debt outlasts the plugins that ran it up.
        all.retain(|_, it| {
            Arc::strong_count(it) > 1 || it.processor.owed() + it.compiler.owed() + it.writes.owed() > 0.0
        });
        let new = || {
            let (queue, ceilings) = (Arc::new(Queue::new(WORKERS)), &host.options.ceilings);
            let (rate, share) = (f64::from(ceilings.writes_per_second), f64::from(ceilings.cpu_percent) / 100.0);
            Arc::new(Tenancy {
                namespace: namespace.to_owned(),
                processor: Budget::new(share, BURST.as_secs_f64()),
                compiler: Budget::new(share, COMPILER_BURST.as_secs_f64()),
                writes: Budget::new(rate, rate),
                calling: Arc::new(Semaphore::new(1)),
                compiling: Arc::new(Semaphore::new(1)),
                was_heavy: AtomicBool::new(false),
                _workers: (0..WORKERS).map(|_| host::work(host.clone(), queue.clone())).collect(),
                queue,
            })
        };
        all.entry(namespace.to_owned()).or_insert_with(new).clone()
    }
}

/// The tenant that a plugin belongs to. Without one, work is neither counted nor slowed.
#[derive(Clone, Default)]
pub struct Tenant(pub Option<Arc<Tenancy>>);

impl Tenant {
    pub fn namespace(&self) -> Option<&str> {
        self.0.as_ref().map(|tenancy| tenancy.namespace.as_str())
    }

    pub fn is_some(&self) -> bool {
        self.0.is_some()
    }

    pub async fn pace_request(&self) {
        if let Some(tenancy) = &self.0 {
            tenancy.writes.spend(1.0);
            tenancy.writes.wait().await;
        }
    }

    /// Runs work that blocks. `None` if it has panicked.
    pub async fn call<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let Some(tenancy) = &self.0 else { return tokio::task::spawn_blocking(work).await.ok() };
        let turn = tenancy.calling.clone().acquire_owned().await;
        tenancy.counted(work, turn.ok()).await
    }

    /// Like [`Self::call`], from a budget of its own: one large component would stop the tenant's passes for minutes.
    pub async fn compile<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let Some(tenancy) = self.0.clone() else { return self.call(work).await };
        let turn = tenancy.compiling.clone().acquire_owned().await;
        tenancy.compiler.wait().await;
        on_own_thread(true, move || {
            let (outcome, _turn) = (work(), turn);
            tenancy.compiler.spend((thread_time() + compile_time()).as_secs_f64());
            outcome
        })
        .await
    }

    /// Runs async work. `None` if it has panicked on a thread of its own.
    pub fn drive<F>(&self, work: F) -> impl Future<Output = Option<F::Output>> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let tenancy = self.0.clone();
        async move {
            let Some(tenancy) = tenancy else { return Some(work.await) };
            let (runtime, dropped) = (Handle::current(), CancellationToken::new());
            let _guard = dropped.clone().drop_guard();
            tenancy.counted(move || runtime.block_on(dropped.run_until_cancelled(work)), None).await.flatten()
        }
    }
}

impl Tenancy {
    /// A call keeps its `turn` until it is paid for.
    async fn counted<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
        turn: Option<OwnedSemaphorePermit>,
    ) -> Option<T> {
        self.processor.wait().await;
        let gives_way = self.was_heavy.load(Ordering::Relaxed) || self.processor.owed() > HEAVY.as_secs_f64();
        let tenancy = self.clone();
        on_own_thread(gives_way, move || {
            let (outcome, used) = (work(), thread_time());
            tenancy.processor.spend(used.as_secs_f64());
            if turn.is_some() {
                tenancy.was_heavy.store(used > HEAVY, Ordering::Relaxed);
            }
            drop(turn);
            outcome
        })
        .await
    }
}

/// A thread cannot get its priority back, so none is used twice.
async fn on_own_thread<T: Send + 'static>(gives_way: bool, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    const NICENESS: i32 = 10;
    let (sender, outcome) = oneshot::channel();
    let run = move || {
        // Elsewhere it would hold for the whole process. If it fails, the budget still holds.
        if gives_way && cfg!(target_os = "linux") {
            let _ = rustix::process::nice(NICENESS);
        }
        let _ = sender.send(work());
    };
    std::thread::Builder::new().name("tenant".into()).spawn(run).ok()?;
    outcome.await.ok()
}
