//! A connection whose every reply a unit test writes, for faults that need a paused clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{StreamExt, future};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use kube::client::Body;
use pintle_plan::world::Selection;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::api::Api;
use crate::connect::Connection;
use crate::stored::samples::config_maps;
use crate::{Cluster, Options};

pub struct Script(UnboundedReceiver<Call>);

/// A request that waits for its reply.
pub struct Call {
    line: String,
    reply: oneshot::Sender<Response<UnboundedReceiver<Bytes>>>,
}

/// The body of a reply, which ends when this is dropped.
pub struct Events(UnboundedSender<Bytes>);

impl Script {
    pub fn new() -> (Cluster, Self) {
        let (calls, script) = unbounded();
        let service = tower::service_fn(move |request: Request<Body>| {
            let (reply, replied) = oneshot::channel();
            let _ = calls.unbounded_send(Call { line: format!("{} {}", request.method(), request.uri()), reply });
            async move {
                let Ok(response) = replied.await else { return future::pending().await };
                let frames = |chunk| Full::new(chunk).into_stream();
                Ok::<_, Infallible>(response.map(|chunks| StreamBody::new(chunks.flat_map(frames))))
            }
        });
        let api = Api::with_client(kube::Client::new(service, "default"), || None, Vec::new(), &Options::default());
        (
            Cluster::new(Connection {
                journal: None,
                api,
                server: String::new(),
                default_namespace: "default".into(),
                is_in_pod: false,
            }),
            Self(script),
        )
    }

    /// The next request, whose method and URL must contain this text.
    pub async fn expect(&mut self, text: &str) -> Call {
        let call = timeout(Duration::from_secs(3600), self.0.next()).await.expect(text).unwrap();
        assert!(call.line.contains(text), "expected {text} in {}", call.line);
        call
    }

    /// Answers a list, and accepts the watch that must follow from its version.
    pub async fn sync(&mut self, version: u64, items: &[String]) -> Events {
        self.expect("limit=").await.answer(200, &page(version, "", items));
        self.expect(&format!("resourceVersion={version}&")).await.accept()
    }

    pub async fn is_quiet_for(&mut self, length: Duration) -> bool {
        timeout(length, self.0.next()).await.is_err()
    }
}

impl Call {
    pub fn answer(self, code: u16, body: &str) {
        self.begin(Response::builder().status(code)).0.unbounded_send(body.to_owned().into()).unwrap();
    }

    pub fn accept(self) -> Events {
        self.begin(Response::builder())
    }

    pub fn begin(self, head: http::response::Builder) -> Events {
        let (events, body) = unbounded();
        self.reply.send(head.body(body).unwrap()).unwrap();
        Events(events)
    }
}

impl Events {
    pub async fn send(&self, kind: &str, object: &str) {
        self.0.unbounded_send(format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n").into()).unwrap();
        settle().await;
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

/// On a paused clock, this returns when every task is idle.
pub async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

pub fn page(version: u64, next: &str, items: &[String]) -> String {
    let metadata = format!(r#"{{"resourceVersion":"{version}","continue":"{next}"}}"#);
    format!(r#"{{"kind":"List","metadata":{metadata},"items":[{}]}}"#, items.join(","))
}

pub fn selection(labels: &str) -> Selection {
    Selection { resource: config_maps(), namespace: None, labels: labels.parse().unwrap() }
}

/// Counts calls since it was last asked.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub fn count(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn take(&self) -> usize {
        self.0.swap(0, Ordering::Relaxed)
    }
}
