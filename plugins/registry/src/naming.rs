//! The names and labels of a registry's children, and its host name.

use pintle_sdk::prelude::*;

use crate::spec::Registry;

pub const APP_LABEL: &str = "app";

pub fn name(registry: &Registry, suffix: &str) -> String {
    format!("{}-{suffix}", registry.name())
}

pub fn metadata(registry: &Registry, suffix: &str) -> Value {
    json!({"name": name(registry, suffix), "labels": labels(registry)})
}

pub fn selector(registry: &Registry) -> Labels {
    Labels::from([(APP_LABEL.into(), registry.name().into())])
}

pub fn labels(registry: &Registry) -> Labels {
    let (name, product, version) = (registry.name(), "apicurio-registry", registry.config().version.as_str());
    let labels = [
        (APP_LABEL, name),
        ("apicur.io/name", name),
        ("apicur.io/type", product),
        ("apicur.io/version", version),
        ("app.kubernetes.io/instance", name),
        ("app.kubernetes.io/name", product),
        ("app.kubernetes.io/version", version),
    ];
    labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub fn host(registry: &Registry) -> String {
    match (registry.deployment.host.as_str(), registry.namespace()) {
        ("", "default") => registry.name().into(),
        ("", namespace) => format!("{}.{namespace}", registry.name()),
        (host, _) => host.into(),
    }
}

/// The registry's child of this kind, whatever its name.
pub fn existing<'a>(registry: &'a Registry, kind: &str) -> Option<&'a ObjectRef> {
    registry.children().iter().find(|child| child.owned && child.target.kind == kind).map(|child| &child.target)
}
