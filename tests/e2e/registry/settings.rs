//! Persistence, security and the environment.

use super::*;

/// The server's variables in order, as `NAME=value` or `NAME<secret/key`, that start with `prefix`, less that.
async fn env(cluster: &Cluster, prefix: &str) -> Vec<String> {
    let [deployment, ..] = children(cluster);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |it: &Value| match it["valueFrom"].get("secretKeyRef") {
        Some(source) => format!("{}<{}/{}", text(&it["name"]), text(&source["name"]), text(&source["key"])),
        None => format!("{}={}", text(&it["name"]), text(&it["value"])),
    };
    let all = deployment.field(&format!("{SERVER}/env")).await;
    items(&all).iter().filter_map(|it| describe(it).strip_prefix(prefix).map(str::to_owned)).collect()
}

/// Each mounted Secret as `[secret, volume, path]`.
async fn mounted_secrets(cluster: &Cluster) -> Value {
    let [deployment, ..] = children(cluster);
    let pod = deployment.field("/spec/template/spec").await;
    let secrets = items(&pod["volumes"]).iter().filter(|volume| volume["secret"].is_object());
    let mount =
        |volume: &Value| items(&pod["containers"][0]["volumeMounts"]).iter().find(|it| it["name"] == volume["name"]);
    secrets.map(|it| json!([it["secret"]["secretName"], it["name"], mount(it).unwrap()["mountPath"]])).collect()
}

#[tokio::test]
async fn the_persistence_picks_the_image_and_the_variables_and_an_unknown_one_changes_nothing() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("registry").resync().start().await;
    let source = json!({"url": "jdbc:postgresql://db/shelf", "userName": "reader", "password": "made-up"});
    let spec =
        |persistence: &str| json!({"configuration": {"persistence": persistence, "sql": {"dataSource": source}}});
    let ([deployment, ..], image) = (children(&cluster), format!("{SERVER}/image"));

    apply_until_ready(&cluster, spec("sql")).await;
    assert_eq!(deployment.field(&image).await, MEM_IMAGE.replace("mem", "sql"));
    let expected = ["URL=jdbc:postgresql://db/shelf", "USERNAME=reader", "PASSWORD=made-up"];
    assert_eq!(env(&cluster, "REGISTRY_DATASOURCE_").await, expected);

    let registry = apply_until_ready(&cluster, spec("mem")).await;
    assert_eq!(deployment.field(&image).await, MEM_IMAGE);
    assert_eq!(env(&cluster, "REGISTRY_DATASOURCE_").await, [""; 0]);

    let audit = host.audit();
    apply(&cluster, spec("oracle")).await;
    is_misconfigured(&registry, "InvalidPersistenceOption", "spec.configuration.persistence").await;
    stays_frozen(&host, &audit, &registry).await;
    assert_eq!(registry.events_because("InvalidPersistenceOption").await.len(), 1);
    assert!(
        !format!("{}{:?}{}", registry.field("/status").await, registry.events().await, host.log()).contains("made-up")
    );
}

#[tokio::test]
async fn kafka_security_mounts_its_stores_and_takes_every_password_from_a_secret() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("registry").start().await;
    let spec = |security: Value| {
        let kafka = json!({"bootstrapServers": "broker:9093", "security": security});
        json!({"configuration": {"persistence": "kafkasql", "kafkasql": kafka}})
    };
    let store = |secret: &str, volume: &str| {
        json!([secret, format!("registry-kafkasql-{volume}"), format!("/etc/registry-kafkasql-{volume}")])
    };

    apply_until_ready(&cluster, spec(json!({"tls": {"truststoreSecretName": "ca", "keystoreSecretName": "me"}}))).await;
    assert_eq!(mounted_secrets(&cluster).await, json!([store("ca", "tls-truststore"), store("me", "tls-keystore")]));
    assert_eq!(env(&cluster, "KAFKA_").await, ["BOOTSTRAP_SERVERS=broker:9093"]);
    let expected = [
        "PROPERTIES_PREFIX=REGISTRY_",
        "KAFKA_COMMON_SECURITY_PROTOCOL=SSL",
        "KAFKA_COMMON_SSL_TRUSTSTORE_TYPE=PKCS12",
        "KAFKA_COMMON_SSL_TRUSTSTORE_LOCATION=/etc/registry-kafkasql-tls-truststore/ca.p12",
        "KAFKA_COMMON_SSL_TRUSTSTORE_PASSWORD<ca/ca.password",
        "KAFKA_COMMON_SSL_KEYSTORE_TYPE=PKCS12",
        "KAFKA_COMMON_SSL_KEYSTORE_LOCATION=/etc/registry-kafkasql-tls-keystore/user.p12",
        "KAFKA_COMMON_SSL_KEYSTORE_PASSWORD<me/user.password",
    ];
    assert_eq!(env(&cluster, "REGISTRY_").await, expected);

    let scram = json!({"truststoreSecretName": "ca", "user": "reader", "passwordSecretName": "login"});
    apply_until_ready(&cluster, spec(json!({"scram": scram}))).await;
    assert_eq!(mounted_secrets(&cluster).await, json!([store("ca", "scram-truststore")]));
    let expected = [
        "PROPERTIES_PREFIX=REGISTRY_",
        "KAFKA_COMMON_SECURITY_PROTOCOL=SASL_SSL",
        "KAFKA_COMMON_SSL_TRUSTSTORE_TYPE=PKCS12",
        "KAFKA_COMMON_SSL_TRUSTSTORE_LOCATION=/etc/registry-kafkasql-scram-truststore/ca.p12",
        "KAFKA_COMMON_SSL_TRUSTSTORE_PASSWORD<ca/ca.password",
        "KAFKA_COMMON_SASL_MECHANISM=SCRAM-SHA-512",
        "KAFKASQL_SCRAM_USER=reader",
        "KAFKASQL_SCRAM_PASSWORD<login/password",
        "KAFKA_COMMON_SASL_JAAS_CONFIG=org.apache.kafka.common.security.scram.ScramLoginModule required \
         username=\"$(REGISTRY_KAFKASQL_SCRAM_USER)\" password=\"$(REGISTRY_KAFKASQL_SCRAM_PASSWORD)\";",
    ];
    assert_eq!(env(&cluster, "REGISTRY_").await, expected);
}

