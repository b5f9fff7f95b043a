//! `pintle install`: prints the objects that make a host serve a plugin.

mod argocd;
mod rbac;
mod role;
mod tenant;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pintle_engine::api::{self, Account, ConfigMapKey, FailurePolicy, PolicySpec, SecretName, Source, Spec};
use pintle_engine::{DEFAULT_NAMESPACE, crds, packing};
use pintle_oci::PublicKey;
use pintle_plan::grants::Grants;
use pintle_plan::manifest::Manifest;
use serde_json::{Value, json};

use crate::output::Format;
use crate::values;
use crate::{input, load, registry, terminal};

/// Print a plugin's CRDs, ClusterPlugin, service account and least RBAC
#[derive(clap::Args)]
#[command(after_help = "\
The grants are just what the plugin asks for: read them before you apply them. A file or a folder \
is put in a ConfigMap, which takes a server-side apply.

Examples:
  pintle install --host | kubectl apply --server-side -f -
  pintle install oci://registry.example.com/plugins/site:1.4 --key cosign.pub > site.yaml
  pintle install plugins/site --no-crds | kubectl apply --server-side -f -
  pintle install shop.wasm --tenant team-a | kubectl apply --server-side -f -
  pintle install site.wasm --argocd")]
pub struct Args {
    /// A component file, a plugin folder to build first, or an oci:// reference
    #[arg(required_unless_present_any = ["host", "argocd"])]
    plugin: Option<PathBuf>,
    /// Also print what the host itself needs: its namespace, CRDs, service account and RBAC, and the roles for tenants
    #[arg(long)]
    host: bool,
    /// Print only the health checks for Argo CD's ConfigMap argocd-cm
    #[arg(long, conflicts_with = "host")]
    argocd: bool,
    /// Print a Plugin for this namespace, and the Role that its account needs, instead of a ClusterPlugin
    #[arg(long, value_name = "NAMESPACE", value_parser = values::dns_label, requires = "plugin", conflicts_with = "argocd")]
    tenant: Option<String>,
    /// Let the plugin bind this ClusterRole, although its account lacks the rights in it
    #[arg(long, value_name = "CLUSTERROLE", requires = "plugin", conflicts_with_all = ["tenant", "no_rbac"])]
    bind: Vec<String>,
    /// Leave out the roles, which only an administrator can apply
    #[arg(long, requires = "plugin")]
    no_rbac: bool,
    /// Leave the plugin's CRDs to the host, which changes them only safely. Use it for every upgrade
    #[arg(long, requires = "plugin")]
    no_crds: bool,
    /// The resource's name, by which its children are marked [default: the name in the manifest]
    #[arg(long, value_parser = values::dns_label, requires = "plugin")]
    name: Option<String>,
    /// The host's namespace
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = values::dns_label)]
    namespace: String,
    /// The plugin's configuration, in YAML or JSON
    #[arg(long, value_name = "FILE", requires = "plugin")]
    config: Option<PathBuf>,
    #[arg(short, long, default_value = "yaml", value_name = "FORMAT", help = "The form of the objects")]
    output: Format,
    #[command(flatten)]
    registry: registry::Args,
    /// A cosign public key that must have signed every version
    #[arg(long, value_name = "FILE", help_heading = "Registry")]
    key: Option<PathBuf>,
    /// The Secret in the host's or the tenant's namespace with the registry's credentials
    #[arg(long, value_name = "NAME", help_heading = "Registry")]
    pull_secret: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let plugin = args.plugin.as_deref().map(|plugin| args.fetch(plugin)).transpose()?;
    if args.argocd {
        return terminal::print(&args.output.value(&argocd::health_checks(plugin.as_ref().map(|it| &it.manifest))));
    }
    let mut objects = Vec::new();
    if args.host {
        objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": args.namespace}}));
        objects.extend(api::crds().iter().map(|crd| crds::stamped(api::GROUP, crd)));
        objects.extend(rbac::for_host(&args.namespace));
        objects.extend(tenant::roles(&args.namespace));
    }
    if let Some(plugin) = plugin {
        objects.extend(args.objects(plugin)?);
    }
    terminal::print(&args.output.objects(&objects))
}

