//! A proxy on loopback between a host and the real API server, which injects faults.

mod relay;
mod rules;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

pub use self::rules::{Exchange, Fault, Match};
use crate::{Cluster, User, eventually};

/// It runs on the test's runtime, so a test that uses it must not block.
pub struct Proxy {
    user: User,
    state: Shared,
    server: JoinHandle<()>,
}

type Shared = Arc<Mutex<State>>;

#[derive(Default)]
struct State {
    rules: Vec<Rule>,
    record: Vec<Exchange>,
    /// The path and the valve of each watch.
    watches: Vec<(String, watch::Sender<Flow>)>,
    /// For watches whose path has the text. The last that fits counts.
    delays: Vec<(String, Duration)>,
    page_size: Option<u32>,
    /// How many watch events have met a delay or a stall.
    held_events: usize,
    /// When the last request, answer or event passed, or a delayed one will.
    busy_until: Option<Instant>,
}

impl State {
    fn note_traffic(&mut self, at: Instant) {
        self.busy_until = self.busy_until.max(Some(at));
    }
}

struct Rule {
    picks: Match,
    fault: Fault,
    /// Positions in the record.
    hits: Vec<usize>,
    released: watch::Sender<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Open,
    Stalled,
    Cut,
}

impl Cluster {
    /// A proxy that forwards as a new administrator. See [`crate::HostBuilder::through`].
    pub async fn proxy(&self) -> Proxy {
        self.proxy_as(&self.administrator()).await
    }

    pub async fn proxy_as(&self, user: &User) -> Proxy {
        let upstream = pintle_local::connect(&user.kubeconfig).await.expect("the kubeconfig is usable");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("loopback has a free port");
        let address = listener.local_addr().expect("the listener has an address");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "current-context": "proxy",
        });
        let kubeconfig = user.kubeconfig.with_extension(format!("proxy-{}", address.port()));
        std::fs::write(&kubeconfig, config.to_string()).expect("the kubeconfig can be written");
        let state = Shared::default();
        let server = tokio::spawn(relay::serve(listener, upstream, state.clone()));
        Proxy { user: User { name: user.name.clone(), kubeconfig }, state, server }
    }
}

impl Proxy {
    /// The user that it forwards as, with a kubeconfig that leads here.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// Disturbs the requests that `picks` picks. An earlier rule takes a request from a later one.
    pub fn on(&self, picks: Match, fault: Fault) -> Trap {
        let rules = &mut self.state.lock().rules;
        rules.push(Rule { picks, fault, hits: Vec::new(), released: watch::Sender::new(false) });
        Trap { state: self.state.clone(), rule: rules.len() - 1 }
    }

    /// Keeps connections open and forwards nothing. After [`Trap::lift`] new requests work again.
    pub fn black_hole(&self) -> Trap {
        self.stall_watches("");
        self.on(Match::any(), Fault::HoldBefore)
    }

    /// From now on, delays the events of watches whose path has `part`. An empty `part` means all.
    pub fn delay_events(&self, part: &str, delay: Duration) {
        self.state.lock().delays.push((part.to_owned(), delay));
    }

    /// Keeps the open watches whose path has `part` open and silent. Returns how many there are.
    pub fn stall_watches(&self, part: &str) -> usize {
        self.set_flow(part, Flow::Stalled)
    }

    /// Lets stalled watches catch up.
    pub fn resume_watches(&self, part: &str) -> usize {
        self.set_flow(part, Flow::Open)
    }

    /// Breaks the connections of open watches. Events that were held back are lost.
    pub fn cut_watches(&self, part: &str) -> usize {
        self.set_flow(part, Flow::Cut)
    }

    fn set_flow(&self, part: &str, flow: Flow) -> usize {
        let valves = self.valves(part);
        for valve in &valves {
            valve.send_replace(flow);
        }
        valves.len()
    }

    fn valves(&self, part: &str) -> Vec<watch::Sender<Flow>> {
        let watches = &mut self.state.lock().watches;
        watches.retain(|(_, valve)| !valve.is_closed() && *valve.borrow() != Flow::Cut);
        watches.iter().filter(|(path, _)| path.contains(part)).map(|(_, valve)| valve.clone()).collect()
    }

    /// Waits until a watch whose path has `part` is open.
    pub async fn watching(&self, part: &str) {
        let is_open = async || crate::ensure(self.open_watches(part) > 0, "none");
        eventually(format!("an open watch of {part:?}"), is_open).await;
    }

    /// How many watches whose path has `part` are open now.
    pub fn open_watches(&self, part: &str) -> usize {
        self.valves(part).len()
    }

    /// How many events have met a delay or a stall so far.
    pub fn held_events(&self) -> usize {
        self.state.lock().held_events
    }

    /// Waits until every delayed event is delivered, and nothing has passed for `period`.
    pub async fn lull(&self, period: Duration) {
        let end = || self.state.lock().busy_until.map(|busy| busy + period).filter(|end| *end > Instant::now());
        let wait = async {
            while let Some(end) = end() {
                sleep_until(end).await;
            }
        };
        tokio::time::timeout(crate::wait::PATIENCE, wait).await.expect("the host pauses between its requests");
    }

    /// Lowers the `limit` of paged lists.
    pub fn limit_pages(&self, size: u32) {
        self.state.lock().page_size = Some(size);
    }

    /// The requests so far that fit, in the order of arrival.
    pub fn seen(&self, picks: Match) -> Vec<Exchange> {
        self.state.lock().record.iter().filter(|request| picks.fits(request)).cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A rule in force. Dropping the trap leaves it so.
pub struct Trap {
    state: Shared,
    rule: usize,
}

impl Trap {
    /// The requests that it has caught. One that is forwarded counts once the API server has answered.
    pub fn hits(&self) -> Vec<Exchange> {
        let state = self.state.lock();
        state.rules[self.rule].hits.iter().map(|&position| state.record[position].clone()).collect()
    }

    /// Waits for the first request that it catches.
    pub async fn sprung(&self) -> Exchange {
        self.sprung_times(1).await.remove(0)
    }

    pub async fn sprung_times(&self, count: usize) -> Vec<Exchange> {
        eventually(format!("the proxy to catch {count} request(s)"), async || {
            let hits = self.hits();
            if hits.len() >= count { Ok(hits) } else { Err(format!("{hits:#?}")) }
        })
        .await
    }

    /// Catches no more. What it holds stays held.
    pub fn lift(&self) {
        self.state.lock().rules[self.rule].picks.end();
    }

    /// Catches no more, and lets what it holds go on.
    pub fn release(&self) {
        self.lift();
        self.state.lock().rules[self.rule].released.send_replace(true);
    }
}
