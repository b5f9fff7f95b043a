//! Sends single requests, each under a deadline, and turns whatever goes wrong into a refusal.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header};
use kube::client::{AuthError, Body};
use kube::{Client, Config};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::backoff::Backoff;
use crate::connect::Options;
use crate::wire;

pub const JSON: &str = "application/json";
/// The reason of a refusal when the connection failed.
pub const UNREACHABLE: &str = "Unreachable";
/// The reason of a refusal when the host's own deadline passed.
pub const NO_ANSWER: &str = "NoAnswer";
pub const CREDENTIALS_FAILED: &str =
    "cannot get credentials: check the token file or run the `exec` command of the kubeconfig's user by hand";
/// A watch is authorised only as it starts, so this is how long access can outlast its revocation.
const LONGEST_IMPERSONATED_WATCH: Duration = Duration::from_secs(240);

/// It has no `Debug`, because the body may be a Secret's.
pub struct Request {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
    /// The user to impersonate.
    pub user: Option<String>,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self::new(Method::GET, path, Vec::new())
    }

    pub fn new(method: Method, path: String, body: Vec<u8>) -> Self {
        Self { method, path, accept: JSON, content_type: JSON, body: body.into(), user: None }
    }
}

pub struct Api {
    pub runtime: Handle,
    pub request_timeout: Duration,
    pub watch_timeout: Duration,
    /// Whom every request impersonates.
    pub user: Option<String>,
    /// The bytes of JSON that one cache may hold.
    pub largest_cache: usize,
    /// Cancelled once a watch that has filled its cache is forbidden, or has outgrown it.
    pub revoked: CancellationToken,
    pool: Arc<Pool>,
    /// By method, so that answered reads do not hide writes that hang.
    unanswered: Mutex<HashMap<Method, (Instant, String)>>,
}

struct Pool {
    client: Mutex<Client>,
    /// Makes a client with no connections.
    renew: Box<dyn Fn() -> Option<Client> + Send + Sync>,
    renewing: AtomicBool,
    /// When credentials were last refused.
    refused_at: Mutex<Option<Instant>>,
    /// Whom the kubeconfig impersonates, as headers.
    guise: Vec<(String, String)>,
}

/// The client would add these to every request, and with them the groups to any other user that is impersonated.
fn take_guise(config: &mut Config) -> Vec<(String, String)> {
    let auth = &mut config.auth_info;
    let named = |name: &str, value| (format!("impersonate-{name}"), value);
    let extra = auth.impersonate_user_extra.take().into_iter().flatten().flat_map(|(key, values)| {
        let name = format!("extra-{}", utf8_percent_encode(&key, NON_ALPHANUMERIC));
        values.into_iter().map(move |value| named(&name, value))
    });
    let groups = auth.impersonate_groups.take().into_iter().flatten().map(|group| named("group", group));
    let own = [("user", auth.impersonate.take()), ("uid", auth.impersonate_uid.take())];
    own.into_iter().filter_map(|(name, value)| Some(named(name, value?))).chain(groups).chain(extra).collect()
}

impl Api {
    pub fn new(mut config: Config, options: &Options) -> Result<Self, kube::Error> {
        let (guise, client) = (take_guise(&mut config), Client::try_from(config.clone())?);
        Ok(Self::with_client(client, move || Client::try_from(config.clone()).ok(), guise, options))
    }

    pub fn with_client(
        client: Client,
        renew: impl Fn() -> Option<Client> + Send + Sync + 'static,
        guise: Vec<(String, String)>,
        options: &Options,
    ) -> Self {
        let (renewing, refused_at) = Default::default();
        let pool = Pool { client: Mutex::new(client), renew: Box::new(renew), renewing, refused_at, guise };
        Self {
            runtime: Handle::current(),
            request_timeout: options.request_timeout,
            watch_timeout: options.watch_timeout,
            user: None,
            largest_cache: usize::MAX,
            revoked: CancellationToken::new(),
            pool: Arc::new(pool),
            unanswered: Mutex::default(),
        }
    }

    /// The same connections, for another user.
    pub fn impersonating(&self, user: String, largest_cache: usize) -> Self {
        Self {
            runtime: self.runtime.clone(),
            request_timeout: self.request_timeout,
            watch_timeout: self.watch_timeout.min(LONGEST_IMPERSONATED_WATCH),
            user: Some(user),
            largest_cache,
            revoked: CancellationToken::new(),
            pool: self.pool.clone(),
            unanswered: Mutex::default(),
        }
    }

    /// One attempt, up to the end of the reply.
    pub async fn send(&self, request: &Request) -> Result<Bytes, Refusal> {
        self.send_within(request, self.request_timeout).await
    }

    pub async fn send_within(&self, request: &Request, limit: Duration) -> Result<Bytes, Refusal> {
        self.within(request, limit, async { collect(self.start(request).await?).await }).await
    }

    /// One attempt, up to the start of the reply.
    pub async fn open(&self, request: &Request) -> Result<Body, Refusal> {
        self.within(request, self.request_timeout, self.start(request)).await
    }

    /// When one connection has gone dead, the idle ones probably have too, and each would cost a
    /// whole deadline to find out.
    pub fn drop_idle_connections(&self) {
        if self.pool.renewing.swap(true, Ordering::AcqRel) {
            return;
        }
        let pool = self.pool.clone();
        // Making a client can run a credential command.
        self.runtime.spawn_blocking(move || {
            if let Some(client) = (pool.renew)() {
                *pool.client.lock() = client;
            }
            pool.renewing.store(false, Ordering::Release);
        });
    }

