//! What one user asked of the API server, from its audit log.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use serde_json::Value;

use crate::status::text;
use crate::{Cluster, User};

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `get`, `list`, `watch`, `create`, `patch` (an apply too) or `delete`.
    pub verb: String,
    /// The plural. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    /// The user that it impersonated, if any.
    pub acting_as: String,
    /// `None` until the answer is logged, which can be just after it is sent.
    pub code: Option<u64>,
    /// When it was answered, or until then when it arrived.
    pub time: jiff::Timestamp,
}

impl Request {
    fn from_event(event: &Value) -> Self {
        let about = |key: &str| text(&event["objectRef"][key]).to_owned();
        Self {
            verb: text(&event["verb"]).to_owned(),
            resource: about("resource"),
            subresource: about("subresource"),
            namespace: about("namespace"),
            name: about("name"),
            uri: text(&event["requestURI"]).to_owned(),
            acting_as: text(&event["impersonatedUser"]["username"]).to_owned(),
            code: event["responseStatus"]["code"].as_u64(),
            time: text(&event["stageTimestamp"]).parse().expect("an audit event has a time"),
        }
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

/// Like `patch sites/web/status`. An event's name is left out, since a test cannot know it.
impl Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.verb, self.resource)?;
        let name = if self.resource == "events" { "" } else { &self.name };
        for part in [name, &self.subresource].into_iter().filter(|part| !part.is_empty()) {
            write!(formatter, "/{part}")?;
        }
        formatter.write_str(if self.uri.contains("dryRun=") { " (dry run)" } else { "" })
    }
}

/// Whether a request is about the host's own Lease, ledger or namespace, or only asks about access.
pub(crate) fn is_bookkeeping(resource: &str, name: &str) -> bool {
    match resource {
        "leases" => name.is_empty() || name.starts_with("pintle"),
        "configmaps" => name.starts_with("pintle"),
        "namespaces" => name == "pintle-system",
        _ => resource.starts_with("selfsubject") || resource == "subjectaccessreviews",
    }
}

/// A user's requests from some moment on. The server logs a request before it serves it, so one
/// whose effect a test has seen, or whose answer the host has, is always included.
#[derive(Clone)]
pub struct Audit {
    cluster: Cluster,
    user: String,
    offset: u64,
}

impl Cluster {
    /// Starts counting a user's requests.
    pub fn audit(&self, user: &User) -> Audit {
        let offset = self.session.plane.audit_log().metadata().expect("the audit log exists").len();
        Audit { cluster: self.clone(), user: user.name.clone(), offset }
    }
}

impl Audit {
    /// Every request, in the order of arrival.
    pub fn all(&self) -> Vec<Request> {
        let mut log = File::open(self.cluster.session.plane.audit_log()).expect("the audit log exists");
        log.seek(SeekFrom::Start(self.offset)).expect("the audit log is a file");
        let by_user = format!(r#""user":{{"username":"{}""#, self.user);
        let lines = BufReader::new(log).lines().map_while(Result::ok).filter(|line| line.contains(&by_user));
        let (mut requests, mut positions) = (Vec::new(), HashMap::new());
        // The last line may be half written.
        for event in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
            let id = text(&event["auditID"]);
            if event["stage"] == "RequestReceived" {
                positions.insert(id.to_owned(), requests.len());
                requests.push(Request::from_event(&event));
            } else if let Some(&position) = positions.get(id) {
                requests[position] = Request::from_event(&event);
            }
        }
        requests
    }

    /// Requests about objects, less those for the host's own Lease and ledger.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = self.all();
        requests.retain(|request| !request.resource.is_empty() && !is_bookkeeping(&request.resource, &request.name));
        requests
    }

    /// Such as `patch configmaps/web`, refused ones included.
    pub fn writes(&self) -> Vec<String> {
        self.described(Request::is_write)
    }

    /// The writes to one resource, such as `configmaps`.
    pub fn writes_to(&self, resource: &str) -> Vec<String> {
        self.described(|request| request.is_write() && request.resource == resource)
    }

    /// Such as `get secrets/key` and `list configmaps`.
    pub fn reads(&self) -> Vec<String> {
        self.described(|request| request.verb == "get" || request.verb == "list")
    }

    /// The watches that were started, such as `watch sites`.
    pub fn watches(&self) -> Vec<String> {
        self.described(|request| request.verb == "watch")
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "expected no write, but saw {writes:#?}");
    }

    fn described(&self, keep: impl Fn(&Request) -> bool) -> Vec<String> {
        self.requests().into_iter().filter(keep).map(|request| request.to_string()).collect()
    }
}
