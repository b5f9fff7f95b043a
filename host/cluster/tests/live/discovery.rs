//! Finding kinds, and following them.

use pintle_plan::Object;
use serde_json::json;

use crate::{Scene, counter, eventually};

async fn install_widgets(scene: &Scene, group: &str) -> Object {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let crds = scene.place("apiextensions.k8s.io/v1", "CustomResourceDefinition", "").await;
    crds.apply(&format!("widgets.{group}"), json!({"spec": spec})).await
}

pub async fn kinds_are_found_by_every_name_that_kubectl_takes(scene: &Scene) {
    let cluster = scene.connect_as("newcomer", None).await;
    assert_eq!(cluster.resource_now("apps/v1", "Deployment"), None);
    let deployments = cluster.resource("apps/v1", "Deployment").await.unwrap().unwrap();
    assert!(deployments.namespaced && deployments.has_status && deployments.plural == "deployments");
    for name in ["Deployment", "DEPLOYMENTS", "deploy", "deployments.apps", "deployment.v1.apps"] {
        let cluster = cluster.clone();
        let found = tokio::spawn(async move { cluster.find_resource(name).await }).await.unwrap();
        assert_eq!(found, Ok(Some(deployments.clone())), "{name}");
    }
    for name in ["", "deployments.batch", "scale"] {
        assert_eq!(cluster.find_resource(name).await, Ok(None), "{name}");
    }
    for api_version in ["", "v2", "apps/v9", "apps/v1/deployments", "a b/v1"] {
        assert_eq!(cluster.resource(api_version, "Deployment").await, Ok(None), "{api_version}");
    }
    let preferred = cluster.resource_in_any_version("autoscaling", "HorizontalPodAutoscaler").await;
    assert_eq!(preferred.unwrap().unwrap().api_version, "autoscaling/v2");
}

pub async fn watches_and_trackers_follow_a_crd_as_it_comes_and_goes(scene: &Scene) {
    const VERSION: &str = "a.example.com/v1";
    let (wake, wakes) = counter();
    let tracker = scene.cluster.tracker(None, wake);
    assert_eq!(tracker.resource(VERSION, "Widget").await, Ok(None));
    let kinds = scene.cluster.kinds_changed();
    install_widgets(scene, "a.example.com").await;
    eventually("word of the new kind", async || wakes() == 1 && kinds.has_changed().unwrap()).await;
    assert!(tracker.resource_now(VERSION, "Widget").flatten().is_some());

    let widgets = scene.place(VERSION, "Widget", "widgets").await;
    widgets.apply("deep", (0..200).fold(json!({}), |inner, _| json!({"a": inner}))).await;
    widgets.apply("plain", json!({})).await;
    let watch = scene.cluster.watch(widgets.selection(""), |_| {});
    eventually("the first list", async || watch.is_synced()).await;
    assert_eq!(["deep", "plain"].map(|name| watch.get("widgets", name).unwrap().is_too_deep()), [true, false]);

    let crds = scene.place("apiextensions.k8s.io/v1", "CustomResourceDefinition", "").await;
    eventually("the delete", async || {
        let crd = crds.fetch("widgets.a.example.com").await.unwrap();
        crds.delete(&crd).await.is_ok_and(|left| left.unwrap().is_terminating())
    })
    .await;
    eventually("the kind to go", async || wakes() == 2 && watch.names().is_empty()).await;
    assert_eq!(tracker.resource_now(VERSION, "Widget"), Some(None));

    eventually("the CRD to go", async || crds.fetch("widgets.a.example.com").await.is_none()).await;
    install_widgets(scene, "a.example.com").await;
    eventually("the kind to return", async || wakes() == 3).await;
    let other = scene.connect_as("widget-maker", Some(pintle_local::ADMIN_GROUP)).await;
    crate::Place { cluster: &other, ..widgets }.apply("again", json!({})).await;
    eventually("the watch to resume", async || watch.get("widgets", "again").is_some()).await;
}

pub async fn a_new_kind_is_found_without_the_right_to_watch_crds(scene: &Scene) {
    let cluster = scene.connect_as("nobody", None).await;
    let (wake, wakes) = counter();
    let tracker = cluster.tracker(None, wake);
    assert_eq!(tracker.resource("b.example.com/v1", "Widget").await, Ok(None));
    install_widgets(scene, "b.example.com").await;
    eventually("the poll", async || wakes() == 1).await;
    assert!(tracker.resource_now("b.example.com/v1", "Widget").flatten().is_some());
    assert!(cluster.troubles().is_empty());
}
