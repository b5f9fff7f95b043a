//! What the API server asks a policy, and what no policy can block.

use super::*;
use crate::shipping::{becomes_active, stalls};

#[tokio::test]
async fn matching_modes_reads_and_failures_are_as_the_resource_says() {
    let cluster = Cluster::dedicated().await;
    let host = cluster.bare_host().admitting().start().await;
    let (user, vetoed, other) = (cluster.administrator(), note("vetoed", "1"), cluster.another_namespace().await);
    let stored = cluster.create(note("vetoed-early", "1")).await;
    other.create(manifest("v1", "ConfigMap", "pardons", json!({"data": {"vetoed": ""}}))).await;
    let resource = in_force(&cluster, "veto", json!({"limits": {"timeout": "300ms"}})).await;
    let audit = host.audit();
    assert_contains(comes_to_refuse(&user, &cluster, &vetoed).await, &["policy veto: vetoed is vetoed"]);
    try_create(&user, &other, &vetoed).await.unwrap();
    assert!(!audit.reads().contains(&"get configmaps/pardons".to_owned()), "its reads are cached");
    assert_eq!(
        try_create(&user, &cluster, &note("stamped", "1")).await.unwrap().0["metadata"]["labels"]["stamp"],
        "veto"
    );
    assert_contains(cluster.kubectl(&["delete", "configmap/vetoed-early"]).fails().await, &["is vetoed"]);
    assert_contains(
        try_create(&user, &cluster, &note("looping", "1")).await.unwrap_err(),
        &["the policy veto failed", "time limit"],
    );

    let change = async |policy: Value| {
        resource.set("/spec/policy", policy).await;
        resource.ready().await;
    };
    change(json!({"failurePolicy": "Ignore", "operations": ["create"]})).await;
    assert_contains(
        comes_to_allow(&user, &cluster, &note("looping", "1")).await.1,
        &["Warning: policy veto: it failed, and is ignored"],
    );
    stored.delete().await;

    change(json!({"mode": "Warn"})).await;
    assert_contains(comes_to_allow(&user, &cluster, &vetoed).await.1, &["Warning: policy veto: vetoed is vetoed"]);
    assert_eq!(try_create(&user, &cluster, &note("stamped", "1")).await.unwrap().0["metadata"]["labels"], Value::Null);
    cluster.object("MutatingWebhookConfiguration", "pintle-veto").gone().await;

    resource.set("/spec/namespaceSelector", json!({"matchLabels": {"guarded": "yes"}})).await;
    change(json!({"objectSelector": {"matchLabels": {"checked": "yes"}}})).await;
    let checked = vetoed.clone().with("/metadata/labels/checked", "yes");
    comes_to_allow(&user, &cluster, &checked).await;
    cluster.object("Namespace", cluster.namespace()).label("guarded", "yes").await;
    comes_to_refuse(&user, &cluster, &checked).await;
    try_create(&user, &cluster, &vetoed).await.unwrap();

    // Somebody's edit is undone, and only the API server knows where to ask.
    let configuration = cluster.object("ValidatingWebhookConfiguration", "pintle-veto");
    let (webhooks, url) =
        (configuration.field("/webhooks").await, configuration.field("/webhooks/0/clientConfig/url").await);
    configuration.set("/webhooks/0/clientConfig/url", url.as_str().unwrap().replace("/validate/", "/validate/0")).await;
    configuration.has("/webhooks", webhooks).await;

    resource.set("/spec/suspend", true).await;
    configuration.gone().await;
    comes_to_allow(&user, &cluster, &checked).await;
}

