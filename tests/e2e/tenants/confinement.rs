//! What a tenant's plugin cannot do.

use std::net::TcpListener;

use super::*;
use crate::contract::steps::{converge, echo, ready_echo};
use crate::fixtures::ready_site;

async fn is_refused(tenant: &Cluster, name: &str, spec: Value, parts: &[&str]) {
    echo(tenant, name, spec).await.condition_saying("Ready", "False", parts).await;
}

#[tokio::test]
async fn it_reaches_nothing_beyond_its_namespace_and_its_accounts_rights() {
    let (cluster, host) = platform().await;
    let host = host.flag("--watch-timeout", "2s").start().await;
    let ((tenant, resource), other) = (tenant_with_echo(&cluster).await, cluster.another_namespace().await);
    // Even rights that an administrator has given by mistake do not get it out.
    let account = tenant.service_account(ACCOUNT);
    other.grant(&account, json!([rule(&["*"], &["*"])])).await;
    cluster
        .grant_everywhere(
            &account,
            json!([rule(&["namespaces", "clusterroles"], &["get", "list", "watch", "create", "patch"])]),
        )
        .await;
    let far = other.create(note("far", "theirs")).await;
    let (audit, outside) = (host.audit(), format!("reaches only the objects in {}", tenant.namespace()));

    let gets = json!([{"kind": "ConfigMap", "name": "far", "namespace": other.namespace()}, {"kind": "Namespace", "name": tenant.namespace()}]);
    let selects = [
        json!({"kind": "ConfigMap", "namespace": "*"}),
        json!({"kind": "ConfigMap", "namespace": other.namespace()}),
        json!({"kind": "Namespace"}),
    ];
    let status = ready_echo(&tenant, "reader", json!({"gets": gets, "selects": selects})).await.field("/status").await;
    let errors: Vec<_> =
        items(&status["gets"]).iter().chain(items(&status["selects"])).map(|read| &read["error"]).collect();
    assert_eq!(errors, ["denied"; 5]);

    let elsewhere = note("far", "ours").with("/metadata/namespace", other.namespace());
    is_refused(&tenant, "writer", json!({"children": [in_mode("patch", elsewhere)]}), &["reaches no other namespace"])
        .await;
    let disguised =
        manifest(RBAC, "ClusterRole", "disguised", json!({})).with("/metadata/namespace", tenant.namespace());
    is_refused(&tenant, "disguise", json!({"objects": [disguised]}), &[&outside]).await;
    let own = manifest("pintle.dev/v1alpha1", "Plugin", "echo", json!({"spec": {"suspend": true}}));
    is_refused(&tenant, "self", json!({"children": [in_mode("patch", own)]}), &["reserved for the host"]).await;
    assert_eq!(far.field(VALUE).await, "theirs");

    // It may write roles, and the API server still hands it no right that it lacks.
    empower(&tenant, json!([rule(&["roles", "rolebindings"], &["get", "list", "watch", "create", "patch"])])).await;
    let role = manifest(RBAC, "Role", "more", json!({"rules": [rule(&["secrets"], &["get"])]}));
    is_refused(&tenant, "role", json!({"objects": [role]}), &["attempting to grant RBAC permissions"]).await;
    let binding = role_binding("more").with("/roleRef/kind", "ClusterRole").with("/roleRef/name", "cluster-admin");
    is_refused(&tenant, "binding", json!({"objects": [binding]}), &["attempting to grant RBAC permissions"]).await;

    // Another plugin has the Secrets in its cache, and a missing one is refused like one that is there.
    cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME}})).await;
    apply_printed(&cluster, &[&plugin_path("reloader")]).await;
    cluster.object("ClusterPlugin", "reloader").ready().await;
    let hidden = tenant.create(secret("hidden", json!({"word": "marker-of-the-secret"}))).await;
    for (name, read) in [("there", "hidden"), ("missing", "none")] {
        is_refused(&tenant, name, json!({"gets": [{"kind": "Secret", "name": read}]}), &[ACCOUNT, "cannot", "secrets"])
            .await;
    }
    is_refused(&tenant, "all", json!({"selects": [{"kind": "Secret"}]}), &[ACCOUNT, "cannot", "secrets"]).await;

    // Access that is given counts, and so does access that is taken away, although the cache has the object.
    let binding = empower(&tenant, json!([rule(&["secrets"], &["get", "list", "watch"])])).await;
    let (there, all) = (tenant.object("Echo", "there"), tenant.object("Echo", "all"));
    there.has("/status/gets/0/found", true).await;
    all.has("/status/selects/0/names/0", format!("{}/hidden", tenant.namespace())).await;
    binding.delete().await;
    for parent in [&there, &all] {
        parent.condition_saying("Ready", "False", &[ACCOUNT, "cannot", "secrets"]).await;
    }
    hidden.stays_alive().await;
    resource.ready().await;

    let counter = ready_echo(&tenant, "counter", json!({"report": ["calls"], "objects": notes(&["a"])})).await;
    converge(&counter, json!({"report": ["calls"], "objects": notes(&["a", "b"])})).await;
    assert_eq!(counter.field("/status/calls").await, 1);

    let in_tenant = |request: &&Request| request.namespace == tenant.namespace() && request.resource != "plugins";
    let requests = audit.all();
    let as_host: Vec<_> =
        requests.iter().filter(in_tenant).filter(|it| it.acting_as != account.name).map(Request::to_string).collect();
    assert!(as_host.iter().all(|request| request == "create events"), "{as_host:?}");
    let strays = requests.iter().filter(|it| it.acting_as == account.name && it.namespace != tenant.namespace());
    assert_eq!(
        strays.filter(|it| !it.resource.starts_with("selfsubject")).map(Request::to_string).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[tokio::test]
async fn forged_marks_get_it_no_other_plugins_child() {
    let (cluster, host) = platform().await;
    let _host = host.start().await;
    apply_printed(&cluster, &[&plugin_path("site")]).await;
    let (tenant, _) = tenant_with_echo(&cluster).await;
    ready_site(&tenant, "web").await;
    let theirs = tenant.object("ConfigMap", "web");
    let (before, forger) =
        (theirs.get().await, ready_echo(&tenant, "forger", json!({"objects": notes(&["own"])})).await);
    let own = tenant.object("ConfigMap", "own").get().await;
    let (mark, marks) = ("pintle.dev/mark", |from: &Value| from["metadata"]["labels"].clone());

    let forged_mark = own["metadata"]["annotations"][mark].as_str().unwrap().replace("/own", "/web");
    let forgeries = [
        (json!({"object": note("web", "ours"), "adopt": true}), "belongs to Site/web"),
        (
            in_mode("patch", note("web", "ours").with("/metadata/annotations", json!({mark: forged_mark}))),
            "the host's to set",
        ),
        (in_mode("patch", note("web", "ours").with("/metadata/annotations", json!({mark: null}))), "the host's to set"),
        (in_mode("patch", note("web", "ours").with("/metadata/labels", marks(&own))), "the host's to set"),
        (json!({"object": note("decoy", "1").with("/metadata/labels", marks(&before))}), "the host's to set"),
    ];
    for (forgery, expected) in forgeries {
        forger.set("/spec", json!({"children": [forgery]})).await;
        forger.condition_saying("Ready", "False", &[expected]).await;
    }
    let bare = manifest("v1", "ConfigMap", "web", json!({}))
        .with("/metadata/labels", Value::Null)
        .with("/metadata/annotations", Value::Null);
    converge(&forger, json!({"children": [in_mode("patch", bare)]})).await;
    converge(&forger, json!({"children": [in_mode("remove", note("web", ""))], "pruning": "allow-empty"})).await;
    forger.delete().await;
    forger.gone().await;
    assert_eq!(theirs.get().await, before);
}

#[tokio::test]
async fn it_is_pulled_only_from_a_listed_registry_and_reaches_no_file_socket_or_variable() {
    let ((cluster, host), registry) = (platform().await, Registry::open().await);
    let host = host.flag("--tenant-registry", &format!("http://{}/team", registry.address));
    let _host = host.env("MARKER", "of-the-host").start().await;
    let tenant = cluster.another_namespace().await;
    empower(&tenant, basic_rights()).await;
    let from = |reference: String| json!({"source": {"oci": reference, "plainHttp": true}});
    let resource = declare(&tenant, "echo", from(format!("{}/other/echo:1", registry.address))).await;
    stalls(&resource, "RegistryNotAllowed", &["--tenant-registry"]).await;
    declare(&tenant, "echo", from(registry.push(&plugin("python/echo"), "team/echo:1").await)).await.ready().await;

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let escape = json!({"file": repository().join("LICENSE"), "port": port, "variable": "MARKER"});
    is_refused(
        &tenant,
        "escape",
        json!({"data": {"escape": escape}, "misbehave": {}}),
        &["file denied, port denied, variable denied"],
    )
    .await;
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
