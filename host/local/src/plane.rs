//! Starts and stops etcd, the API server, the controller manager and the kubelet.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::Client;
use serde_json::json;
use tokio::sync::Mutex;

use crate::credentials::{ADMIN_GROUP, Authority, connect};
use crate::kubelet::{Kubelet, api, create};
use crate::server::Server;
use crate::{Error, Result, Tether, find_program};

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";
const ADMIN: &str = "admin";
const AUDIT_LOG: &str = "audit.log";
/// A socket in the private folder, since any local user could reach a port. etcd wants `host:port`.
const ETCD_SOCKET: &str = "etcd:0";
const ETCD_PEER_SOCKET: &str = "etcd-peer:0";
const PORT_ATTEMPTS: u32 = 5;

/// Told each step of the start, such as "Starting etcd".
pub type Progress = Box<dyn Fn(&str) + Send + Sync>;

pub struct Options {
    /// Without the controller manager nothing makes Pods, binds claims or collects garbage.
    pub controller_manager: bool,
    /// See [`ControlPlane::audit_log`].
    pub audit: bool,
    /// The socket of an HTTP `CONNECT` proxy, through which the API server calls Pods and Services.
    pub pod_network: Option<PathBuf>,
    pub progress: Progress,
}

impl Default for Options {
    fn default() -> Self {
        Self { controller_manager: true, audit: false, pod_network: None, progress: Box::new(|_| ()) }
    }
}

/// A running control plane. It does not depend on the runtime or the thread that started it, and
/// leaves no process or file behind, however its owner ends.
pub struct ControlPlane {
    // Fields drop in order: clients before their servers, the folder last.
    _kubelet: Kubelet,
    controller_manager: Mutex<Option<Server>>,
    storage_and_api: Mutex<[Server; 2]>,
    url: String,
    kubeconfig: PathBuf,
    authority: Authority,
    tether: Tether,
}

impl ControlPlane {
    pub async fn start(options: Options) -> Result<Self> {
        let (etcd_path, api_server_path) = (find_program(ETCD)?, find_program(API_SERVER)?);
        if options.controller_manager {
            find_program(CONTROLLER_MANAGER)?;
        }
        let tether = Tether::new("pintle-local-")?;
        let authority = Authority::new(&tether)?;

        (options.progress)("Starting etcd");
        let etcd = start_etcd(&tether, &etcd_path).await?;

        (options.progress)("Starting kube-apiserver");
        let mut attempt = 1;
        let (api_server, url, kubeconfig) = loop {
            let port = free_port()?;
            let url = format!("https://127.0.0.1:{port}");
            let kubeconfig = authority.kubeconfig(&tether, &url, ADMIN, Some(ADMIN_GROUP))?;
            match start_api_server(&tether, &api_server_path, port, &kubeconfig, &options).await {
                Err(error) if error.is_port_race() && attempt < PORT_ATTEMPTS => attempt += 1,
                started => break (started?, url, kubeconfig),
            }
        };

        (options.progress)("Starting the simulated kubelet");
        let plane = Self {
            _kubelet: Kubelet::start(&kubeconfig).await?,
            controller_manager: Mutex::new(None),
            storage_and_api: Mutex::new([api_server, etcd]),
            url,
            kubeconfig,
            authority,
            tether,
        };
        if options.controller_manager {
            (options.progress)("Starting kube-controller-manager");
            plane.restart_controller_manager().await?;
        }
        Ok(plane)
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes a kubeconfig for another user. Outside [`ADMIN_GROUP`], it may do what RBAC grants it.
    pub fn kubeconfig_for(&self, user: &str, group: Option<&str>) -> Result<PathBuf> {
        self.authority.kubeconfig(&self.tether, &self.url, user, group)
    }

    /// Where requests are logged if [`Options::audit`] is set, but for the administrator's and the
    /// control plane's own. Each gets a line of JSON before it is served, and another afterwards.
    pub fn audit_log(&self) -> PathBuf {
        self.tether.folder().join(AUDIT_LOG)
    }

    /// Kills the controller manager if it runs, starts it, and waits until it collects garbage.
    pub async fn restart_controller_manager(&self) -> Result<()> {
        let mut running = self.controller_manager.lock().await;
        *running = None;
        *running = Some(start_controller_manager(&self.tether, &self.kubeconfig).await?);
        Ok(())
    }

    /// Kills the API server, starts it on the same port, and waits until it serves.
    pub async fn restart_api_server(&self) -> Result<()> {
        let (client, [api_server, _]) = (connect(&self.kubeconfig).await?, &mut *self.storage_and_api.lock().await);
        api_server.restart(&self.tether)?;
        api_server.wait_until(|| is_serving(&client)).await
    }

    /// Kills etcd, starts it on the same data, and waits until the API server has found it again.
    pub async fn restart_etcd(&self) -> Result<()> {
        let (client, [_, etcd]) = (connect(&self.kubeconfig).await?, &mut *self.storage_and_api.lock().await);
        for socket in [ETCD_SOCKET, ETCD_PEER_SOCKET] {
            std::fs::remove_file(self.tether.folder().join(socket)).map_err(Error::io("remove a socket of etcd"))?;
        }
        etcd.restart(&self.tether)?;
        etcd.wait_until(|| is_serving(&client)).await
    }

    /// Fails, with the end of its log, if a server has stopped.
    pub async fn check(&self) -> Result<()> {
        self.storage_and_api.lock().await.iter_mut().try_for_each(Server::check)?;
        self.controller_manager.lock().await.iter_mut().try_for_each(Server::check)
    }

    /// Does what dropping does, without blocking the runtime.
    pub async fn stop(self) {
        if let Err(error) = tokio::task::spawn_blocking(|| drop(self)).await {
            tracing::warn!(%error, "cannot stop the local control plane");
        }
    }
}

fn free_port() -> Result<u16> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    Ok(address.map_err(Error::io("find a free port on 127.0.0.1"))?.port())
}

