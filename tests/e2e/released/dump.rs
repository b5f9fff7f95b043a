//! A cluster as a release has left it, restored the way a backup tool does, and handed to today's host.

use std::collections::HashMap;

use pintle_tests::status::text;
use pintle_tests::*;

use super::{read, releases};
use crate::fixtures::{PAGE, child_writes};
use crate::shipping::{HOME, publish, publish_in};
use crate::tenants::empower;

pub const SHOP: &str = "shop";
pub const DEPOT: &str = "depot";

pub fn tenants_rights() -> Value {
    json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["*"]}])
}

fn is_child(object: &Value) -> bool {
    object["metadata"]["annotations"]["pintle.dev/mark"].is_string()
}

/// Owners come before what they own. Returns each object as it is now stored.
async fn restore(cluster: &Cluster, dumped: &[Value]) -> Vec<(Object, Value)> {
    let (mut uids, mut restored) = (HashMap::new(), Vec::new());
    for object in dumped {
        let renew = |json: String, (old, new): (&String, &String)| json.replace(old, new);
        let mut object: Value = uids.iter().fold(object.to_string(), renew).parse().unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        let [uid, managers, _] = ["uid", "managedFields", "resourceVersion"].map(|it| metadata.remove(it));
        let live = cluster.create(object.clone()).await;
        if object["status"].as_object().is_some_and(|it| !it.is_empty()) && live.kind() != "CustomResourceDefinition" {
            live.patch_status(object["status"].clone()).await;
        }
        let stored = live.patch(json!({"metadata": {"managedFields": managers}})).await;
        uids.insert(text(&uid.unwrap()).to_owned(), text(&stored["metadata"]["uid"]).to_owned());
        restored.push((live, stored));
    }
    restored
}

#[tokio::test]
async fn the_host_takes_over_what_each_release_has_stored_and_changes_no_child() {
    for release in releases() {
        let cluster = Cluster::without_controllers().await;
        let restored =
            restore(&cluster, items(&read(&release, "cluster.json").parse::<Value>().unwrap()["items"])).await;
        let (shop, depot) = (cluster.in_namespace(SHOP), cluster.in_namespace(DEPOT));
        empower(&shop, tenants_rights()).await;

        // The sources are not in the dump, so what serves at first is what the ledgers and their copies say.
        let host = cluster.bare_host().resync().start().await;
        let (site, store) = (shop.object("Site", "web"), shop.object("FinalEcho", "store"));
        let account = shop.object("ServiceAccount", "robot");
        for parent in [&site, &store, &account] {
            host.passes(parent, 2).await;
        }
        let component = |name: &str| plugin(&format!("released/{release}/{name}"));
        publish_in(&shop, "reloader", &component("reloader")).await;
        shop.object("Plugin", "reloader").ready().await;
        for name in ["site", "echo"] {
            publish(&cluster, name, &component(name)).await;
            cluster.object("ClusterPlugin", name).ready().await;
        }
        host.resyncs(&store, 2).await;

        let children: Vec<_> = restored.iter().filter(|(_, stored)| is_child(stored)).collect();
        assert!(children.len() >= 8, "the dump has only {} children", children.len());
        for (child, stored) in children {
            assert_eq!(&child.get().await, stored, "after {:?}", child_writes(host.whole_audit(), &site));
        }
        for (resource, stored) in restored.iter().filter(|(it, _)| it.kind().ends_with("Plugin")) {
            assert_eq!(resource.field("/status/rollout").await, stored["status"]["rollout"]);
            assert_eq!(resource.field("/status/activeDigest").await, stored["status"]["activeDigest"]);
        }

        // The marks are understood, and not merely left alone.
        site.set("/spec/content", "Restored").await;
        shop.object("ConfigMap", "web").has(PAGE, "Restored").await;
        store.delete().await;
        // No garbage collector runs here to take this finalizer off.
        let last = shop.object("ConfigMap", "last");
        last.has("/metadata/finalizers", json!(["orphan"])).await;
        last.patch(json!({"metadata": {"finalizers": null}})).await;
        store.gone().await;
        depot.object("ConfigMap", "abroad").gone().await;
        assert!(shop.object("Secret", "password").try_get().await.is_some(), "it was to be retained");
        assert_contains(cluster.in_namespace(HOME).names("ConfigMap").await.join(" "), &["pintle-site", "pintle-echo"]);
    }
}
