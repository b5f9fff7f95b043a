//! What `pintle install` prints is enough, and no more than that.

use pintle_tests::*;

use super::*;
use crate::examples::{apply, entries, examples};

pub async fn apply_printed(cluster: &Cluster, arguments: &[&str]) {
    let printed = pintle(&[&["install"], arguments].concat()).succeeds().await;
    kubectl(&["apply", "--server-side", "-f", "-"])
        .env("KUBECONFIG", cluster.kubeconfig())
        .input(printed)
        .succeeds()
        .await;
}

async fn may(cluster: &Cluster, account: &str, verb: &str, resource: &str) -> bool {
    let user = format!("--as=system:serviceaccount:{HOME}:{account}");
    cluster.kubectl(&["auth", "can-i", verb, resource, &user]).output().await.code == Some(0)
}

pub async fn wait_until_it_may(cluster: &Cluster, verb: &str, resource: &str, expected: bool) {
    let what = format!("whether the host may {verb} {resource} to be {expected}");
    eventually(what, async || ensure(may(cluster, "pintle", verb, resource).await == expected, "the opposite")).await;
}

#[tokio::test]
async fn each_first_party_plugin_runs_under_the_printed_rbac_alone() {
    let cluster = Cluster::dedicated().await;
    apply_printed(&cluster, &["--host"]).await;
    wait_until_it_may(&cluster, "watch", "clusterplugins", true).await;
    let host =
        cluster.bare_host().user(&cluster.in_namespace(HOME).service_account("pintle")).admitting().start().await;

    for folder in entries(&repository().join("plugins")) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let (resource, account) =
            (cluster.object("ClusterPlugin", name), format!("serviceaccounts/pintle-plugin-{name}"));
        let bound: &[&str] = if name == "tenant" { &["--bind=edit", "--bind=pintle-author"] } else { &[] };
        apply_printed(&cluster, &[&[plugin_path(name).as_str()], bound].concat()).await;
        match name {
            "guardrails" => wait_until_it_may(&cluster, "watch", "cronjobs", true).await,
            "veto" => wait_until_it_may(&cluster, "watch", "limitranges", true).await,
            _ => wait_until_it_may(&cluster, "impersonate", &account, true).await,
        }
        resource.ready().await;
        let (audit, mut parents) = (host.audit(), Vec::new());
        for example in examples(&folder) {
            parents.extend(apply(&cluster, &example).await);
        }
        for (parent, is_owned) in &parents {
            if *is_owned {
                parent.ready().await;
            }
            host.passes(parent, 1).await;
            parent.delete().await;
        }
        for (parent, _) in &parents {
            parent.gone().await;
        }
        resource.delete().await;
        resource.gone().await;
        // Discovery tries a watch that it can do without.
        let is_refused = |request: &&Request| request.code == Some(403) && request.resource != "apiservices";
        assert_eq!(
            audit.all().iter().filter(is_refused).map(Request::to_string).collect::<Vec<_>>(),
            [""; 0],
            "for {name}"
        );
        // The next plugin must not live off this one's rights.
        cluster.object("ClusterRole", &format!("pintle-host-{name}")).delete().await;
        wait_until_it_may(&cluster, "impersonate", &account, false).await;
    }
    assert!(may(&cluster, "pintle-plugin-site", "patch", "deployments").await);
    for (account, verb, resource) in [
        ("pintle", "patch", "deployments"),
        ("pintle", "get", "secrets"),
        ("pintle-plugin-site", "create", "secrets"),
        ("pintle-plugin-site", "get", "configmaps"),
    ] {
        assert!(!may(&cluster, account, verb, resource).await, "{account} may {verb} {resource}");
    }
}

#[tokio::test]
async fn the_health_checks_for_argo_cd_read_the_conditions() {
    let printed: Value =
        pintle(&["install", &plugin_path("site"), "--argocd", "-o", "json"]).succeeds().await.parse().unwrap();
    let checks = printed["data"].as_object().unwrap();
    let kinds: Vec<_> = checks.keys().map(|key| key.trim_start_matches("resource.customizations.health.")).collect();
    assert_eq!(kinds, ["apps.pintle.dev_Site", "pintle.dev_ClusterPlugin", "pintle.dev_Plugin"]);
    let check = checks.values().next().unwrap().as_str().unwrap();
    let status = |ready: &str, reason: &str, stalled: &str, generation: u8| {
        let ready = format!("{{type='Ready', status='{ready}', reason='{reason}', observedGeneration={generation}}}");
        format!("{{conditions={{{ready}, {{type='Stalled', status='{stalled}'}}}}}}")
    };
    for (status, expected) in [
        ("nil".to_owned(), "Progressing"),
        (status("True", "Ready", "False", 2), "Healthy"),
        (status("True", "Ready", "False", 1), "Progressing"),
        (status("False", "Canary", "False", 2), "Progressing"),
        (status("False", "RolledBack", "True", 2), "Degraded"),
        (status("False", "Suspended", "False", 2), "Suspended"),
    ] {
        let program =
            format!("obj = {{metadata={{generation=2}}, status={status}}}\nprint((function()\n{check}\nend)().status)");
        assert_eq!(tool("lua", &["-"]).input(program).succeeds().await.trim(), expected, "for {status}");
    }
}

#[tokio::test]
async fn the_hosts_own_objects_can_be_applied_where_a_host_has_installed_its_crds() {
    let (cluster, _host) = serving().await;
    let crd = cluster.object("CustomResourceDefinition", "clusterplugins.pintle.dev");
    let before = crd.field("/spec").await;
    apply_printed(&cluster, &["--host"]).await;
    assert_eq!(crd.field("/spec").await, before);
}