#[tokio::test]
async fn with_the_host_gone_it_fails_closed_but_locks_nobody_out_of_the_way_back() {
    let cluster = Cluster::dedicated().await;
    let mut host = cluster.bare_host().admitting().start().await;
    let (user, free) = (cluster.administrator(), cluster.another_namespace().await);
    let only = |verb: &str| json!({"kind": "Secret", "verbs": [verb], "namespaces": [cluster.namespace()]});
    let resource = in_force(&cluster, "veto", json!({})).await;
    comes_to_refuse(&user, &cluster, &note("vetoed", "1")).await;
    let plugin = manifest(
        "pintle.dev/v1alpha1",
        "ClusterPlugin",
        "vetoed",
        json!({"spec": {"source": {"oci": "a.example/b:1"}}}),
    );
    let the_way_back = async || {
        for home in ["kube-system", HOME] {
            try_create(&user, &cluster.in_namespace(home), &note("vetoed", "1")).await.unwrap();
            cluster.object("Namespace", home).label("touched", "yes").await;
        }
        try_create(&user, &cluster, &plugin).await.unwrap();
        cluster.object("CustomResourceDefinition", "plugins.pintle.dev").label("touched", "yes").await;
    };
    the_way_back().await;
    host.kill().await;
    assert_contains(try_create(&user, &cluster, &note("any", "1")).await.unwrap_err(), &["failed calling webhook"]);
    the_way_back().await;

    // What it is not granted, it does not hold up either.
    resource
        .set(
            "/spec/grants",
            json!({"partial": true, "objects": [only("review"), {"kind": "ConfigMap", "verbs": ["read"]}]}),
        )
        .await;
    host.restart().await;
    resource.has("/status/policy/kinds", json!(["Secret"])).await;
    comes_to_allow(&user, &cluster, &note("vetoed", "1")).await;
    comes_to_refuse(&user, &cluster, &secret("vetoed", json!({}))).await;
    host.kill().await;
    try_create(&user, &free, &secret("vetoed", json!({}))).await.unwrap();
    try_create(&user, &cluster, &secret("any", json!({}))).await.unwrap_err();

    resource.delete().await;
    host.restart().await;
    resource.gone().await;
    comes_to_allow(&user, &cluster, &secret("vetoed", json!({}))).await;
}

#[tokio::test]
async fn a_new_version_is_previewed_on_the_stored_objects_and_drops_no_request() {
    let cluster = Cluster::dedicated().await;
    let _host = cluster.bare_host().admitting().start().await;
    for name in ["vetoed-early", "various", "other"] {
        cluster.create(secret(name, json!({}))).await;
    }
    let resource = in_force(&cluster, "veto", json!({})).await;
    let refused =
        |name: &str| json!([format!("Secret/{name} in {}: is refused: {name} is vetoed", cluster.namespace())]);
    let status = resource.has("/status/policy/samples", refused("vetoed-early")).await;
    assert_eq!(
        [&status["status"]["policy"]["refusals"], &status["status"]["policy"]["webhook"]],
        [&json!(1), &json!(true)]
    );
    comes_to_refuse(&cluster.administrator(), &cluster, &note("vetoed", "1")).await;

    let changes = async {
        resource.patch(json!({"spec": {"config": {"prefix": "v"}, "rollout": {"maxRefusals": 0}}})).await;
        stalls(&resource, "Blocked", &["newly refused objects: 1"]).await;
        assert_eq!(resource.field("/status/rollout/preview/samples").await, refused("various"));
        cluster.pintle(&["rollout", "promote", "veto", "--force"]).succeeds().await;
        resource.has("/status/policy/refusals", 2).await;
        let next = rebuilt("veto", 2);
        publish(&cluster, "veto", &next).await;
        becomes_active(&resource, &next).await;
        resource.set("/spec/limits", json!({"memory": "64Mi"})).await;
        resource.ready().await;
    };
    tokio::select! {
        () = changes => {}
        () = keeps_answering(&cluster) => {}
    }
}

#[tokio::test]
async fn each_reconciler_with_rules_for_its_parents_refuses_a_bad_one_at_admission() {
    let cluster = Cluster::dedicated().await;
    let names = ["bundle", "registry", "charm", "microservice", "app-service"];
    let host = names[1..].iter().fold(cluster.host(names[0]), |host, name| host.plugin(name));
    let (_host, user) = (host.admitting().start().await, cluster.administrator());
    for (name, pointer, value, expected) in [
        ("bundle", "/spec/resources/0/dependsOn", json!(["options"]), "cycle"),
        ("registry", "/spec/configuration/persistence", json!("sql"), "sql"),
        ("charm", "/spec/config/externalIPs", json!(["x"]), "IP address"),
        ("microservice", "/spec/image", json!("a b"), "without spaces"),
        ("app-service", "/spec/workload/template/spec/containers", json!([]), "at least one"),
    ] {
        let example = crate::examples::examples(&repository().join("plugins").join(name)).remove(0);
        let objects: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(example).unwrap()).unwrap();
        let parent = objects.into_iter().rfind(|object| object["apiVersion"].as_str().unwrap().contains('.')).unwrap();
        let refusal = comes_to_refuse(&user, &cluster, &parent.clone().with(pointer, value)).await;
        assert_contains(refusal, &[&format!("policy {name}: "), expected]);
        try_create(&user, &cluster, &parent).await.unwrap();
        let configuration = cluster.object("ValidatingWebhookConfiguration", &format!("pintle-{name}"));
        assert_eq!(configuration.field("/webhooks/0/failurePolicy").await, "Ignore");
    }
}
