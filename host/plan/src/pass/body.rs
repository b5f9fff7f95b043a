//! Builds what is sent for a child: its desired form, with marks, owner and generated values.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;
use serde_json::Value;

use super::Pass;
use crate::answer::{Entries, Entry};
use crate::contract::{Orphaning, Removal};
use crate::fields;
use crate::marks::{self, BUCKET_LABEL, MARK_ANNOTATION, Mark, OWNER_LABEL};
use crate::object::{Object, items, section};
use crate::world::World;

impl<W: World> Pass<'_, W> {
    pub(super) fn mark_for(&self, entry: &Entry, entries: &Entries) -> Mark {
        let stored = self.children.get(&entry.key).map(|child| child.mark.removal);
        let removal = match entry.removal {
            // With an owner reference, a foreground deletion would remove what `finalize` has just made.
            Removal::Delete if self.departure.is_some() && stored != Some(Removal::Delete) => {
                Removal::DeleteAfterFinalize
            }
            removal => removal,
        };
        let mut mark = Mark::new(&self.plugin.id, &self.children.parent, &entry.key, &entry.hash, removal);
        mark.after = entries.after(entry).map(marks::sibling_hash).collect();
        mark.after.sort();
        mark.orphan = entry.orphaning == Orphaning::Always;
        mark.generated =
            entry.generate.iter().map(|key| (key.key.clone(), marks::revision_hash(&key.revision))).collect();
        mark
    }

    /// The body of an apply over `live`, without preconditions.
    pub(super) fn body_for(&self, entry: &Entry, mark: &Mark, live: Option<&Object>) -> Value {
        let mut body = entry.body.clone();
        if let Some(live) = live {
            for other in fields::entries(live).filter(|other| !self.plugin.is_manager(other.manager)) {
                entry.yields.iter().for_each(|path| path.yield_to(other.node, &mut body));
            }
        }
        self.generate(entry, mark, live, &mut body);
        let metadata = section(&mut body, "metadata");
        self.put_marks(metadata, mark);
        let mut references = items(&metadata["ownerReferences"]).to_vec();
        references.retain(|reference| !self.names_parent(reference, mark));
        references.extend(mark.is_collected().then(|| self.parent.object.controller_reference()));
        if let Some(metadata) = metadata.as_object_mut() {
            metadata.remove("ownerReferences");
            metadata.extend((!references.is_empty()).then(|| ("ownerReferences".into(), references.into())));
        }
        body
    }

    pub(super) fn put_marks(&self, metadata: &mut Value, mark: &Mark) {
        let labels = section(metadata, "labels");
        labels[OWNER_LABEL] = self.children.owner.as_str().into();
        labels[BUCKET_LABEL] = self.children.bucket.as_str().into();
        section(metadata, "annotations")[MARK_ANNOTATION] = mark.encode().into();
    }

    pub(super) fn refers_to_parent(&self, object: &Object) -> bool {
        object.owner_references().iter().any(|reference| reference["uid"] == self.parent.object.uid())
    }

    fn names_parent(&self, reference: &Value, mark: &Mark) -> bool {
        reference["uid"] == self.parent.object.uid() || self.children.is_to_parent(reference, &mark.child.namespace)
    }

    /// The owner references of `live` without those that `mark` rules out, if it has any: one to an
    /// earlier parent of this name, or any that would have the child collected against its mark.
    pub(super) fn without_wrong_references(&self, live: &Object, mark: &Mark) -> Option<Vec<Value>> {
        let is_wrong = |reference: &Value| {
            let is_wanted = mark.is_collected() && reference["uid"] == self.parent.object.uid();
            self.names_parent(reference, mark) && !is_wanted
        };
        let references = live.owner_references();
        references.iter().any(is_wrong).then(|| references.iter().filter(|other| !is_wrong(other)).cloned().collect())
    }

    /// A value that is live stays, unless its mark shows that it is of another revision.
    fn generate(&self, entry: &Entry, mark: &Mark, live: Option<&Object>, body: &mut Value) {
        if entry.generate.is_empty() {
            return;
        }
        let stored = live.and_then(Mark::on).map(|stored| stored.generated).unwrap_or_default();
        for wanted in &entry.generate {
            let is_current =
                stored.get(&wanted.key).is_none_or(|revision| mark.generated.get(&wanted.key) == Some(revision));
            let kept = live.and_then(|live| live.value()["data"][&wanted.key].as_str());
            let value = kept.filter(|value| is_current && !value.is_empty()).map(str::to_owned).unwrap_or_else(|| {
                let mut random = StdRng::from_seed(self.world.seed());
                STANDARD.encode(Alphanumeric.sample_string(&mut random, wanted.length as usize))
            });
            section(body, "data")[&wanted.key] = value.into();
        }
        self.reads.lock().redactor.note(body);
    }
}

/// Makes a write fail unless it meets this very object.
pub fn for_this_object(mut body: Value, live: &Object) -> Value {
    section(&mut body, "metadata")["uid"] = live.uid().into();
    body
}

/// Makes a write fail if the object has changed at all since it was read.
pub fn for_this_version(body: Value, live: &Object) -> Value {
    let mut body = for_this_object(body, live);
    body["metadata"]["resourceVersion"] = live.resource_version().into();
    body
}
