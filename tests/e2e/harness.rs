//! The harness itself: a count or a fault that silently did nothing would let other tests pass.

use std::time::{Duration, Instant};

use futures::StreamExt;
use http_body_util::BodyExt;
use kube::client::Body;
use pintle_tests::*;

use crate::fixtures::config_map;

/// Stands in for a host.
struct Caller {
    client: kube::Client,
    collection: String,
}

impl Caller {
    async fn new(cluster: &Cluster, user: &User) -> Self {
        let client = pintle_local::connect(&user.kubeconfig).await.unwrap();
        Self { client, collection: format!("/api/v1/namespaces/{}/configmaps", cluster.namespace()) }
    }

    async fn send(&self, method: &str, suffix: &str, body: String) -> kube::Result<http::Response<Body>> {
        let request = http::Request::builder().method(method).uri(format!("{}{suffix}", self.collection));
        self.client
            .send(request.header("content-type", "application/json").body(body.into_bytes().into()).unwrap())
            .await
    }

    async fn create(&self, name: &str) -> Option<u16> {
        Some(self.send("POST", "", config_map(name).to_string()).await.ok()?.status().as_u16())
    }

    async fn read(&self, suffix: &str) -> kube::Result<Value> {
        let body = self.send("GET", suffix, String::new()).await?.into_body().collect_bytes().await?;
        Ok(serde_json::from_slice(&body).unwrap())
    }
}

#[tokio::test]
async fn the_audit_has_one_users_requests_without_the_ledgers() {
    let cluster = Cluster::shared().await;
    let user = cluster.user();
    let (audit, caller) = (cluster.audit(&user), Caller::new(&cluster, &user).await);
    assert_eq!(caller.create("refused").await, Some(403));
    cluster.grant(&user, json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])).await;
    assert_eq!(caller.create("pintle-site").await, Some(201));
    assert_eq!(caller.create("a").await, Some(201));
    cluster.apply(config_map("other")).await;
    caller.read("/a").await.unwrap();
    assert_eq!(audit.reads(), ["get configmaps/a"]);
    let expected = ["create configmaps", "create configmaps/a"];
    eventually("both answers to be logged", async || ensure(audit.writes() == expected, json!(audit.writes()))).await;
}

#[tokio::test]
async fn a_held_object_outlasts_its_deletion_until_it_is_released() {
    let cluster = Cluster::shared().await;
    let object = cluster.apply(config_map("a")).await;
    object.hold().await;
    object.delete().await;
    object.terminating().await;
    assert_eq!(cluster.kubectl(&["get", "configmap/a", "-o=name"]).succeeds().await, "configmap/a\n");
    object.release().await;
    object.gone().await;
}

#[tokio::test]
async fn a_workload_rolls_out_only_once_its_pods_recover() {
    let cluster = Cluster::shared().await;
    cluster.fail_pods().await;
    cluster.kubectl(&["create", "deployment", "web", "--image=nginx"]).succeeds().await;
    let deployment = cluster.object("Deployment", "web");
    deployment.events_because("ScalingReplicaSet").await;
    deployment.stays("unavailable", |it| it["status"]["availableReplicas"].is_null()).await;

    let before = deployment.version().await;
    deployment.scale(2).await;
    cluster.recover_pods().await;
    let last = deployment.rolled_out().await;
    assert_eq!(deployment.pods().await.len(), 2);
    assert!(deployment.history_since(&before).await.contains(&last));
}

#[tokio::test]
async fn the_proxy_forwards_a_disturbed_write_only_where_its_fault_says() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let caller = Caller::new(&cluster, proxy.user()).await;
    for (name, fault, answer) in [
        ("lost-request", Fault::LoseRequest, None),
        ("lost-response", Fault::LoseResponse, None),
        ("refused", Fault::RetryAfter(429, 2), Some(429)),
    ] {
        proxy.on(Match::writes().nth(1), fault);
        assert_eq!(caller.create(name).await, answer, "{fault:?}");
    }
    assert_eq!(cluster.names("ConfigMap").await, ["lost-response"]);

    for (name, fault, status) in [("before", Fault::HoldBefore, None), ("after", Fault::HoldAfter, Some(201))] {
        let trap = proxy.on(Match::writes().nth(2), fault);
        assert_eq!(caller.create("lost-response").await, Some(409));
        tokio::select! {
            answer = caller.create(name) => panic!("a held write was answered with {answer:?}"),
            held = trap.sprung() => assert_eq!(held.status, status),
        }
        assert_eq!(cluster.object("ConfigMap", name).try_get().await.is_some(), status.is_some());
        trap.release();
        cluster.object("ConfigMap", name).exists().await;
    }
    assert_eq!(proxy.seen(Match::writes()).len(), 7);
}

#[tokio::test]
async fn the_proxy_cuts_a_list_after_its_first_page() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let caller = Caller::new(&cluster, proxy.user()).await;
    cluster.apply(config_map("a")).await;
    cluster.apply(config_map("b")).await;
    proxy.limit_pages(1);
    proxy.on(Match::later_pages().times(1), Fault::CutResponse);
    let first = caller.read("?limit=500").await.unwrap();
    let next = format!("?limit=500&continue={}", first["metadata"]["continue"].as_str().unwrap());
    caller.read(&next).await.unwrap_err();
    assert_eq!(caller.read(&next).await.unwrap()["items"][0]["metadata"]["name"], "b");
}

#[tokio::test]
async fn the_proxy_expires_delays_stalls_and_cuts_watches() {
    let cluster = Cluster::shared().await;
    let proxy = cluster.proxy().await;
    let caller = Caller::new(&cluster, proxy.user()).await;
    let object = cluster.apply(config_map("a")).await;
    let watch = format!("?watch=true&fieldSelector=metadata.name%3Da&resourceVersion={}", object.version().await);
    proxy.on(Match::watches().nth(1), Fault::ExpireInStream);
    assert_eq!(caller.read(&watch).await.unwrap()["object"]["code"], 410);

    let mut events = caller.send("GET", &watch, String::new()).await.unwrap().into_body().into_data_stream();
    let (delay, start) = (Duration::from_millis(500), Instant::now());
    proxy.delay_events("configmaps", delay);
    object.label("step", "delayed").await;
    assert_contains(String::from_utf8_lossy(&events.next().await.unwrap().unwrap()), &["delayed"]);
    assert!(start.elapsed() >= delay);

    assert_eq!(proxy.stall_watches("configmaps"), 1);
    object.label("step", "stalled").await;
    tokio::time::timeout(delay * 3, events.next()).await.unwrap_err();
    proxy.resume_watches("");
    assert_contains(String::from_utf8_lossy(&events.next().await.unwrap().unwrap()), &["stalled"]);

    proxy.cut_watches("");
    events.next().await.unwrap().unwrap_err();
}
