//! Turns what the passes wrote into objects that anyone can apply.

use std::collections::HashMap;

use pintle_plan::Key;
use pintle_plan::contract::{ChildState, WriteMode};
use pintle_plan::marks::{self, MARK_ANNOTATION, Mark};
use pintle_plan::object::text;
use pintle_plan::offline::Exchange;
use pintle_plan::report::{ChildReport, Report, Standing};
use pintle_plan::request::Operation;
use serde_json::Value;

#[derive(Default)]
pub struct Rendered {
    /// By parent, and then in the order of writing, which honours `after`.
    pub objects: Vec<Value>,
    /// What the objects do not show.
    pub notes: Vec<String>,
}

pub fn collect(reports: &[Report], writes: Vec<Exchange>) -> Rendered {
    let mut applied = last_applied(writes);
    let mut rendered = Rendered::default();
    for report in reports {
        if report.standing == Standing::Paused {
            rendered.notes.push(format!("{} is paused, so its children are left out", report.parent));
            continue;
        }
        let mut bodies = Vec::new();
        for child in &report.children {
            let is_whole = matches!(child.write, Some(WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure));
            match applied.remove(&child.key).filter(|_| is_whole) {
                Some((position, body)) => bodies.push((position, &child.key, body)),
                None => {
                    rendered.notes.extend(why_left_out(child).map(|why| format!("{} is left out: {why}", child.key)))
                }
            }
        }
        bodies.sort_by_key(|(position, ..)| *position);
        for (_, key, mut body) in bodies {
            let generated = remove_generated(&mut body);
            if !generated.is_empty() {
                rendered
                    .notes
                    .push(format!("{key} is printed without {}, which the host generates", generated.join(", ")));
            }
            remove_host_fields(&mut body);
            rendered.objects.push(body);
        }
    }
    rendered
}

/// For each object, the position of its first apply and the body of its last.
fn last_applied(writes: Vec<Exchange>) -> HashMap<Key, (usize, Value)> {
    let mut applied = HashMap::new();
    for (position, Exchange { write, refusal, .. }) in writes.into_iter().enumerate() {
        if let (Operation::Apply { body, status: false }, None) = (write.operation, refusal) {
            // Patches are applied too, and carry no mark.
            if mark_in(&body).is_some() {
                applied.entry(write.key).or_insert((position, Value::Null)).1 = body;
            }
        }
    }
    applied
}

fn mark_in(body: &Value) -> Option<Mark> {
    Mark::parse(text(&body["metadata"]["annotations"][MARK_ANNOTATION]))
}

fn why_left_out(child: &ChildReport) -> Option<&str> {
    match child.write? {
        WriteMode::Keep | WriteMode::Remove => None,
        WriteMode::Patch | WriteMode::PatchStatus => Some("the plugin only patches it"),
        WriteMode::Ensure if child.state == ChildState::Ready => Some("it is in the input, and is never changed"),
        _ => Some(&child.message),
    }
}

/// A value made up here is not the one that a host would make. A placeholder could end up as a password.
fn remove_generated(body: &mut Value) -> Vec<String> {
    let keys: Vec<String> = mark_in(body).into_iter().flat_map(|mark| mark.generated.into_keys()).collect();
    if let Some(data) = body.get_mut("data").and_then(Value::as_object_mut) {
        data.retain(|key, _| !keys.contains(key));
    }
    keys
}

fn remove_host_fields(body: &mut Value) {
    marks::strip(body);
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|field, _| !["uid", "resourceVersion", "ownerReferences"].contains(&field.as_str()));
    }
}
