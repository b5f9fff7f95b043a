//! The `charm` plugin: its phases, its workload and what comes with it.

mod resources;

use pintle_tests::*;

use crate::fixtures::{child_writes, live_pods, stays_frozen};

const POD: &str = "/spec/template/spec";
const WEB: &str = "containers: [{name: web, image: 'web:1', ports: [{containerPort: 80}]}]";

async fn apply(cluster: &Cluster, name: &str, spec: Value) -> Object {
    let metadata = json!({"name": name});
    cluster
        .apply(json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "CharmApplication", "metadata": metadata, "spec": spec}))
        .await
}

/// Waits for a phase that is about the present spec, and returns the status.
async fn reaches(app: &Object, phase: &str) -> Value {
    let is_there = |app: &Value| {
        app["status"]["phase"] == phase && app["status"]["observedGeneration"] == app["metadata"]["generation"]
    };
    let stored = app.wait(&format!("be {phase}"), is_there).await;
    assert_eq!(condition(&stored, "Ready")["status"], if phase == "Active" { "True" } else { "False" });
    stored["status"].clone()
}

/// The application `shop`.
async fn active(cluster: &Cluster, spec: Value) -> Object {
    let app = apply(cluster, "shop", spec).await;
    reaches(&app, "Active").await;
    app
}

async fn edit(app: &Object, spec: Value, phase: &str) -> Value {
    app.patch(json!({"spec": spec})).await;
    reaches(app, phase).await
}

/// Makes an edit that must be reported with this field, and must change no child.
async fn is_refused(host: &Host, app: &Object, spec: Value, field: &str) {
    let audit = host.audit();
    assert_contains(&edit(app, spec, "Error").await["message"], &[field]);
    stays_frozen(host, &audit, app).await;
}

async fn pod_names(workload: &Object) -> Vec<Value> {
    live_pods(workload).await.iter().map(|pod| pod["metadata"]["name"].clone()).collect()
}

#[tokio::test]
async fn an_application_waits_for_its_pod_spec_and_then_lists_its_units() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let app = apply(&cluster, "shop", json!({"scale": 2})).await;
    reaches(&app, "Waiting").await;
    assert_eq!(child_writes(host.whole_audit(), &app), [""; 0]);

    cluster.hang_pods().await;
    edit(&app, json!({"podSpec": WEB}), "Provisioning").await;
    cluster.recover_pods().await;
    reaches(&app, "Active").await;
    assert_eq!(cluster.object("Service", "shop").field("/spec/selector").await, json!({"juju-application": "shop"}));
    let pods = cluster.object("Deployment", "shop").pods().await;
    let units = pods
        .iter()
        .map(|pod| json!({"name": pod["metadata"]["name"], "address": pod["status"]["podIP"], "ready": true}));
    assert_eq!(app.has("/status/units", units.collect::<Value>()).await["status"]["replicas"], 2);
    host.stays_quiet(&app).await;
    assert_contains(cluster.kubectl(&["get", "charmapplications"]).succeeds().await, &["PHASE", "Active", "UNITS"]);
}

#[tokio::test]
async fn scale_zero_stops_an_application_whatever_its_pod_spec_and_creates_nothing() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let app = active(&cluster, json!({"podSpec": WEB})).await;
    let deployment = cluster.object("Deployment", "shop");
    let (template, audit) = (deployment.field("/spec/template").await, host.audit());

    edit(&app, json!({"scale": 0, "podSpec": "{[garbage"}), "Stopped").await;
    reaches(&apply(&cluster, "idle", json!({"scale": 0, "podSpec": WEB})).await, "Stopped").await;
    app.has("/status/replicas", 0).await;
    host.stays_quiet(&app).await;
    assert_eq!(deployment.field("/spec/replicas").await, 0);
    assert_eq!(deployment.field("/spec/template").await, template);
    assert_eq!(child_writes(&audit, &app), ["patch deployments/shop"]);

    edit(&app, json!({"scale": 1, "podSpec": WEB}), "Active").await;
    assert_eq!(live_pods(&deployment).await.len(), 1);
}

