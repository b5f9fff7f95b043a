//! Reads as little of the server's JSON as the caches need. Nesting depth is no obstacle here.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use pintle_plan::request::{Cause, Refusal};
use pintle_plan::text::printable;
use pintle_plan::{Object, Resource};
use serde::Deserialize;

/// An object as it came, with its identity read.
pub struct Item<'a> {
    pub json: &'a [u8],
    pub metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
    #[serde(borrow)]
    labels: Option<BTreeMap<Text<'a>, Text<'a>>>,
    #[serde(borrow)]
    finalizers: Option<Vec<Text<'a>>>,
}

/// Inside a collection, a bare `Cow` would always be a copy.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads `metadata` as a `T`, and skips the rest.
pub fn metadata<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        metadata: T,
    }
    serde_json::from_slice::<Envelope<T>>(json).ok().map(|envelope| envelope.metadata)
}

impl<'a> Item<'a> {
    pub fn parse(json: &'a [u8]) -> Option<Self> {
        Some(Self { json: json.trim_ascii(), metadata: metadata(json)? })
    }

    pub fn id(&self) -> String {
        id(&self.metadata.namespace, &self.metadata.name)
    }

    pub fn version(&self) -> u64 {
        version(&self.metadata.resource_version)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metadata.labels.iter().flatten().map(|(key, value)| (&*key.0, &*value.0))
    }

    pub fn is_orphaning(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name.0 == "orphan")
    }
}

/// Names an object within its kind. Ids sort by namespace, then by name.
pub fn id(namespace: &str, name: &str) -> String {
    [namespace, name].join("\0")
}

/// A `resourceVersion` as a number. It is 0 for an aggregated API whose versions have no order.
pub fn version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

pub fn decode(json: &[u8], resource: &Resource) -> Result<Object, Refusal> {
    Object::parse(json, &resource.api_version, &resource.kind).map_err(|_| unreadable(&resource.kind))
}

/// The parser's own message is left out, because it can quote a Secret.
pub fn unreadable(what: &str) -> Refusal {
    let message = format!("the reply about {what} is not Kubernetes JSON: check any proxy before the API server");
    Refusal::new(0, "Unreadable", message)
}

#[derive(Deserialize)]
struct Status {
    code: u16,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    message: String,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    causes: Option<Vec<Cause>>,
    retry_after_seconds: Option<u64>,
}

/// Reads the body of an error, which is a `Status` or plain text.
pub fn refusal(code: u16, body: &[u8], retry_after_seconds: Option<u64>) -> Refusal {
    const LONGEST_WAIT_SECONDS: u64 = 300;
    let status = serde_json::from_slice(body).unwrap_or_else(|_| Status {
        code,
        reason: String::new(),
        message: format!("HTTP {code}: {}", printable(String::from_utf8_lossy(body).trim(), 200)),
        details: None,
    });
    let details = status.details.unwrap_or_default();
    let seconds = retry_after_seconds.or(details.retry_after_seconds);
    let causes = details.causes.unwrap_or_default();
    let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS)));
    Refusal { code: status.code, reason: status.reason, message: status.message, causes, retry_after }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_keeps_its_causes_and_its_delay() {
        let body =
            br#"{"code":429,"reason":"Busy","message":"m","details":{"retryAfterSeconds":2,"causes":[{"field":"f"}]}}"#;
        let refusal = refusal(500, body, None);
        assert_eq!((refusal.code, refusal.reason.as_str(), refusal.causes[0].field.as_str()), (429, "Busy", "f"));
        assert_eq!(refusal.retry_after, Some(Duration::from_secs(2)));
    }

    #[test]
    fn a_plain_text_error_is_made_printable() {
        let refusal = refusal(404, b"page\x1b not found\n", None);
        assert_eq!((refusal.code, refusal.message.as_str()), (404, "HTTP 404: page\\u{1b} not found"));
    }
}
