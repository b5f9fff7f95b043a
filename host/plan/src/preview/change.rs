//! Sums up the writes to one object as one change.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::difference::{Field, differences};
use crate::marks::Mark;
use crate::object::{items, text};
use crate::offline::scratch;
use crate::redact::Redactor;
use crate::request::{Operation, Write};
use crate::{Key, Object, Resource};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub key: Key,
    pub action: Action,
    /// A deletion that the plugin, or a child that is not written, holds back for now.
    pub held: bool,
    pub restarts_pods: bool,
    /// All that is set on a new object, and nothing for a deletion.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Change,
    /// Deleted, and created again.
    Replace,
    Delete,
}

/// One object before the first write to it, and after the last.
pub(super) struct History {
    pub resource: Arc<Resource>,
    pub before: Option<Object>,
    pub after: Option<Object>,
    /// Once it has been deleted: whether its dependents stayed.
    pub orphaned: Option<bool>,
    /// The last apply of the object as a whole.
    applied: Option<Write>,
    has_patched_status: bool,
}

impl History {
    pub fn new(resource: &Arc<Resource>, before: Option<Object>) -> Self {
        let resource = resource.clone();
        Self { resource, before, after: None, orphaned: None, applied: None, has_patched_status: false }
    }

    pub fn add(&mut self, write: &Write, is_parent: bool, stored: Option<Object>) {
        match write.operation {
            Operation::Delete { orphan, .. } => self.orphaned = Some(orphan),
            Operation::Apply { status: true, .. } | Operation::Merge { status: true, .. } => {
                self.has_patched_status = !is_parent;
            }
            Operation::Apply { .. } => self.applied = Some(write.clone()),
            Operation::Merge { .. } | Operation::Create { .. } => {}
        }
        self.after = stored;
    }
}

impl Change {
    pub(super) fn held(key: &Key) -> Self {
        Self { held: true, ..Self::new(key, Action::Delete, Vec::new()) }
    }

    pub(super) fn of_readiness(before: &Object, after: &Object) -> Option<Self> {
        let [was, is] = [before, after].map(|parent| {
            items(&parent.value()["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready")
        });
        let (was, is) = was.zip(is).filter(|(was, is)| was["status"] != is["status"])?;
        let [before, now] =
            [was, is].map(|it| Some(json!(format!("{} ({})", text(&it["status"]), text(&it["reason"])))));
        let field = Field { path: "status.conditions[type=Ready]".into(), before, after: now };
        Some(Self::new(&after.key(), Action::Change, vec![field]))
    }

    fn new(key: &Key, action: Action, fields: Vec<Field>) -> Self {
        Self { key: key.clone(), action, held: false, restarts_pods: false, fields }
    }

    /// `None` if the writes come to nothing but the host's own bookkeeping.
    pub(super) fn of(key: &Key, history: &History, redactor: &Redactor) -> Option<Self> {
        // The status is compared only where it is the plugin's doing, and not our guess at readiness.
        let with_status = history.has_patched_status || !history.resource.has_status;
        let applied = history.applied.as_ref();
        match (&history.before, &history.after) {
            (None, None) => None,
            (Some(_), None) => Some(Self::new(key, Action::Delete, Vec::new())),
            (None, Some(after)) => {
                // What was sent says more than the same among all the server's defaults.
                let sent = match applied.map(|write| &write.operation) {
                    Some(Operation::Apply { body, .. }) if !history.has_patched_status => body,
                    _ => after.value(),
                };
                let mut created = content(sent, with_status);
                created["metadata"].as_object_mut().map(|metadata| metadata.remove("ownerReferences"));
                let fields = differences(&json!({"metadata": {}}), &created);
                Some(Self::new(key, Action::Create, masked(key, fields, redactor)))
            }
            (Some(before), Some(after)) => {
                let successor = applied.filter(|_| history.orphaned.is_some());
                let successor = successor.and_then(|write| scratch::apply_unchecked(before, write));
                let mut change = Self::between(before, successor.as_ref().unwrap_or(after), with_status, redactor);
                if let Some(orphaned) = history.orphaned {
                    change.action = Action::Replace;
                    change.restarts_pods |= runs_pods(key) && !orphaned;
                }
                Some(change).filter(|change| change.action == Action::Replace || !change.fields.is_empty())
            }
        }
    }

    fn between(before: &Object, after: &Object, with_status: bool, redactor: &Redactor) -> Self {
        let key = after.key();
        let mut fields = differences(&content(before.value(), with_status), &content(after.value(), with_status));
        let [was, is] = [before, after].map(|object| Mark::on(object).map(|mark| json!(mark.removal)));
        if was != is {
            fields.push(Field { path: "(removal)".into(), before: was, after: is });
        }
        let restarts_pods = restarts_pods(&key, &before.value()["spec"], &after.value()["spec"]);
        Self { restarts_pods, ..Self::new(&key, Action::Change, masked(&key, fields, redactor)) }
    }
}

/// An object without its identity, the host's marks, and what the server keeps up.
fn content(object: &Value, with_status: bool) -> Value {
    const KEPT: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];
    let mut object = object.clone();
    crate::marks::strip(&mut object);
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    fields.retain(|name, _| name != "apiVersion" && name != "kind" && (with_status || name != "status"));
    let mut metadata = fields.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default();
    metadata.retain(|name, _| KEPT.contains(&name.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|name, _| !crate::answer::SET_BY_TOOLS.contains(&name.as_str()));
    }
    metadata.retain(|_, value| *value != json!({}));
    fields.insert("metadata".into(), metadata.into());
    fields.into()
}

fn masked(key: &Key, mut fields: Vec<Field>, redactor: &Redactor) -> Vec<Field> {
    for field in &mut fields {
        field.mask(key.is_secret() && (field.path == "data" || field.path.starts_with("data.")), redactor);
    }
    fields
}

fn runs_pods(key: &Key) -> bool {
    matches!(
        (key.group.as_str(), key.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job")
            | ("", "Pod" | "ReplicationController")
    )
}

/// Whether going from one spec to the other, in place, restarts Pods.
fn restarts_pods(key: &Key, before: &Value, after: &Value) -> bool {
    let images = |spec: &Value| items(&spec["containers"]).iter().map(|it| it["image"].clone()).collect::<Vec<_>>();
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") => {
            before["template"] != after["template"]
                && before["replicas"] != 0
                && after["updateStrategy"]["type"] != "OnDelete"
        }
        ("", "Pod") => images(before) != images(after),
        _ => false,
    }
}
