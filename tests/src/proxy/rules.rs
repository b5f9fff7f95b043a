//! Which requests the proxy disturbs, and how.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::audit::is_bookkeeping;
use crate::status::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Holds the request. It is forwarded only if the trap is released, and then even if the host has died.
    HoldBefore,
    /// Forwards the request, and holds the response until the trap is released.
    HoldAfter,
    /// Forwards the request, and answers late.
    Delay(Duration),
    /// Closes the connection without forwarding.
    LoseRequest,
    /// Forwards the request, then closes the connection.
    LoseResponse,
    /// Sends half of the response, then closes the connection. Not for watches.
    CutResponse,
    /// Answers with this status without forwarding.
    Status(u16),
    /// Likewise, with a `Retry-After` of so many seconds.
    RetryAfter(u16, u32),
    /// Answers a watch with 200 and then an event that says 410.
    ExpireInStream,
}

/// One request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: String,
    /// The path and the query.
    pub uri: String,
    /// Null unless it was JSON.
    pub body: Value,
    pub at: Instant,
    pub fault: Option<Fault>,
    /// The API server's answer, once there is one, or 502 if it is down. The host may not have got it.
    pub status: Option<u16>,
}

impl Exchange {
    pub fn path(&self) -> &str {
        self.uri.split('?').next().unwrap_or_default()
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.uri.split(['?', '&']).skip(1).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The plural and the name in the path. Either may be empty.
    pub fn target(&self) -> (&str, &str) {
        let segments: Vec<_> = self.path().split('/').collect();
        let rest = match segments.as_slice() {
            ["", "api", _, rest @ ..] | ["", "apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        match rest {
            ["namespaces", _, resource, name, ..] => (resource, name),
            ["namespaces", _, resource] | [resource] => (resource, ""),
            [resource, name, ..] => (resource, name),
            [] => ("", ""),
        }
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    fn is_list(&self) -> bool {
        let (resource, name) = self.target();
        self.method == "GET" && !resource.is_empty() && name.is_empty() && !self.is_watch()
    }

    /// The host's own Lease and ledger aside.
    pub fn is_write(&self) -> bool {
        let (resource, name) = self.target();
        let name = if name.is_empty() { text(&self.body["metadata"]["name"]) } else { name };
        self.method != "GET" && !is_bookkeeping(resource, name)
    }
}

type Test = Box<dyn Fn(&Exchange) -> bool + Send>;

/// Picks requests. Without [`Match::nth`] or [`Match::times`] it picks all, until its trap is lifted.
pub struct Match {
    tests: Vec<Test>,
    skip: usize,
    times: usize,
}

impl Match {
    pub fn any() -> Self {
        Self { tests: Vec::new(), skip: 0, times: usize::MAX }
    }

    /// The host's own Lease and ledger aside: for those, use [`Match::any`] with a path.
    pub fn writes() -> Self {
        Self::any().when(Exchange::is_write)
    }

    pub fn lists() -> Self {
        Self::any().when(Exchange::is_list)
    }

    /// The pages of a list after its first. [`crate::Proxy::limit_pages`] makes short lists have some.
    pub fn later_pages() -> Self {
        Self::lists().when(|request| request.parameter("continue").is_some_and(|token| !token.is_empty()))
    }

    /// Requests that start a watch.
    pub fn watches() -> Self {
        Self::any().when(Exchange::is_watch)
    }

    pub fn method(self, method: &'static str) -> Self {
        self.when(move |request| request.method == method)
    }

    /// The path has this in it, such as `configmaps/web`.
    pub fn path(self, part: &str) -> Self {
        let part = part.to_owned();
        self.when(move |request| request.path().contains(&part))
    }

    pub fn when(mut self, test: impl Fn(&Exchange) -> bool + Send + 'static) -> Self {
        self.tests.push(Box::new(test));
        self
    }

    /// Only the `nth` such request from now, counting from 1.
    pub fn nth(self, nth: usize) -> Self {
        Self { skip: nth - 1, times: 1, ..self }
    }

    /// Only the next so many.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub(super) fn fits(&self, request: &Exchange) -> bool {
        self.tests.iter().all(|test| test(request))
    }

    /// Counts the request, and says whether it is picked.
    pub(super) fn take(&mut self, request: &Exchange) -> bool {
        if self.times == 0 || !self.fits(request) {
            return false;
        }
        let is_picked = self.skip == 0;
        *(if is_picked { &mut self.times } else { &mut self.skip }) -= 1;
        is_picked
    }

    pub(super) fn end(&mut self) {
        self.times = 0;
    }
}
