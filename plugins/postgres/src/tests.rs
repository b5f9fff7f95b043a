//! The plugin against the host's pass, in memory. The end-to-end tests run its scripts.

use std::time::Duration;

use pintle_sdk::k8s_openapi::api::batch::v1::Job;
use pintle_sdk::prelude::*;
use pintle_sdk::testing::Cluster;

use crate::objects::{job, secret};
use crate::plugin;

const SHOP: &str = include_str!("../examples/shop.yaml");
const HOUR: Duration = Duration::from_secs(60 * 60);

fn started(yaml: &str) -> (Cluster, ObjectRef) {
    let mut cluster = Cluster::new(plugin());
    cluster.set_auto_ready(true);
    let db = cluster.apply_yaml(yaml).remove(0);
    cluster.settle();
    (cluster, db)
}

/// The example, ready. From then on, children become ready only when the test says so.
fn shop() -> (Cluster, ObjectRef) {
    let (mut cluster, db) = started(SHOP);
    assert_ready(&cluster, &db);
    cluster.set_auto_ready(false);
    cluster.take_writes();
    (cluster, db)
}

#[track_caller]
fn assert_ready(cluster: &Cluster, db: &ObjectRef) {
    let ready = cluster.condition(db, "Ready");
    assert_eq!(ready.status, Some(true), "{ready:?}");
}

fn edit(cluster: &mut Cluster, db: &ObjectRef, spec: Value) {
    cluster.edit(db, json!({"spec": spec}));
    cluster.settle();
}

fn finish(cluster: &mut Cluster, name: &str) {
    cluster.make_ready(job(name));
    cluster.settle();
}

fn jobs(cluster: &Cluster, part: &str) -> Vec<String> {
    cluster.list::<Job>().iter().map(|job| job.name().to_owned()).filter(|name| name.contains(part)).collect()
}

fn published(cluster: &Cluster, key: &str) -> String {
    cluster.object(secret("shop-db-connection")).secret_text(key).unwrap().unwrap()
}

fn server() -> ObjectRef {
    ObjectRef::new("apps/v1", "StatefulSet", "shop-db")
}

fn server_pod(cluster: &Cluster) -> Value {
    cluster.object(server())["spec"]["template"].clone()
}

fn child_writes(cluster: &Cluster) -> Vec<String> {
    cluster.take_writes().into_iter().filter(|write| !write.contains("Postgres/") && !write.contains("Event")).collect()
}

fn with_migration(cluster: &Cluster, db: &ObjectRef, version: i64, sql: &str) -> Value {
    let mut migrations = cluster.object(db)["spec"]["migrations"].as_array().unwrap().clone();
    migrations.retain(|migration| migration["version"] != version);
    migrations.push(json!({"version": version, "sql": sql}));
    json!({"migrations": migrations})
}

#[test]
fn each_example_becomes_ready_and_then_costs_no_write() {
    for example in [SHOP, include_str!("../examples/minimal.yaml")] {
        let (mut cluster, db) = started(example);
        assert_ready(&cluster, &db);
        cluster.take_writes();
        cluster.advance(HOUR * 48);
        cluster.restart();
        cluster.settle();
        assert_eq!(cluster.take_writes(), [""; 0]);
    }
}

#[test]
fn the_longest_name_fits_every_child() {
    let name = "n".repeat(40);
    let (mut cluster, db) = started(&SHOP.replace("shop-db", &name).replace("version: 2", "version: 99999999999999"));
    edit(&mut cluster, &db, json!({"password": {"revision": i32::MAX, "gracePeriod": "0"}}));
    cluster.set_auto_ready(false);
    cluster.delete(&db);
    cluster.settle();
    assert_eq!(jobs(&cluster, "").len(), 5);
    for child in cluster.children(&db) {
        let (kind, name) = child.split_once('/').unwrap();
        assert!(name.len() <= if ["CronJob", "StatefulSet"].contains(&kind) { 52 } else { 63 }, "{child}");
    }
}

