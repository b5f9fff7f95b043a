//! Where server-side apply falls short, and what becomes of a write that the server refuses.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn a_key_dropped_from_string_data_leaves_the_secret() {
    let (cluster, host) = resyncing().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [secret("keys", json!({"a": "x", "b": "y"}))]})).await;
    let in_both_maps = secret("keys", json!({"a": "x", "c": "z"})).with("/data/c", "b2xk");
    converge(&parent, json!({"objects": [in_both_maps]})).await;
    assert_eq!(cluster.object("Secret", "keys").field("/data").await, json!({"a": "eA==", "c": "eg=="}));
    host.stays_quiet(&parent).await;
}

#[tokio::test]
async fn a_child_that_the_server_cannot_take_is_named_backed_off_from_and_holds_pruning() {
    let (cluster, host) = resyncing().await;
    let having = |name: &str, field: &str, value: Value| deployment(name).with(&format!("{CONTAINER}/{field}"), value);
    let cases = [
        (having("env", "env", json!([{"name": "MODE", "value": "a"}, {"name": "MODE", "value": "b"}])), "MODE"),
        (having("port", "ports", json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "TCP"}])), "53"),
        (having("unknown", "imag", json!("app:2")), "imag"),
        (having("type", "args", json!("--fast")), "args"),
        (having("quantity", "resources", json!({"limits": {"cpu": "lots"}})), "quantit"),
        (having("label", "name", json!("Not_A_Label")), "Not_A_Label"),
    ];
    each(cases, async |(bad, cause)| {
        let name = name_of(&bad);
        let parent = ready_echo(&cluster, name, json!({"objects": notes(&[name])})).await;
        parent.set("/spec", json!({"objects": [bad, note(&format!("{name}-sibling"), "1")]})).await;
        unready(&parent, "ChildInvalid", &[&format!("Deployment/{name}"), cause]).await;
        let tries = || host.whole_audit().writes_to("deployments").iter().filter(|write| write.ends_with(name)).count();
        let before = tries();
        host.resyncs(&parent, 4).await;
        assert!(tries() - before <= 2, "{name} was tried {} times", tries());
        assert_eq!(live(&cluster, &bad).try_get().await, None);
        assert_alive(&cluster.object("ConfigMap", name)).await;
        assert_alive(&cluster.object("ConfigMap", &format!("{name}-sibling"))).await;
    })
    .await;
}

#[tokio::test]
async fn one_port_may_be_listed_for_two_protocols() {
    let (cluster, _host) = serving().await;
    let ports = json!([{"containerPort": 53, "protocol": "TCP"}, {"containerPort": 53, "protocol": "UDP"}]);
    let pointer = format!("{CONTAINER}/ports");
    ready_echo(&cluster, "app", json!({"objects": [deployment("dns").with(&pointer, ports.clone())]})).await;
    assert_eq!(cluster.object("Deployment", "dns").field(&pointer).await, ports);
}

/// Pairs of forms that no update leads between, and the field that the server names.
fn immutable_changes() -> Vec<(Value, Value, &'static str)> {
    let change = |old: Value, pointer: &str, value: Value, field| (old.clone(), old.with(pointer, value), field);
    let reselect = |old: Value| (old.clone(), with_another_selector(old), "spec.selector");
    let set = |name: &str| workload("StatefulSet", name, 0);
    vec![
        reselect(deployment("deployment")),
        reselect(workload("ReplicaSet", "replicas", 0)),
        change(job("job"), IMAGE, json!("app:2"), "spec.template"),
        change(secret("type", json!({"value": "1"})), "/type", json!("example.com/key"), "type"),
        change(
            secret("sealed", json!({"value": "1"})).with("/immutable", true),
            "/stringData/value",
            json!("2"),
            "data",
        ),
        change(note("frozen", "1").with("/immutable", true), VALUE, json!("2"), "data"),
        change(service("to-headless"), "/spec/clusterIP", json!("None"), "spec.clusterIP"),
        change(service("from-headless").with("/spec/clusterIP", "None"), "/spec/clusterIP", Value::Null, "clusterIP"),
        change(set("claims"), "/spec/volumeClaimTemplates", json!([claim("data")]), "spec"),
        change(set("policy"), "/spec/podManagementPolicy", json!("Parallel"), "spec"),
        change(role_binding("binding"), "/roleRef/name", json!("another"), "roleRef"),
        change(pod("pod"), "/spec/containers/0/args", json!(["--fast"]), "spec"),
    ]
}

