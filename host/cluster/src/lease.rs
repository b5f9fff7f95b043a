//! Leader election. Only local clocks are read, so the hosts need not agree on the time.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::Method;
use k8s_openapi::api::coordination::v1::Lease as Record;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use pintle_plan::Object;
use pintle_plan::Resource;
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, info, warn};

use crate::api::{Api, Request};
use crate::backoff::Backoff;
use crate::{path, wire};

pub const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub static LEASES: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource { api_version: "coordination.k8s.io/v1".into(), ..Resource::core("Lease", "leases", true) })
});

/// Who a Lease says holds it, even if it has run out.
pub fn holder(lease: &Object) -> Option<&str> {
    lease.value()["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

#[derive(Clone, Debug)]
pub struct LeaseSpec {
    pub namespace: String,
    pub name: String,
    pub identity: String,
    /// By when another has taken over from a holder that has gone silent. It stops writing after two thirds of that.
    pub duration: Duration,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// The right to write.
#[derive(Clone)]
pub struct Permit(Arc<dyn Fn() -> bool + Send + Sync>);

impl Permit {
    pub fn always() -> Self {
        Self::when(|| true)
    }

    pub fn when(is_valid: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(is_valid))
    }

    pub fn is_valid(&self) -> bool {
        self.0()
    }
}

/// Dropping it ends its permits at once, and leaves the record to run out.
pub struct Lease {
    candidate: Arc<Candidate>,
    renewer: Mutex<Option<AbortOnDropHandle<()>>>,
}

struct Candidate {
    api: Arc<Api>,
    spec: LeaseSpec,
    /// `namespace/name`, for messages.
    title: String,
    valid_until: watch::Sender<Option<Instant>>,
}

/// A record that we have written, and until when that lets us write.
struct Tenure {
    record: Record,
    until: Instant,
}

impl Lease {
    pub(crate) fn new(api: Arc<Api>, mut spec: LeaseSpec) -> Self {
        spec.duration = spec.duration.clamp(Duration::from_secs(1), Duration::from_secs(86_400));
        let title = printable(&format!("{}/{}", spec.namespace, spec.name), 400);
        let candidate = Candidate { api, spec, title, valid_until: watch::Sender::new(None) };
        Self { candidate: Arc::new(candidate), renewer: Mutex::default() }
    }

    /// Waits while another holds the Lease, then keeps it renewed. It fails only if waiting cannot help.
    pub async fn acquire(&self) -> Result<(), Refusal> {
        if self.permit().is_valid() {
            return Ok(());
        }
        self.stop().await;
        self.begin(self.candidate.campaign().await?);
        Ok(())
    }

    /// Takes the Lease whoever holds it, unless its record is no longer at `version`. `None` stands for no record.
    pub async fn seize(&self, version: Option<&str>) -> Result<bool, Refusal> {
        let claimed = match self.candidate.read().await {
            Ok(record) if record.metadata.resource_version.as_deref() != version => return Ok(false),
            Ok(record) => self.candidate.claim(record).await,
            Err(refusal) => Err(refusal),
        };
        match claimed {
            Ok(tenure) => self.begin(tenure),
            Err(refusal) if refusal.code == 409 => {}
            Err(refusal) => return Err(refusal),
        }
        Ok(self.permit().is_valid())
    }

    fn begin(&self, tenure: Tenure) {
        self.candidate.valid_until.send_replace(Some(tenure.until));
        let renewer = self.candidate.api.runtime.spawn(self.candidate.clone().keep(tenure));
        *self.renewer.lock() = Some(AbortOnDropHandle::new(renewer));
    }

    /// It is valid whenever the Lease is held, also when it is acquired again.
    pub fn permit(&self) -> Permit {
        let until = self.candidate.valid_until.subscribe();
        Permit::when(move || until.borrow().is_some_and(|until| Instant::now() < until))
    }

    /// Returns once the Lease is not held.
    pub async fn lost(&self) {
        let _ = self.candidate.valid_until.subscribe().wait_for(Option::is_none).await;
    }

    /// Ends the permits, then lets the next host in without waiting.
    pub async fn release(&self) {
        self.stop().await;
        // A renewal that was under way can land between the read and the write.
        for _ in 0..3 {
            match self.candidate.vacate().await {
                Ok(()) => return,
                Err(refusal) if refusal.code == 409 => {}
                Err(refusal) => {
                    let cause = printable(&refusal.message, 500);
                    return warn!("cannot release the Lease {}, which will run out: {cause}", self.candidate.title);
                }
            }
        }
    }

    async fn stop(&self) {
        let renewer = self.renewer.lock().take();
        if let Some(renewer) = renewer {
            renewer.abort();
            let _ = renewer.await;
        }
        self.candidate.valid_until.send_replace(None);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.candidate.valid_until.send_replace(None);
    }
}

impl Candidate {
    async fn campaign(&self) -> Result<Tenure, Refusal> {
        let (mut vigil, mut backoff, mut is_failing) = (Vigil::default(), Backoff::default(), false);
        loop {
            let refusal = match self.try_to_take(&mut vigil).await {
                Ok(Some(tenure)) if Instant::now() < tenure.until => return Ok(tenure),
                Err(refusal) if refusal.code != 409 => refusal,
                _ => {
                    (backoff, is_failing) = (Backoff::default(), false);
                    sleep(POLL_INTERVAL).await;
                    continue;
                }
            };
            let message = format!("cannot take the Lease {}: {}", self.title, printable(&refusal.message, 500));
            if refusal.faults_the_body() || matches!(refusal.code, 401 | 403 | 404) {
                let fix = if refusal.code == 403 { "; grant `get`, `create` and `update` on leases there" } else { "" };
                return Err(Refusal { message: message + fix, ..refusal });
            }
            if !std::mem::replace(&mut is_failing, true) {
                warn!("{message}");
            }
            sleep(backoff.next(refusal.retry_after)).await;
        }
    }

    async fn try_to_take(&self, vigil: &mut Vigil) -> Result<Option<Tenure>, Refusal> {
        let record = self.read().await?;
        if let Some(rival) = self.rival(&record) {
            if vigil.holder != rival {
                info!("waiting for the Lease {}, which {} holds", self.title, printable(rival, 200));
                rival.clone_into(&mut vigil.holder);
            }
            let seconds = record.spec.as_ref().and_then(|terms| terms.lease_duration_seconds).map(i64::from);
            let version = record.metadata.resource_version.as_deref().unwrap_or_default();
            if !vigil.has_run_out(version, seconds, self.spec.duration) {
                return Ok(None);
            }
        }
        self.claim(record).await.map(Some)
    }

    async fn keep(self: Arc<Self>, mut tenure: Tenure) {
        let cause = loop {
            match timeout_at(tenure.until, self.renew(tenure.record)).await {
                Ok(Ok(next)) => tenure = next,
                Ok(Err(rival)) => break format!("{rival} has taken it"),
                Err(_) => break "it could not be renewed in time".to_owned(),
            }
            // Permits that were ended meanwhile stay so.
            self.valid_until.send_modify(|until| *until = until.map(|_| tenure.until));
        };
        self.valid_until.send_replace(None);
        warn!("lost the Lease {}: {cause}", self.title);
    }

    /// Tries until it succeeds, or finds another holder.
    async fn renew(&self, record: Record) -> Result<Tenure, String> {
        sleep(self.spec.duration / 5).await;
        let mut outcome = self.claim(record).await;
        let mut backoff = Backoff::default();
        loop {
            let refusal = match outcome {
                Ok(tenure) => return Ok(tenure),
                Err(refusal) => refusal,
            };
            debug!("cannot renew the Lease {}: {}", self.title, printable(&refusal.message, 500));
            sleep(backoff.next(refusal.retry_after).min(self.spec.duration / 10)).await;
            outcome = match self.read().await {
                Ok(record) => match self.rival(&record) {
                    Some(rival) => return Err(printable(rival, 200)),
                    None => self.claim(record).await,
                },
                Err(refusal) => Err(refusal),
            };
        }
    }

    /// Writes us in as the holder, unless the record has changed since it was read.
    async fn claim(&self, mut record: Record) -> Result<Tenure, Refusal> {
        let LeaseSpec { name, identity, duration, labels, annotations, .. } = &self.spec;
        let now = Some(MicroTime(Timestamp::now()));
        let exists = record.metadata.resource_version.is_some();
        record.metadata.name = Some(name.clone());
        record.metadata.labels.get_or_insert_default().extend(labels.clone());
        record.metadata.annotations.get_or_insert_default().extend(annotations.clone());
        let terms = record.spec.get_or_insert_default();
        if terms.holder_identity.replace(identity.clone()).as_ref() != Some(identity) {
            terms.acquire_time.clone_from(&now);
            terms.lease_transitions = Some(terms.lease_transitions.unwrap_or(0).saturating_add(exists.into()));
        }
        // A successor needs the rest, to notice and to take over.
        terms.lease_duration_seconds = Some((duration.as_secs_f64() * 0.85).ceil() as i32);
        terms.renew_time = now;
        // Others count from when they see the write, which is later than this.
        let until = Instant::now() + *duration * 2 / 3;
        let record = self.send(if exists { Method::PUT } else { Method::POST }, Some(&record)).await?;
        Ok(Tenure { record, until })
    }

    async fn vacate(&self) -> Result<(), Refusal> {
        let mut record = self.read().await?;
        if record.spec.as_mut().and_then(|terms| terms.holder_identity.take()).as_ref() == Some(&self.spec.identity) {
            self.send(Method::PUT, Some(&record)).await?;
        }
        Ok(())
    }

    fn rival<'a>(&self, record: &'a Record) -> Option<&'a str> {
        let holder = record.spec.as_ref()?.holder_identity.as_deref()?;
        (!holder.is_empty() && holder != self.spec.identity).then_some(holder)
    }

    /// A missing record reads as a blank one.
    async fn read(&self) -> Result<Record, Refusal> {
        match self.send(Method::GET, None).await {
            Err(refusal) if refusal.code == 404 => Ok(Record::default()),
            outcome => outcome,
        }
    }

    async fn send(&self, method: Method, record: Option<&Record>) -> Result<Record, Refusal> {
        let path = match method {
            Method::POST => path::collection(&LEASES, Some(&self.spec.namespace))?,
            _ => path::object(&LEASES, &LEASES.key(&self.spec.namespace, &self.spec.name))?,
        };
        let body = record.and_then(|record| serde_json::to_vec(record).ok()).unwrap_or_default();
        // Short enough to leave time for a second try, if a connection has gone dead.
        let limit = (self.spec.duration / 4).max(Duration::from_secs(1)).min(self.api.request_timeout);
        let reply = self.api.send_within(&Request::new(method, path, body), limit).await?;
        serde_json::from_slice(&reply).map_err(|_| wire::unreadable("a Lease"))
    }
}

