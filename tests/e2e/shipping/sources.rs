//! Plugins from a real registry, with the real `oras` and `cosign`.

use pintle_tests::*;

use super::*;
use crate::contract::manifests::Vary;
use crate::fixtures::ready_site;

fn from(registry: &Registry, path: &str) -> Value {
    json!({"oci": format!("{}/{path}", registry.address), "plainHttp": true, "pollInterval": "200ms"})
}

/// The `site` plugin with a section that does not compress, so that no copy of it can be kept.
fn large_site() -> Vec<u8> {
    let noise = (0..1_u64 << 18).flat_map(|at| {
        std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(), at)
            .to_le_bytes()
    });
    // A custom section of 2 MiB and 2 bytes, which is named `x`.
    plugin("site").into_iter().chain([0, 0x82, 0x80, 0x80, 0x01, 1, b'x']).chain(noise).collect()
}

#[tokio::test]
async fn what_is_pushed_has_the_wasm_layout_and_what_oras_pushes_can_be_used() {
    let registry = Registry::open().await;
    let oras = |words: &[&str]| registry.logged_in(tool("oras", &[words, &["--plain-http"]].concat()));
    let pinned = registry.push(&plugin("site"), "site:1").await;
    assert_eq!(registry.push(&plugin("site"), "site:2").await, pinned);
    let manifest: Value = oras(&["manifest", "fetch", &pinned]).succeeds().await.parse().unwrap();
    let config: Value = oras(&["manifest", "fetch-config", &pinned]).succeeds().await.parse().unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(config["layerDigests"], json!([digest_of(&plugin("site")).await]));
    assert_contains(&config["component"]["exports"], &["pintle:plugin/reconciler@"]);
    oras(&["pull", &pinned]).succeeds().await;
    assert!(std::fs::read(registry.folder().join("site.wasm")).unwrap() == plugin("site"));

    let inspect = |path: &str| registry.logged_in(pintle(&["inspect", &format!("oci://{}/{path}", registry.address)]));
    oras(&["push", &format!("{}/theirs:1", registry.address), "site.wasm:application/wasm"]).succeeds().await;
    assert_contains(inspect("theirs:1").succeeds().await, &["Name:    site"]);
    oras(&["push", &format!("{}/image:1", registry.address), "site.wasm"]).succeeds().await;
    assert_contains(inspect("image:1").fails().await, &["no WebAssembly artifact", "pintle push"]);
    assert_contains(inspect("site:9").fails().await, &["does not have it"]);
    assert_contains(inspect("site:1").env("PINTLE_PLAIN_HTTP", "").fails().await, &["does not speak TLS"]);
    let blob = registry.blob(&digest_of(&plugin("site")).await);
    std::fs::write(&blob, plugin("site").iter().map(|byte| byte ^ 1).collect::<Vec<_>>()).unwrap();
    assert_contains(inspect("site:1").fails().await, &["does not match its digest"]);
}

#[tokio::test]
async fn a_tag_is_followed_and_the_last_good_version_outlasts_its_source_and_the_disk() {
    let (cluster, registry, disk) =
        (Cluster::dedicated().await, Registry::open().await, Tether::new("pintle-disk-").unwrap());
    let mut host = cluster.bare_host().start().await;
    let pinned = registry.push(&plugin("site"), "site:stable").await;
    let resource = declare(&cluster, "site", spec(from(&registry, "site:stable").with("/plainHttp", false))).await;
    stalls(&resource, "SourceUnavailable", &["does not speak TLS"]).await;
    resource.set("/spec/source/plainHttp", true).await;
    becomes_active(&resource, &plugin("site")).await;
    let web = ready_site(&cluster, "web").await;
    registry.push(&rebuilt("site", 1), "site:stable").await;
    becomes_active(&resource, &rebuilt("site", 1)).await;
    resource.set("/spec/source/oci", pinned).await;
    becomes_active(&resource, &plugin("site")).await;

    let audit = host.audit();
    let broken = [(&plugin("site")[..9000], "truncated"), (b"not a component", "it is text")];
    for (component, cause) in broken {
        resource.set("/spec/source", publish(&cluster, "site", component).await).await;
        stalls(&resource, "InvalidComponent", &[cause]).await;
    }
    installed(&cluster, "reloader").await;
    resource.set("/spec/source", from(&registry, "site:stable").with("/oci", "127.0.0.1:1/site:stable")).await;
    stalls(&resource, "SourceUnavailable", &["cannot be reached"]).await;
    host.stop().await;
    host = cluster.bare_host().env("PINTLE_CACHE_DIR", &disk.folder().to_string_lossy()).start().await;
    crate::fixtures::publish(&cluster, &web, "From the copy").await;
    resource.condition("Serving", "True").await;
    assert!(!work(&audit).iter().chain(&work(host.whole_audit())).any(|write| write.starts_with("delete")));

    resource.set("/spec/source/mirrors", json!([registry.address])).await;
    becomes_active(&resource, &rebuilt("site", 1)).await;

    registry.push(&large_site(), "site:stable").await;
    becomes_active(&resource, &large_site()).await;
    registry.push(&plugin("echo"), "site:stable").await;
    stalls(&resource, "Blocked", &["does not serve its kind"]).await;
    host.restart().await;
    crate::fixtures::publish(&cluster, &web, "By its digest").await;
    registry.stop().await;
    host.restart().await;
    stalls(&resource, "VersionUnavailable", &["left untouched", "cannot be reached"]).await;
    web.patch(json!({"spec": {"content": "Waits"}})).await;
    cluster.object("ConfigMap", "web").stays_unchanged().await;
    resource.set("/spec/source", publish(&cluster, "site", &plugin("site")).await).await;
    cluster.object("ConfigMap", "web").has(crate::fixtures::PAGE, "Waits").await;
}

