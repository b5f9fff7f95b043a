//! The handle on one API server, which ties discovery, the caches and the requests together.

use std::sync::Arc;

use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Resource};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::Instant;

use crate::api::{Api, Request, retrying};
use crate::connect::{self, ConnectError, Connection, Options};
use crate::discovery::{Discovery, Signals};
use crate::lease::{Lease, LeaseSpec, Permit};
use crate::named::Named;
use crate::registry::Registry;
use crate::store::{Change, Store, Watch};
use crate::table::{Absence, Exchange, Size};
use crate::tracker::Tracker;
use crate::wire::{self, Item};
use crate::{access, list, path, write};

/// With more, an API server gets slower, and then starts to refuse.
const MOST_WRITES_IN_FLIGHT: usize = 32;
const MOST_IMPERSONATED_WRITES_IN_FLIGHT: usize = 4;

/// Cheap to clone. Clones share their caches.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    api: Arc<Api>,
    server: String,
    default_namespace: String,
    is_in_pod: bool,
    journal: Option<mpsc::UnboundedSender<Write>>,
    writes: Semaphore,
    pub discovery: Arc<Discovery>,
    signals: Arc<Signals>,
    pub stores: Registry<Store>,
    pub named: Registry<Named>,
}

impl Cluster {
    pub async fn connect(options: Options) -> Result<Self, ConnectError> {
        connect::connect(&options).await.map(Self::new)
    }

    pub(crate) fn new(Connection { api, server, default_namespace, is_in_pod, journal }: Connection) -> Self {
        let (api, signals) = (Arc::new(api), Arc::default());
        Self(Arc::new(Shared {
            server,
            default_namespace,
            is_in_pod,
            journal,
            writes: Semaphore::new(MOST_WRITES_IN_FLIGHT),
            discovery: Arc::new(Discovery::new(&api, &signals)),
            stores: Registry::new(&api, &signals, Store::new),
            named: Registry::new(&api, &signals, Named::new),
            signals,
            api,
        }))
    }

    /// The cluster as another user has it: every request but those of discovery impersonates that
    /// user, and no cache is shared or holds more than `largest_cache` bytes of JSON.
    pub fn impersonating(&self, user: String, largest_cache: usize) -> Self {
        let Shared { api, server, default_namespace, is_in_pod, journal, discovery, signals, .. } = &*self.0;
        let api = Arc::new(api.impersonating(user, largest_cache));
        Self(Arc::new(Shared {
            server: server.clone(),
            default_namespace: default_namespace.clone(),
            is_in_pod: *is_in_pod,
            journal: journal.clone(),
            writes: Semaphore::new(MOST_IMPERSONATED_WRITES_IN_FLIGHT),
            discovery: discovery.clone(),
            stores: Registry::new(&api, signals, Store::new),
            named: Registry::new(&api, signals, Named::new),
            signals: signals.clone(),
            api,
        }))
    }

    pub(crate) fn is_impersonating(&self) -> bool {
        self.0.api.user.is_some()
    }

    /// Returns once a cache holds what the user is no longer allowed to watch, or too much.
    pub async fn revoked(&self) {
        self.0.api.revoked.cancelled().await;
    }

    /// Asks the server whether the user may do this to every object of a kind in a namespace.
    pub async fn allows(&self, verb: &str, resource: &Resource, namespace: &str) -> Result<bool, Refusal> {
        retrying(|| access::allows(&self.0.api, verb, resource, namespace)).await
    }

    /// The name by which the server knows this client.
    pub async fn user_name(&self) -> Result<String, Refusal> {
        retrying(|| access::user_name(&self.0.api)).await
    }

    pub fn server(&self) -> &str {
        &self.0.server
    }

    /// Only with in-cluster configuration.
    pub fn pod_namespace(&self) -> Option<&str> {
        self.0.is_in_pod.then(|| self.default_namespace())
    }

    /// That of the kubeconfig's context, or of the Pod.
    pub fn default_namespace(&self) -> &str {
        &self.0.default_namespace
    }

    /// A GET of something that is no object, such as a Pod's proxy. The path must be escaped.
    pub async fn get_path(&self, path: &str, limit: std::time::Duration) -> Result<bytes::Bytes, Refusal> {
        self.0.api.send_within(&Request::get(path.to_owned()), limit).await
    }

    /// `None` if the server must be asked first. It neither waits nor spawns.
    pub fn resource_now(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        self.0.discovery.resource_now(api_version, kind)
    }

