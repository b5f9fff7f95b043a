//! One suite for the `echo` of every SDK: each import, each export and each child option.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pintle_local::Tether;
use pintle_tests::*;

use crate::contract::manifests::*;
use crate::contract::steps::*;

const RECORDING: &str = "call.json";
const INTEGERS: [i64; 4] = [1_000_000, 9_007_199_254_740_993, i64::MIN, i64::MAX];

#[tokio::test]
async fn rust_conforms() {
    conforms("echo", "misbehave.rs:").await;
}

#[tokio::test]
async fn python_conforms() {
    conforms("python/echo", "misbehave.py:").await;
}

#[tokio::test]
async fn javascript_conforms() {
    conforms("js/echo", "misbehave.ts:").await;
}

/// `place` is where the plugin's `panic` is.
pub async fn conforms(component: &str, place: &str) {
    // On a shared plane, the CRDs would be those of whichever SDK came first.
    let cluster = Cluster::dedicated().await;
    let host = cluster.host_of("echo", &plugin(component)).config("echo", json!({"labels": {"team": "a"}}));
    let host = host.env("RUST_LOG", "trace").admitting().start().await;
    let fresh = async || cluster.another_namespace().await;
    tokio::join!(
        async { reads(&fresh().await).await },
        async { inputs_and_reports(&fresh().await, &host).await },
        async { write_modes(&fresh().await).await },
        async { order_and_readiness(&fresh().await).await },
        async { removal_and_pruning(&fresh().await).await },
        async { replacement(&fresh().await).await },
        async { yielding(&fresh().await).await },
        async { finalizing(&fresh().await, &host).await },
        async { failures(&fresh().await, &host, place).await },
        async { secrets(&fresh().await, &host).await },
        async { super::reviews::conform(&fresh().await).await },
        async { values(&fresh().await, component).await },
    );
}

/// A folder with a recording of the Echo `app`, and that file's text.
async fn recorded(cluster: &Cluster) -> (Tether, String) {
    let folder = Tether::new("pintle-record-").unwrap();
    let record = cluster.pintle(&["record", "echo/app", "-n", cluster.namespace(), "-o", RECORDING]);
    record.folder(folder.folder()).succeeds().await;
    let text = std::fs::read_to_string(folder.folder().join(RECORDING)).unwrap();
    (folder, text)
}

async fn reads(cluster: &Cluster) {
    let other = cluster.another_namespace().await;
    let label = |object: Value| object.with("/metadata/labels/read", cluster.namespace());
    let near = cluster.create(label(note("near", "1"))).await;
    other.create(label(note("far", "2"))).await;
    let query = json!({"kind": "ConfigMap", "labelSelector": format!("read={}", cluster.namespace())});
    let spec = json!({
        "gets": [
            {"kind": "ConfigMap", "name": "near", "path": VALUE},
            {"kind": "ConfigMap", "name": "far", "namespace": other.namespace(), "path": VALUE},
            {"kind": "ConfigMap", "name": "none"},
            {"apiVersion": "example.com/v1", "kind": "Unheard", "name": "a"},
            {"kind": "ConfigMap", "name": "a/b"},
        ],
        "selects": [
            query,
            query.clone().with("/namespace", other.namespace()),
            query.clone().with("/namespace", "*"),
            query.clone().with("/extra/unheardOf", 1),
        ],
    });
    let parent = ready_echo(cluster, "app", spec).await;
    let status = parent.field("/status").await;
    let (gets, selects) = (items(&status["gets"]), items(&status["selects"]));
    let found = |value: &str| json!({"found": true, "value": value});
    assert_eq!(gets[..3], [found("1"), found("2"), json!({"found": false})]);
    assert_eq!(
        [&gets[3]["error"], &gets[4]["error"], &selects[3]["error"]],
        ["unknown-kind", "malformed", "malformed"]
    );
    assert_contains(&selects[3]["message"], &["unheardOf"]);
    let (here, there) = (format!("{}/near", cluster.namespace()), format!("{}/far", other.namespace()));
    assert_eq!([&selects[0]["names"], &selects[1]["names"]], [&json!([here]), &json!([there])]);
    assert_eq!(items(&selects[2]["names"]).len(), 2);
    near.set(VALUE, "3").await;
    parent.has("/status/gets/0/value", "3").await;
}

