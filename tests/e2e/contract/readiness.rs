//! Readiness, as the real controllers report it.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn a_workload_is_ready_only_once_its_pods_are() {
    let (cluster, _host) = serving().await;
    let cases = [
        (workload("Deployment", "deployment", 1), "0 of 1 replicas are available"),
        (workload("StatefulSet", "stateful", 1), "0 of 1 replicas are available"),
        (workload("ReplicaSet", "replicas", 1), "0 of 1 replicas are available"),
        (daemon_set("daemon"), "0 of 1 Pods are available"),
        (job("job"), "has not finished"),
        (pod("pod"), "not ready"),
    ];
    cluster.hang_pods().await;
    each(&cases, async |(child, why)| {
        let parent = echo(&cluster, name_of(child), json!({"objects": [child]})).await;
        unready(&parent, "Progressing", &[why]).await;
        parent.condition("Reconciling", "True").await;
    })
    .await;
    cluster.recover_pods().await;
    each(&cases, async |(child, _)| drop(cluster.object("Echo", name_of(child)).ready().await)).await;
}

#[tokio::test]
async fn a_changed_workload_is_never_ready_by_the_status_of_its_old_form() {
    let (cluster, _host) = serving().await;
    let cases = [workload("Deployment", "deployment", 1), workload("StatefulSet", "stateful", 1), daemon_set("daemon")];
    each(cases, async |child| {
        let parent = ready_echo(&cluster, name_of(&child), json!({"objects": [child]})).await;
        let changed = parent.set(&format!("/spec/objects/0{IMAGE}"), "app:hang").await;
        let child = live(&cluster, &child);
        let is_rolling = async || {
            let pods = child.pods().await;
            ensure(pods.iter().any(|pod| pod["spec"]["containers"][0]["image"] == "app:hang"), json!(pods))
        };
        eventually(format!("{child} to make a new Pod"), is_rolling).await;
        unready(&parent, "Progressing", &[&child.to_string()]).await;
        for form in parent.history_since(text(&changed["metadata"]["resourceVersion"])).await {
            let ready = condition(&form, "Ready");
            assert!(ready["status"] == "False" || ready["observedGeneration"] == 1, "{child} was {ready}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_child_that_is_stuck_for_good_stalls_its_parent_until_it_is_changed() {
    let (cluster, _host) = serving().await;
    let cases = [
        (job("job"), IMAGE, "backoff limit"),
        (pod("pod").with("/spec/restartPolicy", "Never"), "/spec/containers/0/image", "it failed"),
        (workload("Deployment", "late", 1).with("/spec/progressDeadlineSeconds", 1), IMAGE, "past its deadline"),
    ];
    each(cases, async |(child, image, why)| {
        let parent = echo(&cluster, name_of(&child), writing("replace", child.clone().with(image, "app:fail"))).await;
        unready(&parent, "ChildFailed", &[why]).await;
        parent.stalled().await;
        converge(&parent, writing("replace", child.with("/metadata/name", format!("{}-2", parent.name())))).await;
    })
    .await;
}

#[tokio::test]
async fn a_claim_a_load_balancer_and_an_ingress_are_ready_once_they_are_provided_for() {
    let (cluster, _host) = serving().await;
    let cases = [
        (claim("claim"), "not bound"),
        (service("balancer").with("/spec/type", "LoadBalancer"), "no address"),
        (ingress("ingress"), "no address"),
    ];
    each(cases, async |(child, why)| {
        let withheld = child.clone().with("/metadata/labels", json!({BEHAVIOUR_LABEL: "hang"}));
        let parent = echo(&cluster, name_of(&child), json!({"objects": [withheld]})).await;
        unready(&parent, "Progressing", &[why]).await;
        converge(&parent, json!({"objects": [child]})).await;
    })
    .await;
}

#[tokio::test]
async fn a_custom_resource_is_as_ready_as_its_conditions_say() {
    let (cluster, _host) = serving().await;
    let spec = |inner: Value| json!({"objects": [parent("Echo", "inner", inner)]});
    let judged = |verdict: &str| spec(json!({"children": [{"object": note("a", "1"), "readiness": verdict}]}));
    let outer = echo(&cluster, "outer", judged("progressing")).await;
    unready(&outer, "Progressing", &["Echo/inner", "the plugin finds it not ready yet"]).await;
    outer.set("/spec", judged("failed")).await;
    unready(&outer, "ChildFailed", &["Echo/inner", "the plugin finds that it has failed"]).await;
    converge(&outer, judged("ready")).await;
}

#[tokio::test]
async fn a_plugins_verdict_overrides_the_hosts_rules_but_not_a_write_that_is_due() {
    let (cluster, _host) = serving().await;
    let spec = |object: Value| json!({"children": [{"object": object, "readiness": "ready"}]});
    let parent = ready_echo(&cluster, "app", spec(job("suspended").with("/spec/suspend", true))).await;
    parent.set("/spec", spec(note("Not_A_Name", "1"))).await;
    unready(&parent, "ChildInvalid", &["Not_A_Name"]).await;
}

#[tokio::test]
async fn a_parent_stops_being_ready_when_a_child_does() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [pod("web")]})).await;
    cluster.fail_pods().await;
    unready(&parent, "Progressing", &["Pod/web", "keeps restarting"]).await;
}
