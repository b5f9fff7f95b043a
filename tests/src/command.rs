//! Runs `pintle` and `kubectl` to their end.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::files::{built, target};
use crate::wait::PATIENCE;
use crate::{Cluster, Process, User, items, plugin_path};

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command that has not run yet.
#[must_use]
pub struct Run {
    command: Command,
    input: Vec<u8>,
}

/// The real binary, with no cluster. `PINTLE_TEST_BINARY` names another build of it.
pub fn pintle(arguments: &[&str]) -> Run {
    pintle_under(&[], arguments)
}

/// Likewise, started by a command such as `nice`.
pub fn pintle_under(wrapper: &[&str], arguments: &[&str]) -> Run {
    let binary = std::env::var("PINTLE_TEST_BINARY").unwrap_or_else(|_| built("debug/pintle").display().to_string());
    let line = [wrapper, &[&binary], arguments].concat();
    Run::new(Path::new(line[0]), &line[1..]).env("PINTLE_CACHE_DIR", target("test-cache"))
}

/// The real kubectl, with no cluster.
pub fn kubectl(arguments: &[&str]) -> Run {
    let program = pintle_local::find_program("kubectl").unwrap_or_else(|error| panic!("{error}"));
    // An empty value turns the cache off. It goes by port, and planes reuse ports.
    Run::new(&program, &[&["--cache-dir="], arguments].concat())
}

/// Another real program, such as `helm`, with no cluster.
pub fn tool(program: &str, arguments: &[&str]) -> Run {
    Run::new(Path::new(program), arguments)
}

impl Cluster {
    /// The real binary, as the administrator. It takes the namespace only from `-n`.
    pub fn pintle(&self, arguments: &[&str]) -> Run {
        pintle(arguments).env("KUBECONFIG", self.kubeconfig())
    }

    /// The real kubectl, as the administrator, in the test's namespace.
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        kubectl(&[&["--namespace", self.namespace()], arguments].concat()).env("KUBECONFIG", self.kubeconfig())
    }

    /// Installs a plugin's CRDs without a host. This also compiles the plugin into the cache.
    pub async fn install_crds(&self, plugin: &str) {
        let inspected = pintle(&["inspect", &plugin_path(plugin), "-o=json"]).succeeds().await;
        let inspected: Value = inspected.parse().expect("`inspect` prints JSON");
        for crd in items(&inspected["manifest"]["crds"]) {
            self.apply(crd.clone()).await.condition("Established", "True").await;
        }
    }
}

impl User {
    pub fn pintle(&self, arguments: &[&str]) -> Run {
        pintle(arguments).env("KUBECONFIG", &self.kubeconfig)
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        kubectl(arguments).env("KUBECONFIG", &self.kubeconfig)
    }
}

impl Run {
    fn new(program: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        // Whatever cluster or proxy the developer uses must stay out of reach.
        command.args(arguments).env("KUBECONFIG", target("no-kubeconfig")).env("NO_COLOR", "1");
        for name in ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "RUST_LOG"] {
            command.env_remove(name);
        }
        Self { command, input: Vec::new() }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// What the program reads from standard input.
    pub fn input(mut self, text: impl ToString) -> Self {
        self.input = text.to_string().into_bytes();
        self
    }

    /// Leaves the program running, in a folder of its own and without input.
    pub fn spawn(self) -> Process {
        Process::spawn(self.command)
    }

    pub async fn output(self) -> Output {
        let line = format!("{:?} {:?}", self.command.get_program(), self.command.get_args().collect::<Vec<_>>());
        let mut command = tokio::process::Command::from(self.command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        let mut stdin = child.stdin.take().expect("standard input is piped");
        // A program may end without reading its input.
        let feed = async move { stdin.write_all(&self.input).await.ok() };
        let ended = tokio::time::timeout(PATIENCE, async { tokio::join!(feed, child.wait_with_output()).1 }).await;
        let output = ended.unwrap_or_else(|_| panic!("{line} did not end")).expect("its output is readable");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Returns standard output.
    pub async fn succeeds(self) -> String {
        let output = self.output().await;
        assert_eq!(output.code, Some(0), "the command failed:\n{}{}", output.stdout, output.stderr);
        output.stdout
    }

    /// Returns standard error. A panic or a signal is not the failure that is meant.
    pub async fn fails(self) -> String {
        let output = self.output().await;
        assert!(matches!(output.code, Some(1 | 2)), "expected a clean failure, but got {output:#?}");
        output.stderr
    }
}
