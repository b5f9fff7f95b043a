//! Takes a new host through a scenario's steps. Every run has the same names, so that hashes are equal too.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pintle_tests::status::text;
use pintle_tests::*;

use super::disturbance::{Disturbance, Write};
use super::scenario::{STEPS, Scenario, Step, named_by};
use super::state::{Collection, Observer, State, compare, is_at_rest, is_change, list};

/// Longer than the host's first pause before it repeats a request.
const LULL: Duration = Duration::from_millis(150);
/// What Kubernetes makes for workloads. A later run would take it over.
const LEFT_BY_WORKLOADS: [&str; 4] = ["ReplicaSet", "ControllerRevision", "Pod", "PersistentVolumeClaim"];

/// What the undisturbed run did.
pub struct Reference {
    pub steps: Vec<Outcome>,
    /// The resources whose watches tell of the scenario's objects.
    pub watched: BTreeSet<String>,
}

pub struct Outcome {
    pub writes: Vec<Write>,
    state: State,
}

/// The place where one scenario is run, over and over.
pub struct Stage<'a> {
    cluster: Cluster,
    scenario: &'a Scenario,
    /// Wherever a run may have left something.
    used: BTreeSet<Collection>,
}

impl<'a> Stage<'a> {
    pub async fn new(cluster: &Cluster, scenario: &'a Scenario) -> Self {
        let mut used = BTreeSet::new();
        for (name, metadata) in scenario.namespaces.iter().chain([(&scenario.name, &json!({}))]) {
            let mut metadata = metadata.clone();
            metadata["name"] = json!(name);
            cluster.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
            cluster.in_namespace(name).object("ServiceAccount", "default").exists().await;
            used.extend(LEFT_BY_WORKLOADS.map(|kind| (name.clone(), kind.to_owned())));
        }
        Self { cluster: cluster.in_namespace(&scenario.name), scenario, used }
    }

    /// Resyncs are frequent here, so that passes without a write can show that a step has settled.
    pub async fn undisturbed(&mut self) -> Reference {
        let proxy = self.begin().await;
        let host = self.host(&proxy).flag("--resync", "250ms").start().await;
        let (scenario, parent) = (self.scenario, named_by(&self.cluster, &self.scenario.parent));
        let (mut observer, mut steps) = (Observer::new(&self.cluster, scenario, &proxy), Vec::new());
        for step in STEPS {
            let began = Instant::now();
            scenario.take(step, &self.cluster).await;
            match step {
                Step::Delete => parent.gone().await,
                _ if scenario.decorator => {}
                _ => drop(parent.ready().await),
            }
            let settled = eventually(format!("the step {step:?} to settle"), async || {
                let earlier = (changes(&proxy, began).len(), observer.objects(&mut self.used).await);
                match step {
                    Step::Delete => proxy.lull(LULL).await,
                    _ => host.resyncs(&parent, 2).await,
                }
                let objects = observer.objects(&mut self.used).await;
                let writes = changes(&proxy, began).len();
                ensure(step != Step::Update || writes > 0, "that the update caused no write")?;
                ensure(earlier == (writes, objects.clone()), "that objects are still changing")?;
                objects.iter().try_for_each(|object| is_at_rest(object, &objects)).map(|()| objects)
            });
            let (objects, writes) = (settled.await, changes(&proxy, began));
            steps.push(Outcome {
                state: observer.state(step, &objects, &writes),
                writes: Write::all(scenario, &writes),
            });
            observer.remember(step, &objects);
        }
        host.stop().await;
        let resources = |picks| proxy.seen(picks).iter().map(|it| it.target().0.to_owned()).collect::<BTreeSet<_>>();
        let mut touched = resources(Match::any().when(is_change));
        touched.extend(observer.kinds().map(|kind| format!("{}s", kind.to_lowercase())));
        Reference { steps, watched: &resources(Match::watches()) & &touched }
    }

