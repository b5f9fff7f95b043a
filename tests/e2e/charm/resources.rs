//! What comes with the workload: CRDs, the frontend, files and pull Secrets.

use super::*;

fn definition(plural: &str, kind: &str, scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    json!({"name": format!("{plural}.shop.example.com"), "spec": {
        "group": "shop.example.com", "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }})
}

#[tokio::test]
async fn crds_come_first_and_stay_and_someone_elses_is_left_as_it_is() {
    let cluster = Cluster::dedicated().await;
    let theirs = definition("carts", "Cart", "Cluster");
    let carts = cluster
        .create(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": theirs["name"]}, "spec": theirs["spec"],
        }))
        .await;
    let host = cluster.host("charm").resync().start().await;
    cluster.restart_controller_manager().await;
    let spec = |orders: &Value| {
        let web = json!({"name": "web", "image": "web:1", "ports": [{"containerPort": 80}]});
        let definitions = json!([orders, definition("carts", "Cart", "Namespaced")]);
        json!({"podSpec": json!({"containers": [web], "customResourceDefinitions": definitions}).to_string()})
    };
    let orders = cluster.object("CustomResourceDefinition", "orders.shop.example.com");
    let deployment = cluster.object("Deployment", "shop");

    let app = apply(&cluster, "shop", spec(&definition("orders", "Order", "Everywhere"))).await;
    assert_contains(&reaches(&app, "Error").await["message"], &["orders.shop.example.com", "spec.scope"]);
    host.resyncs(&app, 1).await;
    assert_eq!([cluster.names("Deployment").await, cluster.names("Service").await], [[""; 0]; 2]);

    let mut corrected = definition("orders", "Order", "Namespaced");
    edit(&app, spec(&corrected), "Active").await;
    assert_eq!(condition(&orders.get().await, "Established")["status"], "True");
    deployment.exists().await;
    corrected["spec"]["names"]["shortNames"] = json!(["ord"]);
    edit(&app, spec(&corrected), "Active").await;
    assert_eq!(orders.field("/spec/names/shortNames").await, json!(["ord"]));
    host.stays_quiet(&app).await;

    app.delete().await;
    app.gone().await;
    deployment.gone().await;
    let metadata = orders.field("/metadata").await;
    assert!(metadata["ownerReferences"].is_null() && metadata["deletionTimestamp"].is_null(), "{metadata:#}");
    assert_eq!(carts.field("/metadata/generation").await, 1);
    assert_eq!(carts.field("/metadata/annotations").await, Value::Null);
}

#[tokio::test]
async fn the_status_follows_the_services_addresses() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("charm").start().await;
    let app = active(&cluster, json!({"podSpec": WEB})).await;
    let service = cluster.object("Service", "shop");
    service.label(BEHAVIOUR_LABEL, "hang").await;
    let status = edit(&app, json!({"config": {"serviceType": "LoadBalancer"}}), "Active").await;
    assert_eq!(service.field("/spec/type").await, "LoadBalancer");
    let local = json!({"value": service.field("/spec/clusterIP").await, "scope": "local-cloud"});
    assert_eq!(status["service"], json!({"providerId": service.uid().await, "addresses": [local]}));

    service.patch_status(json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}})).await;
    app.has("/status/service/addresses", json!([local, {"value": "192.0.2.7", "scope": "public"}])).await;
    edit(&app, json!({"config": {"serviceType": "ClusterIP"}}), "Active").await;
    app.has("/status/service/addresses", json!([local])).await;
}

#[tokio::test]
async fn omitting_the_frontend_removes_the_service_and_the_ingress() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("charm").start().await;
    let app = active(&cluster, json!({"podSpec": WEB, "config": {"externalHostname": "shop.example.com"}})).await;
    let (service, ingress) = (cluster.object("Service", "shop"), cluster.object("Ingress", "shop"));
    let rule = ingress.field("/spec/rules/0").await;
    assert_eq!(rule["host"], "shop.example.com");
    assert_eq!(rule["http"]["paths"][0]["backend"]["service"], json!({"name": "shop", "port": {"number": 80}}));
    assert_eq!(app.field("/status/service/providerId").await, service.uid().await);

    edit(&app, json!({"podSpec": format!("{WEB}\nomitServiceFrontend: true")}), "Active").await;
    service.gone().await;
    ingress.gone().await;
    assert_eq!(app.has("/status/service", Value::Null).await["status"]["phase"], "Active");
}

#[tokio::test]
async fn config_files_and_credentials_reach_the_pods_and_a_changed_file_replaces_them() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let spec = |files: &str| {
        let image = "{imagePath: 'images.example.com/web:1', username: me, password: made-up}";
        let config = "{WORKERS: 4, DEBUG: false, TITLE: Shop}";
        let web = format!("name: web, imageDetails: {image}, ports: [{{containerPort: 80}}], config: {config}");
        json!({"podSpec": format!("containers: [{{{web}, files: [{files}]}}]")})
    };
    let theme = |name: &str| spec(&format!("{{name: look, mountPath: /etc/web, files: {{theme.txt: {name}}}}}"));
    let app = active(&cluster, theme("light")).await;
    let (deployment, files) = (cluster.object("Deployment", "shop"), cluster.object("ConfigMap", "shop-look-config"));

    let pod = deployment.field(POD).await;
    let env = [("DEBUG", "false"), ("TITLE", "Shop"), ("WORKERS", "4")];
    assert_eq!(pod["containers"][0]["env"], json!(env.map(|(name, value)| json!({"name": name, "value": value}))));
    assert_eq!(pod["volumes"][0]["configMap"]["name"], files.name());
    assert_eq!(
        pod["containers"][0]["volumeMounts"],
        json!([{"name": pod["volumes"][0]["name"], "mountPath": "/etc/web"}])
    );
    assert_eq!(files.field("/data").await, json!({"theme.txt": "light"}));
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "shop-web-secret"}]));
    let shown = r#"go-template={{.type}} {{index .data ".dockerconfigjson" | base64decode}}"#;
    let secret = cluster.kubectl(&["get", "secret/shop-web-secret", "-o", shown]).succeeds().await;
    let logins: Value = secret.strip_prefix("kubernetes.io/dockerconfigjson ").unwrap().parse().unwrap();
    let login = json!({"username": "me", "password": "made-up", "auth": "bWU6bWFkZS11cA=="});
    assert_eq!(logins, json!({"auths": {"images.example.com": login}}));

    let before = pod_names(&deployment).await;
    edit(&app, theme("dark"), "Active").await;
    assert_eq!(files.field("/data/theme.txt").await, "dark");
    assert!(!pod_names(&deployment).await.contains(&before[0]));

    edit(&app, spec(""), "Active").await;
    files.gone().await;
    assert_eq!(deployment.field(POD).await["volumes"], Value::Null);
    assert!(!format!("{}{:?}{}", app.field("/status").await, app.events().await, host.log()).contains("made-up"));
}
