//! Takes this host's part of the shards, and gives up what is beyond it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use pintle_cluster::{Lease, POLL_INTERVAL};
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use tokio::task::JoinSet;

use super::roll::{Roll, Seat};
use super::{Shards, balance};

struct Campaign<'a> {
    shards: &'a Arc<Shards>,
    roll: Roll,
    /// Each lasts as long as one tenure.
    tenures: JoinSet<()>,
    has_held: bool,
    /// The last warning, which is not repeated.
    told: String,
}

impl Shards {
    /// Fails only for what keeps the host from its first shard.
    pub async fn campaign(self: &Arc<Self>) -> Result<Infallible, Refusal> {
        let (roll, tenures, has_held, told) = Default::default();
        let mut campaign = Campaign { shards: self, roll, tenures, has_held, told };
        loop {
            let round = if self.group.layout.is_split() { campaign.share().await } else { campaign.elect().await };
            match round {
                Ok(()) => {}
                Err(refusal)
                    if !campaign.has_held && (refusal.faults_the_body() || matches!(refusal.code, 401 | 403 | 404)) =>
                {
                    return Err(refusal);
                }
                Err(refusal) => {
                    campaign.warn(printable(&refusal.message, 1024));
                    tokio::time::sleep(refusal.retry_after.unwrap_or(POLL_INTERVAL)).await;
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

impl Campaign<'_> {
    /// Returns when the only shard is lost.
    async fn elect(&mut self) -> Result<(), Refusal> {
        if self.call().await?.is_some() {
            let lease = self.lease(0);
            lease.acquire().await?;
            self.confirm(vec![(0, lease)]).await?;
            self.tenures.join_next().await;
        }
        Ok(())
    }

    async fn share(&mut self) -> Result<(), Refusal> {
        while self.tenures.try_join_next().is_some() {}
        let Shards { group, presence, tenures, .. } = &**self.shards;
        presence.acquire().await?;
        let Some(seats) = self.call().await? else { return Ok(()) };
        for gone in seats.iter().filter(|seat| seat.shard.is_none() && seat.has_run_out) {
            group.delete(gone.record()).await;
        }
        let seat = |shard| seats.iter().find(|seat| seat.shard == Some(shard));
        let holders: Vec<_> = group.layout.shards().map(|shard| seat(shard)?.holder()).collect();
        let quota = balance::quota(&group.identity, &self.replicas(&seats), &holders);

        let (held, mut taken) = (self.shards.held().held, Vec::new());
        held.iter().skip(quota).for_each(|surplus| surplus.closing.cancel());
        for (shard, holder) in group.layout.shards().zip(holders) {
            // One in its own name is from before a restart.
            let is_due = holder.map_or(held.len() + taken.len() < quota, |holder| holder == group.identity);
            if is_due && !tenures.lock().contains_key(&shard) {
                let lease = self.lease(shard);
                if lease.seize(seat(shard).map(|seat| seat.record().resource_version())).await? {
                    taken.push((shard, lease));
                }
            }
        }
        if taken.is_empty() { Ok(()) } else { self.confirm(taken).await }
    }

    /// One that has let a shard's Lease run out is taken for dead, though its own may last a little longer.
    fn replicas<'a>(&self, seats: &'a [Seat]) -> BTreeSet<&'a str> {
        let layout = self.shards.group.layout;
        let present = seats.iter().filter(|seat| seat.shard.is_none() && seat.layout() == layout);
        let lapsed = seats.iter().filter(|seat| seat.has_run_out && seat.shard.is_some_and(|it| it < layout.count()));
        &present.filter_map(Seat::holder).collect::<BTreeSet<_>>() - &lapsed.filter_map(Seat::last_holder).collect()
    }

    /// Of two hosts that take Leases at once under different numbers of shards, at least one sees the other here.
    async fn confirm(&mut self, taken: Vec<(u8, Lease)>) -> Result<(), Refusal> {
        let called = self.call().await;
        for (shard, lease) in taken {
            if !matches!(called, Ok(Some(_))) {
                lease.release().await;
                continue;
            }
            let (shards, tenure) = (self.shards.clone(), self.shards.begin(shard, lease));
            (self.has_held, self.told) = (true, String::new());
            if shards.group.layout.is_split() {
                tracing::info!(lease = shards.group.name, shard, "took a shard");
            }
            self.tenures.spawn(async move {
                let lease = &shards.group.name;
                match tenure.closing.run_until_cancelled(tenure.lease.lost()).await {
                    Some(()) => tracing::warn!(lease, shard, "lost the Lease: writing nothing until it is back"),
                    None => tracing::info!(lease, shard, "handing a shard over"),
                }
                shards.end(&tenure).await;
            });
        }
        called.map(drop)
    }

    /// `None` while shards of another size are in use, which overlap ours.
    async fn call(&mut self) -> Result<Option<Vec<Seat>>, Refusal> {
        let group = &self.shards.group;
        let seats = self.roll.call(group).await.map_err(|refusal| {
            let fix = if refusal.code == 403 { "; grant `list` and `delete` on leases there" } else { "" };
            Refusal { message: format!("cannot list the Leases in {}: {refusal}{fix}", group.namespace), ..refusal }
        })?;
        let Some((holder, count)) = group.dissenter(&seats) else { return Ok(Some(seats)) };
        let holder = printable(holder, 200);
        self.warn(format!("standing by until every host with --shards {count} has stopped, such as {holder}"));
        Ok(None)
    }

    fn lease(&self, shard: u8) -> Lease {
        self.shards.group.shard_lease(shard, &self.shards.advertisement)
    }

    fn warn(&mut self, message: String) {
        if message != self.told {
            tracing::warn!(lease = self.shards.group.name, "{message}");
            self.told = message;
        }
    }
}
