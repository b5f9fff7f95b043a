//! The `reloader` plugin: when a Deployment's Pods are replaced, and when they are not.

use pintle_tests::*;

async fn apply_example(cluster: &Cluster, flags: &[&str]) {
    let example = repository().join("plugins/reloader/examples/reloaded.yaml").display().to_string();
    cluster.kubectl(&[&["apply", "-f", &example], flags].concat()).succeeds().await;
}

/// Waits until the Deployment has finished just so many rollouts, its first included.
async fn has_rolled_out(deployment: &Object, times: usize) {
    deployment.has("/metadata/annotations/deployment.kubernetes.io~1revision", times.to_string()).await;
    deployment.rolled_out().await;
}

#[tokio::test]
async fn changed_data_replaces_the_pods_once_even_if_the_host_was_down() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("reloader").start().await;
    apply_example(&cluster, &[]).await;
    let deployment = cluster.object("Deployment", "reloaded");
    host.passes(&deployment, 1).await;
    has_rolled_out(&deployment, 1).await;

    cluster.object("ConfigMap", "reloaded").set("/data/LOG_LEVEL", "debug").await;
    has_rolled_out(&deployment, 2).await;
    assert_contains(&deployment.events_because("Restarted").await[0]["message"], &["ConfigMap/reloaded"]);

    host.stop().await;
    cluster.object("Secret", "reloaded").patch(json!({"stringData": {"token": "rotated"}})).await;
    host.restart().await;
    has_rolled_out(&deployment, 3).await;
    host.passes(&deployment, 1).await;
    assert_eq!(deployment.events_because("Restarted").await.len(), 2);
}

#[tokio::test]
async fn neither_a_new_apply_nor_a_host_restart_nor_a_deleted_source_replaces_the_pods() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("reloader").resync().start().await;
    apply_example(&cluster, &["--server-side"]).await;
    let (deployment, secret) = (cluster.object("Deployment", "reloaded"), cluster.object("Secret", "reloaded"));
    host.passes(&deployment, 1).await;
    secret.patch(json!({"stringData": {"extra": "added"}})).await;
    has_rolled_out(&deployment, 2).await;
    deployment.events_because("Restarted").await;
    let (template, audit) = (deployment.field("/spec/template").await, host.audit());

    // Without --force-conflicts, this fails if the plugin has taken one of the manifest's fields.
    apply_example(&cluster, &["--server-side"]).await;
    apply_example(&cluster, &[]).await;
    host.restart().await;
    secret.delete().await;
    host.resyncs(&deployment, 3).await;
    audit.assert_no_writes();
    assert_eq!(deployment.field("/spec/template").await, template);
}
