//! What is created and when, and what stops the plugin from acting.

use super::*;

#[test]
fn the_spec_reaches_the_children() {
    let rig = Rig::new(json!({
        "command": ["serve"], "port": 8080, "serviceType": "NodePort", "instanceCount": 2, "generateToken": true,
        "extraPodAnnotations": {"team": "a"}, "imagePullSecrets": [{"name": "pull"}],
    }));
    assert_eq!(rig.children(), ["ConfigMap/web-config", "Deployment/web", "Secret/web-token", "Service/web"]);
    for kind in ["ConfigMap", "Deployment", "Secret", "Service"] {
        assert_eq!(rig.0.object(web(kind)).label(LABEL), Some("web"));
    }
    let deployment = &rig.0.object(web("Deployment"))["spec"];
    assert_eq!(
        (&deployment["replicas"], &deployment["selector"]),
        (&json!(2), &json!({"matchLabels": {LABEL: "web"}}))
    );
    assert_eq!(deployment["template"]["metadata"]["annotations"]["team"], "a");
    let pod = json!({
        "containers": [{
            "name": "service", "image": "web:1", "command": ["serve"],
            "env": [{"name": "SERVICE_TOKEN", "valueFrom": {"secretKeyRef": {"name": "web-token", "key": "token"}}}],
            "ports": [{"name": "http", "containerPort": 8080}],
            "volumeMounts": [{"name": "config", "mountPath": "/config", "readOnly": true}],
        }],
        "imagePullSecrets": [{"name": "pull"}],
        "volumes": [{"name": "config", "configMap": {"name": "web-config"}}],
    });
    assert_eq!(deployment["template"]["spec"], pod);
    let service = &rig.0.object(web("Service"))["spec"];
    assert_eq!((&service["type"], &service["selector"]), (&json!("NodePort"), &json!({LABEL: "web"})));
    assert_eq!(service["ports"], json!([{"name": "http", "port": 80, "targetPort": "http"}]));
}