#[test]
fn a_name_that_would_not_fit_a_child_is_refused_and_can_be_deleted() {
    for name in ["n".repeat(41).as_str(), "shop.db", "1st"] {
        let (mut cluster, db) = started(&SHOP.replace("shop-db", name));
        assert!(cluster.condition(&db, "Ready").message.starts_with("metadata.name: "), "{name}");
        assert_eq!(cluster.children(&db), [""; 0]);
        cluster.delete(&db);
        cluster.settle();
        assert!(cluster.get(&db).is_none());
    }
}

#[test]
fn a_bad_spec_names_its_field_and_changes_no_child() {
    let migrations = |list: &[(i64, &str)]| json!({"migrations": list.iter().map(|(version, sql)| json!({"version": version, "sql": sql})).collect::<Value>()});
    for (field, mut spec) in [
        ("spec.storage.size", json!({"storage": {"size": "20479Mi"}})),
        ("spec.storage.size", json!({"storage": {"size": "large"}})),
        ("spec.storage.className", json!({"storage": {"className": "fast"}})),
        ("spec.backup.storage.size", json!({"backup": {"storage": {"size": "1Gi"}}})),
        ("spec.backup.time", json!({"backup": {"time": "24:00"}})),
        ("spec.version", json!({"version": 17})),
        ("spec.database", json!({"database": "other"})),
        ("spec.database", json!({"database": "pg_shop"})),
        ("spec.password.gracePeriod", json!({"password": {"gracePeriod": "soon"}})),
        ("spec.migrations[0].sql", migrations(&[(1, "SELECT 'edited'")])),
        ("spec.migrations[0].sql", migrations(&[(3, "é".repeat(50_001).as_str())])),
        ("spec.migrations[1].version", migrations(&[(4, "SELECT"), (3, "SELECT")])),
    ] {
        let (mut cluster, db) = shop();
        spec["image"] = "postgres:18.1".into();
        edit(&mut cluster, &db, spec);
        let ready = cluster.condition(&db, "Ready");
        assert!(
            ready.reason == "InvalidSpec" && ready.message.starts_with(&format!("{field}: ")),
            "{field}: {ready:?}"
        );
        assert_eq!(child_writes(&cluster), [""; 0], "{field}");
    }
}

#[test]
fn a_migration_cannot_be_slipped_in_before_one_that_is_applied() {
    let (mut cluster, db) = started(&SHOP.replace("version: 2", "version: 5"));
    edit(&mut cluster, &db, json!({"migrations": [{"version": 3, "sql": "SELECT"}]}));
    let message = cluster.condition(&db, "Ready").message;
    assert_eq!(message, "spec.migrations[0].version: must be above 5, which is applied already");
}

#[test]
fn a_failed_migration_holds_back_the_next_until_it_is_corrected() {
    let (mut cluster, db) = shop();
    for (version, sql) in [(3, "SELEKT"), (4, "SELECT 4")] {
        let spec = with_migration(&cluster, &db, version, sql);
        edit(&mut cluster, &db, spec);
    }
    cluster.make_failed(job("shop-db-migrate-3"), "exit code 3");
    cluster.settle();
    assert!(cluster.condition(&db, "Stalled").message.contains("Job/shop-db-migrate-3"));
    assert!(cluster.get(job("shop-db-migrate-4")).is_none());

    let mut migrations = cluster.object(&db)["spec"]["migrations"].clone();
    migrations[2]["sql"] = "SELECT 3".into();
    edit(&mut cluster, &db, json!({"migrations": migrations}));
    finish(&mut cluster, "shop-db-migrate-3");
    finish(&mut cluster, "shop-db-migrate-4");
    assert_eq!(cluster.object(&db)["status"]["schemaVersion"], 4);
    assert_ready(&cluster, &db);
}

#[test]
fn a_finished_migration_gets_no_second_job_when_its_job_goes_or_the_image_changes() {
    let (mut cluster, db) = shop();
    cluster.set_auto_ready(true);
    cluster.delete(job("shop-db-migrate-1"));
    edit(&mut cluster, &db, json!({"image": "postgres:18.1"}));
    assert_ready(&cluster, &db);
    let writes = child_writes(&cluster);
    assert!(!writes.is_empty() && !writes.iter().any(|write| write.contains("migrate")), "{writes:?}");
}

