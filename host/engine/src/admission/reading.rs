//! The cluster as a policy reads it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_cluster::{Cluster, Tracker, Watch};
use pintle_plan::access::Rule;
use pintle_plan::call::{ReviewCall, ReviewResult};
use pintle_plan::contract::{LogLevel, Millis};
use pintle_plan::policy::Reviewer;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::{Lookup, Selection, View};
use pintle_plan::{Key, Object, Resource};
use tokio::time::Instant;

use super::Policy;
use crate::clock;
use crate::error::{Error, persist_briefly};

/// What no review has read for this long is let go, unless it was filled at the start.
const IDLE: Duration = Duration::from_secs(600);

pub struct Caches {
    whole: Vec<(Selection, Watch)>,
    /// Keeps the kinds, and the objects that rules name.
    _named: Tracker,
    /// For all other reads.
    tracker: Tracker,
    swept: Mutex<Instant>,
}

impl Caches {
    /// A rule for any kind, or for one that is not served yet, is left until it is first read by.
    pub async fn fill(cluster: &Cluster, only: Option<String>, rules: &[Rule]) -> Result<Self, Error> {
        let (mut whole, named) = (Vec::new(), cluster.tracker(only.clone(), || {}));
        for rule in rules.iter().filter(|rule| rule.group != "*" && rule.kind != "*") {
            let what = format!("list and watch {}", rule.title());
            let resource = persist_briefly(&what, || cluster.resource_in_any_version(&rule.group, &rule.kind)).await?;
            let Some(resource) = resource else { continue };
            let namespaces = match (&only, resource.namespaced) {
                (Some(_), false) => continue,
                (Some(_), true) => vec![only.clone()],
                (None, true) if !rule.namespaces.is_empty() => rule.namespaces.iter().cloned().map(Some).collect(),
                (None, _) => vec![None],
            };
            for namespace in namespaces {
                if rule.names.is_empty() || (resource.namespaced && namespace.is_none()) {
                    let selection = Selection { resource: resource.clone(), namespace, labels: Selector::default() };
                    let watch = cluster.watch_changes(selection.clone(), |_| {});
                    persist_briefly(&what, || watch.synced()).await?;
                    whole.push((selection, watch));
                    continue;
                }
                for key in rule.names.iter().map(|name| resource.key(namespace.as_deref().unwrap_or_default(), name)) {
                    persist_briefly(&what, || named.get(&resource, &key)).await?;
                }
            }
        }
        Ok(Self { whole, _named: named, tracker: cluster.tracker(only, || {}), swept: Mutex::new(Instant::now()) })
    }

    fn covering(&self, resource: &Arc<Resource>, namespace: Option<&str>) -> Option<&Watch> {
        let covers = |it: &Selection| {
            it.resource == *resource && (it.namespace.is_none() || it.namespace.as_deref() == namespace)
        };
        self.whole.iter().find(|(selection, _)| covers(selection)).map(|(_, watch)| watch)
    }

    fn sweep(&self) {
        let mut swept = self.swept.lock();
        if swept.elapsed() > IDLE {
            *swept = Instant::now();
            self.tracker.sweep();
        }
    }
}

/// The surroundings of one review.
#[derive(Clone)]
pub struct Reading {
    policy: Arc<Policy>,
    about: Arc<Key>,
}

impl Reading {
    pub fn new(policy: &Arc<Policy>, about: &Arc<Key>) -> Self {
        policy.caches.sweep();
        Self { policy: policy.clone(), about: about.clone() }
    }

    fn tracker(&self) -> &Tracker {
        &self.policy.caches.tracker
    }
}

impl View for Reading {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        self.tracker().resource_now(api_version, kind)
    }

    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>> {
        match self.policy.caches.covering(resource, Some(&key.namespace)) {
            Some(watch) => Some(watch.get(&key.namespace, &key.name)),
            None => self.tracker().get_now(resource, key),
        }
    }

    fn select(&self, selection: &Selection) -> Option<Vec<Object>> {
        match self.policy.caches.covering(&selection.resource, selection.namespace.as_deref()) {
            Some(watch) => Some(watch.matching(selection.namespace.as_deref(), &selection.labels)),
            None => self.tracker().select_now(selection),
        }
    }

    fn log(&self, level: LogLevel, line: &str) {
        self.policy.journal.log(level, &self.about, line);
    }
}

impl Lookup for Reading {
    async fn find_kind(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.policy.tenant.pace_request().await;
        self.tracker().resource(api_version, kind).await
    }

    async fn find_object(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.tracker().get(resource, key).await
    }

    async fn find_list(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        self.tracker().select(selection).await
    }
}

impl Reviewer for Reading {
    fn now(&self) -> Millis {
        clock::now()
    }

    fn seed(&self) -> [u8; 32] {
        rand::random()
    }

    fn view(&self) -> Arc<dyn View> {
        Arc::new(self.clone())
    }

    async fn call(&self, call: ReviewCall) -> ReviewResult {
        let program = self.policy.program.clone();
        self.policy.calls.run(move || program.review(call)).await
    }
}
