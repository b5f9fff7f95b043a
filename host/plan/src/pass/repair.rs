//! Updates a live object, with the cures for the cases in which a forced apply is not enough.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Pass;
use super::body::{for_this_object, for_this_version, section};
use crate::answer::Entry;
use crate::contract::{Orphaning, WriteMode};
use crate::fields::{self, field_node};
use crate::identity::Resource;
use crate::marks::Mark;
use crate::object::Object;
use crate::request::{Operation, Refusal};
use crate::world::World;

/// The API server has no code for an immutable field, only these turns of phrase.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "cannot change",
    "may not be changed",
    "cannot be changed",
    "updates to statefulset spec",
];

type Written = Result<Option<Object>, Refusal>;

/// One child on its way from `live` to its desired form.
struct Update<'a, 'p, W> {
    pass: &'a Pass<'p, W>,
    entry: &'a Entry,
    resource: &'a Arc<Resource>,
    mark: &'a Mark,
    live: Object,
    is_child: bool,
}

impl<W: World> Pass<'_, W> {
    pub(super) async fn update(&self, entry: &Entry, resource: &Arc<Resource>, mark: &Mark, live: &Object) -> Written {
        let is_child = self.children.get(&entry.key).is_some();
        Update { pass: self, entry, resource, mark, live: live.clone(), is_child }.run().await
    }
}

impl<W: World> Update<'_, '_, W> {
    async fn run(mut self) -> Written {
        if let Some(refusal) = self.silently_ignored_change() {
            return self.replace_or_report(refusal).await;
        }
        self.clear_the_way().await?;
        let refusal = match self.apply(self.body()).await {
            Err(refusal) if is_invalid(&refusal) => refusal,
            outcome => return outcome,
        };
        if !is_immutable(&refusal) && self.cure(&refusal).await? {
            return match self.apply(self.body()).await {
                Err(refusal) if is_invalid(&refusal) => self.replace_or_report(refusal).await,
                outcome => outcome,
            };
        }
        self.replace_or_report(refusal).await
    }

    fn body(&self) -> Value {
        self.pass.body_for(self.entry, self.mark, Some(&self.live))
    }

    async fn send(&self, operation: Operation) -> Written {
        self.pass.send(self.resource, &self.entry.key, operation).await
    }

    async fn apply(&self, body: Value) -> Written {
        // A body that depends on the live object is right only for that version of it.
        let is_derived = !self.is_child || !self.entry.yields.is_empty() || !self.entry.generate.is_empty();
        let body = if is_derived { for_this_version(body, &self.live) } else { for_this_object(body, &self.live) };
        self.send(Operation::Apply { body, status: false }).await
    }

    async fn merge(&mut self, patch: Value) -> Result<(), Refusal> {
        let merged = self.send(Operation::Merge { patch: for_this_version(patch, &self.live), status: false }).await?;
        self.advance(merged)
    }

    fn advance(&mut self, written: Option<Object>) -> Result<(), Refusal> {
        self.live = written.ok_or_else(|| Refusal::new(409, "Conflict", "the object was deleted meanwhile"))?;
        Ok(())
    }

    /// An apply cannot remove what another manager also owns, as after an adoption or a restore.
    async fn clear_the_way(&mut self) -> Result<(), Refusal> {
        let manager = self.pass.plugin.manager();
        let mut metadata = Map::new();
        if Mark::on(&self.live).is_some_and(|stored| stored.hash != self.mark.hash)
            && let Some(entries) = fields::take_shared_fields(&self.live, &manager)
        {
            metadata.insert("managedFields".into(), entries);
        }
        if !alone_owns_references(&self.live, &manager)
            && let Some(references) = self.pass.without_wrong_references(&self.live, self.mark)
        {
            metadata.insert("ownerReferences".into(), references.into());
        }
        if metadata.is_empty() { Ok(()) } else { self.merge(json!({"metadata": metadata})).await }
    }

    /// A headless Service that stops asking for `None` stays headless, and the server says nothing.
    fn silently_ignored_change(&self) -> Option<Refusal> {
        let (desired, live) = (&self.entry.body["spec"], &self.live.value()["spec"]);
        let ours = fields::applied_by(&self.live, &self.pass.plugin.manager(), "")?;
        let is_ignored = self.entry.key.is("", "Service")
            && live["clusterIP"] == "None"
            && desired["clusterIP"].as_str().is_none_or(str::is_empty)
            && desired["type"] != "ExternalName"
            && field_node(field_node(ours, "spec")?, "clusterIP").is_some();
        is_ignored
            .then(|| Refusal::new(422, "Invalid", "spec.clusterIP is immutable: a headless Service stays headless"))
    }

