//! Finds out what is live: the parent's children, and whatever else an answer names.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{POLL, Pass, Stop, side_by_side};
use crate::access::Verb;
use crate::answer::{Entries, Entry, Kinds, Listed, Unusable};
use crate::contract::WriteMode;
use crate::identity::{Key, Resource, split_api_version};
use crate::object::Object;
use crate::request::Refusal;
use crate::world::{Labelled, World};

impl<W: World> Pass<'_, W> {
    pub(super) async fn observe_children(&mut self) -> Result<(), Stop> {
        self.absorb_labelled().await?;
        // A child that has lost its label leaves the watch just as a deleted one does.
        let missing = self.remembered.iter().filter(|(key, _)| self.children.get(key).is_none());
        let missing = missing.map(|(key, resource)| (resource.clone(), key.clone())).collect();
        self.fetch_children(missing).await?;
        self.has_observed = true;
        let mut reads = self.reads.lock();
        self.children.iter().for_each(|(_, child)| reads.redactor.note(child.object.value()));
        Ok(())
    }

    /// Reads past the cache.
    pub(super) async fn fetch_children(&mut self, wanted: Vec<(Arc<Resource>, Key)>) -> Result<(), Stop> {
        let requests = wanted.iter().map(|(resource, key)| self.world.fetch(resource, key)).collect();
        let results = side_by_side(requests).await;
        for ((resource, key), result) in wanted.iter().zip(results) {
            let live = result.map_err(|refusal| self.stop("ReadFailed", &format!("read {key}"), &refusal))?;
            self.learn(resource, key, live);
        }
        Ok(())
    }

    async fn absorb_labelled(&mut self) -> Result<(), Stop> {
        let labelled = self.world.labelled(&self.children.owner).await;
        self.absorb(labelled)
    }

    /// A cache can lack a child, and nothing looks for one once the finalizer is gone.
    pub(super) async fn list_children_live(&mut self) -> Result<(), Stop> {
        let stays_home = !self.home().is_empty() && !self.plugin.manifest.access.cross_namespace;
        let labelled = self.world.fetch_labelled(&self.children.owner, stays_home.then(|| self.home())).await;
        let known = self.children.len();
        self.absorb(labelled)?;
        if self.children.len() > known {
            // A watch that has missed a child may miss its end too.
            self.come_back_at(self.world.now() + POLL);
        }
        Ok(())
    }

    fn absorb(&mut self, Labelled { found, failed }: Labelled) -> Result<(), Stop> {
        if failed.iter().any(|(_, refusal)| refusal.is_not_synced()) {
            return Err(Stop::Interrupted);
        }
        // Of several, one that may pass is the one to wait for.
        let failed = self.blind_spot.take().into_iter().chain(failed);
        self.blind_spot = failed.min_by_key(|(_, refusal)| refusal.is_final());
        Arc::make_mut(&mut self.children).absorb(found);
        Ok(())
    }

    /// Fails unless every kind that the parent may have children of has been listed.
    pub(super) fn check_sees_all(&self) -> Result<(), Stop> {
        let Some((kind, refusal)) = &self.blind_spot else { return Ok(()) };
        Err(self.stop("ReadFailed", &format!("list the children of the kind {kind}"), refusal))
    }

    /// Takes in what a request has shown to be live under `key`.
    pub(super) fn learn(&mut self, resource: &Arc<Resource>, key: &Key, live: Option<Object>) {
        if *key == self.children.parent {
            if let Some(parent) = live.filter(|parent| parent.uid() == self.parent.object.uid()) {
                self.parent.object = parent;
            }
        } else if Arc::make_mut(&mut self.children).update(resource, key, live.as_ref()) {
            self.others.remove(key);
        } else {
            self.others.insert(key.clone(), live);
        }
    }

    /// The object that is known to be live under `key`, whoever it belongs to.
    pub(super) fn live(&self, key: &Key) -> Option<&Object> {
        if *key == self.children.parent {
            return Some(&self.parent.object);
        }
        self.children.get(key).map(|child| &child.object).or_else(|| self.others.get(key)?.as_ref())
    }

    pub(super) async fn look_up_kinds(&mut self, listed: &[Listed<'_>]) -> Result<Kinds, Stop> {
        let names: BTreeSet<(&str, &str)> =
            listed.iter().map(|child| (&*child.target.api_version, &*child.target.kind)).collect();
        let mut kinds = Kinds::new();
        for (api_version, kind) in names {
            let (group, access) = (split_api_version(api_version).0, &self.plugin.manifest.access);
            let is_open = |verb| access.covers_kind(verb, group, kind);
            // Anything else is about to be refused, and need not cost a request.
            if !(is_open(Verb::Write) || is_open(Verb::Patch) || self.children.parent.is(group, kind)) {
                continue;
            }
            let found = match self.world.resource(api_version, kind).await {
                Ok(resource) => resource.ok_or(Unusable::NotServed),
                Err(refusal) => Err(Unusable::Unknown(self.obstacle(&refusal)?)),
            };
            kinds.insert((api_version.to_owned(), kind.to_owned()), found);
        }
        Ok(kinds)
    }

    /// Records the kinds that the answer may write, before any of them is.
    pub(super) async fn record_kinds(&mut self, entries: &Entries) -> Result<(), Stop> {
        let writable = entries.list.iter().filter(|entry| entry.defect.is_none() && self.may(Verb::Write, &entry.key));
        let writable: Vec<(&Entry, &Arc<Resource>)> =
            writable.filter_map(|entry| Some((entry, entry.resource.as_ref().ok()?))).collect();
        let resources: BTreeSet<&Arc<Resource>> = writable.iter().map(|(_, resource)| *resource).collect();
        let requests = resources.iter().map(|resource| self.world.record_kind(resource)).collect();
        let results = side_by_side(requests).await;
        self.unavailable.clear();
        for (failed, result) in resources.into_iter().zip(results) {
            let Err(refusal) = result else { continue };
            let message = self.obstacle(&refusal)?;
            let affected = writable.iter().filter(|(_, resource)| *resource == failed);
            self.unavailable.extend(affected.map(|(entry, _)| (entry.key.clone(), message.clone())));
        }
        // A kind that is new to this host may have children already, as after a restore.
        if writable.iter().any(|(entry, _)| self.live(&entry.key).is_none() && !self.others.contains_key(&entry.key)) {
            self.absorb_labelled().await?;
        }
        Ok(())
    }

    /// Reads, and from then on tracks, the listed objects that are or may be someone else's.
    pub(super) async fn observe_others(&mut self, entries: &Entries) -> Result<(), Stop> {
        let wanted = entries.list.iter().filter(|entry| self.must_track(entry));
        let wanted: Vec<(&Arc<Resource>, &Key)> =
            wanted.filter_map(|entry| Some((entry.resource.as_ref().ok()?, &entry.key))).collect();
        let requests = wanted.iter().map(|(resource, key)| self.get_or_fetch(resource, key)).collect();
        let results = side_by_side(requests).await;
        for ((resource, key), (result, is_tracked)) in wanted.into_iter().zip(results) {
            if !is_tracked {
                self.come_back_at(self.world.now() + POLL);
            }
            match result {
                Ok(live) => {
                    self.tracked.insert(key.clone());
                    self.learn(resource, key, live);
                }
                Err(refusal) => {
                    let message = self.obstacle(&refusal)?;
                    self.unavailable.insert(key.clone(), message);
                }
            }
        }
        Ok(())
    }

    async fn get_or_fetch(&self, resource: &Arc<Resource>, key: &Key) -> (Result<Option<Object>, Refusal>, bool) {
        match self.world.get(resource, key).await {
            Ok(live) => (Ok(live), true),
            Err(_) => (self.world.fetch(resource, key).await, false),
        }
    }

    fn must_track(&self, entry: &Entry) -> bool {
        let key = &entry.key;
        let is_settled = *key == self.children.parent || self.children.get(key).is_some() || self.tracked.contains(key);
        if is_settled || entry.defect.is_some() || self.unavailable.contains_key(key) {
            return false;
        }
        match entry.mode {
            WriteMode::Ensure => true,
            WriteMode::Patch | WriteMode::PatchStatus => self.may(Verb::Patch, key),
            WriteMode::Apply | WriteMode::Replace => match self.others.get(key) {
                Some(Some(other)) => other.is_terminating() || self.children.check_claim(other, entry.adopt).is_err(),
                Some(None) => false,
                None => self.memory.troubles.get(key).is_some_and(|trouble| trouble.is_foreign),
            },
            WriteMode::Keep | WriteMode::Remove => false,
        }
    }

    pub(super) fn may(&self, verb: Verb, key: &Key) -> bool {
        self.plugin.manifest.access.check(verb, self.home(), key).is_ok()
    }

    /// Turns a refusal that affects only some children into their message.
    fn obstacle(&mut self, refusal: &Refusal) -> Result<String, Stop> {
        if refusal.is_not_synced() || refusal.is_lease_lost() {
            return Err(Stop::Interrupted);
        }
        self.come_back_at(self.world.now() + POLL);
        Ok(self.quote(refusal))
    }
}