async fn start_etcd(tether: &Tether, path: &Path) -> Result<Server> {
    let arguments = [
        "--data-dir=etcd",
        &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--listen-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        "--unsafe-no-fsync",
    ];
    let mut etcd = Server::spawn(tether, ETCD, path, &arguments)?;
    etcd.wait_until(|| async { tether.folder().join(ETCD_SOCKET).exists() }).await?;
    Ok(etcd)
}

async fn start_api_server(
    tether: &Tether,
    path: &Path,
    port: u16,
    kubeconfig: &Path,
    options: &Options,
) -> Result<Server> {
    let (port, etcd) = (format!("--secure-port={port}"), format!("--etcd-servers=unix://{ETCD_SOCKET}"));
    let audit_log = format!("--audit-log-path={AUDIT_LOG}");
    let mut arguments = vec![
        port.as_str(),
        etcd.as_str(),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=tokens.pub",
        "--service-account-signing-key-file=tokens.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
        // No controller would lift a new Node's taint.
        "--disable-admission-plugins=TaintNodesByCondition",
    ];
    if !options.controller_manager {
        // Nor would one make the service account that every Pod needs.
        arguments.push("--disable-admission-plugins=ServiceAccount");
    }
    if options.audit {
        let rules = json!([{"level": "None", "users": [ADMIN, "system:apiserver"]}, {"level": "Metadata"}]);
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules});
        tether.write("audit-policy.json", policy.to_string())?;
        // The size, in megabytes, keeps the log from being rotated under its reader.
        arguments.extend([&audit_log, "--audit-policy-file=audit-policy.json", "--audit-log-maxsize=100000"]);
    }
    if let Some(socket) = &options.pod_network {
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket.to_str()}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        tether.write("egress.json", egress.to_string())?;
        arguments.push("--egress-selector-config-file=egress.json");
    }
    let mut server = Server::spawn(tether, API_SERVER, path, &arguments)?;
    let client = connect(kubeconfig).await?;
    server.wait_until(|| is_serving(&client)).await?;
    Ok(server)
}

async fn is_serving(client: &Client) -> bool {
    for path in ["/readyz", "/api/v1/namespaces/default"] {
        let Ok(request) = http::Request::get(path).body(kube::client::Body::empty()) else { return false };
        if !client.send(request).await.is_ok_and(|response| response.status().is_success()) {
            return false;
        }
    }
    true
}

async fn start_controller_manager(tether: &Tether, kubeconfig: &Path) -> Result<Server> {
    let client = connect(kubeconfig).await?;
    let (config_maps, accounts) = (api::<ConfigMap>(&client, "default"), api::<ServiceAccount>(&client, "default"));
    // The garbage collector is the last controller to start, and shows it by deleting this orphan.
    let orphan = "pintle-local-probe";
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "pintle-local-absent", "uid": "absent"});
    create(&config_maps, json!({"metadata": {"name": orphan, "ownerReferences": [owner]}})).await?;

    let arguments = [
        &format!("--kubeconfig={}", kubeconfig.display()),
        "--service-account-private-key-file=tokens.key",
        "--root-ca-file=ca.crt",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
        // Without nodelifecycle the Node stays Ready with no heartbeat. The rest have nothing to do here.
        "--controllers=*,-nodelifecycle,-nodeipam,-ttl,-attachdetach,-persistentvolume-expander,\
         -csrsigning,-csrapproving,-csrcleaner,-endpointslicemirroring",
    ];
    let mut server = Server::spawn(tether, CONTROLLER_MANAGER, &find_program(CONTROLLER_MANAGER)?, &arguments)?;
    server.wait_until(|| async { matches!(config_maps.get_opt(orphan).await, Ok(None)) }).await?;
    server.wait_until(|| async { accounts.get("default").await.is_ok() }).await?;
    Ok(server)
}
