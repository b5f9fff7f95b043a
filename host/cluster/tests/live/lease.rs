//! Taking, keeping and losing a Lease.

use std::time::Duration;

use pintle_cluster::LeaseSpec;
use pintle_plan::request::Operation;
use serde_json::json;
use tokio::time::timeout;

use crate::{Scene, eventually};

/// So long that nothing here can be explained by a Lease that ran out.
const LONG: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(90);

fn spec(identity: &str, duration: Duration) -> LeaseSpec {
    let annotations = [("address".to_owned(), identity.to_owned())].into();
    let labels = Default::default();
    LeaseSpec {
        namespace: "leases".into(),
        name: "lead".into(),
        identity: identity.into(),
        duration,
        labels,
        annotations,
    }
}

pub async fn a_lease_has_one_holder_and_is_handed_over(scene: &Scene) {
    let leases = scene.place("coordination.k8s.io/v1", "Lease", "leases").await;
    scene.cluster.lease(spec("first", LONG)).acquire().await.unwrap();
    let restarted = scene.cluster.lease(spec("first", LONG));
    timeout(PATIENCE, restarted.acquire()).await.unwrap().unwrap();
    let second = scene.cluster.lease(spec("second", Duration::from_secs(12)));
    assert!(timeout(Duration::from_secs(1), second.acquire()).await.is_err());

    restarted.release().await;
    let touch = leases.request("lead", Operation::Merge { patch: json!({}), status: false });
    assert!(scene.cluster.write(&touch, &restarted.permit()).await.unwrap_err().is_lease_lost());
    timeout(PATIENCE, second.acquire()).await.unwrap().unwrap();
    let taken = scene.cluster.write(&touch, &second.permit()).await.unwrap().unwrap();
    assert_eq!(taken.annotation("address"), Some("second"));
    eventually("a renewal", async || leases.fetch("lead").await.unwrap() != taken).await;

    let usurper = json!({"spec": {"holderIdentity": "third", "leaseDurationSeconds": 1}});
    leases.write("lead", Operation::Merge { patch: usurper, status: false }).await.unwrap();
    timeout(PATIENCE, second.lost()).await.unwrap();
    assert!(!second.permit().is_valid());
    timeout(PATIENCE, second.acquire()).await.unwrap().unwrap();
    assert!(second.permit().is_valid());
}

pub async fn a_lease_that_may_not_be_read_is_an_error(scene: &Scene) {
    let refusal = scene.connect_as("stranger", None).await.lease(spec("stranger", LONG)).acquire().await.unwrap_err();
    assert!(refusal.code == 403 && refusal.message.contains("; grant `get`"), "{refusal}");
}