#[test]
fn the_examples_become_ready_and_then_cost_no_write() {
    let mut cluster = Cluster::new(plugin());
    cluster.set_auto_ready(true);
    cluster.apply_yaml(include_str!("../../examples/dashboard.yaml"));
    cluster.apply_yaml(include_str!("../../examples/ordered.yaml"));
    cluster.settle();
    let ready: Vec<_> = cluster.list::<Microservice>().iter().map(|service| service.is_true("Ready")).collect();
    assert_eq!(ready, [true; 3]);
    cluster.take_writes();
    cluster.restart();
    cluster.settle();
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn creation_needs_no_leave_to_update() {
    let mut rig = Rig::new(json!({"updatesAllowed": false}));
    assert_eq!(rig.status(), Status::INITIALIZING);
    rig.assert_condition("UpdatePending", false, "UpToDate");
    rig.roll_out();
    rig.assert_condition("Ready", true, "Running");
}

#[test]
fn only_creation_waits_for_other_services() {
    let rig = Rig::new(json!({"waitFor": ["db", "cache"]}));
    rig.assert_condition("Ready", false, "Blocked");
    assert_eq!(rig.condition("Ready").message, "waits for Microservice/db to be ready, Microservice/cache to be ready");
    assert_eq!(rig.children(), [""; 0]);

    let mut rig = Rig::running();
    rig.edit(json!({"waitFor": ["db"]}));
    rig.assert_condition("Ready", true, "Running");
}

#[test]
fn a_deleted_deployment_starts_anew_once_the_pods_of_another_version_are_gone() {
    let mut rig = Rig::running();
    rig.add_pod();
    rig.delete("Deployment");
    assert_eq!(rig.status(), Status::INITIALIZING);
    rig.assert_deployed(1, 1);

    rig.edit(json!({"updatesAllowed": false}));
    rig.ask_for(2);
    rig.delete("Deployment");
    rig.assert_condition("Ready", false, "Blocked");
    assert_eq!(rig.file("app.json"), r#"{"v":1}"#);
    rig.delete("Pod");
    rig.assert_deployed(2, 1);
    assert_eq!(rig.events(), [""; 0]);
}

#[test]
fn the_token_is_not_withheld_and_outlives_the_flag_and_the_parent() {
    let mut rig = Rig::running();
    rig.edit(json!({"generateToken": true, "updatesAllowed": false}));
    rig.assert_condition("UpdatePending", true, "RevisionChanged");
    let token = |rig: &Rig| rig.0.object(web("Secret")).secret_text("token").unwrap().unwrap();
    let first = token(&rig);
    assert!(first.len() >= 30);

    rig.edit(json!({"generateToken": false}));
    rig.delete("Microservice");
    rig.0.apply(manifest(json!({"generateToken": true})));
    rig.0.settle();
    rig.roll_out();
    rig.assert_condition("Ready", true, "Running");
    assert_eq!(token(&rig), first);
}

#[test]
fn an_unmanaged_service_is_frozen_even_in_the_middle_of_an_update() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    rig.edit(json!({"isManaged": false}));
    rig.delete("Service");
    rig.roll_out();
    rig.assert_condition("Ready", None, "Unmanaged");
    assert_eq!(rig.status(), Status::STOPPING);
    assert_eq!(rig.children(), ["ConfigMap/web-config", "Deployment/web"]);
    rig.edit(json!({"isManaged": true}));
    rig.assert_deployed(2, 1);
}

#[test]
fn a_child_that_cannot_be_written_is_named() {
    let mut rig = Rig::running();
    rig.0.refuse(web("Service"), "no ports left");
    rig.edit(json!({"serviceType": "NodePort"}));
    rig.assert_condition("Ready", false, "ChildInvalid");
    assert_eq!(rig.condition("Ready").message, "Service/web: no ports left");
}

#[test]
fn an_invalid_spec_is_refused_by_the_policy_and_changes_nothing() {
    let big = "x".repeat(1 << 20);
    for (field, spec) in [
        ("spec.image", json!({"image": "web:2 "})),
        ("spec.config", json!({"config": {"etc/app.json": {}}})),
        ("spec.config", json!({"config": {"app.json": {"content": {"v": big}}}})),
        ("spec.configOverrides.name", json!({"configOverrides": {"name": "a/b"}})),
        ("spec.configOverrides.name", json!({"configOverrides": {"name": "web-config"}})),
        ("spec.extraPodAnnotations", json!({"extraPodAnnotations": {"no spaces": ""}})),
        ("spec.extraPodAnnotations", json!({"extraPodAnnotations": {api::REVISION: "1"}})),
        ("spec.extraPodAnnotations", json!({"extraPodAnnotations": {"note": big}})),
        ("spec.imagePullSecrets[0].name", json!({"imagePullSecrets": [{"name": ""}]})),
        ("spec.imagePullSecrets", json!({"imagePullSecrets": [{"name": "a"}, {"name": "a"}]})),
        ("spec.waitFor[1]", json!({"waitFor": ["db", "web"]})),
    ] {
        let mut rig = Rig::running();
        let verdict = rig.0.review(manifest(spec.clone())).unwrap();
        rig.0.take_writes();
        rig.edit(spec);
        rig.assert_condition("Ready", false, "InvalidSpec");
        let message = rig.condition("Ready").message;
        assert!(message.starts_with(&format!("{field}: ")), "{message}");
        assert_eq!(verdict.violations(), [message]);
        let writes = rig.0.take_writes();
        assert!(writes.iter().all(|write| write.contains(" Event/") || write.contains(" Microservice/")), "{writes:?}");
        assert_eq!((rig.status(), rig.events()), (Status::RUNNING, vec!["InvalidSpec".to_owned()]));
    }
}

#[test]
fn the_policy_takes_a_good_spec_but_no_name_that_a_service_cannot_have() {
    let (cluster, mut service) = (Cluster::new(plugin()), manifest(json!({})));
    assert_eq!(cluster.review(&service).unwrap().violations(), [""; 0]);
    for name in ["web.v2", "2web"] {
        service["metadata"]["name"] = name.into();
        assert!(cluster.review(&service).unwrap().violations()[0].starts_with("metadata.name: "));
    }
}

#[test]
fn the_policy_lets_a_stored_invalid_service_change_its_metadata() {
    let rig = Rig::new(json!({"waitFor": ["web"]}));
    let mut service = rig.0.object(web("Microservice")).json().clone();
    service["metadata"]["labels"] = json!({"team": "a"});
    assert_eq!(rig.0.review(&service).unwrap().violations(), [""; 0]);
}
