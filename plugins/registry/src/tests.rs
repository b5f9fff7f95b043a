//! The plugin at work on a cluster in memory.

use pintle_sdk::testing::Cluster;

use super::*;

const POD: &str = "/spec/template/spec";

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "registry.apicur.io/v1", "kind": "ApicurioRegistry", "metadata": {"name": "shelf"}, "spec": spec})
}

fn start(mut cluster: Cluster, spec: Value) -> (Cluster, ObjectRef) {
    let registry = cluster.apply(manifest(spec));
    cluster.settle();
    (cluster, registry)
}

fn settled(spec: Value) -> (Cluster, ObjectRef) {
    start(Cluster::new(plugin()), spec)
}

fn workload() -> ObjectRef {
    ObjectRef::new("apps/v1", "Deployment", "shelf-deployment")
}

fn service() -> ObjectRef {
    ObjectRef::new("v1", "Service", "shelf-service")
}

fn field(cluster: &Cluster, pointer: &str) -> Value {
    cluster.object(workload()).json().pointer(pointer).cloned().unwrap_or_default()
}

fn server(cluster: &Cluster) -> Value {
    field(cluster, POD)["containers"][0].clone()
}

/// Each as `NAME=value`, or as `NAME` if it has no literal value.
fn env(cluster: &Cluster) -> Vec<String> {
    let describe = |it: &Value| [&it["name"], &it["value"]].map(Value::as_str).into_iter().flatten().collect::<Vec<_>>().join("=");
    server(cluster)["env"].as_array().unwrap().iter().map(describe).collect()
}

fn with_certificate(keys: Value) -> Cluster {
    let cluster = Cluster::new(plugin());
    cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cert"}, "data": keys}));
    cluster
}

fn with_https(variables: Value) -> Cluster {
    let spec = json!({"configuration": {"security": {"https": {"secretName": "cert"}}, "env": variables}});
    start(with_certificate(json!({"tls.crt": "YQ==", "tls.key": "Yg=="})), spec).0
}

fn stray(name: &str, selected: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"app": "shelf"}},
        "spec": {"selector": {"matchLabels": selected}, "template": {"metadata": {"labels": selected}}},
    })
}

#[test]
fn each_example_becomes_ready_and_then_costs_no_write() {
    let examples = [
        include_str!("../examples/in-memory.yaml"),
        include_str!("../examples/kafka.yaml"),
        include_str!("../examples/sql.yaml"),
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
fn the_server_has_its_defaults() {
    let (cluster, registry) = settled(json!({}));
    let server = server(&cluster);
    assert_eq!(env(&cluster), ["QUARKUS_PROFILE=prod", "CORS_ALLOWED_ORIGINS=http://shelf,https://shelf"]);
    assert_eq!(
        server["resources"],
        json!({"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1300Mi"}})
    );
    for (probe, path) in [("livenessProbe", "/health/live"), ("readinessProbe", "/health/ready")] {
        assert_eq!(server[probe], json!({"httpGet": {"path": path, "port": 8080}, "initialDelaySeconds": 15}));
    }
    assert_eq!(server["securityContext"], json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false}));
    assert_eq!(server["volumeMounts"], json!([{"name": "tmp", "mountPath": "/tmp"}]));
    assert_eq!(field(&cluster, "/spec/strategy/rollingUpdate"), json!({"maxSurge": 1, "maxUnavailable": 1}));
    assert_eq!(cluster.object(&registry)["status"]["info"]["host"], "shelf");
}

#[test]
fn the_image_comes_from_the_spec_then_the_configuration_then_the_version() {
    let config = json!({"version": "2.5.0", "images": {"sql": "mirror.example/sql:1"}});
    let sql = json!({"persistence": "sql", "sql": {"dataSource": {"url": "jdbc:x", "userName": "me"}}});
    for (spec, image) in [
        (json!({}), "quay.io/apicurio/apicurio-registry-mem:2.5.0"),
        (json!({"configuration": sql}), "mirror.example/sql:1"),
        (json!({"configuration": sql, "deployment": {"image": "own:1"}}), "own:1"),
    ] {
        let (cluster, _) = start(Cluster::with_config(plugin(), config.clone()), spec);
        assert_eq!(server(&cluster)["image"], image);
        assert_eq!(cluster.object(service()).label("apicur.io/version"), Some("2.5.0"));
    }
}

#[test]
fn deployment_fields_reach_the_pod_template_and_the_plugins_labels_win() {
    let copied = json!({
        "affinity": {"podAntiAffinity": {}}, "tolerations": [{"key": "spot"}], "imagePullSecrets": [{"name": "pull"}],
    });
    let mut deployment = copied.clone();
    deployment["replicas"] = json!(0);
    deployment["metadata"] = json!({"labels": {"app": "mine", "team": "data"}, "annotations": {"note": "hello"}});
    let (cluster, _) = settled(json!({"deployment": deployment}));
    for (name, value) in copied.as_object().unwrap() {
        assert_eq!(field(&cluster, POD)[name], *value);
    }
    let metadata = field(&cluster, "/spec/template/metadata");
    assert_eq!([&metadata["labels"]["app"], &metadata["labels"]["team"]], ["shelf", "data"]);
    assert_eq!(metadata["annotations"], json!({"note": "hello"}));
    assert_eq!(field(&cluster, "/spec/replicas"), 0);
}

