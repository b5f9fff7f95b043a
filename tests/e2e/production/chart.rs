//! What the real `helm` makes of the chart.

use std::collections::BTreeSet;

use pintle_tests::status::text;
use pintle_tests::*;

use crate::shipping::HOME;

pub fn helm(words: &[&str], settings: &[&str]) -> Run {
    let chart = repository().join("deploy/chart").display().to_string();
    let settings =
        settings.iter().chain(&["image.repository=registry.example.com/pintle"]).flat_map(|it| ["--set", it]);
    let words = words.iter().copied().chain(["pintle", &chart, "--namespace", HOME]).chain(settings);
    tool("helm", &words.collect::<Vec<_>>())
}

/// Each single right and each binding, however the rules group them.
fn rights(yaml: &str) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for object in
        serde_saphyr::from_multiple::<Value>(yaml).unwrap().iter().filter(|it| text(&it["kind"]).contains("Role"))
    {
        let Value::Object(metadata) = &object["metadata"] else { continue };
        let name = json!([object["kind"], metadata, object["aggregationRule"], object["roleRef"], object["subjects"]]);
        rights.insert(name.to_string());
        for rule in items(&object["rules"]) {
            let names = rule.get("resourceNames").cloned().unwrap_or(json!([""]));
            let parts = [&rule["apiGroups"], &rule["resources"], &names, &rule["verbs"]];
            rights.extend(parts.iter().fold(vec![name.to_string()], |all, part| {
                all.iter().flat_map(|start| items(part).iter().map(move |it| format!("{start} {it}"))).collect()
            }));
        }
    }
    rights
}

#[tokio::test]
async fn its_rbac_is_what_install_prints_and_has_no_wildcard() {
    let charted = rights(&helm(&["template"], &[]).succeeds().await);
    assert_eq!(charted, rights(&pintle(&["install", "--host"]).succeeds().await));
    assert!(charted.len() > 50 && charted.iter().all(|right| !right.contains('*')), "{charted:#?}");
}

#[tokio::test]
async fn its_options_render_and_a_wrong_one_is_refused() {
    let options = [
        "admission.enabled=false",
        "cache.enabled=false",
        "monitoring.rules=true",
        "monitoring.podMonitor=true",
        "nodeSelector.pool=a",
    ];
    let rendered = helm(&["template"], &options).succeeds().await;
    assert!(
        serde_saphyr::from_multiple::<Value>(&rendered).is_ok()
            && !rendered.contains("webhook-listen")
            && !rendered.contains("webhookconfigurations")
    );
    assert_contains(
        &rendered,
        &["kind: PodMonitor", "alert: PintleDown", "{{ $labels.plugin }}", r#"nodeSelector: {"pool":"a"}"#],
    );
    assert!(!rendered.contains("volume"), "{rendered}");
    let claimed = helm(&["template"], &["cache.volume.persistentVolumeClaim.claimName=code"]).succeeds().await;
    assert!(claimed.contains("claimName: code") && !claimed.contains("emptyDir"), "{claimed}");
    assert_contains(helm(&["template"], &["shard=3"]).fails().await, &["shard"]);
    assert_contains(
        pintle(&["--version"]).succeeds().await,
        &[rendered.split("example.com/pintle:").nth(1).unwrap().split('"').next().unwrap()],
    );
}
