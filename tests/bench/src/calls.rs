//! One call of `site` in a fresh instance, against the same source compiled into this program.

#[allow(dead_code, reason = "only its tests call `plugin()`")]
#[path = "../../../plugins/site/src/lib.rs"]
mod site;

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pintle_plan::call::{Call, Imports, Read};
use pintle_plan::contract::{Answer, Hook, LogLevel, ObjectRef, Observed, Query};
use pintle_sandbox::{Limits, Options, Sandbox};
use pintle_sdk::__private::Exports;
use pintle_sdk::__private::bindings::exports::pintle::plugin::reconciler::Guest;
use pintle_sdk::__private::bindings::pintle::plugin::types;
use pintle_tests::{json, plugin};

use crate::figures::Table;
use crate::{Extent, sites};

/// Each with its component.
pub const LANGUAGES: [(&str, &str); 3] = [("Rust", "site"), ("Python", "python/site"), ("JavaScript", "js/site")];
const PERIOD: Duration = Duration::from_secs(1);
const ROW: &str = "one call, µs";

/// `site` reads nothing.
struct EmptyCluster;

impl Imports for EmptyCluster {
    fn get(&self, _: &ObjectRef) -> Read<Option<String>> {
        Ok(Ok(None))
    }

    fn select(&self, _: &Query) -> Read<Vec<String>> {
        Ok(Ok(Vec::new()))
    }

    fn log(&self, _: LogLevel, _: &str) {}
}

/// The mean time of as many calls as fit in the period. `call` returns how many children it got.
fn microseconds(call: impl Fn() -> usize) -> f64 {
    let (began, mut calls) = (Instant::now(), 0);
    while began.elapsed() < PERIOD {
        assert_eq!(black_box(call()), 3);
        calls += 1;
    }
    (began.elapsed() / calls).as_secs_f64() * 1e6
}

pub fn run(extent: Extent) {
    let mut parent = sites::site("web");
    parent["metadata"] = json!({
        "name": "web", "namespace": "shop", "uid": "0f8fad5b-d9cb-469f-a165-70867728950e", "generation": 1,
        "resourceVersion": "1000", "creationTimestamp": "2026-01-01T00:00:00Z",
    });
    let (parent, config) = (parent.to_string(), "{}");
    let mut table = Table::new("One call of `site`");
    for _ in 0..extent.runs {
        let native = microseconds(|| {
            let observed = types::Observed {
                parent: parent.clone(),
                children: vec![],
                config: config.into(),
                now: 0,
                extra: None,
            };
            Exports::<site::PintlePlugin>::reconcile(observed).map_or(0, |desired| desired.children.len())
        });
        // The export has put in a hook that is meant for a guest.
        drop(std::panic::take_hook());
        table.add(ROW, "native", native);
    }
    for (language, name) in LANGUAGES {
        let component = plugin(name);
        for _ in 0..extent.runs {
            let sandbox = Sandbox::new(Options { cache_dir: None, ..Options::default() }).unwrap();
            let began = Instant::now();
            let program = sandbox.load(&component, Limits::default()).unwrap();
            let compiling = began.elapsed();
            let sandboxed = microseconds(|| {
                let observed =
                    Observed { parent: parent.clone(), children: vec![], config: config.into(), now: 0, extra: None };
                match program.call(Call {
                    hook: Hook::Reconcile,
                    observed,
                    seed: [0; 32],
                    imports: Arc::new(EmptyCluster),
                }) {
                    Ok(Answer::Desired(desired)) => desired.children.len(),
                    other => panic!("{language} answered {other:?}"),
                }
            });
            table.add(ROW, language, sandboxed);
            table.add("compiling, s", language, compiling.as_secs_f64());
            table.add("size, KiB", language, (component.len() >> 10) as f64);
        }
    }
    table.print();
}
