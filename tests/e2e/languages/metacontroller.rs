//! `pintle import metacontroller`, with the same controllers written in both languages in `hooks/`.

use pintle_local::Tether;
use pintle_tests::*;

use super::{link_js_sdk, succeeds};
use crate::contract::manifests::*;
use crate::contract::steps::text;

const POD_IMAGE: &str = "/spec/containers/0/image";

#[tokio::test]
async fn python_hooks_run_unchanged() {
    runs_unchanged(&["sync.py"], "hooks/sync.py:").await;
}

#[tokio::test]
async fn javascript_hooks_run_unchanged() {
    runs_unchanged(&["server.js", "sync.js"], "hooks/sync.js:").await;
}

async fn runs_unchanged(hooks: &[&str], place: &str) {
    let temporary = Tether::new("pintle-import-").unwrap();
    let project = temporary.folder().join("crew");
    let mut arguments = vec!["import", "metacontroller", "-f", "controllers.yaml", "-o", project.to_str().unwrap()];
    arguments.extend(hooks.iter().flat_map(|hook| ["--hook", hook]).chain(["--related", "v1/configmaps"]));
    pintle(&arguments).folder(repository().join("tests/e2e/languages/hooks")).succeeds().await;
    link_js_sdk(&project);
    // This also compiles it, which may take longer than a test waits for a host.
    succeeds(&project, "pintle inspect .").await;
    let component = std::fs::read(project.join("crew.wasm")).unwrap();

    let cluster = Cluster::dedicated().await;
    let host = cluster.host_of("crew", &component).start().await;
    let fresh = async || cluster.another_namespace().await;
    tokio::join!(
        async { plain_methods(&fresh().await).await },
        async { rolling_methods(&fresh().await).await },
        async { takeover(&fresh().await).await },
        async { related_failure_and_finalize(&fresh().await, place).await },
        async { decorating(&fresh().await, &host).await },
    );
    assert!(!host.log().contains("NotSettling"));
}

fn crew() -> Value {
    manifest(
        "hooks.pintle.dev/v1",
        "Crew",
        "crew",
        json!({"spec": {"word": "one", "podImage": "app:1", "image": "app:1"}}),
    )
}

async fn updated(crew: &Object) {
    crew.condition_because("Updated", "True", "OnLatestRevision").await;
    crew.ready().await;
}

async fn started(cluster: &Cluster) -> Object {
    let crew = cluster.create(crew()).await;
    updated(&crew).await;
    crew
}

fn members(cluster: &Cluster, kind: &str) -> [Object; 2] {
    ["crew-0", "crew-1"].map(|name| cluster.object(kind, name))
}

async fn uids(objects: &[Object]) -> Vec<String> {
    futures::future::join_all(objects.iter().map(Object::uid)).await
}

/// `OnDelete`, `Recreate` and `InPlace`.
async fn plain_methods(cluster: &Cluster) {
    let crew = started(cluster).await;
    let children = ["ServiceAccount", "Secret", "ConfigMap"].map(|kind| cluster.object(kind, "crew"));
    let ([account, secret, map], before) = (&children, uids(&children).await);
    assert_eq!(map.field("/metadata/labels/controller-uid").await, crew.uid().await);
    crew.set("/spec/word", "two").await;
    updated(&crew).await;
    assert_eq!(secret.recreated(&before[1]).await["data"]["word"], "dHdv");
    assert_eq!(map.has("/data/word", "two").await["metadata"]["uid"], before[2]);
    assert_eq!(account.field("/metadata/labels/word").await, "one");
    account.delete().await;
    assert_eq!(account.recreated(&before[0]).await["metadata"]["labels"]["word"], "two");
}

/// Each rollout first gets stuck at its first child, with an image that never starts.
async fn rolling_methods(cluster: &Cluster) {
    let crew = started(cluster).await;
    for (kind, field, image) in [("Pod", "/spec/podImage", POD_IMAGE), ("Deployment", "/spec/image", IMAGE)] {
        let members = members(cluster, kind);
        let before = uids(&members).await;
        crew.set(field, "app:hang").await;
        members[0].has(image, "app:hang").await;
        crew.condition_saying("Updated", "False", &[&format!("{kind}/crew-0 fails the check")]).await;
        members[1].stays("as it was", |it| it.pointer(image).is_some_and(|image| image == "app:1")).await;
        crew.set(field, "app:2").await;
        updated(&crew).await;
        for (member, before) in members.iter().zip(before) {
            assert_eq!(member.field(image).await, "app:2");
            assert_eq!(member.uid().await == before, kind == "Deployment", "{member}");
        }
    }
}

