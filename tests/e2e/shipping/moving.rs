//! Taking over a release that the real `helm` has made, and handing it back.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{FINALIZERS, OWNERS, Vary};
use crate::fixtures::{PAGE, ready_site, site};

const THEIRS: &str = "sites.example.com/cleanup";

fn helm(cluster: &Cluster, files: &Tether, words: &[&str]) -> Run {
    let chart = repository().join("tests/e2e/shipping/chart");
    let arguments = [words, &[chart.to_str().unwrap(), "--namespace", cluster.namespace()]].concat();
    tool("helm", &arguments).env("KUBECONFIG", cluster.kubeconfig()).env("HOME", files.folder())
}

async fn traces(cluster: &Cluster, name: &str) -> usize {
    let mut count = 0;
    for kind in ["ConfigMap", "Service", "Deployment"] {
        let object = cluster.object(kind, name).get().await;
        let text = object["metadata"].to_string().replace("apps.pintle.dev/site", "");
        count += usize::from(text.contains("pintle") || object.pointer(OWNERS).is_some());
    }
    count
}

#[tokio::test]
async fn a_helm_release_is_taken_over_one_parent_at_a_time_and_handed_back_with_no_pod_restarted() {
    let (cluster, files) = (Cluster::dedicated().await, Tether::new("pintle-helm-").unwrap());
    cluster.install_crds("site").await;
    let mut pods = Vec::new();
    for name in ["first", "second", "doomed"] {
        helm(&cluster, &files, &["install", name]).succeeds().await;
        cluster.object("Deployment", name).rolled_out().await;
        pods.push(cluster.object("Deployment", name).pod_uids().await);
        cluster.apply(site(name).with(FINALIZERS, json!([THEIRS]))).await;
    }
    let [first, second, doomed] = ["first", "second", "doomed"].map(|name| cluster.object("Site", name));
    first.label("moved", "yes").await;
    doomed.delete().await;

    let host = cluster.bare_host().start().await;
    let spec = spec(publish(&cluster, "site", &plugin("site")).await)
        .with("/parentSelector", json!({"matchLabels": {"moved": "yes"}}));
    let resource =
        declare(&cluster, "site", spec.with("/rollout", json!({"approval": "Manual", "maxRestarts": 0}))).await;
    resource.condition_because("Reconciling", "True", "AwaitingApproval").await;
    assert_contains(resource.field("/status/rollout/preview/samples").await, &["exists without this parent's marks"]);
    let children = json!({"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}});
    resource.patch(json!({"spec": {"takeOver": {"children": children, "finalizers": [THEIRS]}}})).await;
    resource.condition_because("Reconciling", "True", "AwaitingApproval").await;
    let preview = resource.field("/status/rollout/preview").await;
    let counts =
        ["parents", "failures", "creates", "changes", "restarts"].map(|count| preview[count].as_u64().unwrap());
    assert_eq!(counts, [1, 0, 0, 4, 0], "{preview:#}");
    assert_eq!(
        work(host.whole_audit())
            .into_iter()
            .filter(|write| !write.contains("customresourcedefinitions"))
            .collect::<Vec<_>>(),
        [""; 0]
    );

    cluster.pintle(&["rollout", "promote", "site"]).succeeds().await;
    first.ready().await;
    assert_eq!((traces(&cluster, "first").await, first.field(FINALIZERS).await), (3, Value::Null));
    assert_eq!((traces(&cluster, "second").await, second.field(FINALIZERS).await), (0, json!([THEIRS])));
    resource.patch(json!({"spec": {"parentSelector": null}})).await;
    second.ready().await;
    doomed.gone().await;

    assert_contains(
        cluster.pintle(&["release", "site"]).succeeds().await,
        &["children released: 6", "parents released: 2"],
    );
    resource.condition_because("Serving", "False", "Released").await;
    resource.delete().await;
    resource.gone().await;
    first.delete().await;
    helm(&cluster, &files, &["upgrade", "--set", "content=Back", "first"]).succeeds().await;
    assert_eq!(cluster.object("ConfigMap", "first").field(PAGE).await, "Back");
    for (name, pods) in ["first", "second"].into_iter().zip(pods) {
        assert_eq!((traces(&cluster, name).await, cluster.object("Deployment", name).pod_uids().await), (0, pods));
    }
}

#[tokio::test]
async fn a_plugin_that_was_served_from_a_file_is_released_too() {
    let cluster = Cluster::shared().await;
    let release = |name| cluster.pintle(&["release", name, "-n", cluster.namespace()]);
    let host = cluster.host("site").start().await;
    ready_site(&cluster, "web").await;
    host.stop().await;
    let next_door = Cluster::shared().await;
    let _other_host = next_door.host("site").start().await;
    ready_site(&next_door, "web").await;
    let untouched = next_door.object("ConfigMap", "web").version().await;
    assert_contains(release("other").fails().await, &["no plugin other"]);
    assert_eq!(traces(&cluster, "web").await, 3);
    release("site").succeeds().await;
    assert_eq!(traces(&cluster, "web").await, 0);
    assert_eq!(next_door.object("ConfigMap", "web").version().await, untouched);
}