    /// Removes what made a valid body invalid once merged. Returns whether there was anything.
    async fn cure(&mut self, refusal: &Refusal) -> Result<bool, Refusal> {
        let (manager, body) = (self.pass.plugin.manager(), self.body());
        if refusal.message.contains(r#"Invalid value: "null""#)
            && let Some(ours) = fields::applied_by(&self.live, &manager, "")
            && let lighter = fields::without_emptied_maps(&body, ours)
            && lighter != body
        {
            let applied = self.apply(lighter).await?;
            return self.advance(applied).map(|()| true);
        }
        let leftover = refusal.causes.iter().find_map(|cause| self.leftover(&cause.field, &body));
        // Somebody's edit has left a list item beside ours, or a field in place of one of ours.
        let fields = || refusal.causes.iter().map(|cause| cause.field.as_str());
        let edited: Vec<Vec<&str>> =
            fields().filter_map(innermost_list).chain(fields().flat_map(|field| self.usurpers(field))).collect();
        let taken = fields::take_subtrees(&self.live, &manager, &edited);
        let taken = taken.map(|entries| json!({"metadata": {"managedFields": entries}}));
        match leftover.or(taken) {
            Some(patch) if self.check_as_new().await.is_ok() => self.merge(patch).await.map(|()| true),
            _ => Ok(false),
        }
    }

    /// A default that nobody owns can rule out a new value next to it, as `rollingUpdate` does
    /// `type: Recreate`. The cure is to set the one and remove the other in a single merge patch.
    fn leftover(&self, field: &str, body: &Value) -> Option<Value> {
        let path: Vec<&str> = field.split('.').collect();
        let (name, above) = path.split_last().filter(|(_, above)| !above.is_empty() && !field.contains('['))?;
        let at = |value: &Value| above.iter().fold(value, |value, key| &value[key]).clone();
        let is_applied = |node| path.iter().try_fold(node, |node, key| field_node(node, key)).is_some();
        let is_wanted = fields::entries(&self.live)
            .any(|entry| entry.is_apply && !self.pass.plugin.is_manager(entry.manager) && is_applied(entry.node));
        let Value::Object(mut siblings) = at(body) else { return None };
        if is_wanted || siblings.contains_key(*name) || at(self.live.value())[name].is_null() {
            return None;
        }
        siblings.retain(|_, value| !value.is_object() && !value.is_array());
        siblings.insert((*name).to_owned(), Value::Null);
        let mut patch = json!({});
        *above.iter().fold(&mut patch, |patch, key| section(patch, key)) = siblings.into();
        Some(patch)
    }

    /// The paths of the keys that a map has gained, if it has also lost one of ours.
    fn usurpers<'s>(&'s self, map: &'s str) -> Vec<Vec<&'s str>> {
        let path: Vec<&str> = map.split('.').collect();
        let at = |value: &'s Value| path.iter().fold(value, |value, key| &value[key]).as_object();
        match (at(&self.entry.body), at(self.live.value())) {
            (Some(desired), Some(live)) if self.is_child && desired.keys().any(|key| !live.contains_key(key)) => {
                live.keys().filter(|key| !desired.contains_key(*key)).map(|key| [&path[..], &[key]].concat()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A dry-run create validates the body before it looks at the name.
    async fn check_as_new(&self) -> Result<(), Refusal> {
        let body = self.pass.body_for(self.entry, self.mark, None);
        match self.send(Operation::Create { body, dry_run: true }).await {
            Err(refusal) if refusal.code != 409 && !self.clashes_only_with_itself(&refusal) => Err(refusal),
            _ => Ok(()),
        }
    }

    fn clashes_only_with_itself(&self, refusal: &Refusal) -> bool {
        let stored = self.live.value()["spec"].to_string();
        let is_held = |message: &str| {
            let value = message.strip_prefix("Invalid value: ").and_then(|rest| rest.split_once(": "));
            message.contains("already allocated") && value.is_some_and(|(value, _)| stored.contains(value))
        };
        !refusal.causes.is_empty() && refusal.causes.iter().all(|cause| is_held(&cause.message))
    }

    async fn replace_or_report(&self, refusal: Refusal) -> Written {
        if self.entry.mode != WriteMode::Replace || !self.is_child {
            return Err(if is_immutable(&refusal) { brief(refusal) } else { refusal });
        }
        self.check_as_new().await?;
        let delete = Operation::Delete {
            uid: self.live.uid().to_owned(),
            resource_version: self.live.resource_version().to_owned(),
            orphan: self.entry.orphaning != Orphaning::Never,
        };
        self.send(delete).await
    }
}

/// Whether the next apply by `manager` is enough to drop an owner reference.
fn alone_owns_references(live: &Object, manager: &str) -> bool {
    let references_of = |node| field_node(field_node(node, "metadata")?, "ownerReferences");
    let mut holders = fields::entries(live).filter(|entry| references_of(entry.node).is_some()).peekable();
    holders.peek().is_some() && holders.all(|entry| entry.is_apply && entry.manager == manager)
}

/// The object itself is at fault. A policy's refusal is never worked around.
fn is_invalid(refusal: &Refusal) -> bool {
    refusal.code == 422 && !refusal.is_stale() && !refusal.is_by_policy()
}

fn is_immutable(refusal: &Refusal) -> bool {
    IMMUTABLE.iter().any(|phrase| refusal.message.contains(phrase))
}

/// The server quotes the whole immutable value, which for a Pod template buries the point.
fn brief(refusal: Refusal) -> Refusal {
    let causes = refusal.causes.iter().map(|cause| match cause.message.len() {
        ..300 => format!("{}: {}", cause.field, cause.message),
        _ => format!("{}: field is immutable", cause.field),
    });
    let what = Some(causes.collect::<Vec<_>>().join("; ")).filter(|what| !what.is_empty()).unwrap_or(refusal.message);
    Refusal { message: format!("{what}; undo the change, or have the plugin use the write mode `replace`"), ..refusal }
}

/// `spec.containers[0].env[2].value` gives `spec`, `containers`, `env`.
fn innermost_list(field: &str) -> Option<Vec<&str>> {
    let (list, _) = field.rsplit_once('[')?;
    Some(list.split('.').map(|step| step.split_once('[').map_or(step, |(key, _)| key)).collect())
}