/// What a waiting host has seen of another's record.
#[derive(Default)]
pub struct Vigil {
    holder: String,
    unchanged: Option<(String, Instant)>,
}

impl Vigil {
    /// `seconds` is the duration in the record.
    pub fn has_run_out(&mut self, version: &str, seconds: Option<i64>, default_duration: Duration) -> bool {
        self.unchanged.take_if(|(seen, _)| seen != version);
        let (_, since) = self.unchanged.get_or_insert_with(|| (version.to_owned(), Instant::now()));
        since.elapsed() >= seconds.and_then(|it| u64::try_from(it).ok()).map_or(default_duration, Duration::from_secs)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::scripted::Script;

    #[tokio::test(start_paused = true)]
    async fn a_holder_that_cannot_renew_stops_well_before_its_lease_runs_out() {
        let (cluster, mut script) = Script::new();
        let (namespace, name, identity) = ("a".to_owned(), "b".to_owned(), "me".to_owned());
        let duration = Duration::from_secs(15);
        let (labels, annotations) = Default::default();
        let lease = cluster.lease(LeaseSpec { namespace, name, identity, duration, labels, annotations });
        let (start, permit) = (Instant::now(), lease.permit());
        let (acquired, ()) = tokio::join!(lease.acquire(), async {
            script.expect("GET").await.answer(404, "");
            script.expect("POST").await.answer(201, r#"{"metadata":{"resourceVersion":"1"}}"#);
        });
        assert!(acquired.is_ok() && permit.is_valid());
        lease.lost().await;
        assert!(!permit.is_valid());
        assert_eq!(start.elapsed().as_secs(), 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_record_runs_out_by_how_long_it_was_seen_unchanged() {
        let mut vigil = Vigil::default();
        let mut has_run_out = |version| vigil.has_run_out(version, Some(10), Duration::from_secs(1));
        for (wait, version, expected) in [(0, "1", false), (9, "1", false), (9, "2", false), (10, "2", true)] {
            advance(Duration::from_secs(wait)).await;
            assert_eq!(has_run_out(version), expected);
        }
    }
}
