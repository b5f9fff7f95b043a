//! Follows a plugin's source, and compiles what it offers.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use pintle_cluster::Tracker;
use pintle_oci::{Access, Artifact, Credentials, PublicKey, Pull, Reference};
use pintle_plan::Key;
use pintle_plan::identity::CONFIG_MAPS;
use pintle_plan::identity::SECRETS;
use pintle_plan::object::text;
use pintle_plan::request::Refusal;
use pintle_sandbox::{LoadError, MAX_COMPONENT_SIZE, Program};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::verdict::{Judged, Verdict};
use crate::Error;
use crate::api::{ConfigMapKey, Source, units};
use crate::packing;
use crate::served::Served;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const TENANTS_SHORTEST_POLL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Offer {
    pub program: Program,
    /// By its manifest's digest, if it comes from a registry.
    pub pinned: Option<Reference>,
    /// For the copy beside the ledger, if it is small enough.
    pub packed: Option<Packed>,
}

/// A packed component, until it is known to be no longer needed.
pub type Packed = Arc<Mutex<Option<Arc<str>>>>;

/// It follows until it is dropped.
pub struct SourceWatch {
    pub source: Source,
    latest: watch::Receiver<Option<Judged<Offer>>>,
    _task: AbortOnDropHandle<()>,
}

impl SourceWatch {
    pub fn start(served: &Arc<Served>, source: &Source, wake: &Arc<Notify>) -> Self {
        let (sender, latest) = watch::channel(None);
        let (served, followed, wake) = (served.clone(), source.clone(), wake.clone());
        let tell = move |news| {
            sender.send_replace(Some(news));
            wake.notify_one();
        };
        let task = tokio::spawn(async move { follow(&served, &followed, tell).await });
        Self { source: source.clone(), latest, _task: AbortOnDropHandle::new(task) }
    }

    /// `None` until the first attempt has ended.
    pub fn latest(&self) -> Option<Judged<Offer>> {
        self.latest.borrow().clone()
    }
}

