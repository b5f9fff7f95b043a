//! Ways for traffic to reach a Service.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How a Service that selects Pods is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ServiceType {
    /// From inside the cluster.
    #[default]
    #[serde(rename = "ClusterIP")]
    ClusterIp,
    /// On a port of every node too.
    NodePort,
    /// Through a load balancer too.
    LoadBalancer,
}

/// An Ingress that sends all of a host's paths to one port of a Service. See also
/// [`check_host`](crate::names::check_host).
pub fn ingress(metadata: Value, host: &str, service: &str, port: u16) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": port}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata,
        "spec": {"rules": [{"host": host, "http": {"paths": paths}}]},
    })
}
