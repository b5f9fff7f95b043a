//! The store of an offline cluster, and the API server's way of writing to it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::collector::Cascade;
use super::fields::Layout;
use super::managers::{Managers, Writer};
use super::schema::Misfit;
use super::{controllers, kinds, schema, validation};
use crate::contract::Millis;
use crate::identity::{Key, Resource, is_built_in, split_api_version};
use crate::object::{Object, items, text};
use crate::request::{Operation, Refusal, Write};
use crate::text::digest;

/// The metadata that an object keeps for life, or until the server changes it.
const LASTING: [&str; 5] = ["uid", "creationTimestamp", "deletionTimestamp", "generation", "resourceVersion"];
const MODIFIED: &str = "the object has been modified; please apply your changes to the latest version and try again";

#[derive(Clone)]
pub struct Server {
    pub objects: BTreeMap<Key, Object>,
    /// Where each UID is or was. An owner that is not in here is taken to exist.
    pub homes: HashMap<String, Key>,
    /// The UIDs that a watch would have shown with the `orphan` finalizer, for a moment.
    pub orphaning: HashSet<String>,
    pub extra_kinds: Vec<Resource>,
    pub assume_kinds: bool,
    /// Writes must fit the whole schema of their kind.
    pub is_strict: bool,
    pub now: Millis,
    pub revision: u64,
}

/// One object that is being written.
struct Target<'a> {
    resource: &'a Resource,
    key: &'a Key,
    live: Option<Object>,
    /// The write goes to the status subresource.
    status: bool,
}

impl Server {
    pub fn new(now: Millis) -> Self {
        let (objects, homes, orphaning, extra_kinds) = Default::default();
        // No object may ever have the version that a create-only apply sends.
        Self { objects, homes, orphaning, extra_kinds, assume_kinds: false, is_strict: false, now, revision: 100 }
    }

    pub fn timestamp(&self) -> String {
        crate::timestamp(self.now)
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.range(Key::new(group, kind, "", "")..).take_while(move |(key, _)| key.is(group, kind))
    }

    pub fn crd(&self, group: &str, kind: &str) -> Option<Object> {
        let mut crds = self.of_kind(kinds::CRD.0, kinds::CRD.1).map(|(_, crd)| crd);
        crds.find(|crd| kinds::defines(crd.value(), group, kind)).cloned()
    }

    pub fn resource(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        let resource = match self.crd(split_api_version(api_version).0, kind) {
            Some(crd) => kinds::custom(crd.value(), api_version),
            None => kinds::built_in(api_version, kind)
                .or_else(|| {
                    self.extra_kinds.iter().find(|it| it.api_version == api_version && it.kind == kind).cloned()
                })
                .or_else(|| kinds::assumed(api_version, kind).filter(|_| self.assume_kinds)),
        };
        resource.map(Arc::new)
    }

