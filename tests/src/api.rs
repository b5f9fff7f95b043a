//! Raw JSON requests to the API server, and finding the path of a kind.

use std::path::Path;

use parking_lot::Mutex;
use serde_json::Value;

use crate::status::{items, text};
use crate::wait::PATIENCE;

pub(crate) const JSON: &str = "application/json";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                         application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// An answer other than success.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub is_namespaced: bool,
    plural: String,
}

impl Resource {
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if self.is_namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

pub(crate) struct Api {
    client: kube::Client,
    resources: Mutex<Vec<Resource>>,
}

impl Api {
    pub async fn connect(kubeconfig: &Path) -> Self {
        let client = pintle_local::connect(kubeconfig).await.expect("the kubeconfig is usable");
        Self { client, resources: Mutex::default() }
    }

    /// `media_type` is that of the body, or without one, that of the answer.
    pub async fn send(&self, method: &str, path: &str, media_type: &str, body: &Value) -> Result<Value, Refusal> {
        let (header, body) = match body {
            Value::Null => ("accept", Vec::new()),
            _ => ("content-type", body.to_string().into_bytes()),
        };
        // The server names the field manager after the user agent.
        let request = http::Request::builder().method(method).uri(path).header("user-agent", "test");
        let request = request.header(header, media_type).body(body).expect("the request is valid");
        let exchange = async {
            let response = self.client.send(request.map(Into::into)).await?;
            Ok::<_, kube::Error>((response.status(), response.into_body().collect_bytes().await?))
        };
        let (status, body) = match tokio::time::timeout(PATIENCE, exchange).await {
            Ok(Ok(answer)) => answer,
            failure => panic!("{method} {path} got no answer: {failure:?}"),
        };
        // Some errors are plain text, and an object may nest deeper than the parser follows.
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        if status.is_success() {
            return Ok(body);
        }
        Err(Refusal { code: status.as_u16(), message: text(body.get("message").unwrap_or(&body)).to_owned() })
    }

    /// Finds `Kind`, in the core group first, or `apiVersion/Kind`.
    pub async fn resource(&self, kind: &str) -> Option<Resource> {
        let find = |resources: &[Resource]| {
            let is_it = |it: &&Resource| it.kind == kind || kind.rsplit_once('/') == Some((&it.api_version, &it.kind));
            resources.iter().find(is_it).cloned()
        };
        let known = find(&self.resources.lock());
        if known.is_some() {
            return known;
        }
        let resources = self.discover().await;
        let found = find(&resources);
        *self.resources.lock() = resources;
        found
    }

    async fn discover(&self) -> Vec<Resource> {
        let mut resources = Vec::new();
        for root in ["/api", "/apis"] {
            let groups = self.send("GET", root, DISCOVERY, &Value::Null).await.expect("discovery works");
            for group in items(&groups["items"]) {
                for version in items(&group["versions"]) {
                    let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
                    resources.extend(items(&version["resources"]).iter().map(|resource| Resource {
                        api_version: api_version.trim_start_matches('/').to_owned(),
                        kind: text(&resource["responseKind"]["kind"]).to_owned(),
                        is_namespaced: resource["scope"] == "Namespaced",
                        plural: text(&resource["resource"]).to_owned(),
                    }));
                }
            }
        }
        resources
    }
}

/// Percent-encodes a query's value.
pub(crate) fn escape(value: &str) -> String {
    percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC).to_string()
}
