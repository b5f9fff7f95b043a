//! Hooks at work in the test cluster.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;

use crate::prelude::*;
use crate::testing::Cluster;

#[parent(group = "example.com", version = "v1", status = Progress)]
struct Shop {
    /// Each becomes a ConfigMap.
    aisles: Vec<String>,
    closed: bool,
    /// A ConfigMap to read.
    supplier: Option<String>,
    stock: Option<u64>,
}

#[schema]
#[derive(Default)]
struct Progress {
    opened: Option<Timestamp>,
    #[field(default = "none")]
    delivery: String,
    stock: Option<u64>,
    is_established: bool,
}

fn validate(shop: &Shop) -> Result<()> {
    crate::check_unique("spec.aisles", &shop.aisles)
}

#[reconcile(writes(ConfigMap, "apps/Deployment"), reads(ConfigMap(names = ["mill"])), finalize = close)]
fn shop(shop: &Parent<Shop>, out: &mut Desired) -> Result<()> {
    validate(shop)?;
    for aisle in &shop.aisles {
        out.add(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": aisle}}));
    }
    let till =
        out.add(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "till"}, "spec": {}}));
    let mut status: Progress = shop.status()?;
    let established = *status.opened.get_or_insert(shop.now()) + Duration::from_secs(60);
    status.is_established = shop.now() >= established;
    if !status.is_established {
        out.wake_at(established);
    }
    if let Some(supplier) = &shop.supplier {
        let goods = cluster::get::<ConfigMap>(supplier)?.and_then(|found| found.into_view().data);
        status.delivery = goods.into_iter().flat_map(|goods| goods.into_keys()).collect();
    }
    out.status(Progress { stock: shop.stock, ..status });
    out.condition(Condition::new("Ready", shop.has_rolled_out(&till)?, "Open", ""));
    if shop.closed {
        out.freeze();
        out.condition(Condition::new("Ready", None, "Closed", "").with_event(Event::warning("Closed", "")));
    }
    Ok(())
}

fn close(shop: &Parent<Shop>, _: Departure, out: &mut Desired) -> Result<Teardown> {
    if !shop.owns(till()) {
        return Ok(Teardown::Done);
    }
    out.remove(till());
    out.keep_rest();
    Ok(Teardown::Pending)
}

#[review(reviews(Shop))]
fn check(review: &Review<Shop>, verdict: &mut Verdict) -> Result<()> {
    if review.old_object()?.is_some_and(|old| old.closed) {
        verdict.warn("it is closed");
    }
    review.changed_spec().map_or(Ok(()), |shop| validate(shop))
}

plugin!(shop, check);

fn till() -> ObjectRef {
    ObjectRef::new("apps/v1", "Deployment", "till")
}

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "corner"}, "spec": spec})
}

fn settled(spec: Value) -> (Cluster, ObjectRef) {
    let mut cluster = Cluster::new(plugin());
    let shop = cluster.apply(manifest(spec));
    cluster.settle();
    (cluster, shop)
}

#[test]
fn a_rollout_is_judged_by_the_live_child() {
    let (mut cluster, shop) = settled(json!({}));
    assert_eq!(cluster.condition(&shop, "Ready").status, Some(false));
    cluster.make_ready(till());
    cluster.settle();
    assert_eq!(cluster.condition(&shop, "Ready").status, Some(true));
}

#[test]
fn a_frozen_parent_changes_no_child_and_announces_it_once() {
    let (mut cluster, shop) = settled(json!({"aisles": ["bread"]}));
    cluster.edit(&shop, json!({"spec": {"closed": true, "aisles": ["cake"]}}));
    cluster.settle();
    cluster.edit(&shop, json!({"spec": {"stock": 1}}));
    cluster.settle();
    assert_eq!(cluster.children(&shop), ["ConfigMap/bread", "Deployment/till"]);
    assert_eq!(cluster.object(&shop)["status"]["stock"], 1);
    assert_eq!(cluster.events().iter().filter(|event| event.reason == "Closed").count(), 1);

    cluster.edit(&shop, json!({"spec": {"closed": false}}));
    cluster.settle();
    assert_eq!(cluster.children(&shop), ["ConfigMap/cake", "Deployment/till"]);
}

