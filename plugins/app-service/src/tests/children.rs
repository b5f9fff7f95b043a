use super::*;
use crate::children::{CONFIG_HASH, LABEL};

#[test]
fn the_spec_reaches_the_children() {
    let mut spec = lists("a");
    spec["workload"] = json!({"template": {"metadata": {"labels": {"tier": "front", LABEL: "other"}}}});
    spec["ingresses"][0]["annotations"] = json!({"note": "public"});
    let rig = Rig::succeeded(spec);
    assert_eq!(rig.children(), "ConfigMap/a Deployment/shop Ingress/a Secret/a Service/a");
    for name in rig.children().split(' ') {
        let child = rig.0.object(at(name));
        assert_eq!((child.label(LABEL), &child.controller().unwrap()["name"]), (Some("shop"), &json!("shop")));
    }
    let (workload, secret) = (rig.0.object(at("Deployment/shop")), rig.0.object(at("Secret/a")));
    assert_eq!(workload["spec"]["selector"]["matchLabels"], json!({LABEL: "shop"}));
    assert_eq!(workload["spec"]["template"]["metadata"]["labels"], json!({"tier": "front", LABEL: "shop"}));
    assert_eq!(rig.0.object(at("Service/a"))["spec"]["selector"], json!({LABEL: "shop"}));
    assert_eq!(rig.0.object(at("Ingress/a")).annotation("note"), Some("public"));
    assert_eq!((&secret["type"], secret.secret_bytes("k")), (&json!("Opaque"), Some(b"hunter2".to_vec())));
}

#[test]
fn the_examples_become_ready_and_then_cost_no_write() {
    let mut cluster = Cluster::new(plugin());
    cluster.set_auto_ready(true);
    let examples = [include_str!("../../examples/storefront.yaml"), include_str!("../../examples/baskets.yaml")];
    let apps = examples.map(|example| cluster.apply_yaml(example)).concat();
    cluster.settle();
    assert!(apps.iter().all(|app| cluster.object(app).is_true("Ready")));
    cluster.take_writes();
    cluster.restart();
    cluster.settle();
    assert_eq!((cluster.take_writes(), cluster.next_wake()), (vec![], None));
}

#[test]
fn the_namespace_is_made_without_an_owner_and_outlives_the_parent() {
    let mut rig = Rig::succeeded(lists("a"));
    rig.0.delete(shop());
    rig.0.settle();
    assert!(rig.0.get(at("Deployment/shop")).is_none());
    assert!(rig.0.object(at("Namespace/acme"))["metadata"]["ownerReferences"].is_null());
}

#[test]
fn the_config_hash_follows_the_config_maps_but_not_their_order() {
    let (a, b) = (json!({"name": "a", "data": {"k": "1"}}), json!({"name": "b"}));
    let mut rig = Rig::new(json!({"configMaps": [a, b]}));
    let mut hash_after = |spec: Value| {
        rig.edit(spec);
        rig.0.object(at("Deployment/shop"))["spec"]["template"]["metadata"]["annotations"][CONFIG_HASH].clone()
    };
    let first = hash_after(json!({}));
    assert_eq!(hash_after(json!({"configMaps": [b, a], "secrets": [{"name": "s"}]})), first);
    assert_ne!(hash_after(json!({"configMaps": [b, {"name": "a", "data": {"k": "2"}}]})), first);
}

#[test]
fn only_headless_and_a_secret_type_replace_an_object() {
    let mut rig = Rig::succeeded(lists("a"));
    let uids = |rig: &Rig| ["ConfigMap/a", "Secret/a", "Service/a"].map(|it| rig.0.object(at(it)).uid().to_owned());
    let (before, other_key) = (uids(&rig), json!([{"name": "a", "data": {"j": "v"}}]));
    let services = json!([{"name": "a", "type": "NodePort", "ports": [{"port": 81}]}]);
    rig.edit(json!({"configMaps": other_key, "secrets": other_key, "services": services}));
    assert_eq!(uids(&rig), before);
    assert_eq!(rig.0.object(at("ConfigMap/a"))["data"], json!({"j": "v"}));
    assert_eq!(rig.0.object(at("Secret/a"))["data"], json!({"j": "dg=="}));

    rig.edit(
        json!({"secrets": [{"name": "a", "type": "example.com/key"}], "services": [{"name": "a", "headless": true}]}),
    );
    let after = uids(&rig);
    assert_eq!([0, 1, 2].map(|index| after[index] == before[index]), [true, false, false]);
    assert_eq!(rig.0.object(at("Service/a"))["spec"]["clusterIP"], "None");
}

#[test]
fn what_old_pods_use_goes_after_the_rollout_and_the_rest_at_once() {
    let mut rig = Rig::succeeded(lists("a"));
    rig.edit(lists("b"));
    assert_eq!(rig.children(), "ConfigMap/a ConfigMap/b Deployment/shop Ingress/b Secret/a Secret/b Service/b");
    rig.roll_out("Deployment");
    assert_eq!(rig.children(), "ConfigMap/b Deployment/shop Ingress/b Secret/b Service/b");
}

#[test]
fn the_old_kind_of_workload_runs_until_the_new_one_is_rolled_out() {
    let both = "Deployment/shop Service/shop-headless StatefulSet/shop";
    let mut rig = Rig::succeeded(json!({}));
    rig.edit(json!({"workload": {"kind": "StatefulSet", "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}}));
    assert_eq!(rig.children(), both);
    rig.roll_out("StatefulSet");
    assert_eq!(rig.children(), "Service/shop-headless StatefulSet/shop");
    let spec = &rig.0.object(at("StatefulSet/shop"))["spec"];
    let fields =
        [&spec["serviceName"], &spec["podManagementPolicy"], &spec["volumeClaimTemplates"][0]["metadata"]["name"]];
    assert_eq!(fields, ["shop-headless", "Parallel", "data"]);

    rig.edit(json!({"workload": {"kind": "Deployment", "volumeClaimTemplates": null}}));
    assert_eq!(rig.children(), both);
    rig.roll_out("Deployment");
    assert_eq!(rig.children(), "Deployment/shop");
}
