//! One test for each rule of readiness.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const DEPLOYMENT: &str = "apps/v1 Deployment";
const STATEFUL_SET: &str = "apps/v1 StatefulSet";
const DAEMON_SET: &str = "apps/v1 DaemonSet";
const REPLICA_SET: &str = "apps/v1 ReplicaSet";
const JOB: &str = "batch/v1 Job";
const POD: &str = "v1 Pod";
const SERVICE: &str = "v1 Service";
const INGRESS: &str = "networking.k8s.io/v1 Ingress";
const CLAIM: &str = "v1 PersistentVolumeClaim";
const CRD: &str = "apiextensions.k8s.io/v1 CustomResourceDefinition";
const CUSTOM: &str = "example.com/v1 Shop";
const NOT_SEEN: &str = "progressing: its controller has not seen the latest change yet";

fn judge_whole(kind: &str, has_status: bool, object: Value) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let resource = Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: String::new(),
        namespaced: true,
        has_status,
    };
    match judge(&resource, &Object::new(object)) {
        (state, message) if message.is_empty() => state.as_str().to_owned(),
        (state, message) => format!("{}: {message}", state.as_str()),
    }
}

/// Judges an object in its second generation.
fn judged(kind: &str, spec: Value, status: Value) -> String {
    judge_whole(kind, true, json!({"metadata": {"generation": 2}, "spec": spec, "status": status}))
}

fn counts(all: u8, updated: u8, available: u8) -> Value {
    json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available})
}

fn condition(type_: &str, status: &str) -> Value {
    json!({"type": type_, "status": status, "reason": "Why"})
}

fn with(mut status: Value, conditions: &[Value]) -> Value {
    status["conditions"] = conditions.into();
    status
}

fn custom_with(conditions: &[Value]) -> String {
    judged(CUSTOM, json!({}), with(json!({}), conditions))
}

fn of_generation(generation: i64, mut condition: Value) -> Value {
    condition["observedGeneration"] = generation.into();
    condition
}

fn late() -> Value {
    json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"})
}

fn three() -> Value {
    json!({"replicas": 3})
}

#[test]
fn being_deleted_comes_before_everything_else() {
    for kind in [JOB, CUSTOM, "v1 Namespace", "v1 ConfigMap"] {
        let status = with(json!({}), &[condition("Failed", "True"), condition("Ready", "True")]);
        let object = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}, "status": status});
        assert_eq!(judge_whole(kind, true, object), "terminating: it is being deleted");
    }
}

#[test]
fn other_built_in_kinds_are_ready_once_they_exist() {
    for kind in ["v1 ConfigMap", "v1 Namespace", "batch/v1 CronJob", "networking.k8s.io/v1 NetworkPolicy"] {
        assert_eq!(judged(kind, json!({}), Value::Null), "ready");
    }
}

#[test]
fn a_workload_is_not_judged_by_the_status_of_an_older_generation() {
    for kind in [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET] {
        let mut status = with(counts(3, 3, 3), &[late()]);
        status["observedGeneration"] = 1.into();
        assert_eq!(judged(kind, three(), status), NOT_SEEN);
        assert_eq!(judged(kind, json!({"replicas": 0}), json!({})), NOT_SEEN);
    }
}

#[test]
fn a_deployment_is_ready_when_only_updated_replicas_run_and_all_are_available() {
    assert_eq!(judged(DEPLOYMENT, three(), counts(4, 1, 3)), "progressing: 1 of 3 replicas are updated");
    assert_eq!(judged(DEPLOYMENT, three(), counts(3, 3, 1)), "progressing: 1 of 3 replicas are available");
    assert_eq!(judged(DEPLOYMENT, three(), counts(4, 3, 3)), "progressing: 1 old replica is still running");
    assert_eq!(judged(DEPLOYMENT, three(), counts(3, 3, 3)), "ready");
}

#[test]
fn a_workload_wants_one_replica_unless_it_says_otherwise() {
    assert_eq!(judged(DEPLOYMENT, json!({}), counts(1, 1, 0)), "progressing: 0 of 1 replicas are available");
    assert_eq!(judged(DEPLOYMENT, json!({"replicas": 0}), json!({"observedGeneration": 2})), "ready");
}