async fn inputs_and_reports(cluster: &Cluster, host: &Host) {
    let levels = ["debug", "info", "warn", "error"];
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(5);
    let spec = json!({
        "children": [{"object": note("kept", "1"), "removal": "retain"}, {"object": note("late", "1"), "notBefore": soon}],
        "report": ["children", "config", "calls"],
        "conditions": [{"type": "Yes", "status": true}, {"type": "No", "status": false, "reason": "Why", "message": "so"}, {"type": "Maybe"}],
        "events": [{"reason": "Greeted", "message": "hello"}, {"reason": "Warned", "warning": true}],
        "logs": levels.map(|level| json!({"level": level, "message": format!("said at {level}")})),
    });
    let parent = ready_echo(cluster, "app", spec).await;
    let status = parent.field("/status").await;
    let kept = json!({
        "kind": "ConfigMap", "namespace": cluster.namespace(), "name": "kept",
        "state": "ready", "message": "", "owned": true, "retained": true,
    });
    assert_eq!(status["children"][0], kept);
    assert_eq!([&status["config"], &status["calls"]], [&json!({"labels": {"team": "a"}}), &json!(1)]);
    parent.condition("Yes", "True").await;
    assert_eq!(parent.condition_because("No", "False", "Why").await["message"], "so");
    parent.condition("Maybe", "Unknown").await;
    assert_eq!(parent.events_because("Greeted").await[0]["message"], "hello");
    assert_eq!(parent.events_because("Warned").await[0]["type"], "Warning");
    for level in levels {
        assert_eq!(host.logged(&format!("said at {level}"), 1).await.field("level"), level.to_uppercase());
    }
    let late = cluster.object("ConfigMap", "late").exists().await;
    let created: jiff::Timestamp = text(&late["metadata"]["creationTimestamp"]).parse().unwrap();
    assert!(created.as_second() >= soon.as_second(), "{created} is before {soon}");
}

async fn write_modes(cluster: &Cluster) {
    for name in ["ensured", "patched", "adopted"] {
        cluster.create(note(name, "theirs").with("/data/other", "theirs")).await;
    }
    let theirs = cluster.create(service("theirs")).await;
    let parent = ready_echo(cluster, "app", json!({"objects": notes(&["kept", "removed"])})).await;
    let ours = json!({"type": "Ours", "status": "True", "reason": "Set", "message": "", "lastTransitionTime": "2030-01-02T03:04:05Z"});
    let random = |name: &str| json!({"object": note(name, ""), "write": "ensure", "random": VALUE});
    let children = json!([
        {"object": note("ensured", "ours"), "write": "ensure"},
        {"object": note("patched", "ours").with("/data/other", Value::Null), "write": "patch"},
        {"object": note("adopted", "ours"), "adopt": true},
        {"object": note("kept", "ours"), "write": "keep"},
        {"object": note("removed", "ours"), "write": "remove"},
        {"object": service("theirs").with("/status/conditions", json!([ours])), "write": "patch-status"},
        random("first"),
        random("second"),
    ]);
    converge(&parent, json!({"children": children, "pruning": "hold"})).await;
    let data = async |name| cluster.object("ConfigMap", name).field("/data").await;
    assert_eq!(data("ensured").await["value"], "theirs");
    assert_eq!(data("patched").await, json!({"value": "ours"}));
    assert_eq!(data("adopted").await, json!({"value": "ours", "other": "theirs"}));
    assert_eq!(data("kept").await["value"], "1");
    assert_eq!(cluster.object("ConfigMap", "removed").try_get().await, None);
    theirs.condition("Ours", "True").await;
    let (first, second) = (data("first").await, data("second").await);
    assert!(text(&first["value"]).len() == 32 && first != second, "{first} {second}");
}

async fn order_and_readiness(cluster: &Cluster) {
    let spec = |readiness: &str| {
        let (gate, refused) = (note("gate", "1"), note("refused", "1").with("/data/not a key", "1"));
        let gated = after(note("gated", "1"), &gate);
        json!({"children": [gated, {"object": gate, "readiness": readiness}, {"object": refused, "bestEffort": true}]})
    };
    let parent = echo(cluster, "app", spec("progressing")).await;
    unready(&parent, "Progressing", &["ConfigMap/gate"]).await;
    parent.set("/spec", spec("failed")).await;
    unready(&parent, "ChildFailed", &["ConfigMap/gate"]).await;
    assert_eq!(note_names(cluster).await, ["gate"]);
    converge(&parent, spec("ready")).await;
    assert_eq!(note_names(cluster).await, ["gate", "gated"]);
}

