//! The environment of Pods, the ConfigMaps and Secrets that they use, and a hash that restarts them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::hash::hash_json;
use crate::value::items;
use crate::{Object, ObjectRef, Result, cluster};

/// An entry for `env` whose value arrives as it is. The kubelet would otherwise expand `$(NAME)` and halve `$$`.
pub fn env(name: &str, value: impl ToString) -> Value {
    json!({"name": name, "value": value.to_string().replace('$', "$$")})
}

/// An entry for `env` whose value is a key of a Secret.
pub fn secret_env(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// The ConfigMaps and Secrets that a pod template uses, in its environment or as volumes.
pub fn sources(template: &Value) -> BTreeSet<ObjectRef> {
    let mut found = env_sources(template);
    for volume in items(&template["spec"]["volumes"]) {
        found.extend(named(&volume["configMap"]["name"], &volume["secret"]["secretName"]));
        for source in items(&volume["projected"]["sources"]) {
            found.extend(named(&source["configMap"]["name"], &source["secret"]["name"]));
        }
    }
    found
}

/// Those that its containers and init containers read through `env` or `envFrom`.
pub fn env_sources(template: &Value) -> BTreeSet<ObjectRef> {
    let mut found = BTreeSet::new();
    for container in ["initContainers", "containers"].into_iter().flat_map(|list| items(&template["spec"][list])) {
        for from in items(&container["env"]).iter().map(|variable| &variable["valueFrom"]) {
            found.extend(named(&from["configMapKeyRef"]["name"], &from["secretKeyRef"]["name"]));
        }
        for from in items(&container["envFrom"]) {
            found.extend(named(&from["configMapRef"]["name"], &from["secretRef"]["name"]));
        }
    }
    found
}

fn named<'a>(config_map: &'a Value, secret: &'a Value) -> impl Iterator<Item = ObjectRef> {
    [("ConfigMap", config_map), ("Secret", secret)].into_iter().filter_map(|(kind, name)| {
        name.as_str().filter(|name| !name.is_empty()).map(|name| ObjectRef::new("v1", kind, name))
    })
}

/// Reads ConfigMaps and Secrets, and [hashes their data](hash_data). A missing one counts as empty.
pub fn hash_sources(sources: impl IntoIterator<Item = impl Into<ObjectRef>>) -> Result<String> {
    let found = sources.into_iter().filter_map(|source| cluster::get_object(source).transpose());
    Ok(hash_data(&found.collect::<Result<Vec<_>>>()?))
}

/// A hash of the data in ConfigMaps and Secrets, in any order. Their labels and annotations do not
/// count, and an empty one is as good as none.
///
/// A Secret's data is salted with its UID, so that the hash alone lets nobody test guesses. The
/// hash therefore also moves when a Secret is deleted and made again.
pub fn hash_data<'a, K: 'a>(objects: impl IntoIterator<Item = &'a Object<K>>) -> String {
    let parts = objects.into_iter().filter_map(|object| {
        let data = ["data", "binaryData"].map(|field| object[field].as_object().filter(|data| !data.is_empty()));
        let salt = if object["kind"] == "Secret" { object.uid() } else { "" };
        data.iter().any(Option::is_some).then(|| hash_json(json!([object["kind"], object.name(), salt, data])))
    });
    hash_json(json!(parts.collect::<BTreeSet<_>>()))
}
