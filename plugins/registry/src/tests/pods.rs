//! What a spec makes of the pod template.

use super::*;

/// Each as `NAME=value`, or as `NAME` if it has no literal value.
fn env(cluster: &Cluster) -> Vec<String> {
    let describe =
        |it: &Value| [&it["name"], &it["value"]].map(Value::as_str).into_iter().flatten().collect::<Vec<_>>().join("=");
    server(cluster)["env"].as_array().unwrap().iter().map(describe).collect()
}

fn with_https(variables: Value) -> Cluster {
    let spec = json!({"configuration": {"security": {"https": {"secretName": "cert"}}, "env": variables}});
    start(with_certificate(json!({"tls.crt": "YQ==", "tls.key": "Yg=="})), spec).0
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
    let own =
        json!({"name": "registry", "resources": {"limits": {"cpu": 2}}, "livenessProbe": {"tcpSocket": {"port": 1}}});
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

#[test]
fn kafka_security_reads_its_passwords_before_they_are_used() {
    let with = |security: Value| {
        let kafka = json!({"bootstrapServers": "broker:9093", "security": security});
        env(&settled(json!({"configuration": {"persistence": "kafkasql", "kafkasql": kafka}})).0)
    };
    let position = |variables: &[String], part: &str| variables.iter().position(|it| it.contains(part)).unwrap();
    let tls = with(json!({"tls": {"keystoreSecretName": "me", "truststoreSecretName": "ca"}}));
    assert!(
        tls.iter().any(|it| it.ends_with("PROTOCOL=SSL")) && tls.iter().any(|it| it.contains("KEYSTORE_LOCATION=")),
        "{tls:?}"
    );
    let scram = with(json!({"scram": {"truststoreSecretName": "ca", "user": "me", "passwordSecretName": "word"}}));
    assert!(position(&scram, "SCRAM_PASSWORD") < position(&scram, "JAAS_CONFIG="), "{scram:?}");
    assert!(scram.iter().any(|it| it.ends_with("PROTOCOL=SASL_SSL")), "{scram:?}");
}

#[test]
fn https_adds_a_port_and_can_take_the_plain_one_away() {
    for (disable_http, expected) in [(false, json!([8080, 8443])), (true, json!([8443]))] {
        let spec =
            json!({"configuration": {"security": {"https": {"secretName": "cert", "disableHttp": disable_http}}}});
        let (cluster, _) = start(with_certificate(json!({"tls.crt": "YQ==", "tls.key": "Yg=="})), spec);
        let ports = cluster.object(service())["spec"]["ports"].clone();
        assert_eq!(pintle_sdk::items(&ports).iter().map(|port| port["port"].clone()).collect::<Value>(), expected);
    }
}
