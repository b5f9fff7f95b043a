//! The limits that a tenant cannot raise.

use std::time::{Duration, Instant};

use super::*;
use crate::contract::steps::{echo, ready_echo, unready};

#[tokio::test]
async fn each_ceiling_holds_and_names_its_flag() {
    let (cluster, host) = platform().await;
    let flags = [
        ("plugins", "2"),
        ("component-size", "2Mi"),
        ("call-memory", "32Mi"),
        ("children", "30"),
        ("writes", "10"),
        ("cache", "3Mi"),
    ];
    let host =
        flags.iter().fold(host, |host, (flag, value)| host.flag(&format!("--tenant-{flag}"), value)).start().await;
    let (tenant, resource) = tenant_with_echo(&cluster).await;

    for (limits, flag) in
        [(json!({"memory": "33Mi"}), "--tenant-call-memory"), (json!({"timeout": "21s"}), "--tenant-call-timeout")]
    {
        resource.set("/spec/limits", limits).await;
        stalls(&resource, "InvalidSpec", &[flag]).await;
    }
    resource.set("/spec/limits", json!({"timeout": "500ms"})).await;
    resource.ready().await;
    for field in [
        json!({"grants": {"crds": ["*"]}}),
        json!({"serviceAccount": {"name": "admin"}}),
        json!({"source": {"configMap": {"namespace": HOME, "name": "a"}}}),
    ] {
        let asking = manifest("pintle.dev/v1alpha1", "Plugin", "echo", json!({"spec": field}));
        assert_contains(tenant.try_apply(asking).await.err().unwrap().message, &["field not declared in schema"]);
    }

    for (name, misbehave, reason, part) in [
        ("loop", json!({"loop": true}), "PluginTimedOut", "500ms"),
        ("hoard", json!({"exhaustMemory": true}), "PluginOutOfMemory", "32 MiB"),
        ("huge", json!({"hugeOutput": 5 << 20}), "PluginOutputTooLarge", "4 MiB"),
        ("many", json!({"manyChildren": {"count": 31}}), "AnswerTooLarge", "the limit is 30"),
    ] {
        let parent = echo(&tenant, name, json!({"misbehave": misbehave})).await;
        unready(&parent, reason, &[part]).await;
        parent.delete().await;
    }
    let began = Instant::now();
    ready_echo(&tenant, "paced", json!({"misbehave": {"manyChildren": {"count": 30}, "floodLog": {"count": 1}}})).await;
    assert!(began.elapsed() >= Duration::from_secs(2), "30 writes at 10 a second, after a burst of 10");
    assert!(!host.log().contains("xxxxxxxx"), "a tenant's log is its own");

    let reader = ready_echo(&tenant, "reader", json!({"selects": [{"kind": "ConfigMap"}]})).await;
    for count in 0..7 {
        tenant.create(note(&format!("bulk-{count}"), &"x".repeat(1_000_000))).await;
    }
    reader.condition_saying("Ready", "False", &["3 MiB", "--tenant-cache"]).await;
    reader.delete().await;

    let padded = [plugin("echo"), vec![0; 2 << 20]].concat();
    let large = declare(&tenant, "large", json!({"source": publish_in(&tenant, "large", &padded).await})).await;
    stalls(&large, "InvalidComponent", &["2 MiB", "--tenant-component-size"]).await;
    let third = declare(&tenant, "third", json!({"source": {"configMap": {"name": "none"}}})).await;
    stalls(&third, "TooManyPlugins", &["--tenant-plugins"]).await;
    large.delete().await;
    stalls(&third, "SourceUnavailable", &[&format!("ConfigMap/none in {}", tenant.namespace())]).await;
}

#[tokio::test]
async fn a_tenant_that_has_used_its_share_of_the_processor_waits_and_nobody_else_does() {
    let (cluster, host) = platform().await;
    let _host = host.flag("--tenant-cpu", "1").flag("--tenant-call-timeout", "3s").start().await;
    let ((greedy, resource), (modest, _)) = (tenant_with_echo(&cluster).await, tenant_with_echo(&cluster).await);
    unready(&echo(&greedy, "loop", json!({"misbehave": {"loop": true}})).await, "PluginTimedOut", &["3s"]).await;
    // A second beyond its burst takes it a hundred to pay off.
    echo(&greedy, "late", json!({"objects": notes(&["a"])})).await;
    ready_echo(&modest, "prompt", json!({"objects": notes(&["a"])})).await;
    greedy.object("ConfigMap", "a").stays_absent().await;
    resource.delete().await;
    resource.gone().await;
}

#[tokio::test]
async fn compiling_is_stopped_at_its_limits() {
    let cache = Tether::new("pintle-cache-").unwrap();
    for (component, flag, value) in
        [("python/echo", "--compile-timeout", "1s"), ("python/echo", "--compile-memory", "32Mi")]
    {
        let run =
            pintle(&["run", "--plugin", &plugin_path(component), flag, value]).env("PINTLE_CACHE_DIR", cache.folder());
        assert_contains(run.fails().await, &["cannot load", flag]);
    }
}
