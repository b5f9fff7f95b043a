//! The `bundle` plugin: order, references, errors and deletion.

use std::time::{Duration, Instant};

use pintle_tests::*;

use crate::fixtures::{LONG, config_map};

const ENV_HASH: &str = "/spec/template/metadata/annotations/smith.atlassian.com~1envRefHash";

async fn apply(cluster: &Cluster, resources: &[Value]) -> Object {
    let (metadata, spec) = (json!({"name": "shop"}), json!({"resources": resources}));
    cluster
        .apply(json!({"apiVersion": "smith.atlassian.com/v1", "kind": "Bundle", "metadata": metadata, "spec": spec}))
        .await
}

async fn apply_until_ready(cluster: &Cluster, resources: &[Value]) -> Object {
    let bundle = apply(cluster, resources).await;
    bundle.ready().await;
    bundle
}

/// A resource with the name of its object.
fn resource(object: Value, depends_on: &[&str]) -> Value {
    json!({"name": object["metadata"]["name"], "dependsOn": depends_on, "spec": {"object": object}})
}

fn referring(object: Value, references: Value) -> Value {
    json!({"name": object["metadata"]["name"], "references": references, "spec": {"object": object}})
}

fn settings(name: &str, value: &str) -> Value {
    let mut object = config_map(name);
    object["data"] = json!({"KEY": value});
    object
}

/// `d`, whose environment is the ConfigMap `c`.
fn deployment(labels: Value, port: Value) -> Value {
    let env = json!([{"configMapRef": {"name": "c", "optional": true}}]);
    let container = json!({"name": "main", "image": "app:1", "ports": [{"containerPort": port}], "envFrom": env});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

fn plain_deployment() -> Value {
    deployment(json!({"app": "d"}), json!(80))
}

fn service(selector: Value, web_port: u16) -> Value {
    let ports = json!([{"name": "admin", "port": 9000}, {"name": "web", "port": web_port}]);
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": {"selector": selector, "ports": ports}})
}

/// The ConfigMap `c`, after it the Deployment `d`, and after that the Service `s`.
fn chain(value: &str) -> [Value; 3] {
    let labels = json!([{"name": "labels", "resource": "d", "path": "spec.selector.matchLabels"}]);
    let frontend = referring(service(json!("!{labels}"), 80), labels);
    [resource(settings("c", value), &[]), resource(plain_deployment(), &["c"]), frontend]
}

/// Waits for a resource to have a true condition with this reason, and returns its message.
async fn resource_is(bundle: &Object, name: &str, reason: &str) -> Value {
    let find = |bundle: &Value| {
        let status = items(&bundle["status"]["resourceStatuses"]).iter().find(|status| status["name"] == name)?;
        let found = items(&status["conditions"]).iter().find(|it| it["status"] == "True" && it["reason"] == reason);
        found.map(|condition| condition["message"].clone())
    };
    find(&bundle.wait(&format!("show {name} as {reason}"), |bundle| find(bundle).is_some()).await).unwrap()
}

#[tokio::test]
async fn a_resource_is_blocked_until_its_dependencies_are_ready() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("bundle").resync().start().await;
    cluster.fail_pods().await;
    let bundle = apply(&cluster, &chain("one")).await;
    cluster.object("ConfigMap", "c").exists().await;
    cluster.object("Deployment", "d").exists().await;
    assert_eq!(resource_is(&bundle, "s", "DependenciesNotReady").await, "waits for d");
    cluster.object("Service", "s").stays_absent().await;
    resource_is(&bundle, "s", "DependenciesNotReady").await;

    cluster.recover_pods().await;
    cluster.object("Service", "s").exists().await;
    bundle.ready().await;
    host.stays_quiet(&bundle).await;
    assert_eq!(bundle.events_because("BundleReady").await.len(), 1);
}

