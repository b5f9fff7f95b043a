//! Checks one child of an answer.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::{Flaw, Kinds, Unusable, check_extra, check_identity, given, normalise, parse_object};
use crate::access::Verb;
use crate::contract::{Child, GeneratedKey, ObjectRef, Orphaning, Readiness, Removal, WriteMode};
use crate::fields::FieldPath;
use crate::identity::{Key, Resource, split_api_version};
use crate::marks::{BUCKET_LABEL, MARK_ANNOTATION, OWNER_LABEL};
use crate::object::{Object, items, text};
use crate::plugin::Plugin;

const MAX_GENERATED_KEYS: usize = 64;
const MAX_GENERATED_LENGTH: u32 = 4096;
const MAX_YIELDS: usize = 64;

/// Kinds that hold data, or other objects, which a slip in a plugin must not destroy.
const RETAINED_KINDS: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

/// A child whose JSON names an object.
pub struct Listed<'a> {
    pub child: &'a Child,
    pub target: ObjectRef,
    body: Value,
}

/// A child that has passed every check.
pub struct Entry {
    pub key: Key,
    pub api_version: String,
    pub resource: Result<Arc<Resource>, Unusable>,
    /// Normalised, and without marks. It is an object, and so is its `metadata`.
    pub body: Value,
    pub hash: String,
    /// Why this child alone cannot be written.
    pub defect: Option<String>,
    pub mode: WriteMode,
    /// Positions of siblings.
    pub after: Vec<usize>,
    pub best_effort: bool,
    pub adopt: bool,
    /// Never `ByKind`.
    pub removal: Removal,
    pub orphaning: Orphaning,
    pub yields: Vec<FieldPath>,
    pub readiness: Option<Readiness>,
    pub generate: Vec<GeneratedKey>,
    /// The live child that was last found to need neither an apply nor new marks.
    pub(crate) intact: Mutex<Option<Object>>,
}

impl<'a> Listed<'a> {
    pub fn parse(child: &'a Child) -> Result<Self, Flaw> {
        let body = Value::Object(parse_object(&child.object)?);
        let metadata = &body["metadata"];
        let (api_version, kind) = (text(&body["apiVersion"]), text(&body["kind"]));
        let Some(name) = metadata["name"].as_str() else {
            return Err(Flaw::malformed(if metadata["generateName"].is_null() {
                "`metadata.name` must be a string"
            } else {
                "`generateName` would make a new object on every retry: give a fixed `metadata.name`"
            }));
        };
        if !matches!(metadata["namespace"], Value::Null | Value::String(_)) {
            return Err(Flaw::malformed("`metadata.namespace` must be a string"));
        }
        let namespace = given(metadata["namespace"].as_str());
        check_identity(api_version, kind, namespace, Some(name)).map_err(Flaw::malformed)?;
        let target = ObjectRef {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        };
        Ok(Self { child, target, body })
    }
}

impl Entry {
    pub(super) fn new(listed: Listed<'_>, kinds: &Kinds, plugin: &Plugin, parent: &Object) -> Result<Self, Flaw> {
        let Listed { child, target, body } = listed;
        let home = parent.namespace();
        let resource = kinds.get(&(target.api_version.clone(), target.kind.clone()));
        let resource = resource.cloned().unwrap_or(Err(Unusable::NotServed));
        let namespace = target.namespace.as_deref().unwrap_or(home);
        let key = match &resource {
            Ok(resource) => resource.key(namespace, &target.name),
            Err(_) => Key::new(split_api_version(&target.api_version).0, &target.kind, namespace, &target.name),
        };
        let subject = key.seen_from(home);
        let mut entry = Self {
            removal: removal(child, &key),
            key,
            api_version: target.api_version,
            resource,
            body,
            hash: String::new(),
            defect: None,
            mode: child.write,
            after: Vec::new(),
            best_effort: child.best_effort,
            adopt: child.adopt,
            orphaning: child.orphan_dependents,
            yields: Vec::new(),
            readiness: child.readiness,
            generate: child.generate.clone(),
            intact: Mutex::default(),
        };
        entry.check_access(plugin, parent).map_err(Flaw::denied)?;
        let checked =
            entry.read_options(child).and_then(|()| entry.normalise()).and_then(|()| entry.check_body(parent));
        checked.map_err(|message| Flaw::malformed(message).about(&subject))?;
        entry.check_marks().map_err(|message| Flaw { reason: "ForgedMarks", message }.about(&subject))?;
        if let Err(message) = plugin.check_reach(&entry.key.namespace) {
            entry.defect = Some(message);
        }
        entry.hash = normalise::stored_hash(&entry.body, &entry.key);
        Ok(entry)
    }

