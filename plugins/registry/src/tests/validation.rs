//! Specs that are refused.

use super::*;

/// Each with its reason, and the end of the field's name.
fn invalid_specs() -> Vec<(Value, &'static str, &'static str)> {
    let (missing, invalid) = ("MissingRequiredOption", "InvalidValue");
    let configured = |configuration: Value| json!({"configuration": configuration});
    let sql = |source: Value| configured(json!({"persistence": "sql", "sql": {"dataSource": source}}));
    let kafka = |security: Value| {
        configured(json!({"persistence": "kafkasql", "kafkasql": {"bootstrapServers": "b", "security": security}}))
    };
    let preview = |template: Value| json!({"deployment": {"podTemplateSpecPreview": template}});
    let containers = |containers: Value| preview(json!({"spec": {"containers": containers}}));
    vec![
        (configured(json!({"persistence": "tape"})), "InvalidPersistenceOption", "persistence"),
        (sql(json!({"userName": "me"})), missing, "dataSource.url"),
        (sql(json!({"url": "jdbc:x"})), missing, "dataSource.userName"),
        (configured(json!({"persistence": "kafkasql"})), missing, "bootstrapServers"),
        (kafka(json!({"tls": {"truststoreSecretName": "ca"}})), missing, "tls.keystoreSecretName"),
        (kafka(json!({"scram": {"mechanism": "SCRAM-SHA-256"}})), missing, "scram.truststoreSecretName"),
        (kafka(json!({"tls": {"keystoreSecretName": "a"}, "scram": {"user": "a"}})), invalid, "kafkasql.security"),
        (configured(json!({"security": {"keycloak": {"url": "http://a"}}})), missing, "keycloak.realm"),
        (configured(json!({"security": {"keycloak": {"uiClientId": "a"}}})), missing, "keycloak.url"),
        (
            kafka(json!({"tls": {"truststoreSecretName": "A", "keystoreSecretName": "a"}})),
            invalid,
            "truststoreSecretName",
        ),
        (configured(json!({"security": {"https": {"secretName": "a/b"}}})), invalid, "https.secretName"),
        (json!({"deployment": {"replicas": -1}}), invalid, "replicas"),
        (json!({"deployment": {"host": "https://a.example"}}), invalid, "deployment.host"),
        (json!({"deployment": {"metadata": {"labels": {"a": "b c"}}}}), invalid, "deployment.metadata.labels"),
        (json!({"deployment": {"metadata": {"annotations": {"a b": ""}}}}), invalid, "deployment.metadata.annotations"),
        (preview(json!({"metadata": {"labels": {"a": "b"}}})), invalid, "Preview.metadata.labels"),
        (preview(json!({"metadata": {"annotations": {"a": "b"}}})), invalid, "Preview.metadata.annotations"),
        (preview(json!({"spec": {"affinity": {"nodeAffinity": {}}}})), invalid, "Preview.spec.affinity"),
        (preview(json!({"spec": {"tolerations": [{"key": "a"}]}})), invalid, "Preview.spec.tolerations"),
        (preview(json!({"spec": {"imagePullSecrets": [{"name": "a"}]}})), invalid, "Preview.spec.imagePullSecrets"),
        (containers(json!([{"name": "registry", "env": [{"name": "A"}]}])), invalid, "containers[0].env"),
        (containers(json!([{"name": "a"}, {"name": "registry", "image": "a"}])), invalid, "containers[1].image"),
        (containers(json!([{"name": "a"}, {"name": "a"}])), invalid, "Preview.spec.containers"),
    ]
}

#[test]
fn an_invalid_spec_is_denied_or_reported_with_its_field_and_changes_no_child() {
    for (spec, reason, field) in invalid_specs() {
        let (mut cluster, registry) = settled(json!({}));
        let verdict = cluster.review(manifest(spec.clone())).unwrap();
        cluster.take_writes();
        cluster.apply(manifest(spec));
        cluster.settle();
        let error = cluster.condition(&registry, "ConfigurationError");
        assert_eq!((error.status, error.reason.as_str()), (Some(true), reason), "{field}");
        assert!(error.message.contains(&format!("{field}: ")), "{}", error.message);
        assert_eq!(verdict.violations(), [error.message]);
        assert_eq!(cluster.condition(&registry, "Ready").reason, "Error");
        assert!(cluster.take_writes().iter().all(|write| !write.contains(" shelf-") && !write.contains("/shelf-")));
        assert_eq!(cluster.events().iter().filter(|event| event.reason == reason).count(), 1);

        cluster.apply(manifest(json!({})));
        cluster.settle();
        assert_eq!(cluster.object(&registry).condition("ConfigurationError"), None);
    }
}

#[test]
fn an_incomplete_https_secret_is_reported_but_passes_review() {
    let spec = json!({"configuration": {"security": {"https": {"secretName": "cert"}}}});
    let cluster = with_certificate(json!({"tls.crt": "YQ=="}));
    assert!(cluster.review(manifest(spec.clone())).unwrap().violations().is_empty());
    let (cluster, registry) = start(cluster, spec);
    assert!(cluster.condition(&registry, "ConfigurationError").message.ends_with("lacks the key `tls.key`"));
    assert_eq!(cluster.children(&registry), [""; 0]);
}

#[test]
fn a_name_that_the_service_cannot_have_is_reported() {
    for (name, is_valid) in
        [("a".repeat(55), true), ("a".repeat(56), false), ("a".repeat(64), false), ("a.b".into(), false)]
    {
        let (mut cluster, mut object) = (Cluster::new(plugin()), manifest(json!({})));
        object["metadata"]["name"] = json!(name);
        assert_eq!(cluster.review(&object).unwrap().violations().is_empty(), is_valid, "{name}");
        let registry = cluster.apply(object);
        cluster.settle();
        assert_eq!(cluster.condition(&registry, "Ready").message.starts_with("metadata.name: "), !is_valid, "{name}");
        assert_eq!(cluster.children(&registry).is_empty(), !is_valid, "{name}");
    }
}
