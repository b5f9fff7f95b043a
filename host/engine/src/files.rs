//! Plugins that come from files, loaded at start and again whenever a file changes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pintle_plan::Plugin;
use pintle_plan::manifest::Manifest;
use pintle_plan::text::printable;
use pintle_sandbox::{Compiler, Limits, default_cache_dir, read_component};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::api::Claim;
use crate::sandboxes::Sandboxes;
use crate::scope::Selectors;
use crate::version::Candidate;
use crate::{Error, claims};

/// Files are polled, which unlike change events also works for symbolic links, the volumes of a
/// Pod, and network mounts.
const POLL: Duration = Duration::from_millis(150);
/// A file that is being written gets this long to change again.
const SETTLE: Duration = Duration::from_millis(40);

pub struct PluginFiles {
    pub components: Vec<PathBuf>,
    /// By plugin name.
    pub configs: BTreeMap<String, PathBuf>,
    pub read_config: fn(&Path, &Manifest) -> Result<Value, String>,
    pub limits: Limits,
    pub compiler: Compiler,
}

pub struct LoadedFiles {
    loader: Arc<Loader>,
    sources: Vec<(Source, Candidate)>,
}

struct Source {
    loader: Arc<Loader>,
    component: PathBuf,
    /// How the component and its configuration looked before they were last read.
    stamps: [Stamp; 2],
}

struct Loader {
    files: PluginFiles,
    sandboxes: Arc<Sandboxes>,
}

type Stamp = Option<(u64, u64, [i64; 4])>;

fn stamp(path: Option<&PathBuf>) -> Stamp {
    let file = std::fs::metadata(path?).ok()?;
    Some((file.ino(), file.len(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]))
}

impl PluginFiles {
    /// Compiles every plugin, so it blocks. `calls` is how many may run at once.
    pub fn load(self, calls: usize) -> Result<LoadedFiles, Error> {
        let options = pintle_sandbox::Options {
            cache_dir: default_cache_dir(),
            concurrency: calls,
            compiler: Some(self.compiler.clone()),
        };
        let sandboxes = Arc::new(Sandboxes::new(options, self.limits)?);
        let config_stamps: BTreeMap<_, _> =
            self.configs.iter().map(|(name, path)| (name.clone(), stamp(Some(path)))).collect();
        let loader = Arc::new(Loader { files: self, sandboxes });
        let mut loaded: Vec<(Source, Candidate)> = Vec::new();
        for component in &loader.files.components {
            let before = stamp(Some(component));
            let candidate = loader.load(component)?;
            let id = &candidate.plugin.id;
            if let Some((twin, _)) = loaded.iter().find(|(_, other)| other.plugin.id == *id) {
                let (first, second) = (twin.component.display(), component.display());
                return Err(Error::Usage(format!("{first} and {second} are both the plugin {id}: give only one")));
            }
            let stamps = [before, config_stamps.get(id).copied().flatten()];
            loaded.push((Source { loader: loader.clone(), component: component.clone(), stamps }, candidate));
        }
        let names: Vec<&str> = loaded.iter().map(|(_, candidate)| candidate.plugin.id.as_str()).collect();
        if let Some(stray) = loader.files.configs.keys().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::Usage(match names.join(", ").as_str() {
                "" => "--config goes with a plugin's file: a ClusterPlugin has its own `config`".into(),
                names => format!("--config names {stray}, but the plugins are: {names}"),
            }));
        }
        check_one_owner(loaded.iter().map(|(_, candidate)| &candidate.plugin.manifest))?;
        Ok(LoadedFiles { loader, sources: loaded })
    }
}

/// Two owners of the same objects would overwrite each other's status without end.
fn check_one_owner<'a>(manifests: impl Iterator<Item = &'a Manifest>) -> Result<(), Error> {
    let mut taken: Vec<(&str, Claim)> = Vec::new();
    for manifest @ Manifest { name, .. } in manifests {
        let ours = claims::made_by(manifest, &Selectors::default(), |_| false);
        if let Some((other, claim)) = taken.iter().find(|(_, theirs)| ours.iter().any(|it| claims::overlap(it, theirs)))
        {
            return Err(Error::Usage(format!(
                "{other} and {name} may own the same {} objects: run only one",
                claim.kind
            )));
        }
        taken.extend(ours.into_iter().map(|claim| (name.as_str(), claim)));
    }
    Ok(())
}