#[test]
fn a_new_password_is_published_once_it_works_and_the_old_one_lasts_for_the_grace_period_from_then() {
    let (mut cluster, db) = shop();
    let (old, pod) = (published(&cluster, "url"), server_pod(&cluster));
    edit(&mut cluster, &db, json!({"password": {"revision": 2}}));
    cluster.make_failed(job("shop-db-login-2"), "exit code 3");
    cluster.settle();
    cluster.advance(HOUR * 5);
    assert_eq!((published(&cluster, "url"), jobs(&cluster, "retire")), (old.clone(), vec![]));

    cluster.delete(job("shop-db-login-2"));
    cluster.settle();
    finish(&mut cluster, "shop-db-login-2");
    assert_eq!(published(&cluster, "username"), "shop_2");
    assert!(!old.contains(&published(&cluster, "password")));
    cluster.advance(HOUR - Duration::from_secs(1));
    assert_eq!(jobs(&cluster, "retire"), [""; 0]);
    cluster.advance(Duration::from_secs(1));
    assert_eq!(jobs(&cluster, "retire"), ["shop-db-retire-2"]);
    assert_eq!(server_pod(&cluster), pod);
}

#[test]
fn no_login_is_closed_while_the_new_one_cannot_be_published() {
    let (mut cluster, db) = shop();
    cluster.refuse(secret("shop-db-connection"), "not today");
    edit(&mut cluster, &db, json!({"password": {"revision": 2, "gracePeriod": "0"}}));
    finish(&mut cluster, "shop-db-login-2");
    cluster.advance(Duration::from_secs(60));
    assert_eq!((published(&cluster, "username").as_str(), jobs(&cluster, "retire")), ("shop_1", vec![]));

    cluster.accept(secret("shop-db-connection"));
    cluster.settle();
    assert_eq!(jobs(&cluster, "retire"), ["shop-db-retire-2"]);
}

#[test]
fn a_password_of_ones_own_is_set_before_it_is_published_and_is_escaped_in_the_url() {
    let (mut cluster, _) = shop();
    let old = published(&cluster, "url");
    cluster.edit(secret("shop-db-login"), json!({"data": {"password-1": "YUBiL2M="}}));
    cluster.settle();
    assert_eq!(published(&cluster, "url"), old);
    finish(&mut cluster, "shop-db-login-1");
    assert_eq!(
        published(&cluster, "url"),
        "postgresql://shop_1:a%40b%2Fc@shop-db.default.svc:5432/shop?sslmode=require"
    );
}

#[test]
fn a_postgres_made_again_from_an_old_manifest_keeps_its_latest_password_and_its_certificate() {
    let (mut cluster, db) = started(SHOP);
    edit(&mut cluster, &db, json!({"password": {"revision": 3}}));
    let before = ["url", "ca.crt"].map(|key| published(&cluster, key));
    cluster.delete(&db);
    cluster.settle();
    assert!(cluster.get(&db).is_none() && cluster.get(secret("shop-db-connection")).is_none());

    cluster.apply_yaml(SHOP);
    cluster.settle();
    assert_eq!(["url", "ca.crt"].map(|key| published(&cluster, key)), before);
    assert_eq!(published(&cluster, "username"), "shop_3");
}

#[test]
fn the_certificate_is_renewed_thirty_days_before_it_expires_and_the_server_restarts() {
    let (mut cluster, db) = started(SHOP);
    let (old, pod) = (published(&cluster, "ca.crt"), server_pod(&cluster));
    assert_eq!(cluster.object(&db)["status"]["certificateExpiresAt"], "2039-12-30T00:00:00Z");
    cluster.advance(HOUR * 24 * 3620 - HOUR);
    cluster.settle();
    assert_eq!(published(&cluster, "ca.crt"), old);

    cluster.advance(HOUR);
    assert_ne!(published(&cluster, "ca.crt"), old);
    assert_ne!(server_pod(&cluster), pod);
    assert_eq!(cluster.object(&db)["status"]["certificateExpiresAt"], "2049-11-27T00:00:00Z");
    assert_ready(&cluster, &db);
}

#[test]
fn a_certificate_of_ones_own_stays_though_it_is_a_chain() {
    let (mut cluster, _) = started(SHOP);
    let chain = published(&cluster, "ca.crt").repeat(2);
    cluster.edit(secret("shop-db-tls"), json!({"stringData": {"tls.crt": chain}}));
    cluster.settle();
    assert_eq!(published(&cluster, "ca.crt"), chain);
}

