//! Policies: at the real API server's admission, in front of other plugins, and on files.

mod admission;
mod certificates;
mod guardrails;

use pintle_tests::*;

use crate::contract::manifests::*;
use crate::shipping::{HOME, declare, publish, spec};

/// A dry run, which goes through admission. Returns the object as it would be stored, and the warnings.
pub async fn try_create(user: &User, cluster: &Cluster, object: &Value) -> Result<(Value, String), String> {
    let create =
        user.kubectl(&["create", "--dry-run=server", "--validate=false", "-f-", "-o=json", "-n", cluster.namespace()]);
    let Output { code, stdout, stderr } = create.input(object).output().await;
    if code == Some(0) { Ok((stdout.parse().unwrap(), stderr)) } else { Err(stderr) }
}

/// The API server takes a moment to learn of a webhook.
pub async fn comes_to_refuse(user: &User, cluster: &Cluster, object: &Value) -> String {
    eventually("a webhook to refuse", async || match try_create(user, cluster, object).await {
        Err(refusal) if refusal.contains("denied the request") => Ok(refusal),
        other => Err(format!("{other:?}")),
    })
    .await
}

async fn comes_to_allow(user: &User, cluster: &Cluster, object: &Value) -> (Value, String) {
    eventually("the request to be allowed", async || try_create(user, cluster, object).await).await
}

async fn in_force(cluster: &Cluster, name: &str, fields: Value) -> Object {
    let mut spec = spec(publish(cluster, name, &plugin(name)).await);
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let resource = declare(cluster, name, spec).await;
    resource.ready().await;
    resource
}

/// Asks over and over, and expects every answer to be the policy's own.
async fn keeps_answering(cluster: &Cluster) {
    let path = format!("/api/v1/namespaces/{}/configmaps?dryRun=All", cluster.namespace());
    loop {
        assert_contains(
            cluster.request("POST", &path, &note("vetoed", "1")).await.unwrap_err().message,
            &["is vetoed"],
        );
        assert_eq!(
            cluster.request("POST", &path, &note("stamped", "1")).await.unwrap()["metadata"]["labels"]["stamp"],
            "veto"
        );
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
