//! The Services and the Ingress.

use pintle_sdk::network::ingress;
use pintle_sdk::prelude::*;
use pintle_sdk::unless_empty;

use crate::pod_spec::PodSpec;
use crate::spec::{App, given, labels, metadata, selector};

pub fn add(app: &App, pod: &PodSpec, definitions: &[Child], out: &mut Desired) {
    if !app.filesystems.is_empty() {
        out.add(headless(app)).after_all(definitions);
    }
    if pod.omit_service_frontend {
        return;
    }
    // Neither waits for an address, which the status reports whenever it comes.
    let service = out.add(frontend(app, pod)).after_all(definitions).readiness(Readiness::Ready);
    if let (Some(host), Some(port)) = (given(&app.config.external_hostname), pod.ports().next()) {
        out.add(ingress(metadata(app, app.name()), host, app.name(), port.number))
            .after(&service)
            .readiness(Readiness::Ready);
    }
}

pub fn headless_name(app: &App) -> String {
    format!("{}-endpoints", app.name())
}

/// Units may need each other's addresses in order to become ready.
fn headless(app: &App) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": metadata(app, &headless_name(app)),
        "spec": {"clusterIP": "None", "selector": selector(app), "publishNotReadyAddresses": true},
    })
}

fn frontend(app: &App, pod: &PodSpec) -> Value {
    let config = &app.config;
    let ports = pod.ports().map(|port| {
        json!({"name": port.service_name(), "port": port.number, "targetPort": port.number, "protocol": port.protocol})
    });
    json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": app.name(), "labels": labels(app), "annotations": config.service_annotations},
        "spec": {
            "type": config.service_type, "selector": selector(app), "ports": ports.collect::<Value>(),
            "externalIPs": unless_empty(&config.external_ips),
        },
    })
}
