//! The steps of an update.

use super::*;

#[test]
fn each_step_is_stored_before_it_is_taken() {
    let mut rig = Rig::running();
    rig.0.take_writes();
    rig.ask_for(2);
    rig.roll_out();
    rig.roll_out();
    let writes = rig.0.take_writes();
    let kinds = writes.iter().filter_map(|write| write.split([' ', '/']).nth(1)).filter(|kind| *kind != "Event");
    let mut kinds: Vec<_> = kinds.collect();
    kinds.dedup();
    assert_eq!(kinds, ["Microservice", "Deployment", "Microservice", "ConfigMap", "Deployment", "Microservice"]);
    assert_eq!(rig.events(), ["UpdateStarted", "UpdateFinished"]);
    rig.assert_deployed(2, 1);
}

#[test]
fn a_withheld_update_lets_the_count_and_the_service_type_through() {
    let mut rig = Rig::running();
    rig.edit(json!({"updatesAllowed": false}));
    rig.ask_for(2);
    rig.edit(json!({"instanceCount": 3, "serviceType": "LoadBalancer"}));
    rig.roll_out();
    rig.assert_deployed(1, 3);
    assert_eq!(rig.0.object(web("Service"))["spec"]["type"], "LoadBalancer");
    rig.assert_condition("UpdatePending", true, "RevisionChanged");
    rig.assert_condition("Ready", true, "Running");
}

#[test]
fn a_started_update_ignores_the_flag_and_outlasts_a_change_that_is_taken_back() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    rig.edit(json!({"updatesAllowed": false}));
    rig.ask_for(1);
    assert_eq!(rig.status(), Status::STOPPING);
    rig.assert_deployed(1, 0);
    rig.roll_out();
    assert_eq!(rig.status(), Status::STARTING);
    rig.assert_deployed(1, 1);
    rig.roll_out();
    assert_eq!(rig.events(), ["UpdateStarted", "UpdateFinished"]);
}

#[test]
fn the_pods_are_gone_only_when_the_list_and_the_deployment_both_say_so() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    assert_eq!(rig.status(), Status::STOPPING);

    rig.0.edit_status(web("Deployment"), json!({"terminatingReplicas": 1}));
    rig.roll_out();
    assert_eq!(rig.status(), Status::STOPPING);

    rig.add_pod();
    rig.0.hold(web("Pod"));
    rig.0.edit_status(web("Deployment"), json!({"terminatingReplicas": 0}));
    rig.delete("Pod");
    assert_eq!(rig.status(), Status::STOPPING);
    rig.assert_deployed(1, 0);

    rig.0.release(web("Pod"));
    rig.0.settle();
    rig.assert_deployed(2, 1);
}

#[test]
fn a_change_during_the_second_step_stops_the_pods_again() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    rig.roll_out();
    rig.ask_for(3);
    assert_eq!(rig.status(), Status::STOPPING);
    rig.assert_deployed(2, 0);
    rig.roll_out();
    rig.roll_out();
    rig.assert_deployed(3, 1);
    assert_eq!(rig.events(), ["UpdateStarted", "UpdateFinished"]);
}

#[test]
fn old_pods_never_start_on_new_files_when_the_second_step_is_cut_short() {
    let mut rig = Rig::running();
    rig.ask_for(2);
    rig.0.refuse(web("Deployment"), "not now");
    rig.roll_out();
    assert_eq!((rig.status(), rig.file("app.json")), (Status::STARTING, json!(r#"{"v":2}"#)));

    rig.set_overrides(json!({"app.json": "{oops"}));
    rig.0.accept(web("Deployment"));
    rig.0.settle();
    assert_eq!(rig.0.object(web("Deployment"))["spec"]["replicas"], 0);
    rig.set_overrides(json!({"app.json": "{}"}));
    rig.assert_deployed(2, 1);
}

#[test]
fn a_deleted_service_or_config_map_comes_back_in_any_state() {
    let mut rig = Rig::running();
    let changes: [fn(&mut Rig); 4] = [
        |_| {},
        |rig| rig.edit(json!({"updatesAllowed": false, "image": "web:2"})),
        |rig| rig.edit(json!({"updatesAllowed": true})),
        Rig::roll_out,
    ];
    for (change, status) in changes.iter().zip([Status::RUNNING, Status::RUNNING, Status::STOPPING, Status::STARTING]) {
        change(&mut rig);
        // Otherwise the host would take so many deletions for a fight, and slow down.
        rig.0.restart();
        rig.delete("Service");
        rig.delete("ConfigMap");
        assert_eq!(rig.children(), ["ConfigMap/web-config", "Deployment/web", "Service/web"]);
        assert_eq!(rig.status(), status);
    }
}

#[test]
fn drift_is_undone_without_an_update() {
    let mut rig = Rig::running();
    rig.0.edit(web("ConfigMap"), json!({"data": {"app.json": "{}"}}));
    rig.0.edit(web("Deployment"), json!({"spec": {"replicas": 5}}));
    rig.0.settle();
    rig.assert_deployed(1, 1);
    assert_eq!((rig.status(), rig.events()), (Status::RUNNING, vec![]));
}

#[test]
fn no_update_starts_while_its_token_cannot_be_made() {
    let mut rig = Rig::running();
    rig.0.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web-token"}}));
    rig.edit(json!({"generateToken": true}));
    assert_eq!(rig.status(), Status::RUNNING);
    rig.0.delete(web("Secret"));
    rig.0.settle();
    assert_ne!(rig.status(), Status::RUNNING);
}
