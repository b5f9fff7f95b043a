//! Which kinds can be used, and their readiness.

use super::*;

const ENABLED: &str = "smith.atlassian.com/SupportEnabled";

fn crd(plural: &str, scope: &str, annotations: Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com"), "annotations": annotations},
        "spec": {
            "group": "example.com", "scope": scope, "names": {"kind": "Goose", "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

fn object(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it"}})
}

#[test]
fn a_custom_kind_is_usable_once_its_crd_opts_in_whatever_its_plural() {
    for plural in ["gooses", "geese"] {
        let mut cluster = start(&[resource(&object("example.com/v1", "Goose"), &[])]);
        assert_eq!(state(&cluster, "it"), "InProgress+RetriableError");
        cluster.apply(crd(plural, "Namespaced", json!({ENABLED: "false"})));
        cluster.settle();
        assert!(message(&cluster, "it").contains(ENABLED), "{}", message(&cluster, "it"));
        assert_eq!(cluster.children(this()), [""; 0]);
        cluster.apply(crd(plural, "Namespaced", json!({ENABLED: "true"})));
        cluster.settle();
        assert!(is_ready(&cluster));
    }
}

#[test]
fn a_custom_object_is_ready_when_the_field_that_its_crd_names_has_the_value() {
    let (mut cluster, goose) = (Cluster::new(crate::plugin()), object("example.com/v1", "Goose"));
    let annotations = json!({
        ENABLED: "true",
        "smith.atlassian.com/CrReadyWhenFieldPath": "{$.status.fed}",
        "smith.atlassian.com/CrReadyWhenFieldValue": "true",
    });
    cluster.apply(crd("gooses", "Namespaced", annotations));
    set(&mut cluster, &[resource(&goose, &[])]);
    for (fed, expected) in [(false, "InProgress"), (true, "Ready")] {
        cluster.edit_status(&goose, json!({"fed": fed}));
        cluster.settle();
        assert_eq!(state(&cluster, "it"), expected);
    }
}

#[test]
fn any_other_kind_or_version_is_a_retriable_error() {
    for (api_version, kind, scope, expected) in [
        ("v1", "Pod", "Namespaced", "not built in"),
        ("rbac.authorization.k8s.io/v1", "RoleBinding", "Namespaced", "not built in"),
        ("apps/v1beta2", "Deployment", "Namespaced", "use apps/v1"),
        ("example.com/v2", "Goose", "Namespaced", "does not serve that version"),
        ("example.com/v1", "Goose", "Cluster", "not namespaced"),
    ] {
        let mut cluster = Cluster::new(crate::plugin());
        cluster.apply(crd("gooses", scope, json!({ENABLED: "true"})));
        set(&mut cluster, &[resource(&object(api_version, kind), &[])]);
        assert_eq!(state(&cluster, "it"), "InProgress+RetriableError");
        assert!(message(&cluster, "it").contains(expected), "{}", message(&cluster, "it"));
        assert_eq!(cluster.children(this()), [""; 0]);
    }
}

#[test]
fn an_ingress_needs_no_address_to_be_ready() {
    let ingress = resource(&object("networking.k8s.io/v1", "Ingress"), &[]);
    assert!(is_ready(&start(&[ingress, resource(&config_map("next", ""), &["it"])])));
}

#[test]
fn a_deployment_past_its_deadline_is_a_terminal_error_until_it_is_edited() {
    let web = deployment("web", "app:1");
    let mut cluster = start(&[resource(&web, &[])]);
    cluster.make_failed(&web, "too slow");
    cluster.settle();
    assert_eq!(state(&cluster, "web"), "TerminalError");
    set(&mut cluster, &[resource(&deployment("web", "app:2"), &[])]);
    assert_eq!(state(&cluster, "web"), "InProgress");
}
