//! Outside edits of the fields that a plugin sets are undone, and other edits are left.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

/// Replaces the value at `pointer` as `kubectl edit` would, and waits until it is as it was.
async fn assert_repaired(cluster: &Cluster, (child, pointer, edit): (Value, String, Value)) {
    let parent = ready_echo(cluster, name_of(&child), json!({"objects": [child]})).await;
    let child = live(cluster, &child);
    let (uid, before) = (child.uid().await, child.field(&pointer).await);
    assert_ne!(child.set(&pointer, edit).await.pointer(&pointer), Some(&before), "the edit of {child} is none");
    let seen = async || {
        let (now, standing) = (child.field(&pointer).await, parent.field("/status/conditions/0/message").await);
        ensure(now == before, format!("{now}, and the parent says {standing}"))
    };
    eventually(format!("{child} to have {before} at {pointer} again"), seen).await;
    parent.ready().await;
    assert_eq!(child.uid().await, uid);
}

fn case(child: Value, pointer: &str, edit: Value) -> (Value, String, Value) {
    (child, pointer.to_owned(), edit)
}

/// A Deployment that has `ours` at a pointer, which is then edited to `theirs`.
fn in_deployment(name: &str, pointer: &str, ours: Value, theirs: Value) -> (Value, String, Value) {
    case(deployment(name).with(pointer, ours), pointer, theirs)
}

#[tokio::test]
async fn changed_removed_and_extended_values_are_repaired() {
    let (cluster, _host) = serving().await;
    let (args, env) = (format!("{CONTAINER}/args"), format!("{CONTAINER}/env"));
    let cases = [
        case(note("changed", "1"), VALUE, json!("2")),
        case(note("emptied", "1"), "/data", json!({})),
        case(note("blank", ""), "/data", json!({})),
        case(note("labelled", "1").with("/metadata/labels/team", "blue"), "/metadata/labels/team", json!("red")),
        case(note("disowned", "1"), OWNERS, json!([])),
        case(secret("key", json!({"value": "1"})), VALUE, json!("Mg==")),
        case(service("selector"), "/spec/selector", json!({"app": "selector", "tier": "front"})),
        case(service("portless").with("/spec/clusterIP", "None"), "/spec/ports", json!([])),
        case(role("rules"), "/rules/0/verbs", json!(["get", "delete"])),
        case(role("powerless").with("/rules", json!([])), "/rules", role("")["rules"].clone()),
        case(role_binding("subjects"), "/subjects", json!([{"kind": "Group", "name": "everyone"}])),
        case(ingress("route"), "/spec/rules/0/http/paths/0/path", json!("/other")),
        in_deployment("appended", &args, json!(["a"]), json!(["a", "b"])),
        in_deployment("no-env", &env, json!([{"name": "A", "value": "1"}]), json!([])),
        in_deployment("blank-env", &env, json!([{"name": "A", "value": ""}]), json!([{"name": "A", "value": "1"}])),
        in_deployment("flag", "/spec/template/spec/hostNetwork", json!(false), json!(true)),
    ];
    each(cases, async |case| assert_repaired(&cluster, case).await).await;
}

#[tokio::test]
async fn edits_that_make_a_forced_apply_invalid_are_repaired() {
    let (cluster, _host) = serving().await;
    let (env, probe) = (format!("{CONTAINER}/env"), format!("{CONTAINER}/readinessProbe"));
    let literal = json!([{"name": "MODE", "value": "fast"}]);
    let referred = json!([{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "modes", "key": "mode"}}}]);
    let (scratch, mounted) = (json!({"name": "v", "emptyDir": {}}), json!({"name": "v", "configMap": {"name": "v"}}));
    let small = json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "100m"}});
    let other_bound = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "bound"}}});
    let cases = [
        case(service("port"), "/spec/ports", json!([{"name": "http", "port": 81}])),
        case(service("protocol"), "/spec/ports", json!([{"name": "http", "port": 80, "protocol": "UDP"}])),
        case(service("type").with("/spec/type", "ClusterIP"), "/spec/type", json!("NodePort")),
        in_deployment("literal", &env, literal.clone(), referred.clone()),
        in_deployment("referred", &env, referred, literal),
        in_deployment("volume", "/spec/template/spec/volumes", json!([scratch]), json!([mounted])),
        in_deployment("probe", &probe, json!({"httpGet": {"port": 80}}), json!({"tcpSocket": {"port": 80}})),
        in_deployment("limit", &format!("{CONTAINER}/resources"), json!({"requests": {"cpu": "1"}}), small),
        in_deployment("strategy", "/spec/strategy", json!({"type": "Recreate"}), json!({"type": "RollingUpdate"})),
        case(budget("bound"), "/spec", other_bound),
    ];
    each(cases, async |case| assert_repaired(&cluster, case).await).await;
}

