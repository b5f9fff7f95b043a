//! Ways for traffic to reach a Service.

use serde_json::{Value, json};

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