#[test]
fn the_preview_replaces_whole_defaults_and_keeps_its_extras() {
    let own = json!({"name": "registry", "resources": {"limits": {"cpu": 2}}, "livenessProbe": {"tcpSocket": {"port": 1}}});
    let sidecar = json!({"name": "proxy", "image": "proxy:1", "env": [{"name": "A"}]});
    let pod = json!({"containers": [sidecar, own], "volumes": [{"name": "cache"}], "priorityClassName": "high"});
    let (cluster, _) = settled(json!({"deployment": {"podTemplateSpecPreview": {"spec": pod}}}));
    let (pod, server) = (field(&cluster, POD), server(&cluster));
    assert_eq!([&server["resources"], &server["livenessProbe"]], [&own["resources"], &own["livenessProbe"]]);
    assert_eq!(server["readinessProbe"]["httpGet"]["path"], "/health/ready");
    assert_eq!([&pod["containers"][1], &pod["priorityClassName"]], [&sidecar, &json!("high")]);
    assert_eq!(pod["volumes"], json!([{"name": "cache"}, {"name": "tmp", "emptyDir": {}}]));
}

#[test]
fn only_set_fields_of_the_chosen_persistence_become_variables() {
    let (cluster, _) = settled(json!({"configuration": {
        "logLevel": "WARN", "registryLogLevel": "DEBUG", "ui": {"readOnly": true},
        "persistence": "sql", "sql": {"dataSource": {"userName": "me", "password": ""}},
        "kafkasql": {"bootstrapServers": "ignored", "security": {"scram": {"user": "ignored"}}},
        "security": {"keycloak": {}, "https": {"disableHttp": true}},
        "env": [{"name": "REGISTRY_DATASOURCE_URL", "value": "jdbc:x"}],
    }}));
    let expected = [
        "LOG_LEVEL=WARN",
        "REGISTRY_LOG_LEVEL=DEBUG",
        "REGISTRY_UI_FEATURES_READONLY=true",
        "REGISTRY_DATASOURCE_USERNAME=me",
        "REGISTRY_DATASOURCE_URL=jdbc:x",
    ];
    assert_eq!(env(&cluster)[2..], expected);
    assert_eq!(cluster.object(service())["spec"]["ports"][0]["port"], 8080);
}

#[test]
fn keycloaks_origin_is_its_scheme_and_hostname() {
    for (url, origin) in [
        ("https://login.example:8443/auth", ",https://login.example"),
        ("http://me:word@login.example?next=a:b", ",http://login.example"),
        ("http://[2001:db8::1]:80", ",http://[2001:db8::1]"),
        ("http://[2001:db8::1]/", ",http://[2001:db8::1]"),
        ("http://<your host>", ",http://<your host>"),
        ("login", ""),
    ] {
        let (cluster, _) = settled(json!({"configuration": {"security": {"keycloak": {"url": url, "realm": "r"}}}}));
        assert_eq!(env(&cluster)[1], format!("CORS_ALLOWED_ORIGINS=http://shelf,https://shelf{origin}"));
    }
}

#[test]
fn a_users_origins_win_and_java_options_are_joined() {
    let cluster = with_https(json!([
        {"name": "A", "value": "1"},
        {"name": "JAVA_OPTS_APPEND", "value": "-Xmx1g"},
        {"name": "CORS_ALLOWED_ORIGINS", "value": "*"},
        {"name": "A", "value": "2"},
    ]));
    let options = "JAVA_OPTS_APPEND=-Xmx1g -Dquarkus.http.ssl.certificate.files=/certs/tls.crt \
                   -Dquarkus.http.ssl.certificate.key-files=/certs/tls.key";
    assert_eq!(env(&cluster), ["QUARKUS_PROFILE=prod", options, "CORS_ALLOWED_ORIGINS=*", "A=2"]);
}

#[test]
fn java_options_from_another_object_are_joined_by_reference() {
    let source = json!({"configMapKeyRef": {"name": "jvm", "key": "options"}});
    let cluster = with_https(json!([{"name": "JAVA_OPTS_APPEND", "valueFrom": source}]));
    assert_eq!(server(&cluster)["env"][2], json!({"name": "USER_JAVA_OPTS_APPEND", "valueFrom": source}));
    assert!(env(&cluster)[3].starts_with("JAVA_OPTS_APPEND=$(USER_JAVA_OPTS_APPEND) -Dquarkus"));
}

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
        (json!({"deployment": {"replicas": -1}}), invalid, "replicas"),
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
        cluster.edit_status(workload(), json!({"replicas": count, "updatedReplicas": count, "availableReplicas": count}));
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