    /// Its mode creates the object, and makes it a child.
    pub fn creates(&self) -> bool {
        matches!(self.mode, WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure)
    }

    pub(crate) fn has_found_intact(&self, live: &Object) -> bool {
        self.intact.lock().as_ref().is_some_and(|intact| intact.is(live))
    }

    pub fn patches(&self) -> bool {
        matches!(self.mode, WriteMode::Patch | WriteMode::PatchStatus)
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            api_version: self.api_version.clone(),
            kind: self.key.kind.clone(),
            namespace: given(Some(&self.key.namespace)).map(str::to_owned),
            name: self.key.name.clone(),
        }
    }

    fn check_access(&self, plugin: &Plugin, parent: &Object) -> Result<(), String> {
        if self.key == parent.key() {
            return plugin.manifest.access.fence.check(Verb::Patch, parent.namespace(), &self.key);
        }
        let check = |verb| plugin.manifest.access.check(verb, parent.namespace(), &self.key);
        if self.patches() {
            return check(Verb::Write).or_else(|_| check(Verb::Patch));
        }
        check(Verb::Write)?;
        if self.adopt { check(Verb::Adopt) } else { Ok(()) }
    }

    fn read_options(&mut self, child: &Child) -> Result<(), String> {
        check_extra(child.extra.as_deref())?;
        if child.yields.len() > MAX_YIELDS || child.generate.len() > MAX_GENERATED_KEYS {
            return Err(format!("the limits are {MAX_YIELDS} `yields` and {MAX_GENERATED_KEYS} generated keys"));
        }
        let parse = |path: &String| path.parse().map_err(|error| format!("`yields` has {path:?}: {error}"));
        self.yields = child.yields.iter().map(parse).collect::<Result<_, _>>()?;
        if !self.generate.is_empty() && !self.key.is_secret() {
            return Err("`generate` is only for a Secret".into());
        }
        if !self.generate.is_empty() && (self.mode == WriteMode::Replace || self.patches()) {
            return Err("`generate` needs the write mode `apply` or `ensure`, which cannot lose the values".into());
        }
        if self.adopt && self.patches() {
            return Err("a patch never adopts: drop `adopt`, or use the write mode `apply`".into());
        }
        Ok(())
    }

    fn normalise(&mut self) -> Result<(), String> {
        if !self.patches() {
            normalise::drop_nulls(&mut self.body);
        }
        let has_status = self.resource.as_ref().is_ok_and(|resource| resource.has_status);
        let Some(body) = self.body.as_object_mut() else { return Ok(()) };
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            normalise::tidy_metadata(metadata, &self.key);
        }
        match self.mode {
            WriteMode::Keep | WriteMode::Remove => keep_only(body, None),
            WriteMode::PatchStatus if !body.get("status").is_some_and(Value::is_object) => {
                return Err("`patch-status` needs a `status` object".into());
            }
            WriteMode::PatchStatus => keep_only(body, Some("status")),
            WriteMode::Patch if has_status && body.get("status").is_some_and(|status| !status.is_null()) => {
                return Err("`patch` cannot set this kind's `status`: use `patch-status`".into());
            }
            _ if has_status => drop(body.remove("status")),
            _ => {}
        }
        if self.key.is_secret() {
            self.defect = normalise::fold_secret(body).err();
        }
        Ok(())
    }

    fn check_body(&self, parent: &Object) -> Result<(), String> {
        let metadata = &self.body["metadata"];
        if self.key == parent.key() && self.mode != WriteMode::Patch {
            return Err("this is the parent, which only the write mode `patch` can change".into());
        }
        if self.key.namespace.is_empty() && self.resource.as_ref().is_ok_and(|resource| resource.namespaced) {
            return Err("the parent has no namespace to pass on: set `metadata.namespace`".into());
        }
        for section in ["labels", "annotations"] {
            if !matches!(metadata[section], Value::Null | Value::Object(_)) {
                return Err(format!("`metadata.{section}` must map keys to strings"));
            }
        }
        for section in ["ownerReferences", "finalizers"] {
            if !matches!(metadata[section], Value::Null | Value::Array(_)) {
                return Err(format!("`metadata.{section}` must be a list"));
            }
        }
        if self.key.is("batch", "Job") && !self.body["spec"]["ttlSecondsAfterFinished"].is_null() {
            return Err(
                "with `spec.ttlSecondsAfterFinished`, the finished Job would be deleted, created and run again \
                        without end: drop that field, and stop listing the Job once it is no longer needed"
                    .into(),
            );
        }
        self.check_generated_keys()
    }

    fn check_generated_keys(&self) -> Result<(), String> {
        for (index, GeneratedKey { key, length, .. }) in self.generate.iter().enumerate() {
            if !(1..=MAX_GENERATED_LENGTH).contains(length) {
                return Err(format!("the generated key {key:?} needs a length from 1 to {MAX_GENERATED_LENGTH}"));
            }
            let repeated = self.generate[..index].iter().any(|earlier| earlier.key == *key);
            if self.creates() && (repeated || !self.body["data"][key].is_null()) {
                return Err(format!("the generated key {key:?} is given twice: give it once"));
            }
        }
        Ok(())
    }

    /// Marks, our finalizers and controller references are the host's to set and to remove.
    fn check_marks(&self) -> Result<(), String> {
        let metadata = &self.body["metadata"];
        let marks = [("labels", OWNER_LABEL), ("labels", BUCKET_LABEL), ("annotations", MARK_ANNOTATION)];
        let mark = marks.into_iter().find(|(section, key)| metadata[section].get(key).is_some()).map(|(_, key)| key);
        let finalizer = items(&metadata["finalizers"]).iter().map(text).find(|name| name.starts_with("pintle.dev/"));
        let annotations = metadata["annotations"].as_object().into_iter().flat_map(Map::keys);
        let record = annotations.map(String::as_str).find(|name| name.starts_with(Plugin::TEARDOWN_PREFIX));
        if let Some(name) = mark.or(finalizer).or(record) {
            return Err(format!("`{name}` is the host's to set: leave it out"));
        }
        let is_refused = |reference: &Value| self.patches() || reference["controller"] == true;
        if items(&metadata["ownerReferences"]).iter().any(is_refused) {
            return Err("the host decides what controls an object: leave out `metadata.ownerReferences`".into());
        }
        Ok(())
    }
}

/// Cuts a body down to its identity, and one more field.
fn keep_only(body: &mut Map<String, Value>, field: Option<&str>) {
    body.retain(|key, _| matches!(key.as_str(), "apiVersion" | "kind" | "metadata") || Some(key.as_str()) == field);
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.retain(|key, _| key == "name" || key == "namespace");
    }
}

fn removal(child: &Child, key: &Key) -> Removal {
    match child.removal {
        Removal::ByKind if child.generate.is_empty() => removal_by_kind(key),
        Removal::ByKind => Removal::Retain,
        chosen => chosen,
    }
}

pub fn removal_by_kind(key: &Key) -> Removal {
    if RETAINED_KINDS.iter().any(|(group, kind)| key.is(group, kind)) { Removal::Retain } else { Removal::Delete }
}
