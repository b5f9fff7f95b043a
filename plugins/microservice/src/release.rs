//! One version of a service: all that changes only by an update.

use pintle_sdk::prelude::*;
use pintle_sdk::unless_empty;
use pintle_sdk::{hash, pod};

use crate::api::{Microservice, REVISION};
use crate::children;
use crate::files::{self, Files};

pub struct Release {
    pub files: Files,
    /// The pod template, which has the revision as an annotation.
    pub template: Value,
    pub revision: String,
}

impl Release {
    /// The version that the spec asks for. It fails if an override is bad.
    pub fn new(service: &Object<Microservice>, overrides: Option<&Object>) -> Result<Self> {
        let (files, pod) = (files::render(service, overrides)?, pod_spec(service));
        let mut annotations = service.extra_pod_annotations.clone();
        let revision = hash((&files, &annotations, &pod))?;
        annotations.insert(REVISION.into(), revision.clone());
        let metadata = json!({"labels": children::labels(service), "annotations": annotations});
        Ok(Self { files, template: json!({"metadata": metadata, "spec": pod}), revision })
    }
}

fn pod_spec(service: &Object<Microservice>) -> Value {
    let token = pod::secret_env("SERVICE_TOKEN", &children::token_name(service), children::TOKEN_KEY);
    json!({
        "containers": [{
            "name": "service",
            "image": service.image,
            "command": unless_empty(&service.command),
            "env": service.generate_token.then_some([token]),
            "ports": [{"name": "http", "containerPort": service.port}],
            "volumeMounts": [{"name": "config", "mountPath": "/config", "readOnly": true}],
        }],
        "imagePullSecrets": unless_empty(&service.image_pull_secrets),
        "volumes": [{"name": "config", "configMap": {"name": children::config_name(service)}}],
    })
}
