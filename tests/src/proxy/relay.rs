//! Carries one request through the proxy.

use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::Client;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Exchange, Fault, Flow, Shared};

/// Any error closes the host's connection.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Chunks = BoxStream<'static, Result<Bytes>>;

pub(super) async fn serve(listener: TcpListener, upstream: Client, state: Shared) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).expect("the socket takes options");
        let (upstream, state) = (upstream.clone(), state.clone());
        let service = service_fn(move |request| {
            // A task of its own, since a request that has been sent does not stop when its sender dies.
            let relayed = tokio::spawn(relay(request, upstream.clone(), state.clone()));
            async { Result::Ok(relayed.await??.map(into_body)) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

fn into_body(chunks: Chunks) -> StreamBody<BoxStream<'static, Result<Frame<Bytes>>>> {
    StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data)).boxed())
}

async fn relay(request: Request<Incoming>, upstream: Client, state: Shared) -> Result<Response<Chunks>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let passage = Passage::begin(state, &head, &body);
    let fault = passage.exchange.fault;

    if let Some(answer) = fault.and_then(answer_without_forwarding) {
        passage.count_hit();
        return answer;
    }
    if fault == Some(Fault::HoldBefore) {
        passage.hold().await?;
    }

    head.uri = passage.upstream_uri().parse()?;
    strip_hop_headers(&mut head.headers);
    let answer = upstream.send(Request::from_parts(head, body.into())).await;
    let (mut head, body) = answer.inspect_err(|_| passage.note_answer(StatusCode::BAD_GATEWAY))?.into_parts();
    strip_hop_headers(&mut head.headers);
    passage.note_answer(head.status);
    let mut chunks =
        if passage.exchange.is_watch() { passage.through_valve(body) } else { once(body.collect_bytes().await?) };

    match fault {
        Some(Fault::HoldAfter) => passage.hold().await?,
        Some(Fault::Delay(delay)) => {
            passage.count_hit();
            sleep(delay).await;
        }
        Some(Fault::LoseResponse) => {
            passage.count_hit();
            return Err("the response is lost".into());
        }
        Some(Fault::CutResponse) => {
            passage.count_hit();
            let whole = chunks.next().await.ok_or("the response is empty")??;
            // A body that is shorter than announced makes the server close the connection.
            head.headers.insert(CONTENT_LENGTH, whole.len().into());
            chunks = once(whole.slice(..whole.len() / 2)).chain(stream::once(cut_after_flush())).boxed();
        }
        _ => {}
    }
    Ok(Response::from_parts(head, chunks))
}

async fn cut_after_flush() -> Result<Bytes> {
    tokio::task::yield_now().await;
    Err("the response is cut".into())
}

/// A request on its way, with its place in the record and the rule that caught it.
struct Passage {
    state: Shared,
    exchange: Exchange,
    position: usize,
    rule: Option<usize>,
}

impl Passage {
    fn begin(state: Shared, head: &http::request::Parts, body: &[u8]) -> Self {
        let mut exchange = Exchange {
            method: head.method.to_string(),
            uri: head.uri.to_string(),
            body: serde_json::from_slice(body).unwrap_or_default(),
            at: std::time::Instant::now(),
            fault: None,
            status: None,
        };
        let mut locked = state.lock();
        let rule = locked.rules.iter_mut().position(|rule| rule.picks.take(&exchange));
        exchange.fault = rule.map(|rule| locked.rules[rule].fault);
        let position = locked.record.len();
        locked.record.push(exchange.clone());
        locked.note_traffic(Instant::now());
        drop(locked);
        Self { state, exchange, position, rule }
    }

    fn note_answer(&self, status: StatusCode) {
        let mut state = self.state.lock();
        state.record[self.position].status = Some(status.as_u16());
        state.note_traffic(Instant::now());
    }

    fn count_hit(&self) {
        if let Some(rule) = self.rule {
            self.state.lock().rules[rule].hits.push(self.position);
        }
    }

