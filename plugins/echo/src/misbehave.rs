//! The ways in which a plugin can go wrong.

use std::hint::black_box;

use pintle_sdk::prelude::*;

use crate::Config;
use crate::children::labelled;

const BAD_JSON: &str = "{not json";

#[schema]
pub struct Misbehaviour {
    /// Never returns.
    #[serde(rename = "loop")]
    loops: bool,
    /// Traps without a word.
    trap: bool,
    /// Panics with this message.
    panic: Option<String>,
    /// Allocates until it is stopped.
    exhaust_memory: bool,
    /// Returns a child or a status that is not JSON.
    bad_json: Option<Part>,
    /// Logs so many lines of this size.
    flood_log: Option<Batch>,
    /// Returns a child that holds so many bytes.
    huge_output: Option<usize>,
    /// Returns so many ConfigMaps of this size.
    many_children: Option<Batch>,
    /// Returns a failure.
    fail: Option<Failure>,
    /// Returns a child or a status that differs from the stored one every time.
    never_settle: Option<Part>,
    /// The namespace of the children above. By default it is the parent's.
    namespace: Option<String>,
}

#[schema]
#[serde(rename_all = "lowercase")]
enum Part {
    Child,
    Status,
}

#[schema]
struct Batch {
    count: usize,
    /// In bytes.
    #[field(default = 100)]
    size: usize,
}

#[schema]
struct Failure {
    transient: bool,
    #[field(default = "Scripted")]
    reason: String,
    #[field(default = "the spec asks for a failure")]
    message: String,
    /// Pads the message to so many bytes.
    #[field(default)]
    size: usize,
}

impl Misbehaviour {
    pub fn commit<K>(&self, parent: &Parent<K, Config>, out: &mut Desired) -> Result<()> {
        if let Some(Batch { count, size }) = self.flood_log {
            let line = "x".repeat(size);
            (0..count).for_each(|_| log::info(&line));
        }
        self.crash();
        if let Some(Failure { transient, reason, message, size }) = &self.fail {
            let message = message.clone() + &"x".repeat(size.saturating_sub(message.len()));
            return Err(if *transient { Error::transient(reason, message) } else { Error::permanent(reason, message) });
        }
        self.spoil_answer(parent, out)
    }

    fn crash(&self) {
        while black_box(self.loops) {}
        if self.trap {
            std::process::abort();
        }
        if let Some(message) = &self.panic {
            panic!("{message}");
        }
        while black_box(self.exhaust_memory) {
            black_box(Vec::<u8>::with_capacity(16 << 20).leak());
        }
    }

    fn spoil_answer<K>(&self, parent: &Parent<K, Config>, out: &mut Desired) -> Result<()> {
        let named = |suffix: &str| ObjectRef {
            namespace: self.namespace.clone(),
            ..ObjectRef::new("v1", "ConfigMap", format!("{}-{suffix}", parent.name()))
        };
        let holding = |target: ObjectRef, value: String| {
            let metadata = match target.namespace {
                Some(namespace) => json!({"name": target.name, "namespace": namespace}),
                None => json!({"name": target.name}),
            };
            let object =
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}});
            labelled(object, parent.config())
        };
        if let Some(size) = self.huge_output {
            out.add(holding(named("huge"), "x".repeat(size))?);
        }
        if let Some(Batch { count, size }) = self.many_children {
            for index in 0..count {
                out.add(holding(named(&index.to_string()), "x".repeat(size))?);
            }
        }
        match self.never_settle {
            Some(Part::Child) => {
                let live = parent.live_object(named("restless"))?;
                let count: Option<u64> = live.and_then(|live| live["data"]["value"].as_str()?.parse().ok());
                out.add(holding(named("restless"), next(count).to_string())?);
            }
            Some(Part::Status) => out.status(json!({"count": next(parent["status"]["count"].as_u64())})),
            None => {}
        }
        match self.bad_json {
            Some(Part::Child) => drop(out.add_raw(BAD_JSON)),
            Some(Part::Status) => out.status_raw(BAD_JSON),
            None => {}
        }
        Ok(())
    }
}

fn next(count: Option<u64>) -> u64 {
    count.unwrap_or_default().wrapping_add(1)
}
