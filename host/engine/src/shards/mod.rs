//! Shares the parents among the replicas, through Leases. With one shard that is plain leader election.

mod balance;
mod campaign;
mod layout;
mod roll;
mod tenure;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt as _;
use futures::future::join_all;
use parking_lot::Mutex;
use pintle_cluster::{LEASES, Lease, Permit};
use tokio::sync::watch;

pub use self::layout::Layout;
pub use self::roll::{Group, LEASE_GROUP};
pub use self::tenure::{Tenure, Tenures, Turn};

pub struct Shards {
    pub group: Group,
    /// The annotations by which the holder of a shard is found.
    advertisement: BTreeMap<String, String>,
    /// Tells the others that there is one more to share with.
    presence: Lease,
    /// With those that are being handed over.
    tenures: Mutex<BTreeMap<u8, Arc<Tenure>>>,
    open: watch::Sender<Tenures>,
}

impl Shards {
    pub fn new(group: Group, advertisement: BTreeMap<String, String>) -> Self {
        let open = watch::Sender::new(Tenures { layout: group.layout, held: Vec::new() });
        Self { presence: group.replica_lease(), group, advertisement, tenures: Mutex::default(), open }
    }

    pub fn held(&self) -> Tenures {
        self.open.borrow().clone()
    }

    pub fn changes(&self) -> watch::Receiver<Tenures> {
        self.open.subscribe()
    }

    /// For what only the holder of shard 0 writes.
    pub fn leader_permit(&self) -> Permit {
        let open = self.changes();
        Permit::when(move || open.borrow().lead().is_some_and(|lead| lead.permit.is_valid()))
    }

    /// For what the holder of any shard writes.
    pub fn holder_permit(self: &Arc<Self>) -> Permit {
        let shards = self.clone();
        Permit::when(move || shards.tenures.lock().values().any(|tenure| tenure.permit.is_valid()))
    }

    /// Returns once this host holds shard 0.
    pub async fn lead(&self) -> Arc<Tenure> {
        let mut changes = self.changes();
        loop {
            if let Some(lead) = changes.borrow_and_update().lead().filter(|lead| lead.is_open()) {
                return lead.clone();
            }
            let _ = changes.changed().await;
        }
    }

    /// Starts the work anew whenever this host comes to hold shard 0.
    pub async fn while_leading<F: Future<Output = Infallible>>(&self, work: impl Fn() -> F) -> Infallible {
        loop {
            self.lead().await.closing.run_until_cancelled(work()).await;
        }
    }

    /// Hands over every shard, once its passes have finished. Nothing may be campaigning.
    pub async fn leave(&self) {
        let tenures: Vec<_> = self.tenures.lock().values().cloned().collect();
        let withdraw = async {
            if self.presence.permit().is_valid() {
                self.presence.release().await;
                let Group { cluster, namespace, .. } = &self.group;
                if let Ok(Some(record)) =
                    cluster.fetch(&LEASES, &LEASES.key(namespace, &self.group.replica_name())).await
                {
                    self.group.delete(&record).await;
                }
            }
        };
        tokio::join!(withdraw, join_all(tenures.iter().map(|tenure| self.end(tenure))).map(drop));
    }

    fn begin(&self, shard: u8, lease: Lease) -> Arc<Tenure> {
        let tenure = Arc::new(Tenure::new(shard, lease));
        self.tenures.lock().insert(shard, tenure.clone());
        self.announce();
        tenure
    }

    async fn end(&self, tenure: &Tenure) {
        tenure.closing.cancel();
        self.announce();
        tenure.hand_over().await;
        self.tenures.lock().remove(&tenure.shard);
    }

    fn announce(&self) {
        let held = self.tenures.lock().values().filter(|tenure| tenure.is_open()).cloned().collect();
        self.open.send_replace(Tenures { layout: self.group.layout, held });
    }
}