#[test]
fn a_deployment_past_its_deadline_has_failed() {
    let expected = "failed: its rollout is past its deadline: 1 of 3 replicas are updated";
    assert_eq!(judged(DEPLOYMENT, three(), with(counts(4, 1, 3), &[late()])), expected);
}

#[test]
fn a_deadline_that_an_earlier_rollout_missed_is_no_failure() {
    assert_eq!(
        judged(DEPLOYMENT, three(), with(counts(4, 0, 3), &[late()])),
        "progressing: 0 of 3 replicas are updated"
    );
    assert_eq!(judged(DEPLOYMENT, three(), with(counts(3, 3, 3), &[late()])), "ready");
}

#[test]
fn a_paused_deployment_says_so_and_does_not_fail() {
    let judged = judged(DEPLOYMENT, json!({"replicas": 3, "paused": true}), with(counts(3, 1, 3), &[late()]));
    assert_eq!(judged, "progressing: its rollout is paused: 1 of 3 replicas are updated");
}

#[test]
fn a_workload_says_why_its_pods_cannot_be_made() {
    let quota = json!({"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"});
    let status = with(counts(0, 0, 0), std::slice::from_ref(&quota));
    assert_eq!(judged(REPLICA_SET, three(), status), "progressing: 0 of 3 replicas are available: exceeded quota");
    assert_eq!(
        judged(DEPLOYMENT, three(), with(counts(0, 0, 0), &[quota, late()])),
        "failed: its rollout is past its deadline: 0 of 3 replicas are updated: exceeded quota"
    );
}

#[test]
fn a_replica_set_is_ready_when_all_replicas_are_available() {
    assert_eq!(judged(REPLICA_SET, three(), counts(3, 0, 2)), "progressing: 2 of 3 replicas are available");
    assert_eq!(judged(REPLICA_SET, three(), counts(3, 0, 3)), "ready");
}

#[test]
fn a_stateful_set_is_ready_when_all_replicas_are_available_and_updated() {
    assert_eq!(judged(STATEFUL_SET, three(), counts(2, 2, 1)), "progressing: 1 of 3 replicas are available");
    assert_eq!(judged(STATEFUL_SET, three(), counts(3, 2, 3)), "progressing: 2 of 3 replicas are updated");
    assert_eq!(judged(STATEFUL_SET, three(), counts(5, 3, 3)), "progressing: 2 old replicas are still running");
    assert_eq!(judged(STATEFUL_SET, three(), counts(3, 3, 3)), "ready");
}

#[test]
fn a_stateful_set_updates_only_the_replicas_from_its_partition_on() {
    let spec = |partition: u8| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
    assert_eq!(judged(STATEFUL_SET, spec(1), counts(3, 1, 3)), "progressing: 1 of 2 replicas are updated");
    assert_eq!(judged(STATEFUL_SET, spec(1), counts(3, 2, 3)), "ready");
    assert_eq!(judged(STATEFUL_SET, spec(9), counts(3, 0, 3)), "ready");
}

fn daemons(nodes: u8, updated: u8, available: u8) -> Value {
    json!({
        "observedGeneration": 2, "desiredNumberScheduled": nodes, "updatedNumberScheduled": updated,
        "numberAvailable": available,
    })
}

#[test]
fn a_workload_that_updates_on_delete_needs_only_to_be_available() {
    let spec = || json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}});
    assert_eq!(judged(STATEFUL_SET, spec(), counts(3, 0, 3)), "ready");
    assert_eq!(judged(STATEFUL_SET, spec(), counts(3, 0, 2)), "progressing: 2 of 3 replicas are available");
    assert_eq!(judged(DAEMON_SET, spec(), daemons(2, 0, 2)), "ready");
}

