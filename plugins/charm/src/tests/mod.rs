//! The plugin at work on a cluster in memory.

mod validation;

use pintle_sdk::testing::Cluster;

use super::*;

/// A pod spec whose one container has these fields besides an image and a port.
fn container(fields: Value) -> String {
    let mut container = json!({"name": "web", "image": "web:1", "ports": [{"containerPort": 80}]});
    pintle_sdk::overlay(&mut container, fields);
    json!({"containers": [container]}).to_string()
}

fn manifest(fields: Value) -> Value {
    let mut spec = json!({"podSpec": container(json!({}))});
    pintle_sdk::overlay(&mut spec, fields);
    json!({"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "CharmApplication", "metadata": {"name": "shop"}, "spec": spec})
}

fn settled(spec: Value) -> (Cluster, ObjectRef) {
    let mut cluster = Cluster::new(plugin());
    cluster.set_auto_ready(true);
    let app = cluster.apply(manifest(spec));
    cluster.settle();
    (cluster, app)
}

/// Edits the spec, and returns the writes to children that follow.
fn edit(cluster: &mut Cluster, app: &ObjectRef, spec: Value) -> Vec<String> {
    cluster.take_writes();
    cluster.edit(app, json!({"spec": spec}));
    cluster.settle();
    let is_to_child = |write: &String| !write.contains("CharmApplication/") && !write.contains("Event/");
    cluster.take_writes().into_iter().filter(is_to_child).collect()
}

fn workload(cluster: &Cluster, kind: &str) -> Value {
    cluster.object(ObjectRef::new("apps/v1", kind, "shop"))["spec"].clone()
}

fn service() -> ObjectRef {
    ObjectRef::new("v1", "Service", "shop")
}

fn status(cluster: &Cluster, app: &ObjectRef) -> Value {
    cluster.object(app)["status"].clone()
}

#[test]
fn each_example_becomes_active_and_then_costs_no_write() {
    let (mut cluster, _) = settled(json!({}));
    for example in [include_str!("../../examples/stateless.yaml"), include_str!("../../examples/stateful.yaml")] {
        let app = cluster.apply_yaml(example).remove(0);
        cluster.settle();
        assert_eq!(status(&cluster, &app)["phase"], "Active");
    }
    cluster.take_writes();
    cluster.restart();
    cluster.settle();
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn losing_the_pod_spec_changes_no_child_and_is_told_once() {
    let (mut cluster, app) = settled(json!({}));
    for scale in [5, 6] {
        assert_eq!(edit(&mut cluster, &app, json!({"podSpec": null, "scale": scale})), [""; 0]);
    }
    assert_eq!(status(&cluster, &app)["phase"], "Waiting");
    assert_eq!(cluster.condition(&app, "Ready").status, Some(false));
    assert_eq!(cluster.events().iter().filter(|event| event.reason == "Waiting").count(), 1);
}

#[test]
fn a_stateful_application_stops_and_starts_any_number_of_times() {
    let (mut cluster, app) = settled(json!({"filesystems": [{"name": "data", "size": 1}]}));
    for image in ["web:2", "web:2", "web:3"] {
        assert_eq!(edit(&mut cluster, &app, json!({"scale": 0, "podSpec": "["})).len(), 1);
        assert_eq!(workload(&cluster, "StatefulSet")["replicas"], 0);
        assert_eq!(status(&cluster, &app)["phase"], "Stopped");

        edit(&mut cluster, &app, json!({"scale": 2, "podSpec": container(json!({"image": image}))}));
        let spec = workload(&cluster, "StatefulSet");
        assert_eq!(
            [&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]],
            [&json!(2), &json!(image)]
        );
        assert_eq!(status(&cluster, &app)["phase"], "Active");
    }
}

#[test]
fn a_refused_write_is_an_error_with_the_servers_message() {
    let (mut cluster, app) = settled(json!({}));
    cluster.refuse(service(), "no node port is free");
    edit(&mut cluster, &app, json!({"config": {"serviceType": "NodePort"}}));
    let ready = cluster.condition(&app, "Ready");
    assert!(ready.reason == "Error" && ready.message.contains("no node port is free"), "{ready:?}");
}

#[test]
fn kubernetes_fields_reach_the_container_as_they_are() {
    let fields = json!({
        "command": ["serve"], "args": ["--fast"], "ports": [{"name": "web", "containerPort": 80, "protocol": "TCP"}],
        "livenessProbe": {"exec": {"command": ["true"]}}, "readinessProbe": {"tcpSocket": {"port": "web"}},
    });
    let (cluster, _) = settled(json!({"podSpec": container(fields.clone())}));
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(workload(&cluster, "Deployment")["template"]["spec"]["containers"][0][name], *value);
    }
}

#[test]
fn a_pull_secret_is_for_the_registry_in_the_images_path() {
    for (image, registry) in [
        ("images.example/team/web:1", "images.example"),
        ("mirror:5000/web", "mirror:5000"),
        ("team/web:1.2", "docker.io"),
        ("web:1.2", "docker.io"),
    ] {
        let details = json!({"imagePath": image, "username": "me", "password": "word"});
        let (cluster, _) = settled(json!({"podSpec": container(json!({"image": null, "imageDetails": details}))}));
        let secret = cluster.object(ObjectRef::new("v1", "Secret", "shop-web-secret"));
        let expected = json!({"auths": {registry: {"username": "me", "password": "word", "auth": "bWU6d29yZA=="}}});
        assert_eq!(secret.secret_text(".dockerconfigjson").unwrap(), Some(expected.to_string()));
    }
}

#[test]
fn placement_wins_over_a_device_and_the_applications_label_over_a_tag() {
    let (cluster, _) = settled(json!({
        "placement": "accelerator = mine", "tags": {"juju-application": "other"},
        "devices": [{"type": "example.com/card", "count": 1, "gpu": "theirs"}, {"type": "example.com/card", "count": 2}],
    }));
    let template = &workload(&cluster, "Deployment")["template"];
    assert_eq!(template["spec"]["nodeSelector"], json!({"accelerator": "mine"}));
    assert_eq!(template["spec"]["containers"][0]["resources"]["requests"], json!({"example.com/card": "3"}));
    assert_eq!(template["metadata"]["labels"], json!({"juju-application": "shop"}));
}

#[test]
fn claim_templates_stay_as_they_were_made() {
    let (data, logs) = (json!({"name": "data", "size": 2048}), json!({"name": "logs", "size": 1536}));
    let (mut cluster, app) = settled(json!({"tags": {"tier": "one"}, "filesystems": [data, logs]}));
    let claims = workload(&cluster, "StatefulSet")["volumeClaimTemplates"].clone();
    assert_eq!(claims[0]["metadata"]["labels"], json!({"juju-application": "shop", "tier": "one"}));
    assert_eq!([0, 1].map(|at| &claims[at]["spec"]["resources"]["requests"]["storage"]), ["2048Mi", "1536Mi"]);

    let moved = json!({"name": "logs", "size": 1536, "mountPath": "/logs", "readOnly": true});
    edit(&mut cluster, &app, json!({"tags": {"tier": "two"}, "filesystems": [moved, data]}));
    let spec = workload(&cluster, "StatefulSet");
    assert_eq!(spec["volumeClaimTemplates"], claims);
    let mount = json!({"name": "logs", "mountPath": "/logs", "readOnly": true});
    assert_eq!(spec["template"]["spec"]["containers"][0]["volumeMounts"][0], mount);

    for (filesystems, field) in [
        (json!([]), "spec.filesystems: "),
        (json!([data, logs, {"name": "more", "size": 1}]), "spec.filesystems: "),
        (json!([data, {"name": "logs", "size": 1}]), "spec.filesystems[name=logs].size: "),
        (
            json!([data, {"name": "logs", "size": 1536, "storageClass": "fast"}]),
            "spec.filesystems[name=logs].storageClass: ",
        ),
    ] {
        assert_eq!(edit(&mut cluster, &app, json!({"filesystems": filesystems})), [""; 0]);
        assert!(cluster.condition(&app, "Ready").message.starts_with(field), "{field}");
    }
}

#[test]
fn the_service_follows_the_ports_and_the_status_follows_the_service() {
    let ports = json!([{"containerPort": 9000, "protocol": "UDP"}, {"name": "http", "containerPort": 80}]);
    let config = json!({"serviceType": "LoadBalancer", "externalIPs": ["192.0.2.9"], "serviceAnnotations": {"a": "b"}});
    let (mut cluster, app) = settled(json!({"podSpec": container(json!({"ports": ports})), "config": config}));
    let live = cluster.object(service());
    let expected = json!([
        {"name": "p9000", "port": 9000, "targetPort": 9000, "protocol": "UDP"},
        {"name": "http", "port": 80, "targetPort": 80, "protocol": "TCP"},
    ]);
    assert_eq!((&live["spec"]["ports"], live.annotation("a")), (&expected, Some("b")));

    cluster.edit_status(service(), json!({"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}));
    cluster.settle();
    let public = ["lb.example", "192.0.2.9"].map(|value| json!({"value": value, "scope": "public"}));
    assert!(status(&cluster, &app)["service"]["addresses"].as_array().unwrap().ends_with(&public));
}

#[test]
fn units_are_the_pods_that_are_not_terminating() {
    let (mut cluster, app) = settled(json!({}));
    cluster.set_auto_ready(false);
    let ready = json!({"podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]});
    let [_, _, leaving] = [("b", json!({})), ("a", ready), ("c", json!({}))].map(|(name, status)| {
        let metadata = json!({"name": name, "labels": {"juju-application": "shop"}});
        cluster.insert(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status}))
    });
    cluster.hold(&leaving);
    cluster.delete(&leaving);
    cluster.settle();
    let status = status(&cluster, &app);
    assert_eq!(status["replicas"], 2);
    assert_eq!(
        status["units"],
        json!([{"name": "a", "address": "10.0.0.1", "ready": true}, {"name": "b", "ready": false}])
    );
}

#[test]
fn config_becomes_sorted_variables_and_a_changed_file_a_new_template() {
    let pod = |text: &str| {
        let files = json!([{"name": "conf", "mountPath": "/etc/shop", "files": {"a": text}}]);
        json!({"podSpec": container(json!({"config": {"B": 2, "A": true}, "files": files}))})
    };
    let (mut cluster, app) = settled(pod("one"));
    let before = workload(&cluster, "Deployment")["template"].clone();
    assert_eq!(
        before["spec"]["containers"][0]["env"],
        json!([{"name": "A", "value": "true"}, {"name": "B", "value": "2"}])
    );
    edit(&mut cluster, &app, pod("two"));
    let after = workload(&cluster, "Deployment")["template"].clone();
    assert!(before["spec"] == after["spec"] && before["metadata"]["annotations"] != after["metadata"]["annotations"]);
}

#[test]
fn constraints_are_limits_and_devices_are_requests_too() {
    let devices = json!([{"type": "example.com/card", "count": 2}]);
    let (cluster, _) = settled(json!({"constraints": {"mem": 256, "cpuPower": 500}, "devices": devices}));
    let limits = json!({"memory": "256Mi", "cpu": "500m", "example.com/card": "2"});
    let resources = &workload(&cluster, "Deployment")["template"]["spec"]["containers"][0]["resources"];
    assert_eq!(*resources, json!({"limits": limits, "requests": {"example.com/card": "2"}}));
}
