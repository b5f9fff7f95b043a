//! The time from an edit of a parent to the watch event of its child.

use std::time::{Duration, Instant};

use futures::StreamExt;
use http_body_util::BodyExt;
use pintle_tests::*;

const PAUSE: Duration = Duration::from_millis(40);

/// Edits the parents in turn, one at a time. `edit` gets a word that must then turn up in a ConfigMap.
pub async fn measure(
    home: &Cluster,
    parents: &[Object],
    edits: usize,
    edit: fn(&Object, &str) -> Value,
) -> Vec<Duration> {
    let client = pintle_local::connect(home.kubeconfig()).await.unwrap();
    let collection = format!("/api/v1/namespaces/{}/configmaps", home.namespace());
    let listed = home.request("GET", &format!("{collection}?limit=1"), &Value::Null).await.unwrap();
    let version = listed["metadata"]["resourceVersion"].as_str().unwrap();
    let watch =
        http::Request::get(format!("{collection}?watch=true&resourceVersion={version}")).body(Vec::new().into());
    let mut events = client.send(watch.unwrap()).await.unwrap().into_body().into_data_stream();
    let mut times = Vec::new();
    for (count, parent) in parents.iter().cycle().take(edits).enumerate() {
        let (word, began) = (format!("word-{version}-{count}."), Instant::now());
        let seen = async {
            let mut text = String::new();
            while !text.contains(&word) {
                text += &String::from_utf8_lossy(&events.next().await.expect("the watch goes on").unwrap());
            }
            began.elapsed()
        };
        let both = async { tokio::join!(seen, parent.patch(edit(parent, &word))).0 };
        times.push(tokio::time::timeout(Duration::from_secs(60), both).await.expect("the edit is served"));
        tokio::time::sleep(PAUSE).await;
    }
    times
}

pub fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
}

/// The median of some runs' figures, and their range.
pub fn spread(mut figures: Vec<f64>) -> (f64, String) {
    figures.sort_by(f64::total_cmp);
    let median = figures[figures.len() / 2];
    (median, format!("{median:.1} ({:.1} to {:.1})", figures[0], figures[figures.len() - 1]))
}
