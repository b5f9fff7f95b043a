use std::time::Duration;

use super::*;

#[test]
fn the_timeout_grows_with_the_replicas_and_the_first_probe() {
    let slow = json!({"name": "second", "readinessProbe": {"initialDelaySeconds": 500}});
    for (base, replicas, delay, expected) in [
        (40, 3, 10, 300),
        (40, 1, 0, 80),
        (40, 0, 10, 40),
        (5, 1, 0, 10),
        (40, 1, -99, 40),
        (40, 9, i64::MAX, i64::MAX),
    ] {
        let containers = json!([{"name": "first", "readinessProbe": {"initialDelaySeconds": delay}}, slow]);
        let spec = json!({"replicas": replicas, "workload": {"template": {"spec": {"containers": containers}}}});
        let rig = Rig::on(Cluster::with_config(plugin(), json!({"baseTimeoutSeconds": base})), spec);
        assert_eq!(rig.status().timeout_seconds, expected);
    }
}

#[test]
fn an_upgrade_times_out_once_at_its_deadline_and_may_still_succeed() {
    let mut rig = Rig::new(json!({}));
    rig.0.advance(Duration::from_secs(79));
    rig.0.restart();
    rig.0.settle();
    rig.assert_phase(Phase::Upgrading, "Upgrading");
    rig.0.advance(Duration::from_secs(1));
    assert!(rig.assert_phase(Phase::TimedOut, "TimedOut").starts_with("Deployment/shop: "));
    assert_eq!(rig.0.next_wake(), None);
    rig.roll_out("Deployment");
    rig.assert_phase(Phase::Succeeded, "Succeeded");
    assert_eq!(rig.events(), ["Started", "TimedOut", "Succeeded"]);
}

#[test]
fn a_new_generation_takes_the_place_of_the_upgrade_under_way() {
    let mut rig = Rig::new(json!({}));
    rig.0.advance(Duration::from_secs(70));
    rig.edit(json!({"replicas": 2}));
    assert_eq!(rig.status().started_at, rig.0.now());
    assert_eq!(rig.0.next_wake(), Some(rig.0.now() + Duration::from_secs(160)));
}

#[test]
fn the_old_rollout_does_not_count_for_a_new_generation() {
    let mut rig = Rig::succeeded(json!({}));
    rig.edit(json!({"workload": pods("shop:2")}));
    rig.assert_phase(Phase::Upgrading, "Upgrading");
}

#[test]
fn progress_is_logged_only_when_it_changes_during_an_upgrade() {
    let mut rig = Rig::new(json!({"replicas": 3}));
    for count in [1, 1, 3, 4] {
        rig.set_ready_pods(count);
    }
    rig.roll_out("Deployment");
    rig.set_ready_pods(2);
    assert_eq!(rig.logged(Step::Progress), ["ready 0/3", "ready 1/3", "ready 3/3"]);
    assert_eq!(rig.status().ready_replicas, 2);
}

#[test]
fn pods_that_fail_after_a_success_change_ready_but_not_the_phase() {
    let mut rig = Rig::succeeded(json!({}));
    let log = rig.status().log;
    rig.set_ready_pods(0);
    rig.0.advance(Duration::from_secs(1000));
    rig.0.settle();
    rig.assert_phase(Phase::Succeeded, "Unavailable");
    rig.roll_out("Deployment");
    rig.assert_phase(Phase::Succeeded, "Succeeded");
    assert_eq!(rig.status().log, log);
}

#[test]
fn the_log_keeps_the_latest_twenty_entries() {
    let mut rig = Rig::succeeded(json!({}));
    for generation in 2..=16 {
        rig.edit(json!({"services": [service(&format!("s{generation}"))]}));
    }
    let log: Vec<_> = rig.status().log.iter().map(|entry| (entry.generation, entry.step)).collect();
    assert_eq!(log, (7..=16).flat_map(|it| [(it, Step::Starting), (it, Step::Success)]).collect::<Vec<_>>());
}
