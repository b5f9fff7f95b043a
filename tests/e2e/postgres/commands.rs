//! One database's life, with the commands of its Pods run against a real PostgreSQL.

use std::path::Path;

use pintle_tests::*;

use super::node::Node;
use super::{apply_example, secret_text};

const ORDERS: &str = "SELECT string_agg(item, ',' ORDER BY id) FROM orders";

struct Shop<'a> {
    cluster: &'a Cluster,
    node: &'a Node,
    db: Object,
}

#[tokio::test]
async fn a_real_server_is_migrated_rotated_backed_up_and_found_again() {
    let cluster = Cluster::shared().await;
    let _host = cluster.host("postgres").start().await;
    let node = Node::new(&cluster).await;
    let shop = Shop { cluster: &cluster, node: &node, db: apply_example(&cluster).await };
    node.serve(async {
        shop.takes_orders_over_tls_only().await;
        shop.applies_a_migration_whole_or_not_at_all().await;
        shop.rotates_its_password().await;
        shop.is_backed_up_and_restored().await;
        shop.is_found_again_after_a_deletion().await;
    })
    .await;
    for (secret, key) in [("shop-db-admin", "password"), ("shop-db-connection", "password")] {
        assert!(!node.all_logs().contains(&secret_text(&cluster, secret, key).await), "{secret} is in a log");
    }
}

impl Shop<'_> {
    async fn url(&self) -> String {
        secret_text(self.cluster, "shop-db-connection", "url").await
    }

    async fn query(&self, sql: &str) -> String {
        self.node.query(&self.url().await, sql).await.unwrap()
    }

    async fn takes_orders_over_tls_only(&self) {
        self.db.has("/status/schemaVersion", 2).await;
        assert_eq!(self.query("INSERT INTO orders (item) VALUES ('tea')").await, "INSERT 0 1");
        assert_eq!(self.query("SELECT count(placed_at) FROM orders").await, "1");
        assert_eq!(self.query("SHOW is_superuser").await, "off");
        let plain = self.url().await.replace("sslmode=require", "sslmode=disable");
        assert_contains(self.node.query(&plain, ORDERS).await.unwrap_err(), &["no encryption"]);
    }

    async fn applies_a_migration_whole_or_not_at_all(&self) {
        let earlier = self.db.field("/spec/migrations").await;
        let with_third = |sql: &str| json!([items(&earlier), &[json!({"version": 3, "sql": sql})]].concat());
        self.db.set("/spec/migrations", with_third("CREATE TABLE notes (body text); SELECT 1 / 0;")).await;
        self.db.condition_saying("Stalled", "True", &["Job/shop-db-migrate-3"]).await;
        assert_contains(self.node.log("shop-db-migrate-3"), &["division by zero"]);
        assert_eq!(self.query("SELECT to_regclass('notes') IS NULL, max(version) FROM pintle.migrations").await, "t|2");

        // The kubelet, the shell and psql each have a use for some of these characters.
        let note = r#"it's $(PGUSER) :version \q "é" `id`"#;
        let sql = format!("CREATE TABLE notes (body text);\nINSERT INTO notes VALUES ($${note}$$); -- the end");
        self.db.set("/spec/migrations", with_third(&sql)).await;
        self.db.has("/status/schemaVersion", 3).await;
        assert_eq!(self.query("SELECT body FROM notes").await, note);
    }

    async fn rotates_its_password(&self) {
        let old = self.url().await;
        self.db.patch(json!({"spec": {"password": {"revision": 2}}})).await;
        self.db.has("/status/password/revision", 2).await;
        assert_ne!(self.url().await, old);
        self.query("ALTER TABLE orders ADD paid boolean; INSERT INTO orders (item) VALUES ('jam')").await;
        assert_eq!(self.node.query(&old, ORDERS).await.unwrap(), "tea,jam");

        self.db.patch(json!({"spec": {"password": {"gracePeriod": "0s"}}})).await;
        self.cluster.object("Job", "shop-db-retire-2").condition("Complete", "True").await;
        assert_contains(self.node.query(&old, ORDERS).await.unwrap_err(), &["password authentication failed"]);
        assert_eq!(self.query(ORDERS).await, "tea,jam");
    }

    async fn is_backed_up_and_restored(&self) {
        self.db.patch(json!({"spec": {"backup": {"keep": 2}}})).await;
        self.db.ready().await;
        let volume = self.node.volume("shop-db-backups").await;
        let older = ["nightly-20200101T023000Z.dump", "nightly-20200102T023000Z.dump"];
        older.iter().for_each(|name| std::fs::write(volume.join(name), "").unwrap());
        self.run_backup_job("tonight", None).await;
        let kept = files(&volume);
        assert!(kept.len() == 2 && !kept.contains(&older[0].to_owned()), "{kept:?}");

        self.query("DELETE FROM orders").await;
        self.restore("restore-nightly", &kept[1]).await;
        assert_eq!(self.query(ORDERS).await, "tea,jam");
    }

    async fn is_found_again_after_a_deletion(&self) {
        self.query("INSERT INTO orders (item) VALUES ('oats')").await;
        let url = self.url().await;
        self.db.delete_with(Cascade::Foreground).await;
        self.db.gone().await;
        self.cluster.object("Pod", "shop-db-0").gone().await;

        // The example has neither the third migration nor the second password.
        apply_example(self.cluster).await.ready().await;
        assert_eq!(self.node.query(&url, ORDERS).await.unwrap(), "tea,jam,oats");
        assert_eq!(self.url().await, url);
        assert_contains(self.node.log("shop-db-migrate-2"), &["version 2 is applied already"]);

        let last = files(&self.node.volume("shop-db-backups").await).remove(0);
        assert!(last.starts_with("last-"), "{last}");
        self.query("DELETE FROM orders").await;
        self.restore("restore-last", &last).await;
        assert_eq!(self.query(ORDERS).await, "tea,jam,oats");
    }

    /// As the plugin's README does it.
    async fn restore(&self, job: &str, dump: &str) {
        let file = format!("/backups/{dump}");
        let line = json!(["pg_restore", "--clean", "--if-exists", "--single-transaction", "--dbname=shop", file]);
        self.run_backup_job(job, Some(line)).await;
    }

    async fn run_backup_job(&self, name: &str, arguments: Option<Value>) {
        let mut spec = self.cluster.object("CronJob", "shop-db-backup").field("/spec/jobTemplate/spec").await;
        if let Some(arguments) = arguments {
            spec["template"]["spec"]["containers"][0]["args"] = arguments;
        }
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
        self.cluster.create(job).await.condition("Complete", "True").await;
    }
}

fn files(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
