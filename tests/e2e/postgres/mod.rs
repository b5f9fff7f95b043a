//! The `postgres` plugin: its children, a growing volume, and the last backup.

mod commands;
mod installation;
mod node;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::join_all;
use pintle_tests::*;

use crate::fixtures::stays_frozen;

/// What the last backup needs, and what clients use until then.
const RUNNING: [(&str, &str); 6] = [
    ("StatefulSet", "shop-db"),
    ("Pod", "shop-db-0"),
    ("Service", "shop-db"),
    ("ConfigMap", "shop-db-scripts"),
    ("Secret", "shop-db-connection"),
    ("CronJob", "shop-db-backup"),
];

async fn apply_example(cluster: &Cluster) -> Object {
    let example = std::fs::read_to_string(repository().join("plugins/postgres/examples/shop.yaml")).unwrap();
    cluster.apply(serde_saphyr::from_str(&example).unwrap()).await
}

async fn secret_text(cluster: &Cluster, secret: &str, key: &str) -> String {
    let encoded = cluster.object("Secret", secret).field(&format!("/data/{key}")).await;
    let encoded = encoded.as_str().unwrap_or_else(|| panic!("Secret/{secret} has no {key}"));
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

async fn last_backup(cluster: &Cluster) -> Object {
    eventually("the Job of the last backup", async || {
        let jobs = cluster.names("Job").await;
        let last = jobs.iter().find(|name| name.starts_with("shop-db-last-backup-"));
        last.map(|name| cluster.object("Job", name)).ok_or_else(|| format!("{jobs:?}"))
    })
    .await
}

#[tokio::test]
async fn the_example_gets_credentials_a_server_and_its_jobs_in_order_and_is_then_quiet() {
    let cluster = Cluster::shared().await;
    let mut host = cluster.host("postgres").resync().start().await;
    let db = apply_example(&cluster).await;
    db.ready().await;

    let password = secret_text(&cluster, "shop-db-connection", "password").await;
    assert_eq!(password.len(), 32);
    let url = format!("postgresql://shop_1:{password}@shop-db.{}.svc:5432/shop?sslmode=require", cluster.namespace());
    assert_eq!(secret_text(&cluster, "shop-db-connection", "url").await, url);
    let certificate = secret_text(&cluster, "shop-db-tls", "tls.crt").await;
    assert_contains(&certificate, &["BEGIN CERTIFICATE"]);
    assert_eq!(secret_text(&cluster, "shop-db-connection", "ca.crt").await, certificate);
    assert_eq!(cluster.object("CronJob", "shop-db-backup").field("/spec/schedule").await, "30 2 * * *");
    let mut writes = host.whole_audit().writes();
    writes.retain(|write| write.contains(" jobs/") || write.contains(" statefulsets/"));
    let jobs = ["login-1", "migrate-1", "migrate-2"].map(|job| format!("patch jobs/shop-db-{job}"));
    assert_eq!(writes, [&["patch statefulsets/shop-db".to_owned()][..], &jobs].concat());

    host.stays_quiet(&db).await;
    let audit = host.audit();
    cluster.object("Job", "shop-db-migrate-1").delete().await;
    host.restart().await;
    host.resyncs(&db, 2).await;
    audit.assert_no_writes();
    let said = format!("{} {:?} {}", db.get().await, db.events().await, host.whole_log());
    assert!(!said.contains(&password), "{said}");
}

#[tokio::test]
async fn the_volume_grows_under_the_running_pod_and_a_smaller_one_changes_nothing() {
    let cluster = Cluster::shared().await;
    let host = cluster.host("postgres").resync().start().await;
    let db = apply_example(&cluster).await;
    let (pod, claim) = (cluster.object("Pod", "shop-db-0"), cluster.object("PersistentVolumeClaim", "data-shop-db-0"));
    db.ready().await;
    claim.has("/status/capacity/storage", "20Gi").await;
    let uids = (pod.uid().await, claim.uid().await);

    db.set("/spec/storage/size", "30Gi").await;
    claim.has("/status/capacity/storage", "30Gi").await;
    let server = cluster.object("StatefulSet", "shop-db");
    server.has("/spec/volumeClaimTemplates/0/spec/resources/requests/storage", "30Gi").await;
    db.ready().await;
    pod.has("/metadata/ownerReferences/0/uid", server.uid().await).await;
    host.stays_quiet(&db).await;

    let audit = host.audit();
    db.patch(json!({"spec": {"image": "postgres:18.1", "storage": {"size": "25Gi"}}})).await;
    db.condition_saying("Stalled", "True", &["spec.storage.size", "30Gi or more"]).await;
    stays_frozen(&host, &audit, &db).await;
    assert_eq!((pod.uid().await, claim.uid().await), uids);

    let upgrade =
        cluster.kubectl(&["patch", "postgres", "shop-db", "--type=merge", "-p", r#"{"spec":{"version":19}}"#]);
    assert_contains(upgrade.fails().await, &["spec.version"]);
}

#[tokio::test]
async fn nothing_is_removed_until_the_last_backup_has_succeeded_whatever_the_cascade() {
    tokio::join!(delete_after_a_failed_backup(Cascade::Background), delete_after_a_failed_backup(Cascade::Foreground));
}

async fn delete_after_a_failed_backup(cascade: Cascade) {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("postgres").start().await;
    let db = apply_example(&cluster).await;
    db.ready().await;
    let running = RUNNING.map(|(kind, name)| cluster.object(kind, name));

    cluster.object("Pod", "shop-db-0").label(BEHAVIOUR_LABEL, "run").await;
    cluster.fail_pods().await;
    let uids = join_all(running.iter().map(Object::uid)).await;
    db.delete_with(cascade).await;
    let backup = last_backup(&cluster).await;
    db.wait("say that the backup failed", |db| condition(db, "BackupFailing")["reason"] == "LastBackupFailed").await;
    join_all(running.iter().map(Object::stays_alive)).await;
    assert_eq!(join_all(running.iter().map(Object::uid)).await, uids, "{cascade:?}");

    cluster.recover_pods().await;
    backup.delete().await;
    db.gone().await;
    join_all(running.iter().map(Object::gone)).await;
    assert_eq!(cluster.names("Job").await, [""; 0]);
    assert_eq!(cluster.names("Secret").await, ["shop-db-admin", "shop-db-login", "shop-db-tls"]);
    assert_eq!(cluster.names("PersistentVolumeClaim").await, ["data-shop-db-0", "shop-db-backups"]);
}
