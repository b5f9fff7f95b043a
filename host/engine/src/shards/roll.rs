//! The Leases of one group of replicas: one for each shard and, with several shards, one for each replica.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use pintle_cluster::{Cluster, LEASES, Lease, LeaseSpec, Permit, Vigil};
use pintle_plan::Object;
use pintle_plan::request::{Operation, Refusal};
use pintle_plan::selector::Selector;
use pintle_plan::text::digest;
use pintle_plan::world::Selection;

use super::Layout;
use crate::belongings::own_write;

/// A label with a hash of the group's name.
pub const LEASE_GROUP: &str = "pintle.dev/lease-group";
/// An annotation with the number of shards that the holder goes by.
const SHARDS: &str = "pintle.dev/shards";

#[derive(Clone)]
pub struct Group {
    pub cluster: Cluster,
    pub namespace: String,
    /// That of the Lease of shard 0.
    pub name: String,
    pub identity: String,
    pub duration: Duration,
    pub layout: Layout,
}

/// One Lease, as it was last seen.
pub struct Seat {
    /// `None` for a replica's own.
    pub shard: Option<u8>,
    pub has_run_out: bool,
    record: Object,
}

/// Tells from one call to the next which Leases have run out.
#[derive(Default)]
pub struct Roll(HashMap<String, Vigil>);

impl Group {
    pub fn shard_lease(&self, shard: u8, advertisement: &BTreeMap<String, String>) -> Lease {
        let name = if shard == 0 { self.name.clone() } else { format!("{}.shard-{shard}", self.name) };
        self.lease(name, advertisement.clone())
    }

    pub fn replica_lease(&self) -> Lease {
        self.lease(self.replica_name(), BTreeMap::new())
    }

    pub fn replica_name(&self) -> String {
        format!("{}.replica-{}", self.name, digest(&self.identity, 12))
    }

    fn lease(&self, name: String, mut annotations: BTreeMap<String, String>) -> Lease {
        annotations.insert(SHARDS.into(), self.layout.count().to_string());
        let (namespace, identity) = (self.namespace.clone(), self.identity.clone());
        let labels = [(LEASE_GROUP.into(), digest(&self.name, 16))].into();
        self.cluster.lease(LeaseSpec { namespace, name, identity, duration: self.duration, labels, annotations })
    }

    /// One that is left behind only takes up room, until the next replica tries.
    pub async fn delete(&self, record: &Object) {
        let (uid, resource_version) = (record.uid().into(), record.resource_version().into());
        let operation = Operation::Delete { uid, resource_version, orphan: false };
        let write = own_write(&LEASES, record.key(), operation);
        let _ = self.cluster.write(&write, &Permit::always()).await;
    }

    /// Whoever holds a shard while going by another number of them, with that number.
    pub fn dissenter<'a>(&self, seats: &'a [Seat]) -> Option<(&'a str, u8)> {
        let held = seats.iter().filter(|seat| seat.shard.is_some());
        held.filter_map(|seat| Some((seat.holder()?, seat.layout())))
            .find(|(holder, layout)| *holder != self.identity && *layout != self.layout)
            .map(|(holder, layout)| (holder, layout.count()))
    }
}

impl Roll {
    pub async fn call(&mut self, group: &Group) -> Result<Vec<Seat>, Refusal> {
        let labels = Selector::equals(LEASE_GROUP, &digest(&group.name, 16));
        let selection = Selection { resource: LEASES.clone(), namespace: Some(group.namespace.clone()), labels };
        let listed = tokio::time::timeout(group.duration, group.cluster.list(&selection)).await;
        let records = match listed.unwrap_or_else(|_| Err(Refusal::new(0, "NoAnswer", "no answer came in time"))) {
            // Hosts with these rights cannot have several shards.
            Err(refusal) if refusal.code == 403 && !group.layout.is_split() => Vec::new(),
            listed => listed?,
        };
        self.0.retain(|name, _| records.iter().any(|record| record.name() == name));
        let seat = |record: Object| {
            let shard = match record.name().strip_prefix(&group.name)? {
                "" => Some(0),
                rest if rest.starts_with(".replica-") => None,
                rest => Some(rest.strip_prefix(".shard-")?.parse().ok()?),
            };
            let (vigil, seconds) =
                (self.0.entry(record.name().into()).or_default(), &record.value()["spec"]["leaseDurationSeconds"]);
            let has_run_out = vigil.has_run_out(record.resource_version(), seconds.as_i64(), group.duration);
            Some(Seat { shard, has_run_out, record })
        };
        Ok(records.into_iter().filter_map(seat).collect())
    }
}

impl Seat {
    pub fn record(&self) -> &Object {
        &self.record
    }

    /// Even if it has run out.
    pub fn last_holder(&self) -> Option<&str> {
        pintle_cluster::holder(&self.record)
    }

    pub fn holder(&self) -> Option<&str> {
        self.last_holder().filter(|_| !self.has_run_out)
    }

    pub fn layout(&self) -> Layout {
        self.record.annotation(SHARDS).and_then(|count| count.parse().ok()).unwrap_or_default()
    }
}
