//! Where the host finds its cluster and its credentials.

use pintle_local::Tether;
use pintle_tests::*;

use super::{one_child, ready_echo};

/// The arguments of a host for the test's namespace.
fn serving<'a>(cluster: &'a Cluster, plugin: &'a str) -> Vec<&'a str> {
    vec!["run", "--plugin", plugin, "--namespace", cluster.namespace(), "--log-format=json", "--call-timeout=20s"]
}

/// Runs a host until it has served a parent, and checks as whom it did.
async fn serves_as(cluster: &Cluster, host: Run, user: &User, parent: &str) {
    let (audit, host) = (cluster.audit(user), host.spawn());
    host.logged("serving", 1).await;
    ready_echo(cluster, parent, one_child(parent, "1")).await;
    assert_eq!(audit.writes_to("configmaps"), [format!("patch configmaps/{parent}")]);
    host.stop().await;
}

#[tokio::test]
async fn the_flag_goes_before_the_variable_and_the_variable_before_the_home_folder() {
    let cluster = Cluster::shared().await;
    let [at_home, in_variable, in_flag] = [(); 3].map(|()| cluster.administrator());
    let (home, plugin) = (Tether::new("pintle-home-").unwrap(), plugin_path("echo"));
    std::fs::create_dir(home.folder().join(".kube")).unwrap();
    std::fs::copy(&at_home.kubeconfig, home.folder().join(".kube/config")).unwrap();
    let host = |flags: &[&str]| pintle(&[&serving(&cluster, &plugin), flags].concat()).env("HOME", home.folder());
    let listed = std::env::join_paths([&home.folder().join("missing"), &in_variable.kubeconfig]).unwrap();

    serves_as(&cluster, host(&[]).env("KUBECONFIG", ""), &at_home, "home").await;
    serves_as(&cluster, host(&[]).env("KUBECONFIG", &listed), &in_variable, "variable").await;
    let flags = ["--kubeconfig", in_flag.kubeconfig.to_str().unwrap()];
    serves_as(&cluster, host(&flags).env("KUBECONFIG", &listed), &in_flag, "flag").await;
}

#[tokio::test]
async fn with_no_configuration_at_all_the_host_names_each_place_for_one() {
    let home = Tether::new("pintle-home-").unwrap();
    let host = pintle(&["run", "--plugin", &plugin_path("echo")]).env("HOME", home.folder()).env("KUBECONFIG", "");
    assert_contains(host.fails().await, &["--kubeconfig", "KUBECONFIG", "~/.kube/config"]);
}

/// It needs user namespaces: a Pod's files are at a fixed path, which the host gets on a mount of its own.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn in_a_pod_the_host_uses_its_service_account() {
    let cluster = Cluster::shared().await;
    let namespace = cluster.namespace();
    let account = User { name: format!("system:serviceaccount:{namespace}:default"), kubeconfig: "".into() };
    cluster.grant(&account, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])).await;
    let crds = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]);
    cluster.grant_everywhere(&account, crds).await;

    let (pod, plugin) = (Pod::new(&cluster, "pintle-0", "default").await, plugin_path("echo"));
    let host = pod.run(&serving(&cluster, &plugin), "");
    serves_as(&cluster, host, &account, "pod").await;
    let pod = cluster.object("Lease", "pintle-echo").field("/metadata/annotations/pintle.dev~1pod").await;
    assert_eq!(pod, format!("{namespace}/pintle-0"));
}

fn with_user(user: &User, files: &Tether, change: impl FnOnce(&mut Value)) -> User {
    let mut kubeconfig: Value = std::fs::read_to_string(&user.kubeconfig).unwrap().parse().unwrap();
    change(&mut kubeconfig["users"][0]["user"]);
    User { name: user.name.clone(), kubeconfig: files.write("kubeconfig", kubeconfig.to_string()).unwrap() }
}

#[tokio::test]
async fn the_groups_that_a_kubeconfig_impersonates_do_not_pass_to_a_tenant() {
    let (cluster, files) = (Cluster::dedicated().await, Tether::new("pintle-home-").unwrap());
    let disguised = with_user(&cluster.administrator(), &files, |user| {
        (user["as"], user["as-groups"]) = (json!("disguise"), json!(["system:masters"]));
    });
    let host = cluster.bare_host().user(&disguised).start().await;
    crate::tenants::offer(&cluster, "echo").await.condition_saying("Stalled", "True", &["pintle-tenant"]).await;
    assert!(host.whole_audit().all().iter().any(|request| request.acting_as == "disguise"));
}

#[tokio::test]
async fn a_credential_command_is_run_again_once_its_token_is_refused() {
    let (cluster, files) = (Cluster::shared().await, Tether::new("pintle-home-").unwrap());
    let issue = async |token: &str| {
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
        files.write("credential", credential.to_string()).unwrap()
    };
    let account = async |name: &str| {
        let account =
            cluster.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})).await;
        cluster
            .grant_everywhere(
                &cluster.service_account(name),
                json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
            )
            .await;
        (account, issue(&cluster.token(name).await).await)
    };
    let (first, file) = account("first").await;
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [file], "interactiveMode": "Never"});
    let user = with_user(&cluster.user(), &files, |user| *user = json!({"exec": exec}));
    let _host = cluster.host("echo").user(&user).start().await;
    account("second").await;
    let audit = cluster.audit(&cluster.service_account("second"));
    first.delete().await;
    eventually("a request with the second token", async || ensure(!audit.all().is_empty(), "none")).await;
    ready_echo(&cluster, "later", one_child("later", "1")).await;
}

#[tokio::test]
async fn a_proxy_that_exempts_the_cluster_is_not_used() {
    let (cluster, unused) = (Cluster::shared().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = format!("http://{}", unused.local_addr().unwrap());
    let _host = cluster.host("echo").env("HTTPS_PROXY", &proxy).env("NO_PROXY", "127.0.0.1").start().await;
    ready_echo(&cluster, "direct", one_child("direct", "1")).await;
}
