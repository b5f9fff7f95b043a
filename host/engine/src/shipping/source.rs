//! Follows a ClusterPlugin's source, and compiles what it offers.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_cluster::Tracker;
use pintle_oci::{Access, Artifact, Credentials, PublicKey, Pull, Reference};
use pintle_plan::Resource;
use pintle_plan::object::text;
use pintle_plan::request::Refusal;
use pintle_sandbox::{MAX_COMPONENT_SIZE, Program};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::Term;
use super::verdict::{Judged, Verdict};
use crate::api::{ConfigMapKey, Source, units};
use crate::packing;

const FIRST_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Offer {
    pub program: Program,
    /// By its manifest's digest, if it comes from a registry.
    pub pinned: Option<Reference>,
    /// For the copy beside the ledger, if it is small enough.
    pub packed: Option<Arc<str>>,
}

/// It follows until it is dropped.
pub struct Follower {
    pub source: Source,
    latest: watch::Receiver<Option<Judged<Offer>>>,
    _task: AbortOnDropHandle<()>,
}

impl Follower {
    pub fn start(term: &Arc<Term>, source: &Source, wake: &Arc<Notify>) -> Self {
        let (sender, latest) = watch::channel(None);
        let (term, followed, wake) = (term.clone(), source.clone(), wake.clone());
        let tell = move |news| {
            sender.send_replace(Some(news));
            wake.notify_one();
        };
        let task = tokio::spawn(async move { follow(&term, &followed, tell).await });
        Self { source: source.clone(), latest, _task: AbortOnDropHandle::new(task) }
    }

    /// `None` until the first attempt has ended.
    pub fn latest(&self) -> Option<Judged<Offer>> {
        self.latest.borrow().clone()
    }
}

async fn follow(term: &Term, source: &Source, tell: impl Fn(Judged<Offer>)) {
    let interval = match units::duration(source.poll_interval.as_deref().unwrap_or("1m")) {
        Ok(interval) => interval,
        Err(fix) => return tell(Err(Verdict::stalled("InvalidSpec", format!("source.pollInterval: {fix}")))),
    };
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let tracker = term.host.cluster.tracker(Some(term.host.home.clone()), move || wake.notify_one());
    // What was last compiled, and by what it is known: a pinned reference, or a `resourceVersion`.
    let mut known: Option<(String, Judged<Offer>)> = None;
    let mut retry = FIRST_RETRY;
    loop {
        let stamp = known.as_ref().map(|(stamp, _)| stamp.as_str());
        let looked = match (&source.oci, &source.config_map) {
            (Some(reference), _) => look_in_registry(term, source, reference, stamp).await,
            (None, Some(place)) => look_in_config_map(term, &tracker, place, stamp).await,
            (None, None) => Err(Verdict::stalled("InvalidSpec", "source: give either oci or configMap")),
        };
        let wait = match looked {
            Ok(news) => {
                known = news.or(known);
                known.iter().for_each(|(_, offer)| tell(offer.clone()));
                retry = FIRST_RETRY;
                let is_pinned = source.oci.as_ref().is_some_and(|reference| reference.contains('@'));
                if is_pinned { Duration::MAX } else { interval }
            }
            Err(problem) => {
                tell(Err(problem));
                retry = (retry * 2).min(interval);
                retry
            }
        };
        let _ = tokio::time::timeout(wait, changed.notified()).await;
    }
}

/// The outer error may pass, whereas the inner one is about the component itself.
type Looked = Judged<Option<(String, Judged<Offer>)>>;

async fn look_in_registry(term: &Term, source: &Source, reference: &str, stamp: Option<&str>) -> Looked {
    let known: Option<Reference> = stamp.and_then(|stamp| stamp.parse().ok());
    let Some(Artifact { pinned, component }) = pull(term, source, reference, known.as_ref()).await? else {
        return Ok(None);
    };
    let offer = compile(term, reference, move || Ok(component)).await;
    Ok(Some((pinned.to_string(), offer.map(|offer| Offer { pinned: Some(pinned), ..offer }))))
}

