//! The host creates with an apply at `resourceVersion: "1"`. Kubernetes does not promise what that does, so each kind is tried.

use std::collections::BTreeSet;

use pintle_tests::*;

use super::manifests::Vary;

#[tokio::test]
async fn for_every_built_in_kind_it_creates_what_is_missing_and_leaves_alone_what_is_there() {
    let cluster = Cluster::dedicated().await;
    let listed = cluster.kubectl(&["api-resources", "--verbs=create,patch", "--no-headers"]).succeeds().await;
    let kinds = listed.lines().map(|line| line.split_whitespace().rev().collect::<Vec<_>>()).map(|it| (it[2], it[0]));
    let samples: Value = serde_saphyr::from_str(include_str!("create_only.yaml")).unwrap();
    let (kinds, mut faults) = (kinds.collect::<BTreeSet<_>>(), Vec::new());
    assert!(kinds.len() > 40, "{listed}");
    for (api_version, kind) in kinds {
        let sample = samples.get(format!("{api_version}/{kind}")).or(samples.get(kind));
        let mut body = sample.unwrap_or_else(|| panic!("create_only.yaml lacks {kind}")).clone();
        let name = body["metadata"]["name"].as_str().map_or(format!("sample-{}", api_version.len()), str::to_owned);
        body = body.with("/apiVersion", api_version).with("/kind", kind).with("/metadata/name", name.as_str());
        let attempt =
            |value: &str| body.clone().with("/metadata/resourceVersion", "1").with("/metadata/labels/try", value);
        let home = cluster.in_namespace("default");
        let first = home.try_apply(attempt("first")).await.map(drop);
        let second = home.try_apply(attempt("second")).await.map(drop);
        let stored = home.object(&format!("{api_version}/{kind}"), &name).try_get().await.unwrap_or_default();
        let is_applied = items(&stored["metadata"]["managedFields"]).iter().any(|it| it["operation"] == "Apply");
        if !(first.is_ok()
            && second.as_ref().is_err_and(|it| it.code == 409)
            && stored["metadata"]["labels"]["try"] == "first"
            && is_applied)
        {
            faults.push(format!("{api_version}/{kind}: {first:?}, then {second:?}, leaving {}", stored["metadata"]));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
