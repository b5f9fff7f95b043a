//! What is there before the plugin: Deployments, and another operator's CRD.

use super::*;

/// A Deployment that is labelled for the registry, with a selector of its own.
fn earlier(name: &str) -> Value {
    let selected = json!({"instance": name});
    let server = json!({"name": "registry", "image": "registry:old", "env": [{"name": "EARLIER", "value": "1"}]});
    let pod = json!({"containers": [server, {"name": "exporter", "image": "exporter:1"}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"app": "shelf"}},
        "spec": {
            "selector": {"matchLabels": selected}, "strategy": {"type": "Recreate"},
            "template": {"metadata": {"labels": selected}, "spec": pod},
        },
    })
}

async fn controlled_by(owner: &Object, mut manifest: Value) -> Value {
    let owner = owner.get().await;
    manifest["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"], "controller": true,
    }]);
    manifest
}

#[tokio::test]
async fn a_sole_unowned_deployment_is_adopted_under_its_own_name_and_goes_with_the_registry() {
    let cluster = Cluster::shared().await;
    let (legacy, leaving) = (cluster.create(earlier("legacy")).await, cluster.create(earlier("leaving")).await);
    leaving.hold().await;
    leaving.delete().await;
    let before = legacy.get().await;
    let host = cluster.host("registry").resync().start().await;
    let registry = apply_until_ready(&cluster, json!({})).await;

    let adopted = legacy.get().await;
    assert_eq!(adopted["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(adopted["spec"]["selector"], before["spec"]["selector"]);
    assert_eq!(adopted["metadata"]["ownerReferences"][0]["uid"], registry.uid().await);
    let template = &adopted["spec"]["template"];
    assert_eq!(
        [&template["metadata"]["labels"]["app"], &template["metadata"]["labels"]["instance"]],
        ["shelf", "legacy"]
    );
    let containers = items(&template["spec"]["containers"]);
    assert_eq!(containers.iter().map(|it| &it["image"]).collect::<Vec<_>>(), [MEM_IMAGE, "exporter:1"]);
    assert_contains(&containers[0]["env"], &["EARLIER", "QUARKUS_PROFILE"]);
    assert_eq!(registry.field("/status/managedResources/0/name").await, "legacy");
    host.stays_quiet(&registry).await;
    assert_eq!(cluster.names("Deployment").await, ["leaving", "legacy"]);

    registry.delete().await;
    registry.gone().await;
    assert_eq!(cluster.names("Deployment").await, ["leaving"]);
    leaving.release().await;
}

#[tokio::test]
async fn one_of_several_deployments_or_another_controllers_is_left_alone() {
    let cluster = Cluster::shared().await;
    let (first, second) = (cluster.create(earlier("first")).await, cluster.create(earlier("second")).await);
    let mut host = cluster.host("registry").start().await;
    let registry = apply_until_ready(&cluster, json!({})).await;
    assert_eq!(cluster.names("Deployment").await, ["first", "second", "shelf-deployment"]);
    registry.delete().await;
    registry.gone().await;

    second.delete().await;
    let owner = cluster.create(crate::fixtures::config_map("owner")).await;
    first.patch(controlled_by(&owner, json!({})).await).await;
    // A new host cannot have missed either change.
    host.restart().await;
    apply_until_ready(&cluster, json!({})).await;
    assert_eq!(cluster.names("Deployment").await, ["first", "shelf-deployment"]);
    let writes = host.whole_audit().writes_to("deployments");
    assert!(writes.iter().all(|write| write.ends_with("/shelf-deployment")), "{writes:?}");
}

/// It has no `observedGeneration`, and its conditions are one value with more required fields than the plugin's.
fn foreign_crd() -> Value {
    let record = |fields: &[&str]| {
        let properties: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
        json!({"type": "object", "properties": properties, "required": fields})
    };
    let status = json!({"type": "object", "properties": {
        "info": record(&["host"]),
        "managedResources": {"type": "array", "items": record(&["kind", "name", "namespace"])},
        "conditions": {"type": "array", "items": record(&["type", "status", "reason", "message", "lastTransitionTime"])},
    }});
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "apicurioregistries.registry.apicur.io"},
        "spec": {
            "group": "registry.apicur.io", "scope": "Namespaced",
            "names": {"kind": "ApicurioRegistry", "plural": "apicurioregistries"},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}},
            }],
        },
    })
}

#[tokio::test]
async fn another_operators_crd_stays_as_it_is_and_its_registry_is_served() {
    let cluster = Cluster::dedicated().await;
    cluster.create(foreign_crd()).await;
    let registry = apply(&cluster, json!({"deployment": {"host": "shelf.example.com"}})).await;
    let stale = json!({
        "type": "ConfigurationError", "status": "True", "reason": "Earlier", "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    registry.patch_status(json!({"info": {"host": "earlier.example.com"}, "conditions": [stale]})).await;
    let inherited = cluster.create(controlled_by(&registry, earlier("inherited")).await).await;

    let host = cluster.host("registry").resync().start().await;
    registry.ready().await;
    let stored = registry.has("/status/info/host", "shelf.example.com").await;
    assert_eq!(*condition(&stored, "ConfigurationError"), Value::Null);
    assert_eq!(inherited.field(&format!("{SERVER}/image")).await, MEM_IMAGE);
    assert_eq!(cluster.names("Deployment").await, ["inherited"]);
    host.stays_quiet(&registry).await;
    let mut writes = host.whole_audit().requests();
    writes.retain(|it| it.resource == "customresourcedefinitions" && it.is_write() && it.code != Some(409));
    assert!(writes.is_empty(), "{writes:#?}");

    // This CRD lets through what the plugin's own would refuse.
    let audit = host.audit();
    apply(&cluster, json!({"deployment": {"host": "Not a host"}})).await;
    is_misconfigured(&registry, "InvalidValue", "spec.deployment.host").await;
    stays_frozen(&host, &audit, &registry).await;
}
