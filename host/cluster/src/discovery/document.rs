//! What the server says of a group, or of one version of it.

use std::sync::Arc;

use pintle_plan::Resource;
use serde::Deserialize;

/// The default is that of a path where nothing is served.
#[derive(Default, PartialEq)]
pub struct Document {
    api_versions: Vec<String>,
    kinds: Vec<Kind>,
}

#[derive(PartialEq)]
struct Kind {
    resource: Arc<Resource>,
    /// What kubectl takes for it, in lower case.
    names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    name: String,
    versions: Vec<Version>,
    preferred_version: Option<Version>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resources {
    group_version: String,
    resources: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: String,
    kind: String,
    namespaced: bool,
    singular_name: Option<String>,
    short_names: Option<Vec<String>>,
}

impl Group {
    /// The preferred version comes first. The qualifier is empty, `group` or `version.group`.
    pub fn api_versions_called(&self, qualifier: &str) -> Vec<String> {
        let others = self.versions.iter().filter(|version| Some(*version) != self.preferred_version.as_ref());
        let is_called = |Version { version, .. }: &&Version| {
            qualifier.is_empty() || qualifier == self.name || qualifier.split_once('.') == Some((version, &self.name))
        };
        let versions = self.preferred_version.iter().chain(others);
        versions.filter(is_called).map(|version| version.group_version.clone()).collect()
    }
}

impl Document {
    pub fn parse(json: &[u8]) -> Option<Self> {
        if let Ok(group) = serde_json::from_slice::<Group>(json) {
            return Some(Self { api_versions: group.api_versions_called(""), kinds: Vec::new() });
        }
        let Resources { group_version, resources } = serde_json::from_slice(json).ok()?;
        let entries = resources.unwrap_or_default();
        let kind = |entry: &Entry| {
            let resource = Resource {
                api_version: group_version.clone(),
                kind: entry.kind.clone(),
                plural: entry.name.clone(),
                namespaced: entry.namespaced,
                has_status: entries.iter().any(|other| other.name.split_once('/') == Some((&entry.name, "status"))),
            };
            let aliases = entry.singular_name.iter().chain(entry.short_names.iter().flatten());
            let names = [&entry.kind, &entry.name].into_iter().chain(aliases).filter(|name| !name.is_empty());
            Kind { resource: Arc::new(resource), names: names.map(|name| name.to_ascii_lowercase()).collect() }
        };
        let mut kinds: Vec<_> = entries.iter().filter(|entry| !entry.name.contains('/')).map(kind).collect();
        // The server's order varies, and is no change.
        kinds.sort_by(|a, b| a.resource.cmp(&b.resource));
        Some(Self { api_versions: Vec::new(), kinds })
    }

    pub fn api_versions(&self) -> Option<Vec<String>> {
        Some(self.api_versions.clone()).filter(|versions| !versions.is_empty())
    }

    pub fn resource(&self, kind: &str) -> Option<Arc<Resource>> {
        self.kinds.iter().find(|each| each.resource.kind == kind).map(|each| each.resource.clone())
    }

    pub fn resource_called(&self, name: &str) -> Option<Arc<Resource>> {
        self.kinds.iter().find(|each| each.names.iter().any(|each| each == name)).map(|each| each.resource.clone())
    }
}
