//! Finds the configuration, and checks that the API server can be reached with it.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use pintle_plan::request::Write;
use pintle_plan::text::printable;
use tokio::sync::mpsc::UnboundedSender;

use crate::api::{Api, CREDENTIALS_FAILED, Request, UNREACHABLE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct Options {
    /// Without it: `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub request_timeout: Duration,
    /// How long one watch request lasts. A dead connection is noticed a little after that.
    pub watch_timeout: Duration,
    /// Gets each write that the server has taken.
    pub journal: Option<UnboundedSender<Write>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            context: None,
            request_timeout: Duration::from_secs(30),
            watch_timeout: Duration::from_secs(240),
            journal: None,
        }
    }
}

/// No message quotes the credentials in a kubeconfig.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "found no kubeconfig: pass --kubeconfig, set KUBECONFIG or create ~/.kube/config; \
         `pintle dev` starts a local cluster"
    )]
    NoKubeconfig,
    #[error("cannot read the kubeconfig {path}: {cause}; give --kubeconfig or KUBECONFIG the path of a readable file")]
    Unreadable { path: String, cause: String },
    #[error("the kubeconfig {path} is malformed: {cause}; check it with `kubectl config view`")]
    Malformed { path: String, cause: String },
    #[error("the kubeconfig {path} has no context \"{context}\": pass --context with one of [{known}]")]
    UnknownContext { path: String, context: String, known: String },
    #[error("the kubeconfig {path} has no current context: pass --context with one of [{known}]")]
    NoContext { path: String, known: String },
    #[error("cannot use the Pod's service account: {0}; mount its token, or pass --kubeconfig")]
    InCluster(String),
    #[error("cannot set up the client for {server}: {cause}")]
    Client { server: String, cause: String },
    #[error("cannot reach the API server at {server} ({cause}): check that it runs, and the kubeconfig's `server`")]
    Unreachable { server: String, cause: String },
    #[error(
        "cannot trust the certificate of {server} ({cause}): check the kubeconfig's `certificate-authority` \
         and `server`"
    )]
    BadCertificate { server: String, cause: String },
    #[error("the API server at {server} rejected the credentials: log in again, or renew the token or certificate")]
    Rejected { server: String },
}

pub struct Connection {
    pub api: Api,
    pub server: String,
    pub default_namespace: String,
    pub is_in_pod: bool,
    pub journal: Option<UnboundedSender<Write>>,
}

pub async fn connect(options: &Options) -> Result<Connection, ConnectError> {
    let files = kubeconfig_files(options);
    let mut config = if files.is_empty() { in_cluster(options)? } else { load(&files, options).await? };
    let (default_namespace, is_in_pod) = (config.default_namespace.trim().to_owned(), files.is_empty());
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    (config.read_timeout, config.write_timeout) = (None, None);

    let server = address(&config.cluster_url);
    let api = Api::new(config, options).map_err(|error| {
        let cause = match error {
            kube::Error::Auth(_) => CREDENTIALS_FAILED.to_owned(),
            kube::Error::ProxyProtocolDisabled { .. } | kube::Error::ProxyProtocolUnsupported { .. } => {
                "only HTTP proxies are supported; change the kubeconfig's `proxy-url`, or add the server to NO_PROXY"
                    .to_owned()
            }
            _ => "a certificate or key cannot be loaded; check those that the kubeconfig names".to_owned(),
        };
        ConnectError::Client { server: server.clone(), cause }
    })?;
    greet(&api, &server).await?;
    Ok(Connection { api, server, default_namespace, is_in_pod, journal: options.journal.clone() })
}

fn kubeconfig_files(options: &Options) -> Vec<PathBuf> {
    if let Some(path) = &options.kubeconfig {
        return vec![path.clone()];
    }
    let variable = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut listed: Vec<_> = env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
    // Like kubectl, pass over missing files, as long as one is left.
    if listed.iter().any(|path| path.exists()) {
        listed.retain(|path| path.exists());
    }
    if listed.is_empty() {
        listed.extend(env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists()));
    }
    listed
}

fn in_cluster(options: &Options) -> Result<Config, ConnectError> {
    if options.context.is_some() || env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return Err(ConnectError::NoKubeconfig);
    }
    Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()))
}

