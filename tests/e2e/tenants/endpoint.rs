//! `explain`, `logs` and `record` tell a tenant about its own, and about no other.

use super::*;
use crate::contract::steps::{converge, echo, ready_echo};

const WORD: &str = "marker-of-the-secret";

#[tokio::test]
async fn a_tenant_sees_its_own_reports_logs_and_failed_calls_and_no_others() {
    let (cluster, host) = platform().await;
    let host = host.start().await;
    let ((ours, _), (theirs, _)) = (tenant_with_echo(&cluster).await, tenant_with_echo(&cluster).await);
    let (user, (here, there)) =
        (cluster.user(), (format!("-n={}", ours.namespace()), format!("-n={}", theirs.namespace())));
    let reading = |resources: &[&str]| json!([rule(resources, &["get"])]);
    cluster.in_namespace(HOME).grant(&user, json!([rule(&["leases"], &["list"])])).await;
    ours.grant(&user, reading(&["echoes", "configmaps"])).await;
    let right_to_the_plugin = ours.grant(&user, reading(&["plugins"])).await;
    let saying = |message: &str| json!({"logs": [{"message": message}], "objects": notes(&["a"])});
    let app = ready_echo(&ours, "app", saying("ours\u{1b}[2J")).await;
    ready_echo(&ours, "side", json!({"logs": [{"message": "aside"}]})).await;
    ready_echo(&theirs, "app", saying("theirs")).await;

    assert_contains(user.pintle(&["explain", "echo/app", &here]).succeeds().await, &["ConfigMap/a"]);
    let log = user.pintle(&["logs", "echo", &here]).succeeds().await;
    assert_contains(&log, &[&format!("INFO  Echo/app in {}: ours\\u{{1b}}[2J", ours.namespace()), "aside"]);
    assert!(
        !log.contains("theirs")
            && !user.pintle(&["logs", "echo", "echo/app", &here]).succeeds().await.contains("aside")
    );
    let following = user.pintle(&["logs", "echo", "--follow", "-o=json", &here]).spawn();
    following.says(&["aside"]).await;
    converge(&app, saying("later")).await;
    following.says(&[r#""text":"later""#]).await;

    for arguments in [
        &["explain", "echo/app", &there][..],
        &["record", "echo/app", &there],
        &["logs", &format!("{}/echo", theirs.namespace())],
    ] {
        assert_contains(user.pintle(arguments).fails().await, &["forbidden"]);
    }
    // The endpoint itself takes nobody's word, and tells what it serves from what it does not to nobody.
    let (now, uid) = (jiff::Timestamp::now().as_millisecond(), theirs.object("Echo", "app").uid().await);
    let parent = |name: &str| {
        format!("parent=test.pintle.dev/Echo/{}/{name}&version=test.pintle.dev/v1&proof={uid}", theirs.namespace())
    };
    let plugin = format!("plugin={}/echo&key=", theirs.namespace());
    let refusal = host.http_get(&format!("/explain?time={now}&{}", parent("none"))).await;
    for question in [
        format!("/explain?{}", parent("app")),
        format!("/logs?{plugin}"),
        format!("/record?{plugin}&{}", parent("app")),
    ] {
        assert_eq!(host.http_get(&format!("{question}&time={now}")).await, (403, refusal.1.clone()));
    }

    // A failure can be had after its cause has gone, without the Secret that it read.
    empower(&ours, json!([rule(&["secrets"], &["get", "list", "watch"])])).await;
    ours.create(secret("source", json!({"word": WORD}))).await;
    let gone = ours.create(note("gone", "then")).await;
    let copy = |kind: &str, name: &str| json!({"from": {"kind": kind, "name": name}, "path": "/data", "to": "/data"});
    let unknown =
        json!({"from": {"apiVersion": "example.com/v1", "kind": "Unheard", "name": "a"}, "path": "/a", "to": "/a"});
    let child =
        json!({"object": note("b", ""), "copy": [copy("Secret", "source"), copy("ConfigMap", "gone"), unknown]});
    assert_contains(user.pintle(&["record", "echo/app", "--failed", &here]).fails().await, &["no such failed call"]);
    for spec in [json!({"children": [child]}), json!({"misbehave": {"panic": "the second"}})] {
        app.set("/spec", spec).await;
        app.stalled().await;
    }
    gone.delete().await;
    converge(&app, saying("mended")).await;
    for (number, expected) in [("--failed", &["the second"][..]), ("--failed=2", &["Unheard", "then", "Secret/source"])]
    {
        let recording = user.pintle(&["record", "echo/app", number, &here]).succeeds().await;
        assert_contains(&recording, expected);
        assert!(!recording.contains(WORD) && !recording.contains("bWFya2VyLW9mLXRoZS1zZWNyZXQ"));
        pintle(&["replay", "-"]).input(recording).succeeds().await;
    }
    for count in 0..10 {
        echo(&ours, &format!("bad-{count}"), json!({"misbehave": {"trap": true}})).await.stalled().await;
    }
    assert_contains(user.pintle(&["record", "echo/app", "--failed", &here]).fails().await, &["last 10"]);

    right_to_the_plugin.delete().await;
    assert!(!following.exit().await.success());
    assert_contains(user.pintle(&["record", "echo/app", &here]).fails().await, &["you must be allowed", "plugins"]);
}
