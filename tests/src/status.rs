//! An object's conditions, events and rollout.

use serde_json::Value;

use crate::{Object, ensure, eventually};

/// The items of a JSON list. A missing list has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A missing string is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The condition of a type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// A condition that says which generation it judged, itself or through the status, must have judged this one.
fn is_current(object: &Value, condition: &Value) -> bool {
    let observed = condition.get("observedGeneration").or(object["status"].get("observedGeneration"));
    observed.is_none_or(|observed| *observed == object["metadata"]["generation"])
}

impl Object {
    /// Waits for a condition about the present spec to have a status, and returns the condition.
    pub async fn condition(&self, kind: &str, status: &str) -> Value {
        self.condition_where(kind, status, |it| it["status"] == status).await
    }

    pub async fn condition_because(&self, kind: &str, status: &str, reason: &str) -> Value {
        let what = format!("{status} because of {reason}");
        self.condition_where(kind, &what, |it| it["status"] == status && it["reason"] == reason).await
    }

    /// Waits until the condition's message has each of `parts` too.
    pub async fn condition_saying(&self, kind: &str, status: &str, parts: &[&str]) -> Value {
        let says = |it: &Value| parts.iter().all(|part| text(&it["message"]).contains(part));
        self.condition_where(kind, &format!("{status} saying {parts:?}"), |it| it["status"] == status && says(it)).await
    }

    async fn condition_where(&self, kind: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let holds = |object: &Value| holds(condition(object, kind)) && is_current(object, condition(object, kind));
        condition(&self.wait(&format!("have {kind}={what}"), holds).await, kind).clone()
    }

    /// Waits for `Ready=True`.
    pub async fn ready(&self) -> Value {
        self.condition("Ready", "True").await
    }

    /// Waits for `Stalled=True`, and returns that condition.
    pub async fn stalled(&self) -> Value {
        self.condition("Stalled", "True").await
    }

    /// Waits until a Deployment or StatefulSet runs just the Pods that it asks for, all available.
    pub async fn rolled_out(&self) -> Value {
        self.wait("be rolled out", |workload| {
            let (status, wanted) = (&workload["status"], workload["spec"]["replicas"].as_u64());
            let counts =
                ["replicas", "updatedReplicas", "availableReplicas"].map(|key| status[key].as_u64().or(Some(0)));
            status["observedGeneration"] == workload["metadata"]["generation"] && counts == [wanted; 3]
        })
        .await
    }

    /// The Pods that a workload's `matchLabels` select now.
    pub async fn pods(&self) -> Vec<Value> {
        let labels = self.field("/spec/selector/matchLabels").await;
        let labels = labels.as_object().unwrap_or_else(|| panic!("{self} has no matchLabels"));
        let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
        self.cluster.select("Pod", &selector.join(",")).await
    }

    /// The UIDs of [`Object::pods`], which stay the same while no Pod is replaced.
    pub async fn pod_uids(&self) -> Vec<Value> {
        self.pods().await.iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
    }

    /// The events about an object of this kind and name so far.
    pub async fn events(&self) -> Vec<Value> {
        let is_namespaced = self.cluster.served(&self.kind).await.is_namespaced;
        let namespace = if is_namespaced { self.cluster.namespace() } else { "default" };
        let mut events = self.cluster.in_namespace(namespace).list("v1/Event").await;
        events.retain(|it| it["involvedObject"]["kind"] == self.kind() && it["involvedObject"]["name"] == self.name);
        events
    }

    /// Waits for an event with this reason, and returns all that have it.
    pub async fn events_because(&self, reason: &str) -> Vec<Value> {
        eventually(format!("a {reason} event about {self}"), async || {
            let (wanted, others): (Vec<_>, _) = self.events().await.into_iter().partition(|it| it["reason"] == reason);
            ensure(!wanted.is_empty(), Value::Array(others)).map(|()| wanted)
        })
        .await
    }
}
