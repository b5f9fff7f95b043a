//! A registry from its start, or its takeover, to its end.

use super::*;

fn stray(name: &str, selected: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"app": "shelf"}},
        "spec": {"selector": {"matchLabels": selected}, "template": {"metadata": {"labels": selected}}},
    })
}

#[test]
fn each_example_becomes_ready_and_then_costs_no_write() {
    let examples = [
        include_str!("../../examples/in-memory.yaml"),
        include_str!("../../examples/kafka.yaml"),
        include_str!("../../examples/sql.yaml"),
    ];
    for example in examples {
        let mut cluster = Cluster::new(plugin());
        cluster.set_auto_ready(true);
        let registry = cluster.apply_yaml(example).pop().unwrap();
        cluster.settle();
        assert_eq!(cluster.condition(&registry, "Ready").reason, "Reconciled");
        cluster.take_writes();
        cluster.restart();
        cluster.settle();
        assert_eq!(cluster.take_writes(), [""; 0]);
    }
}

#[test]
fn the_crd_fills_in_no_field() {
    let crd = &plugin().manifest()["crds"][0];
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    assert!(fields.is_object() && !fields.to_string().contains("\"default\":"));
}

#[test]
fn a_failed_write_is_an_error_but_not_one_of_configuration() {
    let cluster = Cluster::new(plugin());
    cluster.refuse(service(), "no ports left");
    let (cluster, registry) = start(cluster, json!({}));
    let ready = cluster.condition(&registry, "Ready");
    assert_eq!(ready.reason, "Error");
    assert!(ready.message.starts_with("Service/shelf-service") && ready.message.contains("no ports left"));
    assert_eq!(cluster.object(&registry).condition("ConfigurationError"), None);
    assert!(!cluster.children(&registry).contains(&"Ingress/shelf-ingress".into()));
}

#[test]
fn a_registry_is_ready_only_with_just_the_replicas_that_it_asks_for() {
    let (mut cluster, registry) = settled(json!({}));
    assert_eq!(cluster.condition(&registry, "Ready").reason, "Reconciling");
    cluster.make_ready(workload());
    for (count, reason) in [(2, "Reconciling"), (1, "Reconciled")] {
        cluster
            .edit_status(workload(), json!({"replicas": count, "updatedReplicas": count, "availableReplicas": count}));
        cluster.settle();
        assert_eq!(cluster.condition(&registry, "Ready").reason, reason);
    }
}

#[test]
fn a_deployment_that_the_parent_controls_is_chosen_over_an_unowned_one() {
    let mut cluster = Cluster::new(plugin());
    let registry = cluster.apply(manifest(json!({})));
    let mut inherited = stray("inherited", &json!({"app": "shelf"}));
    inherited["metadata"]["ownerReferences"] = json!([{
        "apiVersion": registry.api_version, "kind": registry.kind, "name": registry.name,
        "uid": cluster.object(&registry).uid(), "controller": true,
    }]);
    cluster.apply(inherited);
    cluster.apply(stray("another", &json!({"app": "shelf"})));
    cluster.settle();
    assert_eq!(cluster.children(&registry)[..2], ["Deployment/inherited", "Ingress/shelf-ingress"]);
}

#[test]
fn the_service_finds_the_pods_of_a_deployment_that_selects_another_app() {
    let (cluster, selected) = (Cluster::new(plugin()), json!({"app": "older"}));
    cluster.apply(stray("shelf-deployment", &selected));
    cluster.edit(workload(), json!({"metadata": {"labels": null}}));
    let (cluster, _) = start(cluster, json!({}));
    assert_eq!(field(&cluster, "/spec/selector/matchLabels"), selected);
    assert_eq!(field(&cluster, "/spec/template/metadata/labels/app"), "older");
    assert_eq!(cluster.object(service())["spec"]["selector"], selected);
}

#[test]
fn even_an_invalid_registry_loses_its_ingress_before_anything_else() {
    let (mut cluster, registry) = settled(json!({}));
    let ingress = ObjectRef::new("networking.k8s.io/v1", "Ingress", "shelf-ingress");
    cluster.hold(&ingress);
    cluster.edit(&registry, json!({"spec": {"configuration": {"persistence": "tape"}}}));
    cluster.delete(&registry);
    cluster.settle();
    assert_eq!(cluster.condition(&registry, "Ready").message, "waits for Ingress/shelf-ingress to go");
    assert!(cluster.object(&ingress).is_terminating() && !cluster.object(service()).is_terminating());

    cluster.release(&ingress);
    cluster.settle();
    assert!([registry, service(), workload()].iter().all(|target| cluster.get(target).is_none()));
}
