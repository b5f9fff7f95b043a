//! Runs the host as a Pod would: with a service account's files at their fixed path, on a read-only root.
//! It needs Linux with user namespaces.

use pintle_local::Tether;
use serde_json::{Value, json};

use crate::status::text;
use crate::{Cluster, Run, pintle_under};

const SET_UP: &str = r#"
    mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    ln -s "$HOME" /var/run/secrets/kubernetes.io/serviceaccount &&
    if [ -n "$VOLUME" ]; then mount -t tmpfs tmpfs "$(dirname "$VOLUME")" && mkdir "$VOLUME"; fi &&
    mount -o remount,bind,ro / && exec "$0" "$@"
"#;

pub struct Pod {
    name: String,
    port: String,
    files: Tether,
}

impl Cluster {
    /// A real token of a service account in this namespace.
    pub async fn token(&self, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", self.namespace());
        let issued = self.request("POST", &path, &json!({"spec": {}})).await.expect("a token is issued");
        text(&issued["status"]["token"]).to_owned()
    }
}

impl Pod {
    pub async fn new(cluster: &Cluster, name: &str, account: &str) -> Self {
        let files = Tether::new("pintle-pod-").expect("a temporary folder can be made");
        let (token, authority) =
            (cluster.token(account).await, cluster.object("ConfigMap", "kube-root-ca.crt").exists().await);
        for (file, content) in
            [("token", &*token), ("ca.crt", text(&authority["data"]["ca.crt"])), ("namespace", cluster.namespace())]
        {
            files.write(file, content).expect("the file can be written");
        }
        let kubeconfig = std::fs::read_to_string(cluster.kubeconfig()).expect("the kubeconfig is readable");
        let kubeconfig: Value = kubeconfig.parse().expect("the kubeconfig is JSON");
        let port =
            text(&kubeconfig["clusters"][0]["cluster"]["server"]).rsplit(':').next().unwrap_or_default().to_owned();
        Self { name: name.to_owned(), port, files }
    }

    /// `volume` is where it may write, or nothing.
    pub fn run(&self, arguments: &[&str], volume: &str) -> Run {
        pintle_under(&["unshare", "--map-root-user", "--mount", "sh", "-c", SET_UP], arguments)
            .env("VOLUME", volume)
            .env("PINTLE_CACHE_DIR", "")
            .env("XDG_CACHE_HOME", "")
            .env("HOME", self.files.folder())
            .env("HOSTNAME", &self.name)
            .env("KUBECONFIG", "")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", &self.port)
    }
}