#[tokio::test]
async fn a_referenced_value_keeps_its_type_and_follows_its_source() {
    const PORT: &str = "/spec/template/spec/containers/0/ports/0/containerPort";
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").resync().start().await;
    let labels = json!({"app": "d", "tier": "front"});
    let references = json!([
        {"name": "port", "resource": "s", "path": r#"spec.ports[?(@.name=="web")].port"#, "example": 80},
        {"name": "labels", "resource": "s", "path": "spec.selector", "example": {"app": "x"}},
    ]);
    let pods = referring(deployment(json!("!{labels}"), json!("!{port}")), references);
    let resources = |port| [pods.clone(), resource(service(labels.clone(), port), &[])];

    apply(&cluster, &resources(8080)).await;
    let live = cluster.object("Deployment", "d");
    assert_eq!(live.has(PORT, 8080).await["spec"]["template"]["metadata"]["labels"], labels);
    apply_until_ready(&cluster, &resources(8081)).await;
    assert_eq!(live.field(PORT).await, 8081);
}

#[tokio::test]
async fn an_invalid_graph_freezes_the_bundle_until_it_is_fixed() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("bundle").resync().start().await;
    let item = |name, depends_on: &[&str]| resource(config_map(name), depends_on);
    apply_until_ready(&cluster, &[item("a", &[]), item("b", &["a"]), item("c", &[])]).await;

    let audit = host.audit();
    for (resources, named) in [
        ([item("a", &["b"]), item("b", &["a"])], "a -> b -> a"),
        ([item("a", &[]), json!({"name": "a", "spec": config_map("b")})], "`a` is used twice"),
        ([item("a", &[]), item("b", &["c"])], "`b` depends on `c`"),
    ] {
        let bundle = apply(&cluster, &resources).await;
        let error = bundle.condition_saying("Error", "True", &["spec.resources", named]).await;
        assert_eq!(error["reason"], "TerminalError");
        host.resyncs(&bundle, 3).await;
        assert_eq!(cluster.names("ConfigMap").await, ["a", "b", "c", "pintle-bundle"]);
    }
    assert_eq!(audit.writes_to("configmaps"), [""; 0]);

    apply_until_ready(&cluster, &[item("a", &[]), item("b", &["a"])]).await;
    cluster.object("ConfigMap", "c").gone().await;
}

fn oven_crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let annotations = json!({
        "smith.atlassian.com/SupportEnabled": "true",
        "smith.atlassian.com/CrReadyWhenFieldPath": "{$.status.heat}",
        "smith.atlassian.com/CrReadyWhenFieldValue": "Hot!",
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "ovens.example.com", "annotations": annotations},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Oven", "plural": "ovens"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

#[tokio::test]
async fn a_custom_kind_is_used_once_its_crd_is_installed_and_is_ready_as_that_says() {
    let cluster = Cluster::dedicated().await;
    let _host = cluster.host("bundle").start().await;
    let oven = |name, references, spec| {
        let object = json!({"apiVersion": "example.com/v1", "kind": "Oven", "metadata": {"name": name}, "spec": spec});
        json!({"name": name, "references": references, "spec": object})
    };
    let from = |resource, path| json!([{"name": "x", "resource": resource, "path": path}]);
    let resources = [
        oven("first", json!([]), json!({"dish": "bread"})),
        oven("second", from("first", "status.advice"), json!({"dish": "!{x}", "minutes": 40})),
        oven("third", from("second", "spec"), json!("!{x}")),
    ];
    let bundle = apply(&cluster, &resources).await;
    bundle.condition_because("Error", "True", "RetriableError").await;
    assert_contains(resource_is(&bundle, "first", "RetriableError").await, &["Oven"]);

    cluster.apply(oven_crd()).await;
    let [first, second, third] = ["first", "second", "third"].map(|name| cluster.object("Oven", name));
    first.exists().await;
    bundle.condition("Error", "False").await;
    stays_for(LONG, "the second to stay absent", async || ensure(second.try_get().await.is_none(), "it")).await;
    assert_eq!(cluster.names("Oven").await, ["first"]);

    first.patch_status(json!({"heat": "Hot!", "advice": "pie"})).await;
    second.has("/spec/dish", "pie").await;
    bundle.condition_saying("InProgress", "True", &["waits for second, third"]).await;
    assert_eq!(third.try_get().await, None);
    second.patch_status(json!({"heat": "Hot!"})).await;
    third.has("/spec", json!({"dish": "pie", "minutes": 40})).await;
    third.patch_status(json!({"heat": "Hot!"})).await;
    bundle.ready().await;
}

#[tokio::test]
async fn a_failed_resource_blocks_its_dependents_and_no_other() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").resync().start().await;
    let astray = referring(settings("astray", "!{x}"), json!([{"name": "x", "resource": "free", "path": "data.none"}]));
    let resources = [astray, resource(config_map("next"), &["astray"]), resource(config_map("free"), &[])];
    let bundle = apply(&cluster, &resources).await;
    assert_contains(resource_is(&bundle, "astray", "TerminalError").await, &["data.none", "finds nothing"]);
    resource_is(&bundle, "next", "DependenciesNotReady").await;
    assert_eq!(cluster.names("ConfigMap").await, ["free", "pintle-bundle"]);
    assert_eq!(bundle.condition("Error", "True").await["message"], "failed resources: astray");
    assert_eq!(bundle.events_because("BundleError").await[0]["type"], "Warning");
}