    /// Returns in how many steps the disturbance sprang. Resyncs are too rare to make up for a missed change.
    pub async fn disturbed(&mut self, reference: &Reference, disturbance: &Disturbance) -> usize {
        let proxy = self.begin().await;
        let lease = if disturbance.needs_standby() { "4s" } else { "90s" };
        let host = || self.host(&proxy).flag("--resync", "1h").flag("--lease-duration", lease);
        let mut hosts = vec![host().start().await];
        if disturbance.needs_standby() {
            hosts.push(host().flag("--identity", &format!("{}-standby", self.scenario.name)).stand_by().await);
        }
        let (scenario, parent) = (self.scenario, named_by(&self.cluster, &self.scenario.parent));
        let (mut observer, mut sprung) = (Observer::new(&self.cluster, scenario, &proxy), 0);
        for (step, expected) in STEPS.into_iter().zip(&reference.steps) {
            let mut armed = disturbance.arm(&proxy, &expected.writes);
            let what = format!("the step {step:?} ({}) to end as if undisturbed", armed.description);
            let began = Instant::now();
            scenario.take(step, &self.cluster).await;
            // The state counts only if the host made no write while it was read, and had none under way.
            let mut check = async || {
                let earlier = changes(&proxy, began);
                let objects = observer.objects(&mut self.used).await;
                let writes = changes(&proxy, began);
                compare(&expected.state, &observer.state(step, &objects, &writes))?;
                let is_answered = earlier.iter().all(|write| write.status.is_some() || write.fault.is_some());
                ensure(is_answered && writes.len() == earlier.len(), "that the host is still writing").map(|()| objects)
            };
            let objects = loop {
                let settled = eventually(&what, async || {
                    proxy.lull(LULL).await;
                    if armed.is_sequel_due() { Ok(None) } else { check().await.map(Some) }
                });
                match settled.await {
                    Some(objects) if !armed.is_sequel_due() => break objects,
                    _ => armed.play_sequel(&self.cluster, &mut hosts, &parent).await,
                }
            };
            sprung += usize::from(armed.disarm());
            // After the other steps, it is the next one that shows a late write.
            if step == Step::Delete {
                let writes = changes(&proxy, began).len();
                for host in hosts.iter().rev() {
                    host.stop().await;
                }
                if changes(&proxy, began).len() > writes {
                    eventually(&what, &mut check).await;
                }
            }
            observer.remember(step, &objects);
        }
        sprung
    }

    async fn begin(&self) -> Proxy {
        self.clear().await;
        for manifest in &self.scenario.setup {
            let object = self.cluster.apply(manifest.clone()).await;
            if object.kind() == "Deployment" {
                object.rolled_out().await;
            }
        }
        // The administrator's requests stay out of the audit log, which a full run would make huge.
        let administrator = User { name: "admin".to_owned(), kubeconfig: self.cluster.kubeconfig().to_owned() };
        self.cluster.proxy_as(&administrator).await
    }

    fn host(&self, proxy: &Proxy) -> HostBuilder {
        let host = self.cluster.host(&self.scenario.plugin).through(proxy);
        // With one name for all, no host waits for the Lease of one that was killed.
        let host = host.flag("--identity", &self.scenario.name).flag("--lease-duration", "90s");
        if self.scenario.cluster_wide { host } else { host.namespaced() }
    }

    async fn clear(&self) {
        eventually("the last run's objects to be gone", async || {
            let left = list(&self.cluster, self.scenario, &self.used).await;
            for object in &left {
                named_by(&self.cluster, object).purge().await;
            }
            ensure(left.is_empty(), json!(left.iter().map(|it| text(&it["metadata"]["name"])).collect::<Vec<_>>()))
        })
        .await;
    }
}

fn changes(proxy: &Proxy, since: Instant) -> Vec<Exchange> {
    proxy.seen(Match::any().when(move |request| request.at >= since && is_change(request)))
}