/// The children are as Metacontroller leaves them, one of them no longer wanted, beside an orphan and a stranger's.
async fn takeover(cluster: &Cluster) {
    let metadata = json!({"name": "crew", "annotations": {"pintle.dev/paused": "true"}, "finalizers": ["metacontroller.io/compositecontroller-crew"]});
    let crew = cluster.create(crew().with("/metadata", metadata)).await;
    let uid = crew.uid().await;
    let owner = |kind: &str, name: &str, uid: &str| {
        let version = if kind == "Crew" { "hooks.pintle.dev/v1" } else { "v1" };
        json!([{"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}])
    };
    let selected = |object: Value| object.with("/metadata/labels/controller-uid", uid.as_str());
    let made = async |object: Value| {
        let applied = json!({"metacontroller.k8s.io/last-applied-configuration": selected(object.clone()).to_string()});
        cluster
            .create(selected(object).with("/metadata/annotations", applied).with(OWNERS, owner("Crew", "crew", &uid)))
            .await
    };
    let deployment = |name| {
        let mut deployment = deployment(name);
        deployment["spec"].as_object_mut().unwrap().remove("replicas");
        deployment
    };
    let children = [
        made(pod("crew-0")).await,
        made(pod("crew-1")).await,
        made(secret("crew", json!({"word": "one"}))).await,
        made(manifest("v1", "ServiceAccount", "crew", json!({"metadata": {"labels": {"word": "old"}}}))).await,
        made(deployment("crew-0")).await,
        made(deployment("crew-1")).await,
        cluster.create(selected(manifest("v1", "ConfigMap", "crew", json!({"data": {"word": "old"}})))).await,
    ];
    let unwanted = made(note("unwanted", "1")).await;
    let stranger = owner("ServiceAccount", "default", &cluster.object("ServiceAccount", "default").uid().await);
    let theirs = cluster.create(selected(note("theirs", "1")).with(OWNERS, stranger)).await;
    let (before, their_version) = (uids(&children).await, theirs.version().await);

    crew.annotate("pintle.dev/paused", Value::Null).await;
    updated(&crew).await;
    unwanted.gone().await;
    assert_eq!(uids(&children).await, before);
    for child in &children {
        let metadata = child.field("/metadata").await;
        assert!(
            metadata["labels"]["pintle.dev/owner"].is_string() && metadata["deletionTimestamp"].is_null(),
            "{child}"
        );
        assert_eq!(metadata["ownerReferences"], owner("Crew", "crew", &uid), "{child}");
    }
    assert_eq!(cluster.list("ReplicaSet").await.len(), 2);
    assert_eq!(children[3].field("/metadata/labels/word").await, "old");
    assert_eq!(children[6].field("/data/word").await, "one");
    assert_eq!(theirs.version().await, their_version);
    crew.events_because("LeftoverFinalizer").await;

    crew.patch(json!({"spec": {"podImage": "app:2", "word": "two"}})).await;
    for (child, uid) in children.iter().zip(&before).take(3) {
        child.recreated(uid).await;
    }
}

async fn related_failure_and_finalize(cluster: &Cluster, place: &str) {
    let crew = started(cluster).await;
    cluster.create(note("motto", "onwards")).await;
    assert_eq!(crew.has("/status/motto", "onwards").await["status"]["pods"], 2);

    crew.set("/spec/crash", "out of biscuits").await;
    crew.condition_saying("Stalled", "True", &["out of biscuits", place]).await;

    let [first, second] = members(cluster, "Pod");
    first.hold().await;
    crew.delete().await;
    second.gone().await;
    crew.has("/status/pods", 1).await;
    first.release().await;
    crew.gone().await;
    assert_eq!(cluster.names("ConfigMap").await, ["motto"]);
}

async fn decorating(cluster: &Cluster, host: &Host) {
    let (web, attachment) = (cluster.create(service("web")).await, cluster.object("ConfigMap", "web"));
    let owner =
        json!({"apiVersion": "v1", "kind": "Service", "name": "web", "uid": web.uid().await, "controller": true});
    let annotations = json!({"metacontroller.k8s.io/decorator-controller": "badge"});
    let made = |name| note(name, "old").with(OWNERS, json!([owner])).with("/metadata/annotations", annotations.clone());
    let uid = cluster.create(made("web")).await.uid().await;
    let another = cluster.create(made("another").with("/metadata/annotations", json!({}))).await;

    web.annotate("badge", "gold é😀").await;
    assert_eq!(text(&attachment.has(VALUE, "gold é😀").await["metadata"]["uid"]), uid);
    web.has("/metadata/labels/badged", "yes").await;
    // The host's own resync is ten minutes away.
    let version = attachment.version().await;
    host.resyncs(&web, 5).await;
    assert_eq!(attachment.version().await, version);

    web.annotate("badge", Value::Null).await;
    attachment.gone().await;
    web.has(FINALIZERS, Value::Null).await;
    assert_eq!(web.field("/metadata/labels").await, Value::Null);
    assert_eq!(another.field(VALUE).await, "old");
}
