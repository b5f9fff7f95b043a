//! Runs a namespace's Pods as local processes, and has the simulated kubelet report how they really fared.
//!
//! Commands, environments and files are those in the cluster. Only mount paths move, into a temporary folder, and
//! the server's address, to a free port on loopback.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_tests::*;

use crate::contract::steps::text;

use super::installation::{Installation, Running};
use super::secret_text;

const LOOPBACK: &str = "127.0.0.1";

pub struct Node {
    cluster: Cluster,
    installation: Installation,
    port: String,
    /// What the latest Pod of each Job, and each server that has stopped, printed.
    logs: Mutex<BTreeMap<String, String>>,
}

/// A Pod's one container, with its volumes and environment in place.
struct Container {
    spec: Value,
    mounts: Vec<(String, PathBuf)>,
    env: Vec<(String, String)>,
}

impl Node {
    pub async fn new(cluster: &Cluster) -> Self {
        cluster.hang_pods().await;
        let port = TcpListener::bind((LOOPBACK, 0)).unwrap().local_addr().unwrap().port().to_string();
        Self { cluster: cluster.clone(), installation: Installation::find(), port, logs: Mutex::default() }
    }

    /// Runs Pods for as long as `story` lasts.
    pub async fn serve(&self, story: impl Future<Output = ()>) {
        let mut server = None;
        tokio::select! {
            () = story => {}
            () = async { loop { self.step(&mut server).await } } => {}
        }
        self.stop(server).await;
    }

    async fn step(&self, server: &mut Option<(Value, Container, Running)>) {
        let pods = self.cluster.list("Pod").await;
        self.stop(server.take_if(|(uid, ..)| pods.iter().all(|pod| pod["metadata"]["uid"] != *uid))).await;
        let is_new = |pod: &&Value| {
            pod["metadata"]["labels"][BEHAVIOUR_LABEL].is_null() && pod["metadata"]["deletionTimestamp"].is_null()
        };
        for pod in pods.iter().filter(is_new) {
            let container = self.prepare(pod).await;
            let line = [items(&container.spec["command"]), items(&container.spec["args"])].concat();
            let mut command = self.command(&container, &line);
            let succeeded = if let Some(job) = pod["metadata"]["labels"]["job-name"].as_str() {
                command.env("PGHOSTADDR", LOOPBACK);
                let outcome = self.installation.start(command).outcome().await;
                let (Ok(log) | Err(log)) = &outcome;
                eprintln!("--- Job/{job}:\n{log}");
                self.logs.lock().insert(job.to_owned(), log.clone());
                outcome.is_ok()
            } else {
                command.args(["-c", &format!("listen_addresses={LOOPBACK}")]);
                let mut running = self.installation.start(command);
                eventually("the server to pass its readiness probe", async || {
                    assert!(!running.has_ended(), "the server ended:\n{}", running.log());
                    self.exec(&container, &container.spec["readinessProbe"]).await
                })
                .await;
                *server = Some((pod["metadata"]["uid"].clone(), container, running));
                true
            };
            let behaviour = if succeeded { "run" } else { "fail" };
            self.cluster.object("Pod", text(&pod["metadata"]["name"])).label(BEHAVIOUR_LABEL, behaviour).await;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    async fn stop(&self, server: Option<(Value, Container, Running)>) {
        let Some((uid, container, running)) = server else { return };
        self.exec(&container, &container.spec["lifecycle"]["preStop"]).await.unwrap();
        let log = running.outcome().await.unwrap();
        self.logs.lock().insert(uid.to_string(), log);
    }

    async fn prepare(&self, pod: &Value) -> Container {
        let spec = pod["spec"]["containers"][0].clone();
        let (mut mounts, mut env) = (Vec::new(), Vec::new());
        for mount in items(&spec["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            mounts.push((text(&mount["mountPath"]).to_owned(), self.fill(volume).await));
        }
        for variable in items(&spec["env"]) {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let value = match variable["value"].as_str() {
                Some(value) => value.replace("$$", "$"),
                None => secret_text(&self.cluster, text(&source["name"]), text(&source["key"])).await,
            };
            env.push((text(&variable["name"]).to_owned(), value));
        }
        Container { spec, mounts, env }
    }

    async fn fill(&self, volume: &Value) -> PathBuf {
        if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() {
            return self.volume(claim).await;
        }
        let folder = self.installation.new_folder();
        if let Some(name) = volume["configMap"]["name"].as_str() {
            for (key, content) in self.cluster.object("ConfigMap", name).field("/data").await.as_object().unwrap() {
                self.installation.write(&folder.join(key), text(content));
            }
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            let chosen = items(&volume["secret"]["items"]);
            for key in self.cluster.object("Secret", name).field("/data").await.as_object().unwrap().keys() {
                if chosen.is_empty() || chosen.iter().any(|item| item["key"] == *key) {
                    self.installation.write(&folder.join(key), &secret_text(&self.cluster, name, key).await);
                }
            }
        }
        folder
    }

    /// The files of a claim. One that is deleted and made again starts empty.
    pub async fn volume(&self, claim: &str) -> PathBuf {
        self.installation.folder(&self.cluster.object("PersistentVolumeClaim", claim).uid().await)
    }

    fn command(&self, container: &Container, line: &[Value]) -> Command {
        let mut command = self.installation.command(text(&line[0]));
        command.args(line[1..].iter().map(|argument| container.moved(text(argument))));
        command.envs(container.env.iter().map(|(name, value)| (name, container.moved(value))));
        command.env("PGPORT", &self.port);
        command
    }

    /// Runs a probe or a hook.
    async fn exec(&self, container: &Container, handler: &Value) -> Result<String, String> {
        self.installation.start(self.command(container, items(&handler["exec"]["command"]))).outcome().await
    }

    /// Runs SQL as an application would, with nothing but a connection URL.
    pub async fn query(&self, url: &str, sql: &str) -> Result<String, String> {
        let mut psql = self.installation.command("psql");
        let url = format!("{url}&hostaddr={LOOPBACK}&port={}", self.port);
        psql.args(["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--command", sql, &url]);
        self.installation.start(psql).outcome().await.map(|rows| rows.trim().to_owned())
    }

    pub fn log(&self, job: &str) -> String {
        self.logs.lock()[job].clone()
    }

    pub fn all_logs(&self) -> String {
        self.logs.lock().values().cloned().collect()
    }
}

impl Container {
    fn moved(&self, value: &str) -> String {
        let inside =
            |(path, folder): &(String, PathBuf)| Some(format!("{}{}", folder.display(), value.strip_prefix(path)?));
        self.mounts.iter().find_map(inside).unwrap_or_else(|| value.to_owned())
    }
}