async fn removal_and_pruning(cluster: &Cluster) {
    let removals = ["by-kind", "delete", "delete-after-finalize", "retain"];
    let children = removals.map(|removal| json!({"object": note(removal, "1"), "removal": removal}));
    let parent = ready_echo(cluster, "app", json!({"children": children})).await;
    for (removal, owners) in removals.into_iter().zip([1, 1, 0, 0]) {
        assert_eq!(items(&cluster.object("ConfigMap", removal).field(OWNERS).await).len(), owners, "{removal}");
    }
    converge(&parent, json!({"objects": notes(&["delete"]), "pruning": "hold"})).await;
    assert_eq!(note_names(cluster).await, removals);
    converge(&parent, json!({"objects": notes(&["delete"]), "pruning": "unlisted"})).await;
    assert_eq!(note_names(cluster).await, ["delete", "retain"]);
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    assert_eq!(note_names(cluster).await, ["retain"]);
}

/// Each of three ReplicaSets is replaced and then pruned, and its Pod goes or stays as `orphanDependents` says.
async fn replacement(cluster: &Cluster) {
    let modes = ["never", "on-replace", "always"];
    let spec = |vary: fn(Value) -> Value| {
        let child = |mode| json!({"object": vary(workload("ReplicaSet", mode, 1)), "write": "replace", "orphanDependents": mode});
        json!({"children": modes.map(child)})
    };
    let pods = async |expected: [usize; 3]| {
        eventually(format!("{expected:?} Pods"), async || {
            let pods = cluster.list("Pod").await;
            let counts = modes.map(|mode| pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == mode).count());
            ensure(counts == expected, format!("{counts:?}"))
        })
        .await;
    };
    let parent = ready_echo(cluster, "app", spec(|workload| workload)).await;
    converge(&parent, spec(with_another_selector)).await;
    pods([1, 2, 2]).await;
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    pods([0, 1, 2]).await;
}

async fn yielding(cluster: &Cluster) {
    let spec = |image: &str| {
        let web = workload("Deployment", "web", 3).with(IMAGE, image).with("/spec/paused", true);
        json!({"children": [{"object": web, "yields": ["spec.replicas"], "readiness": "ready"}]})
    };
    let parent = ready_echo(cluster, "app", spec("app:1")).await;
    let web = cluster.object("Deployment", "web");
    web.scale(7).await;
    converge(&parent, spec("app:2")).await;
    assert_eq!(web.has(IMAGE, "app:2").await["spec"]["replicas"], 7);
}

async fn finalizing(cluster: &Cluster, host: &Host) {
    let spec = json!({"objects": notes(&["made"]), "finalize": {"objects": notes(&["last"]), "hold": true}});
    let parent = ready(cluster, "FinalEcho", "app", spec).await;
    parent.delete().await;
    parent.condition_because("Ready", "False", "Finalizing").await;
    assert_eq!(note_names(cluster).await, ["last", "made"]);
    host.says(&["finalize: deleted"]).await;
    parent.set("/spec/finalize/hold", false).await;
    parent.gone().await;
    assert_none(note_names(cluster).await);

    let spec = json!({"objects": notes(&["decoration"])}).to_string();
    let metadata = json!({"labels": {"test.pintle.dev/echo": ""}, "annotations": {"test.pintle.dev/spec": spec}});
    let account = cluster.create(manifest("v1", "ServiceAccount", "app", json!({"metadata": metadata}))).await;
    cluster.object("ConfigMap", "decoration").exists().await;
    account.label("test.pintle.dev/echo", Value::Null).await;
    cluster.object("ConfigMap", "decoration").gone().await;
    host.says(&["finalize: deselected"]).await;
}