#[tokio::test]
async fn a_broken_pod_spec_changes_nothing_and_scaling_keeps_the_pods() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let app = active(&cluster, json!({"podSpec": WEB})).await;
    let deployment = cluster.object("Deployment", "shop");
    let (template, before) = (deployment.field("/spec/template").await, pod_names(&deployment).await);

    is_refused(&host, &app, json!({"podSpec": "containers: [", "scale": 2}), "spec.podSpec").await;
    // The sandbox has a smaller stack than a native test.
    let nested = format!("containers: {}{}", "[".repeat(5_000), "]".repeat(5_000));
    assert_contains(&edit(&app, json!({"podSpec": nested}), "Error").await["message"], &["spec.podSpec"]);
    edit(&app, json!({"podSpec": WEB, "scale": 1}), "Active").await;

    cluster.kubectl(&["scale", "charmapplication/shop", "--replicas=3"]).succeeds().await;
    reaches(&app, "Active").await;
    let after = pod_names(&deployment).await;
    assert!(after.len() == 3 && after.contains(&before[0]), "{before:?} became {after:?}");
    assert_eq!(deployment.field("/spec/template").await, template);
}

#[tokio::test]
async fn constraints_and_tags_take_effect_on_their_own() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("charm").start().await;
    let pair = "containers: [{name: web, image: 'web:1', ports: [{containerPort: 80}]}, {name: log, image: 'log:1'}]";
    let app = active(&cluster, json!({"podSpec": pair})).await;
    edit(&app, json!({"constraints": {"mem": 512, "cpuPower": 250}, "tags": {"team": "sales"}}), "Active").await;

    let deployment = cluster.object("Deployment", "shop");
    let [pod] = live_pods(&deployment).await.try_into().unwrap();
    let limits = json!({"memory": "512Mi", "cpu": "250m"});
    assert_eq!([0, 1].map(|at| &pod["spec"]["containers"][at]["resources"]["limits"]), [&limits; 2]);
    for tagged in [pod, deployment.get().await, cluster.object("Service", "shop").get().await] {
        assert_eq!(tagged["metadata"]["labels"]["team"], "sales", "{}", tagged["kind"]);
    }
}

#[tokio::test]
async fn placement_and_devices_both_select_nodes() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let device = json!({"type": "nvidia.com/gpu", "count": 2, "gpu": "t4"});
    let app = active(&cluster, json!({"podSpec": WEB, "placement": "zone=a,disk=ssd", "devices": [device]})).await;
    let pod = cluster.object("Deployment", "shop").field(POD).await;
    assert_eq!(pod["nodeSelector"], json!({"zone": "a", "disk": "ssd", "accelerator": "t4"}));
    let two = json!({"nvidia.com/gpu": "2"});
    assert_eq!(pod["containers"][0]["resources"], json!({"limits": two, "requests": two}));
    is_refused(&host, &app, json!({"placement": "zone"}), "spec.placement").await;
}

#[tokio::test]
async fn a_filesystem_makes_a_stateful_set_whose_storage_is_fixed() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("charm").resync().start().await;
    let app = active(&cluster, json!({"podSpec": WEB})).await;
    let sized = |size: u32| json!({"filesystems": [{"name": "data", "size": size}]});
    edit(&app, sized(1024), "Active").await;
    cluster.object("Deployment", "shop").gone().await;
    app.has("/status/units/0/name", "shop-0").await;

    let spec = cluster.object("StatefulSet", "shop").field("/spec").await;
    assert_eq!([&spec["serviceName"], &spec["podManagementPolicy"]], ["shop-endpoints", "Parallel"]);
    let mounts = &spec["template"]["spec"]["containers"][0]["volumeMounts"];
    assert_eq!(*mounts, json!([{"name": "data", "mountPath": "/var/lib/storage/data"}]));
    assert_eq!(cluster.object("Service", "shop-endpoints").field("/spec/clusterIP").await, "None");
    let claim = cluster.object("PersistentVolumeClaim", "data-shop-0").get().await;
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "1Gi");
    assert_eq!(claim["metadata"]["ownerReferences"], Value::Null);

    is_refused(&host, &app, sized(2048), "spec.filesystems[name=data].size").await;
    // The API server would refuse a new label on a claim template.
    app.patch(json!({"spec": {"tags": {"team": "sales"}}})).await;
    edit(&app, sized(1024), "Active").await;
    cluster.object("Pod", "shop-0").has("/metadata/labels/team", "sales").await;
}
