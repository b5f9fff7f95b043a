//! Each digest is compiled once, beside other work, and freed when nothing needs it.

use pintle_tests::*;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::*;
use crate::contract::manifests::{Vary, note};
use crate::faults::is_full_run;
use crate::fixtures::{echo, ready_site};

/// What each build holds, and so what a leak of one would cost.
const BALLAST: usize = 2 << 20;

/// A decorator of Namespaces that wants nothing, and compiles at once.
fn idle_build(number: u32) -> Vec<u8> {
    let parents = json!([{"apiVersion": "v1", "kind": "Namespace", "role": "decorator"}]);
    let manifest =
        json!({"name": "idle", "version": number.to_string(), "hooks": ["reconcile"], "parents": parents}).to_string();
    let (common, length, ballast) =
        (include_str!("../../../host/sandbox/tests/sandbox/guest.wat"), manifest.len(), "x".repeat(BALLAST));
    let text = format!(
        r#"(module {} (data (i32.const 1024) {manifest:?}) (data (i32.const 1048576) "{ballast}")
             (func $describe (i32.store (i32.const 0) (i32.const 1024)) (i32.store (i32.const 4) (i32.const {length})))
             (func $reconcile (param i32 i32)))"#,
        common.replace(r#"(export "memory") 2"#, r#"(export "memory") 64"#)
    );
    let (mut module, mut resolve) = (wat::parse_str(text).unwrap(), wit_parser::Resolve::new());
    let package = resolve.push_str("plugin.wit", include_str!("../../../wit/plugin.wit")).unwrap();
    let world = resolve.select_world(&[package], Some("plugin")).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_is_flat_over_many_versions() {
    let (cluster, disk) = (Cluster::dedicated().await, Tether::new("pintle-disk-").unwrap());
    let host = cluster
        .bare_host()
        .env("RUST_LOG", "info")
        .env("PINTLE_CACHE_DIR", &disk.folder().to_string_lossy())
        .start()
        .await;
    let resource =
        declare(&cluster, "idle", spec(json!({"configMap": {"name": "idle"}})).with("/rollout/steps", json!([]))).await;
    let (first, placeholder) = (idle_build(100_000), b"100000");
    let at = first.windows(placeholder.len()).position(|window| window == placeholder).unwrap();
    let mut memory = Vec::new();
    for number in 100_000..if is_full_run() { 100_510 } else { 100_050 } {
        let version = number.to_string();
        publish(&cluster, "idle", &[&first[..at], version.as_bytes(), &first[at + version.len()..]].concat()).await;
        resource.has("/status/activeVersion", version).await;
        memory.push(host.memory() >> 20);
    }
    // The allocator takes the first few to settle.
    let [early, late] = [&memory[10..20], &memory[memory.len() - 10..]].map(|window| *window.iter().min().unwrap());
    crate::faults::announce(format!("resident memory over {} versions: {early} MiB, then {late} MiB", memory.len()));
    assert!(late < early + 20, "in MiB: {memory:?}");
}

#[tokio::test]
async fn ten_plugins_of_one_digest_are_compiled_once_and_looping_parents_hold_up_no_other_plugin() {
    let (cluster, disk) = (Cluster::dedicated().await, Tether::new("pintle-disk-").unwrap());
    let host = cluster.bare_host().env("RUST_LOG", "info,pintle_sandbox=debug").flag("--workers", "4");
    let host = host.env("PINTLE_CACHE_DIR", &disk.folder().to_string_lossy()).start().await;
    installed(&cluster, "site").await;
    let web = ready_site(&cluster, "web").await;
    let source = publish(&cluster, "echo", &plugin("echo")).await;
    let mut resources = Vec::new();
    for name in (0..10).map(|index| format!("echo-{index}")) {
        let spec = spec(source.clone()).with("/parentSelector", json!({"matchLabels": {"plugin": name}}));
        resources.push(declare(&cluster, &name, spec.with("/limits", json!({"timeout": "200ms"}))).await);
    }
    host.logged("compiling a component", 2).await;
    crate::fixtures::publish(&cluster, &web, "Meanwhile").await;
    let served_by =
        |index: usize, parent: Value| parent.with("/metadata/labels", json!({"plugin": format!("echo-{index}")}));
    for (index, resource) in resources.iter().enumerate() {
        resource.ready().await;
        let mut parents = Vec::new();
        for name in (0..if is_full_run() { 100 } else { 1 }).map(|number| format!("shop-{index}-{number}")) {
            parents.push(cluster.apply(served_by(index, echo(&name, json!({"objects": [note(&name, "1")]})))).await);
        }
        for parent in parents {
            parent.ready().await;
        }
    }
    assert_eq!(host.lines("compiling a component").len(), 2);

    let mut loopers = Vec::new();
    for index in 0..8 {
        loopers.push(
            cluster.apply(served_by(0, echo(&format!("loops-{index}"), json!({"misbehave": {"loop": true}})))).await,
        );
    }
    crate::fixtures::publish(&cluster, &web, "Not held up").await;
    for looper in loopers {
        looper.condition_saying("Stalled", "True", &["time limit of 200ms"]).await;
    }
    assert!(!host.log().contains("lost the Lease"));
}
