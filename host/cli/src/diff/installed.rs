//! A build as it would run under the plugin's ClusterPlugin, if there is one.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pintle_cluster::Cluster;
use pintle_engine::api::{CLUSTER_PLUGINS, Spec, units};
use pintle_plan::access::Fence;
use pintle_plan::identity::NAMESPACES;
use pintle_plan::plugin::TakeOver;
use pintle_plan::selector::{LabelSelector, Selector};
use pintle_plan::world::Selection;
use pintle_plan::{Object, Parent, Plugin};
use pintle_sandbox::Program;

use super::Args;
use super::live::try_fetch;
use crate::load;

pub struct Installed {
    pub plugin: Arc<Plugin>,
    pub program: Program,
    spec: Option<Spec>,
}

impl Installed {
    pub async fn find(cluster: &Cluster, program: &Program, args: &Args) -> Result<Self> {
        let manifest = program.manifest();
        let key = CLUSTER_PLUGINS.key("", args.name.as_ref().unwrap_or(&manifest.name));
        let resource = try_fetch(cluster, &CLUSTER_PLUGINS.api_version, &key).await?;
        let spec = resource.map(|resource| serde_json::from_value::<Spec>(resource.value()["spec"].clone()));
        let spec = spec.transpose().with_context(|| format!("cannot read {key}"))?;
        let Spec { config, take_over, limits, .. } = spec.clone().unwrap_or_default();
        let mut plugin = match config.filter(|_| args.config.is_none()) {
            Some(config) => {
                Plugin::new(manifest.clone(), &config).with_context(|| format!("with the `config` of {key}"))?
            }
            None => load::configured(manifest, args.config.as_deref())?,
        };
        // Grants outlast versions, so a build can prune a kind that only an earlier one asked for.
        if let Some(spec) = spec.as_ref().filter(|spec| spec.grants.missing(manifest).is_empty()) {
            plugin.manifest = spec.grants.confine(manifest, Fence::default());
        }
        if let Some(asked) = take_over {
            plugin.take_over =
                Some(TakeOver { children: compile(Some(&asked.children))?, finalizers: asked.finalizers });
        }
        let (asked, mut limits) = (limits.unwrap_or_default(), program.limits());
        let memory = asked.memory.map_or(Ok(limits.memory), |size| units::size(&size));
        let time = asked.timeout.map_or(Ok(limits.time), |time| units::duration(&time));
        limits.memory = memory.map_err(|fix| anyhow!("{key}: limits.memory: {fix}"))?;
        limits.time = time.map_err(|fix| anyhow!("{key}: limits.timeout: {fix}"))?;
        Ok(Self { plugin: Arc::new(Plugin { id: key.name, ..plugin }), program: program.with_limits(limits), spec })
    }

    pub fn missing_grants(&self) -> Vec<String> {
        let missing = self.spec.iter().flat_map(|spec| spec.grants.missing(self.program.manifest()));
        missing.map(|grant| format!("the ClusterPlugin does not grant {grant}")).collect()
    }

    /// Leaves out the parents that the host leaves alone.
    pub async fn in_scope(&self, cluster: &Cluster, mut parents: Vec<Parent>) -> Result<Vec<Parent>> {
        let Some(spec) = &self.spec else { return Ok(parents) };
        let (wanted, labels) = (compile(spec.parent_selector.as_ref())?, compile(spec.namespace_selector.as_ref())?);
        parents.retain(|parent| wanted.matches(|key| parent.object.label(key)));
        if !labels.is_empty() {
            let resource = NAMESPACES.clone();
            let namespaces = cluster.list(&Selection { resource, namespace: None, labels }).await?;
            let namespaces: HashSet<&str> = namespaces.iter().map(Object::name).chain([""]).collect();
            parents.retain(|Parent { object, .. }| {
                namespaces.contains(if object.key().is("", "Namespace") { object.name() } else { object.namespace() })
            });
        }
        Ok(parents)
    }
}

fn compile(selector: Option<&LabelSelector>) -> Result<Selector> {
    let compiled = selector.map(LabelSelector::compile).transpose();
    Ok(compiled.map_err(|problem| anyhow!("the ClusterPlugin has a bad selector: {problem}"))?.unwrap_or_default())
}
