//! Keeps the webhook's certificate current, from a Secret that all replicas share.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_cluster::{Permit, Tracker};
use pintle_plan::Object;
use pintle_plan::identity::SECRETS;
use pintle_plan::object::text;
use pintle_plan::request::{CREATE_ONLY, Operation, Refusal};
use pintle_plan::text::{digest, printable};
use serde_json::json;
use tokio::sync::Notify;

use super::certificates::{Succession, server_config};
use super::webhook::{Trust, Webhook};
use crate::belongings::own_write;
use crate::clock;
use crate::error::{Error, persist};
use crate::host::Host;

/// The host's own: the token, and the certificates unless they are supplied.
const SECRET: &str = "pintle-webhook";
const WHAT: &str = "get the webhook's certificate";
const RETRY: Duration = Duration::from_secs(2);
/// How long the API server gets to learn of a new authority.
const HEAD_START: Duration = Duration::from_secs(5);

pub struct Rotation {
    host: Arc<Host>,
    tracker: Tracker,
    changed: Arc<Notify>,
    /// Until the next turn.
    wait: Duration,
    /// What is served, and who has signed it.
    chain: String,
    authority: String,
}

struct Keys {
    chain: String,
    key: String,
    trust: Trust,
    wait: Duration,
}

impl Rotation {
    pub async fn start(host: &Arc<Host>, webhook: &Webhook) -> Result<Self, Error> {
        let changed = Arc::new(Notify::new());
        let wake = changed.clone();
        let tracker = host.cluster.tracker(Some(host.home.clone()), move || wake.notify_one());
        let mut rotation =
            Self { host: host.clone(), tracker, changed, wait: RETRY, chain: String::new(), authority: String::new() };
        let keys = persist(WHAT, || rotation.keys(webhook)).await?;
        rotation.take_up(webhook, keys).await.map_err(|refusal| Error::refused(WHAT, &refusal))?;
        Ok(rotation)
    }

    pub async fn run(mut self) {
        let (host, mut told) = (self.host.clone(), None);
        let Some(webhook) = &host.webhook else { return };
        loop {
            let _ = tokio::time::timeout(self.wait, self.changed.notified()).await;
            let taken = async { self.take_up(webhook, self.keys(webhook).await?).await };
            let failure =
                taken.await.err().filter(|refusal| !refusal.is_stale()).map(|it| printable(&it.message, 1024));
            if let Some(cause) = failure.as_ref().filter(|_| failure != told) {
                tracing::warn!(cause, "keeping the webhook's certificate");
            }
            (self.wait, told) = (if failure.is_some() { RETRY } else { self.wait }, failure);
        }
    }

    async fn take_up(&mut self, webhook: &Webhook, Keys { chain, key, mut trust, wait }: Keys) -> Result<(), Refusal> {
        let name = webhook.options.secret.as_deref().unwrap_or(SECRET);
        let tls = server_config(&chain, &key)
            .map_err(|cause| Refusal::new(400, "BadSecret", format!("Secret/{name}: {cause}")))?;
        let (authority, trusted) = (trust.authorities.clone(), webhook.trust.borrow().authorities.clone());
        let is_supplied = webhook.options.secret.is_some();
        let is_new = is_supplied && !self.authority.is_empty() && authority != self.authority;
        if is_supplied {
            // Another replica may still serve a certificate of the last authority.
            trust.authorities =
                if trusted.is_empty() || is_new { format!("{authority}\n{}", self.authority) } else { trusted };
        }
        webhook.trust.send_if_modified(|told| std::mem::replace(told, trust.clone()) != trust);
        if is_new {
            tokio::time::sleep(HEAD_START).await;
        }
        *webhook.tls.write() = Some(tls);
        if !self.chain.is_empty() && self.chain != chain {
            tracing::info!("serving a new certificate");
        }
        (self.chain, self.authority, self.wait) = (chain, authority, wait);
        Ok(())
    }

    async fn keys(&self, webhook: &Webhook) -> Result<Keys, Refusal> {
        let (token, succession) = self.own(webhook).await?;
        let life = webhook.options.certificate_life;
        let due = succession.due(millis(life)).saturating_sub(clock::now());
        let wait = Duration::from_millis(due).clamp(Duration::from_millis(50), self.host.options.resync.max(RETRY));
        let Some(name) = &webhook.options.secret else {
            let (trust, current) = (Trust { authorities: succession.authorities(), token }, succession.current);
            return Ok(Keys { chain: current.certificate, key: current.key, trust, wait });
        };
        let missing = || Refusal::new(404, "NotFound", format!("there is no Secret/{name} in {}", self.host.home));
        let secret = self.read(name).await?.ok_or_else(missing)?;
        let chain = value(&secret, "tls.crt");
        let authorities = Some(value(&secret, "ca.crt")).filter(|given| !given.is_empty()).unwrap_or(chain.clone());
        Ok(Keys { chain, key: value(&secret, "tls.key"), trust: Trust { authorities, token }, wait })
    }

    /// Any replica may advance it. Of two that try at once, one is refused and reads it again.
    async fn own(&self, webhook: &Webhook) -> Result<(String, Succession), Refusal> {
        let live = self.read(SECRET).await?;
        let stored = |key: &str| live.as_ref().map(|live| value(live, key)).filter(|stored| !stored.is_empty());
        let (name, life) = (webhook.server_name(&self.host.home), millis(webhook.options.certificate_life));
        // Hosts that go by different names share the Secret.
        let key = format!("certificates-{}", digest(&name, 12));
        let earlier: Option<Succession> = stored(&key).and_then(|json| serde_json::from_str(&json).ok());
        let succession = Succession::advanced(earlier.as_ref(), &name, clock::now(), life)
            .map_err(|error| Refusal::new(400, "BadName", format!("cannot make a certificate for {name}: {error}")))?;
        let in_use = Some(webhook.trust.borrow().token.clone()).filter(|token| !token.is_empty());
        let token = stored("token").or(in_use).unwrap_or_else(|| digest(rand::random::<[u8; 32]>(), 64));
        if earlier.as_ref() != Some(&succession) || stored("token").is_none() {
            let version = live.as_ref().map_or(CREATE_ONLY, Object::resource_version);
            let data = json!({"token": BASE64_STANDARD.encode(&token), key: BASE64_STANDARD.encode(json!(succession).to_string())});
            let metadata = json!({"name": SECRET, "namespace": self.host.home, "resourceVersion": version});
            let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            let operation = match live {
                Some(_) => Operation::Merge { patch: body, status: false },
                None => Operation::Apply { body, status: false },
            };
            let write = own_write(&SECRETS, SECRETS.key(&self.host.home, SECRET), operation);
            self.host.cluster.write(&write, &Permit::always()).await?;
        }
        Ok((token, succession))
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, Refusal> {
        let resource = SECRETS.clone();
        self.tracker.get(&resource, &resource.key(&self.host.home, name)).await
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_secs() * 1000
}

fn value(secret: &Object, key: &str) -> String {
    let bytes = BASE64_STANDARD.decode(text(&secret.value()["data"][key])).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}
