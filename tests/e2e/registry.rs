//! The `registry` plugin: its children, what it takes over, its settings and its teardown.

mod settings;
mod takeover;

use pintle_tests::*;

use crate::fixtures::{live_pods, stays_frozen};

const SERVER: &str = "/spec/template/spec/containers/0";
const MEM_IMAGE: &str = "quay.io/apicurio/apicurio-registry-mem:2.6.4.Final";
const CHILDREN: [(&str, &str); 5] = [
    ("Deployment", "shelf-deployment"),
    ("Service", "shelf-service"),
    ("Ingress", "shelf-ingress"),
    ("NetworkPolicy", "shelf-networkpolicy"),
    ("PodDisruptionBudget", "shelf-pdb"),
];

async fn apply(cluster: &Cluster, spec: Value) -> Object {
    let metadata = json!({"name": "shelf"});
    cluster
        .apply(json!({"apiVersion": "registry.apicur.io/v1", "kind": "ApicurioRegistry", "metadata": metadata, "spec": spec}))
        .await
}

async fn apply_until_ready(cluster: &Cluster, spec: Value) -> Object {
    let registry = apply(cluster, spec).await;
    registry.condition_because("Ready", "True", "Reconciled").await;
    registry
}

fn children(cluster: &Cluster) -> [Object; 5] {
    CHILDREN.map(|(kind, name)| cluster.object(kind, name))
}

async fn is_misconfigured(registry: &Object, reason: &str, field: &str) {
    assert_contains(&registry.condition_because("ConfigurationError", "True", reason).await["message"], &[field]);
    registry.condition_because("Ready", "False", "Error").await;
}

#[tokio::test]
async fn a_registry_gets_five_labelled_children_and_its_spec_stays_as_it_was_written() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("registry").resync().start().await;
    let spec = json!({"configuration": {"persistence": "mem"}});
    cluster.hang_pods().await;
    apply(&cluster, spec.clone()).await.condition_because("Ready", "False", "Reconciling").await;
    cluster.recover_pods().await;
    let registry = apply_until_ready(&cluster, spec.clone()).await;

    let [deployment, service, ingress, policy, budget] = children(&cluster);
    let mut labelled = deployment.pods().await;
    assert_eq!(labelled[0]["spec"]["containers"][0]["image"], MEM_IMAGE);
    for child in children(&cluster) {
        assert_eq!(child.field("/metadata/ownerReferences/0/uid").await, registry.uid().await);
        labelled.push(child.get().await);
    }
    for (value, keys) in [
        ("shelf", ["app", "apicur.io/name", "app.kubernetes.io/instance"].as_slice()),
        ("apicurio-registry", &["apicur.io/type", "app.kubernetes.io/name"]),
        ("2.6.4.Final", &["apicur.io/version", "app.kubernetes.io/version"]),
    ] {
        for metadata in labelled.iter().map(|object| &object["metadata"]) {
            assert!(keys.iter().all(|key| metadata["labels"][key] == value), "{metadata:#}");
        }
    }
    let (selector, host_name) = (json!({"app": "shelf"}), format!("shelf.{}", cluster.namespace()));
    assert_eq!(service.field("/spec/selector").await, selector);
    assert_eq!(policy.field("/spec/podSelector/matchLabels").await, selector);
    assert_eq!(budget.field("/spec").await, json!({"maxUnavailable": 1, "selector": {"matchLabels": selector}}));
    let backend = json!({"service": {"name": "shelf-service", "port": {"number": 8080}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    assert_eq!(ingress.field("/spec/rules").await, json!([{"host": host_name, "http": {"paths": paths}}]));

    host.stays_quiet(&registry).await;
    let stored = registry.get().await;
    let listed = CHILDREN.map(|(kind, name)| json!({"kind": kind, "name": name, "namespace": cluster.namespace()}));
    assert_eq!(stored["status"]["managedResources"], json!(listed));
    assert_eq!(stored["status"]["info"]["host"], host_name);
    assert_eq!((&stored["metadata"]["generation"], &stored["spec"]), (&json!(1), &spec));
    assert_eq!(items(&stored["status"]["conditions"]).len(), 1);
    let table = cluster.kubectl(&["get", "apicurioregistries"]).succeeds().await;
    assert_contains(table, &["PERSISTENCE", "mem", "HOST", &host_name]);
}

#[tokio::test]
async fn a_deleted_or_edited_deployment_is_repaired_and_keeps_what_others_added() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("registry").start().await;
    apply_until_ready(&cluster, json!({})).await;
    let [deployment, ..] = children(&cluster);
    let uid = deployment.uid().await;
    deployment.delete().await;
    deployment.recreated(&uid).await;

    let image = format!("{SERVER}/image");
    deployment.annotate("example.com/note", "mine").await;
    deployment.set(&image, "other:1").await;
    assert_eq!(deployment.has(&image, MEM_IMAGE).await["metadata"]["annotations"]["example.com/note"], "mine");
}

#[tokio::test]
async fn children_can_be_turned_off_and_a_preview_adds_a_sidecar_but_no_tolerations() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("registry").resync().start().await;
    apply_until_ready(&cluster, json!({})).await;
    let mut spec = json!({"deployment": {
        "replicas": 3,
        "managedResources": {"disableIngress": true, "disableNetworkPolicy": true, "disablePodDisruptionBudget": true},
        "podTemplateSpecPreview": {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}},
    }});
    let registry = apply_until_ready(&cluster, spec.clone()).await;
    let [deployment, _, optional @ ..] = children(&cluster);
    for child in optional {
        child.gone().await;
    }
    registry.has("/status/managedResources/2", Value::Null).await;
    let pods = live_pods(&deployment).await;
    assert_eq!(pods.iter().map(|pod| items(&pod["spec"]["containers"]).len()).collect::<Vec<_>>(), [2, 2, 2]);

    let audit = host.audit();
    spec["deployment"]["podTemplateSpecPreview"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    spec["deployment"]["managedResources"] = json!({"disableIngress": false});
    apply(&cluster, spec).await;
    is_misconfigured(&registry, "InvalidValue", "podTemplateSpecPreview.spec.tolerations").await;
    stays_frozen(&host, &audit, &registry).await;
}

#[tokio::test]
async fn a_deleted_registry_loses_its_ingress_then_its_service_then_the_rest() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("registry").resync().start().await;
    let registry = apply_until_ready(&cluster, json!({})).await;
    let [deployment, service, ingress, ..] = children(&cluster);
    service.hold().await;
    let audit = host.audit();
    registry.delete().await;
    ingress.gone().await;
    service.terminating().await;
    registry.condition_saying("Ready", "False", &["Service/shelf-service"]).await;
    deployment.stays_alive().await;
    let mut deletes = audit.writes();
    deletes.retain(|write| write.starts_with("delete"));
    assert_eq!(deletes, ["delete ingresses/shelf-ingress", "delete services/shelf-service"]);

    service.release().await;
    registry.gone().await;
    for child in children(&cluster) {
        assert_eq!(child.try_get().await, None);
    }
}
