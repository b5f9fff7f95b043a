//! How the hosts beside the leader keep in step: they serve what its ledger says, and report back there.

use std::collections::BTreeMap;
use std::time::Duration;

use pintle_plan::Object;
use pintle_plan::report::Standing;
use pintle_plan::text::digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::controller::Controller;
use super::enforcement;
use super::verdict::{Judged, Verdict};
use crate::api::{RELEASED, Status};
use crate::rollout::canary::Progress;
use crate::rollout::{Build, Step};

const POLL: Duration = Duration::from_millis(500);

/// What the holder of one shard tells the leader.
#[derive(Serialize, Deserialize)]
struct Report {
    /// An edition of the history, or that it has stopped for good.
    serves: String,
    #[serde(flatten)]
    progress: Progress,
}

fn stopped(resource: &Object) -> String {
    format!("nothing of {}", resource.uid())
}

/// The leader says so only once it has checked for conflicts.
pub fn is_cleared(resource: &Object) -> bool {
    Status::of(resource).condition("Serving").is_some_and(|serving| serving.status == "True")
}

impl Controller {
    /// It writes nothing but its reports. The leader publishes each change, which brings another look.
    pub(super) async fn follow(&mut self, resource: &Object) -> Judged {
        let idle = Verdict::new(Standing::Paused, "Following", "");
        if resource.is_flagged(RELEASED) || (self.is_leaving && !is_cleared(resource)) {
            self.stop().await;
            self.check_ledger().await?;
            return self.report(stopped(resource), BTreeMap::new()).await.map(|()| idle);
        }
        if !self.is_leaving {
            enforcement::expect_policy(&self.shared.host, &self.served.id, resource);
        }
        self.check_seat().await?;
        self.check_ledger().await?;
        let (spec, _) = self.read_spec(resource)?;
        if let Some(missing) = self.serve(resource, &spec).await? {
            return Err(missing.retried());
        }
        let step = self.history.step().filter(|_| !self.tenures.is_empty());
        let progress = step.map(|step| Progress::by_shard(&self.served, step, self.rules.soak));
        self.report(self.edition(), progress.unwrap_or_default()).await?;
        Ok(if step.is_some() { idle.again(POLL * 2) } else { idle })
    }

    async fn report(&self, serves: String, mut progress: BTreeMap<u8, Progress>) -> Judged<()> {
        let ledger = &self.served.children.ledger;
        if ledger.contents().versions.is_empty() {
            return Ok(());
        }
        let reports = self.tenures.own().map(|shard| {
            let report = Report { serves: serves.clone(), progress: progress.remove(&shard).unwrap_or_default() };
            (shard, json!(report).to_string())
        });
        let written = ledger.record_reports(reports.collect()).await;
        written.map_err(|refusal| Verdict::refused("write the plugin's ledger", &refusal))
    }

    /// It changes whenever some parent is to get another version.
    fn edition(&self) -> String {
        let revisions: Vec<String> = self.history.in_service().map(Build::revision).collect();
        digest(json!([revisions, self.history.step().map(|step| step.id)]).to_string(), 12)
    }

    /// For each shard of another host, its progress if it has reported on this.
    async fn hear(&self, serves: &str) -> Judged<Vec<(u8, Option<Progress>)>> {
        let (ledger, foreign) = (&self.served.children.ledger, self.tenures.foreign().collect::<Vec<_>>());
        if !foreign.is_empty() {
            ledger.refresh().await.map_err(|refusal| Verdict::refused("read the plugin's ledger", &refusal))?;
        }
        let report = |shard| serde_json::from_str::<Report>(&ledger.report(shard)?).ok();
        let progress = |shard| report(shard).filter(|report| report.serves == serves).map(|report| report.progress);
        Ok(foreign.into_iter().map(|shard| (shard, progress(shard))).collect())
    }

    /// Of all shards. Also returns one that has not reported on this step, if there is such.
    pub(super) async fn progress(&self, step: &Step, soak: Duration) -> Judged<(Progress, Option<u8>)> {
        let heard = self.hear(&self.edition()).await?;
        let own = Progress::by_shard(&self.served, step, soak).into_values();
        let silent = heard.iter().find(|(_, progress)| progress.is_none()).map(|(shard, _)| *shard);
        Ok((own.chain(heard.into_iter().filter_map(|(_, progress)| progress)).sum(), silent))
    }

    /// Whether every shard has taken up the present history.
    pub(super) async fn are_all_in_step(&self) -> Judged<bool> {
        Ok(self.hear(&self.edition()).await?.iter().all(|(_, progress)| progress.is_some()))
    }

    /// Stops the plugin here, and returns once no other host can begin a pass of it.
    pub(super) async fn stop_everywhere(&mut self, resource: &Object) -> Judged<()> {
        self.stop().await;
        loop {
            let silent = self.hear(&stopped(resource)).await?.into_iter().find(|(_, progress)| progress.is_none());
            let has_served = !self.served.children.ledger.contents().versions.is_empty();
            let Some((shard, _)) = silent.filter(|_| has_served) else { return Ok(()) };
            self.publish(resource, Verdict::working("Stopping", format!("waiting for the host of shard {shard}")))
                .await;
            tokio::time::sleep(POLL).await;
        }
    }
}
