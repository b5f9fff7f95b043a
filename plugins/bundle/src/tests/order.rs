//! The graph, and the order of writes.

use super::*;

fn invalid_graphs() -> [(Vec<Value>, &'static str); 5] {
    let plain = |name, depends_on: &[&str]| resource(&config_map(name, "new"), depends_on);
    let named = |name, object| json!({"name": name, "spec": config_map(object, "new")});
    [
        (vec![plain("z", &["a"]), plain("a", &["b"]), plain("b", &["a"])], "cycle: a -> b -> a"),
        (vec![plain("a", &["a"])], "cycle: a -> a"),
        (vec![named("a", "x"), named("a", "y")], "`a` is used twice"),
        (vec![named("a", "x"), named("b", "x")], "`a` and `b` are both ConfigMap/x"),
        (vec![referring(&config_map("a", ""), json!([{"resource": "b"}]))], "[0]: `a` depends on `b`, which is not"),
    ]
}

#[test]
fn an_invalid_graph_is_named_and_changes_no_object() {
    for (resources, expected) in invalid_graphs() {
        let mut cluster = start(&[resource(&config_map("a", "old"), &[]), resource(&config_map("c", "old"), &[])]);
        cluster.take_writes();
        set(&mut cluster, &resources);
        let error = cluster.condition(this(), "Error");
        assert_eq!((error.status, &*error.reason), (Some(true), "TerminalError"));
        assert!(error.message.starts_with("spec.resources") && error.message.contains(expected), "{error:?}");
        let conditions = status(&cluster).resource_statuses.into_iter().flat_map(|it| it.conditions);
        assert_eq!(conditions.filter(|it| it.status == "Unknown").count(), 4 * resources.len());
        assert!(!cluster.take_writes().iter().any(|write| write.contains("ConfigMap")));
    }
}

#[test]
fn the_policy_refuses_an_invalid_graph_unless_it_is_stored_already() {
    for (resources, expected) in invalid_graphs() {
        let cluster = Cluster::new(crate::plugin());
        let violations = || cluster.review(bundle_of(&resources)).unwrap().violations().join("\n");
        assert!(violations().contains(expected), "{}", violations());
        cluster.apply(bundle_of(&resources));
        assert_eq!(violations(), "");
    }
    let valid = bundle_of(&[resource(&config_map("a", ""), &["b"]), resource(&config_map("b", ""), &[])]);
    assert!(Cluster::new(crate::plugin()).review(valid).unwrap().violations().is_empty());
}

#[test]
fn a_blocked_resource_lists_what_it_waits_for_and_is_not_examined() {
    let (z, a) = (deployment("z", "app:1"), deployment("a", "app:1"));
    let last = resource(&config_map("last", "!{undeclared}"), &["z", "free", "a"]);
    let mut cluster = start(&[last, resource(&z, &[]), resource(&a, &[]), resource(&config_map("free", ""), &[])]);
    let names: Vec<String> = status(&cluster).resource_statuses.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["last", "z", "a", "free"]);
    assert_eq!(["last", "z", "free"].map(|it| state(&cluster, it)), ["DependenciesNotReady", "InProgress", "Ready"]);
    assert_eq!(message(&cluster, "last"), "waits for a, z");
    assert_eq!(count_events(&cluster, "BundleInProgress"), 1);

    cluster.make_ready(&z);
    cluster.make_ready(&a);
    cluster.settle();
    assert_eq!(state(&cluster, "last"), "TerminalError");
    assert_eq!(cluster.condition(this(), "InProgress").status, Some(false));
    assert_eq!(count_events(&cluster, "BundleError"), 1);
}

#[test]
fn an_edit_waits_for_an_indirect_dependency_that_the_same_edit_changes() {
    let chain = |version| {
        let middle = resource(&config_map("middle", "same"), &["first"]);
        [resource(&deployment("first", version), &[]), middle, resource(&config_map("last", version), &["middle"])]
    };
    let (first, last) = (deployment("first", ""), config_map("last", ""));
    let mut cluster = start(&chain("v1"));
    cluster.make_ready(&first);
    cluster.settle();

    set(&mut cluster, &chain("v2"));
    assert_eq!(cluster.object(&last)["data"]["key"], "v1");
    assert_eq!(message(&cluster, "last"), "waits for middle");
    cluster.make_ready(&first);
    cluster.settle();
    assert_eq!(cluster.object(&last)["data"]["key"], "v2");
}

#[test]
fn a_long_chain_is_created_and_edited_without_stalling() {
    let chain = |value| {
        let link = |at: usize| {
            let previous = at.checked_sub(1).map(|at| format!("link-{at}"));
            resource(&config_map(&format!("link-{at}"), value), &Vec::from_iter(previous.as_deref()))
        };
        (0..20).map(link).collect::<Vec<_>>()
    };
    let mut cluster = start(&chain("v1"));
    set(&mut cluster, &chain("v2"));
    assert_eq!(cluster.object(&config_map("link-19", ""))["data"]["key"], "v2");
    assert!(cluster.events().iter().all(|event| event.reason == "BundleReady"), "{:?}", cluster.events());
}

#[test]
fn a_refused_or_terminating_object_is_an_error_until_the_cause_goes() {
    let object = config_map("a", "old");
    let mut cluster = start(&[resource(&object, &[])]);
    cluster.refuse(&object, "too sweet");
    set(&mut cluster, &[resource(&config_map("a", "new"), &[])]);
    assert_eq!(state(&cluster, "a"), "TerminalError");
    assert!(message(&cluster, "a").contains("too sweet"));
    assert_eq!(cluster.object(&object)["data"]["key"], "old");

    cluster.accept(&object);
    cluster.hold(&object);
    cluster.delete(&object);
    cluster.settle();
    assert_eq!(state(&cluster, "a"), "InProgress+RetriableError");
    assert_eq!(cluster.condition(this(), "Error").reason, "RetriableError");
    assert_eq!(cluster.condition(this(), "InProgress").status, Some(true));

    cluster.release(&object);
    cluster.settle();
    assert!(is_ready(&cluster));
}
