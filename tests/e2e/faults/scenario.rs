//! What a file in `scenarios/` says.

use std::collections::BTreeMap;

use pintle_tests::status::text;
use pintle_tests::*;
use serde::Deserialize;

/// JSON pointers, in which `*` is any key or index, by the name of an object such as `Secret/key`.
type Fields = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Scenario {
    /// The file's. Objects that name no namespace go in one of this name.
    #[serde(skip)]
    pub name: String,
    pub plugin: String,
    /// The host serves every namespace, so no other scenario can have the same plugin.
    #[serde(default)]
    pub cluster_wide: bool,
    /// The parent gets no `Ready` condition.
    #[serde(default)]
    pub decorator: bool,
    /// The metadata of each other namespace that it needs.
    #[serde(default)]
    pub namespaces: BTreeMap<String, Value>,
    /// Objects that exist before the parent does.
    #[serde(default)]
    pub setup: Vec<Value>,
    pub parent: Value,
    /// A merge patch of the parent or, if it has a kind and a name, of that object.
    pub update: Value,
    /// Random values. They may differ between runs, but must change as seldom as in the undisturbed one.
    #[serde(default)]
    pub generated: Fields,
    /// How the names start of short-lived children whose names end differently in each run.
    #[serde(default)]
    pub name_prefixes: Vec<String>,
    /// What may differ between runs. The file says why.
    #[serde(default)]
    pub ignored: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Create,
    Update,
    Delete,
}

pub const STEPS: [Step; 3] = [Step::Create, Step::Update, Step::Delete];

impl Scenario {
    /// Those in a list such as `site,echo`, or all.
    pub fn load(names: Option<&str>) -> Vec<Self> {
        let folder = repository().join("tests/e2e/faults/scenarios");
        let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let mut known: Vec<_> = files.map(|file| file.file_stem().unwrap().to_string_lossy().into_owned()).collect();
        known.sort();
        let wanted = names.map_or_else(|| known.clone(), |names| names.split(',').map(str::to_owned).collect());
        let read = |name: String| {
            assert!(known.contains(&name), "there is no scenario {name:?}: choose among {known:?}");
            let text = std::fs::read_to_string(folder.join(format!("{name}.yaml"))).unwrap();
            let scenario = serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{name}.yaml: {error}"));
            Self { name, ..scenario }
        };
        wanted.into_iter().map(read).collect()
    }

    /// The path of a request, up to where it is the same in every run.
    pub fn stable_path<'a>(&self, request: &'a Exchange) -> &'a str {
        let path = request.path();
        let end = self.name_prefixes.iter().find_map(|prefix| Some(path.find(prefix)? + prefix.len()));
        &path[..end.unwrap_or(path.len())]
    }

    pub async fn take(&self, step: Step, cluster: &Cluster) {
        match step {
            Step::Create => drop(cluster.apply(self.parent.clone()).await),
            Step::Update => {
                let target = if self.update["kind"].is_null() { &self.parent } else { &self.update };
                named_by(cluster, target).patch(self.update.clone()).await;
            }
            Step::Delete => named_by(cluster, &self.parent).delete().await,
        }
    }
}

/// Like `apps/v1/Deployment`.
pub fn kind_of(manifest: &Value) -> String {
    format!("{}/{}", text(&manifest["apiVersion"]), text(&manifest["kind"]))
}

pub fn namespace_of<'a>(cluster: &'a Cluster, manifest: &'a Value) -> &'a str {
    manifest["metadata"]["namespace"].as_str().unwrap_or(cluster.namespace())
}

pub fn named_by(cluster: &Cluster, manifest: &Value) -> Object {
    cluster
        .in_namespace(namespace_of(cluster, manifest))
        .object(&kind_of(manifest), text(&manifest["metadata"]["name"]))
}
