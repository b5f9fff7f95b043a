//! Reads, changes and waits for one object.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::api::{JSON, Refusal};
use crate::status::{items, text};
use crate::{Cluster, eventually, stays};

const MERGE_PATCH: &str = "application/merge-patch+json";
const HOLD: &str = "test.pintle.dev/hold";

#[derive(Clone, Copy, Debug)]
pub enum Cascade {
    Background,
    Foreground,
    Orphan,
}

/// The name of an object. Every method asks the API server afresh.
#[derive(Clone)]
pub struct Object {
    pub(crate) cluster: Cluster,
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind(), self.name)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl Object {
    pub fn kind(&self) -> &str {
        self.kind.rsplit('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) async fn try_send(
        &self,
        method: &str,
        suffix: &str,
        media: &str,
        body: &Value,
    ) -> Result<Value, Refusal> {
        let collection = self.cluster.served(&self.kind).await.collection(self.cluster.namespace());
        self.cluster.session.api.send(method, &format!("{collection}/{}{suffix}", self.name), media, body).await
    }

    async fn send(&self, method: &str, suffix: &str, media: &str, body: Value) -> Value {
        let answer = self.try_send(method, suffix, media, &body).await;
        answer.unwrap_or_else(|refusal| panic!("{method} {self}{suffix} with {body}: {refusal:?}"))
    }

    /// The object as it is now, if it exists.
    pub async fn try_get(&self) -> Option<Value> {
        self.cluster.session.api.resource(&self.kind).await?;
        match self.try_send("GET", "", JSON, &Value::Null).await {
            Ok(object) => Some(object),
            Err(Refusal { code: 404, .. }) => None,
            Err(refusal) => panic!("GET {self}: {refusal:?}"),
        }
    }

    pub async fn get(&self) -> Value {
        self.try_get().await.unwrap_or_else(|| panic!("{self} does not exist"))
    }

    /// The value at a JSON pointer now, or null.
    pub async fn field(&self, pointer: &str) -> Value {
        at(&self.get().await, pointer).clone()
    }

    pub async fn uid(&self) -> String {
        text(&self.field("/metadata/uid").await).to_owned()
    }

    /// The `resourceVersion`.
    pub async fn version(&self) -> String {
        text(&self.field("/metadata/resourceVersion").await).to_owned()
    }

    /// Each form that the object has had since a `resourceVersion`, up to now.
    pub async fn history_since(&self, version: &str) -> Vec<Value> {
        let collection = self.cluster.served(&self.kind).await.collection(self.cluster.namespace());
        let query = format!("watch=1&timeoutSeconds=1&resourceVersion={version}&fieldSelector=metadata.name%3D");
        let (path, latest) = (format!("{collection}?{query}{}", self.name), self.version().await);
        eventually(format!("the history of {self}"), async || {
            let events = match self.cluster.request("GET", &path, &Value::Null).await {
                Ok(Value::String(lines)) => lines.lines().filter_map(|line| line.parse().ok()).collect(),
                Ok(only) => vec![only],
                Err(refusal) => return Err(refusal.message),
            };
            let forms: Vec<_> = events.iter().map(|event| event["object"].clone()).collect();
            let is_whole = latest == version || forms.iter().any(|form| form["metadata"]["resourceVersion"] == latest);
            if is_whole { Ok(forms) } else { Err(format!("{:#}", json!(forms))) }
        })
        .await
    }

    /// A JSON merge patch, in which null removes a field.
    pub async fn patch(&self, patch: Value) -> Value {
        self.send("PATCH", "", MERGE_PATCH, patch).await
    }

    /// Sets the value at a JSON pointer, whose parent must exist. Unlike a merge patch, it reaches into lists.
    pub async fn set(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let (parent, key) = pointer.rsplit_once('/').expect("a JSON pointer starts with a slash");
        self.edit(|object| match object.pointer_mut(parent) {
            Some(Value::Array(list)) => list[key.parse::<usize>().expect("a list takes an index")] = value.clone(),
            Some(map) => map[key.replace("~1", "/").replace("~0", "~")] = value.clone(),
            None => panic!("{self} has no {parent}"),
        })
        .await
    }

    /// Reads, changes and replaces the object as `kubectl edit` does, again if someone else was faster.
    pub async fn edit(&self, change: impl Fn(&mut Value)) -> Value {
        eventually(format!("an edit of {self} to go through"), async || {
            let mut object = self.get().await;
            change(&mut object);
            match self.try_send("PUT", "", JSON, &object).await {
                Err(Refusal { code: 409, message }) => Err(message),
                answer => Ok(answer.unwrap_or_else(|refusal| panic!("PUT {self}: {refusal:?}"))),
            }
        })
        .await
    }

    /// Merges fields into the status.
    pub async fn patch_status(&self, status: Value) -> Value {
        self.send("PATCH", "/status", MERGE_PATCH, json!({"status": status})).await
    }

    /// Scales through the subresource, as an autoscaler does.
    pub async fn scale(&self, replicas: u32) {
        self.send("PATCH", "/scale", MERGE_PATCH, json!({"spec": {"replicas": replicas}})).await;
    }

    /// Null removes the label.
    pub async fn label(&self, key: &str, value: impl Into<Value>) {
        self.patch(json!({"metadata": {"labels": {key: value.into()}}})).await;
    }

    /// Null removes the annotation.
    pub async fn annotate(&self, key: &str, value: impl Into<Value>) {
        self.patch(json!({"metadata": {"annotations": {key: value.into()}}})).await;
    }

    /// Asks for deletion. [`Object::gone`] waits for it.
    pub async fn delete(&self) {
        self.delete_with(Cascade::Background).await;
    }

    pub async fn delete_with(&self, cascade: Cascade) {
        self.send("DELETE", &format!("?propagationPolicy={cascade:?}"), JSON, Value::Null).await;
    }

    /// Removes the object at once if it exists, whatever its finalizers.
    pub async fn purge(&self) {
        let unheld = json!({"metadata": {"finalizers": null}});
        let at_once = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        for (method, media, body) in [("PATCH", MERGE_PATCH, unheld), ("DELETE", JSON, at_once)] {
            match self.try_send(method, "", media, &body).await {
                Ok(_) | Err(Refusal { code: 404, .. }) => {}
                Err(refusal) => panic!("{method} {self}: {refusal:?}"),
            }
        }
    }

    /// Adds a finalizer, so that the object outlasts its deletion until it is released.
    pub async fn hold(&self) {
        self.set_finalizers(&[HOLD]).await;
    }

    pub async fn release(&self) {
        self.set_finalizers(&[]).await;
    }

    async fn set_finalizers(&self, ours: &[&str]) {
        self.edit(|object| {
            let others = items(&object["metadata"]["finalizers"]).iter().map(text).filter(|name| *name != HOLD);
            object["metadata"]["finalizers"] = others.chain(ours.iter().copied()).collect();
        })
        .await;
    }

    /// Waits until the object exists and `holds`, and returns it. `what` completes "to …".
    pub async fn wait(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(format!("{self} to {what}"), async || self.check(&holds).await).await
    }

    pub async fn exists(&self) -> Value {
        self.wait("exist", |_| true).await
    }

    /// Waits for a value at a JSON pointer. Null stands for a missing field.
    pub async fn has(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        self.wait(&format!("have {value} at {pointer}"), |object| *at(object, pointer) == value).await
    }

    /// Waits for an object of this name with another UID.
    pub async fn recreated(&self, old_uid: &str) -> Value {
        self.wait("be created anew", |object| object["metadata"]["uid"] != old_uid).await
    }

    pub async fn terminating(&self) -> Value {
        self.wait("be terminating", is_terminating).await
    }

    pub async fn gone(&self) {
        eventually(format!("{self} to be gone"), async || self.check_absent().await).await;
    }

    /// Checks for a while that the object exists and `holds`. `what` completes "to stay …".
    pub async fn stays(&self, what: &str, holds: impl Fn(&Value) -> bool) {
        stays(format!("{self} to stay {what}"), async || self.check(&holds).await.map(drop)).await;
    }

    pub async fn stays_absent(&self) {
        stays(format!("{self} to stay absent"), async || self.check_absent().await).await;
    }

    /// The same object stays, and is not being deleted.
    pub async fn stays_alive(&self) {
        let uid = self.uid().await;
        self.stays("alive", |object| object["metadata"]["uid"] == uid && !is_terminating(object)).await;
    }

    /// Nobody writes to it, not even to its status.
    pub async fn stays_unchanged(&self) {
        let version = self.version().await;
        self.stays("unchanged", |object| object["metadata"]["resourceVersion"] == version).await;
    }

    async fn check(&self, holds: impl Fn(&Value) -> bool) -> Result<Value, String> {
        let object = self.try_get().await.ok_or("that it does not exist")?;
        if holds(&object) { Ok(object) } else { Err(readable(object)) }
    }

    async fn check_absent(&self) -> Result<(), String> {
        self.try_get().await.map(readable).map_or(Ok(()), Err)
    }
}

fn at<'a>(object: &'a Value, pointer: &str) -> &'a Value {
    assert!(pointer.starts_with('/'), "{pointer:?} is no JSON pointer, like /spec/replicas");
    object.pointer(pointer).unwrap_or(&Value::Null)
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn readable(mut object: Value) -> String {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    format!("{object:#}")
}
