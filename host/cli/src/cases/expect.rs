//! What a case expects. Each expectation is answered with what it would have to be to hold.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_plan::contract::WriteMode;
use pintle_plan::marks::{self, Mark};
use pintle_plan::object::{items, text};
use pintle_plan::offline::Exchange;
use pintle_plan::request::Operation;
use pintle_plan::{Key, Object, readiness};
use serde_json::{Map, Value, json};

use super::file::duration;
use super::name::{Name, name_of, names};
use super::scene::Scene;
use crate::input::Place;

const FIELDS: &str = "children, objects, status, conditions, writes, events, wake or snapshot";
const STATES: [&str; 9] =
    ["waiting", "progressing", "ready", "failed", "invalid", "conflict", "retrying", "terminating", "retained"];

pub fn check_form(expect: &Value, place: &Place) -> Result<()> {
    for (field, value) in place.decode::<Option<Map<String, Value>>>(expect)?.unwrap_or_default() {
        let place = place.at(&field);
        match field.as_str() {
            "children" => {
                for (name, state) in place.decode::<Option<BTreeMap<Name, Value>>>(&value)?.unwrap_or_default() {
                    let problem = format!("must be one of {}", STATES.join(", "));
                    ensure!(STATES.contains(&text(&state)), place.at(&name.to_string()).error(problem));
                }
            }
            "objects" => drop(place.decode::<Option<BTreeMap<Name, Option<Map<String, Value>>>>>(&value)?),
            "status" | "conditions" => drop(place.decode::<Option<Map<String, Value>>>(&value)?),
            "writes" | "events" => drop(place.decode::<Option<Vec<String>>>(&value)?),
            "snapshot" => drop(place.decode::<Option<Vec<Map<String, Value>>>>(&value)?),
            "wake" if value.is_null() || value == "never" => {}
            "wake" => drop(duration(text(&value), &place)?),
            _ => bail!(place.error(format!("unknown field, expected one of {FIELDS}"))),
        }
    }
    Ok(())
}

/// A scene after one step.
pub struct Sight<'a> {
    pub scene: &'a Scene<'a>,
    /// What the host sent in the step.
    pub writes: Vec<Exchange>,
}