#[test]
fn a_failure_names_the_field_on_the_parent() {
    for (spec, reason, message) in [
        (json!({"aisles": ["a", "a"]}), "InvalidSpec", "spec.aisles: the name `a` is used twice"),
        (json!({"stock": -1}), "InvalidSpec", "spec.stock: expected u64"),
        (json!({"supplier": "dairy"}), "ReadDenied", "ConfigMap/dairy"),
    ] {
        let (cluster, shop) = settled(spec);
        let stalled = cluster.condition(&shop, "Stalled");
        assert!(stalled.reason == reason && stalled.message.contains(message), "{stalled:?}");
        assert!(cluster.children(&shop).is_empty());
    }
}

#[test]
fn a_read_is_typed() {
    let (mut cluster, shop) = settled(json!({"supplier": "mill"}));
    cluster.apply_yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: mill}, data: {flour: '1'}}");
    cluster.settle();
    assert_eq!(cluster.object(&shop).status::<Progress>().unwrap().delivery, "flour");
}

#[test]
fn a_large_integer_comes_back_exact() {
    let (cluster, shop) = settled(json!({"stock": i64::MAX - 1}));
    assert_eq!(cluster.object(&shop)["status"]["stock"], i64::MAX - 1);
}

#[test]
fn a_parent_is_woken_at_its_time_and_not_before() {
    let (mut cluster, shop) = settled(json!({}));
    cluster.advance(Duration::from_secs(59));
    assert_eq!(cluster.object(&shop)["status"]["isEstablished"], false);
    cluster.advance(Duration::from_secs(1));
    assert_eq!(cluster.object(&shop)["status"]["isEstablished"], true);
}

#[test]
fn a_pending_teardown_keeps_the_rest() {
    let (mut cluster, shop) = settled(json!({"aisles": ["bread"]}));
    cluster.hold(till());
    cluster.delete(&shop);
    cluster.settle();
    assert!(cluster.object(till()).is_terminating());
    assert_eq!(cluster.children(&shop), ["ConfigMap/bread", "Deployment/till"]);
    cluster.release(till());
    cluster.settle();
    assert!(cluster.get(&shop).is_none() && cluster.list::<ConfigMap>().is_empty());
}

#[test]
fn a_refused_child_is_written_once_it_is_accepted() {
    let mut cluster = Cluster::new(plugin());
    cluster.refuse(till(), "no tills");
    let shop = cluster.apply(manifest(json!({})));
    cluster.settle();
    assert!(cluster.children(&shop).is_empty());
    cluster.accept(till());
    cluster.settle();
    assert_eq!(cluster.children(&shop), ["Deployment/till"]);
}

#[test]
fn a_policy_refuses_what_is_invalid_or_does_not_decode() {
    let (cluster, _) = settled(json!({"closed": true}));
    let violations = |spec| cluster.review(manifest(spec)).unwrap().violations().to_vec();
    assert_eq!(violations(json!({"aisles": ["a", "a"]})), ["spec.aisles: the name `a` is used twice"]);
    assert_eq!(violations(json!({"closed": 1})), ["spec.closed: expected a boolean"]);
    let allowed = cluster.review(manifest(json!({}))).unwrap();
    assert!(allowed.violations().is_empty() && allowed.warnings() == ["it is closed"]);
    let other_kind = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"closed": 1}});
    assert!(cluster.review(other_kind).unwrap().violations().is_empty());
}

#[test]
fn a_policy_can_pass_an_update_that_keeps_an_invalid_spec() {
    let invalid = json!({"aisles": ["a", "a"]});
    let (cluster, _) = settled(invalid.clone());
    assert!(cluster.review(manifest(invalid)).unwrap().violations().is_empty());
    assert_eq!(cluster.review(manifest(json!({"aisles": ["b", "b"]}))).unwrap().violations().len(), 1);
}

#[test]
fn a_delete_in_the_foreground_keeps_the_parent_until_its_children_have_gone() {
    let (mut cluster, shop) = settled(json!({"aisles": ["bread"]}));
    let bread = ObjectRef::of::<ConfigMap>("bread");
    cluster.hold(&bread);
    cluster.delete_in_foreground(&shop);
    assert!(cluster.object(&bread).is_terminating() && cluster.object(&shop).is_terminating());
    cluster.release(&bread);
    cluster.settle();
    assert_eq!(cluster.get(&shop), None);
}
