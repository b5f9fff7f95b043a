//! `pintle diff` against a live cluster.

use super::*;
use crate::fixtures::{echo, ready_site};

async fn ready_echo(cluster: &Cluster, name: &str, spec: Value) -> Object {
    let parent = cluster.create(echo(name, spec)).await;
    parent.ready().await;
    parent
}

async fn versions(cluster: &Cluster) -> Vec<Value> {
    let mut versions = Vec::new();
    for kind in ["ConfigMap", "Service", "Echo", "Deployment"] {
        let stamp = |object: &Value| {
            let metadata = &object["metadata"];
            // A Deployment's controller goes on writing its status.
            json!([
                metadata["uid"],
                metadata["deletionTimestamp"],
                metadata[if kind == "Deployment" { "generation" } else { "resourceVersion" }]
            ])
        };
        versions.extend(cluster.list(kind).await.iter().map(stamp));
    }
    versions
}

#[tokio::test]
async fn it_shows_what_a_build_creates_changes_replaces_and_deletes_and_does_none_of_it() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    let children = |objects: Value, app: &str| json!({"objects": objects, "children": [{"object": deployment("fixed", app, "app:1", Some(0)), "write": "replace"}]});
    let now = children(
        json!([note("same", "1"), note("page", "1"), service, deployment("web", "web", "app:1", Some(1))]),
        "a",
    );
    let next = children(
        json!([note("same", "1"), note("page", "2"), note("new", "1"), deployment("web", "web", "app:2", Some(1))]),
        "b",
    );
    ready_echo(&cluster, "app", evolving(now, next)).await;
    ready_echo(&cluster, "calm", json!({"objects": [note("calm", "1")]})).await;
    host.stop().await;

    let (before, build) = (versions(&cluster).await, next_echo("live"));
    let diff = |arguments: &[&str]| cluster.pintle(&[&["diff", "-n", cluster.namespace()], arguments].concat());
    assert_contains(ending(0, diff(&[&plugin_path("echo")])).await, &["no change to the children of 2 parents"]);
    ending(0, diff(&[&build, "echo/calm"])).await;
    let said = ending(1, diff(&[&build])).await;
    let parts = [
        "+ ConfigMap/new is created\n+   data: {value: \"1\"}\n",
        "~ ConfigMap/page changes\n-   data.value: \"1\"\n+   data.value: \"2\"\n",
        "- Service/web is deleted\n",
        "! Deployment/fixed is deleted and created again",
        "~ Deployment/web changes, and its Pods restart\n-   spec.template.spec.containers[name=app].image: app:1\n",
        "1 to create, 2 to change, 1 to replace, 1 to delete, 2 with Pod restarts; 1 of 2 parents affected",
    ];
    assert_contains(&said, &parts);
    assert!(!said.contains("same") && !said.contains("calm") && !said.contains('\u{1b}'), "{said}");
    let coloured = ending(1, diff(&[&build]).env("NO_COLOR", "").env("CLICOLOR_FORCE", "1")).await;
    assert_contains(coloured, &["\u{1b}[31m- Service/web is deleted\u{1b}[0m", "\u{1b}[32m+ ConfigMap/new"]);
    let json: Value = diff(&[&build, "-o", "json"]).output().await.stdout.parse().unwrap();
    assert_eq!(json["parents"][0]["changes"].as_array().unwrap().len(), 5);

    let reader = user_who_may(&cluster, &["get", "list"]).await;
    let said = ending(1, pintle_as(&reader, &cluster, &["diff", &build, "echo/app"])).await;
    assert_contains(said, &[&parts[..3], &["you may not write some of this"]].concat());
    assert_eq!(versions(&cluster).await, before);
}

#[tokio::test]
async fn replicas_that_are_no_longer_set_are_seen_to_fall_to_one_unless_they_were_yielded_and_taken() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let child = |name: &str, image: &str, replicas| json!({"object": deployment(name, name, image, replicas), "yields": ["spec.replicas"]});
    let now = json!({"children": [child("alone", "app:1", Some(3)), child("scaled", "app:1", Some(3))]});
    let next = json!({"children": [child("alone", "app:1", None), child("scaled", "app:2", Some(3))]});
    ready_echo(&cluster, "app", evolving(now, next)).await;
    cluster.object("Deployment", "scaled").scale(7).await;
    let said =
        ending(1, cluster.pintle(&["diff", &next_echo("replicas"), "echo/app", "-n", cluster.namespace()])).await;
    let (alone, scaled) = said.split_once("~ Deployment/scaled changes, and its Pods restart").expect(&said);
    assert_contains(alone, &["~ Deployment/alone changes\n-   spec.replicas: 3\n+   spec.replicas: 1\n"]);
    assert!(scaled.contains("app:2") && !scaled.contains("replicas"), "{said}");
}

#[tokio::test]
async fn a_build_that_would_fail_or_be_refused_and_a_wrong_request_exit_with_2() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let refused = json!({"objects": [deployment("web", "web", "", Some(0))]});
    ready_echo(&cluster, "refused", evolving(json!({}), refused)).await;
    ready_echo(&cluster, "trapped", evolving(json!({}), json!({"misbehave": {"panic": "no port"}}))).await;
    let build = next_echo("errors");
    for (arguments, expected) in [
        ([&build, "echo/refused"], "image: Required value"),
        ([&build, "echo/trapped"], "! the plugin fails: PluginTrapped"),
        ([&build, "echo/missing"], "there is no Echo/missing"),
        ([&build, "configmap/pintle-echo"], "is no parent: echo serves"),
        (["nowhere.wasm", "echo/trapped"], "cannot load nowhere.wasm"),
    ] {
        let run = cluster.pintle(&[&["diff", "-n", cluster.namespace()], &arguments[..]].concat());
        assert_contains(ending(2, run).await, &[expected]);
    }
    assert_contains(ending(2, pintle(&["diff", &build])).await, &["kubeconfig"]);
}

#[tokio::test]
async fn a_new_crd_and_a_child_that_has_drifted_are_shown() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    ready_site(&cluster, "web").await;
    host.stop().await;
    let diff = |build: &str| cluster.pintle(&["diff", build, "-n", cluster.namespace()]);
    let reworded = altered("crd", "site", &[("How many servers to run", "How many servers we run")]);
    let said = ending(1, diff(&reworded)).await;
    assert_contains(
        &said,
        &["~ CustomResourceDefinition/sites.apps.pintle.dev changes", "we run", "1 changed in CRDs; 0 of 1"],
    );
    assert_eq!(said.lines().filter(|line| line.starts_with(['-', '+'])).count(), 2, "{said}");

    cluster.object("ConfigMap", "web").set("/data/index.html", "Defaced").await;
    assert_contains(
        ending(1, diff(&plugin_path("site"))).await,
        &["-   data.index\\.html: Defaced\n+   data.index\\.html: Hello\n"],
    );
}
