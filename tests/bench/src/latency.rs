//! The time from an edit of a parent to the watch event of its child.

use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncBufReadExt, StreamExt};
use pintle_tests::*;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout};

const PAUSE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy)]
pub enum Pace {
    OneAtATime,
    /// Whether or not the earlier ones have been served.
    PerSecond(u32),
}

/// Edits the parents in turn. `edit` gets a word that must then turn up in a ConfigMap.
pub async fn measure(
    home: &Cluster,
    parents: &[Object],
    edits: usize,
    pace: Pace,
    edit: fn(&Object, &str) -> Value,
) -> Vec<Duration> {
    let client = pintle_local::connect(home.kubeconfig()).await.unwrap();
    let collection = format!("/api/v1/namespaces/{}/configmaps", home.namespace());
    let listed = home.request("GET", &format!("{collection}?limit=1"), &Value::Null).await.unwrap();
    let version = listed["metadata"]["resourceVersion"].as_str().unwrap();
    let watch = http::Request::get(format!("{collection}?watch=true&resourceVersion={version}")).body(Vec::new());
    let mut events = std::pin::pin!(client.request_stream(watch.unwrap()).await.unwrap().lines());

    let (mut waiting, sightings): (Vec<_>, Vec<_>) =
        (0..edits).map(|_| oneshot::channel()).map(|(tell, hear)| (Some(tell), hear)).unzip();
    let watching = async {
        while let Some(Ok(event)) = events.next().await {
            let count = event.split_once("word-").and_then(|(_, rest)| rest.split_once('.')?.0.parse::<usize>().ok());
            if let Some(tell) = count.and_then(|count| waiting.get_mut(count)?.take()) {
                tell.send(Instant::now()).expect("the edit is awaited");
            }
        }
    };
    let timed = sightings.into_iter().zip(parents.iter().cycle()).enumerate().map(async |(count, (seen, parent))| {
        let began = Instant::now();
        parent.patch(edit(parent, &format!("word-{count}."))).await;
        timeout(Duration::from_secs(60), seen).await.expect("the edit is served").unwrap() - began
    });
    tokio::select! {
        () = watching => panic!("the watch has ended"),
        times = paced(timed, pace) => times,
    }
}

async fn paced(edits: impl Iterator<Item = impl Future<Output = Duration>>, pace: Pace) -> Vec<Duration> {
    let (began, mut times) = (Instant::now(), Vec::new());
    let Pace::PerSecond(rate) = pace else {
        for edit in edits {
            times.push(edit.await);
            sleep(PAUSE).await;
        }
        return times;
    };
    join_all(edits.zip(0..).map(async |(edit, count)| {
        sleep_until(began + Duration::from_secs(count) / rate).await;
        edit.await
    }))
    .await
}