#[tokio::test]
async fn a_manifest_that_the_api_server_refuses_is_a_terminal_error_that_shows_no_secret() {
    const PASSWORD: &str = "not a label value";
    let cluster = Cluster::shared().await;
    let host = cluster.host("bundle").start().await;
    let login =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": PASSWORD}});
    let mut labelled = config_map("labelled");
    labelled["metadata"]["labels"] = json!({"key": "!{x}"});
    let bound = json!([{"name": "x", "resource": "login", "path": "data.key", "modifier": "bindsecret"}]);
    let bundle = apply(&cluster, &[resource(login, &[]), referring(labelled, bound)]).await;
    assert_contains(resource_is(&bundle, "labelled", "TerminalError").await, &["metadata.labels", "[secret]"]);
    let said = format!("{} {:?} {}", bundle.field("/status").await, bundle.events().await, host.log());
    assert!(!said.contains(PASSWORD), "{said}");
}

#[tokio::test]
async fn a_dropped_object_is_pruned_only_once_the_bundle_is_ready() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").resync().start().await;
    apply_until_ready(&cluster, &[resource(config_map("old"), &[])]).await;
    cluster.fail_pods().await;
    let bundle = apply(&cluster, &[resource(plain_deployment(), &[])]).await;
    let listed = json!([{"group": "", "version": "v1", "kind": "ConfigMap", "name": "old"}]);
    bundle.has("/status/objectsToDelete", listed).await;
    cluster.object("ConfigMap", "old").stays_alive().await;

    cluster.recover_pods().await;
    cluster.object("ConfigMap", "old").gone().await;
    bundle.has("/status/objectsToDelete", Value::Null).await;
}

#[tokio::test]
async fn a_deletion_delay_is_waited_out_and_putting_the_object_back_cancels_it() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").start().await;
    let delayed = |name| {
        let metadata = json!({"name": name, "annotations": {"smith.atlassian.com/deletionDelay": "20s"}});
        resource(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}), &[])
    };
    let (spared, doomed) = (cluster.object("Secret", "spared"), cluster.object("Secret", "doomed"));
    apply_until_ready(&cluster, &[delayed("spared"), delayed("doomed")]).await;
    let uid = spared.uid().await;

    let removed_at = Instant::now();
    let bundle = apply_until_ready(&cluster, &[]).await;
    let listed = bundle.field("/status/objectsToDelete").await;
    assert_eq!(items(&listed).iter().filter(|it| it["deleteAfter"].is_string()).count(), 2, "{listed}");
    let rest = Duration::from_secs(5).saturating_sub(removed_at.elapsed());
    stays_for(rest, "both to stay", async || ensure(cluster.names("Secret").await.len() == 2, "fewer")).await;
    apply_until_ready(&cluster, &[delayed("spared")]).await;

    doomed.gone().await;
    let waited = removed_at.elapsed();
    assert!((20..35).contains(&waited.as_secs()), "{waited:?}");
    bundle.has("/status/objectsToDelete", Value::Null).await;
    assert_eq!(spared.uid().await, uid);
}