#[test]
fn a_daemon_set_is_ready_when_each_node_has_an_updated_and_available_pod() {
    assert_eq!(judged(DAEMON_SET, json!({}), daemons(2, 1, 2)), "progressing: 1 of 2 Pods are updated");
    assert_eq!(judged(DAEMON_SET, json!({}), daemons(2, 2, 1)), "progressing: 1 of 2 Pods are available");
    assert_eq!(judged(DAEMON_SET, json!({}), daemons(2, 2, 2)), "ready");
    assert_eq!(judged(DAEMON_SET, json!({}), daemons(0, 0, 0)), "ready");
}

#[test]
fn a_job_that_has_only_started_or_is_suspended_is_not_ready() {
    let started = json!({"startTime": "2030-01-01T00:00:00Z", "active": 1, "succeeded": 1, "failed": 1});
    assert_eq!(judged(JOB, json!({}), started.clone()), "progressing: it has not finished yet");
    assert_eq!(judged(JOB, json!({"suspend": true}), started), "progressing: it is suspended");
}

#[test]
fn a_job_ends_as_its_condition_says() {
    assert_eq!(judged(JOB, json!({}), with(json!({}), &[condition("Complete", "True")])), "ready");
    assert_eq!(judged(JOB, json!({}), with(json!({}), &[condition("Failed", "True")])), "failed: it failed: Why");
}

#[test]
fn a_failed_pod_has_failed_and_one_that_succeeded_is_ready() {
    assert_eq!(judged(POD, json!({}), json!({"phase": "Failed", "reason": "Evicted"})), "failed: it failed: Evicted");
    assert_eq!(judged(POD, json!({}), json!({"phase": "Succeeded"})), "ready");
}

#[test]
fn a_running_pod_goes_by_its_ready_condition() {
    let running = |ready: Value| judged(POD, json!({}), with(json!({"phase": "Running"}), &[ready]));
    assert_eq!(running(condition("Ready", "True")), "ready");
    assert_eq!(running(condition("Ready", "False")), "progressing: it is not ready yet");
    assert_eq!(running(of_generation(1, condition("Ready", "True"))), "progressing: it is not ready yet");
    assert_eq!(running(condition("PodScheduled", "False")), "progressing: it is not scheduled: Why");
}

#[test]
fn a_pod_keeps_its_message_while_the_kubelet_retries() {
    let waiting = |reason: &str, restarts: u8| {
        let container = json!({"name": "app", "restartCount": restarts, "state": {"waiting": {"reason": reason}}});
        judged(POD, json!({}), json!({"containerStatuses": [container]}))
    };
    for reason in ["ErrImagePull", "ImagePullBackOff"] {
        assert_eq!(waiting(reason, 0), "progressing: container app cannot pull its image");
    }
    for (reason, restarts) in [("CrashLoopBackOff", 1), ("", 7)] {
        assert_eq!(waiting(reason, restarts), "progressing: container app keeps restarting");
    }
}

#[test]
fn a_load_balancer_or_an_ingress_needs_an_address() {
    let spec = || json!({"type": "LoadBalancer", "clusterIP": "10.0.0.1"});
    for kind in [SERVICE, INGRESS] {
        assert_eq!(
            judged(kind, spec(), json!({"loadBalancer": {}})),
            "progressing: its load balancer has no address yet"
        );
        assert_eq!(judged(kind, spec(), json!({"loadBalancer": {"ingress": [{"hostname": "a"}]}})), "ready");
    }
    assert_eq!(judged(SERVICE, json!({"type": "NodePort"}), json!({"loadBalancer": {}})), "ready");
}

#[test]
fn a_claim_goes_by_its_phase() {
    let in_phase = |phase: &str| judged(CLAIM, json!({}), json!({"phase": phase}));
    assert_eq!(in_phase("Pending"), "progressing: it is not bound to a volume yet");
    assert_eq!(in_phase("Bound"), "ready");
    assert_eq!(in_phase("Lost"), "failed: its volume is lost");
}

#[test]
fn a_crd_is_ready_once_established_and_fails_on_a_taken_name() {
    let with_one = |condition: Value| judged(CRD, json!({}), with(json!({}), &[condition]));
    assert_eq!(with_one(condition("Established", "False")), "progressing: it is not established yet");
    assert_eq!(with_one(condition("Established", "True")), "ready");
    assert_eq!(with_one(condition("NamesAccepted", "False")), "failed: its names are not accepted: Why");
}

