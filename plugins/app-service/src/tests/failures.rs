use super::*;

#[test]
fn a_required_child_that_is_refused_fails_the_upgrade_and_holds_pruning() {
    for name in ["ConfigMap/b", "Service/b", "Deployment/shop"] {
        let mut rig = Rig::succeeded(lists("a"));
        rig.0.refuse(at(name), "over quota");
        rig.edit(lists("b"));
        rig.0.restart();
        rig.0.settle();
        let message = rig.assert_phase(Phase::Failed, "ChildInvalid");
        assert_eq!(
            (rig.logged(Step::Failure), message),
            (vec![format!("{name}: over quota")], format!("{name}: over quota"))
        );
        assert!(rig.children().contains("Service/a") && rig.children().contains("Ingress/a"), "{name}");

        rig.0.advance(std::time::Duration::from_secs(100));
        rig.0.accept(at(name));
        rig.0.settle();
        rig.assert_phase(Phase::Upgrading, "Upgrading");
        assert_eq!(rig.status().started_at, rig.0.now());
        assert_eq!(rig.events(), ["Started", "Succeeded", "Started", "Failed", "Started"]);
    }
}

#[test]
fn the_workload_waits_for_a_config_map_whose_name_is_taken() {
    let mut rig = Rig::succeeded(json!({}));
    rig.0.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "acme"}}));
    rig.edit(json!({"configMaps": [{"name": "a", "data": {"k": "v"}}]}));
    assert!(rig.assert_phase(Phase::Failed, "ChildConflict").starts_with("ConfigMap/a: "));
    assert_eq!(rig.0.object(at("Deployment/shop")).generation(), 1);
    assert!(rig.0.object(at("ConfigMap/a"))["data"].is_null());
}

#[test]
fn nothing_is_made_without_a_usable_namespace() {
    let cluster = Cluster::new(plugin());
    cluster.refuse(at("Namespace/acme"), "no more tenants");
    let rig = Rig::on(cluster, lists("a"));
    assert_eq!(rig.assert_phase(Phase::Failed, "ChildInvalid"), "Namespace/acme: no more tenants");
    assert_eq!(rig.children(), "");

    let cluster = Cluster::new(plugin());
    let namespace = cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "acme"}}));
    cluster.hold(&namespace);
    cluster.delete(&namespace);
    let mut rig = Rig::on(cluster, lists("a"));
    rig.assert_phase(Phase::Failed, "TenantTerminating");
    assert_eq!(rig.children(), "");
    rig.0.release(&namespace);
    rig.0.settle();
    rig.assert_phase(Phase::Upgrading, "Upgrading");
}

#[test]
fn a_refused_secret_or_ingress_warns_once_in_each_generation_and_stops_nothing() {
    let mut rig = Rig::succeeded(lists("a"));
    let extras = ["Secret/b", "Ingress/b"];
    extras.iter().for_each(|name| rig.0.refuse(at(name), "denied"));
    rig.edit(lists("b"));
    rig.roll_out("Deployment");
    rig.assert_phase(Phase::Succeeded, "Succeeded");
    assert_eq!(rig.children(), "ConfigMap/b Deployment/shop Service/b");
    assert_eq!(rig.logged(Step::Warning), ["Secret/b: denied", "Ingress/b: denied"]);
    assert_eq!(rig.0.condition(shop(), "Degraded").message, "cannot write Secret/b, Ingress/b; Secret/b: denied");

    rig.edit(json!({"replicas": 2}));
    assert_eq!(rig.logged(Step::Warning).len(), 4);
    rig.edit(json!({"services": [service("b"), service("b")]}));
    assert!(rig.0.object(shop()).is_true("Degraded"));
    rig.edit(lists("b"));
    extras.iter().for_each(|name| rig.0.accept(at(name)));
    rig.0.settle();
    assert_eq!(rig.0.condition(shop(), "Degraded").status, Some(false));
}

