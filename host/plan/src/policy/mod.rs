//! Asks a policy about one object, whether at admission, before a plugin writes it, or once it is stored.

mod reach;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
pub use reach::Reach;
use serde_json::Value;

use crate::answer::{check_extra, parse_object};
use crate::call::{CallError, ReviewCall, ReviewResult};
use crate::contract::{Millis, ObjectRef, ReviewOperation, ReviewOrigin, ReviewRequest, ReviewVerdict};
use crate::reads::{Reader, Reads, for_plugin};
use crate::redact::Redactor;
use crate::world::{Lookup, View};
use crate::{Key, Object, Plugin, marks};

/// Of violations, and of warnings. The rest are counted.
const MOST_FINDINGS: usize = 20;

/// What a policy is asked about. It has no `Debug`, because it may hold a Secret.
#[derive(Clone)]
pub struct Subject {
    pub origin: ReviewOrigin,
    pub operation: ReviewOperation,
    pub key: Key,
    pub api_version: String,
    pub subresource: Option<String>,
    pub object: Option<Object>,
    pub old: Option<Object>,
    pub user: Option<Value>,
}

impl Subject {
    /// A create, or with `old` an update.
    pub fn write(origin: ReviewOrigin, object: Object, old: Option<Object>) -> Self {
        let operation = if old.is_some() { ReviewOperation::Update } else { ReviewOperation::Create };
        let (key, api_version) = (object.key(), object.api_version().to_owned());
        Self { origin, operation, key, api_version, subresource: None, object: Some(object), old, user: None }
    }

    /// Refusing such an update could only keep an object from ever going.
    fn only_drops_finalizers(&self) -> bool {
        let (Some(new), Some(old)) = (&self.object, &self.old) else { return false };
        let rest = |object: &Object| {
            let mut value = object.value().clone();
            if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|key, _| key != "finalizers" && key != "managedFields");
            }
            value
        };
        new.finalizers().count() < old.finalizers().count()
            && new.finalizers().all(|name| old.has_finalizer(name))
            && rest(new) == rest(old)
    }
}

/// A verdict that has passed every check. Its text is safe to print, and quotes no Secret.
#[derive(Clone, Default, PartialEq)]
pub struct Judgement {
    pub violations: Vec<String>,
    pub warnings: Vec<String>,
    /// With the marks of the original. Absent if it is the same.
    pub mutated: Option<Object>,
}

/// The surroundings of a policy.
#[allow(async_fn_in_trait, reason = "callers are generic, so `Send` is inferred for each")]
pub trait Reviewer: Lookup {
    fn now(&self) -> Millis;
    fn seed(&self) -> [u8; 32];
    fn view(&self) -> Arc<dyn View>;
    async fn call(&self, call: ReviewCall) -> ReviewResult;
}

/// The error says why the policy has no verdict.
pub async fn review(
    reviewer: &impl Reviewer,
    plugin: &Arc<Plugin>,
    reach: &Reach,
    subject: &Subject,
) -> Result<Judgement, String> {
    let mut reads = Reads::new(plugin.bounds);
    subject.object.iter().chain(&subject.old).for_each(|object| reads.redactor.note(object.value()));
    let (reads, Key { kind, namespace, name, .. }) = (Arc::new(Mutex::new(reads)), subject.key.clone());
    let (home, view) = (namespace.clone(), reviewer.view());
    let imports = Arc::new(Reader { plugin: plugin.clone(), home, family: None, view, reads: reads.clone() });
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    let request = ReviewRequest {
        origin: subject.origin,
        operation: subject.operation,
        target: ObjectRef { api_version: subject.api_version.clone(), kind, namespace, name },
        subresource: subject.subresource.clone(),
        object: subject.object.as_ref().map(for_plugin),
        old_object: subject.old.as_ref().map(for_plugin),
        user: subject.user.as_ref().map(Value::to_string),
        config: plugin.config.clone(),
        now: reviewer.now(),
        extra: None,
    };
    let clean = |text: &str| reads.lock().redactor.plugin_text(text);
    loop {
        let call = ReviewCall { request: request.clone(), seed: reviewer.seed(), imports: imports.clone() };
        match reviewer.call(call).await {
            Ok(Ok(verdict)) => {
                let checked = check(verdict, subject, reach, &reads.lock().redactor);
                return checked.map_err(|problem| clean(&problem));
            }
            Ok(Err(failure)) => return Err(clean(&format!("{}: {}", failure.reason, failure.message))),
            Err(CallError::Fault { message, .. }) => return Err(clean(&message)),
            Err(CallError::Abandoned(_)) => {
                let excess = reads.lock().excess();
                excess.map_or(Ok(()), Err)?;
                let caught_up = Reads::catch_up(&reads, reviewer).await;
                caught_up.map_err(|refusal| clean(&format!("cannot read what it asks for: {refusal}")))?;
            }
        }
    }
}

fn check(verdict: ReviewVerdict, subject: &Subject, reach: &Reach, redactor: &Redactor) -> Result<Judgement, String> {
    check_extra(verdict.extra.as_deref())?;
    let tidy = |findings: &[String]| {
        let shown = findings.iter().take(MOST_FINDINGS).map(|finding| redactor.plugin_text(finding));
        let rest = findings.len().checked_sub(MOST_FINDINGS).filter(|rest| *rest > 0);
        shown.chain(rest.map(|rest| format!("and {rest} more"))).collect()
    };
    let mutated = verdict.mutated.zip(subject.object.as_ref()).map(|(json, original)| mutation(&json, original));
    let mutated = mutated.transpose()?.flatten();
    if mutated.is_some() && !reach.mutates(&subject.key) {
        return Err(format!("it returned a changed {} without `mutate` access", subject.key.kind));
    }
    Ok(Judgement { violations: tidy(&verdict.violations), warnings: tidy(&verdict.warnings), mutated })
}

fn mutation(json: &str, original: &Object) -> Result<Option<Object>, String> {
    let mut value = Value::Object(parse_object(json).map_err(|flaw| format!("`mutated` is {}", flaw.message))?);
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid"];
    if let Some(field) = identity.iter().find(|field| value.pointer(field) != original.value().pointer(field)) {
        return Err(format!("`mutated` changes {}: keep the object's identity", field[1..].replace('/', ".")));
    }
    if value.get("metadata").is_some_and(Value::is_object) {
        marks::restore(&mut value, original);
    }
    let mutated = Object::new(value);
    Ok((for_plugin(&mutated) != for_plugin(original)).then_some(mutated))
}
