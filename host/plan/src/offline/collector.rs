//! Deletion: finalizers, the garbage collector, and the emptying of namespaces and CRDs.

use serde_json::Value;

use super::kinds;
use super::server::Server;
use crate::identity::Key;
use crate::object::{Object, text};

const FOREGROUND: &str = "foregroundDeletion";

/// What becomes of an object's dependents, as in `kubectl delete --cascade`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cascade {
    /// They go after it.
    #[default]
    Background,
    /// It waits for those that block its deletion.
    Foreground,
    /// They stay, without their reference to it.
    Orphan,
}

impl Server {
    /// Starts a deletion, which [`Server::collect`] carries on.
    pub fn delete(&mut self, key: &Key, cascade: Cascade) {
        let Some(object) = self.objects.get(key).filter(|object| !object.is_terminating()).cloned() else { return };
        if cascade == Cascade::Orphan {
            self.orphaning.insert(object.uid().to_owned());
            let dependents: Vec<Object> = self.dependents(&object).map(|(dependent, _)| dependent.clone()).collect();
            for dependent in dependents {
                let others = dependent.owner_references().iter().filter(|owner| owner["uid"] != object.uid());
                self.set_metadata(&dependent.key(), "ownerReferences", others.cloned().collect());
            }
        }
        self.set_metadata(key, "deletionTimestamp", self.timestamp().into());
        if let Some(generation) = object.generation() {
            self.set_metadata(key, "generation", generation.saturating_add(1).into());
        }
        if cascade == Cascade::Foreground {
            self.set_metadata(key, "finalizers", object.finalizers().chain([FOREGROUND]).collect());
        }
    }

    /// Does all that the control plane would do next.
    pub fn collect(&mut self) {
        loop {
            let revision = self.revision;
            for key in self.objects.keys().cloned().collect::<Vec<_>>() {
                match self.objects.get(&key).cloned() {
                    Some(object) if object.is_terminating() => self.carry_on_deleting(&key, &object),
                    Some(object) if self.has_departing_owner(&object) => self.follow_owners(&key, &object),
                    _ => {}
                }
            }
            if self.revision == revision {
                return;
            }
        }
    }

    pub fn has_departing_owner(&self, object: &Object) -> bool {
        object.owner_references().iter().any(|owner| self.departure(object, owner).is_some())
    }

    /// How an owner takes its dependent with it, if it does.
    fn departure(&self, dependent: &Object, reference: &Value) -> Option<Cascade> {
        let home = self.homes.get(text(&reference["uid"]))?;
        if !home.namespace.is_empty() && home.namespace != dependent.namespace() {
            // The collector looks for the owner in the dependent's namespace, if that has one.
            return (!dependent.namespace().is_empty()).then_some(Cascade::Background);
        }
        match self.objects.get(home).filter(|owner| reference["uid"] == owner.uid()) {
            Some(owner) => (owner.is_terminating() && owner.has_finalizer(FOREGROUND)).then_some(Cascade::Foreground),
            None => Some(Cascade::Background),
        }
    }

    fn follow_owners(&mut self, key: &Key, object: &Object) {
        let owners = || object.owner_references().iter();
        let staying: Vec<Value> = owners().filter(|owner| self.departure(object, owner).is_none()).cloned().collect();
        if !staying.is_empty() {
            return self.set_metadata(key, "ownerReferences", staying.into());
        }
        let awaited = owners().any(|owner| self.departure(object, owner) == Some(Cascade::Foreground));
        self.delete(key, if awaited { Cascade::Foreground } else { Cascade::Background });
    }

    fn carry_on_deleting(&mut self, key: &Key, object: &Object) {
        let contents = self.contents(key, object);
        contents.iter().for_each(|content| self.delete(content, Cascade::Background));
        if object.has_finalizer(FOREGROUND) {
            let holds = |(dependent, reference): (&Object, &Value)| {
                let is_next = !dependent.is_terminating() && self.departure(dependent, reference).is_some();
                is_next || reference["blockOwnerDeletion"] == true
            };
            if !self.dependents(object).any(holds) {
                self.set_metadata(key, "finalizers", object.finalizers().filter(|name| *name != FOREGROUND).collect());
            }
        } else if contents.is_empty() && object.finalizers().next().is_none() {
            self.objects.remove(key);
            self.revision += 1;
        }
    }

    /// What is in a namespace, or is defined by a CRD.
    fn contents(&self, key: &Key, object: &Object) -> Vec<Key> {
        let keys = self.objects.keys().filter(|other| *other != key);
        if key.is("", "Namespace") {
            keys.filter(|other| other.namespace == key.name).cloned().collect()
        } else if key.is(kinds::CRD.0, kinds::CRD.1) {
            keys.filter(|other| kinds::defines(object.value(), &other.group, &other.kind)).cloned().collect()
        } else {
            Vec::new()
        }
    }

    /// Each dependent, with its reference to this owner.
    fn dependents(&self, owner: &Object) -> impl Iterator<Item = (&Object, &Value)> {
        self.objects.values().filter_map(|object| {
            Some((object, object.owner_references().iter().find(|reference| reference["uid"] == owner.uid())?))
        })
    }

    /// Changes metadata as the control plane does, which takes what it removes from its managers.
    fn set_metadata(&mut self, key: &Key, field: &str, value: Value) {
        let Some(old) = self.objects.get(key) else { return };
        let mut new = old.value().clone();
        new["metadata"][field] = value;
        super::managers::forget_removed(old.value(), &mut new);
        self.store(key, new);
    }
}
