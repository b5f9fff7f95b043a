//! `pintle explain` against a running host.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

/// Runs as a user who sees only the test's namespace, and so finds no other test's host.
async fn explain(cluster: &Cluster, arguments: &[&str]) -> Run {
    let user = cluster.user();
    cluster.grant(&user, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}])).await;
    pintle(&[&["explain", "-n", cluster.namespace()], arguments].concat()).env("KUBECONFIG", user.kubeconfig)
}

/// The host takes note of a pass just after it has written the status.
async fn explanation(cluster: &Cluster, parent: &str, part: &str) -> String {
    eventually(format!("the explanation of {parent} to have {part:?}"), async || {
        let output = explain(cluster, &[parent]).await.output().await;
        ensure(output.stdout.contains(part), format!("{output:?}")).map(|()| output.stdout)
    })
    .await
}

#[tokio::test]
async fn the_tree_shows_each_childs_state_and_what_it_waits_for_or_why_it_was_refused() {
    let (cluster, _host) = serving().await;
    cluster.create(note("taken", "theirs")).await;
    let (settings, migration) = (note("settings", "1"), job("migrate").with("/spec/suspend", true));
    let children = json!([
        {"object": settings, "removal": "retain"},
        after(migration.clone(), &settings),
        after(service("web"), &migration),
        {"object": note("taken", "1"), "bestEffort": true},
    ]);
    echo(&cluster, "app", json!({"children": children})).await;
    let expected = "\
├─ ConfigMap/settings  ready        (retained)
│  └─ Job/migrate      progressing  it is suspended
│     └─ Service/web   waiting      waits for Job/migrate
└─ ConfigMap/taken     conflict     (best-effort) it exists without this parent's marks";
    let tree = explanation(&cluster, "echo/app", expected).await;
    assert!(tree.starts_with(&format!("Echo/app in {}, served by echo: reconciling\n", cluster.namespace())), "{tree}");

    let reports: Value =
        explain(&cluster, &["echoes.test.pintle.dev/app", "-o", "json"]).await.succeeds().await.parse().unwrap();
    assert_eq!(reports[0]["children"][2]["state"], "waiting");
}

#[tokio::test]
async fn a_refused_answer_is_explained_with_the_children_that_exist_and_without_control_characters() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    parent.set("/spec/objects", notes(&["b", "b"])).await;
    assert_contains(
        explanation(&cluster, "Echo/app", "stalled").await,
        &["ConfigMap/b is listed twice", "└─ ConfigMap/a"],
    );
    parent.set("/spec", json!({"misbehave": {"fail": {"message": "wipe\u{1b}[2J"}}})).await;
    assert!(!explanation(&cluster, "Echo/app", "wipe").await.contains('\u{1b}'));
}

#[tokio::test]
async fn what_cannot_be_explained_gets_a_message_that_says_what_to_do() {
    let (cluster, host) = serving().await;
    ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    let cases = [
        ("app", "write a kind and a name"),
        ("unicorn/app", "no kind unicorn"),
        ("echo/missing", "check the name"),
        ("configmap/a", "explain Echo/app"),
        ("serviceaccount/default", "serves ServiceAccount/default"),
    ];
    for (argument, advice) in cases {
        assert_contains(explain(&cluster, &[argument]).await.fails().await, &[advice]);
    }
    host.stop().await;
    assert_contains(explain(&cluster, &["echo/app"]).await.fails().await, &["serves Echo/app", "pintle run"]);
}
