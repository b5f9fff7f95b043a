//! What a policy is asked, and what it answers.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::plugin::{decode_config, parse_or_null};
use crate::wit::policy;
use crate::{NoConfig, Object, ObjectRef, Operation, Origin, Result, Timestamp, Untyped, View};

/// A request for a policy to judge. `K` is the view of its objects, and `C` the configuration.
pub struct Review<K = Untyped, C = NoConfig> {
    request: policy::Request,
    object: Option<Object<K>>,
    user: Value,
    config: C,
    extra: Value,
}

impl<K: View, C: DeserializeOwned> Review<K, C> {
    pub(crate) fn new(request: &policy::Request) -> Result<Self> {
        Ok(Self {
            object: view(request.object.as_deref())?,
            user: parse_or_null(request.user.as_deref())?,
            config: decode_config(&request.config)?,
            extra: parse_or_null(request.extra.as_deref())?,
            request: request.clone(),
        })
    }

    /// The object as it would be stored. A delete has none.
    pub fn object(&self) -> Option<&Object<K>> {
        self.object.as_ref()
    }

    /// Like [`object`](Self::object), but none for an update that leaves `spec` as it is. A policy
    /// that judges this lets an invalid object still get a status, and lose its finalizers.
    pub fn changed_spec(&self) -> Option<&Object<K>> {
        let old = parse_or_null(self.request.old_object.as_deref()).unwrap_or_default();
        self.object().filter(|object| old.is_null() || old["spec"] != object["spec"])
    }

    /// The object as it is stored. It is decoded only on request, so that a broken one can be fixed.
    pub fn old_object(&self) -> Result<Option<Object<K>>> {
        view(self.request.old_object.as_deref())
    }

    /// The identity of the object.
    pub fn target(&self) -> &ObjectRef {
        &self.request.target
    }

    /// What is being done to it.
    pub fn operation(&self) -> Operation {
        self.request.operation
    }

    /// Where the request comes from.
    pub fn origin(&self) -> Origin {
        self.request.origin
    }

    /// Such as `status`, if the request is for a subresource.
    pub fn subresource(&self) -> Option<&str> {
        self.request.subresource.as_deref()
    }

    /// The requester as a Kubernetes `UserInfo`, or `null`.
    pub fn user(&self) -> &Value {
        &self.user
    }

    /// The plugin's configuration.
    pub fn config(&self) -> &C {
        &self.config
    }

    /// The time of the call.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.request.now)
    }

    /// Input that a later host adds to the contract, or `null`.
    pub fn extra(&self) -> &Value {
        &self.extra
    }
}

fn view<K: View>(json: Option<&str>) -> Result<Option<Object<K>>> {
    json.map(|json| Object::parse(json)?.typed()).transpose()
}

/// A policy's answer. It allows the request unless it has a violation.
#[derive(Clone, Default, PartialEq)]
pub struct Verdict {
    violations: Vec<String>,
    warnings: Vec<String>,
    mutated: Option<Value>,
    extra: Option<String>,
}

impl Verdict {
    /// Refuses the request. Returning an [`Error::invalid`](crate::Error::invalid) does so too.
    pub fn deny(&mut self, violation: impl Display) {
        self.violations.push(violation.to_string());
    }

    /// Shows the requester a warning.
    pub fn warn(&mut self, warning: impl Display) {
        self.warnings.push(warning.to_string());
    }

    /// At admission, stores this instead of the requested object. It needs `mutates` access.
    pub fn mutate(&mut self, object: impl Serialize) -> Result<()> {
        self.mutated = Some(serde_json::to_value(object)?);
        Ok(())
    }

    /// Options that a later host adds to the contract. A host refuses those that it does not know.
    pub fn extra(&mut self, options: &Value) {
        self.extra = Some(options.to_string());
    }

    /// Why the request is refused. Empty if it is allowed.
    pub fn violations(&self) -> &[String] {
        &self.violations
    }

    /// The warnings so far.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What is stored instead of the requested object, if anything.
    pub fn mutated(&self) -> Option<&Value> {
        self.mutated.as_ref()
    }
}

impl From<Verdict> for policy::Verdict {
    fn from(Verdict { violations, warnings, mutated, extra }: Verdict) -> Self {
        Self { violations, warnings, mutated: mutated.map(|object| object.to_string()), extra }
    }
}
