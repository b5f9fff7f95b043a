//! The ways in which a step is disturbed: at one of its writes, or on the watches of one resource.

use std::fmt::{self, Display};
use std::time::Duration;

use pintle_tests::*;

use super::run::Reference;
use super::scenario::Scenario;

const EVENT_DELAY: Duration = Duration::from_millis(400);
/// One more than the host's writer repeats by itself, so that the pass meets the error.
const PERSISTENT: usize = 5;
/// A watch that the host no longer needs does not come back.
const RECONNECTION: Duration = Duration::from_secs(2);

/// A name, a fault, for how many attempts in a row, and what happens while the write is held.
type WriteFault = (&'static str, Fault, usize, Option<Sequel>);

const WRITE_FAULTS: [WriteFault; 7] = [
    ("kill before", Fault::HoldBefore, 1, Some(Sequel::Kill)),
    ("kill after", Fault::HoldAfter, 1, Some(Sequel::Kill)),
    ("fail over after", Fault::HoldAfter, 1, Some(Sequel::FailOver)),
    ("lose the response to", Fault::LoseResponse, 1, None),
    ("answer 409 to", Fault::Status(409), 1, None),
    ("answer 429 to", Fault::Status(429), 1, None),
    ("answer 500 to", Fault::Status(500), PERSISTENT, None),
];

/// These take a plane for themselves.
const RESTARTS: [WriteFault; 2] = [
    ("restart the API server during", Fault::HoldBefore, 1, Some(Sequel::RestartApiServer)),
    ("restart etcd during", Fault::HoldBefore, 1, Some(Sequel::RestartEtcd)),
];

#[derive(Clone, Copy)]
pub enum WatchFault {
    Delay,
    /// Holds the events back until the host has done all that it can without them.
    Stall,
    /// A stall, whose events are then lost with the connection.
    Cut,
    /// A cut, after which the watch is refused as too old.
    Expire(Fault),
}

const WATCH_FAULTS: [(&str, WatchFault); 5] = [
    ("delay", WatchFault::Delay),
    ("stall", WatchFault::Stall),
    ("cut", WatchFault::Cut),
    ("answer 410 to", WatchFault::Expire(Fault::Status(410))),
    ("send a 410 event on", WatchFault::Expire(Fault::ExpireInStream)),
];

/// One write of a step. Its place among all of them would not name it, since a wave has no order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    path: String,
    /// The path goes on, differently in each run.
    is_prefix: bool,
    method: String,
    /// Among the step's writes with this path and method, from 1.
    nth: usize,
}

impl Write {
    pub fn all(scenario: &Scenario, requests: &[Exchange]) -> Vec<Self> {
        let mut writes: Vec<Self> = Vec::new();
        for request in requests {
            let earlier = writes.iter().filter(|write| write.is_like(request)).count();
            let (path, method) = (scenario.stable_path(request).to_owned(), request.method.clone());
            writes.push(Self { is_prefix: path != request.path(), path, method, nth: earlier + 1 });
        }
        writes.sort();
        writes
    }

    fn is_like(&self, request: &Exchange) -> bool {
        let rest = request.path().strip_prefix(&self.path);
        self.method == request.method && rest.is_some_and(|rest| rest.is_empty() || self.is_prefix)
    }

    fn picks(&self) -> Match {
        let like = self.clone();
        Match::any().when(move |request| like.is_like(request)).nth(self.nth)
    }
}

/// It is repeated in each step of a run.
pub enum Disturbance {
    /// At the write with this index, in each step that has so many.
    Write(WriteFault, usize),
    /// An empty resource means all.
    Watch((&'static str, WatchFault), String),
}

impl Display for Disturbance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(_, index) => write!(formatter, "{} write {:02}", self.kind(), index + 1),
            Self::Watch(_, resource) if resource.is_empty() => write!(formatter, "{} all watches", self.kind()),
            Self::Watch(_, resource) => write!(formatter, "{} the watches of {resource}", self.kind()),
        }
    }
}

impl Disturbance {
    pub fn all(reference: &Reference) -> Vec<Self> {
        let most_writes = reference.steps.iter().map(|step| step.writes.len()).max().unwrap_or_default();
        let at_writes = (0..most_writes).flat_map(|index| WRITE_FAULTS.map(|fault| Self::Write(fault, index)));
        let resources = reference.watched.iter().cloned().chain([String::new()]);
        let on_watches = resources.flat_map(|resource| WATCH_FAULTS.map(|fault| Self::Watch(fault, resource.clone())));
        at_writes.chain(on_watches).collect()
    }

    /// At the first write of each step.
    pub fn restarts(_: &Reference) -> Vec<Self> {
        RESTARTS.map(|fault| Self::Write(fault, 0)).into()
    }

