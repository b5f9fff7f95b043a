//! What a policy adds to a request: dry runs of a Pod, with and without `guardrails`.

use std::time::Instant;

use pintle_tests::*;

use crate::Extent;
use crate::contender::Controller;
use crate::figures::Table;
use crate::sites::object;

pub async fn run(extent: Extent) {
    let mut table = Table::new("Admission");
    let pod = |host_network: bool| {
        object(
            "v1",
            "Pod",
            "web",
            json!({"hostNetwork": host_network, "containers": [{"name": "web", "image": "nginx:1"}]}),
        )
    };
    for _ in 0..extent.runs {
        let cluster = Cluster::without_controllers().await;
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", cluster.namespace());
        let mut measure = async |column: &str| {
            let mut times = Vec::new();
            for _ in 0..extent.parents {
                let began = Instant::now();
                cluster.request("POST", &path, &pod(false)).await.expect("the Pod is allowed");
                times.push(began.elapsed());
            }
            table.add_times("a dry run of a Pod", column, &times);
        };
        measure("no webhook").await;
        let host =
            Controller::host(&cluster, &["--plugin", &plugin_path("guardrails"), "--webhook-listen=127.0.0.1:0"]);
        eventually("the policy to be in force", async || {
            let answer = cluster.request("POST", &path, &pod(true)).await;
            ensure(answer.as_ref().is_err_and(|no| no.message.contains("hostNetwork")), format!("{answer:?}"))
        })
        .await;
        let before = host.process.processor_time();
        measure("`guardrails`").await;
        let used = (host.process.processor_time() - before).as_secs_f64() * 1000.0;
        table.add("the host's processor time for each, ms", "`guardrails`", used / extent.parents as f64);
    }
    table.print();
}
