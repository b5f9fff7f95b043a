//! Works out what a write would make of one object from a real cluster.

use serde_json::{Value, json};

use super::controllers;
use super::fields::Layout;
use super::managers::{Managers, Writer};
use super::server::Server;
use crate::contract::Millis;
use crate::fields;
use crate::identity::is_built_in;
use crate::object::Object;
use crate::request::{Operation, Refusal, Write};

/// A new object's UID follows from `revision`.
pub fn write(live: Option<&Object>, write: &Write, now: Millis, revision: u64) -> Result<Option<Object>, Refusal> {
    let mut server = Server { revision, extra_kinds: vec![(*write.resource).clone()], ..Server::new(now) };
    server.objects.extend(live.map(|live| (write.key.clone(), live.clone())));
    match (live, &write.operation) {
        (Some(live), Operation::Apply { body, status: false }) => {
            let operation = Operation::Apply { body: as_stored(body, live, write), status: false };
            server.write(&Write { operation, ..write.clone() })
        }
        _ => server.write(write),
    }
}

/// The outcome of an apply, if no field were immutable.
pub fn apply_unchecked(live: &Object, write: &Write) -> Option<Object> {
    let Operation::Apply { body, .. } = &write.operation else { return None };
    let writer = Writer { manager: &write.manager, api_version: live.api_version(), status: false, time: "" };
    let layout = Layout { built_in: is_built_in(&write.key.group) };
    let mut managers = Managers::decode(&live.metadata()["managedFields"]);
    managers.apply(layout, writer, live.value(), &as_stored(body, live, write)).ok().map(Object::new)
}

/// The object with this `resourceVersion`, and if it is to be `ready`, the status that says so.
pub fn at_revision(object: &Object, revision: u64, ready: bool) -> Object {
    let mut value = object.value().clone();
    json_patch::merge(&mut value, &json!({"metadata": {"resourceVersion": revision.to_string()}}));
    if let Some(status) = controllers::ready(object).filter(|_| ready) {
        json_patch::merge(&mut value, &json!({"status": status}));
    }
    Object::new(value)
}

fn as_stored(body: &Value, live: &Object, write: &Write) -> Value {
    let mut body = body.clone();
    if is_built_in(&write.key.group) {
        fields::spell_like(&mut body, live.value(), fields::applied_by(live, &write.manager, ""));
    }
    body
}