async fn look_in_config_map(term: &Term, tracker: &Tracker, place: &ConfigMapKey, stamp: Option<&str>) -> Looked {
    let resource = Arc::new(Resource::core("ConfigMap", "configmaps", true));
    let key = resource.key(place.namespace.as_ref().unwrap_or(&term.host.home), &place.name);
    let unavailable = |cause: &str| Verdict::stalled("SourceUnavailable", format!("cannot read {key}: {cause}"));
    let found = tracker.get(&resource, &key).await.map_err(|refusal| unavailable(&refusal.message))?;
    let config_map = found.ok_or_else(|| unavailable("it does not exist"))?;
    let (version, wanted) = (config_map.resource_version().to_owned(), place.key.clone());
    if stamp == Some(&version) {
        return Ok(None);
    }
    let offer = compile(term, &key.to_string(), move || packing::unpack(&config_map, wanted.as_deref())).await;
    Ok(Some((version, offer)))
}

/// Fetches with the source's credentials, and checks against its key. `None` if it is still `known`.
pub async fn pull(
    term: &Term,
    source: &Source,
    reference: &str,
    known: Option<&Reference>,
) -> Judged<Option<Artifact>> {
    let invalid =
        |field: &'static str| move |error| Verdict::stalled("InvalidSpec", format!("source.{field}: {error}"));
    let reference: Reference = reference.parse().map_err(invalid("oci"))?;
    let key: Option<PublicKey> =
        source.public_key.as_deref().map(str::parse).transpose().map_err(invalid("publicKey"))?;
    let credentials = credentials(term, source).await?;
    let access = Access { credentials, ca_bundle: source.ca_bundle.clone(), plain_http: source.plain_http };
    let (mirrors, limit) = (&source.mirrors[..], MAX_COMPONENT_SIZE);
    let pull = Pull { reference: &reference, access: &access, mirrors, key: key.as_ref(), limit };
    pull.fetch_unless(known).await.map_err(|error| {
        let reason = match error {
            pintle_oci::Error::Unsigned | pintle_oci::Error::Corrupt => "VerificationFailed",
            pintle_oci::Error::NotWasm(_) | pintle_oci::Error::TooLarge { .. } => "InvalidComponent",
            _ => "SourceUnavailable",
        };
        Verdict::stalled(reason, format!("cannot fetch {reference}: {error}"))
    })
}

async fn credentials(term: &Term, source: &Source) -> Judged<Credentials> {
    let Some(secret) = &source.pull_secret else { return Ok(Credentials::Docker) };
    let resource = Arc::new(Resource::core("Secret", "secrets", true));
    let key = resource.key(secret.namespace.as_ref().unwrap_or(&term.host.home), &secret.name);
    let found = term.host.cluster.fetch(&resource, &key).await;
    let found = found.and_then(|found| found.ok_or_else(|| Refusal::new(404, "NotFound", "it does not exist")));
    let secret =
        found.map_err(|refusal| Verdict::stalled("SourceUnavailable", format!("cannot read {key}: {refusal}")))?;
    Ok(Credentials::PullSecret(
        BASE64_STANDARD.decode(text(&secret.value()["data"][".dockerconfigjson"])).unwrap_or_default(),
    ))
}

/// `read` runs on the same blocking thread.
pub async fn compile(
    term: &Term,
    origin: &str,
    read: impl FnOnce() -> Result<Vec<u8>, String> + Send + 'static,
) -> Judged<Offer> {
    let (sandbox, limits) = (term.sandbox.clone(), term.limits);
    let load = move || {
        let component = read()?;
        let program = sandbox.load(&component, limits).map_err(|error| error.to_string())?;
        Ok(Offer { program, pinned: None, packed: packing::pack(&component).map(Arc::from) })
    };
    let loaded = tokio::task::spawn_blocking(load).await.unwrap_or_else(|error| Err(error.to_string()));
    loaded.map_err(|cause| Verdict::stalled("InvalidComponent", format!("cannot load {origin}: {cause}")))
}
