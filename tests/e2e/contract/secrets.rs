//! Generated keys, and that a Secret's values go nowhere but into the Secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn a_generated_value_stays_until_its_revision_changes() {
    let (cluster, mut host) = serving().await;
    let spec = |user: &str, revision: &str| {
        let generate = json!([{"key": "value", "length": 24, "revision": revision}, {"key": "steady"}]);
        json!({"children": [{"object": secret("keys", json!({"user": user})), "generate": generate}]})
    };
    let parent = ready_echo(&cluster, "app", spec("a", "1")).await;
    let keys = cluster.object("Secret", "keys");
    let first = keys.field("/data").await;
    // Base64 has four characters for every three.
    assert_eq!((text(&first["value"]).len(), text(&first["steady"]).len()), (32, 44));
    host.restart().await;
    converge(&parent, spec("b", "1")).await;
    assert_eq!(keys.field("/data").await, first.clone().with("/user", "Yg=="));

    converge(&parent, spec("b", "2")).await;
    let second = keys.field("/data").await;
    assert_ne!(second["value"], first["value"]);
    assert_eq!(second["steady"], first["steady"]);
    assert_eq!(host.whole_audit().writes_to("secrets").len(), 3);
}

#[tokio::test]
async fn a_generated_value_that_somebody_sets_is_kept_and_one_that_is_removed_is_made_anew() {
    let (cluster, _host) = serving().await;
    let child = json!({"object": secret("keys", json!({})), "generate": [{"key": "value"}], "adopt": true});
    let keys = cluster.create(secret("keys", json!({"value": "1"}))).await;
    let parent = ready_echo(&cluster, "app", json!({"children": [child]})).await;
    assert_eq!(keys.field(VALUE).await, "MQ==");
    keys.set(VALUE, "Mg==").await;
    converge(&parent, json!({"children": [child], "data": "another pass"})).await;
    assert_eq!(keys.field(VALUE).await, "Mg==");
    keys.patch(json!({"data": null})).await;
    keys.wait("have a new value", |keys| keys["data"]["value"].as_str().is_some_and(|value| value.len() == 44)).await;
}

#[tokio::test]
async fn a_secrets_metadata_says_nothing_about_its_values() {
    let (cluster, _host) = serving().await;
    let spec = |pin: &str| json!({"objects": [secret("pin", json!({"value": pin}))]});
    let parent = ready_echo(&cluster, "app", spec("1234")).await;
    let before = cluster.object("Secret", "pin").get().await;
    converge(&parent, spec("4321")).await;
    let after = cluster.object("Secret", "pin").get().await;
    assert_ne!(after["data"], before["data"]);
    for section in ["labels", "annotations"] {
        assert_eq!(after["metadata"][section], before["metadata"][section]);
    }
}

/// An administrator whose kubeconfig holds a token, and that token.
async fn user_with_token(cluster: &Cluster) -> (User, String) {
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/default/token", cluster.namespace());
    let issued = cluster.request("POST", &path, &json!({"spec": {}})).await.unwrap();
    let token = text(&issued["status"]["token"]).to_owned();
    let user = User { name: format!("system:serviceaccount:{}:default", cluster.namespace()), ..cluster.user() };
    cluster.grant_everywhere(&user, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])).await;
    let kubeconfig: Value = std::fs::read_to_string(&user.kubeconfig).unwrap().parse().unwrap();
    std::fs::write(&user.kubeconfig, kubeconfig.with("/users/0/user", json!({"token": token})).to_string()).unwrap();
    (user, token)
}

#[tokio::test]
async fn no_secret_value_or_token_is_in_the_most_verbose_log_the_events_the_status_or_an_explanation() {
    let cluster = Cluster::shared().await;
    let (user, token) = user_with_token(&cluster).await;
    let host = cluster.host("echo").user(&user).env("RUST_LOG", "trace").start().await;
    let (read, first, second) = ("marker-that-is-read", "marker-at-first", "marker-later-on");
    cluster.kubectl(&["apply", "-f", "-"]).input(secret("source", json!({"value": read}))).succeeds().await;
    let spec = |value: &str| {
        let copy = json!([{"from": {"kind": "Secret", "name": "source"}, "path": VALUE, "to": "/data/copied"}]);
        let child =
            json!({"object": secret("keys", json!({"value": value})), "copy": copy, "generate": [{"key": "made"}]});
        json!({"children": [child.with("/removal", "delete")], "report": ["children"]})
    };
    let parent = ready_echo(&cluster, "app", spec(first)).await;
    let mut markers = vec![token, read.into(), first.into(), second.into()];
    let mut seen = String::new();
    let mut look = async || {
        if let Some(keys) = cluster.object("Secret", "keys").try_get().await {
            markers.extend(keys["data"].as_object().unwrap().values().map(|value| text(value).to_owned()));
            markers.push(String::from_utf8(BASE64_STANDARD.decode(text(&keys["data"]["made"])).unwrap()).unwrap());
            seen += &keys["metadata"].to_string();
        }
        seen += &parent.field("/status").await.to_string();
        let (address, namespace) = (host.address().await, cluster.namespace());
        seen += &cluster
            .pintle(&["explain", "echo/app", "-n", namespace, "--address", &address, "-o=json"])
            .succeeds()
            .await;
    };
    look().await;
    converge(&parent, spec(second)).await;
    look().await;
    let refused = [
        ("/children/0/object/data/plain", json!(first), "ChildInvalid"),
        ("/children/0/object/immutable", json!(second), "ChildInvalid"),
        ("/children/0/object/metadata/labels/leak", json!(format!("{read}!")), "ChildInvalid"),
        ("/misbehave/fail/message", json!(format!("cannot use {read}")), "Scripted"),
        ("/misbehave/panic", json!(format!("cannot use {second}")), "PluginTrapped"),
    ];
    for (pointer, value, reason) in refused {
        parent.set("/spec", spec(second).with(pointer, value)).await;
        unready(&parent, reason, &[]).await;
        look().await;
    }
    converge(&parent, json!({"pruning": "allow-empty"})).await;
    host.stop().await;

    let everything = format!("{seen}\n{}\n{}", json!(cluster.list("v1/Event").await), host.whole_log());
    assert_contains(&everything, &["ChildInvalid", "pass finished"]);
    for marker in &markers {
        let leak = everything.lines().find(|line| line.contains(marker));
        assert!(leak.is_none(), "{marker} is in {leak:.2000?}");
    }
}
