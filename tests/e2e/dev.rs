//! `pintle dev` brings its own control plane, and takes it away again.

use std::process::Command;

use pintle_local::Tether;
use pintle_tests::*;

use crate::fixtures::site;

/// The id, parent's id and command line of each process that has not ended.
fn processes() -> Vec<(u32, u32, String)> {
    let table = Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,stat=,args="]).output().unwrap();
    let parse = |line: &str| {
        let mut columns = line.split_whitespace();
        let (id, parent, state) = (columns.next()?.parse().ok()?, columns.next()?.parse().ok()?, columns.next()?);
        (!state.starts_with('Z')).then(|| (id, parent, line.to_owned()))
    };
    String::from_utf8_lossy(&table.stdout).lines().filter_map(parse).collect()
}

struct Session {
    dev: Process,
    kubeconfig: String,
    children: Vec<u32>,
    temporary: Tether,
}

impl Session {
    async fn start() -> Self {
        let temporary = Tether::new("pintle-dev-").unwrap();
        let dev = pintle(&["dev", &plugin_path("site")]).env("TMPDIR", temporary.folder()).spawn();
        let line = dev.says(&[".kubeconfig"]).await;
        let kubeconfig = line.split([' ', '=', '"', '\'']).find(|word| word.ends_with(".kubeconfig")).unwrap().into();
        dev.says(&["serving"]).await;
        let children: Vec<_> = processes().into_iter().filter(|(_, parent, _)| *parent == dev.id()).collect();
        assert_contains(format!("{children:?}"), &["etcd", "kube-apiserver", "kube-controller-manager"]);
        Self { dev, kubeconfig, children: children.iter().map(|(id, ..)| *id).collect(), temporary }
    }

    fn check_nothing_is_left(&self) -> Result<(), String> {
        let alive: Vec<_> = processes().into_iter().filter(|(id, ..)| self.children.contains(id)).collect();
        let files: Vec<_> = std::fs::read_dir(self.temporary.folder()).unwrap().collect();
        ensure(alive.is_empty() && files.is_empty(), format!("{alive:#?} {files:#?}"))
    }
}

#[tokio::test]
async fn dev_serves_the_kubeconfig_it_prints_and_leaves_nothing_after_ctrl_c() {
    let session = Session::start().await;
    let kubectl = |arguments: &[&str]| kubectl(arguments).env("KUBECONFIG", &session.kubeconfig);
    kubectl(&["apply", "--filename=-"]).input(site("web")).succeeds().await;
    kubectl(&["wait", "site/web", "--for=condition=Ready", "--timeout=55s"]).succeeds().await;

    session.dev.press_ctrl_c();
    assert!(session.dev.exit().await.success());
    session.check_nothing_is_left().unwrap();
}

#[tokio::test]
async fn dev_leaves_nothing_when_it_is_killed() {
    let session = Session::start().await;
    session.dev.kill().await;
    eventually("the control plane to go", async || session.check_nothing_is_left()).await;
}

#[tokio::test]
async fn dev_without_a_plugin_keeps_its_control_plane() {
    let dev = pintle(&["dev"]).spawn();
    let line = dev.says(&["export KUBECONFIG="]).await;
    dev.says(&["listening"]).await;
    stays("pintle dev to run", async || ensure(dev.is_running(), "that it has ended")).await;
    let kubeconfig = line.split_once('=').unwrap().1;
    assert_contains(kubectl(&["get", "namespaces"]).env("KUBECONFIG", kubeconfig).succeeds().await, &["default"]);
    assert!(!dev.log().contains("ERROR"));
    dev.stop().await;
}
