//! Finds the running hosts through their Leases, and asks them about a parent.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use pintle_cluster::Cluster;
use pintle_plan::object::text;
use pintle_plan::report::Report;
use pintle_plan::request::Refusal;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object, Resource};
use serde::de::DeserializeOwned;

use crate::Error;
use crate::host::{DEFAULT_NAMESPACE, Host};

/// On a Lease: the address at which its holder listens.
const ADDRESS: &str = "pintle.dev/address";
/// On a Lease: the holder's Pod, as `namespace/name`, or nothing.
const POD: &str = "pintle.dev/pod";

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 << 20;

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
    let pod = host.cluster.pod_namespace().zip(std::env::var("HOSTNAME").ok());
    let pod = pod.map(|(namespace, name)| format!("{namespace}/{name}")).unwrap_or_default();
    [(ADDRESS.into(), host.address.to_string()), (POD.into(), pod)].into()
}

/// The hosts that may be serving a parent in this namespace.
pub async fn find_hosts(cluster: &Cluster, namespace: &str) -> Result<BTreeSet<Endpoint>, Error> {
    let resource =
        Arc::new(Resource { api_version: "coordination.k8s.io/v1".into(), ..Resource::core("Lease", "leases", true) });
    let list = async |namespace: Option<&str>| {
        let selection = Selection {
            resource: resource.clone(),
            namespace: namespace.map(str::to_owned),
            labels: Selector::default(),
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
        cause: format!("{refusal}; give its address with --host"),
    };
    Ok(leases.map_err(no_leases)?.iter().filter_map(advertised).collect())
}

/// Whoever can write a Lease chooses what is in it, so it never leads to another machine directly.
fn advertised(lease: &Object) -> Option<Endpoint> {
    let address: SocketAddr = lease.annotation(ADDRESS)?.parse().ok()?;
    if text(&lease.value()["spec"]["holderIdentity"]).is_empty() {
        return None;
    }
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
    pub async fn ask(&self, cluster: &Cluster, parent: &Key) -> Result<Vec<Report>, Error> {
        self.query(cluster, &format!("/explain?parent={}", escape(&parent.encode()))).await
    }

    pub(crate) async fn query<T: DeserializeOwned>(&self, cluster: &Cluster, question: &str) -> Result<T, Error> {
        let (host, answer) = match self {
            Self::Direct(address) => {
                let answer = tokio::time::timeout(TIMEOUT, get(format!("http://{address}{question}"))).await;
                (format!("at {address}"), answer.unwrap_or_else(|_| Err("it does not answer".into())))
            }
            Self::Pod { namespace, name, port } => {
                let path =
                    format!("/api/v1/namespaces/{}/pods/{}:{port}/proxy{question}", escape(namespace), escape(name));
                let advice = |refusal| {
                    format!("{refusal}; in a Pod it must listen on the Pod's address, as with --listen 0.0.0.0:{port}")
                };
                (format!("in the Pod {namespace}/{name}"), cluster.get_path(&path).await.map_err(advice))
            }
        };
        let reports =
            answer.and_then(|body| serde_json::from_slice(&body).map_err(|_| "it is not a Pintle host".into()));
        reports.map_err(|cause| Error::Refused { what: format!("ask the host {host}"), cause })
    }
}

async fn get(url: String) -> Result<Bytes, String> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let url = url.parse().map_err(|error| format!("{error}"))?;
    let response = client
        .get(url)
        .await
        .map_err(|_| "nothing listens there; if it runs elsewhere, give its address with --host")?;
    let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
    body.map(|body| body.to_bytes()).map_err(|error| error.to_string())
}

pub(crate) fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        let _ = match byte {
            b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => write!(escaped, "{}", char::from(byte)),
            _ => write!(escaped, "%{byte:02X}"),
        };
        escaped
    })
}
