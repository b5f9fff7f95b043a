//! The way from the API server to Pods and Services, whose addresses exist nowhere.
//!
//! The API server asks for each connection with an HTTP `CONNECT`, as it would ask Konnectivity.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_local::Tether;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

const SOCKET: &str = "network.sock";

/// From an `ip:port` in the cluster to a port on loopback.
type Routes = Arc<Mutex<BTreeMap<String, u16>>>;

/// It runs on the test's runtime, so a test that uses it must not block.
pub struct PodNetwork {
    routes: Routes,
    _server: AbortOnDropHandle<()>,
    files: Tether,
}

impl PodNetwork {
    pub(crate) fn start() -> Self {
        let (files, routes) = (Tether::new("pintle-net-").expect("a temporary folder can be made"), Routes::default());
        let listener = UnixListener::bind(files.folder().join(SOCKET)).expect("a socket can be made");
        let shared = routes.clone();
        let server = tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(tunnel(caller, shared.clone()));
            }
        });
        Self { routes, _server: AbortOnDropHandle::new(server), files }
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.files.folder().join(SOCKET)
    }

    /// Leads an `ip:port` of the cluster to a port on loopback. Any other address is refused.
    pub fn route(&self, address: String, port: u16) {
        self.routes.lock().insert(address, port);
    }
}

async fn tunnel(caller: UnixStream, routes: Routes) -> io::Result<()> {
    let (mut caller, mut head) = (BufReader::new(caller), String::new());
    while !head.ends_with("\r\n\r\n") {
        if caller.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let port = head.split(' ').nth(1).and_then(|address| routes.lock().get(address).copied());
    let Some(port) = port else { return caller.write_all(b"HTTP/1.1 502 No route\r\n\r\n").await };
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut caller, &mut server).await.map(drop)
}
