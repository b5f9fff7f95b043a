//! A plugin in service: its versions, and what is kept about each of its parents.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use pintle_cluster::{Change, Cluster, Permit, Stored, Tracker};
use pintle_plan::plugin::split_tenant;
use pintle_plan::report::{Outcome, Report, Standing};
use pintle_plan::text::printable;
use pintle_plan::{Key, Memory, World};
use pintle_sandbox::Limits;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::calls::Calls;
use crate::children::Children;
use crate::echoes::Echoes;
use crate::endpoint::Keyring;
use crate::health::{Health, Showing};
use crate::host::Host;
use crate::journal::Journal;
use crate::ledger::Ledger;
use crate::live::Live;
use crate::metrics::Meters;
use crate::parent_state::ParentState;
use crate::queue::{Item, Priority, Queue};
use crate::routing::Routing;
use crate::shards::{Shards, Tenure, Turn};
use crate::tenancy::{self, Tenant};
use crate::version::Version;

/// Fewer than the host may have under way, so that a plugin whose writes hang leaves others some.
const MOST_WRITES_IN_FLIGHT: u32 = 24;

/// One parent of one plugin.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Job {
    pub plugin: Arc<str>,
    pub parent: Arc<Key>,
}

impl Job {
    /// The parent, for the log.
    pub fn title(&self) -> String {
        printable(&self.parent.to_string(), 512)
    }
}

impl Item for Job {
    fn owner(&self) -> &str {
        &self.plugin
    }

    fn lane(&self) -> &str {
        &self.parent.namespace
    }
}

pub struct Served {
    pub id: Arc<str>,
    pub host: Arc<Host>,
    pub tenant: Tenant,
    /// For parents, children and reads. A tenant's impersonates its account.
    pub cluster: Cluster,
    /// The only one that it serves, if there is such.
    pub namespace: Option<String>,
    pub journal: Arc<Journal>,
    pub keyring: Keyring,
    pub meters: Arc<Meters>,
    pub queue: Arc<Queue<Job>>,
    pub shards: Arc<Shards>,
    /// The leader's.
    pub permit: Permit,
    /// It has been taken into service, or found unfit for that.
    pub has_started: AtomicBool,
    pub children: Children,
    pub calls: Calls,
    pub writes: Arc<Semaphore>,
    routing: RwLock<Arc<Routing>>,
    /// Each pass holds it shared.
    passes: tokio::sync::RwLock<()>,
    is_active: AtomicBool,
    /// Ends a tenant's passes, which may be waiting for its budget.
    halt: Mutex<CancellationToken>,
    /// Boxed, because up to half of a map's places are empty.
    records: Mutex<HashMap<Arc<Key>, Box<ParentState>>>,
    echoes: Echoes,
}

impl Served {
    pub fn new(host: &Arc<Host>, id: &str, shards: &Arc<Shards>) -> Arc<Self> {
        let ledger = Ledger::new(host.cluster.clone(), shards.holder_permit(), &host.home, id);
        let tenant = Tenant(split_tenant(id).map(|(namespace, _)| host.tenancies.of(host, namespace)));
        let cluster = tenant.namespace().map_or_else(
            || host.cluster.clone(),
            |it| host.cluster.impersonating(tenancy::user(it), host.options.ceilings.cache),
        );
        let (id, namespace) =
            (Arc::<str>::from(id), tenant.namespace().map(str::to_owned).or(host.options.namespace.clone()));
        let meters = Arc::new(Meters::new(&id));
        let served = Arc::new_cyclic(|served| Self {
            children: Children::new(&cluster, namespace.clone(), host.options.shards, served.clone(), ledger),
            journal: Arc::new(Journal::new(&id, tenant.is_some())),
            keyring: Keyring::default(),
            calls: Calls::new(&tenant, &meters.calls),
            meters,
            shards: shards.clone(),
            has_started: AtomicBool::new(false),
            queue: tenant.0.as_ref().map_or(&host.queue, |tenancy| &tenancy.queue).clone(),
            halt: Mutex::default(),
            id,
            host: host.clone(),
            tenant,
            cluster,
            namespace,
            permit: shards.leader_permit(),
            writes: Arc::new(Semaphore::new(MOST_WRITES_IN_FLIGHT as usize)),
            routing: RwLock::default(),
            passes: tokio::sync::RwLock::default(),
            is_active: AtomicBool::new(false),
            records: Mutex::default(),
            echoes: Echoes::default(),
        });
        host.enrol(&served);
        served
    }

    /// Those of a call, unless its resource names others.
    pub fn limits(&self) -> Limits {
        if self.tenant.is_some() { self.host.options.ceilings.limits() } else { self.host.sandboxes.limits }
    }