async fn load(files: &[PathBuf], options: &Options) -> Result<Config, ConnectError> {
    let mut merged = Kubeconfig::default();
    for file in files {
        let next = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
        merged = next.map_err(|error| explain(error, shown(file)))?;
    }
    let path = files.iter().map(|file| shown(file)).collect::<Vec<_>>().join(", ");
    let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
    let known = printable(&names.join(", "), 500);
    let Some(context) = options.context.clone().or(merged.current_context.clone()).filter(|name| !name.is_empty())
    else {
        return Err(ConnectError::NoContext { path, known });
    };
    if !names.contains(&context.as_str()) {
        return Err(ConnectError::UnknownContext { path, context: printable(&context, 100), known });
    }
    let choice = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(merged, &choice).await.map_err(|error| explain(error, path))
}

fn explain(error: KubeconfigError, path: String) -> ConnectError {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, _) => return ConnectError::Unreadable { path, cause: cause.to_string() },
        // The parser's message quotes the lines around the fault.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("line {} is not the YAML that belongs there", location.line()),
            None => "it is not the YAML of a kubeconfig".to_owned(),
        },
        other => printable(&other.to_string(), 300),
    };
    ConnectError::Malformed { path, cause }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 500)
}

/// The URL without any user name and password.
fn address(url: &http::Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}

/// Every authenticated user may read `/api`, and nobody else.
async fn greet(api: &Api, server: &str) -> Result<(), ConnectError> {
    let Err(refusal) = api.send_within(&Request::get("/api".to_owned()), GREETING_TIMEOUT).await else {
        return Ok(());
    };
    let (server, cause) = (server.to_owned(), printable(&refusal.message, 300));
    let handshake_says = |text: &str| refusal.reason == UNREACHABLE && cause.contains(text);
    match refusal.code {
        // It is there, and busy. Later requests back off by themselves.
        429 => Ok(()),
        401 if cause == CREDENTIALS_FAILED => Err(ConnectError::Client { server, cause }),
        401 | 403 => Err(ConnectError::Rejected { server }),
        _ if handshake_says("invalid peer certificate") => Err(ConnectError::BadCertificate { server, cause }),
        _ if handshake_says("received fatal alert") => Err(ConnectError::Rejected { server }),
        _ => Err(ConnectError::Unreachable { server, cause }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBECONFIG: &str = "current-context: a
contexts: [{name: a, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'https://cluster.invalid'}}]
users: [{name: u, user: {token: hunter2}}]
";

    async fn loaded(text: &str, context: Option<&str>) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let options = Options { context: context.map(str::to_owned), ..Options::default() };
        load(&[file.path().to_owned()], &options).await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_kubeconfig_from_windows_is_read() {
        let config = loaded(&format!("\u{feff}{}", KUBECONFIG.replace('\n', "\r\n")), None).await.unwrap();
        assert_eq!(address(&config.cluster_url), "https://cluster.invalid");
    }

    #[tokio::test]
    async fn a_malformed_kubeconfig_is_located_and_not_quoted() {
        let message = loaded(&KUBECONFIG.replace("{token: hunter2}", "hunter2"), None).await.unwrap_err();
        assert!(message.contains("is malformed: line 4") && !message.contains("hunter2"), "{message}");
    }

    #[tokio::test]
    async fn a_wrong_context_is_answered_with_the_right_ones() {
        let message = loaded(KUBECONFIG, Some("b")).await.unwrap_err();
        assert!(message.ends_with("has no context \"b\": pass --context with one of [a]"), "{message}");
        assert!(loaded("", None).await.unwrap_err().contains("has no current context"));
    }

    #[tokio::test]
    async fn a_missing_kubeconfig_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let options = Options { kubeconfig: Some(folder.path().join("absent")), ..Options::default() };
        let message = connect(&options).await.err().unwrap().to_string();
        assert!(message.starts_with("cannot read the kubeconfig") && message.contains("absent"), "{message}");
    }

    #[test]
    fn a_password_in_the_address_is_not_shown() {
        assert_eq!(address(&"https://me:hunter2@host:6443/k8s/".parse().unwrap()), "https://host:6443/k8s");
    }
}