async fn failures(cluster: &Cluster, host: &Host, place: &str) {
    let how = |how: Value| json!({"misbehave": how});
    let cases = [
        (how(json!({"panic": "out of biscuits"})), "Stalled", vec!["out of biscuits", place]),
        (how(json!({"fail": {"message": "no such tier"}})), "Stalled", vec!["no such tier"]),
        (how(json!({"fail": {"message": "not yet", "transient": true}})), "Reconciling", vec!["not yet"]),
        (how(json!({"exhaustMemory": true})), "Stalled", vec!["128 MiB"]),
        (json!({"extra": {"ofAnswer": 1}}), "Stalled", vec!["ofAnswer"]),
        (json!({"children": [{"object": note("a", "1"), "extra": {"ofChild": 1}}]}), "Stalled", vec!["ofChild"]),
    ];
    for (index, (spec, condition, parts)) in cases.into_iter().enumerate() {
        let parent = echo(cluster, &format!("app-{index}"), spec).await;
        parent.condition_saying(condition, "True", &parts).await;
        parent.delete().await;
    }
    host.says(&["pintle_plugin", "ERROR", "out of biscuits", place]).await;
}

/// The plugin makes, changes and prunes a Secret, reads another, and lets both slip into its log and an exception.
async fn secrets(cluster: &Cluster, host: &Host) {
    let [theirs, first, second] = ["marker-of-theirs", "marker-the-first", "marker-the-second"];
    cluster.create(secret("theirs", json!({"key": theirs}))).await;
    let spec = |value: &str, revision: &str| {
        let generate = json!([{"key": "made", "length": 24, "revision": revision}]);
        json!({
            "children": [{"object": secret("ours", json!({"key": value})), "generate": generate, "removal": "delete"}],
            "gets": [{"kind": "Secret", "name": "theirs"}],
        })
    };
    let ours = cluster.object("Secret", "ours");
    let generated =
        async || String::from_utf8(STANDARD.decode(text(&ours.field("/data/made").await)).unwrap()).unwrap();
    let parent = ready_echo(cluster, "app", spec(first, "1")).await;
    let made = generated().await;
    assert_eq!(made.len(), 24);
    converge(&parent, spec(second, "1")).await;
    assert_eq!(generated().await, made);
    converge(&parent, spec(second, "2")).await;
    let remade = generated().await;
    assert_ne!(remade, made);

    let slip = json!({"panic": format!("slipped {theirs} {}", STANDARD.encode(second))});
    let logs = json!([{"message": format!("logged {remade}")}]);
    parent.set("/spec", spec(second, "2").with("/misbehave", slip).with("/logs", logs)).await;
    let stalled = parent.condition_saying("Stalled", "True", &["slipped"]).await;
    host.says(&["pintle_plugin", "logged "]).await;
    let explained = cluster.pintle(&["explain", "echo/app", "-n", cluster.namespace()]).output().await;
    assert_contains(&explained.stdout, &["slipped"]);
    let (_, recording) = recorded(cluster).await;
    assert_contains(&recording, &["slipped"]);
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    ours.gone().await;
    let told = format!("{stalled} {explained:?} {recording} {:?} {}", parent.events().await, host.log());
    for value in [theirs, first, second, &made, &remade] {
        assert!(!told.contains(value) && !told.contains(&STANDARD.encode(value)), "{value} got out");
    }
}

async fn values(cluster: &Cluster, component: &str) {
    let texts = ["\u{0}\u{1b}[2J", "\u{2028}😀\u{ffff}", "\"'\\", "9007199254740993", ""];
    let data = json!({"integers": INTEGERS, "others": [0, 0.1, 1e-7, 1.5e300], "texts": texts, "__proto__": {"a": 1}});
    let copy =
        json!({"object": parent("Echo", "copy", json!({})), "copy": [{"path": "/spec/data", "to": "/spec/data"}]});
    let app = parent("Echo", "app", json!({"data": data, "children": [copy], "status": {"data": data}}));
    let parent = cluster.create(app.clone()).await;
    parent.ready().await;
    assert_eq!(cluster.object("Echo", "copy").field("/spec/data").await, data);
    assert_eq!(parent.field("/status/data").await, data);

    let rendered = pintle(&["render", &plugin_path(component), "-f", "-"]).input(app).succeeds().await;
    let (folder, _) = recorded(cluster).await;
    let replayed = pintle(&["replay", RECORDING, "-o", "yaml"]).folder(folder.folder()).succeeds().await;
    for integer in INTEGERS.map(|integer| format!("- {integer}\n")) {
        assert_contains(&rendered, &[&integer]);
        assert_eq!(replayed.matches(&integer).count(), 2, "in the child and in the status:\n{replayed}");
    }
}
