//! The plugin against a cluster in memory.

use pintle_sdk::testing::Cluster;

use super::*;

struct Rig {
    cluster: Cluster,
    config_map: ObjectRef,
    secret: ObjectRef,
    deployment: ObjectRef,
}

impl Rig {
    fn new() -> Self {
        let mut cluster = Cluster::new(plugin());
        let objects = cluster.apply_yaml(include_str!("../examples/reloaded.yaml"));
        let [config_map, secret, deployment] = objects.try_into().unwrap();
        cluster.settle();
        Self { cluster, config_map, secret, deployment }
    }

    fn template(&self) -> Value {
        self.cluster.object(&self.deployment)["spec"]["template"].clone()
    }

    /// Whether the plugin answers what the test has just done by changing the pod template.
    fn restarts(&mut self) -> bool {
        let before = self.template();
        self.cluster.settle();
        self.template() != before
    }

    fn set_level(&self, level: &str) {
        let metadata = json!({"name": self.config_map.name});
        self.cluster.apply(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"LOG_LEVEL": level}}),
        );
    }

    fn set_volumes(&self, volumes: Value) {
        self.cluster.edit(&self.deployment, json!({"spec": {"template": {"spec": {"volumes": volumes}}}}));
    }
}

#[test]
fn opting_in_restarts_nothing_and_a_host_restart_writes_nothing() {
    let mut rig = Rig::new();
    assert_eq!(rig.template()["metadata"]["annotations"], Value::Null);
    assert_eq!(rig.cluster.take_writes().len(), 1);
    rig.cluster.restart();
    rig.cluster.settle();
    assert_eq!(rig.cluster.take_writes(), [""; 0]);
}

#[test]
fn each_change_of_data_restarts_once_and_names_its_source() {
    let mut rig = Rig::new();
    for level in ["debug", "info"] {
        rig.set_level(level);
        assert!(rig.restarts());
    }
    rig.cluster.edit(&rig.secret, json!({"data": {"token": "bmV3"}}));
    rig.cluster.restart();
    assert!(rig.restarts());
    rig.cluster.restart();
    assert!(!rig.restarts());
    let messages: Vec<String> = rig.cluster.events().into_iter().map(|event| event.message).collect();
    assert_eq!(
        messages,
        ["ConfigMap", "ConfigMap", "Secret"].map(|kind| format!("the data of {kind}/reloaded changed"))
    );
}

#[test]
fn a_change_of_a_sources_metadata_restarts_nothing() {
    let mut rig = Rig::new();
    rig.cluster.edit(&rig.secret, json!({"metadata": {"labels": {"team": "blue"}}}));
    assert!(!rig.restarts());
}

#[test]
fn adding_or_dropping_a_source_causes_no_second_rollout() {
    let mut rig = Rig::new();
    rig.set_volumes(json!(null));
    assert!(!rig.restarts());
    rig.cluster.edit(&rig.secret, json!({"data": {"token": "bmV3"}}));
    assert!(!rig.restarts());
    rig.set_volumes(json!([{"name": "token", "secret": {"secretName": "reloaded"}}]));
    assert!(!rig.restarts());
    assert_eq!(rig.cluster.events(), []);
}

#[test]
fn a_deleted_source_restarts_only_when_it_comes_back_with_other_data() {
    let mut rig = Rig::new();
    for (level, restarts) in [("info", false), ("debug", true)] {
        rig.cluster.delete(&rig.config_map);
        assert!(!rig.restarts());
        rig.set_level(level);
        assert_eq!(rig.restarts(), restarts);
    }
}

#[test]
fn a_source_that_was_missing_from_the_start_restarts_when_it_appears() {
    let mut rig = Rig::new();
    rig.set_volumes(json!([{"name": "late", "configMap": {"name": "late", "optional": true}}]));
    assert!(!rig.restarts());
    rig.cluster
        .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "late"}, "data": {"a": "b"}}));
    assert!(rig.restarts());
}

#[test]
fn a_right_guess_at_a_secret_does_not_give_its_hash() {
    let rig = Rig::new();
    let seen = rig.cluster.object(&rig.deployment).annotation(SEEN).unwrap().to_owned();
    let mut secret = rig.cluster.object(&rig.secret).json().clone();
    let is_recorded = |secret: &Value| seen.contains(&pod::hash_data([&Object::from(secret.clone())]));
    assert!(is_recorded(&secret));
    secret["metadata"]["uid"].take();
    assert!(!is_recorded(&secret));
}

#[test]
fn a_damaged_record_is_made_anew_without_a_restart() {
    let mut rig = Rig::new();
    rig.cluster.edit(&rig.deployment, json!({"metadata": {"annotations": {SEEN: "{"}}}));
    assert!(!rig.restarts());
    rig.set_level("debug");
    assert!(rig.restarts());
}

#[test]
fn a_deployment_that_has_opted_out_is_left_alone() {
    let mut rig = Rig::new();
    rig.cluster.edit(&rig.deployment, json!({"metadata": {"annotations": {"reloader.pintle.dev/enabled": "false"}}}));
    rig.set_level("debug");
    rig.cluster.take_writes();
    rig.cluster.settle();
    assert_eq!(rig.cluster.take_writes(), [""; 0]);
}
