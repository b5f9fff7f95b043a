//! Creating, editing, suspending and deleting a ClusterPlugin while its host runs.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{FINALIZERS, Vary, note, parent};
use crate::fixtures::{PAGE, echo, ready_site, site};

#[tokio::test]
async fn a_plugin_is_served_confined_to_its_selectors_and_suspended_with_no_restart() {
    let (cluster, mut host) = serving().await;
    let resource = installed(&cluster, "site").await;
    let web = ready_site(&cluster, "web").await;
    let table = cluster.kubectl(&["get", "clusterplugins"]).succeeds().await;
    assert_eq!(
        table.split_whitespace().take(9).collect::<Vec<_>>().join(" "),
        "NAME VERSION READY REASON AGE site 0.1.0 True Ready"
    );
    resource.events_because("Ready").await;
    assert_contains(
        cluster.pintle(&["explain", "site/web", "-n", cluster.namespace()]).succeeds().await,
        &["ConfigMap/web"],
    );

    let audit = host.audit();
    host.restart().await;
    host.passes(&web, 1).await;
    resource.stays_unchanged().await;
    assert!(
        audit.all().iter().all(|request| !request.is_write() || request.resource == "leases"),
        "{:#?}",
        audit.writes()
    );

    resource.patch(json!({"spec": {"suspend": true}})).await;
    resource.condition_because("Serving", "False", "Suspended").await;
    web.patch(json!({"spec": {"content": "Later"}})).await;
    let page = cluster.object("ConfigMap", "web");
    page.stays_unchanged().await;
    resource.patch(json!({"spec": {"suspend": false}})).await;
    page.has(PAGE, "Later").await;

    let chosen = json!({"matchLabels": {"chosen": "yes"}});
    resource.patch(json!({"spec": {"namespaceSelector": chosen, "parentSelector": chosen}})).await;
    resource.ready().await;
    web.patch(json!({"metadata": {"labels": {"chosen": "yes"}}, "spec": {"content": "Last"}})).await;
    cluster.apply(site("other")).await;
    page.stays_unchanged().await;
    cluster.object("Namespace", cluster.namespace()).label("chosen", "yes").await;
    page.has(PAGE, "Last").await;
    assert_eq!(cluster.names("ConfigMap").await, ["web"]);

    resource.patch(json!({"spec": {"limits": {"memory": "9Gi"}}})).await;
    stalls(&resource, "InvalidSpec", &["limits.memory", "1Gi"]).await;
    crate::fixtures::publish(&cluster, &web, "Under the last valid spec").await;
    resource.patch(json!({"spec": {"grants": {"crossNamespace": null}}})).await;
    resource.condition_because("Serving", "False", "InvalidSpec").await;
    resource.patch(json!({"spec": {"limits": {"memory": "1Mi"}}})).await;
    web.condition_because("Stalled", "True", "PluginOutOfMemory").await;
}