#[test]
fn a_custom_resource_waits_for_a_status_only_if_its_kind_has_one() {
    for status in [Value::Null, json!({})] {
        assert_eq!(judged(CUSTOM, json!({}), status), "progressing: its controller has not written a status yet");
    }
    assert_eq!(judge_whole(CUSTOM, false, json!({"spec": {}})), "ready");
    assert_eq!(judged(CUSTOM, json!({}), json!({"url": "a"})), "ready");
}

#[test]
fn a_custom_resource_goes_by_stalled_then_reconciling_then_ready_then_available() {
    let all = [
        condition("Available", "True"),
        condition("Ready", "Unknown"),
        condition("Reconciling", "True"),
        condition("Stalled", "True"),
    ];
    assert_eq!(custom_with(&all), "failed: it is stalled: Why");
    assert_eq!(custom_with(&all[..3]), "progressing: it is reconciling: Why");
    assert_eq!(custom_with(&all[..2]), "progressing: it is not ready: Why");
    assert_eq!(custom_with(&all[..1]), "ready");
    assert_eq!(custom_with(&[condition("Available", "False")]), "progressing: it is not available: Why");
    assert_eq!(custom_with(&[condition("Stalled", "False"), condition("Ready", "True")]), "ready");
}

#[test]
fn a_custom_resource_is_not_judged_by_an_older_generation() {
    for type_ in ["Ready", "Stalled"] {
        let status = with(json!({"observedGeneration": 1}), &[condition(type_, "True")]);
        assert_eq!(judged(CUSTOM, json!({}), status), NOT_SEEN);
        assert_eq!(custom_with(&[of_generation(1, condition(type_, "True"))]), NOT_SEEN);
    }
    let (stalled, ready) = (condition("Stalled", "True"), condition("Ready", "True"));
    assert_eq!(custom_with(&[of_generation(1, stalled), of_generation(2, ready)]), "ready");
}

#[test]
fn a_generation_that_can_never_match_is_not_waited_for() {
    assert_eq!(custom_with(&[of_generation(0, condition("Ready", "True"))]), "ready");
    let status = with(json!({"observedGeneration": 1}), &[condition("Ready", "True")]);
    assert_eq!(judge_whole(CUSTOM, false, json!({"metadata": {"generation": 2}, "status": status})), "ready");
}

#[test]
fn a_kind_of_another_group_is_not_taken_for_its_built_in_namesake() {
    let status = with(json!({}), &[condition("Ready", "False")]);
    assert_eq!(judged("serving.example.com/v1 Service", json!({}), status), "progressing: it is not ready: Why");
}

#[test]
fn a_quoted_message_is_short_and_safe_to_print() {
    let judged = custom_with(&[json!({"type": "Stalled", "status": "True", "message": "a\n".repeat(9000)})]);
    assert!(judged.len() < 300 && judged.starts_with("failed: it is stalled: a\\na"), "{judged}");
}

fn odd_shape() -> impl Strategy<Value = Value> {
    const FIELDS: &str = "replicas updatedReplicas observedGeneration conditions type status phase loadBalancer \
                          ingress updateStrategy rollingUpdate partition containerStatuses state";
    let leaves = [Value::Null, json!(-1), json!(2), json!(u64::MAX), json!(0.5), json!("True"), json!("Ready")];
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 24, 6, |inner| {
        let field = prop::sample::select(FIELDS.split(' ').collect::<Vec<_>>());
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((field, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_shape_is_judged_and_only_a_ready_one_has_no_message(spec in odd_shape(), status in odd_shape()) {
        let workloads = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, JOB, POD];
        for kind in workloads.into_iter().chain([SERVICE, INGRESS, CLAIM, CRD, CUSTOM]) {
            let judged = judged(kind, spec.clone(), status.clone());
            prop_assert!(judged == "ready" || judged.starts_with("progressing: ") || judged.starts_with("failed: "));
        }
    }
}
