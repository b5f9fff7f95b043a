//! Any legal name and value survives the trip through the host and the plugin.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn parents_with_the_longest_names_get_their_own_children_and_events() {
    let (cluster, _host) = serving().await;
    each(["a", "b"], async |last| {
        let name = format!("{}{last}", "long.name-".repeat(26).split_at(252).0);
        let spec = json!({"objects": notes(&[&name]), "events": [{"reason": "Greeted"}]});
        let parent = ready(&cluster, "FinalEcho", &name, spec).await;
        assert_eq!(parent.events_because("Greeted").await.len(), 1);
        let child = cluster.object("ConfigMap", &name);
        assert_eq!(child.field("/metadata/ownerReferences/0/uid").await, parent.uid().await);
    })
    .await;
    let children = cluster.select("ConfigMap", "pintle.dev/owner").await;
    assert_eq!(children.len(), 2);
    assert_ne!(
        children[0]["metadata"]["labels"]["pintle.dev/owner"],
        children[1]["metadata"]["labels"]["pintle.dev/owner"]
    );
}

#[tokio::test]
async fn a_child_whose_name_needs_escaping_in_a_url_is_made_found_again_and_pruned() {
    let (cluster, mut host) = serving().await;
    let names = ["a b", "a#b", "a?b=c&d", "system:Reader", "é"];
    let parent = ready_echo(&cluster, "app", json!({"objects": names.map(role)})).await;
    assert_eq!(cluster.names("Role").await, names);
    host.restart().await;
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_none(cluster.names("Role").await);
}

/// Has the plugin carry `data` from its parent to a custom resource and to the status.
async fn assert_survives(data: Value) {
    let (cluster, host) = resyncing().await;
    let copy =
        json!({"object": parent("Echo", "copy", json!({})), "copy": [{"path": "/spec/data", "to": "/spec/data"}]});
    let parent = ready_echo(&cluster, "app", json!({"data": data, "children": [copy], "status": {"data": data}})).await;
    assert_eq!(cluster.object("Echo", "copy").field("/spec/data").await, data);
    assert_eq!(parent.field("/status/data").await, data);
    host.stays_quiet(&parent).await;
}

#[tokio::test]
async fn numbers_reach_a_child_and_the_status_digit_for_digit() {
    assert_survives(json!([1_000_000, 9_007_199_254_740_993_i64, i64::MIN, i64::MAX, 0, 0.1, 1e-7, 1.5e300])).await;
}

#[tokio::test]
async fn odd_characters_reach_a_child_and_the_status_in_values_and_in_keys() {
    let texts = [
        "\u{0}\u{1b}[2J\u{7f}",
        "a\u{85}b\u{9f}",
        "\u{a0}\u{2028}\u{2029}",
        "\u{feff}\u{fffe}\u{ffff}",
        "😀\u{10ffff}",
        "\t\r\n ",
        "\"'\\/",
        "<&>",
        "# a: [b]",
        "yes",
        "1e3",
        "null",
        "<<",
        ".",
        "f:a",
        "",
    ];
    let as_keys: serde_json::Map<_, _> = texts.iter().map(|text| ((*text).to_owned(), json!(text))).collect();
    assert_survives(json!({"values": texts, "keys": as_keys})).await;
}

#[tokio::test]
async fn a_key_of_any_length_reaches_a_child_and_the_status() {
    assert_survives(json!({"k".repeat(2000): "long"})).await;
}
