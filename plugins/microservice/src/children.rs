//! The ConfigMap, the Deployment, the Service and the token.

use pintle_sdk::prelude::*;
use pintle_sdk::unless_empty;

use crate::api::{LABEL, Microservice};
use crate::release::Release;

pub const TOKEN_KEY: &str = "token";
const TOKEN_LENGTH: u32 = 40;

/// What becomes of the ConfigMap and the Deployment.
#[derive(Clone, Copy)]
pub enum Plan<'a> {
    /// They are brought to this release.
    Apply(&'a Release),
    /// They stay as they are, but for the number of Pods. A ConfigMap that is gone is made from `release`.
    Withhold { release: &'a Release, replicas: i32 },
    /// Like `Withhold`, when the files cannot be rendered. No child that is gone is made.
    Hold { replicas: i32 },
}

pub fn list(service: &Parent<Microservice>, plan: Plan, out: &mut Desired) {
    let may_list = |child: &Value| !matches!(plan, Plan::Hold { .. }) || service.owns(child);
    let (endpoint, token) = (endpoint(service), token(service));
    if may_list(&endpoint) {
        // The Pods do not wait for a load balancer's address, and neither does the parent.
        out.add(endpoint).readiness(Readiness::Ready);
    }
    let token = (service.generate_token && may_list(&token)).then(|| out.add(token).generate(TOKEN_KEY, TOKEN_LENGTH));

    let scale =
        |out: &mut Desired, replicas| out.patch(deployment_ref(service), json!({"spec": {"replicas": replicas}}));
    match plan {
        Plan::Apply(release) => {
            let config = out.add(config_map(service, release));
            out.add(deployment(service, release)).after(&config).after_all(&token);
        }
        Plan::Withhold { release, replicas } => {
            out.add(config_map(service, release)).ensure();
            scale(out, replicas);
        }
        Plan::Hold { replicas } => {
            out.keep(ObjectRef::new("v1", "ConfigMap", config_name(service)));
            scale(out, replicas);
        }
    }
}

pub fn config_name(service: &Object<Microservice>) -> String {
    format!("{}-config", service.name())
}

pub fn token_name(service: &Object<Microservice>) -> String {
    format!("{}-token", service.name())
}

pub fn deployment_ref(service: &Object<Microservice>) -> ObjectRef {
    ObjectRef::new("apps/v1", "Deployment", service.name())
}

pub fn labels(service: &Object<Microservice>) -> Value {
    json!({LABEL: service.name()})
}

fn metadata(service: &Object<Microservice>, name: &str) -> Value {
    json!({"name": name, "labels": labels(service)})
}

fn config_map(service: &Object<Microservice>, release: &Release) -> Value {
    let data = unless_empty(&release.files);
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(service, &config_name(service)), "data": data})
}

fn deployment(service: &Object<Microservice>, release: &Release) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata(service, service.name()),
        "spec": {
            "replicas": service.instance_count,
            "selector": {"matchLabels": labels(service)},
            // Keeps versions apart even when somebody edits the template by hand.
            "strategy": {"type": "Recreate"},
            "template": release.template,
        },
    })
}

fn endpoint(service: &Object<Microservice>) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": metadata(service, service.name()),
        "spec": {
            "type": service.service_type,
            "selector": labels(service),
            "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
        },
    })
}

fn token(service: &Object<Microservice>) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(service, &token_name(service))})
}
