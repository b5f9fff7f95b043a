//! Merge patches that take a plugin's traces off an object, and leave the object running.

use serde_json::{Map, Value, json};

use crate::marks::{BUCKET_LABEL, MARK_ANNOTATION, Mark, OWNER_LABEL};
use crate::object::{items, text};
use crate::{Object, Plugin};

/// Lets a parent be deleted without the plugin. `None` if it can be already.
pub fn unhold(plugin: &Plugin, parent: &Object) -> Option<Value> {
    let (ours, record) = (plugin.finalizer(), plugin.teardown_annotation());
    let mut metadata = Map::new();
    if parent.has_finalizer(&ours) {
        metadata.insert("finalizers".into(), parent.finalizers().filter(|name| *name != ours).collect());
    }
    if parent.annotation(&record).is_some() {
        metadata.insert("annotations".into(), json!({record: null}));
    }
    guarded(metadata, parent)
}

/// Removes a child's marks and its reference to its parent, and gives up the plugin's fields in any object.
pub fn unmark(plugin: &Plugin, object: &Object) -> Option<Value> {
    let mut metadata = Map::new();
    if let Some(Mark { parent, .. }) = Mark::on(object).filter(|mark| mark.plugin == plugin.id) {
        let others =
            object.owner_references().iter().filter(|reference| !parent.is_named_by(reference, object.namespace()));
        metadata.insert("ownerReferences".into(), others.cloned().collect());
        metadata.insert("labels".into(), json!({OWNER_LABEL: null, BUCKET_LABEL: null}));
        metadata.insert("annotations".into(), json!({MARK_ANNOTATION: null}));
    }
    let entries = items(&object.metadata()["managedFields"]);
    let others: Vec<&Value> = entries.iter().filter(|entry| !plugin.is_manager(text(&entry["manager"]))).collect();
    if others.len() < entries.len() {
        // The server ignores an empty list, and takes one empty entry to mean none.
        metadata.insert("managedFields".into(), if others.is_empty() { json!([{}]) } else { json!(others) });
    }
    guarded(metadata, object)
}

fn guarded(mut metadata: Map<String, Value>, object: &Object) -> Option<Value> {
    if metadata.is_empty() {
        return None;
    }
    metadata.insert("uid".into(), object.uid().into());
    metadata.insert("resourceVersion".into(), object.resource_version().into());
    Some(json!({"metadata": metadata}))
}
