//! The `microservice` plugin: generated files, and updates that stop every Pod first.

use pintle_tests::*;

const FILE: &str = "/data/app.json";
const IMAGE: &str = "/spec/template/spec/containers/0/image";
const STEP: &str = "/status/updateState";

fn manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Microservice", "metadata": {"name": name}, "spec": spec})
}

/// The image and the file `app.json` both tell the version.
fn version(number: u32) -> Value {
    json!({"image": format!("web:{number}"), "config": {"app.json": {"content": {"v": number}}}})
}

/// The Microservice `web` and its children.
struct Web {
    cluster: Cluster,
    parent: Object,
    config: Object,
    deployment: Object,
}

impl Web {
    /// It is at version 1 but for `changes`, and takes overrides.
    async fn create(cluster: &Cluster, changes: Value) -> Self {
        let mut spec = version(1);
        spec["configOverrides"] = json!({"name": "overrides"});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let parent = cluster.apply(manifest("web", spec)).await;
        let (config, deployment) = (cluster.object("ConfigMap", "web-config"), cluster.object("Deployment", "web"));
        Self { cluster: cluster.clone(), parent, config, deployment }
    }

    async fn running(cluster: &Cluster, changes: Value) -> Self {
        let web = Self::create(cluster, changes).await;
        web.parent.ready().await;
        web
    }

    async fn edit(&self, spec: Value) {
        self.parent.patch(json!({"spec": spec})).await;
    }

    async fn set_overrides(&self, data: Value) {
        let metadata = json!({"name": "overrides"});
        self.cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await;
    }

    async fn images(&self) -> Vec<Value> {
        self.deployment.pods().await.iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect()
    }

    async fn hold_pod(&self) -> Object {
        let name = async || self.cluster.names("Pod").await.pop().ok_or("no Pod".to_owned());
        let pod = self.cluster.object("Pod", &eventually("a Pod", name).await);
        pod.hold().await;
        pod
    }

    /// All that an update would change.
    async fn snapshot(&self) -> Value {
        let template = self.deployment.field("/spec/template").await;
        json!([self.config.field("/data").await, template, self.deployment.pod_uids().await])
    }

    async fn stays_as(&self, snapshot: &Value) {
        stays_for(crate::fixtures::LONG, "the files, the template and the Pods to stay", async || {
            let now = self.snapshot().await;
            ensure(now == *snapshot, now)
        })
        .await;
    }

    /// How many updates have started, and how many have finished.
    async fn updates(&self) -> [usize; 2] {
        let events = self.parent.events().await;
        ["UpdateStarted", "UpdateFinished"].map(|reason| events.iter().filter(|it| it["reason"] == reason).count())
    }
}

