//! How a caller shows its rights without handing over its credentials, which a false host could keep.
//!
//! The caller reads an object from the API server, under its own RBAC, and sends a digest. For a
//! parent that is of the whole object. For a plugin it is of a short-lived key that the host puts on
//! the plugin's resource. A digest holds for one host and one minute.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt as _, TryStreamExt as _};
use pintle_cluster::{Cluster, Permit};
use pintle_plan::contract::{Millis, ObjectRef};
use pintle_plan::identity::CONFIG_MAPS;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::text::{digest, printable};
use pintle_plan::{Key, Object, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use subtle::ConstantTimeEq as _;
use tokio::sync::{Mutex, Semaphore};

use super::client::{escape, own_pod};
use crate::clock;
use crate::host::Host;
use crate::served::Served;
use crate::{api, ledger};

const LIFE: Millis = 60_000;

fn key_name(shard: u8) -> String {
    format!("pintle.dev/endpoint-key-{shard}")
}

/// It is the same whether or not the host serves what is asked about.
pub struct Unproven;

impl IntoResponse for Unproven {
    fn into_response(self) -> Response {
        (StatusCode::FORBIDDEN, "no proof that you may read this: ask with `pintle explain`, `logs` or `record`\n")
            .into_response()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub time: Millis,
    /// As `namespace/name`, or nothing outside a Pod.
    pub pod: String,
    /// The object with the key of the plugin that was named, if the host may be serving that.
    pub keyholder: Option<ObjectRef>,
    /// The host's first shard, or the number of shards if it has none. Each has a key of its own.
    shard: u8,
}

impl Challenge {
    pub fn at(host: &Host, time: Millis) -> Result<Self, Unproven> {
        let is_fresh = clock::now().checked_sub(time).is_some_and(|age| age <= LIFE);
        is_fresh.then(|| Self { time, pod: own_pod(host), keyholder: None, shard: 0 }).ok_or(Unproven)
    }

    pub fn answer(&self, facts: &Value) -> String {
        digest(json!([self.time, self.pod, facts]).to_string(), 64)
    }

    pub fn check(&self, given: &str, facts: &Value) -> Result<(), Unproven> {
        bool::from(given.as_bytes().ct_eq(self.answer(facts).as_bytes())).then_some(()).ok_or(Unproven)
    }

    /// The query of a [`ParentProof`].
    pub fn for_parent(&self, parent: &Object) -> String {
        let (key, version) = (escape(&parent.key().encode()), escape(parent.api_version()));
        format!("parent={key}&version={version}&time={}&proof={}", self.time, self.answer(parent.value()))
    }

    /// The proof of a plugin's key, as part of a query.
    pub async fn for_plugin(&self, cluster: &Cluster, plugin: &str) -> Result<String, Refusal> {
        let holder = fetch_all(cluster, self.keyholder.as_slice()).await?.pop();
        let key = holder.as_ref().and_then(|holder| holder.annotation(&key_name(self.shard))).unwrap_or_default();
        Ok(format!("plugin={}&key={}", escape(plugin), self.answer(&json!(key))))
    }
}

#[derive(Deserialize)]
pub struct Named {
    plugin: Option<String>,
}

/// For a tenant's plugin, the reply is the same whether or not there is one.
pub async fn challenge(State(host): State<Arc<Host>>, Query(named): Query<Named>) -> Json<Challenge> {
    let id = named.plugin.unwrap_or_default();
    let served = host.plugin(&id);
    let (resource, key) = match host.serves_files {
        true => (CONFIG_MAPS.clone(), CONFIG_MAPS.key(&host.home, &ledger::name(&id))),
        false => api::locate(&id),
    };
    let shards = served.as_ref().map(|served| served.shards.clone()).or_else(|| host.groups().pop());
    let shard = shards.and_then(|shards| shards.held().own().next()).unwrap_or(host.options.shards.count());
    if let Some(served) = &served
        && let Err(refusal) = served.keyring.renew(&host, &resource, &key, shard).await
    {
        tracing::warn!(plugin = id, cause = printable(&refusal.message, 1024), "cannot put out its key");
    }
    let is_told = served.is_some() || (split_tenant(&id).is_some() && !host.serves_files);
    let namespace = Some(key.namespace).filter(|namespace| !namespace.is_empty());
    let holder = ObjectRef { api_version: resource.api_version.clone(), kind: key.kind, namespace, name: key.name };
    Json(Challenge { time: clock::now(), pod: own_pod(&host), keyholder: is_told.then_some(holder), shard })
}

#[derive(Deserialize)]
pub struct ParentProof {
    pub parent: Key,
    #[serde(default)]
    version: String,
    #[serde(default)]
    pub time: Millis,
    #[serde(default)]
    proof: String,
}

impl ParentProof {
    pub async fn check(&self, served: &Served) -> Result<(), Unproven> {
        /// Anyone who can reach the endpoint can cause these reads.
        static READS: Semaphore = Semaphore::const_new(2);
        let (challenge, _turn) = (Challenge::at(&served.host, self.time)?, READS.acquire().await);
        let resource = served.cluster.resource(&self.version, &self.parent.kind).await.ok().flatten();
        let resource = resource.filter(|resource| resource.group() == self.parent.group).ok_or(Unproven)?;
        let parent = served.cluster.fetch(&resource, &self.parent).await.ok().flatten().ok_or(Unproven)?;
        challenge.check(&self.proof, parent.value())
    }
}

#[derive(Deserialize)]
pub struct PluginProof {
    plugin: String,
    #[serde(default)]
    time: Millis,
    #[serde(default)]
    key: String,
}

impl PluginProof {
    pub async fn check(&self, host: &Host) -> Result<Arc<Served>, Unproven> {
        let served = host.plugin(&self.plugin).ok_or(Unproven)?;
        let current = served.keyring.current.lock().await.clone().filter(|(made, ..)| clock::now() < made + LIFE);
        Challenge::at(host, self.time)?.check(&self.key, &json!(current.ok_or(Unproven)?.1))?;
        Ok(served)
    }
}

#[derive(Default)]
pub struct Keyring {
    /// When the plugin's key was made, the key, and its shard.
    current: Mutex<Option<(Millis, String, u8)>>,
    /// A proof can be sent many times, and a recording is large.
    pub recording: Mutex<()>,
}

impl Keyring {
    /// Writes at most twice a minute, however often it is asked. A file has no resource, but a ledger.
    async fn renew(&self, host: &Host, resource: &Arc<Resource>, key: &Key, shard: u8) -> Result<(), Refusal> {
        let (mut current, resource, key) = (self.current.lock().await, resource.clone(), key.clone());
        if current.as_ref().is_none_or(|(made, _, of)| clock::now() > made + LIFE / 2 || *of != shard) {
            let secret = digest(rand::random::<[u8; 32]>(), 32);
            let mut body = json!({"metadata": {"name": key.name, "annotations": {key_name(shard): secret}}});
            let operation = if host.serves_files {
                (body["apiVersion"], body["kind"], body["data"]) =
                    (json!("v1"), json!("ConfigMap"), json!({"format": ledger::FORMAT}));
                Operation::Apply { body, status: false }
            } else {
                Operation::Merge { patch: body, status: false }
            };
            host.cluster
                .write(
                    &Write { resource, key, manager: format!("pintle-endpoint-{shard}"), operation },
                    &Permit::always(),
                )
                .await?;
            *current = Some((clock::now(), secret, shard));
        }
        Ok(())
    }
}

/// Those that exist.
pub async fn fetch_all(cluster: &Cluster, targets: &[ObjectRef]) -> Result<Vec<Object>, Refusal> {
    let fetches: Vec<_> = targets.iter().map(|target| fetch(cluster, target)).collect();
    let found: Vec<_> = futures::stream::iter(fetches).buffered(16).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn fetch(
    cluster: &Cluster,
    ObjectRef { api_version, kind, namespace, name }: &ObjectRef,
) -> Result<Option<Object>, Refusal> {
    let Some(resource) = cluster.resource(api_version, kind).await? else { return Ok(None) };
    cluster.fetch(&resource, &resource.key(namespace.as_deref().unwrap_or_default(), name)).await
}
