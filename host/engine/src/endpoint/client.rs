//! Finds the running hosts through their Leases, and asks them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_cluster::{Cluster, LEASES, holder};
use pintle_plan::Object;
use pintle_plan::report::Report;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use serde::de::DeserializeOwned;

use super::proof::{Challenge, fetch_all};
use crate::Error;
use crate::host::{DEFAULT_NAMESPACE, Host};
use crate::shards::LEASE_GROUP;

/// On a Lease: the address at which its holder listens.
const ADDRESS: &str = "pintle.dev/address";
/// On a Lease: the holder's Pod, as `namespace/name`, or nothing.
const POD: &str = "pintle.dev/pod";

const NO_HOST: &str = "it is not a Pintle host";
const TIMEOUT: Duration = Duration::from_secs(10);
/// The host compresses the component for it, which for Python's takes a busy one many seconds.
const RECORDING_TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_ANSWER: usize = 64 << 20;
/// An object may change between the proof of it and the check.
pub(super) const ATTEMPTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Endpoint {
    Direct(SocketAddr),
    /// Reached through the API server's proxy.
    Pod {
        namespace: String,
        name: String,
        port: u16,
    },
}

/// The annotations by which a host can be found.
pub(crate) fn advertisement(host: &Host) -> BTreeMap<String, String> {
    [(ADDRESS.into(), host.address.to_string()), (POD.into(), own_pod(host))].into()
}

pub(super) fn own_pod(host: &Host) -> String {
    let pod = host.cluster.pod_namespace().zip(std::env::var("HOSTNAME").ok());
    pod.map(|(namespace, name)| format!("{namespace}/{name}")).unwrap_or_default()
}

/// The hosts that may be serving a parent in this namespace.
pub async fn find_hosts(cluster: &Cluster, namespace: &str) -> Result<BTreeSet<Endpoint>, Error> {
    let list = async |namespace: Option<&str>| {
        let selection = Selection {
            resource: LEASES.clone(),
            namespace: namespace.map(str::to_owned),
            labels: Selector::has(LEASE_GROUP),
        };
        cluster.list(&selection).await
    };
    let leases = match list(None).await {
        Err(refusal) if refusal.code == 403 => match (list(Some(namespace)).await, list(Some(DEFAULT_NAMESPACE)).await)
        {
            (Err(_), Err(_)) => Err(refusal),
            (near, usual) => Ok([near.unwrap_or_default(), usual.unwrap_or_default()].concat()),
        },
        leases => leases,
    };
    let no_leases = |refusal: Refusal| Error::Refused {
        what: "list the Leases by which the host is found".into(),
        cause: format!("{refusal}; give its address with --address"),
    };
    Ok(leases.map_err(no_leases)?.iter().filter_map(advertised).collect())
}

/// Whoever can write a Lease chooses what is in it, so it never leads to another machine directly.
fn advertised(lease: &Object) -> Option<Endpoint> {
    let address: SocketAddr = lease.annotation(ADDRESS)?.parse().ok()?;
    holder(lease)?;
    match lease.annotation(POD).and_then(|pod| pod.split_once('/')) {
        Some((namespace, name)) => {
            Some(Endpoint::Pod { namespace: namespace.into(), name: name.into(), port: address.port() })
        }
        None if address.ip().is_unspecified() => {
            Some(Endpoint::Direct((IpAddr::from(Ipv4Addr::LOCALHOST), address.port()).into()))
        }
        None => address.ip().is_loopback().then_some(Endpoint::Direct(address)),
    }
}

impl Endpoint {
    /// One report for each of the host's plugins that serves the parent.
    pub async fn ask(&self, cluster: &Cluster, parent: &Object) -> Result<Vec<Report>, Error> {
        let (challenge, mut parent) = (self.challenge(cluster, None).await?, parent.clone());
        for _ in 0..ATTEMPTS {
            if let Some(reports) = self.query(cluster, &format!("/explain?{}", challenge.for_parent(&parent))).await? {
                return Ok(reports);
            }
            match fetch_all(cluster, &[parent.reference()]).await.unwrap_or_default().pop() {
                Some(changed) if changed != parent => parent = changed,
                _ => break,
            }
        }
        Ok(Vec::new())
    }

    /// A Pod that could pass on the challenge of another would get a proof that the other takes.
    pub(super) async fn challenge(&self, cluster: &Cluster, plugin: Option<&str>) -> Result<Challenge, Error> {
        let named = plugin.map(|plugin| format!("?plugin={}", escape(plugin))).unwrap_or_default();
        let is_its_own = |challenge: &Challenge| match self {
            Self::Direct(_) => true,
            Self::Pod { namespace, name, .. } => challenge.pod == format!("{namespace}/{name}"),
        };
        let challenge = self.query(cluster, &format!("/challenge{named}")).await?;
        challenge.filter(is_its_own).ok_or_else(|| self.failure(NO_HOST.into()))
    }

    /// `None` if the host does not take the proof.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        cluster: &Cluster,
        question: &str,
    ) -> Result<Option<T>, Error> {
        let limit = if question.starts_with("/record?") { RECORDING_TIMEOUT } else { TIMEOUT };
        let answer = match self {
            Self::Direct(address) => {
                let answer = tokio::time::timeout(limit, get(format!("http://{address}{question}"))).await;
                answer.unwrap_or_else(|_| Err("it does not answer".into()))
            }
            Self::Pod { namespace, name, port } => {
                let path =
                    format!("/api/v1/namespaces/{}/pods/{}:{port}/proxy{question}", escape(namespace), escape(name));
                match cluster.get_path(&path, limit).await {
                    Ok(body) => Ok(Some(body)),
                    // The API server's own refusal names the proxy.
                    Err(refusal) if refusal.code == 403 && !refusal.message.contains("pods/proxy") => Ok(None),
                    Err(refusal) if refusal.code == 403 => Err(refusal.message),
                    Err(refusal) => Err(format!(
                        "{refusal}; in a Pod it must listen on the Pod's address, as with --listen 0.0.0.0:{port}"
                    )),
                }
            }
        };
        let read = |body: Bytes| serde_json::from_slice(&body).map_err(|_| NO_HOST.to_owned());
        answer.and_then(|body| body.map(read).transpose()).map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: String) -> Error {
        let what = match self {
            Self::Direct(address) => format!("ask the host at {address}"),
            Self::Pod { namespace, name, .. } => format!("ask the host in the Pod {namespace}/{name}"),
        };
        Error::Refused { what, cause }
    }
}

async fn get(url: String) -> Result<Option<Bytes>, String> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let url = url.parse().map_err(|error| format!("{error}"))?;
    let response = client
        .get(url)
        .await
        .map_err(|_| "nothing listens there; if it runs elsewhere, give its address with --address")?;
    let status = response.status();
    let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
    let body = body.map_err(|error| error.to_string())?.to_bytes();
    Ok((status != StatusCode::FORBIDDEN).then_some(body))
}

pub(super) fn escape(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(text, ESCAPED).to_string()
}