    pub fn routing(&self) -> Arc<Routing> {
        self.routing.read().clone()
    }

    pub fn is_active(&self) -> bool {
        self.is_active.load(Ordering::SeqCst)
    }

    /// Passes under way finish as they began. Every parent for which this is a change then gets another.
    pub fn activate(&self, routing: Routing) {
        let routing = Arc::new(routing);
        let old = std::mem::replace(&mut *self.routing.write(), routing.clone());
        let was_active = self.is_active.swap(true, Ordering::SeqCst);
        self.children.keep_only(&routing.tenures.cached());
        self.revisit(|parent| !was_active || !routing.is_like_for(&old, parent));
    }

    /// Queues parents behind any edits, those made while nobody served them included.
    pub fn revisit(&self, is_due: impl Fn(&Key) -> bool) {
        // Those on record may have gone while the plugin was not active.
        let recorded: Vec<Arc<Key>> = self.records.lock().keys().cloned().collect();
        let routing = self.routing();
        let own = routing.keys().into_iter().filter(|key| routing.tenures.of(key).is_some());
        let due = own.map(Arc::new).chain(recorded).filter(|key| is_due(key));
        let (edited, others): (Vec<_>, _) = due.partition(|key| routing.versions().any(|it| it.is_edited(key)));
        for (parents, priority) in [(edited, Priority::Urgent), (others, Priority::Routine)] {
            parents.into_iter().for_each(|parent| self.queue.add(Job { plugin: self.id.clone(), parent }, priority));
        }
    }

    /// A child that a policy has held back may pass now.
    pub fn retry_unready(&self) {
        let is_unready = |record: &ParentState| record.finding.as_ref().is_some_and(|it| it.has_troubled_child);
        let due: Vec<_> =
            self.records.lock().iter().filter(|(_, it)| is_unready(it)).map(|(key, _)| key.clone()).collect();
        due.into_iter().for_each(|parent| self.queue.add(Job { plugin: self.id.clone(), parent }, Priority::Routine));
    }

    /// Returns once no pass is under way. The caches stay warm.
    pub async fn suspend(&self) {
        self.is_active.store(false, Ordering::SeqCst);
        std::mem::take(&mut *self.halt.lock()).cancel();
        drop(self.passes.write().await);
        drop(self.writes.acquire_many(MOST_WRITES_IN_FLIGHT).await);
        // Nobody sees how the parents do from now on.
        self.records.lock().values_mut().for_each(|record| record.health = None);
    }

    /// Stops the watches too.
    pub async fn retire(&self) {
        self.suspend().await;
        let _routing = std::mem::take(&mut *self.routing.write());
        self.children.keep_only(&[]);
        let _records = std::mem::take(&mut *self.records.lock());
    }

    fn serves(&self, parent: &Key) -> bool {
        self.is_active() && self.routing.read().tenures.of(parent).is_some_and(|tenure| tenure.is_open())
    }

    /// Something has happened to a parent or to one of its children.
    pub fn notice(&self, parent: &Key, change: &Change<'_>) {
        let may_be_echo = || change.new.and_then(Stored::stamp).is_some_and(|stamp| self.echoes.hold(parent, stamp));
        if self.serves(parent) && !may_be_echo() {
            self.queue.add(Job { plugin: self.id.clone(), parent: Arc::new(parent.clone()) }, Priority::Urgent);
        }
    }

    pub fn note_orphaning(&self, parent: &Key, uid: &str) {
        let job = Job { plugin: self.id.clone(), parent: Arc::new(parent.clone()) };
        if self.shards.held().of(parent).is_some() {
            self.with_record(&job, |record| record.orphaning = Some(uid.into()));
        }
    }

    /// Where the parent stood after its last pass, if this host serves it now.
    pub fn report(&self, parent: &Key) -> Option<Report> {
        let report = self.records.lock().get(parent)?.finding.as_ref()?.report();
        report.filter(|_| self.serves(parent))
    }

    /// Of each parent that this host serves now.
    pub fn standings(&self) -> Vec<Standing> {
        let records = self.records.lock();
        records.values().filter(|_| self.is_active()).filter_map(|it| Some(it.finding.as_ref()?.standing)).collect()
    }

    pub fn health(&self, parent: &Key) -> Option<Health> {
        self.records.lock().get(parent)?.health.clone()
    }

