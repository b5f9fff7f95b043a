//! `pintle record` and `pintle replay`.

use super::*;
use crate::fixtures::{echo, ready_site};

fn replay(recording: impl ToString, options: &[&str]) -> Run {
    pintle(&[&["replay", "-"], options].concat()).input(recording)
}

#[tokio::test]
async fn a_call_replays_byte_for_byte_with_its_reads_and_differs_under_another_build() {
    const NUMBERS: [i64; 3] = [1_000_000, 9_007_199_254_740_993, i64::MIN];
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").config("echo", json!({"labels": {"team": "shop"}})).start().await;
    cluster.create(note("settings", "green")).await;
    let copy = json!([{"from": {"kind": "ConfigMap", "name": "settings"}, "path": "/data", "to": "/data"}]);
    let spec = |name: &str| {
        json!({
            "children": [{"object": note(name, ""), "copy": copy}], "status": {"numbers": NUMBERS}, "logs": [{"message": "at work"}],
            "gets": [{"kind": "ConfigMap", "name": "missing"}, {"apiVersion": "example.com/v1", "kind": "Unicorn", "name": "a"}],
            "selects": [{"kind": "ConfigMap", "labelSelector": "team=shop"}],
        })
    };
    let parent = cluster.create(echo("app", evolving(spec("copy"), spec("other")))).await;
    parent.ready().await;
    let (user, audit) = (user_who_may(&cluster, &["get", "list"]).await, host.audit());
    let recording = record(&user, &cluster, &["echo/app"]).await;
    let as_yaml = record(&user, &cluster, &["echo/app", "-o", "yaml"]).await;
    assert_contains(ending(0, replay(&as_yaml, &[])).await, &["byte for byte"]);
    audit.assert_no_writes();
    host.stop().await;

    let said = ending(0, replay(&recording, &[])).await;
    let numbers = "- 1000000\n  - 9007199254740993\n  - -9223372036854775808\n";
    assert_contains(
        said,
        &["the same answer, byte for byte", "value: green", "team: shop", "unknown-kind", numbers, "plugin: at work"],
    );
    let answer: Value = replay(&recording, &["-o", "json"]).succeeds().await.parse().unwrap();
    assert_eq!(answer["status"]["numbers"], json!(NUMBERS));
    let said = ending(1, replay(&recording, &["--plugin", &next_echo("replay")])).await;
    assert_contains(said, &["-   children.ConfigMap/copy:", "+   children.ConfigMap/other:", "the answer differs"]);

    let mut edited: Value = recording.replace("green", "amber").parse().unwrap();
    let original: Value = recording.parse().unwrap();
    (edited["answer"], edited["component"]) = (original["answer"].clone(), original["component"].clone());
    assert_contains(ending(1, replay(&edited, &[])).await, &["+   children.ConfigMap/copy.object.data.value: amber"]);
    edited["reads"] = json!([]);
    assert_contains(
        ending(2, replay(&edited, &[])).await,
        &["gets ConfigMap/settings, which the recording does not have"],
    );
}

#[tokio::test]
async fn a_recording_becomes_a_case_that_passes_and_that_another_build_fails() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("site").start().await;
    ready_site(&cluster, "web").await;
    let (user, folder) = (user_who_may(&cluster, &["get", "list"]).await, scratch("case"));
    let file = folder.join("web.json").display().to_string();
    record(&user, &cluster, &["site/web", "-o", &file]).await;
    let make_case = || pintle(&["replay", "web.json", "--case", "tests/web.yaml"]).folder(&folder);
    ending(0, make_case()).await;
    let case = std::fs::read_to_string(folder.join("tests/web.yaml")).unwrap();
    assert_contains(
        &case,
        &[
            "children: {ConfigMap/web: ready, Deployment/web: ready, Service/web: ready}",
            "Ready: {reason: Ready, status: true}",
        ],
    );
    let test = |build: &str| pintle(&["test", "--plugin", build]).folder(&folder);
    ending(0, test(&plugin_path("site"))).await;
    let moved = altered("case", "site", &[("/usr/share/nginx/html", "/var/lib/www/site/www")]);
    assert_contains(ending(1, test(&moved)).await, &["found /var/lib/www/site/www"]);
    assert_contains(ending(2, make_case()).await, &["cannot create tests/web.yaml"]);
    assert_eq!(std::fs::read_to_string(folder.join("tests/web.yaml")).unwrap(), case);

    let recording: Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    for (pointer, value, expected) in [
        ("/format", json!(2), "format: this pintle reads the format 1, not 2"),
        ("/format", json!(null), "format: a recording has a number here"),
        ("/observed/now", json!("noon"), "observed.now: invalid type"),
        ("/observed/parent", json!("["), "observed.parent: must be an object's JSON"),
        ("/component", json!("AAAA"), "component: is damaged: give site"),
        ("/component", json!(null), "component: is not included: give site"),
    ] {
        let mut damaged = recording.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        let text = format!("{damaged:#}");
        let key = format!("\"{}\":", pointer.rsplit('/').next().unwrap());
        let line = text.lines().position(|line| line.trim().starts_with(&key)).unwrap() + 1;
        assert_contains(ending(2, replay(text, &[])).await, &[&format!("stdin:{line}: {expected}")]);
    }
}

#[tokio::test]
async fn a_trap_a_refused_child_and_a_teardown_are_recorded_as_they_are() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let user = user_who_may(&cluster, &["get", "list"]).await;
    let replayed = async |parent: &str| ending(0, replay(record(&user, &cluster, &[parent]).await, &[])).await;

    let trapped =
        cluster.create(echo("trapped", evolving(json!({"misbehave": {"panic": "no port"}}), json!({})))).await;
    trapped.stalled().await;
    assert_contains(replayed("echo/trapped").await, &["reason: PluginTrapped", "no port", "byte for byte"]);
    let (recording, folder) = (record(&user, &cluster, &["echo/trapped"]).await, scratch("trap"));
    assert_contains(
        ending(1, replay(recording, &["--case", "tests/trap.yaml"]).folder(&folder)).await,
        &["fix the plugin"],
    );
    ending(0, pintle(&["test", "--update", "--plugin", &next_echo("trap")]).folder(&folder)).await;

    let spec = json!({"objects": [deployment("web", "web", "", Some(0))], "report": ["children"]});
    cluster.create(echo("refused", spec)).await.stalled().await;
    eventually("the plugin to be told of the refusal", async || {
        let said = replayed("echo/refused").await;
        ensure(said.contains("state: invalid"), said)
    })
    .await;

    let mut leaving = echo("leaving", json!({"finalize": {"hold": true, "status": {"step": "draining"}}}));
    leaving["kind"] = json!("FinalEcho");
    let leaving = cluster.create(leaving).await;
    leaving.ready().await;
    leaving.delete().await;
    leaving.has("/status/step", "draining").await;
    assert_contains(replayed("finalecho/leaving").await, &["step: draining", "plugin: finalize: deleted"]);

    trapped.annotate("pintle.dev/paused", "true").await;
    trapped.condition_because("Ready", "Unknown", "Paused").await;
    assert_contains(
        ending(2, pintle_as(&user, &cluster, &["record", "echo/trapped"])).await,
        &["is not called for it now (Paused"],
    );
}
