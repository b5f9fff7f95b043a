//! `guardrails` in front of other plugins, at admission and on files.

use super::*;
use crate::contract::steps::{converge, echo, ready_echo, unready};
use crate::fixtures::site;

#[tokio::test]
async fn a_policy_gates_other_plugins_without_any_webhook() {
    let cluster = Cluster::dedicated().await;
    let mut host = cluster.bare_host().start().await;
    let policy = in_force(&cluster, "guardrails", json!({"config": {"registries": ["registry.example.com"]}})).await;
    assert_eq!(policy.field("/status/policy/webhook").await, false);
    in_force(&cluster, "site", json!({})).await;
    let web = cluster.apply(site("web")).await;
    web.condition_saying(
        "Stalled",
        "True",
        &["Deployment/web", "policy guardrails: the container", "has the image nginx:1"],
    )
    .await;
    cluster.object("ConfigMap", "web").exists().await;

    // After a restart, no child slips past while the policy loads.
    host.restart().await;
    host.passes(&web, 1).await;
    policy.ready().await;
    web.condition_saying("Stalled", "True", &["has the image nginx:1"]).await;
    assert_eq!(host.whole_audit().writes_to("deployments"), [""; 0]);

    policy.set("/spec/policy", json!({"mode": "Warn"})).await;
    web.ready().await;
    assert_contains(&web.events_because("PolicyWarning").await[0]["message"], &["Deployment/web: policy guardrails: "]);
    in_force(&cluster, "echo", json!({})).await;
    let (old, replacing) = (workload("Deployment", "old", 0), |object| writing("replace", object));
    let keeper = ready_echo(&cluster, "keeper", replacing(old.clone())).await;
    policy.set("/spec/policy", json!({"mode": "Enforce"})).await;
    policy
        .wait("the Deployment among its samples", |it| {
            it["status"]["policy"]["samples"].to_string().contains("Deployment/web")
        })
        .await;

    // A change is judged by what it makes of the whole object, and before anything is replaced.
    let allowed = deployment("app").with(IMAGE, "registry.example.com/app:1");
    let parent = ready_echo(&cluster, "app", json!({"objects": [allowed]})).await;
    let (live, privileged) = (cluster.object("Deployment", "app"), format!("{CONTAINER}/securityContext/privileged"));
    let (uid, container) = (live.uid().await, allowed.pointer(&format!("{CONTAINER}/name")).unwrap().clone());
    let patch = manifest("apps/v1", "Deployment", "app", json!({}))
        .with("/spec/template/spec/containers", json!([{"name": container}]));
    for child in [
        in_mode("replace", with_another_selector(allowed.clone()).with(&privileged, true)),
        in_mode("patch", patch.clone().with(&privileged, true)),
    ] {
        parent.set("/spec", json!({"children": [child]})).await;
        unready(&parent, "ChildInvalid", &["asks for privileged"]).await;
    }
    converge(&parent, json!({"children": [in_mode("patch", patch.with(&format!("{CONTAINER}/workingDir"), "/srv"))]}))
        .await;
    assert_eq!(live.uid().await, uid);

    // An update may keep an old fault, but what could not be created again is not deleted.
    keeper.set("/spec", replacing(with_another_selector(old))).await;
    unready(&keeper, "ChildInvalid", &["has the image"]).await;
    assert_eq!(cluster.object("Deployment", "old").field("/metadata/deletionTimestamp").await, Value::Null);

    let refused = echo(&cluster, "late", json!({"objects": [deployment("late")]})).await;
    refused.stalled().await;
    policy.delete().await;
    refused.ready().await;
}

#[tokio::test]
async fn its_default_labels_leave_another_plugins_child_marked_and_quiet() {
    let cluster = Cluster::dedicated().await;
    let host = cluster
        .host("site")
        .namespaced()
        .plugin("guardrails")
        .config("guardrails", json!({"defaultLabels": {"stage": "test"}}));
    let (host, user) = (host.admitting().resync().start().await, cluster.administrator());
    eventually("Pods to be labelled", async || {
        let (stored, _) = try_create(&user, &cluster, &pod("a")).await?;
        ensure(stored["metadata"]["labels"]["stage"] == "test", stored)
    })
    .await;
    let web = cluster.apply(site("web")).await;
    web.ready().await;
    let deployment = cluster.object("Deployment", "web");
    assert_contains(deployment.field("/metadata/labels").await, &[r#""stage":"test""#, "pintle.dev/owner"]);
    host.stays_quiet(&web).await;

    // What `kubectl debug --profile=sysadmin` sends. The oldest kubectl lacks that profile.
    let debugger = json!([{"name": "debugger", "image": "busybox", "securityContext": {"privileged": true}}]);
    let running = deployment.pods().await.remove(0);
    let name = running["metadata"]["name"].as_str().unwrap().to_owned();
    let path = format!("/api/v1/namespaces/{}/pods/{name}/ephemeralcontainers", cluster.namespace());
    let debugged = running.with("/spec/ephemeralContainers", debugger).with("/metadata/resourceVersion", "");
    assert_contains(cluster.request("PUT", &path, &debugged).await.unwrap_err().message, &["asks for privileged"]);
    // Its own namespace is no hiding place, whatever the name.
    comes_to_refuse(&user, &cluster, &crate::contract::manifests::pod("pintle-a").with("/spec/hostPID", true)).await;
}

#[tokio::test]
async fn render_runs_a_policy_on_files_with_an_exit_code() {
    let rules = repository().join("plugins/guardrails/rules.yaml");
    let render = |objects: String| {
        pintle(&["render", &plugin_path("guardrails"), "--config", rules.to_str().unwrap(), "-f-", "-o=json"])
            .input(objects)
            .output()
    };
    let good = deployment("good")
        .with("/metadata/labels/team", "a")
        .with(&format!("{CONTAINER}/resources/limits/memory"), "1Gi")
        .with(IMAGE, "nginx");

    let allowed = render(format!("{good}{}", note("a", "1"))).await;
    assert_eq!((allowed.code, allowed.stderr.as_str()), (Some(0), "objects 2, reviewed 1, refused 0\n"));
    let printed: Value = allowed.stdout.parse().unwrap();
    assert_eq!(printed["items"], json!([good.clone().with("/metadata/labels/stage", "test"), note("a", "1")]));

    let refused = render(format!("{good}\n{}", deployment("bad"))).await;
    assert_eq!(refused.code, Some(1));
    assert_contains(&refused.stderr, &["refused: ", ":2", "Deployment/bad: the label team is missing", "refused 1"]);
    assert!(refused.stdout.contains("good") && !refused.stdout.contains("bad"));
    assert_eq!(render("kind: [".into()).await.code, Some(2));
}