#[tokio::test]
async fn a_hand_made_object_is_left_alone_and_is_an_error_until_it_goes() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").start().await;
    let hand_made = cluster.create(settings("x", "mine")).await;
    let before = hand_made.get().await;
    let bundle = apply(&cluster, &[resource(settings("x", "bundled"), &[])]).await;
    assert_contains(resource_is(&bundle, "x", "TerminalError").await, &["ConfigMap/x"]);
    stays_for(LONG, "it to stay as it was", async || ensure(hand_made.get().await == before, "a change")).await;

    hand_made.delete().await;
    bundle.ready().await;
    assert_eq!(
        hand_made.has("/data/KEY", "bundled").await["metadata"]["ownerReferences"][0]["uid"],
        bundle.uid().await
    );
}

#[tokio::test]
async fn new_env_data_replaces_the_pods_and_touches_neither_the_scale_nor_the_service() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").resync().start().await;
    apply_until_ready(&cluster, &chain("one")).await;
    let (deployment, service) = (cluster.object("Deployment", "d"), cluster.object("Service", "s"));
    let (old_hash, version) = (deployment.field(ENV_HASH).await, service.version().await);
    deployment.scale(3).await;
    deployment.rolled_out().await;

    apply_until_ready(&cluster, &chain("two")).await;
    let new_hash = deployment.field(ENV_HASH).await;
    assert!(old_hash.is_string() && new_hash.is_string() && new_hash != old_hash, "{old_hash} {new_hash}");
    eventually("three new Pods and no other", async || {
        let pods = deployment.pods().await;
        let is_new = |pod: &Value| pod["metadata"]["annotations"]["smith.atlassian.com/envRefHash"] == new_hash;
        ensure(pods.len() == 3 && pods.iter().all(is_new), json!(pods))
    })
    .await;
    assert_eq!(deployment.field("/spec/replicas").await, 3);
    assert_eq!(service.version().await, version);
}

#[tokio::test]
async fn a_deleted_bundles_objects_go_after_those_that_depend_on_them() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("bundle").resync().start().await;
    let bundle = apply_until_ready(&cluster, &chain("one")).await;
    let objects = [("Service", "s"), ("Deployment", "d"), ("ConfigMap", "c")];
    let [service, deployment, settings] = objects.map(|(kind, name)| cluster.object(kind, name));
    service.hold().await;
    let audit = host.audit();

    bundle.delete().await;
    service.terminating().await;
    tokio::join!(deployment.stays_alive(), settings.stays_alive());
    service.release().await;
    bundle.gone().await;
    assert_eq!((deployment.try_get().await, settings.try_get().await), (None, None));
    let mut writes = audit.writes();
    writes.retain(|write| write.starts_with("delete") || write == "patch bundles/shop");
    writes.dedup();
    let order = ["delete deployments/d", "delete configmaps/c", "patch bundles/shop"].map(String::from);
    assert!(writes.ends_with(&order), "{writes:?}");
}

#[tokio::test]
async fn a_root_of_a_retired_api_says_what_is_missing_and_nothing_is_created() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("bundle").start().await;
    let retired = json!({"apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": "root"}});
    let bundle = apply(&cluster, &[resource(retired, &[]), resource(config_map("leaf"), &["root"])]).await;
    bundle.condition_because("Error", "True", "RetriableError").await;
    assert_contains(bundle.field("/status/resourceStatuses").await, &["extensions/v1beta1", "DependenciesNotReady"]);
    assert_eq!(cluster.names("ConfigMap").await, ["pintle-bundle"]);
}