impl Sight<'_> {
    /// For an `expect` that is empty. A later step is told by its writes, rather than by another snapshot.
    pub fn everything(&self, is_first: bool, place: &Place) -> Result<Value> {
        let mut all = json!({"children": null, "conditions": null, "status": null});
        all[if is_first { "snapshot" } else { "writes" }] = Value::Null;
        let mut all = self.correct(&all, place)?;
        if let Some(fields) = all.as_object_mut() {
            fields.retain(|field, value| field == "children" || *value != json!({}));
        }
        Ok(all)
    }

    /// `expect` with each value that does not hold put right, and each blank field filled in.
    pub fn correct(&self, expect: &Value, place: &Place) -> Result<Value> {
        let parent = self.scene.cluster.get(&self.scene.parent);
        let status = parent.as_ref().map_or(&Value::Null, |parent| &parent.value()["status"]);
        let mut corrected = Map::new();
        for (field, expected) in expect.as_object().into_iter().flatten() {
            let actual = match field.as_str() {
                "children" => self.children(expected),
                "objects" => self.objects(expected).map_err(|problem| place.at(field).error(problem))?,
                "status" if expected.is_null() => without(status, &["conditions", "observedGeneration"]).into(),
                "status" => project(expected, &without(status, &[]).into()),
                "conditions" => conditions(expected, items(&status["conditions"])),
                "writes" => self.writes(expected),
                "events" => self.events(),
                "wake" => self.wake(expected),
                _ => self.live_children().iter().map(|child| self.whole(child)).collect(),
            };
            corrected.insert(field.clone(), actual);
        }
        Ok(corrected.into())
    }

    fn live_children(&self) -> Vec<Object> {
        self.scene.driver.children(&self.scene.parent)
    }

    /// The case's own name for the key, if `used` has one.
    fn name<'k>(
        &self,
        key: &Key,
        all: impl Iterator<Item = &'k Key>,
        mut used: impl Iterator<Item = &'k str>,
    ) -> String {
        let (parent, all) = (&self.scene.parent, all.collect::<Vec<_>>());
        let is_its_own =
            |name: &&str| names(name, key, parent) && all.iter().all(|it| *it == key || !names(name, it, parent));
        used.find(is_its_own).map_or_else(|| name_of(key, all.iter().copied(), parent), str::to_owned)
    }

    fn children(&self, expected: &Value) -> Value {
        let cluster = &self.scene.cluster;
        let mut states = BTreeMap::new();
        // A parent that is gone has no report, but may have left children behind.
        for child in self.live_children() {
            let judged =
                cluster.resource(child.api_version(), child.kind()).map(|kind| readiness::judge(&kind, &child).0);
            let is_retained = Mark::on(&child).is_some_and(|mark| mark.is_retained());
            states.extend(judged.map(|state| (child.key(), if is_retained { "retained" } else { state.as_str() })));
        }
        for child in self.scene.report.iter().flat_map(|report| &report.children) {
            let is_left =
                child.write.is_none() && child.retained && self.scene.report.as_ref().is_some_and(|it| !it.failed);
            let is_removed = child.write == Some(WriteMode::Remove) && !states.contains_key(&child.key);
            if !is_removed && child.key != self.scene.parent {
                states.insert(child.key.clone(), if is_left { "retained" } else { child.state.as_str() });
            }
        }
        let used = || expected.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        states.iter().map(|(key, state)| (self.name(key, states.keys(), used()), *state)).collect()
    }

    fn objects(&self, expected: &Value) -> Result<Value, String> {
        let Some(expected) = expected.as_object() else {
            let children = self.live_children();
            let keys: Vec<Key> = children.iter().map(Object::key).collect();
            let entry = |child: &Object| {
                (
                    name_of(&child.key(), keys.iter(), &self.scene.parent),
                    without(&self.whole(child), &["apiVersion", "kind"]),
                )
            };
            let (parent, mut listed) =
                (&self.scene.parent, self.scene.report.iter().flat_map(|report| &report.children));
            let patched = self.scene.cluster.get(parent).filter(|_| listed.any(|child| child.key == *parent));
            let patched = patched.map(|parent| ("parent".to_owned(), entry(&parent).1));
            return Ok(children.iter().map(entry).chain(patched).collect());
        };
        let entry = |(name, expected): (&String, &Value)| {
            let actual = self.scene.get(name)?.map(|object| match expected {
                Value::Null => self.whole(&object),
                _ => project(expected, &with_string_data(&object)),
            });
            Ok((name.clone(), actual))
        };
        expected.iter().map(entry).collect()
    }

    /// An object without what the server, the host and other controllers add.
    fn whole(&self, object: &Object) -> Value {
        const SET_BY_OTHERS: [&str; 5] =
            ["uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences"];
        let mut value: Value = without(object.value(), &["status"]).into();
        marks::strip(&mut value);
        let mut metadata = without(&value["metadata"], &SET_BY_OTHERS);
        metadata.retain(|field, value| field != "namespace" || *value != self.scene.parent.namespace);
        value["metadata"] = metadata.into();
        for key in Mark::on(object).iter().flat_map(|mark| mark.generated.keys()) {
            if let Some(generated) = value.get_mut("data").and_then(|data| data.get_mut(key)) {
                *generated = "[generated]".into();
            }
        }
        value
    }

    fn writes(&self, expected: &Value) -> Value {
        let sent = self.writes.iter().filter(|it| it.refusal.is_none() && it.write.key != self.scene.parent);
        let verbs = sent.filter_map(|exchange| {
            let verb = match exchange.write.operation {
                Operation::Create { .. } => return None,
                Operation::Delete { .. } => "delete",
                _ if exchange.before.is_none() => "create",
                _ => "update",
            };
            Some((verb, &exchange.write.key))
        });
        let verbs: Vec<(&str, &Key)> = verbs.collect();
        let used = || items(expected).iter().filter_map(|write| Some(text(write).split_once(' ')?.1));
        verbs
            .iter()
            .map(|(verb, key)| format!("{verb} {}", self.name(key, verbs.iter().map(|it| it.1), used())))
            .collect()
    }

    fn events(&self) -> Value {
        let parent = &self.scene.parent;
        let created = self.writes.iter().filter(|it| it.before.is_none() && it.write.key.is("", "Event"));
        let events = created.filter_map(|exchange| exchange.after.as_ref()).map(Object::value);
        let is_about_parent = |event: &&Value| {
            let subject = &event["involvedObject"];
            [&parent.kind, &parent.namespace, &parent.name]
                == ["kind", "namespace", "name"].map(|it| text(&subject[it]))
        };
        events.filter(is_about_parent).map(|event| event["reason"].clone()).collect()
    }

    fn wake(&self, expected: &Value) -> Value {
        const DAY: u64 = 86_400;
        let Some(wake) = self.scene.driver.wake_of(&self.scene.parent) else { return "never".into() };
        let wait = Duration::from_millis(wake.saturating_sub(self.scene.cluster.now()));
        match humantime::parse_duration(text(expected)) {
            Ok(same) if same == wait => expected.clone(),
            // humantime would count in months of 30.44 days.
            _ if wait.as_secs() >= DAY && wait.as_millis().is_multiple_of(u128::from(DAY) * 1000) => {
                format!("{}d", wait.as_secs() / DAY).into()
            }
            _ => humantime::format_duration(wait).to_string().into(),
        }
    }
}

