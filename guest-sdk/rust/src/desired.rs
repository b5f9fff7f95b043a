//! The answer of a call.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use crate::overlay;
use crate::parent::Children;
use crate::wit::types;
use crate::{Child, Condition, Error, ErrorKind, Event, Object, ObjectRef, Pruning, Result, Timestamp, WriteMode};

type Filter = Box<dyn Fn(&ObjectRef) -> bool>;

/// All that should hold for one parent. A child that is not listed is pruned.
pub struct Desired {
    children: Vec<Child>,
    keeps_rest: Option<Filter>,
    pruning: Pruning,
    status: Option<String>,
    conditions: Vec<Condition>,
    events: Vec<Event>,
    wake_at: Option<Timestamp>,
    extra: Option<String>,
    /// The first value that could not be encoded. It fails the call.
    error: Option<Error>,
}

impl Desired {
    pub(crate) fn new() -> Self {
        Self {
            children: Vec::new(),
            keeps_rest: None,
            pruning: Pruning::Unlisted,
            status: None,
            conditions: Vec::new(),
            events: Vec::new(),
            wake_at: None,
            extra: None,
            error: None,
        }
    }

    /// Lists a child: a type of `k8s_openapi`, or JSON. Its namespace is by default the parent's.
    pub fn add(&mut self, object: impl Serialize) -> Child {
        let object = self.encode(object);
        self.push(Child::new((&object).into(), object.to_string()))
    }

    /// Leaves a child as it is, present or not: no create, no change, no pruning.
    pub fn keep(&mut self, target: impl Into<ObjectRef>) -> Child {
        self.add(target.into().stub()).write(WriteMode::Keep)
    }

    /// Deletes a child, also while pruning is held. It is ready once it is gone.
    pub fn remove(&mut self, target: impl Into<ObjectRef>) -> Child {
        self.add(target.into().stub()).write(WriteMode::Remove)
    }

    /// Sets some fields of an existing object, and removes those given as `null`. An object that is
    /// neither a child nor the parent needs `patches` access.
    pub fn patch(&mut self, target: impl Into<ObjectRef>, fields: impl Serialize) -> Child {
        let mut patch = self.encode(fields);
        if !patch.is_object() {
            self.error.get_or_insert_with(|| Error::permanent("PluginFailed", "a patch must be a JSON object"));
        }
        overlay(&mut patch, target.into().stub());
        self.add(patch).write(WriteMode::Patch)
    }

    /// Like [`patch`](Self::patch), for fields of the status of an object that is not the parent.
    /// A `None` in a `#[schema]` type is left out, and so does not remove its field: that takes a `null`.
    pub fn patch_status(&mut self, target: impl Into<ObjectRef>, status: impl Serialize) -> Child {
        let status = self.encode(status);
        self.patch(target, json!({"status": status})).write(WriteMode::PatchStatus)
    }

    /// [Keeps](Self::keep) every existing child that the finished answer does not list, except for
    /// those that are retained anyway.
    pub fn keep_rest(&mut self) {
        self.keep_rest_where(|_| true);
    }

    /// Like [`keep_rest`](Self::keep_rest), for some of them. The last call counts.
    pub fn keep_rest_where(&mut self, keeps: impl Fn(&ObjectRef) -> bool + 'static) {
        self.keeps_rest = Some(Box::new(keeps));
    }

    /// Creates, changes and prunes nothing: forgets the children listed so far, keeps those that
    /// exist, and holds pruning. The status, conditions and events are still written, and so is a
    /// child that is added afterwards.
    pub fn freeze(&mut self) {
        self.children.clear();
        self.keep_rest();
        self.pruning(Pruning::Hold);
    }

    /// [Freezes](Self::freeze) on an [`Error::invalid`], and hands that back as the inner error, for the
    /// plugin to report. Any other error is the outer one, for `?` to fail the call.
    pub fn freeze_if_invalid<T>(&mut self, result: Result<T>) -> Result<Result<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                self.freeze();
                Ok(Err(error))
            }
            other => other.map(Ok),
        }
    }

    /// What becomes of children that are not listed. The default is [`Pruning::Unlisted`].
    pub fn pruning(&mut self, pruning: Pruning) {
        self.pruning = pruning;
    }

    /// The parent's whole status, except for its conditions. A decorator sets none.
    pub fn status(&mut self, status: impl Serialize) {
        self.status = Some(self.encode(status).to_string());
    }

    /// Sets a condition, in place of an earlier one of its type. A plugin that sets `Ready` owns
    /// the conditions; otherwise the host adds `Ready`, `Reconciling` and `Stalled`.
    pub fn condition(&mut self, condition: Condition) {
        match self.conditions.iter_mut().find(|earlier| earlier.type_ == condition.type_) {
            Some(earlier) => *earlier = condition,
            None => self.conditions.push(condition),
        }
    }

    /// Records an event if this pass writes anything. See also [`Condition::with_event`].
    pub fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Asks for a call at this time, whether or not anything changes. The earliest time wins.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Options that a later host adds to the contract. A host refuses those that it does not know.
    pub fn extra(&mut self, options: &Value) {
        self.extra = Some(options.to_string());
    }

    /// Lists a child as text that goes to the host unchecked, for JSON that is encoded already.
    pub fn add_raw(&mut self, json: impl Into<String>) -> Child {
        let json = json.into();
        let object: Value = serde_json::from_str(&json).unwrap_or_default();
        self.push(Child::new((&object).into(), json))
    }

    /// Sets the status as text that goes to the host unchecked.
    pub fn status_raw(&mut self, json: impl Into<String>) {
        self.status = Some(json.into());
    }

    pub(crate) fn listed(&self) -> &[Child] {
        &self.children
    }

    fn push(&mut self, child: Child) -> Child {
        self.children.push(child.clone());
        child
    }

    fn encode(&mut self, value: impl Serialize) -> Value {
        serde_json::to_value(value).unwrap_or_else(|error| {
            self.error.get_or_insert(error.into());
            Value::Null
        })
    }

    pub(crate) fn finish<K>(mut self, parent: &Object<K>, observed: &Children) -> Result<types::Desired> {
        if let Some(error) = self.error {
            return Err(error);
        }
        if let Some(keeps) = self.keeps_rest.take() {
            let listed: BTreeSet<_> = self.children.iter().filter_map(|it| observed.position(it.target())).collect();
            for (index, child) in observed.list.iter().enumerate() {
                if child.owned && !child.retained && !listed.contains(&index) && keeps(&child.target) {
                    self.keep(child);
                }
            }
        }
        for condition in &mut self.conditions {
            let stored = parent.condition(&condition.type_);
            if stored.is_none_or(|stored| (stored.status, &stored.reason) != (condition.status, &condition.reason)) {
                self.events.extend(condition.event.take());
            }
        }
        Ok(types::Desired {
            children: self.children.into_iter().map(Child::into_entry).collect(),
            pruning: self.pruning,
            status: self.status,
            conditions: self.conditions.into_iter().map(Into::into).collect(),
            events: self.events.into_iter().map(Into::into).collect(),
            wake_at: self.wake_at.map(Timestamp::as_millis),
            extra: self.extra,
        })
    }
}