async fn follow(served: &Served, source: &Source, tell: impl Fn(Judged<Offer>)) {
    let interval = match units::duration(source.poll_interval.as_deref().unwrap_or("1m")) {
        Ok(interval) if served.tenant.is_some() => interval.max(TENANTS_SHORTEST_POLL),
        Ok(interval) => interval,
        Err(fix) => return tell(Err(Verdict::stalled("InvalidSpec", format!("source.pollInterval: {fix}")))),
    };
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let tracker = served.cluster.tracker(Some(served.host.home.clone()), move || wake.notify_one());
    // What was last compiled, and by what it is known: a pinned reference, or a `resourceVersion`.
    let mut known: Option<(String, Judged<Offer>)> = None;
    let mut retry = FIRST_RETRY;
    loop {
        let stamp = known.as_ref().map(|(stamp, _)| stamp.as_str());
        let look = async {
            match (&source.oci, &source.config_map) {
                (Some(reference), _) => look_in_registry(served, source, reference, stamp).await,
                (None, Some(place)) => look_in_config_map(served, &tracker, place, stamp).await,
                (None, None) => Err(Verdict::stalled("InvalidSpec", "source: give either oci or configMap")),
            }
        };
        let looked = in_turn(served, look).await;
        let wait = match looked {
            Ok(news) => {
                known = news.or(known);
                known.iter().for_each(|(_, offer)| tell(offer.clone()));
                retry = FIRST_RETRY;
                tracker.drop_bodies();
                let is_tag =
                    source.oci.as_ref().is_some_and(|it| it.parse::<Reference>().is_ok_and(|it| it.digest().is_none()));
                if is_tag { interval } else { Duration::MAX }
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

/// A tenant takes no turn, so that it can hold up nobody else.
pub async fn in_turn<T>(served: &Served, load: impl Future<Output = T>) -> T {
    if served.tenant.is_some() { load.await } else { served.host.loading.take(load).await }
}

/// The outer error may pass, whereas the inner one is about the component itself.
type Looked = Judged<Option<(String, Judged<Offer>)>>;

async fn look_in_registry(served: &Served, source: &Source, reference: &str, stamp: Option<&str>) -> Looked {
    let known: Option<Reference> = stamp.and_then(|stamp| stamp.parse().ok());
    let Some(Artifact { pinned, component }) = pull(served, source, reference, known.as_ref()).await? else {
        return Ok(None);
    };
    let offer = offer(served, reference, move || Ok(component)).await?;
    Ok(Some((pinned.to_string(), offer.map(|offer| Offer { pinned: Some(pinned), ..offer }))))
}

async fn look_in_config_map(served: &Served, tracker: &Tracker, place: &ConfigMapKey, stamp: Option<&str>) -> Looked {
    let key = CONFIG_MAPS.key(place.namespace.as_ref().unwrap_or(&served.host.home), &place.name);
    let found = tracker.get(&CONFIG_MAPS, &key).await.map_err(|refusal| unreadable(&key, &refusal))?;
    let config_map = found.ok_or_else(|| unreadable(&key, &absence()))?;
    let (version, wanted) = (config_map.resource_version().to_owned(), place.key.clone());
    if stamp == Some(&version) {
        return Ok(None);
    }
    let offer = offer(served, &key.to_string(), move || packing::unpack(&config_map, wanted.as_deref())).await?;
    Ok(Some((version, offer)))
}

/// Fetches with the source's credentials, and checks against its key. `None` if it is still `known`.
pub async fn pull(
    served: &Served,
    source: &Source,
    reference: &str,
    known: Option<&Reference>,
) -> Judged<Option<Artifact>> {
    let invalid =
        |field: &'static str| move |error| Verdict::stalled("InvalidSpec", format!("source.{field}: {error}"));
    let reference: Reference = reference.parse().map_err(invalid("oci"))?;
    let key: Option<PublicKey> =
        source.public_key.as_deref().map(str::parse).transpose().map_err(invalid("publicKey"))?;
    if served.tenant.is_some() {
        let allowed = served.host.options.ceilings.check_pull(&reference, source);
        allowed.map_err(|why| Verdict::stalled("RegistryNotAllowed", why))?;
    }
    let credentials = credentials(served, source).await?;
    let access = Access { credentials, ca_bundle: source.ca_bundle.clone(), plain_http: source.plain_http };
    let (mirrors, limit) = (&source.mirrors[..], largest(served));
    let pull = Pull { reference: &reference, access: &access, mirrors, key: key.as_ref(), limit };
    pull.fetch_unless(known).await.map_err(|error| {
        let reason = match error {
            pintle_oci::Error::Unsigned | pintle_oci::Error::Corrupt => "VerificationFailed",
            pintle_oci::Error::NotWasm(_) | pintle_oci::Error::TooLarge { .. } => "InvalidComponent",
            pintle_oci::Error::BadReference(_) => "InvalidSpec",
            _ => "SourceUnavailable",
        };
        Verdict::stalled(reason, format!("cannot fetch {reference}: {error}"))
    })
}

async fn credentials(served: &Served, source: &Source) -> Judged<Credentials> {
    let Some(secret) = &source.pull_secret else {
        return Ok(if served.tenant.is_some() { Credentials::Anonymous } else { Credentials::Docker });
    };
    let resource = SECRETS.clone();
    let key = resource.key(secret.namespace.as_ref().unwrap_or(&served.host.home), &secret.name);
    let found = served.cluster.fetch(&resource, &key).await;
    let found = found.and_then(|found| found.ok_or_else(absence));
    let secret = found.map_err(|refusal| unreadable(&key, &refusal))?;
    Ok(Credentials::PullSecret(
        BASE64_STANDARD.decode(text(&secret.value()["data"][".dockerconfigjson"])).unwrap_or_default(),
    ))
}

/// The outer error may pass.
async fn offer(
    served: &Served,
    origin: &str,
    read: impl FnOnce() -> Result<Vec<u8>, String> + Send + 'static,
) -> Judged<Judged<Offer>> {
    let finish = |program, component: &[u8]| {
        let packed = packing::pack(component).map(|packed| Arc::new(Mutex::new(Some(packed.into()))));
        Offer { program, pinned: None, packed }
    };
    match compile(served, origin, read, finish).await {
        Err(passing) if passing.again.is_some() => Err(passing),
        compiled => Ok(compiled),
    }
}

/// `read` and `finish` run on the same blocking thread.
pub async fn compile<T: Send + 'static>(
    served: &Served,
    origin: &str,
    read: impl FnOnce() -> Result<Vec<u8>, String> + Send + 'static,
    finish: fn(Program, &[u8]) -> T,
) -> Judged<T> {
    let (sandboxes, limits) = (served.host.sandboxes.clone(), served.limits());
    let (is_tenants, largest) = (served.tenant.is_some(), largest(served));
    let cannot_load = format!("cannot load {origin}");
    let unfit = move |cause: &dyn Display| Verdict::stalled("InvalidComponent", format!("{cannot_load}: {cause}"));
    let fault = unfit(&"the host failed: please report this").retried();
    let load = move || {
        let component = read().map_err(|cause| unfit(&cause))?;
        if is_tenants && component.len() > largest {
            let fix = "make it smaller, or have an administrator raise --tenant-component-size";
            return Err(unfit(&format!("it is past the limit of {} MiB for a tenant: {fix}", largest >> 20)));
        }
        let sandbox = if is_tenants { sandboxes.for_tenants() } else { Ok(sandboxes.main.clone()) };
        match sandbox.map_err(|error| unfit(&error).retried())?.load(&component, limits) {
            Ok(program) => Ok(finish(program, &component)),
            Err(error @ LoadError::Interrupted(_)) => Err(unfit(&error).retried()),
            Err(error) => Err(unfit(&error)),
        }
    };
    served.tenant.compile(load).await.unwrap_or(Err(fault))
}

fn largest(served: &Served) -> usize {
    if served.tenant.is_some() {
        served.host.options.ceilings.component_size.min(MAX_COMPONENT_SIZE)
    } else {
        MAX_COMPONENT_SIZE
    }
}

fn absence() -> Refusal {
    Refusal::new(404, "NotFound", "it does not exist")
}

fn unreadable(key: &Key, refusal: &Refusal) -> Verdict {
    match Error::refused(&format!("read {key}"), refusal) {
        error @ Error::TenantForbidden { .. } => error.into(),
        _ => Verdict::stalled("SourceUnavailable", format!("cannot read {key}: {refusal}")),
    }
}
