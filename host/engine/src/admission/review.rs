//! Answers one `AdmissionReview`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_plan::contract::{ReviewOperation, ReviewOrigin};
use pintle_plan::policy::Subject;
use pintle_plan::{Key, Object};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::policy::Decision;
use super::table::Unknown;
use super::{Entry, exemptions};
use crate::host::Host;

/// How long the API server waits.
pub const TIMEOUT_SECONDS: u64 = 10;
/// A little less, so that the requester hears which policy was late.
const PATIENCE: Duration = Duration::from_secs(TIMEOUT_SECONDS - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Mutate,
    Validate,
}

#[derive(Deserialize)]
pub struct Envelope {
    request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    uid: String,
    kind: Type,
    resource: Type,
    sub_resource: String,
    name: String,
    namespace: String,
    operation: String,
    user_info: Value,
    object: Value,
    old_object: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Type {
    group: String,
    version: String,
    kind: String,
    resource: String,
}

pub async fn serve(
    State(host): State<Arc<Host>>,
    Path((stage, pass, id)): Path<(Stage, String, String)>,
    Json(Envelope { request }): Json<Envelope>,
) -> Result<Json<Value>, StatusCode> {
    if !host.webhook.as_ref().is_some_and(|webhook| webhook.is_pass(&id, &pass)) {
        return Err(StatusCode::NOT_FOUND);
    }
    let (deadline, uid) = (Instant::now() + PATIENCE, request.uid.clone());
    let subject = subject(&host, request).await.ok_or(StatusCode::BAD_REQUEST)?;
    let original = subject.object.clone();
    let entry = match exemptions::is_beyond(&host, &id, &subject) {
        true => None,
        // The API server's own `failurePolicy` decides.
        false => host.policies.started(&id, deadline).await.map_err(|Unknown| StatusCode::SERVICE_UNAVAILABLE)?,
    };
    let decision = match entry {
        Some(Entry::Serving(policy)) if policy.is_asked(&host, &subject) => {
            let judged = timeout_at(deadline, policy.judge(subject)).await;
            policy.weigh(judged.unwrap_or_else(|_| Err(format!("it gave no verdict within {PATIENCE:?}"))))
        }
        Some(Entry::Pending(pending)) if pending.fails_closed() => Decision::unavailable(&id),
        _ => Decision::default(),
    };
    let mut response = respond(stage, decision, original.as_ref());
    response["uid"] = uid.into();
    Ok(Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})))
}

async fn subject(host: &Host, request: Request) -> Option<Subject> {
    let Request { kind, resource, sub_resource, name, namespace, operation, user_info, object, old_object, .. } =
        request;
    let operation: ReviewOperation = serde_json::from_value(operation.to_lowercase().into()).ok()?;
    let api_version = [resource.group.as_str(), "/", &resource.version].concat().trim_start_matches('/').to_owned();
    // The kind of a subresource is that of its body, such as Scale.
    let kind = match sub_resource.is_empty() {
        true => kind.kind,
        false => host.cluster.resource_with_plural(&api_version, &resource.resource).await.ok()??.kind.clone(),
    };
    let mut key = Key::new(&resource.group, &kind, &namespace, &name);
    if key.is("", "Namespace") {
        key.namespace.clear();
    }
    let given = |object: Value| object.is_object().then(|| Object::new(object));
    Some(Subject {
        origin: ReviewOrigin::Admission,
        operation,
        key,
        api_version,
        subresource: Some(sub_resource).filter(|name| !name.is_empty()),
        object: given(object),
        old: given(old_object),
        user: Some(user_info),
    })
}

/// Violations and warnings wait for the second stage, which sees what every mutation has made of the object.
fn respond(stage: Stage, decision: Decision, original: Option<&Object>) -> Value {
    let denial = |code: u16, message: String| json!({"allowed": false, "status": {"code": code, "message": message}});
    match (stage, decision) {
        (_, Decision { failure: Some(failure), .. }) => denial(500, failure),
        (Stage::Validate, Decision { violations, warnings, .. }) => {
            let mut response =
                if violations.is_empty() { json!({"allowed": true}) } else { denial(403, violations.join("; ")) };
            response["warnings"] = warnings.into();
            response
        }
        (Stage::Mutate, Decision { mutated, .. }) => match original.zip(mutated) {
            Some((original, mutated)) => {
                let patch = json!(json_patch::diff(original.value(), mutated.value())).to_string();
                json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)})
            }
            None => json!({"allowed": true}),
        },
    }
}
