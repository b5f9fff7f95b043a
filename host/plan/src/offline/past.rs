//! Puts into a cluster what a host would have left there before now.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::fields::Layout;
use super::managers::{Managers, Writer};
use super::server::content;
use crate::Plugin;
use crate::answer::removal_by_kind;
use crate::identity::is_built_in;
use crate::manifest::Role;
use crate::marks::{self, BUCKET_LABEL, MARK_ANNOTATION, Mark, OWNER_LABEL};
use crate::object::{Object, items};
use crate::request::Refusal;

impl Cluster {
    /// Like [`Cluster::insert`], for an object that a user has applied. The plugin has written its
    /// status, if it is its owner. If the object bears the plugin's marks, the plugin finds it.
    pub fn insert_served(&self, plugin: &Plugin, object: &Value) -> Result<Object, Refusal> {
        self.insert_applied(plugin, "kubectl", object)
    }

    /// An object with a UID was read from a cluster, and so holds fields that `applier` never set.
    fn insert_applied(&self, plugin: &Plugin, applier: &str, object: &Value) -> Result<Object, Refusal> {
        let (resource, key) = self.locate(object)?;
        let mut stored = self.insert(object)?;
        if Mark::on(&stored).is_some_and(|mark| mark.plugin == plugin.id) {
            self.with_ledger(&plugin.id, |kinds| kinds.insert(resource.clone()));
        }
        if !items(&object["metadata"]["managedFields"]).is_empty() {
            return Ok(stored);
        }
        if !object["metadata"]["uid"].is_string() {
            let mut body = content(stored.value());
            json_patch::merge(&mut body, &json!({"status": null}));
            stored = self.credit(applier, &stored, Managers::default(), &body);
        }
        let is_owner =
            plugin.manifest.parent_kind(&key).is_some_and(|kind| kind.role == Role::Owner && kind.selects(&stored));
        if is_owner && resource.has_status && object["status"].is_object() {
            let managers = Managers::decode(&stored.metadata()["managedFields"]);
            stored = self.credit(&plugin.manager(), &stored, managers, &json!({"status": stored.value()["status"]}));
        }
        Ok(stored)
    }

    /// Adds an object as the parent's child, with the marks that it lacks.
    pub fn insert_child(&self, plugin: &Plugin, parent: &Object, object: &Value) -> Result<Object, Refusal> {
        let (key, parent_key) = (self.locate(object)?.1, parent.key());
        let mark = Mark::on(&Object::new(object.clone()))
            .filter(|mark| mark.plugin == plugin.id && mark.parent == parent_key && mark.child == key)
            .unwrap_or_else(|| Mark::new(&plugin.id, &parent_key, &key, "", removal_by_kind(&key)));
        let mut owners = items(&object["metadata"]["ownerReferences"]).to_vec();
        owners.retain(|owner| owner["kind"] != parent.kind() || owner["name"] != parent.name());
        owners.extend(mark.is_collected().then(|| parent.controller_reference()));
        let labels = json!({
            OWNER_LABEL: marks::owner_hash(&plugin.id, &parent_key), BUCKET_LABEL: marks::bucket(&parent_key).to_string(),
        });
        let metadata =
            json!({"labels": labels, "annotations": {MARK_ANNOTATION: mark.encode()}, "ownerReferences": owners});
        let mut marked = object.clone();
        json_patch::merge(&mut marked, &json!({"metadata": metadata}));
        self.insert_applied(plugin, &plugin.manager(), &marked)
    }

    /// Records that `manager` has applied `body`, which is part of `stored`.
    fn credit(&self, manager: &str, stored: &Object, mut managers: Managers, body: &Value) -> Object {
        let (key, mut server) = (stored.key(), self.server());
        let (time, status) = (server.timestamp(), body.get("status").is_some());
        let writer = Writer { manager, api_version: stored.api_version(), status, time: &time };
        let applied = managers.apply(Layout { built_in: is_built_in(&key.group) }, writer, &json!({}), body);
        // The garbage collector may have taken it already.
        if applied.is_err() || !server.objects.contains_key(&key) {
            return stored.clone();
        }
        let mut object = stored.value().clone();
        object["metadata"]["managedFields"] = managers.encode();
        server.store(&key, object)
    }
}