#[tokio::test]
async fn an_immutable_field_is_reported_under_apply_and_changed_once_under_replace() {
    let (cluster, host) = serving().await;
    each(immutable_changes(), async |(old, new, field)| {
        let parent = ready_echo(&cluster, name_of(&old), json!({"objects": [old]})).await;
        let child = live(&cluster, &old);
        let uid = child.uid().await;
        let deleted = || {
            let of_child = |request: &Request| request.verb == "delete" && request.name == child.name();
            host.whole_audit().requests().into_iter().filter(|it| of_child(it) && it.code != Some(409)).count()
        };
        parent.set("/spec", json!({"objects": [new]})).await;
        unready(&parent, "ChildInvalid", &[&child.to_string(), field]).await;
        assert_eq!((child.uid().await, deleted()), (uid.clone(), 0), "for {child}");
        assert_contains(parent.stalled().await, &["`replace`"]);

        converge(&parent, writing("replace", new)).await;
        assert_ne!(child.uid().await, uid, "for {child}");
        assert_eq!(deleted(), 1, "for {child}");
    })
    .await;
}

#[tokio::test]
async fn replace_deletes_nothing_for_a_change_that_applies_or_a_form_that_is_invalid_in_itself() {
    let (cluster, host) = serving().await;
    let spec = |web: Value| writing("replace", web);
    let parent = ready_echo(&cluster, "app", spec(deployment("web"))).await;
    converge(&parent, spec(deployment("web").with(IMAGE, "app:2"))).await;
    let hollow = deployment("web").with("/spec/template/spec/containers", json!([]));
    for invalid in [hollow.clone(), with_another_selector(hollow)] {
        parent.set("/spec", spec(invalid)).await;
        unready(&parent, "ChildInvalid", &["Deployment/web", "containers"]).await;
    }
    assert_eq!(cluster.object("Deployment", "web").field(IMAGE).await, "app:2");
    assert_contains(host.whole_audit().writes().join("\n"), &["(dry run)"]);
    assert_none(deletions(host.whole_audit()));
}

#[tokio::test]
async fn a_service_is_replaced_with_its_own_node_port_but_not_for_one_that_it_cannot_have() {
    const NODE_PORT: &str = "/spec/ports/0/nodePort";
    let (cluster, host) = serving().await;
    let exposed = |name: &str| service(name).with("/spec/type", "NodePort");
    let taken = cluster.create(exposed("other")).await.field(NODE_PORT).await;
    // The old form mentions the other's port, though it does not hold it.
    let old = exposed("web").with("/spec/ports/0/targetPort", taken.clone());
    let parent = ready_echo(&cluster, "app", writing("replace", old)).await;
    let web = cluster.object("Service", "web");
    let (uid, own) = (web.uid().await, web.field(NODE_PORT).await);
    let twice = json!([{"name": "a", "port": 80, "nodePort": own}, {"name": "b", "port": 81, "protocol": "UDP", "nodePort": own}]);
    // The dynamic range starts above this address.
    let moved =
        web.field("/spec/clusterIP").await.as_str().unwrap().split('.').take(2).collect::<Vec<_>>().join(".") + ".0.9";
    let moved = exposed("web").with("/spec/clusterIP", moved);
    for refused in [moved.clone().with(NODE_PORT, taken), moved.clone().with("/spec/ports", twice)] {
        parent.set("/spec", writing("replace", refused)).await;
        unready(&parent, "ChildInvalid", &["Service/web", "already allocated"]).await;
    }
    assert_none(deletions(host.whole_audit()));
    converge(&parent, writing("replace", moved.with(NODE_PORT, own.clone()))).await;
    assert_eq!(web.recreated(&uid).await.pointer(NODE_PORT), Some(&own));
}

