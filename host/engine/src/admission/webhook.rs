//! The TLS endpoint that the API server calls.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::{Mutex, RwLock};
use pintle_plan::text::digest;
use rustls::ServerConfig;
use serde_json::{Value, json};
use subtle::ConstantTimeEq as _;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::review::{self, Stage};
use super::rotation::Rotation;
use crate::error::{Error, persist};
use crate::host::{self, Host};

/// Two objects of the largest size that the API server takes, and room to spare.
const LARGEST_REQUEST: usize = 8 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_HANDSHAKES: usize = 256;

#[derive(Clone, Debug)]
pub struct WebhookOptions {
    pub listen: SocketAddr,
    /// Without it, the API server calls the address that is listened on.
    pub address: Option<WebhookAddress>,
    /// A TLS Secret in the host's namespace, in place of certificates that the host makes.
    pub secret: Option<String>,
    /// How long a certificate that the host makes is valid.
    pub certificate_life: Duration,
}

/// Where the API server finds the host.
#[derive(Clone, Debug)]
pub enum WebhookAddress {
    /// In the host's namespace, on port 443.
    Service(String),
    Direct {
        host: String,
        port: u16,
    },
}

/// What the API server must be told.
#[derive(Clone, Default, PartialEq)]
pub struct Trust {
    /// PEM.
    pub authorities: String,
    /// The passes in the URLs derive from it. They keep anyone else on the network from asking a policy.
    pub token: String,
}

pub struct Webhook {
    pub(super) options: WebhookOptions,
    address: WebhookAddress,
    listener: Mutex<Option<TcpListener>>,
    own_user: OnceLock<String>,
    closing: CancellationToken,
    server: TaskTracker,
    pub(super) trust: watch::Sender<Trust>,
    pub(super) tls: RwLock<Option<Arc<ServerConfig>>>,
}

impl Webhook {
    pub(crate) async fn listen(options: &WebhookOptions) -> Result<Self, Error> {
        let (listener, local) = host::listen(options.listen, "--webhook-listen").await?;
        let address = match options.address.clone() {
            None if local.ip().is_unspecified() => {
                return Err(Error::Usage(format!(
                    "the API server cannot call {local}: add --webhook-service or --webhook-address"
                )));
            }
            given => given.unwrap_or(WebhookAddress::Direct { host: local.ip().to_string(), port: local.port() }),
        };
        tracing::info!(address = %local, "listening for admission");
        let (own_user, closing, server, trust, tls) = Default::default();
        Ok(Self {
            options: options.clone(),
            address,
            listener: Mutex::new(Some(listener)),
            own_user,
            closing,
            server,
            trust,
            tls,
        })
    }

    /// Returns once it has a certificate.
    pub(crate) async fn start(host: &Arc<Host>, tasks: &mut JoinSet<()>) -> Result<(), Error> {
        let Some((webhook, listener)) = host.webhook.as_ref().and_then(|it| Some((it, it.listener.lock().take()?)))
        else {
            return Ok(());
        };
        let user = persist("ask for its own user name", || host.cluster.user_name()).await?;
        webhook.own_user.get_or_init(|| user);
        tasks.spawn(Rotation::start(host, webhook).await?.run());
        let routes = Router::new().route("/{stage}/{pass}/{*id}", post(review::serve));
        let routes = routes.layer(DefaultBodyLimit::max(LARGEST_REQUEST)).with_state(host.clone());
        let listener = TlsListener { host: host.clone(), listener, handshakes: JoinSet::new() };
        let serving = axum::serve(listener, routes).with_graceful_shutdown(webhook.closing.clone().cancelled_owned());
        tasks.spawn(webhook.server.track_future(async move {
            if let Err(error) = serving.await {
                tracing::error!(%error, "admission has stopped");
            }
        }));
        Ok(())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.tls.read().is_some() && !self.closing.is_cancelled()
    }

    /// Takes no more connections, and answers the requests under way.
    pub(crate) async fn drain(&self) {
        self.closing.cancel();
        self.server.close();
        // A client that never finishes its request is not worth waiting for.
        let _ = tokio::time::timeout(Duration::from_secs(review::TIMEOUT_SECONDS), self.server.wait()).await;
    }

    /// It fires when the webhook configurations must change.
    pub(super) fn trust(&self) -> watch::Receiver<Trust> {
        self.trust.subscribe()
    }

    pub(super) fn own_user(&self) -> &str {
        self.own_user.get().map_or("", String::as_str)
    }

    /// What its certificate must be for.
    pub(super) fn server_name(&self, home: &str) -> String {
        match &self.address {
            WebhookAddress::Service(name) => format!("{name}.{home}.svc"),
            WebhookAddress::Direct { host, .. } => host.clone(),
        }
    }

    fn pass(&self, id: &str) -> String {
        digest(format!("{id}\n{}", self.trust.borrow().token), 32)
    }

    pub(super) fn is_pass(&self, id: &str, given: &str) -> bool {
        given.as_bytes().ct_eq(self.pass(id).as_bytes()).into()
    }

    pub(super) fn client_config(&self, home: &str, id: &str, stage: Stage) -> Value {
        let path = format!("/{}/{}/{id}", format!("{stage:?}").to_lowercase(), self.pass(id));
        let authorities = BASE64_STANDARD.encode(&self.trust.borrow().authorities);
        match &self.address {
            WebhookAddress::Service(name) => {
                json!({"caBundle": authorities, "service": {"namespace": home, "name": name, "port": 443, "path": path}})
            }
            WebhookAddress::Direct { host, port } => {
                let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
                json!({"caBundle": authorities, "url": format!("https://{host}:{port}{path}")})
            }
        }
    }
}

/// Shakes hands side by side, so that a silent client holds up no other.
struct TlsListener {
    host: Arc<Host>,
    listener: TcpListener,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.listener), if self.handshakes.len() < MOST_HANDSHAKES => {
                    let tls = self.host.webhook.as_ref().and_then(|webhook| webhook.tls.read().clone());
                    self.handshakes.spawn(async move {
                        stream.set_nodelay(true).ok()?;
                        let handshake = TlsAcceptor::from(tls?).accept(stream);
                        Some((tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()?.ok()?, peer))
                    });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.listener.local_addr()
    }
}
