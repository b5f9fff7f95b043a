//! Asks the server who the client is, and what it may do. Every user may ask that.

use pintle_plan::Resource;
use pintle_plan::object::text;
use pintle_plan::request::Refusal;
use pintle_plan::world::Selection;
use serde_json::{Value, json};

use crate::api::{Api, Request};
use crate::wire;

pub async fn allows(api: &Api, verb: &str, resource: &Resource, namespace: &str) -> Result<bool, Refusal> {
    let attributes =
        json!({"verb": verb, "group": resource.group(), "resource": resource.plural, "namespace": namespace});
    let review = json!({"spec": {"resourceAttributes": attributes}});
    Ok(ask(api, "authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?["allowed"] == true)
}

pub async fn user_name(api: &Api) -> Result<String, Refusal> {
    let status = ask(api, "authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await?;
    Ok(text(&status["userInfo"]["username"]).to_owned())
}

/// An impersonated user who may list but not watch gets no cache, which would at once count as revoked.
pub async fn check_watchable(api: &Api, Selection { resource, namespace, .. }: &Selection) -> Result<(), Refusal> {
    match &api.user {
        Some(user) if !allows(api, "watch", resource, namespace.as_deref().unwrap_or_default()).await? => {
            let (plural, group) = (&resource.plural, resource.group());
            Err(Refusal::new(
                403,
                "Forbidden",
                format!("User {user:?} cannot watch resource {plural:?} in API group {group:?}"),
            ))
        }
        _ => Ok(()),
    }
}

async fn ask(api: &Api, path: &str, review: &Value) -> Result<Value, Refusal> {
    let reply = api.send(&Request::new(http::Method::POST, format!("/apis/{path}"), review.to_string().into())).await?;
    let reply: Value = serde_json::from_slice(&reply).map_err(|_| wire::unreadable("reviews"))?;
    Ok(reply["status"].clone())
}