    pub fn served(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Refusal> {
        self.resource(api_version, kind).ok_or_else(|| validation::not_served(api_version, kind))
    }

    pub fn write(&mut self, write: &Write) -> Result<Option<Object>, Refusal> {
        let Write { resource, key, manager, operation } = write;
        self.served(&resource.api_version, &resource.kind)?;
        let status = matches!(operation, Operation::Apply { status: true, .. } | Operation::Merge { status: true, .. });
        let target = Target { resource, key, live: self.objects.get(key).cloned(), status };
        let time = self.timestamp();
        let writer = Writer { manager, api_version: &resource.api_version, status, time: &time };
        if status && (target.live.is_none() || !resource.has_status) {
            return Err(validation::not_found(key));
        }
        let object = match operation {
            Operation::Apply { body, .. } => self.apply(&target, writer, body)?,
            Operation::Merge { patch, .. } => self.merge(&target, writer, patch)?,
            Operation::Create { body, dry_run } => {
                let object = self.create(&target, writer, &target.confine(content(body)))?;
                if *dry_run {
                    self.check_schema(&target, manager, &object)?;
                    return Ok(Some(Object::new(object)));
                }
                object
            }
            Operation::Delete { uid, resource_version, orphan } => {
                let live = target.live.as_ref().ok_or_else(|| validation::not_found(key))?;
                if differs(uid, live.uid()) || differs(resource_version, live.resource_version()) {
                    return Err(validation::conflict(resource, key, "Precondition failed"));
                }
                self.delete(key, if *orphan { Cascade::Orphan } else { Cascade::Background });
                self.collect();
                return Ok(self.objects.get(key).map(|object| in_version(object, resource)));
            }
        };
        self.check_schema(&target, manager, &object)?;
        Ok(Some(self.commit(&target, object)))
    }

    /// Stores an object as it is given, with its status and the metadata that a server would set.
    pub fn insert(&mut self, resource: &Resource, key: &Key, given: &Value) -> Result<Object, Refusal> {
        let target = Target { resource, key, live: self.objects.get(key).cloned(), status: false };
        let time = self.timestamp();
        let writer =
            Writer { manager: "kubectl-create", api_version: &resource.api_version, status: false, time: &time };
        let mut object = self.create(&target, writer, &content(given))?;
        let uid_is_taken = self.homes.contains_key(text(&given["metadata"]["uid"]));
        for field in LASTING.into_iter().chain(["managedFields"]).filter(|field| *field != "uid" || !uid_is_taken) {
            if let Some(value) = given["metadata"].get(field).filter(|value| !value.is_null() && *value != "") {
                object["metadata"][field] = value.clone();
            }
        }
        Ok(self.commit(&target, object))
    }

    /// What does not fit the object's schema, once that has filled in its defaults.
    pub fn misfits(&self, object: &Value) -> Vec<Misfit> {
        let api_version = text(&object["apiVersion"]);
        let crd = self.crd(split_api_version(api_version).0, text(&object["kind"]));
        let (custom, mut object) = (schema_of(crd.as_ref(), api_version), object.clone());
        schema::fill_defaults(custom, &mut object);
        schema::misfits(custom, &Object::new(object))
    }

    /// A write is not blamed for what was wrong before it, nor for a status that is simulated.
    fn check_schema(&self, target: &Target, manager: &str, object: &Value) -> Result<(), Refusal> {
        if !self.is_strict || manager == controllers::MANAGER {
            return Ok(());
        }
        let mut misfits = self.misfits(object);
        if let Some(live) = target.live.as_ref().filter(|_| !misfits.is_empty()) {
            let earlier = self.misfits(live.value());
            misfits.retain(|misfit| !earlier.contains(misfit));
        }
        if misfits.is_empty() { Ok(()) } else { Err(validation::misfitting(target.key, misfits)) }
    }

    fn create(&self, target: &Target, writer: Writer, content: &Value) -> Result<Value, Refusal> {
        validation::check(target.key, content)?;
        if target.live.is_some() {
            return Err(validation::already_exists(target.key));
        }
        let mut managers = Managers::default();
        managers.update(target.layout(), writer, &Value::Null, &target.confine(content.clone()));
        self.finish(target, content.clone(), managers)
    }

    fn apply(&self, target: &Target, writer: Writer, body: &Value) -> Result<Value, Refusal> {
        let Target { resource, key, .. } = *target;
        if !items(&body["metadata"]["managedFields"]).is_empty() {
            return Err(Refusal::new(400, "BadRequest", "metadata.managedFields must be nil"));
        }
        let crd = self.crd(&key.group, &key.kind);
        if !self.is_strict
            && let Some(field) = schema::undeclared(schema_of(crd.as_ref(), &resource.api_version), body)
        {
            return Err(validation::untyped(key, &format!(".{field}: field not declared in schema")));
        }
        target.check_preconditions(body)?;
        let (live, mut managers) = target.decode();
        let merged = managers
            .apply(target.layout(), writer, &live, &target.confine(content(body)))
            .map_err(|item| validation::untyped(key, &format!("duplicate entries for key {}", item.join("."))))?;
        self.finish(target, merged, managers)
    }

    fn merge(&self, target: &Target, writer: Writer, patch: &Value) -> Result<Value, Refusal> {
        if target.live.is_none() {
            return Err(validation::not_found(target.key));
        }
        target.check_preconditions(patch)?;
        let (live, mut managers) = target.decode();
        let given = &patch["metadata"]["managedFields"];
        if !target.status && !items(given).is_empty() {
            managers = Managers::decode(given);
        }
        let mut patched = live.clone();
        json_patch::merge(&mut patched, &target.confine(patch.clone()));
        let patched = content(&patched);
        managers.update(target.layout(), writer, &live, &patched);
        self.finish(target, patched, managers)
    }

    pub fn defaulted(&self, object: &Value) -> Value {
        let (mut defaulted, object) = (object.clone(), Object::new(object.clone()));
        if let Some(crd) = self.crd(&object.key().group, object.kind())
            && let Some(version) = kinds::version(crd.value(), object.api_version())
        {
            schema::fill_defaults(&version["schema"]["openAPIV3Schema"], &mut defaulted);
        }
        defaulted
    }

    /// Defaults and validates new content, and puts the server's own fields on it.
    fn finish(&self, target: &Target, mut object: Value, managers: Managers) -> Result<Value, Refusal> {
        let Target { resource, key, .. } = *target;
        schema::fill_defaults(schema_of(self.crd(&key.group, &key.kind).as_ref(), &resource.api_version), &mut object);
        if key.is_secret() {
            fold_string_data(&mut object);
        }
        validation::check(key, &object)?;
        let mut metadata = json!({"name": key.name, "managedFields": managers.encode()});
        if resource.namespaced {
            metadata["namespace"] = key.namespace.as_str().into();
        }
        match &target.live {
            Some(live) => {
                validation::check_change(key, live, &object)?;
                LASTING.into_iter().for_each(|field| metadata[field] = live.metadata()[field].clone());
                if let Some(generation) = live.generation().filter(|_| target.is_new_generation(live, &object)) {
                    metadata["generation"] = generation.saturating_add(1).into();
                }
            }
            None => {
                if self.objects.get(&Key::new("", "Namespace", "", &key.namespace)).is_some_and(Object::is_terminating)
                {
                    return Err(validation::namespace_terminating(key));
                }
                metadata["uid"] = uid(self.revision).into();
                metadata["creationTimestamp"] = self.timestamp().into();
                if !is_built_in(&key.group) || (!key.group.is_empty() && object.get("spec").is_some()) {
                    metadata["generation"] = 1.into();
                }
                if let Some(status) = controllers::first_status(key) {
                    object["status"] = status;
                }
            }
        }
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": resource.api_version, "kind": key.kind, "metadata": metadata}),
        );
        drop_empty_metadata(&mut object);
        Ok(object)
    }