    pub fn needs_standby(&self) -> bool {
        matches!(self, Self::Write((.., Some(Sequel::FailOver)), _))
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Write((name, ..), _) | Self::Watch((name, _), _) => name,
        }
    }

    /// Lies in wait for a step that makes these writes when it is undisturbed.
    pub fn arm<'a>(&self, proxy: &'a Proxy, writes: &[Write]) -> Armed<'a> {
        let (held_events, description) = (proxy.held_events(), self.to_string());
        let mut armed = Armed { proxy, description, trap: None, sequel: None, held_events, watches: None };
        match *self {
            Self::Write((name, fault, times, sequel), index) => {
                let Some(write) = writes.get(index) else { return armed };
                armed.description = format!("{name} {} {}, number {}", write.method, write.path, write.nth);
                armed.trap = Some(proxy.on(write.picks().times(times), fault));
                armed.sequel = sequel;
            }
            Self::Watch((_, fault), ref resource) => {
                let part = format!("/{resource}");
                if let WatchFault::Delay = fault {
                    proxy.delay_events(&part, EVENT_DELAY);
                } else {
                    proxy.stall_watches(&part);
                    armed.sequel = Some(Sequel::EndStall(fault));
                }
                armed.watches = Some(part);
            }
        }
        armed
    }
}

/// What the test itself must do once the proxy has caught something.
#[derive(Clone, Copy)]
pub enum Sequel {
    Kill,
    /// Kills the host, and leaves the rest to one that has stood by.
    FailOver,
    RestartApiServer,
    RestartEtcd,
    EndStall(WatchFault),
}

pub struct Armed<'a> {
    proxy: &'a Proxy,
    pub description: String,
    trap: Option<Trap>,
    sequel: Option<Sequel>,
    /// The proxy's count at the start.
    held_events: usize,
    /// Part of the paths of those that are delayed or stalled.
    watches: Option<String>,
}

impl Armed<'_> {
    fn has_sprung(&self) -> bool {
        match &self.trap {
            Some(trap) => !trap.hits().is_empty(),
            None => self.proxy.held_events() > self.held_events,
        }
    }

    pub fn is_sequel_due(&self) -> bool {
        self.sequel.is_some() && self.has_sprung()
    }

    pub async fn play_sequel(&mut self, cluster: &Cluster, hosts: &mut [Host], parent: &Object) {
        let part = self.watches.as_deref().unwrap_or_default();
        match self.sequel.take() {
            Some(Sequel::Kill) => {
                hosts[0].kill().await;
                hosts[0].restart().await;
                has_looked(&hosts[0], parent).await;
            }
            Some(Sequel::FailOver) => {
                hosts[0].kill().await;
                hosts.rotate_left(1);
                hosts[0].serving().await;
                has_looked(&hosts[0], parent).await;
                hosts[1].respawn().await;
                hosts[1].becomes_ready().await;
            }
            Some(server @ (Sequel::RestartApiServer | Sequel::RestartEtcd)) => {
                let restart = async {
                    if let Sequel::RestartEtcd = server {
                        cluster.restart_etcd().await
                    } else {
                        cluster.restart_api_server().await
                    }
                };
                // The write meets a server that is down. Of one that died halfway, nobody could say whether it landed.
                tokio::join!(biased; restart, async { self.trap.iter().for_each(Trap::release) });
                // Its own watches would back off for half a minute.
                cluster.restart_controller_manager().await;
            }
            Some(Sequel::EndStall(WatchFault::Stall)) => drop(self.proxy.resume_watches(part)),
            Some(Sequel::EndStall(fault)) => {
                if let WatchFault::Expire(answer) = fault {
                    let expired = Match::watches().path(part).times(self.proxy.open_watches(part));
                    self.trap = Some(self.proxy.on(expired, answer));
                }
                self.proxy.cut_watches(part);
                let _ = tokio::time::timeout(RECONNECTION, self.proxy.watching(part)).await;
            }
            None => {}
        }
    }

    /// Returns whether it has sprung.
    pub fn disarm(self) -> bool {
        if let Some(trap) = &self.trap {
            trap.lift();
        }
        if let Some(part) = &self.watches {
            self.proxy.delay_events(part, Duration::ZERO);
            self.proxy.resume_watches(part);
        }
        self.has_sprung()
    }
}

/// The state may be right already, and must still be once the new host has looked at it.
async fn has_looked(host: &Host, parent: &Object) {
    let has_looked = async || ensure(host.pass_count(parent) > 0 || parent.try_get().await.is_none(), "none");
    eventually("a pass of the next host", has_looked).await;
}
