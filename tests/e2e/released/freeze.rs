//! Writes the files of a new release from today's build.

use std::fs;

use pintle_tests::*;

use super::dump::{DEPOT, SHOP, tenants_rights};
use super::{file, surface};
use crate::contract::manifests::{Vary as _, manifest};
use crate::fixtures::{config_map, ready_site};
use crate::shipping::{HOME, installed};
use crate::tenants::{empower, offer};

const RELEASE: &str = env!("CARGO_PKG_VERSION");
const COMPONENTS: [(&str, &str); 4] =
    [("echo", "echo"), ("js/echo", "echo-js"), ("site", "site"), ("reloader", "reloader")];

/// Each of these options leaves a trace in the marks.
fn store() -> Value {
    let secret = manifest("v1", "Secret", "password", json!({}));
    let copy = json!([{"from": {"kind": "ConfigMap", "name": "settings"}, "path": "/data", "to": "/data"}]);
    let children = json!([
        {"object": secret, "generate": [{"key": "password"}]},
        {"object": config_map("ordered"), "after": [{"kind": "Secret", "name": "password"}], "copy": copy},
        {"object": config_map("abroad").with("/metadata/namespace", DEPOT)},
        {"object": config_map("last"), "removal": "delete-after-finalize", "orphanDependents": "always"},
        {"object": config_map("once"), "write": "ensure"},
        {"object": config_map("settings").with("/metadata/labels/seen", "yes"), "write": "patch"},
    ]);
    let spec = json!({"children": children, "selects": [{"kind": "ServiceAccount"}]});
    manifest("test.pintle.dev/v1", "FinalEcho", "store", json!({"spec": spec}))
}

async fn populate(cluster: &Cluster) {
    for name in [SHOP, DEPOT] {
        cluster.create(manifest("v1", "Namespace", name, json!({}))).await;
    }
    let shop = cluster.in_namespace(SHOP);
    installed(cluster, "site").await;
    installed(cluster, "echo").await;
    empower(&shop, tenants_rights()).await;
    offer(&shop, "reloader").await.ready().await;

    shop.create(config_map("settings").with("/data/colour", "green")).await;
    let annotations = json!({"test.pintle.dev/spec": json!({"objects": [config_map("decoration")]}).to_string()});
    let metadata = json!({"name": "robot", "labels": {"test.pintle.dev/echo": "yes"}, "annotations": annotations});
    shop.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await;
    shop.object("ConfigMap", "decoration").exists().await;
    shop.create(store()).await.ready().await;
    ready_site(&shop, "web").await;
    let servers = shop.object("Deployment", "web");
    servers.annotate("reloader.pintle.dev/enabled", "true").await;
    servers
        .wait("patched by the tenant", |it| it["metadata"]["annotations"]["reloader.pintle.dev/seen"].is_string())
        .await;
    servers.rolled_out().await;
}

/// Owners come first. The sources are left out, since they would repeat the components.
async fn dump(cluster: &Cluster) -> Value {
    let namespaced = ["Plugin", "Site", "FinalEcho", "ServiceAccount", "ConfigMap", "Secret", "Service", "Deployment"];
    let mut objects = Vec::new();
    for name in [HOME, SHOP, DEPOT] {
        objects.push(cluster.object("Namespace", name).get().await);
    }
    objects.extend([cluster.list("CustomResourceDefinition").await, cluster.list("ClusterPlugin").await].concat());
    for kind in namespaced {
        for namespace in [HOME, SHOP, DEPOT] {
            objects.extend(cluster.in_namespace(namespace).list(kind).await);
        }
    }
    let is_kubernetes_own =
        |it: &Value| ["default", "kube-root-ca.crt"].iter().any(|name| it["metadata"]["name"] == *name);
    objects.retain(|it| !is_kubernetes_own(it) && it["binaryData"]["it"].is_null());
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

#[tokio::test]
#[ignore = "it is no test: `make freeze` runs it"]
async fn write_the_files_of_this_version() {
    fs::create_dir(file(RELEASE, "")).expect("this version has not been frozen yet");
    let write = |name: &str, content: &[u8]| fs::write(file(RELEASE, name), content).unwrap();
    write("plugin.wit", &fs::read(repository().join("wit/plugin.wit")).unwrap());
    for (built, name) in COMPONENTS {
        write(&format!("{name}.wasm"), &plugin(built));
    }
    write("surface.txt", surface::present().await.into_iter().map(|line| line + "\n").collect::<String>().as_bytes());

    let cluster = Cluster::dedicated().await;
    let host = cluster.bare_host().start().await;
    populate(&cluster).await;
    let recording = cluster.pintle(&["record", "finalecho/store", "-n", SHOP]).succeeds().await;
    write("recording.json", recording.as_bytes());
    host.stop().await;
    write("cluster.json", format!("{:#}\n", dump(&cluster).await).as_bytes());
}
