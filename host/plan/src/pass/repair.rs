//! Updates a live object, with the cures for the cases in which a forced apply is not enough.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Pass;
use super::body::{for_this_object, for_this_version};
use super::replace::is_immutable;
use super::replace::is_over_quota;
use crate::answer::Entry;
use crate::fields::{self, field_node};
use crate::identity::Resource;
use crate::marks::Mark;
use crate::object::{Object, section};
use crate::request::{Operation, Refusal};
use crate::world::World;

pub type Written = Result<Option<Object>, Refusal>;

/// One child on its way from `live` to its desired form.
pub(super) struct Update<'a, 'p, W> {
    pub pass: &'a Pass<'p, W>,
    pub entry: &'a Entry,
    resource: &'a Arc<Resource>,
    pub mark: &'a Mark,
    pub live: Object,
    pub is_child: bool,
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

    pub(super) async fn send(&self, operation: Operation) -> Written {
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
            Some(patch) if self.check_as_new().await.err().as_ref().is_none_or(is_over_quota) => {
                self.merge(patch).await.map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// A default that nobody owns can rule out a new value next to it, as `rollingUpdate` does
    /// `type: Recreate`. The cure is to set the one and remove the other in a single merge patch.
    fn leftover(&self, field: &str, body: &Value) -> Option<Value> {
        let path: Vec<&str> = field.split('.').collect();
        let (name, above) = path.split_last().filter(|(_, above)| !above.is_empty() && !field.contains('['))?;
        let at = |value: &Value| above.iter().fold(value, |value, key| &value[key]).clone();
        let (Value::Object(mut siblings), live) = (at(body), at(self.live.value())) else { return None };
        if siblings.contains_key(*name) || live[name].is_null() {
            return None;
        }
        siblings.retain(|_, value| !value.is_object() && !value.is_array());
        // The server credits a default to whoever set the value that calls for it, and both go together.
        let is_overruled = |entry: &fields::Entry<'_>| {
            let is_theirs = |key: &str| owns(entry, &[above, &[key]].concat());
            !entry.is_apply && siblings.iter().any(|(key, value)| live[key] != *value && is_theirs(key))
        };
        if !self.other_owners(&path).all(|entry| is_overruled(&entry)) {
            return None;
        }
        siblings.insert((*name).to_owned(), Value::Null);
        let mut patch = json!({});
        *above.iter().fold(&mut patch, |patch, key| section(patch, key)) = siblings.into();
        Some(patch)
    }

    pub(super) fn other_owners<'s>(&'s self, path: &'s [&str]) -> impl Iterator<Item = fields::Entry<'s>> {
        fields::entries(&self.live).filter(|entry| !self.pass.plugin.is_manager(entry.manager) && owns(entry, path))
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
}

fn owns(entry: &fields::Entry<'_>, path: &[&str]) -> bool {
    path.iter().try_fold(entry.node, |node, key| field_node(node, key)).is_some()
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

/// `spec.containers[0].env[2].value` gives `spec`, `containers`, `env`.
fn innermost_list(field: &str) -> Option<Vec<&str>> {
    let (list, _) = field.rsplit_once('[')?;
    Some(list.split('.').map(|step| step.split_once('[').map_or(step, |(key, _)| key)).collect())
}
