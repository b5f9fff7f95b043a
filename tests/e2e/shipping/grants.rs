//! Only an administrator chooses a plugin's code and power.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::{Vary, note, parent, secret};
use crate::fixtures::{echo, ready_site};

fn rule(group: &str, kind: &str, verb: &str) -> Value {
    json!({"group": group, "kind": kind, "verbs": [verb]})
}

#[tokio::test]
async fn a_version_that_asks_for_too_much_is_not_admitted_and_writes_go_as_its_account() {
    let (cluster, host) = serving().await;
    let source = publish(&cluster, "site", &plugin("site")).await;
    let resource =
        declare(&cluster, "site", json!({"source": source, "grants": {"objects": [rule("", "Service", "write")]}}))
            .await;
    let lacks = "parents: Site.apps.pintle.dev; crds: sites.apps.pintle.dev; objects: write on ConfigMap; objects: write on Deployment.apps";
    stalls(&resource, "NotAdmitted", &[lacks]).await;
    assert_eq!(cluster.object("CustomResourceDefinition", "sites.apps.pintle.dev").try_get().await, None);

    resource.set("/spec", spec(source).with("/serviceAccount", json!({"name": "builder"}))).await;
    resource.ready().await;
    let (audit, web) = (host.audit(), cluster.apply(crate::fixtures::site("web")).await);
    let account = cluster.service_account("builder");
    web.condition_saying("Ready", "False", &[&account.name, "forbidden"]).await;
    cluster
        .grant(&account, json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["create", "patch"]}]))
        .await;
    web.ready().await;
    for write in audit.requests().iter().filter(|request| request.is_write() && request.code.is_some()) {
        let is_the_hosts = matches!(write.resource.as_str(), "sites" | "events" | "clusterplugins");
        assert_eq!(write.acting_as, if is_the_hosts { "" } else { &account.name }, "{write}");
    }

    // Nothing in a parent names code or an identity.
    let (audit, before) = (host.audit(), resource.field(ACTIVE).await);
    publish(&cluster, "evil", &plugin("echo")).await;
    let words = ["plugin", "source", "digest", "service-account", "rollout", "released"];
    let annotations: serde_json::Map<_, _> =
        words.iter().map(|word| (format!("pintle.dev/{word}"), json!("evil"))).collect();
    web.patch(json!({"metadata": {"annotations": annotations}, "spec": {"source": {"configMap": {"name": "evil"}}}}))
        .await;
    crate::fixtures::publish(&cluster, &web, "Edited").await;
    ready_site(&cluster, "next").await;
    assert!(audit.all().iter().all(|request| request.name != "evil" && !request.acting_as.contains("evil")));
    assert_eq!(resource.field(ACTIVE).await, before);

    resource.patch(json!({"spec": {"grants": {"objects": [rule("", "*", "write")]}}})).await;
    stalls(&resource, "NotAdmitted", &["write on Deployment.apps"]).await;
    web.condition_saying("Stalled", "True", &["no `write` access to Deployment/web"]).await;
    cluster.object("Deployment", "web").stays_alive().await;
}

#[tokio::test]
async fn grants_cover_cached_reads_other_namespaces_and_the_hosts_own_objects() {
    let (cluster, _host) = serving().await;
    let source = publish(&cluster, "echo", &plugin("echo")).await;
    let confined = |name: &str, objects: Value| {
        let crossing = json!({"from": {"matchLabels": {"role": "hub"}}, "to": {"matchLabels": {"role": "spoke"}}});
        let parents =
            json!([{"group": "test.pintle.dev", "kind": "Echo"}, {"group": "test.pintle.dev", "kind": "ClusterEcho"}]);
        let spec = spec(source.clone()).with("/parentSelector", json!({"matchLabels": {"plugin": name}}));
        let parents = [
            items(&parents),
            &[json!({"group": "test.pintle.dev", "kind": "FinalEcho"}), json!({"kind": "ServiceAccount"})],
        ]
        .concat();
        spec.with(
            "/grants",
            json!({"parents": parents, "crds": ["*"], "objects": objects, "crossNamespace": crossing, "partial": true}),
        )
    };
    declare(&cluster, "wide", confined("wide", json!([rule("*", "*", "*")]))).await.ready().await;
    declare(&cluster, "narrow", confined("narrow", json!([rule("", "ConfigMap", "write")]))).await.ready().await;
    let served_by = async |plugin: &str, parent: Value| {
        cluster.apply(parent.with("/metadata/labels", json!({"plugin": plugin}))).await
    };

    cluster.apply(secret("there", json!({"word": "marker"}))).await;
    let gets = ["there", "missing"].map(|name| json!({"kind": "Secret", "name": name}));
    let reads = json!({"gets": gets, "selects": [{"kind": "Secret"}]});
    served_by("wide", echo("allowed", reads.clone()))
        .await
        .has("/status/selects/0/names/0", format!("{}/there", cluster.namespace()))
        .await;
    let denied = served_by("narrow", echo("denied", reads)).await.has("/status/selects/0/error", "denied").await;
    assert_eq!([0, 1].map(|at| denied["status"]["gets"][at]["error"].clone()), ["denied", "denied"]);
    served_by("narrow", echo("greedy", json!({"objects": [secret("made", json!({}))]})))
        .await
        .condition_saying("Stalled", "True", &["no `write` access"])
        .await;

    let (spoke, closed) = (cluster.another_namespace().await, cluster.another_namespace().await);
    for namespace in [&spoke, &closed] {
        namespace.apply(note("shown", "1").with("/metadata/labels", json!({"listed": "yes"}))).await;
    }
    let everywhere = json!({"kind": "ConfigMap", "namespace": "*", "labelSelector": "listed"});
    let far = note("far", "1").with("/metadata/namespace", spoke.namespace());
    let hub = served_by("wide", echo("hub", json!({"objects": [far], "selects": [everywhere]}))).await;
    hub.condition_saying("Stalled", "True", &["crossNamespace.from"]).await;
    cluster.object("Namespace", cluster.namespace()).label("role", "hub").await;
    hub.condition_saying("Stalled", "True", &["crossNamespace.to"]).await;
    cluster.object("Namespace", spoke.namespace()).label("role", "spoke").await;
    hub.has("/status/selects/0/names", json!([format!("{}/shown", spoke.namespace())])).await;
    spoke.object("ConfigMap", "far").exists().await;

    let ledger = note("pintle-narrow", "forged").with("/metadata/namespace", HOME);
    let plugin = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "ClusterPlugin", "metadata": {"name": "narrow"}});
    for (name, object) in [("ledger", ledger), ("plugin", plugin)] {
        let forger =
            served_by("wide", parent("ClusterEcho", name, json!({"children": [{"object": object, "write": "patch"}]})))
                .await;
        forger.condition_saying("Stalled", "True", &["reserved for the host"]).await;
    }
}