#[tokio::test]
async fn two_owners_of_the_same_objects_conflict_and_a_file_waits_for_its_turn() {
    let (cluster, mut host) = serving().await;
    let first = installed(&cluster, "site").await;
    // Its name comes first, which must not decide after a restart.
    let second = declare(&cluster, "a-second", spec(json!({"configMap": {"name": "site"}}))).await;
    stalls(&second, "Conflict", &["ClusterPlugin site", "Site.apps.pintle.dev"]).await;
    host.restart().await;
    let web = ready_site(&cluster, "web").await;
    assert_contains(cluster.object("ConfigMap", "web").get().await, &["pintle/site"]);
    stalls(&second, "Conflict", &[]).await;

    let team =
        |operator| json!({"spec": {"parentSelector": {"matchExpressions": [{"key": "team", "operator": operator}]}}});
    first.patch(team("DoesNotExist")).await;
    second.patch(team("Exists")).await;
    second.ready().await;
    cluster.apply(site("theirs").with("/metadata/labels", json!({"team": "a"}))).await.ready().await;
    assert_contains(cluster.object("ConfigMap", "theirs").get().await, &["pintle/a-second"]);

    let (elsewhere, version) = (cluster.bare_host().namespaced().start().await, first.version().await);
    elsewhere.says(&["leaving it to the host in another namespace", r#""site""#]).await;
    assert_eq!(first.version().await, version);
    elsewhere.stop().await;

    second.delete().await;
    let by_file = cluster.host("site").spawn();
    by_file.says(&["waiting for the ClusterPlugin"]).await;
    first.patch(json!({"spec": {"suspend": true}})).await;
    by_file.serving().await;
    first.patch(json!({"spec": {"suspend": false}})).await;
    first.condition_saying("Ready", "False", &[by_file.identity(), "from a file"]).await;
    by_file.stop().await;
    first.ready().await;
    crate::fixtures::publish(&cluster, &web, "Back").await;
}

#[tokio::test]
async fn a_deleted_plugin_leaves_its_children_and_crds_and_no_parent_stuck() {
    let (cluster, mut host) = serving().await;
    let (resource, abroad) = (installed(&cluster, "echo").await, cluster.another_namespace().await);
    let far = note("far", "1").with("/metadata/namespace", abroad.namespace());
    let reaching = cluster.apply(echo("reaching", json!({"objects": [far]}))).await;
    let finalized = ["first", "second"].map(|name| parent("FinalEcho", name, json!({"objects": [note(name, "1")]})));
    let [first, second] = [cluster.apply(finalized[0].clone()).await, cluster.apply(finalized[1].clone()).await];
    for parent in [&reaching, &first, &second] {
        parent.ready().await;
        assert_eq!(parent.field(FINALIZERS).await, json!(["pintle.dev/echo"]));
    }

    resource.delete().await;
    resource
        .condition_saying("Reconciling", "True", &["2 parent(s) still need", "FinalEcho/first", "skip-finalize"])
        .await;
    host.restart().await;
    first.delete().await;
    first.gone().await;
    host.says(&["finalize: deleted"]).await;
    resource.condition_saying("Reconciling", "True", &["1 parent(s) still need", "FinalEcho/second"]).await;
    resource.annotate("pintle.dev/skip-finalize", "true").await;
    resource.gone().await;
    assert_eq!(cluster.in_namespace(HOME).names("ConfigMap").await, ["echo", "pintle-echo"]);

    host.restart().await;
    cluster.object("ConfigMap", "second").stays_alive().await;
    for parent in [&reaching, &second] {
        parent.delete().await;
        parent.gone().await;
    }
    abroad.object("ConfigMap", "far").exists().await;
    cluster.object("CustomResourceDefinition", "echoes.test.pintle.dev").exists().await;
}

#[tokio::test]
async fn a_crd_only_gains_and_only_once_its_version_is_approved() {
    let (cluster, _host) = serving().await;
    let resource = installed(&cluster, "site").await;
    let web = ready_site(&cluster, "web").await;
    let crd = cluster.object("CustomResourceDefinition", "sites.apps.pintle.dev");
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    // As an earlier version would have left it.
    let leave = async |field: &str, schema: Value| {
        crd.edit(|crd| {
            crd.pointer_mut(fields).unwrap()[field] = schema.clone();
            crd["metadata"]["annotations"]["pintle.dev/crd-hash"] = json!("earlier");
        })
        .await
    };
    let replicas = crd.field(&format!("{fields}/replicas")).await;
    leave("replicas", json!({"type": "string"})).await;
    publish(&cluster, "site", &rebuilt("site", 1)).await;
    stalls(&resource, "Refused", &["v1alpha1.spec.replicas changes from string to integer"]).await;

    leave("replicas", replicas).await;
    leave("colour", json!({"type": "string"})).await;
    resource.patch(json!({"spec": {"rollout": {"approval": "Manual"}}})).await;
    resource.has(PHASE, "AwaitingApproval").await;
    assert_eq!(crd.field("/metadata/annotations/pintle.dev~1crd-hash").await, "earlier");
    cluster.pintle(&["rollout", "promote", "site"]).succeeds().await;
    becomes_active(&resource, &rebuilt("site", 1)).await;
    assert_ne!(crd.field("/metadata/annotations/pintle.dev~1crd-hash").await, "earlier");
    assert_eq!(crd.field(&format!("{fields}/colour/type")).await, "string");
    crate::fixtures::publish(&cluster, &web, "Still here").await;
}

#[tokio::test]
async fn an_aborted_first_version_lets_its_parents_go_and_a_removed_plugin_stops_its_watches() {
    let cluster = Cluster::dedicated().await;
    cluster.host("echo").start().await.stop().await;
    let shop = cluster.apply(parent("FinalEcho", "shop", json!({"objects": [note("page", "1")]}))).await;
    shop.patch_status(json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})).await;
    let proxy = cluster.proxy().await;
    let _host = cluster.bare_host().through(&proxy).start().await;
    let resource =
        declare(&cluster, "echo", spec(publish(&cluster, "echo", &plugin("echo")).await).with("/rollout/soak", "1h"))
            .await;
    shop.has(FINALIZERS, json!(["pintle.dev/echo"])).await;
    cluster.pintle(&["rollout", "abort", "echo"]).succeeds().await;
    shop.has(FINALIZERS, Value::Null).await;

    resource.delete().await;
    resource.gone().await;
    eventually("its watches to stop", async || {
        ensure(proxy.open_watches("echoes") + proxy.open_watches("/configmaps") == 0, "some")
    })
    .await;
}