struct Fetched {
    manifest: Manifest,
    component: Vec<u8>,
    /// Absent for a file.
    source: Option<Source>,
}

impl Args {
    fn fetch(&self, plugin: &Path) -> Result<Fetched> {
        let (component, source) = match registry::reference(plugin)? {
            Some(reference) => {
                let public_key = self.key.as_deref().map(registry::read_pem).transpose()?;
                let key: Option<PublicKey> = public_key.as_deref().map(str::parse).transpose()?;
                let source = Source {
                    oci: Some(reference.to_string()),
                    pull_secret: self.pull_secret.clone().map(|name| SecretName { namespace: None, name }),
                    ca_bundle: self.registry.access()?.ca_bundle,
                    plain_http: self.registry.plain_http,
                    public_key,
                    ..Source::default()
                };
                (self.registry.pull(&reference, key.as_ref())?.component, Some(source))
            }
            None => {
                ensure!(
                    self.key.is_none() && self.pull_secret.is_none(),
                    "--key and --pull-secret go with an oci:// reference"
                );
                (load::component(plugin)?, None)
            }
        };
        Ok(Fetched { manifest: load::compile(plugin, &component)?.manifest().clone(), component, source })
    }

    fn objects(&self, Fetched { manifest, component, source }: Fetched) -> Result<Vec<Value>> {
        let name = self.name.as_ref().unwrap_or(&manifest.name);
        let config = self.config.as_deref().map(|file| input::read_config(file, &manifest)).transpose()?;
        let checked = manifest.check_config(config.as_ref().unwrap_or(&json!({})));
        checked.with_context(|| format!("{} needs --config", manifest.name))?;

        if self.tenant.is_some() && !(self.no_crds && self.no_rbac) {
            tenant::check_crds(&manifest)?;
            terminal::note("warning: the tenant's code chooses these roles and CRDs: read them before you apply them");
        }
        let mut objects: Vec<Value> =
            manifest.crds.iter().filter(|_| !self.no_crds).map(|crd| crds::stamped(name, crd)).collect();
        if !self.no_rbac {
            objects.extend(match &self.tenant {
                Some(tenant) => tenant::for_plugin(name, tenant, &manifest),
                None => rbac::for_plugin(name, &self.namespace, &manifest, &self.bind),
            });
            rbac::warnings(&manifest, self.tenant.is_some())
                .iter()
                .for_each(|warning| terminal::note(&format!("warning: {warning}")));
        }
        let source = match source {
            Some(source) => source,
            None => {
                let packed = packing::pack(&component)
                    .context("it is too large for a ConfigMap: publish it with `pintle push`")?;
                let place = ConfigMapKey {
                    namespace: self.tenant.is_none().then(|| self.namespace.clone()),
                    name: format!("pintle.source.{name}"),
                    key: None,
                };
                let metadata =
                    json!({"name": place.name, "namespace": self.tenant.as_ref().unwrap_or(&self.namespace)});
                objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {packing::KEY: packed}}));
                Source { config_map: Some(place), ..Source::default() }
            }
        };
        // A reconciler reports an invalid parent anyway, so its absence need not hold up an edit.
        let failure_policy = if manifest.is_policy() { FailurePolicy::Fail } else { FailurePolicy::Ignore };
        let policy = manifest.reviews().then(|| PolicySpec { failure_policy, ..PolicySpec::default() });
        let mut spec = Spec { source, config, policy, ..Spec::default() };
        let mut metadata = json!({"name": name});
        match &self.tenant {
            Some(tenant) => metadata["namespace"] = tenant.as_str().into(),
            None => {
                let account = Account { namespace: Some(self.namespace.clone()), name: rbac::account(name) };
                spec.service_account = (!manifest.parents.is_empty()).then_some(account);
                spec.grants = Grants::asked_by(&manifest);
            }
        }
        let (resource, _) = api::locate(&api::id(self.tenant.as_deref().unwrap_or_default(), name));
        objects.push(
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}),
        );
        Ok(objects)
    }
}