    /// A client keeps the certificate of a credential command for good, and a token that names no expiry.
    fn renew_credentials(&self) {
        let mut refused_at = self.pool.refused_at.lock();
        if refused_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            *refused_at = Some(Instant::now());
            self.drop_idle_connections();
        }
    }

    pub fn troubles(&self) -> Vec<String> {
        // Long enough for a retry to time out as well.
        let remembered = self.request_timeout.saturating_mul(2).max(Duration::from_secs(30));
        let unanswered = self.unanswered.lock();
        unanswered.values().filter(|(at, _)| at.elapsed() < remembered).map(|(_, text)| text.clone()).collect()
    }

    async fn within<T>(
        &self,
        request: &Request,
        limit: Duration,
        exchange: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        if let Ok(outcome) = timeout(limit, exchange).await {
            self.unanswered.lock().remove(&request.method);
            return outcome;
        }
        let path = request.path.split('?').next().unwrap_or_default();
        let message = format!("the API server did not answer {} {path} within {limit:?}", request.method);
        self.unanswered.lock().insert(request.method.clone(), (Instant::now(), message.clone()));
        self.drop_idle_connections();
        Err(Refusal::new(0, NO_ANSWER, message))
    }

    async fn start(&self, request: &Request) -> Result<Body, Refusal> {
        let outgoing = match self.user.as_ref().or(request.user.as_ref()) {
            Some(user) => http::Request::builder().header("impersonate-user", user),
            None => self.pool.guise.iter().fold(http::Request::builder(), |it, (name, value)| it.header(name, value)),
        };
        let outgoing = outgoing
            .method(&request.method)
            .uri(&request.path)
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, request.content_type)
            .header(header::USER_AGENT, concat!("pintle/", env!("CARGO_PKG_VERSION")))
            .body(Body::from(request.body.clone()))
            .map_err(|error| Refusal::new(400, "BadRequest", format!("cannot form the request: {error}")))?;
        let client = self.pool.client.lock().clone();
        let (head, body) = client.send(outgoing).await.map_err(|error| broken(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        if head.status == StatusCode::UNAUTHORIZED {
            self.renew_credentials();
        }
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(wire::refusal(head.status.as_u16(), &collect(body).await?, retry_after))
    }
}

async fn collect(body: Body) -> Result<Bytes, Refusal> {
    body.collect_bytes().await.map_err(|error| broken(&error))
}

/// Names the root cause of a failed connection.
pub fn broken(error: &(dyn Error + 'static)) -> Refusal {
    let chain = || std::iter::successors(Some(error), |&error| error.source());
    // These errors can quote what a credential command printed.
    if chain().any(|error| error.is::<AuthError>()) {
        return Refusal::new(401, "NoCredentials", CREDENTIALS_FAILED);
    }
    let cause = printable(&chain().last().unwrap_or(error).to_string(), 300);
    Refusal::new(0, UNREACHABLE, format!("the connection to the API server failed: {cause}"))
}

/// Repeats an attempt for a few seconds, while it fails in a way that may pass.
pub async fn retrying<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, Refusal>
where
    F: Future<Output = Result<T, Refusal>>,
{
    const RETRIES: usize = 4;
    const PATIENCE: Duration = Duration::from_secs(5);
    let mut backoff = Backoff::default();
    let mut give_up = None;
    for _ in 0..RETRIES {
        let refusal = match attempt().await {
            Ok(reply) => return Ok(reply),
            Err(refusal) => refusal,
        };
        let may_pass = refusal.reason == UNREACHABLE || refusal.code == 429 || refusal.code >= 500;
        let delay = backoff.next(refusal.retry_after);
        let give_up = *give_up.get_or_insert_with(|| Instant::now() + PATIENCE);
        if !may_pass || refusal.faults_the_body() || Instant::now() + delay > give_up {
            return Err(refusal);
        }
        sleep(delay).await;
    }
    attempt().await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each attempt was made, if all of them fail in this way.
    async fn attempts(refusal: Refusal, retry_after: Option<u64>) -> Vec<Duration> {
        let refusal = Refusal { retry_after: retry_after.map(Duration::from_secs), ..refusal };
        let (start, mut times) = (Instant::now(), Vec::new());
        let outcome = retrying::<(), _>(|| {
            times.push(start.elapsed());
            std::future::ready(Err(refusal.clone()))
        })
        .await;
        assert_eq!(outcome, Err(refusal));
        times
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_may_pass_is_retried() {
        for refusal in [Refusal::new(429, "", ""), Refusal::new(503, "", ""), Refusal::new(0, UNREACHABLE, "")] {
            assert_eq!(attempts(refusal, None).await.len(), 5);
        }
        let bad_body = Refusal::new(500, "", "failed to create typed patch object");
        for refusal in [bad_body, Refusal::new(409, "", ""), Refusal::new(0, NO_ANSWER, ""), Refusal::lease_lost()] {
            assert_eq!(attempts(refusal, None).await.len(), 1);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn retries_wait_as_told_and_end_within_seconds() {
        let busy = Refusal::new(429, "", "");
        assert_eq!(attempts(busy.clone(), Some(2)).await, [0, 2, 4].map(Duration::from_secs));
        assert_eq!(attempts(busy, Some(60)).await.len(), 1);
    }
}