#[tokio::test]
async fn an_edit_is_repaired_whichever_way_it_is_made() {
    let (cluster, _host) = serving().await;
    let objects = json!([
        note("applied", "1"),
        note("forced", "1"),
        note("replaced", "1"),
        note("cleared", "1"),
        deployment("web")
    ]);
    let parent = ready_echo(&cluster, "app", json!({"objects": objects})).await;
    cluster.kubectl(&["apply", "-f", "-"]).input(note("applied", "2")).succeeds().await;
    cluster.apply(note("forced", "2")).await;
    let (replaced, cleared) = (cluster.object("ConfigMap", "replaced"), cluster.object("ConfigMap", "cleared"));
    cluster.kubectl(&["replace", "-f", "-"]).input(replaced.get().await.with(VALUE, "2")).succeeds().await;
    cleared.patch(json!({"metadata": {"managedFields": [{}]}, "data": {"value": "2"}})).await;
    cluster.object("Deployment", "web").scale(1).await;

    for name in ["applied", "forced", "replaced", "cleared"] {
        cluster.object("ConfigMap", name).has(VALUE, "1").await;
    }
    cluster.object("Deployment", "web").has("/spec/replicas", 0).await;
    parent.ready().await;
}

#[tokio::test]
async fn additions_and_equal_values_from_others_cost_no_write() {
    let (cluster, host) = resyncing().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [note("shared", "1"), deployment("web")]})).await;
    let (web, audit) = (cluster.object("Deployment", "web"), host.audit());
    cluster.apply(note("shared", "1").with("/data/theirs", "2")).await.label("team", "blue").await;
    web.set(&format!("{CONTAINER}/env"), json!([{"name": "INJECTED", "value": "1"}])).await;
    cluster.kubectl(&["rollout", "restart", "deployment/web"]).succeeds().await;
    host.resyncs(&parent, 3).await;
    assert_none([audit.writes_to("configmaps"), audit.writes_to("deployments")].concat());
}

#[tokio::test]
async fn a_yielded_field_stays_with_whoever_took_it() {
    let (cluster, host) = serving().await;
    let resources = format!("{CONTAINER}/resources");
    let spec = |image: &str| {
        // A paused Deployment makes no Pods.
        let web = workload("Deployment", "web", 3).with("/spec/paused", true).with(IMAGE, image);
        let web = web.with(&resources, json!({"requests": {"cpu": "1"}}));
        let yields = ["spec.replicas", "spec.template.spec.containers[name=app].resources"];
        json!({"children": [{"object": web, "yields": yields, "readiness": "ready"}]})
    };
    let parent = ready_echo(&cluster, "app", spec("app:1")).await;
    let (web, audit) = (cluster.object("Deployment", "web"), host.audit());
    assert_eq!(web.field("/spec/replicas").await, 3);
    web.scale(7).await;
    web.set(&format!("{resources}/requests/cpu"), "2").await;
    nudge(&host, &parent).await;
    assert_none(audit.writes_to("deployments"));

    converge(&parent, spec("app:2")).await;
    assert_eq!(web.has(IMAGE, "app:2").await["spec"]["replicas"], 7);
    assert_eq!(web.field(&resources).await, json!({"requests": {"cpu": "2"}}));
}

#[tokio::test]
async fn a_field_that_the_plugin_stops_setting_returns_to_its_default() {
    let (cluster, _host) = serving().await;
    let spec = |web: Value| json!({"children": [{"object": web.with("/spec/paused", true), "readiness": "ready"}]});
    let parent = ready_echo(&cluster, "app", spec(workload("Deployment", "web", 3))).await;
    converge(&parent, spec(deployment("web").with("/spec/replicas", Value::Null))).await;
    assert_eq!(cluster.object("Deployment", "web").field("/spec/replicas").await, 1);
}