    /// How a kind is served, if it is. A failed request is an error, never `None`.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.0.discovery.resource(api_version, kind).await
    }

    pub async fn resource_with_plural(
        &self,
        api_version: &str,
        plural: &str,
    ) -> Result<Option<Arc<Resource>>, Refusal> {
        self.0.discovery.resource_with_plural(api_version, plural).await
    }

    /// Tries the group's preferred version first.
    pub async fn resource_in_any_version(&self, group: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.0.discovery.resource_in_any_version(group, kind).await
    }

    /// As kubectl does: by kind, plural, singular or short name, in any case, with an optional
    /// `.group` or `.version.group`.
    pub async fn find_resource(&self, name: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.0.discovery.find_resource(name).await
    }

    /// Fires when a CRD comes, goes or changes, and now and then when none has.
    pub fn kinds_changed(&self) -> watch::Receiver<()> {
        self.0.discovery.kinds_changed()
    }

    /// Reads past the caches, and brings them up to date with the answer.
    pub async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        // No object can have a name that does not fit in a path.
        let Ok(request) = path::object(resource, key).map(Request::get) else { return Ok(None) };
        let sent = Instant::now();
        match retrying(|| self.0.api.send(&request)).await {
            Ok(body) => {
                let object = wire::decode(&body, resource)?;
                self.share_reply(resource, &body, Exchange::since(sent))?;
                Ok(Some(object))
            }
            Err(refusal) if refusal.code == 404 => {
                self.share_absence(resource, key, "", "", Exchange::since(sent));
                Ok(None)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// A whole list, straight from the server.
    pub async fn list(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        retrying(|| async {
            let mut objects = Vec::new();
            let take = |json: &[u8]| wire::decode(json, &selection.resource).map(|object| objects.push(object));
            list::all(&self.0.api, selection, take).await?;
            Ok(objects)
        })
        .await
    }

    /// Returns the object as stored, or `None` if the write has made it go. The caches and their
    /// listeners know of it before this returns. A refusal can quote the body.
    pub async fn write(&self, write: &Write, permit: &Permit) -> Result<Option<Object>, Refusal> {
        self.write_as(None, write, permit).await
    }

    /// Likewise, impersonating `user` if one is given.
    pub async fn write_as(
        &self,
        user: Option<String>,
        write: &Write,
        permit: &Permit,
    ) -> Result<Option<Object>, Refusal> {
        let Write { resource, key, operation, .. } = write;
        let request = Request { user, ..write::request(write, false)? };
        let sent = Instant::now();
        let reply = retrying(|| async {
            let _slot = self.0.writes.acquire().await;
            if !permit.is_valid() {
                return Err(Refusal::lease_lost());
            }
            self.0.api.send(&request).await
        })
        .await;
        let exchange = Exchange::since(sent);
        if let (Ok(_), Some(journal)) = (&reply, &self.0.journal) {
            // The reader may have gone.
            let _ = journal.send(write.clone());
        }
        if let Operation::Delete { uid, resource_version, .. } = operation
            && reply.as_ref().map_or_else(|refusal| refusal.code == 404, |body| write::is_status(body))
        {
            self.share_absence(resource, key, uid, resource_version, exchange);
            return Ok(None);
        }
        let body = reply?;
        let object = wire::decode(&body, resource)?;
        if write::has_removed(operation, &object) {
            self.share_absence(resource, key, object.uid(), object.resource_version(), exchange);
            return Ok(None);
        }
        if !matches!(operation, Operation::Create { dry_run: true, .. }) {
            self.share_reply(resource, &body, exchange)?;
        }
        Ok(Some(object))
    }

    /// What a write would store, without storing it or telling any cache. `user` is impersonated.
    pub async fn dry_run_as(&self, user: Option<String>, write: &Write) -> Result<Option<Object>, Refusal> {
        let request = Request { user, ..write::request(write, true)? };
        let body = retrying(|| self.0.api.send(&request)).await?;
        let is_deletion = matches!(write.operation, Operation::Delete { .. });
        (!is_deletion).then(|| wire::decode(&body, &write.resource)).transpose()
    }

    /// Equal selections share one watch. The listener is first told of all that the watch holds,
    /// before this returns, and then of each change, in order. It may read any cache, and must be quick.
    pub fn watch(&self, selection: Selection, listener: impl Fn(&Change<'_>) + Send + Sync + 'static) -> Watch {
        Watch::listening(self.0.stores.start(&scoped(selection)), Arc::new(listener))
    }

    /// Likewise, but the listener is not told of what the watch holds already.
    pub fn watch_changes(&self, selection: Selection, listener: impl Fn(&Change<'_>) + Send + Sync + 'static) -> Watch {
        Watch::new(self.0.stores.start(&scoped(selection)), Arc::new(listener))
    }

    /// With a `scope`, reads by name watch only their own namespace. Without, they watch all.
    pub fn tracker(&self, scope: Option<String>, wake: impl Fn() + Send + Sync + 'static) -> Tracker {
        Tracker::new(self.clone(), scope, Arc::new(wake))
    }

    /// The watches that are failing and the requests that got no answer. Empty when all is well.
    pub fn troubles(&self) -> Vec<String> {
        let mut troubles = [self.0.stores.troubles(), self.0.named.troubles(), self.0.api.troubles()].concat();
        troubles.sort();
        troubles.dedup();
        troubles
    }

    /// How many watches fill its caches.
    pub fn watches(&self) -> usize {
        self.0.stores.all().len() + self.0.named.all().len()
    }

    /// Of all the caches of whole selections.
    pub fn cached(&self) -> Size {
        self.0.stores.all().iter().map(|running| running.sink.size()).sum()
    }

    pub fn lease(&self, spec: LeaseSpec) -> Lease {
        Lease::new(self.0.api.clone(), spec)
    }

    fn share_reply(&self, resource: &Resource, json: &[u8], exchange: Exchange) -> Result<(), Refusal> {
        let item = Item::parse(json).filter(|item| !item.metadata.name.is_empty());
        let Some(item) = item else {
            // Reviews are answered with no name, and are not stored.
            return if write::is_status(json) { Err(wire::unreadable(&resource.kind)) } else { Ok(()) };
        };
        let key = resource.key(&item.metadata.namespace, &item.metadata.name);
        self.0.stores.covering(&key).iter().for_each(|store| store.sink.reply(resource, &item, exchange));
        self.0.named.covering(&key).iter().for_each(|named| named.sink.reply(resource, &item, exchange));
        Ok(())
    }

    fn share_absence(&self, resource: &Resource, key: &Key, uid: &str, version: &str, exchange: Exchange) {
        let key = resource.key(&key.namespace, &key.name);
        let absence = Absence { id: &wire::id(&key.namespace, &key.name), uid, version: wire::version(version) };
        self.0.stores.covering(&key).iter().for_each(|store| store.sink.absence(&absence, exchange));
        self.0.named.covering(&key).iter().for_each(|named| named.sink.absence(&absence, exchange));
    }
}

/// A namespace means nothing to a cluster-scoped kind.
pub(crate) fn scoped(mut selection: Selection) -> Selection {
    selection.namespace.take_if(|_| !selection.resource.namespaced);
    selection
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::scripted::Script;
    use crate::stored::samples::{config_maps, json};

    fn start_write(cluster: &Cluster) -> tokio::task::JoinHandle<Result<Option<Object>, Refusal>> {
        let (cluster, resource) = (cluster.clone(), config_maps());
        let operation = Operation::Merge { patch: json!({}), status: false };
        let write = Write { key: resource.key("a", "x"), resource, manager: "test".to_owned(), operation };
        tokio::spawn(async move { cluster.write(&write, &Permit::always()).await })
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_without_an_answer_is_not_repeated_and_is_a_trouble_until_one_succeeds() {
        let (cluster, mut script) = Script::new();
        let write = start_write(&cluster);
        let _unanswered = script.expect("PATCH").await;
        assert_eq!(write.await.unwrap().unwrap_err().code, 0);
        assert!(script.is_quiet_for(Duration::from_secs(10)).await);
        assert!(cluster.troubles()[0].contains("did not answer PATCH /api/v1/namespaces/a/configmaps/x"));

        let write = start_write(&cluster);
        script.expect("PATCH").await.answer(200, &json("x", "u", 1));
        assert!(write.await.unwrap().is_ok() && cluster.troubles().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn writes_beyond_the_limit_wait_for_a_slot() {
        let (cluster, mut script) = Script::new();
        let _writes: Vec<_> = (0..=MOST_WRITES_IN_FLIGHT).map(|_| start_write(&cluster)).collect();
        let mut calls = Vec::new();
        for _ in 0..MOST_WRITES_IN_FLIGHT {
            calls.push(script.expect("PATCH").await);
        }
        assert!(script.is_quiet_for(Duration::from_secs(10)).await);
        calls.remove(0).answer(200, &json("x", "u", 1));
        assert!(!script.is_quiet_for(Duration::from_secs(1)).await);
    }
}
