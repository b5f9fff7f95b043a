//! Rewrites `managedFields`, for the cases in which a forced apply does not win a field.

use serde_json::{Map, Value, json};

use super::{Entry, has_members};
use crate::object::{Object, items};

/// Tools that apply on a person's behalf. Unlike a controller, they do not come back for a field.
const INSTALLERS: [&str; 2] = ["kubectl", "helm"];

fn can_be_taken_from(entry: &Entry<'_>) -> bool {
    entry.subresource.is_empty() && (!entry.is_apply || INSTALLERS.contains(&entry.manager))
}

/// Makes `manager` the only owner of the fields that it shares with whoever made the object.
/// Otherwise they would stay when it drops them. `None` if it shares none.
pub fn take_shared_fields(live: &Object, manager: &str) -> Option<Value> {
    let ours = super::applied_by(live, manager, "")?;
    edit_others(live, |theirs| subtract(theirs, ours)).map(Value::from)
}

/// Hands `manager` all that others own at or below each of `paths`, so that its next apply removes
/// what it does not set there. Paths have no list items: they match in every item.
pub fn take_subtrees(live: &Object, manager: &str, paths: &[Vec<&str>]) -> Option<Value> {
    let mut taken = json!({});
    let mut entries = edit_others(live, |theirs| {
        for path in paths {
            move_subtree(theirs, &mut taken, path);
        }
    })?;
    match entries.iter_mut().find(|entry| Entry::of(entry).is_applied_by(manager, "")) {
        Some(ours) => unite(ours.get_mut("fieldsV1")?, taken),
        None => entries.push(json!({
            "manager": manager, "operation": "Apply", "apiVersion": live.api_version(),
            "fieldsType": "FieldsV1", "fieldsV1": taken,
        })),
    }
    Some(entries.into())
}

/// The entries after `edit` has had those that fields can be taken from, if it changed any.
fn edit_others(live: &Object, mut edit: impl FnMut(&mut Value)) -> Option<Vec<Value>> {
    let stored = items(&live.metadata()["managedFields"]);
    let mut edited = stored.to_vec();
    for entry in &mut edited {
        if can_be_taken_from(&Entry::of(entry))
            && let Some(node) = entry.get_mut("fieldsV1")
        {
            edit(node);
        }
    }
    if edited == stored {
        return None;
    }
    edited.retain(|entry| has_members(&entry["fieldsV1"]));
    Some(edited)
}

fn subtract(theirs: &mut Value, ours: &Value) {
    let Some(members) = theirs.as_object_mut() else { return };
    members.retain(|name, theirs| {
        let Some(ours) = ours.get(name) else { return true };
        if is_leaf(theirs) {
            return !is_leaf(ours) && ours.get(".").is_none();
        }
        subtract(theirs, ours);
        !is_leaf(theirs)
    });
}

fn is_leaf(node: &Value) -> bool {
    node.as_object().is_none_or(Map::is_empty)
}

fn move_subtree(from: &mut Value, to: &mut Value, path: &[&str]) {
    let (Some((key, rest)), Some(from), Some(to)) = (path.split_first(), from.as_object_mut(), to.as_object_mut())
    else {
        return;
    };
    from.retain(|name, node| {
        let rest = match name.strip_prefix("f:") {
            Some(field) if field == *key => rest,
            None if name.starts_with("k:") => path,
            _ => return true,
        };
        let mut moved = json!({});
        if rest.is_empty() {
            moved = node.take();
        } else {
            move_subtree(node, &mut moved, rest);
            if is_leaf(&moved) {
                return true;
            }
        }
        unite(to.entry(name).or_insert_with(|| json!({})), moved);
        !is_leaf(node)
    });
}

fn unite(node: &mut Value, more: Value) {
    let (Some(members), Value::Object(more)) = (node.as_object_mut(), more) else { return };
    for (name, member) in more {
        unite(members.entry(name).or_insert_with(|| json!({})), member);
    }
}
