//! Gives LoadBalancer Services and Ingresses an address.

use k8s_openapi::api::core::v1::Service;
use kube::api::DynamicObject;
use kube::{Client, Resource};
use serde_json::json;

use super::{NODE_ADDRESS, api_of, is_withheld, items, patch_status};

pub async fn assign_to_service(client: &Client, service: &DynamicObject) -> kube::Result<()> {
    if service.data["spec"]["type"] == "LoadBalancer" { assign::<Service>(client, service).await } else { Ok(()) }
}

/// Leaves an address that is already there, whoever set it.
pub async fn assign<K: Resource<DynamicType = ()>>(client: &Client, object: &DynamicObject) -> kube::Result<()> {
    if is_withheld(object) || !items(&object.data["status"]["loadBalancer"]["ingress"]).is_empty() {
        return Ok(());
    }
    let status = json!({"loadBalancer": {"ingress": [{"ip": NODE_ADDRESS}]}});
    patch_status(&api_of::<K>(client, object), object, status).await
}