#[test]
fn a_certificate_that_the_api_server_refuses_is_reported_with_the_cause() {
    let mut cluster = Cluster::new(plugin());
    cluster.refuse(secret("shop-db-tls"), "over quota");
    let db = cluster.apply_yaml(SHOP).remove(0);
    cluster.settle();
    let ready = cluster.condition(&db, "Ready");
    assert!(ready.message.contains("over quota"), "{ready:?}");

    cluster.accept(secret("shop-db-tls"));
    cluster.advance(Duration::from_secs(600));
    cluster.settle();
    assert!(cluster.get(server()).is_some());
}

#[test]
fn a_deleted_superuser_password_is_made_anew_and_the_server_restarts_to_take_it() {
    let (mut cluster, _) = shop();
    let pod = server_pod(&cluster);
    cluster.delete(secret("shop-db-admin"));
    cluster.settle();
    assert!(cluster.get(secret("shop-db-admin")).is_some());
    assert_ne!(server_pod(&cluster), pod);
}

#[test]
fn a_claim_that_cannot_grow_leaves_the_stateful_set_alone() {
    let (mut cluster, db) = shop();
    let uid = cluster.object(server()).uid().to_owned();
    cluster.refuse(ObjectRef::new("v1", "PersistentVolumeClaim", "data-shop-db-0"), "the class does not resize");
    edit(&mut cluster, &db, json!({"storage": {"size": "30Gi"}}));
    assert!(cluster.condition(&db, "Ready").message.contains("the class does not resize"));
    edit(&mut cluster, &db, json!({"storage": {"size": "20Gi"}}));
    assert_ready(&cluster, &db);
    assert_eq!(cluster.object(server()).uid(), uid);
}

#[test]
fn a_failed_nightly_backup_is_reported_until_one_succeeds() {
    let (mut cluster, db) = shop();
    let mut report = |status: Value| {
        cluster.edit_status(ObjectRef::new("batch/v1", "CronJob", "shop-db-backup"), status);
        cluster.settle();
        cluster.object(&db)
    };
    let running = json!({"lastScheduleTime": "2030-01-01T02:30:00Z", "active": [{"name": "tonight"}]});
    assert!(!report(running).is_true("BackupFailing"));
    assert!(report(json!({"active": []})).is_true("BackupFailing"));
    let mended = report(json!({"lastSuccessfulTime": "2030-01-01T09:00:00Z"}));
    assert!(!mended.is_true("BackupFailing"));
    assert_eq!(mended["status"]["lastBackupAt"], "2030-01-01T09:00:00Z");
    assert_eq!(cluster.events().iter().filter(|event| event.reason == "BackupFailed").count(), 1);
}

#[test]
fn a_bad_spec_does_not_keep_the_last_backup_from_running() {
    let (mut cluster, db) = shop();
    edit(&mut cluster, &db, json!({"storage": {"size": "1Gi"}}));
    cluster.delete(&db);
    cluster.settle();
    let last = jobs(&cluster, "last-backup").remove(0);
    assert_eq!(child_writes(&cluster), [format!("apply Job/{last} in default")]);
    finish(&mut cluster, &last);
    assert!(cluster.get(&db).is_none());
}

#[test]
fn a_deletion_that_waits_for_the_last_backup_can_be_told_to_go_without() {
    let (mut cluster, db) = shop();
    cluster.delete(&db);
    cluster.settle();
    assert!(cluster.get(server()).is_some());
    edit(&mut cluster, &db, json!({"backup": {"onDelete": false}}));
    assert!(cluster.get(&db).is_none() && cluster.get(server()).is_none());
}

#[test]
fn a_postgres_whose_server_never_started_is_deleted_without_a_backup() {
    let mut cluster = Cluster::new(plugin());
    let db = cluster.apply_yaml(SHOP).remove(0);
    cluster.settle();
    assert!(cluster.get(server()).is_some());
    cluster.delete(&db);
    cluster.settle();
    assert!(cluster.get(&db).is_none() && cluster.get(server()).is_none());
}
