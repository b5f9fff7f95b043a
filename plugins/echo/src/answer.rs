//! Turns a script into an answer.

use std::sync::atomic::{AtomicU32, Ordering};

use pintle_sdk::parse_duration;
use pintle_sdk::prelude::*;

use crate::script::{Finale, Get, Input, Level, Script, Select};
use crate::{Config, children};

/// It stays at one for as long as every call gets a fresh instance.
static CALLS: AtomicU32 = AtomicU32::new(0);

pub fn answer<K>(parent: &Parent<K, Config>, script: &Script, out: &mut Desired) -> Result<()> {
    CALLS.fetch_add(1, Ordering::Relaxed);
    for line in &script.logs {
        match line.level {
            Level::Debug => log::debug(&line.message),
            Level::Info => log::info(&line.message),
            Level::Warn => log::warn(&line.message),
            Level::Error => log::error(&line.message),
        }
    }
    children::list(parent, script, out)?;
    out.pruning(script.pruning.map_or(Pruning::Unlisted, Into::into));
    if let Some(status) = status(parent, script)? {
        out.status(status);
    }
    for condition in &script.conditions {
        out.condition(Condition::new(&condition.type_, condition.status, &condition.reason, &condition.message));
    }
    for event in &script.events {
        let of_type = if event.warning { Event::warning } else { Event::normal };
        out.event(of_type(&event.reason, &event.message));
    }
    if let Some(time) = script.wake_at.filter(|time| *time > parent.now()) {
        out.wake_at(time);
    }
    if let Some(delay) = &script.wake_after {
        out.wake_at(parent.now() + parse_duration(delay).map_err(|error| Error::invalid("spec.wakeAfter", error))?);
    }
    if let Some(extra) = &script.extra {
        out.extra(extra);
    }
    script.misbehave.as_ref().map_or(Ok(()), |misbehaviour| misbehaviour.commit(parent, out))
}

pub fn finale<K>(
    parent: &Parent<K, Config>,
    finale: Option<&Finale>,
    why: Departure,
    out: &mut Desired,
) -> Result<Teardown> {
    log::info(match why {
        Departure::Deleted => "finalize: deleted",
        Departure::Deselected => "finalize: deselected",
    });
    let Some(finale) = finale else { return Ok(Teardown::Done) };
    answer(parent, &finale.script, out)?;
    if finale.keep_rest {
        out.keep_rest();
    }
    let is_done = !finale.hold && finale.until.iter().all(|child| parent.is_ready(child));
    Ok(if is_done { Teardown::Done } else { Teardown::Pending })
}

fn status<K>(parent: &Parent<K, Config>, script: &Script) -> Result<Option<Value>> {
    let mut reported = Vec::new();
    if !script.gets.is_empty() {
        reported.push(("/gets", script.gets.iter().map(get).collect()));
    }
    if !script.selects.is_empty() {
        reported.push(("/selects", script.selects.iter().map(select).collect()));
    }
    reported.extend(script.report.iter().map(|input| match input {
        Input::Children => ("/children", observed_children(parent)),
        Input::Config => ("/config", json!(parent.config())),
        Input::Calls => ("/calls", CALLS.load(Ordering::Relaxed).into()),
    }));
    let mut status = script.status.clone();
    for (pointer, value) in reported {
        children::put(status.get_or_insert_default(), pointer, value)?;
    }
    Ok(status)
}

fn observed_children<K>(parent: &Parent<K, Config>) -> Value {
    let children = parent.children().iter().map(|child| {
        json!({
            "kind": child.target.kind,
            "namespace": child.target.namespace.as_deref().unwrap_or_default(),
            "name": child.target.name,
            "state": child.state.as_str(),
            "message": child.message,
            "owned": child.owned,
            "retained": child.retained,
        })
    });
    children.collect()
}

fn get(get: &Get) -> Value {
    match cluster::get_object(&get.target) {
        Ok(Some(object)) => match get.path.as_ref().and_then(|path| object.json().pointer(path)) {
            Some(value) => json!({"found": true, "value": value}),
            None => json!({"found": true}),
        },
        Ok(None) => json!({"found": false}),
        Err(error) => refused(&error),
    }
}

fn select(select: &Select) -> Value {
    let full_name = |object: &Object| match object.namespace() {
        "" => object.name().to_owned(),
        namespace => format!("{namespace}/{}", object.name()),
    };
    match select.run() {
        Ok(objects) => json!({"names": objects.iter().map(full_name).collect::<Value>()}),
        Err(error) => refused(&error),
    }
}

fn refused(error: &Error) -> Value {
    let kind = match error.kind() {
        ErrorKind::Denied => "denied",
        ErrorKind::UnknownKind => "unknown-kind",
        _ => "malformed",
    };
    json!({"error": kind, "message": error.message()})
}
