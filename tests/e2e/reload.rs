//! Swapping a plugin's file under a running host.

use pintle_tests::*;

use crate::fixtures::{PAGE, publish, ready_site};

const KEPT: &str = "keeping the running version";
const MOUNT_PATH: &str = "/spec/template/spec/containers/0/volumeMounts/0/mountPath";

/// The site plugin with another mount path, of the same length, among its constants.
fn next_version() -> Vec<u8> {
    let (mut component, old, new) = (plugin("site"), b"/usr/share/nginx/html", b"/usr/share/nginx/next");
    // The CRD's description quotes the path too, and a changed CRD would end every test's watches.
    let is_constant = |window: &[u8]| window.starts_with(old) && !window.ends_with(b"`");
    while let Some(start) = component.windows(old.len() + 1).position(is_constant) {
        component[start..start + old.len()].copy_from_slice(new);
    }
    component
}

#[tokio::test]
async fn a_new_version_reaches_every_parent_with_no_watch_restarted() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let sites = [ready_site(&cluster, "a").await, ready_site(&cluster, "b").await];
    let audit = host.audit();
    host.reload("site", &next_version()).await;
    for site in &sites {
        cluster.object("Deployment", site.name()).has(MOUNT_PATH, "/usr/share/nginx/next").await;
    }
    let mut relists = audit.requests();
    relists.retain(|request| request.verb == "watch" || request.verb == "list");
    assert!(relists.is_empty(), "{relists:#?}");
    assert_eq!(audit.writes_to("configmaps"), [""; 0]);
}

#[tokio::test]
async fn a_reload_that_changes_no_output_costs_no_write() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").resync().start().await;
    let site = ready_site(&cluster, "web").await;
    let audit = host.audit();
    host.reload("site", &rebuilt("site", 1)).await;
    host.resyncs(&site, 3).await;
    audit.assert_no_writes();
}

#[tokio::test]
async fn edits_made_during_reloads_are_not_lost() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    let mut edits = 0;
    let keep_editing = async {
        loop {
            edits += 1;
            publish(&cluster, &site, &format!("Edit {edits}")).await;
        }
    };
    let reload_twice = async {
        host.reload("site", &rebuilt("site", 1)).await;
        host.reload("site", &rebuilt("site", 2)).await;
    };
    tokio::select! {
        () = keep_editing => {}
        () = reload_twice => {}
    }
    let last = site.field("/spec/content").await;
    cluster.object("ConfigMap", "web").has(PAGE, last).await;
}

#[tokio::test]
async fn a_broken_file_leaves_the_old_version_serving_until_a_good_one_comes() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    let whole = next_version();
    let core_module = b"\0asm\x01\0\0\0";
    let cases = [
        (&whole[..whole.len() / 2], "site.wasm: it is truncated"),
        (b"Not WebAssembly", "site.wasm: it is text"),
        (core_module, "site.wasm: it is a core WebAssembly module"),
        (b"", "site.wasm: it is empty"),
        (&plugin("reloader"), "now holds the plugin reloader"),
    ];
    for (round, (broken, cause)) in cases.into_iter().enumerate() {
        let complaints = host.lines(KEPT).len();
        host.swap("site", broken);
        assert_contains(format!("{:?}", host.logged(KEPT, complaints + 1).await), &[cause]);
        publish(&cluster, &site, &format!("Round {round}")).await;
    }
    assert_eq!(host.lines("reloaded").len(), 0);

    // Written in place this time, as a compiler would.
    std::fs::write(host.plugin_file("site"), whole).unwrap();
    cluster.object("Deployment", "web").has(MOUNT_PATH, "/usr/share/nginx/next").await;
}

#[tokio::test]
async fn a_file_that_is_removed_and_comes_back_is_reloaded() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("site").start().await;
    let site = ready_site(&cluster, "web").await;
    std::fs::remove_file(host.plugin_file("site")).unwrap();
    publish(&cluster, &site, "Still served").await;
    host.swap("site", &next_version());
    cluster.object("Deployment", "web").has(MOUNT_PATH, "/usr/share/nginx/next").await;
}

#[tokio::test]
async fn following_a_log_outlasts_a_restart_of_the_host() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("echo").start().await;
    let saying = |message: &str| crate::fixtures::echo("app", json!({"logs": [{"message": message}]}));
    cluster.apply(saying("before")).await.ready().await;
    let following = cluster.pintle(&["logs", "echo", "--follow", "-n", cluster.namespace()]).spawn();
    following.says(&["before"]).await;
    host.stop().await;
    stays("following", async || ensure(following.is_running(), following.log())).await;
    host.restart().await;
    cluster.apply(saying("after")).await;
    following.says(&["after"]).await;
}
