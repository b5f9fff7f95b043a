//! Reads and patches, by a decorator and a policy on a kind of `k8s_openapi`.

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};

use crate::pod;
use crate::prelude::*;
use crate::testing::Cluster;

#[reconcile(decorator, reads(ConfigMap, Secret))]
fn stamp(pod: &Parent<Pod>, out: &mut Desired) -> Result<()> {
    let hash = pod::hash_sources(pod::sources(pod.json()))?;
    out.patch(pod, json!({"metadata": {"annotations": {"hash": hash}}}));
    Ok(())
}

#[review(mutates(Pod), reads(ConfigMap))]
fn name_defaults(review: &Review<Pod>, verdict: &mut Verdict) -> Result<()> {
    let Some(mut pod) = review.object().map(|pod| pod.view().clone()) else { return Ok(()) };
    let defaults = cluster::select::<ConfigMap>("default")?;
    pod.metadata.labels = Some(defaults.iter().map(|found| (found.name().into(), String::new())).collect());
    verdict.mutate(pod)
}

#[review(reviews("*"), reads(ConfigMap))]
fn refuse_banned(review: &Review, verdict: &mut Verdict) -> Result<()> {
    let labels = review.object().and_then(|object| object["metadata"]["labels"].as_object());
    for label in labels.into_iter().flat_map(Map::keys) {
        if cluster::get::<ConfigMap>(label)?.is_some_and(|found| found.label("banned").is_some()) {
            verdict.deny(label);
        }
    }
    Ok(())
}

#[review(reviews(Secret), reads(ConfigMap))]
fn overreach(review: &Review<Secret>, verdict: &mut Verdict) -> Result<()> {
    let Some(secret) = review.object() else { return Ok(()) };
    match secret.name() {
        "reader" => cluster::get_object(ObjectRef { namespace: Some("far".into()), ..ObjectRef::of::<ConfigMap>("a") })
            .map(drop),
        _ => verdict.mutate(Secret { immutable: Some(true), ..secret.view().clone() }),
    }
}

plugin!(stamp, name_defaults, refuse_banned, overreach);

fn web() -> Value {
    let spec = json!({"containers": [{"name": "web", "envFrom": [{"secretRef": {"name": "key"}}]}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
}

#[test]
fn a_patched_hash_moves_with_the_data_alone() {
    let mut cluster = Cluster::new(plugin());
    let pod = cluster.apply(web());
    let key = cluster.apply_yaml("{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {k: YQ==}}").remove(0);
    let mut hash_after = |patch| {
        cluster.edit(&key, patch);
        cluster.settle();
        cluster.object(&pod).annotation("hash").unwrap().to_owned()
    };
    let first = hash_after(json!({}));
    assert_eq!(hash_after(json!({"metadata": {"labels": {"a": "b"}}})), first);
    assert_ne!(hash_after(json!({"data": {"k": "Yg=="}})), first);
}

#[test]
fn a_policy_reads_the_cluster_and_sees_earlier_mutations() {
    let cluster = Cluster::new(plugin());
    for metadata in [
        json!({"name": "a", "labels": {"default": ""}}),
        json!({"name": "b", "labels": {"default": "", "banned": ""}}),
        json!({"name": "c", "labels": {"default": ""}, "namespace": "far"}),
        json!({"name": "d"}),
    ] {
        cluster.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    }
    let verdict = cluster.review(web()).unwrap();
    assert_eq!(verdict.mutated().unwrap()["metadata"]["labels"], json!({"a": "", "b": ""}));
    assert_eq!(verdict.violations(), ["b"]);
}

#[test]
fn a_policy_gets_no_more_access_than_a_host_gives_it() {
    let cluster = Cluster::new(plugin());
    let failure = |name: &str| {
        let reviewed = cluster.review(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}));
        reviewed.err().unwrap().to_string()
    };
    assert!(failure("reader").starts_with("ReadDenied"), "{}", failure("reader"));
    assert_eq!(failure("writer"), "it returned a changed Secret without `mutate` access");
}
