//! The policies that this host knows of.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;
use pintle_plan::Key;
use pintle_plan::access::Verb;
use pintle_plan::identity::kind_title;
use pintle_plan::manifest::Manifest;
use pintle_plan::plugin::split_tenant;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Policy;
use crate::api::{Account, FailurePolicy, Mode, PolicySpec};
use crate::host::Host;
use crate::served::Served;
use crate::tenancy::Tenant;

#[derive(Clone)]
pub enum Entry {
    Serving(Arc<Policy>),
    Pending(Pending),
}

/// A policy that should be in force, and cannot be asked now.
#[derive(Clone, PartialEq)]
pub struct Pending {
    /// As `Kind.group`, with `*` for any.
    pub kinds: Vec<String>,
    pub spec: PolicySpec,
    /// It has not been tried yet, so it is worth waiting for even if it fails open.
    pub is_starting: bool,
}

impl Pending {
    pub(super) fn of_file(manifest: &Manifest) -> Self {
        let reviewed = manifest.access.objects.iter().filter(|rule| rule.has(Verb::Review));
        Self { kinds: reviewed.map(|rule| rule.title()).collect(), spec: PolicySpec::default(), is_starting: true }
    }

    pub(super) fn fails_closed(&self) -> bool {
        (self.spec.mode, self.spec.failure_policy) == (Mode::Enforce, FailurePolicy::Fail)
    }

    pub(super) fn holds_up(&self) -> bool {
        self.fails_closed() || (self.spec.mode == Mode::Enforce && self.is_starting)
    }

    fn covers(&self, key: &Key) -> bool {
        let titles = [(&*key.group, &*key.kind), (&key.group, "*"), ("*", &key.kind), ("*", "*")];
        titles.iter().any(|(group, kind)| self.kinds.contains(&kind_title(group, kind)))
    }
}

impl Entry {
    fn covers(&self, key: &Key) -> bool {
        match self {
            Self::Serving(policy) => policy.reach.covers(key),
            Self::Pending(pending) => pending.covers(key),
        }
    }

    pub(super) fn are_same(ours: Option<&Self>, theirs: Option<&Self>) -> bool {
        match (ours, theirs) {
            (Some(Self::Serving(ours)), Some(Self::Serving(theirs))) => Arc::ptr_eq(ours, theirs),
            (Some(Self::Pending(ours)), Some(Self::Pending(theirs))) => ours == theirs,
            _ => ours.is_none() && theirs.is_none(),
        }
    }
}

/// What it means if a plugin has no entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Knowledge {
    #[default]
    None,
    /// The leader may have put its policy in force a moment ago.
    SecondHand,
    /// It has no policy.
    FirstHand,
}

pub struct Unknown;

/// Those of one tenant, or those for the whole cluster.
#[derive(Default)]
struct Group {
    edition: u64,
    entries: BTreeMap<String, Entry>,
}

#[derive(Default)]
pub struct Policies {
    /// By tenant, which is empty for the cluster.
    groups: RwLock<HashMap<String, Group>>,
    /// It also fires at each change of an entry.
    knowledge: watch::Sender<Knowledge>,
    /// Whom the ClusterPlugins write as, by their names.
    pub accounts: RwLock<HashMap<String, Account>>,
}

fn group_of(id: &str) -> &str {
    split_tenant(id).map_or("", |(namespace, _)| namespace)
}

impl Policies {
    pub fn get(&self, id: &str) -> Option<Entry> {
        self.groups.read().get(group_of(id))?.entries.get(id).cloned()
    }

    pub fn ids(&self) -> Vec<String> {
        self.groups.read().values().flat_map(|group| group.entries.keys().cloned()).collect()
    }

    /// A request under way keeps the policy that it began with.
    pub fn set(&self, host: &Host, id: &str, entry: Option<Entry>) {
        let (tenant, old) = (group_of(id), self.get(id));
        if Entry::are_same(old.as_ref(), entry.as_ref()) {
            return;
        }
        let mut groups = self.groups.write();
        let group = groups.entry(tenant.to_owned()).or_default();
        group.edition = rand::random();
        match entry {
            Some(entry) => group.entries.insert(id.to_owned(), entry),
            None => group.entries.remove(id),
        };
        groups.retain(|_, group| !group.entries.is_empty());
        drop(groups);
        self.knowledge.send_modify(|_| {});
        let is_gated = |served: &&Arc<Served>| tenant.is_empty() || served.tenant.namespace() == Some(tenant);
        host.plugins().iter().filter(is_gated).for_each(|served| served.retry_unready());
    }

    pub fn know(&self, knowledge: Knowledge) {
        self.knowledge.send_replace(knowledge);
    }

    pub fn know_at_least_second_hand(&self) {
        if *self.knowledge.borrow() == Knowledge::None {
            self.know(Knowledge::SecondHand);
        }
    }

    /// Whether no request would have to wait for a policy of the whole cluster.
    pub fn have_started(&self) -> bool {
        let is_starting = |entry: &Entry| matches!(entry, Entry::Pending(pending) if pending.is_starting);
        let knowledge = *self.knowledge.borrow();
        knowledge != Knowledge::None
            && !self.groups.read().get("").is_some_and(|it| it.entries.values().any(is_starting))
    }

    pub(super) fn changes(&self) -> watch::Receiver<Knowledge> {
        self.knowledge.subscribe()
    }

    /// Waits while the policy is starting, or may be about to.
    pub(super) async fn started(&self, id: &str, deadline: Instant) -> Result<Option<Entry>, Unknown> {
        let has_started = |knowledge: &Knowledge| match self.get(id) {
            Some(Entry::Pending(pending)) => !pending.is_starting,
            Some(Entry::Serving(_)) => true,
            None => *knowledge == Knowledge::FirstHand,
        };
        let is_late = timeout_at(deadline, self.changes().wait_for(has_started)).await.is_err();
        Some(self.get(id)).filter(|entry| entry.is_some() || !is_late).ok_or(Unknown)
    }

    /// It changes with any policy that gates such a plugin.
    pub fn edition(&self, tenant: &Tenant) -> u64 {
        let groups = self.groups.read();
        [Some(""), tenant.namespace()]
            .iter()
            .filter_map(|name| groups.get((*name)?))
            .fold(0, |sum, it| sum ^ it.edition)
    }

    pub fn may_gate(&self, writer: &Served, key: &Key) -> bool {
        !self.gating(writer, key).is_empty()
    }

    /// A tenant's policies gate only that tenant's plugins.
    pub(super) fn gating(&self, writer: &Served, key: &Key) -> Vec<(String, Entry)> {
        let groups = self.groups.read();
        let groups = [Some(""), writer.tenant.namespace()].into_iter().filter_map(|name| groups.get(name?));
        let entries =
            groups.flat_map(|group| &group.entries).filter(|(id, entry)| **id != *writer.id && entry.covers(key));
        entries.map(|(id, entry)| (id.clone(), entry.clone())).collect()
    }
}
