//! The way to the server: its ports, Service, Ingress and NetworkPolicy.

use pintle_sdk::prelude::*;

use crate::naming;
use crate::spec::Registry;

pub const HTTP_PORT: u16 = 8080;
const HTTPS_PORT: u16 = 8443;

/// The name and number of each open port.
pub fn ports(registry: &Registry) -> impl Iterator<Item = (&'static str, u16)> {
    let https = &registry.configuration.security.https;
    https.allows_http().then_some(("http", HTTP_PORT)).into_iter().chain(https.is_on().then_some(("https", HTTPS_PORT)))
}

pub fn service(registry: &Registry, pods: &Labels) -> Value {
    let ports = ports(registry).map(|(name, port)| json!({"name": name, "port": port, "targetPort": port}));
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": naming::metadata(registry, "service"),
        "spec": {"type": "ClusterIP", "selector": pods, "ports": ports.collect::<Value>()},
    })
}

pub fn ingress(registry: &Registry) -> Value {
    let (metadata, service) = (naming::metadata(registry, "ingress"), naming::name(registry, "service"));
    pintle_sdk::network::ingress(metadata, &naming::host(registry), &service, HTTP_PORT)
}

pub fn policy(registry: &Registry, pods: &Labels) -> Value {
    let ports: Value = ports(registry).map(|(_, port)| json!({"protocol": "TCP", "port": port})).collect();
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": naming::metadata(registry, "networkpolicy"),
        "spec": {"podSelector": {"matchLabels": pods}, "policyTypes": ["Ingress"], "ingress": [{"ports": ports}]},
    })
}