impl Loader {
    fn load(&self, component: &Path) -> Result<Candidate, Error> {
        let failed = |cause: String| Error::Load { path: component.display().to_string(), cause };
        let program = read_component(component).and_then(|bytes| self.sandboxes.main.load(&bytes, self.files.limits));
        let program = program.map_err(|error| failed(error.to_string()))?;
        let manifest = program.manifest().clone();
        let file = self.files.configs.get(&manifest.name);
        let config =
            file.map_or_else(|| Ok(json!({})), |file| (self.files.read_config)(file, &manifest)).map_err(failed)?;
        let fix = match file {
            Some(file) => format!("correct {}", file.display()),
            None => format!("give it with --config {}=FILE", manifest.name),
        };
        let plugin = Plugin::new(manifest, &config).map_err(|error| failed(format!("{error}; {fix}")))?;
        Ok(Candidate { program, plugin, account: None })
    }
}

impl LoadedFiles {
    pub(crate) fn len(&self) -> usize {
        self.sources.len()
    }

    /// Whether any of them reviews more than its own parents.
    pub fn has_policy(&self) -> bool {
        self.sources.iter().any(|(_, candidate)| candidate.plugin.manifest.is_policy())
    }

    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.sources.iter().map(|(_, candidate)| candidate)
    }

    pub(crate) fn sandboxes(&self) -> Arc<Sandboxes> {
        self.loader.sandboxes.clone()
    }

    /// Each plugin's id, and its latest version that loads.
    pub(crate) fn watch(self, tasks: &mut JoinSet<()>) -> impl Iterator<Item = (String, watch::Receiver<Candidate>)> {
        self.sources.into_iter().map(|(source, candidate)| {
            let id = candidate.plugin.id.clone();
            let (sender, receiver) = watch::channel(candidate);
            tasks.spawn(source.follow(id.clone(), sender));
            (id, receiver)
        })
    }
}

impl Source {
    async fn follow(mut self, id: String, latest: watch::Sender<Candidate>) {
        loop {
            self.changed(&id).await;
            let (loader, component) = (self.loader.clone(), self.component.clone());
            let problem = match tokio::task::spawn_blocking(move || loader.load(&component)).await {
                Ok(Ok(candidate)) if candidate.plugin.id == id => {
                    if !candidate.is_same_as(&latest.borrow()) {
                        latest.send_replace(candidate);
                    }
                    continue;
                }
                Ok(Ok(other)) => {
                    format!("the file now holds the plugin {}: restart the host to serve that", other.plugin.id)
                }
                Ok(Err(error)) => error.to_string(),
                Err(error) => error.to_string(),
            };
            tracing::warn!(plugin = id, cause = printable(&problem, 2048), "keeping the running version");
        }
    }

    async fn changed(&mut self, id: &str) {
        let mut is_changed = false;
        loop {
            tokio::time::sleep(if is_changed { SETTLE } else { POLL }).await;
            let stamps = [stamp(Some(&self.component)), stamp(self.loader.files.configs.get(id))];
            if stamps == self.stamps && is_changed {
                return;
            }
            is_changed = std::mem::replace(&mut self.stamps, stamps) != stamps;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_files_may_own_one_kind_only_if_their_selectors_exclude_each_other() {
        let owning = |name: &str, labels: &str| {
            let parents = json!([{"apiVersion": "example.com/v1", "kind": "Shop", "labelSelector": labels}]);
            let manifest = json!({"name": name, "version": "1", "hooks": ["reconcile"], "parents": parents});
            Manifest::parse(&manifest.to_string()).unwrap()
        };
        check_one_owner([owning("a", "tier=1"), owning("b", "tier=2")].iter()).unwrap();
        let refusal = check_one_owner([owning("a", ""), owning("b", "tier=2")].iter()).unwrap_err();
        assert_eq!(refusal.to_string(), "a and b may own the same Shop.example.com objects: run only one");
    }
}