#[tokio::test]
async fn files_are_rendered_with_their_overrides_and_the_service_comes_up() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("microservice").resync().start().await;
    cluster.hang_pods().await;
    let config = json!({
        "app.json": {"content": {"a": {"x": 1, "y": 2}, "l": [1, 2]}},
        "theme.js": {"format": "js", "content": {"b": {"é": true, "z": 1.5}, "B": "x y"}},
    });
    let web = Web::create(&cluster, json!({"instanceCount": 2, "config": config})).await;
    web.parent.has("/status/state", "Initializing").await;
    let files = json!({
        "app.json": r#"{"a":{"x":1,"y":2},"l":[1,2]}"#,
        "theme.js": r#"module.exports = {"B":"x y","b":{"z":1.5,"é":true}}"#,
    });
    web.config.has("/data", files).await;
    cluster.object("Service", "web").has("/spec/ports/0/targetPort", "http").await;

    cluster.recover_pods().await;
    web.parent.ready().await;
    assert_eq!(web.parent.field("/status/state").await, "Running");
    assert_eq!(web.images().await, ["web:1"; 2]);
    assert_eq!(web.updates().await, [0, 0]);

    let overrides = json!({"app.json": r#"{"a":{"y":3},"l":[9]}"#, "web-config--app.json": r#"{"a":{"y":4}}"#});
    web.set_overrides(overrides).await;
    web.config.has(FILE, r#"{"a":{"x":1,"y":4},"l":[9]}"#).await;
    web.parent.ready().await;
    host.stays_quiet(&web.parent).await;
    assert_contains(cluster.kubectl(&["get", "microservices"]).succeeds().await, &["STATE", "Running", "INSTANCES"]);
}

#[tokio::test]
async fn a_withheld_update_scales_the_old_version_and_runs_once_it_is_allowed() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("microservice").resync().start().await;
    let web = Web::running(&cluster, json!({"updatesAllowed": false})).await;
    let before = web.snapshot().await;
    web.edit(version(2)).await;
    web.parent.condition("UpdatePending", "True").await;
    host.stays_quiet(&web.parent).await;
    assert_eq!(web.snapshot().await, before);

    web.edit(json!({"instanceCount": 3})).await;
    web.parent.ready().await;
    assert_eq!(web.images().await, ["web:1"; 3]);
    assert_eq!(web.config.field(FILE).await, r#"{"v":1}"#);

    web.edit(json!({"updatesAllowed": true})).await;
    web.parent.ready().await;
    web.parent.condition("UpdatePending", "False").await;
    assert_eq!(web.images().await, ["web:2"; 3]);
    assert_eq!(web.config.field(FILE).await, r#"{"v":2}"#);
    host.stays_quiet(&web.parent).await;
    assert_eq!(web.updates().await, [1, 1]);
}

#[tokio::test]
async fn nothing_new_is_written_while_an_old_pod_lingers_even_across_a_restart() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("microservice").resync().start().await;
    let web = Web::running(&cluster, json!({})).await;
    let (pod, before) = (web.hold_pod().await, web.snapshot().await);
    web.edit(version(2)).await;
    pod.terminating().await;
    web.deployment.rolled_out().await;

    host.resyncs(&web.parent, 2).await;
    host.restart().await;
    web.stays_as(&before).await;
    assert_eq!(web.deployment.field("/spec/replicas").await, 0);
    assert_eq!(web.parent.field(STEP).await, "WaitingForPodsRemoval");

    pod.release().await;
    web.parent.ready().await;
    assert_eq!(web.images().await, ["web:2"]);
    assert_eq!(web.config.field(FILE).await, r#"{"v":2}"#);
}

#[tokio::test]
async fn an_override_causes_an_update_only_when_it_changes_a_file() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("microservice").start().await;
    let web = Web::running(&cluster, json!({})).await;
    web.set_overrides(json!({"app.json": r#"{"b":1,"a":2}"#})).await;
    web.config.has(FILE, r#"{"a":2,"b":1,"v":1}"#).await;
    web.parent.ready().await;
    assert_eq!(web.parent.field("/metadata/generation").await, 1);

    let (before, reformatted) = (web.snapshot().await, json!({"app.json": "{\n  \"a\": 2,\n  \"b\": 1\n}\n"}));
    web.set_overrides(reformatted.clone()).await;
    web.stays_as(&before).await;

    web.set_overrides(json!({"app.json": "{oops"})).await;
    let invalid = web.parent.condition_saying("ConfigValid", "False", &["`app.json`", "ConfigMap/overrides"]).await;
    assert_eq!(invalid["reason"], "BadOverride");
    assert_eq!(web.parent.events_because("BadOverride").await[0]["type"], "Warning");
    web.stays_as(&before).await;

    web.set_overrides(reformatted).await;
    web.parent.condition("ConfigValid", "True").await;
    web.stays_as(&before).await;
    assert_eq!(web.updates().await, [1, 1]);
}

#[tokio::test]
async fn an_update_whose_pods_fail_waits_and_they_go_before_a_good_image_starts() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("microservice").resync().start().await;
    let web = Web::running(&cluster, json!({})).await;
    web.edit(json!({"image": "web:fail"})).await;
    web.deployment.has(IMAGE, "web:fail").await;
    let failed = web.hold_pod().await;
    web.parent.stays("at the second step", |it| it["status"]["updateState"] == "WaitingForPodsCreation").await;

    web.edit(json!({"image": "web:3"})).await;
    failed.terminating().await;
    web.deployment.rolled_out().await;
    assert_eq!(web.parent.field(STEP).await, "WaitingForPodsRemoval");
    assert_eq!(web.deployment.field(IMAGE).await, "web:fail");

    failed.release().await;
    web.parent.ready().await;
    assert_eq!(web.parent.field("/status/state").await, "Running");
    assert_eq!(web.images().await, ["web:3"]);
    assert_eq!(web.updates().await, [1, 1]);
}

#[tokio::test]
async fn a_service_is_not_repaired_while_it_is_unmanaged_or_invalid() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("microservice").resync().start().await;
    let web = Web::running(&cluster, json!({})).await;
    let (endpoint, before) = (cluster.object("Service", "web"), web.snapshot().await);
    web.edit(json!({"isManaged": false})).await;
    web.parent.condition_because("Ready", "Unknown", "Unmanaged").await;
    let audit = host.audit();
    endpoint.delete().await;
    web.config.set(FILE, "edited").await;
    endpoint.stays_absent().await;

    web.edit(json!({"isManaged": true, "waitFor": ["web"]})).await;
    web.parent.condition_saying("Ready", "False", &["spec.waitFor[0]"]).await;
    assert_eq!(["services", "configmaps", "deployments"].map(|it| audit.writes_to(it)).concat(), [""; 0]);
    let refusal = cluster.try_apply(manifest("other", json!({"image": "web:1", "port": 0}))).await.unwrap_err();
    assert_contains(refusal.message, &["spec.port"]);

    web.edit(json!({"waitFor": null})).await;
    web.parent.ready().await;
    endpoint.get().await;
    assert_eq!((web.snapshot().await, web.updates().await), (before, [0, 0]));
}

#[tokio::test]
async fn creation_waits_for_another_service_and_the_token_never_changes() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("microservice").start().await;
    let web = Web::create(&cluster, json!({"generateToken": true, "waitFor": ["db"]})).await;
    let blocked = web.parent.condition_because("Ready", "False", "Blocked").await;
    assert_contains(&blocked["message"], &["Microservice/db"]);
    for kind in ["ConfigMap", "Secret", "Service", "Deployment"] {
        assert_eq!(cluster.select(kind, "apps.pintle.dev/microservice").await.len(), 0, "{kind}");
    }

    cluster.apply(manifest("db", json!({"image": "db:1"}))).await;
    web.parent.ready().await;
    let secret = cluster.object("Secret", "web-token");
    let token = secret.field("/data/token").await;
    // Base64 takes 40 characters for 30.
    assert!(token.as_str().unwrap().trim_end_matches('=').len() >= 40);

    host.restart().await;
    web.edit(version(2)).await;
    web.parent.ready().await;
    assert_eq!(web.images().await, ["web:2"]);
    assert_eq!(secret.field("/data/token").await, token);
}
