//! What the Pods need before they start: a ConfigMap per file set, and a Secret per private image.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pintle_sdk::prelude::*;

use crate::pod_spec::{Container, FileSet, PodSpec};
use crate::spec::{App, metadata};

pub fn add(app: &App, pod: &PodSpec, out: &mut Desired) -> Vec<Child> {
    let config_maps = pod.file_sets().map(|set| {
        let metadata = metadata(app, &config_map_name(app, set));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": set.files})
    });
    config_maps.chain(pull_secrets(app, pod)).map(|source| out.add(source)).collect()
}

pub fn config_map_name(app: &App, set: &FileSet) -> String {
    format!("{}-{}-config", app.name(), set.name)
}

pub fn pull_secrets(app: &App, pod: &PodSpec) -> impl Iterator<Item = Value> {
    pod.containers.iter().filter_map(|container| pull_secret(app, container))
}

fn pull_secret(app: &App, container: &Container) -> Option<Value> {
    let details = container.image_details.as_ref()?;
    let password = details.password.as_deref().filter(|password| !password.is_empty())?;
    let username = details.username.as_deref().unwrap_or_default();
    let auth = STANDARD.encode(format!("{username}:{password}"));
    let login = json!({"username": username, "password": password, "auth": auth});
    Some(json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson",
        "metadata": metadata(app, &format!("{}-{}-secret", app.name(), container.name)),
        "stringData": {".dockerconfigjson": json!({"auths": {registry(&details.image_path): login}}).to_string()},
    }))
}

fn registry(image: &str) -> &str {
    image.split_once('/').map(|(first, _)| first).filter(|first| first.contains(['.', ':'])).unwrap_or("docker.io")
}
