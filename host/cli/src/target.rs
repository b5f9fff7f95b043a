//! The parent that a command is about, and the running hosts that serve it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pintle_cluster::Cluster;
use pintle_engine::api::{self, PLUGINS};
use pintle_engine::endpoint::{Endpoint, find_hosts};
use pintle_plan::marks::Mark;
use pintle_plan::report::Report;
use pintle_plan::request::Refusal;
use pintle_plan::{Key, Object, Resource};

use crate::connection;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The parent, named as for kubectl
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    parent: (String, String),
    #[command(flatten)]
    hosts: Hosts,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Hosts {
    /// The namespace [default: that of the kubeconfig's context]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Ask the host at this address, instead of finding it through its Lease
    #[arg(long, value_name = "ADDR")]
    address: Option<SocketAddr>,
    #[command(flatten)]
    connection: connection::Args,
}

pub struct Served {
    pub cluster: Cluster,
    pub parent: Object,
    /// One for each plugin that serves it, and never none.
    pub reports: Vec<(Endpoint, Report)>,
}

pub fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    pair.map(|(kind, name)| (kind.to_owned(), name.to_owned())).ok_or("write a kind and a name, as in site/hello")
}

pub async fn resource(cluster: &Cluster, kind: &str) -> Result<Arc<Resource>> {
    let resource = cluster.find_resource(kind).await?;
    resource.with_context(|| format!("the cluster has no kind {kind}: see `kubectl api-resources`"))
}

pub async fn fetch(
    cluster: &Cluster,
    (kind, name): &(String, String),
    namespace: &str,
) -> Result<(Arc<Resource>, Object)> {
    let resource = resource(cluster, kind).await?;
    let key = resource.key(namespace, name);
    let object = cluster.fetch(&resource, &key).await?;
    let object =
        object.with_context(|| format!("there is no {key}: check the name, and the namespace given with -n"))?;
    Ok((resource, object))
}

impl Hosts {
    /// Also returns the namespace that is meant.
    pub async fn connect(&self) -> Result<(Cluster, String)> {
        let cluster = Cluster::connect(self.connection.options()).await?;
        let namespace = self.namespace.as_deref().unwrap_or(cluster.default_namespace()).to_owned();
        Ok((cluster, namespace))
    }

    pub async fn find(&self, cluster: &Cluster, namespace: &str) -> Result<BTreeSet<Endpoint>> {
        Ok(match self.address {
            Some(address) => [Endpoint::Direct(address)].into(),
            None => find_hosts(cluster, namespace).await?,
        })
    }
}

/// The id of the Plugin with this name in the namespace, if the user can see one. Otherwise `name` is the id.
pub async fn plugin_id(cluster: &Cluster, namespace: &str, name: &str) -> Result<String> {
    if name.contains('/') {
        return Ok(name.to_owned());
    }
    let tenants = fetch_if_allowed(cluster, &PLUGINS, &PLUGINS.key(namespace, name)).await?;
    Ok(tenants.map_or_else(|| name.to_owned(), |_| api::id(namespace, name)))
}

/// What is not ours to read is taken not to be there.
pub async fn fetch_if_allowed(
    cluster: &Cluster,
    resource: &Arc<Resource>,
    key: &Key,
) -> Result<Option<Object>, Refusal> {
    cluster.fetch(resource, key).await.or_else(|refusal| if refusal.code == 403 { Ok(None) } else { Err(refusal) })
}

impl Args {
    /// `command` is the one to suggest for the right object.
    pub async fn find(&self, command: &str) -> Result<Served> {
        let (cluster, namespace) = self.hosts.connect().await?;
        let (_, parent) = fetch(&cluster, &self.parent, &namespace).await?;
        let (key, hosts) = (parent.key(), self.hosts.find(&cluster, &namespace).await?);
        let answers = futures::future::join_all(hosts.iter().map(|host| host.ask(&cluster, &parent))).await;
        let (mut reports, mut failure) = (Vec::new(), None);
        for (host, answer) in hosts.iter().zip(answers) {
            match answer {
                Ok(answered) => reports.extend(answered.into_iter().map(|report| (host.clone(), report))),
                Err(error) => failure = Some(error),
            }
        }
        match (reports.is_empty(), Mark::on(&parent).filter(|mark| mark.child == key), failure) {
            (false, ..) => Ok(Served { cluster, parent, reports }),
            (_, Some(mark), _) => Err(anyhow!("{key} is a child, not a parent: {command} {}", mark.parent)),
            (_, _, Some(error)) => Err(anyhow!("no host that answers serves {key}; {error}")),
            _ => Err(anyhow!(
                "no running host serves {key}: start one with `pintle run`, or check its plugin's selectors. \
                 An object that a plugin only patches shows under the parent that patches it"
            )),
        }
    }
}
