//! Requests to the API server and its refusals, as plain values.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::contract::Millis;
use crate::identity::{Key, Resource};

/// One write request. It has no `Debug`, because the body may be a Secret's.
#[derive(Clone)]
pub struct Write {
    pub resource: Arc<Resource>,
    pub key: Key,
    /// The field manager.
    pub manager: String,
    pub operation: Operation,
}

/// Preconditions travel in the body, as `metadata.uid` and `metadata.resourceVersion`.
#[derive(Clone)]
pub enum Operation {
    /// A forced server-side apply.
    Apply { body: Value, status: bool },
    /// A JSON merge patch.
    Merge { patch: Value, status: bool },
    /// A POST. Children are never created this way, since it would split their field ownership.
    Create { body: Value, dry_run: bool },
    /// Propagates in the background, unless `orphan` leaves the dependents behind.
    Delete { uid: String, resource_version: String, orphan: bool },
}

/// An apply with this `resourceVersion` creates a missing object, and conflicts with any other.
pub const CREATE_ONLY: &str = "1";

/// Why a request did not succeed.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The HTTP status, or 0 if no answer came. The request may then have taken effect.
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub causes: Vec<Cause>,
    /// How long the server has asked to be left alone.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

impl Refusal {
    const NOT_SYNCED: &str = "NotSynced";
    const LEASE_LOST: &str = "LeaseLost";
    const BY_POLICY: &str = "PolicyViolation";

    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { code, reason: reason.to_owned(), message: message.into(), ..Self::default() }
    }

    /// A cache is still filling, and nothing has gone wrong.
    pub fn not_synced(what: &str) -> Self {
        Self::new(0, Self::NOT_SYNCED, format!("still listing {what}"))
    }

    /// The host may no longer write, and did not send the request.
    pub fn lease_lost() -> Self {
        Self::new(0, Self::LEASE_LOST, "this host no longer holds the plugin's Lease")
    }

    /// One of the host's own policies said no.
    pub fn by_policy(message: String) -> Self {
        Self::new(403, Self::BY_POLICY, message)
    }

    /// `retry_after`, or no time at all.
    pub(crate) fn least_wait(&self) -> Millis {
        self.retry_after.map_or(0, |wait| wait.as_secs().saturating_mul(1000))
    }

    pub fn is_not_synced(&self) -> bool {
        self.reason == Self::NOT_SYNCED
    }

    pub fn is_lease_lost(&self) -> bool {
        self.reason == Self::LEASE_LOST
    }

    /// A precondition failed: the object has changed, is gone, or is another of the same name.
    pub fn is_stale(&self) -> bool {
        self.code == 409 || (self.code == 422 && self.causes.iter().any(|cause| cause.field == "metadata.uid"))
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// An admission webhook or policy said no.
    pub fn is_by_policy(&self) -> bool {
        let said = |text: &str| self.message.contains(text);
        self.reason == Self::BY_POLICY
            || (said("admission webhook") && said("denied the request"))
            || (said("ValidatingAdmissionPolicy") && said("denied request"))
            || said("violates PodSecurity")
    }

    /// Trying again cannot help until somebody changes the request, or what it is allowed.
    pub fn is_final(&self) -> bool {
        self.code == 403 || self.faults_the_body()
    }

    /// The body is at fault, so sending it again cannot help.
    pub fn faults_the_body(&self) -> bool {
        // The server answers 500 to an apply that it cannot decode or store.
        const BAD_BODY: [&str; 5] = [
            "failed to create typed patch object",
            "failed to convert new object",
            "request is too large",
            "trying to send message larger than max",
            "error decoding",
        ];
        self.is_by_policy()
            || match self.code {
                400 | 405 | 413 | 415 => true,
                422 => !self.is_stale(),
                500 => BAD_BODY.iter().any(|text| self.message.contains(text)),
                _ => false,
            }
    }
}
