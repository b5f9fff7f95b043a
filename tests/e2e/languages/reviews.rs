//! The part of the conformance suite that the API server drives: `review`.

use pintle_tests::*;

use crate::contract::manifests::*;
use crate::policies::{comes_to_refuse, try_create};

fn trial(name: &str, spec: Value) -> Value {
    manifest("test.pintle.dev/v1", "Trial", name, json!({"spec": spec}))
}

pub async fn conform(cluster: &Cluster) {
    let free_form = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definition = widget_definition("test.pintle.dev")
        .with("/metadata/name", "trials.test.pintle.dev")
        .with("/spec/names", json!({"kind": "Trial", "plural": "trials"}))
        .with("/spec/versions/0/schema/openAPIV3Schema/properties/spec", free_form);
    cluster.apply(definition).await;
    cluster.apply(trial("other", json!({"word": "read"}))).await;
    let user = cluster.administrator();
    let refused = trial("a", json!({"violations": {"create": ["first", "second"]}}));
    assert_contains(comes_to_refuse(&user, cluster, &refused).await, &["policy echo: first; policy echo: second"]);
    let failing = try_create(&user, cluster, &trial("a", json!({"fail": "on purpose"}))).await;
    assert_contains(failing.unwrap_err(), &["the policy echo failed: Scripted: on purpose"]);

    let spec = json!({"mutate": "new", "read": "other", "large": i64::MAX, "violations": {"delete": ["stay"]}});
    let (stored, warning) = eventually("the mutation", async || {
        let (stored, warning) = try_create(&user, cluster, &trial("a", spec.clone())).await?;
        ensure(stored["spec"]["word"] == "new", &stored).map(|()| (stored, warning))
    })
    .await;
    assert_eq!(stored["spec"]["large"], i64::MAX);
    assert_contains(warning, &[&format!("policy echo: admission create a - {} - read a", user.name)]);

    cluster.create(trial("a", spec)).await;
    let kubectl = |arguments: &[&str]| user.kubectl(&[arguments, &["trial/a", "-n", cluster.namespace()]].concat());
    let status =
        kubectl(&["patch", "--subresource=status", "--type=merge", r#"--patch={"status":{"a":1}}"#]).output().await;
    assert_contains(status.stderr, &[&format!("admission update a status {} new read a", user.name)]);
    assert_contains(kubectl(&["delete"]).fails().await, &["admission delete a", "policy echo: stay"]);
}
