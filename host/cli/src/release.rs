//! `pintle release`: hands a plugin's objects over.

use anyhow::Result;
use pintle_cluster::Cluster;
use pintle_engine::DEFAULT_NAMESPACE;
use pintle_engine::api::{self, Status};
use pintle_engine::handover::{Released, release};
use pintle_plan::plugin::split_tenant;

use crate::connection::{self, block_on};
use crate::{target, terminal, values};

/// Stop a plugin, and hand its objects over, unmarked and running
#[derive(clap::Args)]
#[command(after_help = "\
It takes the plugin's marks, owner references, field ownership and finalizer off its children and \
parents, with your own rights. A host that serves the plugin from a file must be stopped first.

Examples:
  pintle release registry && kubectl delete clusterplugin registry
  pintle release site -n team-a")]
pub struct Args {
    /// The name of the ClusterPlugin or the Plugin, or the one in a file's manifest
    name: String,
    /// The namespace of a Plugin, or else that of the host [default: the one in the resource's status, or pintle-system]
    #[arg(short, long, value_parser = values::dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: connection::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let (id, Released { children, parents, is_installed }) = block_on(async {
        let cluster = Cluster::connect(args.connection.options()).await?;
        let (id, home) = locate(&cluster, args).await?;
        let released = release(&cluster, &id, &home).await?;
        Ok((id, released))
    })?;
    terminal::print(&format!("children released: {children}\nparents released: {parents}\n"))?;
    if is_installed {
        let resource = match split_tenant(&id) {
            Some((namespace, name)) => format!("plugin {name} -n {namespace}"),
            None => format!("clusterplugin {id}"),
        };
        terminal::note(&format!("It serves nothing now. Remove it with: kubectl delete {resource}"));
    }
    Ok(())
}

/// The plugin's id, and its host's namespace.
async fn locate(cluster: &Cluster, Args { name, namespace, .. }: &Args) -> Result<(String, String)> {
    let id = match namespace {
        Some(namespace) => match target::plugin_id(cluster, namespace, name).await? {
            id if id == *name => return Ok((id, namespace.clone())),
            tenants => tenants,
        },
        None => name.clone(),
    };
    let (kind, key) = api::locate(&id);
    let home = target::fetch_if_allowed(cluster, &kind, &key).await?.and_then(|it| Status::of(&it).host_namespace);
    Ok((id, home.unwrap_or_else(|| DEFAULT_NAMESPACE.into())))
}
