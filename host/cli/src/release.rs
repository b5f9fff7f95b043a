//! `pintle release`: hands a plugin's objects over.

use anyhow::Result;
use pintle_cluster::Cluster;
use pintle_engine::DEFAULT_NAMESPACE;
use pintle_engine::handover::{Released, release};
use pintle_plan::plugin::split_tenant;

use crate::connection::{self, block_on};
use crate::{serving, terminal};

/// Stop a plugin, and hand its objects over, unmarked and running
#[derive(clap::Args)]
#[command(after_help = "\
It takes the plugin's marks, owner references, field ownership and finalizer off its children and
parents, with your own rights. A host that serves the plugin from a file must be stopped first.

Examples:
  pintle release registry && kubectl delete clusterplugin registry
  pintle release site -n team-a")]
pub struct Args {
    /// The name of the ClusterPlugin, or the one in a file's manifest; for a Plugin, NAMESPACE/NAME
    name: String,
    /// The host's namespace
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = serving::namespace)]
    namespace: String,
    #[command(flatten)]
    connection: connection::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let Released { children, parents, is_installed } = block_on(async {
        let cluster = Cluster::connect(args.connection.options()).await?;
        Ok(release(&cluster, &args.name, &args.namespace).await?)
    })?;
    terminal::print(&format!("children released: {children}\nparents released: {parents}\n"))?;
    if is_installed {
        let resource = match split_tenant(&args.name) {
            Some((namespace, name)) => format!("plugin {name} -n {namespace}"),
            None => format!("clusterplugin {}", args.name),
        };
        terminal::note(&format!("It serves nothing now. Remove it with: kubectl delete {resource}"));
    }
    Ok(())
}
