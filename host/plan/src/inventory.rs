//! The objects that are one parent's children, and how to tell them from all others.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::access::Verb;
use crate::fields;
use crate::identity::{Key, Resource};
use crate::marks::{self, MARK_ANNOTATION, Mark, OWNER_LABEL};
use crate::object::{Object, text};
use crate::plugin::Plugin;

#[derive(Clone)]
pub struct Owned {
    pub resource: Arc<Resource>,
    pub object: Object,
    pub mark: Mark,
}

#[derive(Clone)]
pub struct Inventory {
    plugin: Arc<Plugin>,
    pub parent: Key,
    /// The value of the owner label.
    pub owner: String,
    /// The value of the bucket label.
    pub bucket: String,
    children: BTreeMap<Key, Owned>,
}

impl Inventory {
    pub fn new(plugin: &Arc<Plugin>, parent: Key) -> Self {
        Self {
            plugin: plugin.clone(),
            owner: marks::owner_hash(&plugin.id, &parent),
            bucket: marks::bucket(&parent).to_string(),
            parent,
            children: BTreeMap::new(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<&Owned> {
        self.children.get(key)
    }

    pub fn len(&self) -> usize {
        self.children.len()
    }

    /// Each child once. One that two API groups serve comes under the name in its mark.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Owned)> {
        self.children.iter().filter(|(key, owned)| owned.mark.child == **key)
    }

    /// Takes in the children among objects that carry the owner label.
    pub fn absorb(&mut self, labelled: Vec<(Arc<Resource>, Object)>) {
        let revision = |object: &Object| object.resource_version().parse::<u64>().unwrap_or_default();
        let mut unproven = Vec::new();
        for (resource, object) in labelled {
            let is_outdated = self.get(&object.key()).is_some_and(|known| revision(&known.object) > revision(&object));
            if !is_outdated && !self.admit(&resource, &object) {
                unproven.push((resource, object));
            }
        }
        // A second name for a child is proven by the first.
        for (resource, object) in unproven {
            self.admit(&resource, &object);
        }
    }

    /// Records what is now known to be live under `key`, and returns whether that is a child.
    pub fn update(&mut self, resource: &Arc<Resource>, key: &Key, live: Option<&Object>) -> bool {
        let is_child = live.is_some_and(|object| self.admit(resource, object));
        if !is_child {
            self.children.remove(key);
        }
        is_child
    }

    fn admit(&mut self, resource: &Arc<Resource>, object: &Object) -> bool {
        let key = object.key();
        let Some(mark) = Mark::on(object).filter(|mark| self.is_proven_by(mark, &key, object.uid())) else {
            return false;
        };
        self.children.insert(key, Owned { resource: resource.clone(), object: object.clone(), mark });
        true
    }

    /// Marks are evidence and no authority: they count only where the plugin may write.
    fn is_proven_by(&self, mark: &Mark, key: &Key, uid: &str) -> bool {
        mark.plugin == self.plugin.id
            && mark.parent == self.parent
            && (mark.child == *key || self.get(&mark.child).is_some_and(|owned| owned.object.uid() == uid))
            && self.plugin.manifest.access.check(Verb::Write, &self.parent.namespace, key).is_ok()
    }

    /// Whether a reference on an object in `namespace` names the parent, or an earlier one of its name.
    pub fn is_to_parent(&self, reference: &Value, namespace: &str) -> bool {
        self.parent.is_named_by(reference, namespace)
    }

    /// Checks that an object which is not a child may become one. The error says why not.
    pub fn check_claim(&self, object: &Object, may_adopt: bool) -> Result<(), String> {
        let home = &self.parent.namespace;
        if let Some(mark) = Mark::on(object).filter(|mark| mark.child == object.key()) {
            return Err(format!("it belongs to {} of the plugin {}", mark.parent.seen_from(home), mark.plugin));
        }
        if object.annotation(MARK_ANNOTATION).is_some_and(Mark::is_from_later_release) {
            return Err("it was marked by a later release of Pintle: upgrade this host".into());
        }
        let mut controllers = object.owner_references().iter().filter(|reference| reference["controller"] == true);
        if let Some(other) = controllers.find(|reference| !self.is_to_parent(reference, object.namespace())) {
            return Err(format!("it is controlled by {}/{}", text(&other["kind"]), text(&other["name"])));
        }
        // A copy has the label too, but was not applied by us.
        let lost_its_mark = object.label(OWNER_LABEL) == Some(&self.owner)
            && fields::applied_by(object, &self.plugin.manager(), "").is_some();
        if lost_its_mark || may_adopt || self.plugin.takes_over(object, home) {
            return Ok(());
        }
        Err("it exists without this parent's marks: delete or rename it, or have the plugin adopt it".into())
    }
}
