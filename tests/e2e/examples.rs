//! Every first-party plugin in one host, serving every example that the repository ships.

use std::path::{Path, PathBuf};

use pintle_tests::*;

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

/// A policy has no parents, and so no examples.
pub fn examples(plugin: &Path) -> Vec<PathBuf> {
    if plugin.ends_with("guardrails") || plugin.ends_with("veto") {
        Vec::new()
    } else {
        entries(&plugin.join("examples"))
    }
}

/// Applies a file to a namespace of its own, and returns its parents with whether a plugin owns each.
pub async fn apply(cluster: &Cluster, example: &Path) -> Vec<(Object, bool)> {
    let home = cluster.another_namespace().await;
    let applied = home.kubectl(&["apply", "-o", "json", "-f", example.to_str().unwrap()]).succeeds().await;
    let applied: Value = applied.parse().unwrap();
    let objects = if applied["kind"] == "List" { items(&applied["items"]) } else { std::slice::from_ref(&applied) };
    let parents = objects.iter().filter_map(|object| {
        let is_owned =
            object["apiVersion"].as_str()?.contains('.') && !object["apiVersion"].as_str()?.contains(".k8s.io");
        let is_decorated =
            object["metadata"]["annotations"].as_object()?.keys().any(|key| key.contains(".pintle.dev/"));
        let handle = home.object(object["kind"].as_str()?, object["metadata"]["name"].as_str()?);
        (is_owned || is_decorated).then_some((handle, is_owned))
    });
    let parents: Vec<_> = parents.collect();
    assert!(!parents.is_empty(), "{} has no parent", example.display());
    parents
}

#[tokio::test]
async fn all_plugins_share_one_host_and_each_converged_example_costs_no_write() {
    let cluster = Cluster::dedicated().await;
    let folders = entries(&repository().join("plugins"));
    let names: Vec<&str> = folders.iter().map(|folder| folder.file_name().unwrap().to_str().unwrap()).collect();
    let host = names[1..].iter().fold(cluster.host(names[0]), |host, name| host.plugin(name));
    let mut host = host.flag("--resync", "2s").start().await;

    let mut parents = Vec::new();
    for example in folders.iter().flat_map(|folder| examples(folder)) {
        parents.extend(apply(&cluster, &example).await);
    }
    for (parent, _) in parents.iter().filter(|(_, is_owned)| *is_owned) {
        parent.ready().await;
    }
    let resync_all = async |host: &Host, count: usize| {
        let targets: Vec<usize> = parents.iter().map(|(parent, _)| host.pass_count(parent) + count).collect();
        for ((parent, _), target) in parents.iter().zip(targets) {
            host.passes(parent, target).await;
        }
    };
    resync_all(&host, 3).await;

    let audit = host.audit();
    resync_all(&host, 2).await;
    host.restart().await;
    resync_all(&host, 2).await;
    audit.assert_no_writes();
    assert!(!host.whole_log().contains(r#""level":"ERROR""#), "{}", host.whole_log());
}