    async fn hold(&self) -> Result<()> {
        self.count_hit();
        let mut released = self.state.lock().rules[self.rule.ok_or("no rule holds it")?].released.subscribe();
        released.wait_for(|released| *released).await?;
        Ok(())
    }

    fn upstream_uri(&self) -> String {
        let uri = &self.exchange.uri;
        match (self.exchange.parameter("limit"), self.state.lock().page_size) {
            (Some(asked), Some(size)) => uri.replace(&format!("limit={asked}"), &format!("limit={size}")),
            _ => uri.clone(),
        }
    }

    /// Passes a watch's events on, as late as the proxy's delays say and while its valve is open.
    fn through_valve(&self, body: kube::client::Body) -> Chunks {
        let (path, state) = (self.exchange.path().to_owned(), self.state.clone());
        let (valve, flow) = watch::channel(Flow::Open);
        state.lock().watches.push((path.clone(), valve));

        // Read ahead, so that each event's delay runs from its own arrival.
        let (queue, queued) = mpsc::unbounded_channel();
        let gauge = flow.clone();
        tokio::spawn(async move {
            let mut events = body.into_data_stream();
            while let Some(Ok(chunk)) = tokio::select! { chunk = events.next() => chunk, () = queue.closed() => None } {
                let mut state = state.lock();
                let delay =
                    state.delays.iter().rfind(|(part, _)| path.contains(part)).map_or(Duration::ZERO, |it| it.1);
                let due = Instant::now() + delay;
                state.held_events += usize::from(!delay.is_zero() || *gauge.borrow() == Flow::Stalled);
                state.note_traffic(due);
                if queue.send((due, chunk)).is_err() {
                    break;
                }
            }
        });

        let next = |(mut queued, mut flow): (mpsc::UnboundedReceiver<(Instant, Bytes)>, watch::Receiver<Flow>)| async {
            let mut cut = flow.clone();
            let passed = async {
                let chunk = queued.recv().await;
                sleep_until(chunk.as_ref().map_or_else(Instant::now, |(due, _)| *due)).await;
                // The end of the stream is held back too.
                flow.wait_for(|flow| *flow == Flow::Open).await.ok()?;
                chunk.map(|(_, chunk)| Ok(chunk))
            };
            let chunk = tokio::select! {
                chunk = passed => chunk,
                _ = cut.wait_for(|flow| *flow == Flow::Cut) => Some(Err("the watch is cut".into())),
            };
            chunk.map(|chunk| (chunk, (queued, flow)))
        };
        stream::unfold((queued, flow), next).boxed()
    }
}

fn answer_without_forwarding(fault: Fault) -> Option<Result<Response<Chunks>>> {
    let response = Response::builder().header(CONTENT_TYPE, "application/json");
    let (response, body) = match fault {
        Fault::LoseRequest => return Some(Err("the request is lost".into())),
        Fault::Status(code) => (response.status(code), failure(code)),
        Fault::RetryAfter(code, seconds) => {
            let mut body = failure(code);
            body["details"] = json!({"retryAfterSeconds": seconds});
            (response.status(code).header(RETRY_AFTER, seconds), body)
        }
        Fault::ExpireInStream => (response, json!({"type": "ERROR", "object": failure(410)})),
        _ => return None,
    };
    Some(response.body(once(format!("{body}\n").into())).map_err(Into::into))
}

/// A `Status` as the API server words it.
fn failure(code: u16) -> Value {
    let reason = match code {
        410 => "Expired",
        422 => "Invalid",
        500 => "InternalError",
        504 => "Timeout",
        _ => StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason()).unwrap_or_default(),
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason.replace(' ', ""),
        "message": "injected by the fault proxy",
    })
}

fn once(bytes: Bytes) -> Chunks {
    stream::iter([Ok(bytes)]).boxed()
}

fn strip_hop_headers(headers: &mut HeaderMap) {
    for name in [HOST, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING] {
        headers.remove(name);
    }
}