    /// Stores the object unless nothing changes, and lets the garbage collector act on it.
    fn commit(&mut self, target: &Target, object: Value) -> Object {
        let live = target.live.as_ref().map(|live| in_version(live, target.resource));
        if let Some(unchanged) = live.filter(|live| *live.value() == object) {
            return unchanged;
        }
        let stored = self.store(target.key, object);
        let was_owned = target.live.as_ref().is_some_and(|live| live.owner_references() != stored.owner_references());
        if stored.is_terminating() || was_owned || self.has_departing_owner(&stored) {
            self.collect();
        }
        stored
    }

    pub fn store(&mut self, key: &Key, mut object: Value) -> Object {
        self.revision += 1;
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        drop_empty_metadata(&mut object);
        let object = Object::new(object);
        self.homes.insert(object.uid().to_owned(), key.clone());
        self.objects.insert(key.clone(), object.clone());
        object
    }
}

impl Target<'_> {
    fn layout(&self) -> Layout {
        Layout { built_in: is_built_in(&self.key.group) }
    }

    fn decode(&self) -> (Value, Managers) {
        let live = self.live.as_ref().map_or(&Value::Null, Object::value);
        (content(live), Managers::decode(&live["metadata"]["managedFields"]))
    }

    /// Keeps the part of a body that this subresource may change.
    fn confine(&self, mut body: Value) -> Value {
        if let Some(fields) = body.as_object_mut().filter(|_| self.resource.has_status) {
            fields.retain(|name, _| (name == "status") == self.status);
        }
        body
    }

    fn check_preconditions(&self, body: &Value) -> Result<(), Refusal> {
        let (uid, version) = (text(&body["metadata"]["uid"]), text(&body["metadata"]["resourceVersion"]));
        // The status of a custom resource is written to whichever object has the name.
        let checks_uid = !self.status || is_built_in(&self.key.group);
        match &self.live {
            None if !uid.is_empty() => Err(validation::conflict(self.resource, self.key, "uid mismatch")),
            Some(live) if differs(version, live.resource_version()) => {
                Err(validation::conflict(self.resource, self.key, MODIFIED))
            }
            Some(live) if checks_uid && differs(uid, live.uid()) => {
                Err(validation::immutable(self.key, "metadata.uid"))
            }
            _ => Ok(()),
        }
    }

    fn is_new_generation(&self, live: &Object, new: &Value) -> bool {
        let counted = |object: &Value| {
            let mut fields = self.confine(content(object));
            let annotations = fields["metadata"].take().get("annotations").cloned();
            (fields, annotations.filter(|_| self.key.is("apps", "Deployment")))
        };
        !self.status && counted(live.value()) != counted(new)
    }
}

/// The object as a client of this version sees it.
pub fn in_version(object: &Object, resource: &Resource) -> Object {
    if object.api_version() == resource.api_version {
        return object.clone();
    }
    let mut value = object.value().clone();
    value["apiVersion"] = resource.api_version.as_str().into();
    Object::new(value)
}

/// The part of an object that managers can own. It is a map, and so is its `metadata`.
pub fn content(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    let mut metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| name != "apiVersion" && name != "kind");
    metadata.retain(|name, _| !LASTING.contains(&name.as_str()));
    metadata.retain(|name, _| !matches!(name.as_str(), "name" | "namespace" | "managedFields"));
    fields.insert("metadata".into(), metadata.into());
    let mut content = Value::Object(fields);
    drop_empty_metadata(&mut content);
    content
}

fn drop_empty_metadata(object: &mut Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, value| !(value.is_null() || *value == json!({}) || *value == json!([])));
    }
}

fn fold_string_data(secret: &mut Value) {
    let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) else {
        return;
    };
    let encoded = plain.into_iter().map(|(name, value)| match value {
        Value::String(value) => (name, BASE64_STANDARD.encode(value).into()),
        other => (name, other),
    });
    json_patch::merge(secret, &json!({"data": encoded.collect::<Map<_, _>>()}));
}

fn schema_of<'a>(crd: Option<&'a Object>, api_version: &str) -> &'a Value {
    let version = crd.and_then(|crd| kinds::version(crd.value(), api_version));
    version.map_or(&Value::Null, |version| &version["schema"]["openAPIV3Schema"])
}

/// Whether a precondition is given, and fails.
fn differs(precondition: &str, actual: &str) -> bool {
    !precondition.is_empty() && precondition != actual
}

fn uid(revision: u64) -> String {
    let hex = digest(revision.to_le_bytes(), 32);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