fn without(map: &Value, fields: &[&str]) -> Map<String, Value> {
    let mut rest = map.as_object().cloned().unwrap_or_default();
    rest.retain(|field, _| !fields.contains(&field.as_str()));
    rest
}

fn with_string_data(object: &Object) -> Value {
    let mut value = object.value().clone();
    if let Some(data) = value["data"].as_object().filter(|_| object.key().is_secret()) {
        let plain = |encoded: &Value| String::from_utf8(BASE64_STANDARD.decode(text(encoded)).ok()?).ok();
        value["stringData"] = data.iter().map(|(key, encoded)| (key.clone(), plain(encoded))).collect();
    }
    value
}

fn conditions(expected: &Value, actual: &[Value]) -> Value {
    // `true` stands for `"True"`, unless the case spells it out.
    let status = |condition: &Value, expected: &Value| match text(&condition["status"]) {
        word @ ("True" | "False") if !expected.is_string() => (word == "True").into(),
        _ => condition["status"].clone(),
    };
    let Some(expected) = expected.as_object() else {
        let brief = |it: &Value| json!({"status": status(it, &Value::Null), "reason": it["reason"]});
        return actual.iter().map(|condition| (text(&condition["type"]), brief(condition))).collect();
    };
    let entry = |(type_, expected): (&String, &Value)| {
        let found = actual.iter().find(|condition| condition["type"] == *type_).map(|condition| {
            if !expected.is_object() {
                return status(condition, expected);
            }
            let mut condition = condition.clone();
            condition["status"] = status(&condition, &expected["status"]);
            project(expected, &condition)
        });
        (type_.clone(), found)
    };
    expected.iter().map(entry).collect()
}

/// The part of `actual` that `expected` speaks of. The two are equal if the expectation holds.
pub fn project(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().map(|(name, field)| (name.clone(), project(field, &actual[name]))).collect()
        }
        (Value::Object(_), Value::Null) if is_all_absent(expected) => expected.clone(),
        (Value::Array(expected), Value::Array(actual)) => {
            let item = |(index, actual): (usize, &Value)| match expected.get(index) {
                Some(any) if *any == json!({}) => any.clone(),
                Some(expected) => project(expected, actual),
                None => actual.clone(),
            };
            actual.iter().enumerate().map(item).collect()
        }
        (Value::Number(whole), Value::Number(float)) if float.is_f64() && whole.as_f64() == float.as_f64() => {
            expected.clone()
        }
        _ => actual.clone(),
    }
}

fn is_all_absent(expected: &Value) -> bool {
    expected.is_null() || expected.as_object().is_some_and(|it| !it.is_empty() && it.values().all(is_all_absent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expectation_holds_only_if_all_that_it_says_is_so() {
        let actual = json!({"a": {"b": 1, "c": [{"d": 1, "e": 2}, "f"]}, "big": 9_007_199_254_740_993_i64});
        for (expected, holds) in [
            (json!({"a": {"c": [{"d": 1}, {}]}}), true),
            (json!({"a": {"x": null}, "y": {"z": null}}), true),
            (json!({"a": {"b": null}}), false),
            (json!({"a": {"b": "1"}}), false),
            (json!({"a": {"c": [{}]}}), false),
            (json!({"a": {"c": [{}, {}, {}]}}), false),
            (json!({"y": {}}), false),
            (json!({"big": 9_007_199_254_740_992_i64}), false),
        ] {
            let corrected = project(&expected, &actual);
            assert_eq!(corrected == expected, holds, "{expected}");
            assert_eq!(project(&corrected, &actual), corrected);
        }
    }
}
