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
    const AS_IN_A_POD: &str = "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io && \
                               ln -s \"$HOME\" /var/run/secrets/kubernetes.io/serviceaccount && exec \"$0\" \"$@\"";
    let cluster = Cluster::shared().await;
    let namespace = cluster.namespace();
    let account = User { name: format!("system:serviceaccount:{namespace}:default"), kubeconfig: "".into() };
    cluster.grant(&account, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])).await;
    let crds = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]);
    cluster.grant_everywhere(&account, crds).await;

    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default/token");
    let issued = cluster.request("POST", &path, &json!({"spec": {}})).await.unwrap();
    let authority = cluster.object("ConfigMap", "kube-root-ca.crt").exists().await;
    let files = Tether::new("pintle-pod-").unwrap();
    files.write("token", issued["status"]["token"].as_str().unwrap()).unwrap();
    files.write("ca.crt", authority["data"]["ca.crt"].as_str().unwrap()).unwrap();
    files.write("namespace", namespace).unwrap();
    let kubeconfig: Value = std::fs::read_to_string(cluster.kubeconfig()).unwrap().parse().unwrap();
    let (_, port) = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit_once(':').unwrap();

    let (wrapper, plugin) = (["unshare", "--map-root-user", "--mount", "sh", "-c", AS_IN_A_POD], plugin_path("echo"));
    let host = pintle_under(&wrapper, &serving(&cluster, &plugin))
        .env("HOME", files.folder())
        .env("HOSTNAME", "pintle-0")
        .env("KUBECONFIG", "")
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", port);
    serves_as(&cluster, host, &account, "pod").await;
    let pod = cluster.object("Lease", "pintle-echo").field("/metadata/annotations/pintle.dev~1pod").await;
    assert_eq!(pod, format!("{namespace}/pintle-0"));
}
