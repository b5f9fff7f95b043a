//! The deadline and the log. The host does not resync, so only the plugin's own wake-up can end the wait.

use jiff::Timestamp;

use super::*;

#[tokio::test]
async fn the_deadline_and_the_log_need_nothing_but_the_status() {
    let cluster = Cluster::dedicated().await;
    let mut host = cluster.host("app-service").config("app-service", json!({"baseTimeoutSeconds": 5})).start().await;
    a_stuck_upgrade_times_out_and_delays_no_other(&cluster).await;
    the_log_outlasts_a_restart_and_keeps_the_latest_entries(&cluster, &mut host).await;
}

async fn a_stuck_upgrade_times_out_and_delays_no_other(cluster: &Cluster) {
    cluster.fail_pods().await;
    let stuck = App::create(cluster, cluster.namespace(), json!({})).await;
    stuck.workload("Deployment").exists().await;
    let other = App::succeeded(cluster, "other", json!({})).await;

    let status = stuck.reaches("TimedOut").await;
    let time = |text: &Value| text.as_str().unwrap().parse::<Timestamp>().unwrap();
    let waited = time(&stuck.logged("timeout").await[0]["time"]).duration_since(time(&status["startedAt"]));
    let (done, late) = (other.logged("success").await, stuck.logged("timeout").await);
    assert!(time(&done[0]["time"]) <= time(&late[0]["time"]), "{done:?} {late:?}");
    assert!((10..15).contains(&waited.as_secs()), "{status:#}");

    cluster.recover_pods().await;
    assert_eq!(stuck.reaches("Succeeded").await["startedAt"], status["startedAt"]);
    assert_eq!(
        (stuck.logged("timeout").await.len(), stuck.parent.events_because("UpgradeTimedOut").await.len()),
        (1, 1)
    );
}

async fn the_log_outlasts_a_restart_and_keeps_the_latest_entries(cluster: &Cluster, host: &mut Host) {
    let mut patient = pods("app:hang");
    patient["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": 600});
    let app = App::create(cluster, "logged", json!({"workload": patient})).await;
    let before = app.reaches("Upgrading").await;
    host.restart().await;
    host.passes(&app.parent, 1).await;
    let is_as_before = |it: &Value| ["phase", "startedAt", "log"].iter().all(|key| it["status"][key] == before[key]);
    app.parent.stays("in the same upgrade", is_as_before).await;

    for round in 1..=15 {
        app.edit(json!({"replicas": 0, "secrets": [{"name": "key", "data": {"round": round.to_string()}}]})).await;
        app.reaches("Succeeded").await;
    }
    let log = app.parent.field("/status/log").await;
    let generations: Vec<_> = items(&log).iter().map(|entry| entry["generation"].as_i64().unwrap()).collect();
    assert_eq!(generations, (7..=16).flat_map(|generation| [generation; 2]).collect::<Vec<_>>());
}