#[tokio::test]
async fn a_private_registry_takes_its_ca_a_password_and_a_signature() {
    let (cluster, registry) = (Cluster::dedicated().await, Registry::private().await);
    let host = cluster.bare_host().env("RUST_LOG", "trace").env("DOCKER_CONFIG", "/nonexistent").start().await;
    let first = registry.push(&plugin("site"), "site:stable").await;
    let resource = declare(&cluster, "site", spec(from(&registry, "site:stable").with("/plainHttp", false))).await;
    stalls(&resource, "SourceUnavailable", &["certificate is not trusted"]).await;
    resource.set("/spec/source/caBundle", registry.certificate.clone()).await;
    stalls(&resource, "SourceUnavailable", &["refuses access"]).await;

    let cosign = |words: &[&str]| {
        let run = registry.logged_in(tool("cosign", words)).env("COSIGN_PASSWORD", "");
        run.env("SSL_CERT_FILE", registry.folder().join("ca.crt"))
    };
    let sign = async |key: &str, reference: &str, format: &[&str]| {
        let offline = ["sign", "--yes", "--use-signing-config=false", "--tlog-upload=false", "--key", key];
        cosign(&[&offline, format, &[reference]].concat()).succeeds().await;
    };
    for name in ["ours", "theirs"] {
        cosign(&["generate-key-pair", "--output-key-prefix", name]).succeeds().await;
    }
    let key = std::fs::read_to_string(registry.folder().join("ours.pub")).unwrap();
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": HOME}});
    cluster.apply(login.with("/stringData", json!({".dockerconfigjson": registry.docker_config()}))).await;
    sign("theirs.key", &first, &[]).await;
    resource.patch(json!({"spec": {"source": {"pullSecret": {"name": "login"}, "publicKey": key}}})).await;
    stalls(&resource, "VerificationFailed", &["no signature by the given public key"]).await;
    sign("ours.key", &first, &[]).await;
    becomes_active(&resource, &plugin("site")).await;

    let second = registry.push(&rebuilt("site", 1), "site:stable").await;
    stalls(&resource, "VerificationFailed", &[]).await;
    assert_eq!(resource.field(ACTIVE).await, digest_of(&plugin("site")).await);
    sign("ours.key", &second, &["--new-bundle-format=false"]).await;
    becomes_active(&resource, &rebuilt("site", 1)).await;

    host.stop().await;
    let told = format!("{}{}{}", host.log(), resource.get().await, json!(resource.events().await));
    for secret in [
        Registry::PASSWORD.to_owned(),
        encoded(&format!("{}:{}", Registry::USER, Registry::PASSWORD)),
        encoded(&registry.docker_config()),
    ] {
        assert!(!told.contains(&secret), "{:?}", told.lines().find(|line| line.contains(&secret)));
    }
    resource.patch(json!({"spec": {"source": {"pullSecret": null}}})).await;
    let _host = cluster.bare_host().env("DOCKER_CONFIG", &registry.folder().to_string_lossy()).start().await;
    resource.ready().await;

    let install =
        |key| registry.logged_in(pintle(&["install", &format!("oci://{second}"), "--key", key, "-o", "json"]));
    assert_contains(install("ours.pub").succeeds().await, &["BEGIN PUBLIC KEY", "BEGIN CERTIFICATE", &second]);
    assert_contains(install("theirs.pub").fails().await, &["no signature"]);
}
