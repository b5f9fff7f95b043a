//! Writing objects, and reading them back through each cache.

use futures::future::join_all;
use pintle_plan::marks::OWNER_LABEL;
use pintle_plan::request::{CREATE_ONLY, Operation};
use serde_json::json;

use crate::{Place, Scene, counter, eventually};

pub async fn a_write_is_in_the_cache_at_once_and_is_told_once(scene: &Scene) {
    let maps = scene.place("v1", "ConfigMap", "own").await;
    let (tell, told) = counter();
    let watch = scene.cluster.watch(maps.selection(OWNER_LABEL), move |_| tell());
    eventually("the first list", async || watch.is_synced()).await;
    let owned = json!({"metadata": {"labels": {OWNER_LABEL: "parent"}}});
    for round in 0..10 {
        let object = maps.apply("x", owned.clone()).await;
        assert_eq!(watch.labelled("parent"), std::slice::from_ref(&object));
        if round % 2 == 0 {
            maps.apply("x", json!({})).await;
        } else {
            assert_eq!(maps.delete(&object).await, Ok(None));
        }
        assert_eq!(watch.get("own", "x"), None);
    }
    // Once the watch shows this, it has shown every echo.
    let other = scene.connect_as("marker", Some(pintle_local::ADMIN_GROUP)).await;
    Place { cluster: &other, ..maps }.apply("last", owned).await;
    eventually("the last event", async || watch.get("own", "last").is_some() && told() > 20).await;
    assert_eq!(told(), 21);
}

pub async fn a_delete_tells_gone_from_terminating(scene: &Scene) {
    let maps = scene.place("v1", "ConfigMap", "deletes").await;
    let stale = maps.apply("held", json!({})).await;
    let held = maps.apply("held", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    assert!(maps.delete(&stale).await.unwrap_err().is_stale());
    assert!(maps.delete(&held).await.unwrap().unwrap().is_terminating());
    let patch = json!({"metadata": {"finalizers": []}});
    assert_eq!(maps.write("held", Operation::Merge { patch, status: false }).await, Ok(None));
    assert_eq!((maps.fetch("held").await, maps.delete(&held).await), (None, Ok(None)));

    // This kind answers a delete with the object, though it is gone.
    let services = scene.place("v1", "Service", "deletes").await;
    let service = services.apply("web", json!({"spec": {"clusterIP": "None"}})).await;
    assert_eq!(services.delete(&service).await, Ok(None));

    let namespaces = scene.place("v1", "Namespace", "").await;
    let namespace = namespaces.fetch("deletes").await.unwrap();
    assert!(namespaces.delete(&namespace).await.unwrap().unwrap().is_terminating());
}

pub async fn a_dry_run_or_a_refused_write_changes_nothing(scene: &Scene) {
    let maps = scene.place("v1", "ConfigMap", "refusals").await;
    let watch = scene.cluster.watch(maps.selection(""), |_| {});
    let dry_run = Operation::Create { body: maps.body("x", json!({})), dry_run: true };
    assert!(maps.write("x", dry_run).await.unwrap().is_some());
    assert_eq!((watch.get("refusals", "x"), maps.fetch("x").await), (None, None));

    let apply = |fields| maps.write("x", Operation::Apply { body: maps.body("x", fields), status: false });
    let create_only = json!({"metadata": {"resourceVersion": CREATE_ONLY}});
    let created = apply(create_only.clone()).await.unwrap();
    assert!(apply(create_only).await.unwrap_err().is_stale());
    assert!(apply(json!({"unknown": 1})).await.unwrap_err().faults_the_body());
    assert_eq!(apply(json!({"data": {"a b": ""}})).await.unwrap_err().causes[0].field, "data[a b]");
    assert_eq!(watch.get("refusals", "x"), created);
}

pub async fn any_text_survives_an_apply(scene: &Scene) {
    let awkward = ('\0'..='\u{a1}').chain("\u{2028}\u{2029}\u{feff}\u{fffd}\u{fffe}\u{ffff}😀".chars());
    let text: String = awkward.flat_map(|character| [character, ' ']).collect();
    let stored = scene.place("v1", "ConfigMap", "text").await.apply("x", json!({"data": {"k": text}})).await;
    assert_eq!(stored.value()["data"]["k"], text);

    let roles = scene.place("rbac.authorization.k8s.io/v1", "Role", "text").await;
    assert_eq!(Some(roles.apply("a:b?c#é d", json!({})).await), roles.fetch("a:b?c#é d").await);
}

pub async fn a_list_of_several_pages_is_whole(scene: &Scene) {
    let maps = scene.place("v1", "ConfigMap", "many").await;
    let names: Vec<_> = (0..260).map(|number| format!("x{number:03}")).collect();
    let written = join_all(names.iter().map(|name| maps.apply(name, json!({})))).await;
    assert_eq!(scene.cluster.list(&maps.selection("")).await.unwrap(), written);
    let tracker = scene.cluster.tracker(None, || {});
    eventually("the first list", async || tracker.select(&maps.selection("")).await.is_ok()).await;
    assert_eq!(tracker.select_now(&maps.selection("")), Some(written));
}

pub async fn a_tracked_read_follows_the_writes_of_others(scene: &Scene) {
    let secrets = scene.place("v1", "Secret", "tracked").await;
    let (resource, key) = (&secrets.resource, &secrets.resource.key("tracked", "x"));
    let (wake, wakes) = counter();
    let tracker = scene.connect_as("reader", Some(pintle_local::ADMIN_GROUP)).await.tracker(None, wake);
    eventually("the miss", async || tracker.get(resource, key).await == Ok(None)).await;
    for value in ["b25l", "dHdv"] {
        let before = wakes();
        let written = secrets.apply("x", json!({"data": {"k": value}})).await;
        eventually("the wake-up", async || wakes() > before).await;
        assert_eq!(tracker.get(resource, key).await, Ok(Some(written.clone())));
        assert_eq!(tracker.get_now(resource, key), Some(Some(written)));
    }
}