#[test]
fn more_warnings_than_the_log_or_an_answer_holds_still_settle() {
    let (cluster, names) = (Cluster::new(plugin()), (0..40).map(|index| format!("s{index}")));
    names.clone().for_each(|name| cluster.refuse(at(&format!("Secret/{name}")), "denied"));
    let mut rig = Rig::on(cluster, json!({"secrets": names.map(|name| json!({"name": name})).collect::<Value>()}));
    rig.roll_out("Deployment");
    rig.assert_phase(Phase::Succeeded, "Succeeded");
    let (status, events) = (rig.status(), rig.events());
    assert_eq!((status.warned.len(), status.log.len(), status.log[19].step), (40, 20, Step::Success));
    assert_eq!([&events[0], events.last().unwrap()], ["Started", "Succeeded"]);
}

#[test]
fn an_invalid_spec_is_refused_by_the_policy_and_changes_nothing() {
    let twice = |list: &str| json!({list: [lists("b")[list][0], lists("b")[list][0]]});
    let stateful = json!({"workload": {"kind": "StatefulSet"}, "services": [service("shop-headless")]});
    for (field, spec) in [
        ("workload.template.spec.containers", json!({"workload": {"template": {"spec": {"containers": []}}}})),
        ("workload.template.spec.containers", json!({"workload": {"template": {"spec": {"containers": "main"}}}})),
        ("workload.volumeClaimTemplates", json!({"workload": {"volumeClaimTemplates": [{"spec": {}}]}})),
        (
            "workload.template.metadata.labels",
            json!({"workload": {"template": {"metadata": {"labels": {"a": "b c"}}}}}),
        ),
        ("configMaps", twice("configMaps")),
        ("secrets", twice("secrets")),
        ("services", twice("services")),
        ("ingresses", twice("ingresses")),
        ("configMaps[0].name", json!({"configMaps": [{"name": "B"}]})),
        ("configMaps[name=b].data", json!({"configMaps": [{"name": "b", "data": {"etc/b": ""}}]})),
        ("services[0].name", json!({"services": [service("1b")]})),
        ("services[name=b].ports", json!({"services": [{"name": "b"}]})),
        ("services[name=b].type", json!({"services": [{"name": "b", "headless": true, "type": "NodePort"}]})),
        ("services[name=shop-headless].name", stateful),
    ] {
        let mut rig = Rig::succeeded(lists("a"));
        let verdict = rig.0.review(manifest(spec.clone())).unwrap();
        rig.0.take_writes();
        rig.edit(spec);
        let message = rig.assert_phase(Phase::Failed, "InvalidSpec");
        assert!(message.starts_with(&format!("spec.{field}: ")), "{message}");
        assert_eq!(verdict.violations(), [message]);
        assert_eq!((rig.logged(Step::Failure), rig.status().ready_replicas), (verdict.violations().to_vec(), 1));
        let writes = rig.0.take_writes();
        assert!(writes.iter().all(|write| write.contains(" Event/") || write.contains(" AppService/")), "{writes:?}");
        // It can still lose a finalizer.
        assert_eq!(rig.0.review(rig.0.object(shop())).unwrap().violations(), [""; 0]);
    }
}

#[test]
fn the_policy_takes_only_a_name_that_the_workload_can_have() {
    let cluster = Cluster::new(plugin());
    for (name, verdicts) in [
        ("a".repeat(52), [true, true]),
        ("a".repeat(53), [true, false]),
        ("2.shop".into(), [true, false]),
        ("a".repeat(64), [false, false]),
    ] {
        let is_allowed = |kind| {
            let mut app = manifest(json!({"workload": {"kind": kind}}));
            app["metadata"]["name"] = json!(name);
            cluster.review(app).unwrap().violations().is_empty()
        };
        assert_eq!(["Deployment", "StatefulSet"].map(is_allowed), verdicts, "{name}");
    }
}