    /// What a pass over the parent would start from, if this host serves it now.
    pub fn starting_point(&self, key: &Key) -> Option<(Arc<Version>, pintle_plan::Parent, Arc<Tracker>, Memory)> {
        let (tracker, memory) = self.records.lock().get(key).map(|it| (it.tracker.clone(), it.memory.clone()))?;
        let routing = self.serves(key).then(|| self.routing())?;
        routing.route(key).map(|(version, parent)| (version.clone(), parent, tracker, memory))
    }

    /// Runs one pass, and returns when the next is due. The outer `None` means that it has panicked.
    pub async fn pass(self: &Arc<Self>, job: &Job) -> Option<Option<(Instant, Priority)>> {
        let _under_way = self.passes.read().await;
        let (halt, Some(routing)) = (self.halt.lock().clone(), self.is_active().then(|| self.routing())) else {
            return Some(None);
        };
        let Some(turn) = routing.tenures.of(&job.parent).and_then(Tenure::enter) else {
            self.forget(job);
            return Some(None);
        };
        self.meters.waits.observe(self.queue.waited(job).as_secs_f64());
        let closing = turn.tenure.closing.clone();
        let next = if self.tenant.is_some() {
            let (served, job) = (self.clone(), job.clone());
            tokio::select! {
                next = self.tenant.drive(async move { served.serve(&job, &served.routing(), turn).await }) => next,
                () = halt.cancelled() => Some(None),
                () = closing.cancelled() => Some(None),
            }
        } else {
            Some(self.serve(job, &routing, turn).await)
        };
        if closing.is_cancelled() {
            // The pass may have brought back what went with its shard.
            self.children.keep_only(&self.shards.held().cached());
            self.queue.add(job.clone(), Priority::Routine);
        }
        next
    }

    async fn serve(&self, job: &Job, routing: &Routing, turn: Turn) -> Option<(Instant, Priority)> {
        let Some((version, parent)) = routing.route(&job.parent) else {
            self.forget(job);
            return None;
        };
        let (is_leaving, generation) =
            (!version.selects(&parent) || parent.object.is_terminating(), parent.object.generation());
        let policies = self.host.policies.edition(&self.tenant);
        let (tracker, mut memory) = self.with_record(job, |record| record.begin(version, policies));
        let world = Live::new(self, version, tracker, job.clone()).writing(turn, &parent);
        let mut listening = self.echoes.listen(&job.parent, || self.queue.add(job.clone(), Priority::Urgent));
        let outcome = pintle_plan::run(&world, &version.plugin, parent, &mut memory).await;
        let Outcome { again_at, report, writes, echoes } = outcome;
        listening.own = echoes;
        tracing::debug!(plugin = &*self.id, parent = job.title(), writes, "pass finished");
        if is_leaving && report.is_none() && again_at.is_none() {
            self.forget(job);
            return None;
        }
        // A pass that was cut short has not repeated all the reads that still matter.
        if report.is_some() {
            world.view.tracker.sweep();
        }
        let has_failed = report.as_ref().is_some_and(|report| report.failed);
        self.meters.count_pass(has_failed);
        self.with_record(job, |record| {
            if let Some(Report { standing, .. }) = report {
                let showing = Showing { standing, has_failed, generation };
                record.health = Some(Health::after(record.health.as_ref(), &version.revision, showing));
            }
            record.end(job, memory, report, &self.journal);
        });
        if policies != self.host.policies.edition(&self.tenant) {
            self.queue.add(job.clone(), Priority::Routine);
        }
        let resync = self.resync_for(job);
        Some(match again_at.map(|time| Duration::from_millis(time.saturating_sub(world.now()))) {
            Some(wait) if wait < resync => {
                (Instant::now() + wait, if has_failed { Priority::Routine } else { Priority::Urgent })
            }
            _ => (Instant::now() + resync, Priority::Routine),
        })
    }

    /// Up to a tenth early, so that parents which started together do not stay together.
    fn resync_for(&self, job: &Job) -> Duration {
        let spread = u32::try_from(RandomState::new().hash_one(job) % 100).unwrap_or_default();
        self.host.options.resync - self.host.options.resync / 1000 * spread
    }

    fn forget(&self, job: &Job) {
        // Dropped outside the lock, since ending subscriptions takes the caches' locks.
        let record = self.records.lock().remove(&job.parent);
        drop(record);
    }

    fn with_record<T>(&self, job: &Job, change: impl FnOnce(&mut ParentState) -> T) -> T {
        let mut records = self.records.lock();
        change(records.entry(job.parent.clone()).or_insert_with(|| {
            let (queue, job) = (self.queue.clone(), job.clone());
            let wake = move || queue.add(job.clone(), Priority::Urgent);
            Box::new(ParentState::new(self.cluster.tracker(self.namespace.clone(), wake)))
        }))
    }
}