#[tokio::test]
async fn a_field_that_somebody_set_is_not_removed_to_make_way_for_a_new_value() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [deployment("web")]})).await;
    let (web, surge) = (cluster.object("Deployment", "web"), "/spec/strategy/rollingUpdate/maxSurge");
    web.set(surge, 3).await;
    parent.set("/spec", json!({"objects": [deployment("web").with("/spec/strategy/type", "Recreate")]})).await;
    unready(&parent, "ChildInvalid", &["has set spec.strategy.rollingUpdate: remove that field"]).await;
    assert_eq!(web.field(surge).await, 3);
    web.set("/spec/strategy", json!({"type": "Recreate"})).await;
    parent.ready().await;
}

#[tokio::test]
async fn a_default_that_nobody_owns_does_not_block_a_new_value() {
    let (cluster, host) = serving().await;
    let change = |old: Value, pointer: &'static str, value: &'static str| (old, pointer, value);
    let cases = [
        change(deployment("recreate"), "/spec/strategy/type", "Recreate"),
        change(workload("StatefulSet", "on-delete", 0), "/spec/updateStrategy/type", "OnDelete"),
        change(daemon_set("agent"), "/spec/updateStrategy/type", "OnDelete"),
        change(service("internal").with("/spec/type", "LoadBalancer"), "/spec/type", "ClusterIP"),
        change(service("fickle").with("/spec/sessionAffinity", "ClientIP"), "/spec/sessionAffinity", "None"),
    ];
    each(cases, async |(old, pointer, value)| {
        let parent = ready_echo(&cluster, name_of(&old), json!({"objects": [old]})).await;
        let child = live(&cluster, &old);
        converge(&parent, json!({"objects": [old.with(pointer, value)]})).await;
        assert_eq!(child.field(pointer).await, value);
    })
    .await;
    assert_none(deletions(host.whole_audit()));
}

#[tokio::test]
async fn a_key_that_an_adopted_object_had_before_goes_when_the_plugin_drops_it() {
    let (cluster, _host) = serving().await;
    let commands = [("applied", &["apply"][..]), ("created", &["create"]), ("server", &["apply", "--server-side"])];
    each(commands, async |(name, command)| {
        let with_keys = |data: Value| manifest("v1", "ConfigMap", name, json!({"data": data}));
        let spec = |data: Value| json!({"children": [{"object": with_keys(data), "adopt": true}]});
        let both = json!({"a": "1", "b": "2"});
        cluster.kubectl(&[command, &["-f", "-"]].concat()).input(with_keys(both.clone())).succeeds().await;
        let child = cluster.apply_as("another-controller", with_keys(json!({"theirs": "3"}))).await;
        let uid = child.uid().await;

        let parent = ready_echo(&cluster, name, spec(both)).await;
        converge(&parent, spec(json!({"a": "1"}))).await;
        assert_eq!((child.field("/data").await, child.uid().await), (json!({"a": "1", "theirs": "3"}), uid), "{name}");
    })
    .await;
}

#[tokio::test]
async fn a_key_that_is_dropped_after_the_field_managers_were_cleared_still_goes() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [note("a", "1").with("/data/more", "2")]})).await;
    let child = cluster.object("ConfigMap", "a");
    child.patch(json!({"metadata": {"managedFields": [{}]}})).await;
    converge(&parent, json!({"objects": [note("a", "1")]})).await;
    assert_eq!(child.field("/data").await, json!({"value": "1"}));
}

#[tokio::test]
async fn a_child_over_a_limit_of_the_server_is_reported_and_its_old_form_stays() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"misbehave": {"hugeOutput": 1}})).await;
    for size in [1_100_000, 3_200_000] {
        parent.set("/spec/misbehave/hugeOutput", size).await;
        unready(&parent, "ChildInvalid", &["ConfigMap/app-huge"]).await;
    }
    assert_eq!(cluster.object("ConfigMap", "app-huge").field(VALUE).await, "x");
}
