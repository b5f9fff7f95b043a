//! Works out the status that a parent should have: the plugin's part, and the conditions.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Pass;
use super::verdict::{Conclusion, Verdict};
use crate::contract::{Condition, Millis};
use crate::fields;
use crate::manifest::Role;
use crate::memory::fingerprint;
use crate::object::items;
use crate::report::Standing;
use crate::world::World;

const CONDITION_FIELDS: [&str; 6] = ["type", "status", "reason", "message", "lastTransitionTime", "observedGeneration"];

/// Which of the host's own status fields a parent's CRD lacks. An apply that had one would fail.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatusShape {
    undeclared: Arc<[String]>,
}

impl StatusShape {
    pub fn of(crd: &Value, version: &str) -> Self {
        let served = items(&crd["spec"]["versions"]).iter().find(|served| served["name"] == version);
        let Some(root) = served.map(|served| &served["schema"]["openAPIV3Schema"]) else { return Self::default() };
        let own = ["observedGeneration", "conditions"].map(|field| vec![field]);
        let paths = own.into_iter().chain(CONDITION_FIELDS.map(|field| vec!["conditions", field]));
        let undeclared = paths.filter(|path| !declares(root, &[&["status"], &path[..]].concat()));
        Self { undeclared: undeclared.map(|path| path.join(".")).collect() }
    }

    fn has(&self, path: &str) -> bool {
        !self.undeclared.iter().any(|undeclared| undeclared == path)
    }
}

fn declares(schema: &Value, path: &[&str]) -> bool {
    let Some((field, rest)) = path.split_first() else { return true };
    let schema = if schema["type"] == "array" { &schema["items"] } else { schema };
    match &schema["properties"][field] {
        Value::Null => schema["x-kubernetes-preserve-unknown-fields"] == true,
        declared => declares(declared, rest),
    }
}

impl<W: World> Pass<'_, W> {
    /// The status to write, unless it is stored already or is not this plugin's to write.
    pub(super) fn changed_status(&self, conclusion: &Conclusion) -> Option<Map<String, Value>> {
        if self.kind.role != Role::Owner || !self.parent.resource.has_status {
            return None;
        }
        let stored = self.applied_status();
        let status = self.desired_status(conclusion, stored.as_ref());
        let is_stored = stored.unwrap_or_default() == status
            || self.memory.accepted_status.is_some_and(|accepted| accepted == self.status_attempt(&status));
        (!is_stored).then_some(status)
    }

    pub(super) fn status_attempt(&self, status: &Map<String, Value>) -> u64 {
        fingerprint((status, self.applied_status()))
    }

    pub(super) fn applied_status(&self) -> Option<Map<String, Value>> {
        let parent = &self.parent.object;
        let ours = fields::field_node(fields::applied_by(parent, &self.plugin.manager(), "status")?, "status")?;
        match fields::extract(&parent.value()["status"], ours) {
            Value::Object(status) => Some(status),
            _ => None,
        }
    }

    fn desired_status(&self, conclusion: &Conclusion, stored: Option<&Map<String, Value>>) -> Map<String, Value> {
        let Conclusion { verdict, summary, .. } = conclusion;
        let live = &self.parent.object.value()["status"];
        let (mut status, mut conditions, plugin_has_ready) = match summary {
            Some(summary) => {
                let mut conditions: Vec<Value> = summary.conditions.iter().map(|it| self.stamp(it)).collect();
                // Stored in this order, they would pass for the host's own.
                if let Some((ready, reconciling)) = hosts_signature(&conditions) {
                    conditions.swap(ready, reconciling);
                }
                (summary.status.clone(), conditions, summary.ready().is_some())
            }
            // Without an answer, all that the plugin last said stands.
            None => {
                let mut status = stored.or(live.as_object()).cloned().unwrap_or_default();
                let conditions = items(&status.remove("conditions").unwrap_or_default()).to_vec();
                let plugin_has_ready = has_plugins_ready(&conditions);
                (status, conditions, plugin_has_ready)
            }
        };
        let shape = &self.parent.status;
        for condition in host_conditions(verdict, plugin_has_ready).iter().filter(|_| shape.has("conditions")) {
            let stamped = self.stamp(condition);
            match conditions.iter_mut().find(|other| other["type"] == stamped["type"]) {
                Some(other) => *other = stamped,
                None => conditions.push(stamped),
            }
        }
        if !conditions.is_empty() {
            status.insert("conditions".into(), conditions.into());
        }
        let is_the_plugins = summary.is_some() && status.contains_key("observedGeneration");
        if let Some(generation) = self.parent.object.generation()
            && shape.has("observedGeneration")
            && verdict.standing != Standing::Paused
            && !is_the_plugins
        {
            status.insert("observedGeneration".into(), generation.into());
        }
        status
    }

    /// Adds the generation, and the time at which the condition's status last changed.
    fn stamp(&self, condition: &Condition) -> Value {
        let parent = &self.parent.object;
        let status = condition.status.map_or("Unknown", |is_true| if is_true { "True" } else { "False" });
        let mut stored = items(&parent.value()["status"]["conditions"]).iter();
        let unchanged = stored.find(|stored| stored["type"] == *condition.type_ && stored["status"] == status);
        let since = unchanged.and_then(|stored| stored["lastTransitionTime"].as_str()).map(str::to_owned);
        let values = [
            json!(condition.type_),
            json!(status),
            json!(condition.reason),
            json!(condition.message),
            json!(since.unwrap_or_else(|| timestamp(self.world.now()))),
            json!(parent.generation()),
        ];
        let is_declared = |field: &str| self.parent.status.has(&format!("conditions.{field}"));
        // Where the CRD has no conditions at all, the server's refusal tells the plugin's author so.
        let keeps = |field: &str| is_declared(field) || !self.parent.status.has("conditions");
        CONDITION_FIELDS.into_iter().zip(values).filter(|(field, value)| keeps(field) && !value.is_null()).collect()
    }
}

fn host_conditions(verdict: &Verdict, plugin_has_ready: bool) -> Vec<Condition> {
    let condition = |type_: &str, status: Option<bool>| Condition {
        type_: type_.into(),
        status,
        reason: verdict.reason.clone(),
        message: if type_ == "Ready" || status == Some(true) { verdict.message.clone() } else { String::new() },
    };
    if plugin_has_ready {
        return Vec::from_iter(verdict.failed.then(|| condition("Stalled", Some(true))));
    }
    let standing = verdict.standing;
    vec![
        condition("Ready", (standing != Standing::Paused).then_some(standing == Standing::Ready)),
        condition("Reconciling", Some(standing == Standing::Reconciling)),
        condition("Stalled", Some(standing == Standing::Stalled)),
    ]
}

fn has_plugins_ready(stored: &[Value]) -> bool {
    stored.iter().any(|stored| stored["type"] == "Ready") && hosts_signature(stored).is_none()
}

/// The host's own `Ready` comes before a `Reconciling` with the same reason, and these are their
/// positions. A plugin's are never stored that way, which tells them apart when it cannot be asked.
fn hosts_signature(conditions: &[Value]) -> Option<(usize, usize)> {
    let position = |type_: &str| conditions.iter().position(|condition| condition["type"] == type_);
    let (ready, reconciling) = position("Ready").zip(position("Reconciling"))?;
    (ready < reconciling && conditions[ready]["reason"] == conditions[reconciling]["reason"])
        .then_some((ready, reconciling))
}

/// RFC 3339, in whole seconds.
pub fn timestamp(time: Millis) -> String {
    let seconds = i64::try_from(time / 1000).unwrap_or_default();
    jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string()
}
