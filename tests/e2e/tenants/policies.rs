//! A tenant's policy has no power over anyone above the tenant.

use super::*;
use crate::contract::steps::echo;
use crate::fixtures::ready_site;
use crate::policies::{comes_to_refuse, try_create};

#[tokio::test]
async fn it_only_validates_its_own_peoples_requests_for_what_its_account_has_anyway() {
    let (cluster, host) = platform().await;
    let host = host.admitting().flag("--tenant-exempt-group", "platform").flag("--resync", "2s").start().await;
    apply_printed(&cluster, &[&plugin_path("site")]).await;
    let (tenant, _) = tenant_with_echo(&cluster).await;
    let (developer, staff, everything) = (cluster.user(), cluster.member_of("platform"), json!([rule(&["*"], &["*"])]));
    for user in [&developer, &staff] {
        cluster.grant_everywhere(user, everything.clone()).await;
    }
    let fences = ["resourcequotas", "limitranges", "networkpolicies", "rolebindings", "plugins", "services/status"];
    empower(&tenant, json!([rule(&fences, &["*"])])).await;
    let right_to_services = empower(&tenant, json!([rule(&["services"], &["*"])])).await;
    let resource = offer(&tenant, "veto").await;
    resource.has("/status/policy/kinds", json!(["ConfigMap", "Service"])).await;
    resource.condition_because("Ready", "False", "PolicyWithheld").await;
    let withheld =
        ["Secret: an administrator must let pintle-tenant list", "ResourceQuota: no tenant", "subresources: no tenant"];
    assert_contains(resource.field("/status/policy/withheld").await, &withheld);

    let vetoed = note("vetoed", "1");
    assert_contains(
        comes_to_refuse(&developer, &tenant, &vetoed).await,
        &[&format!("policy {}/veto: vetoed is vetoed", tenant.namespace())],
    );
    let system = [cluster.in_namespace("kube-system").service_account("janitor"), cluster.administrator(), staff];
    cluster.grant_everywhere(&system[0], everything.clone()).await;
    for user in &system {
        try_create(user, &tenant, &vetoed).await.unwrap();
    }
    try_create(&developer, &cluster, &vetoed).await.unwrap();
    let above_it = [
        secret("vetoed", json!({"word": "marker"})),
        manifest("v1", "ResourceQuota", "vetoed", json!({})),
        manifest("v1", "LimitRange", "vetoed", json!({"spec": {"limits": []}})),
        manifest("networking.k8s.io/v1", "NetworkPolicy", "vetoed", json!({"spec": {"podSelector": {}}})),
        role_binding("vetoed"),
        manifest("pintle.dev/v1alpha1", "Plugin", "vetoed", json!({"spec": {"source": {"oci": "a.example/b:1"}}})),
    ];
    for object in &above_it {
        try_create(&developer, &tenant, object).await.unwrap();
    }
    assert_contains(
        try_create(&developer, &tenant, &note("stamped", "1")).await.unwrap_err(),
        &["without `mutate` access"],
    );

    // It gates the tenant's other plugins, and no ClusterPlugin.
    echo(&tenant, "app", json!({"objects": notes(&["vetoed-child"])}))
        .await
        .condition_saying("Ready", "False", &["is vetoed"])
        .await;
    ready_site(&tenant, "vetoed-site").await;
    developer.kubectl(&["label", "configmap/vetoed-site", "a=b", "-n", tenant.namespace()]).succeeds().await;
    let log = cluster.pintle(&["logs", "veto", "-n", tenant.namespace()]).succeeds().await;
    assert!(log.contains("ConfigMap/vetoed-child") && !log.contains("vetoed-site") && !log.contains("Secret"), "{log}");

    let configuration =
        cluster.object("ValidatingWebhookConfiguration", &format!("pintle.tenant.{}.veto", tenant.namespace()));
    assert_eq!(configuration.field("/webhooks/0/failurePolicy").await, "Ignore");
    assert_eq!(
        cluster.in_namespace("").select("MutatingWebhookConfiguration", "pintle.dev/tenant").await,
        [Value::Null; 0]
    );
    comes_to_refuse(&developer, &tenant, &service("vetoed")).await;
    right_to_services.delete().await;
    resource.has("/status/policy/kinds", json!(["ConfigMap"])).await;
    try_create(&developer, &tenant, &service("vetoed")).await.unwrap();

    resource.purge().await;
    configuration.gone().await;
    assert!(!host.log().contains(r#""level":"ERROR""#));
}
