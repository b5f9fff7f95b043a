//! `diff` and `record` for a plugin that is installed.

use super::*;
use crate::contract::manifests::{Vary, note, parent};

#[tokio::test]
async fn diff_and_record_go_by_the_name_configuration_selectors_and_grants_of_a_cluster_plugin() {
    let (cluster, _host) = serving().await;
    let terms = spec(publish(&cluster, "echo", &plugin("echo")).await)
        .with("/config/labels/team", "shop")
        .with("/parentSelector/matchLabels/served", "yes");
    let resource = declare(&cluster, "mirror", terms).await;
    resource.ready().await;
    let echo = |name: &str| parent("Echo", name, json!({"objects": [note(name, "1")]}));
    cluster.create(echo("ignored")).await;
    cluster.create(echo("served").with("/metadata/labels/served", "yes")).await.ready().await;

    let diff = || cluster.pintle(&["diff", &plugin_path("echo"), "--name", "mirror"]);
    assert_contains(diff().succeeds().await, &["mirror 0.1.0: no change to the children of 1 parent"]);
    let recording = eventually("a recording", async || {
        let output = cluster.pintle(&["record", "echo/served", "-n", cluster.namespace()]).output().await;
        ensure(output.code == Some(0), &output.stderr).map(|()| output.stdout)
    });
    assert_contains(pintle(&["replay", "-"]).input(recording.await).succeeds().await, &["team: shop"]);

    resource.patch(json!({"spec": {"grants": {"crossNamespace": null}}})).await;
    let output = diff().output().await;
    assert_eq!(output.code, Some(1), "{output:?}");
    assert_contains(output.stdout, &["! not admitted: the ClusterPlugin does not grant", "crossNamespace"]);
}