#[tokio::test]
async fn https_waits_for_its_secret_and_can_take_the_place_of_http() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("registry").start().await;
    let spec =
        |only: bool| json!({"configuration": {"security": {"https": {"secretName": "cert", "disableHttp": only}}}});
    let [deployment, service, ingress, policy, _] = children(&cluster);
    let has_ports = async |expected: Value| {
        let containers = format!("{SERVER}/ports");
        for (child, list, key) in [
            (&deployment, &*containers, "containerPort"),
            (&service, "/spec/ports", "port"),
            (&policy, "/spec/ingress/0/ports", "port"),
        ] {
            let ports: Value = items(&child.field(list).await).iter().map(|port| port[key].clone()).collect();
            assert_eq!(ports, expected, "{child}");
        }
    };

    let registry = apply(&cluster, spec(false)).await;
    is_misconfigured(&registry, "InvalidValue", "https.secretName").await;
    assert_eq!(crate::fixtures::child_writes(host.whole_audit(), &registry), [""; 0]);

    let keys = json!({"tls.crt": "a certificate", "tls.key": "a key"});
    cluster
        .create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cert"}, "stringData": keys}))
        .await;
    registry.ready().await;
    assert_eq!(*condition(&registry.get().await, "ConfigurationError"), Value::Null);
    has_ports(json!([8080, 8443])).await;
    assert_eq!(mounted_secrets(&cluster).await, json!([["cert", "registry-https", "/certs"]]));
    ingress.exists().await;

    apply_until_ready(&cluster, spec(true)).await;
    has_ports(json!([8443])).await;
    assert_eq!(deployment.field(&format!("{SERVER}/readinessProbe/httpGet/port")).await, 8080);
    ingress.gone().await;
    registry.has("/status/info", Value::Null).await;
}

#[tokio::test]
async fn a_users_variables_keep_their_order_after_the_generated_ones_which_win() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("registry").start().await;
    let keycloak = json!({"url": "https://login.example.com:8443/auth", "realm": "shelves"});
    for own in [[("B", "1"), ("A", "$(B)")], [("A", "1"), ("B", "$(A)")]] {
        let variables = own.iter().chain(&[("QUARKUS_PROFILE", "dev")]);
        let variables: Value = variables.map(|(name, value)| json!({"name": name, "value": value})).collect();
        let configuration = json!({"security": {"keycloak": keycloak}, "env": variables});
        apply_until_ready(&cluster, json!({"configuration": configuration, "deployment": {"host": "shelf"}})).await;
        let generated = [
            "QUARKUS_PROFILE=prod",
            "CORS_ALLOWED_ORIGINS=http://shelf,https://shelf,https://login.example.com",
            "AUTH_ENABLED=true",
            "KEYCLOAK_URL=https://login.example.com:8443/auth",
            "KEYCLOAK_REALM=shelves",
            "KEYCLOAK_API_CLIENT_ID=registry-client-api",
            "KEYCLOAK_UI_CLIENT_ID=registry-client-ui",
        ];
        let expected =
            generated.map(str::to_owned).into_iter().chain(own.map(|(name, value)| format!("{name}={value}")));
        assert_eq!(env(&cluster, "").await, expected.collect::<Vec<_>>());
    }
}
