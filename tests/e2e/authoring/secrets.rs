//! No diff or recording has a Secret's value, unless somebody who may read it asks.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;
use crate::fixtures::echo;

const READ: &str = "marker-that-is-read";
const FIRST: &str = "marker-at-first";
const SECOND: &str = "marker-later-on";

#[track_caller]
fn assert_masked(text: &str, markers: &[&str]) {
    for form in markers.iter().flat_map(|marker| [(*marker).to_owned(), BASE64_STANDARD.encode(marker)]) {
        let leak = text.lines().find(|line| line.contains(&form));
        assert!(leak.is_none(), "{form} is in {leak:.2000?}");
    }
}

/// It writes one Secret, and copies from another into that, into a ConfigMap and into its status.
fn spec(value: &str) -> Value {
    let source = json!({"kind": "Secret", "name": "source", "path": "/data/value"});
    let copy = |to: &str| json!([{"from": {"kind": "Secret", "name": "source"}, "path": "/data/value", "to": to}]);
    let keys = json!({"object": secret("keys", json!({"value": value, "steady": "1"})), "copy": copy("/data/copied"), "generate": [{"key": "made"}], "removal": "delete"});
    json!({"children": [keys, {"object": note(&value[7..9], ""), "copy": copy("/data/value")}], "gets": [source]})
}

#[tokio::test]
async fn a_diff_says_only_which_keys_change() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("echo").start().await;
    let source = secret("source", json!({"value": READ}));
    cluster.kubectl(&["apply", "-f", "-"]).input(&source).succeeds().await;
    let (old, build) = (plugin_path("echo"), next_echo("masks"));
    let mut refused = spec(SECOND);
    refused["children"][0]["object"]["metadata"]["labels"] = json!({"leak": format!("{SECOND}!")});
    let parent = cluster.create(echo("app", json!({}))).await;
    for (now, next, code, expected) in [
        (json!({}), spec(FIRST), 1, "+ Secret/keys is created"),
        (spec(FIRST), spec(SECOND), 1, "~ Secret/keys changes\n~   data.value: \"[secret]\" (another value)\n"),
        (spec(FIRST), json!({"pruning": "allow-empty"}), 1, "- Secret/keys is deleted"),
        (spec(FIRST), refused, 2, "Secret/keys"),
    ] {
        parent.set("/spec", evolving(now.clone(), next.clone())).await;
        parent.ready().await;
        let live = |format| cluster.pintle(&["diff", &build, "echo/app", "-n", cluster.namespace(), "-o", format]);
        let files = format!("{source}{}", echo("app", evolving(now, next)));
        let offline = pintle(&["diff", &build, "--from", &old, "-f-", "-o=markdown"]).input(files);
        // Only a real server checks the label.
        for (run, code, expected) in
            [(live("text"), code, expected), (live("json"), code, "keys"), (offline, 1, expected)]
        {
            let said = ending(code, run.env("RUST_LOG", "trace")).await;
            assert_contains(&said, &[expected]);
            assert_masked(&said, &[READ, FIRST, SECOND]);
        }
    }
}

#[tokio::test]
async fn a_recording_has_secret_values_and_the_seed_only_on_request() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").env("RUST_LOG", "trace").start().await;
    cluster.kubectl(&["apply", "-f", "-"]).input(secret("source", json!({"value": READ}))).succeeds().await;
    cluster.kubectl(&["apply", "-f", "-"]).input(echo("app", spec(FIRST))).succeeds().await;
    let parent = cluster.object("Echo", "app");
    parent.set("/spec", spec(SECOND)).await;
    parent.ready().await;
    let made = BASE64_STANDARD.decode(cluster.object("Secret", "keys").field("/data/made").await.as_str().unwrap());
    let made = String::from_utf8(made.unwrap()).unwrap();
    let (user, markers) = (user_who_may(&cluster, &["get", "list"]).await, [READ, FIRST, SECOND, &made]);
    let replay = |recording: &str, options: &[&str]| pintle(&[&["replay", "-"], options].concat()).input(recording);

    let masked = record(&user, &cluster, &["echo/app"]).await;
    assert_masked(&masked, &markers);
    let missing = "lacks the random seed; the values of Secret/keys (copied, made, steady, value); the values of Secret/source (value)";
    assert_contains(
        ending(0, replay(&masked, &[])).await,
        &[missing, "the same answer, but for the values that are masked"],
    );
    let folder = scratch("masked");
    ending(0, replay(&masked, &["--case", "a.yaml"]).folder(&folder)).await;
    assert_masked(&std::fs::read_to_string(folder.join("a.yaml")).unwrap(), &markers);

    let whole = record(&user, &cluster, &["echo/app", "--secrets"]).await;
    assert_contains(ending(0, replay(&whole, &[])).await, &[&BASE64_STANDARD.encode(READ), "byte for byte"]);

    parent
        .set("/spec", json!({"children": [{"object": note("dice", ""), "write": "ensure", "random": "/data/value"}]}))
        .await;
    parent.ready().await;
    let said = ending(1, replay(&record(&user, &cluster, &["echo/app"]).await, &[])).await;
    assert_contains(said, &["lacks the random seed", "record with --secrets"]);
    assert_contains(
        ending(0, replay(&record(&user, &cluster, &["echo/app", "--secrets"]).await, &[])).await,
        &["byte for byte"],
    );
    assert_masked(&host.whole_log(), &markers);
}

#[tokio::test]
async fn the_host_gives_nobody_more_than_the_api_server_would() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("echo").start().await;
    cluster.create(secret("source", json!({"value": READ}))).await;
    let parent = cluster.create(echo("app", spec(FIRST))).await;
    parent.ready().await;
    let user = cluster.user();
    let reading = |resources: &[&str]| json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]);
    cluster.grant(&user, reading(&["echoes", "leases"])).await;
    let refusal = async |user: &User, options: &[&str], resource: &str| {
        eventually("a refusal", async || {
            let said = ending(2, pintle_as(user, &cluster, &[&["record", "echo/app"], options].concat())).await;
            ensure(said.contains("you must be allowed to read all") && said.contains(resource), said)
        })
        .await;
    };
    refusal(&user, &[], "configmaps").await;
    let user = cluster.user();
    cluster.grant(&user, reading(&["echoes", "leases", "configmaps"])).await;
    assert_masked(&record(&user, &cluster, &["echo/app"]).await, &[READ, FIRST]);
    refusal(&user, &["--secrets"], "secrets").await;

    let (now, uid) = (jiff::Timestamp::now().as_millisecond(), parent.uid().await);
    let key = format!("test.pintle.dev/Echo/{}/app", cluster.namespace());
    let question =
        format!("/record?plugin=echo&parent={key}&version=test.pintle.dev/v1&secrets=true&time={now}&proof={uid}");
    assert_eq!(host.http_get(&question).await.0, 403);
}
