//! Builds guests from text, and calls them.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use pintle_plan::call::{Abandon, Call, CallError, CallResult, FaultKind, Imports, Read};
use pintle_plan::contract::{Answer, Hook, LogLevel, ObjectRef, Observed, Query, ReadError};
use pintle_sandbox::{Limits, LoadError, Options, Program, Sandbox};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

pub const NOW: u64 = 1_900_000_000_123;
pub const LOG: &str = r#"(import "pintle:plugin/log@1.0.0" "write" (func $log (param i32 i32 i32)))"#;
pub const FOREVER: &str = "(loop $again (br $again))";

pub static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| sandbox(2));

pub fn sandbox(concurrency: usize) -> Sandbox {
    Sandbox::new(Options { cache_dir: None, concurrency, compiler: None }).unwrap()
}

pub fn short_time() -> Limits {
    Limits { time: Duration::from_millis(50), ..Limits::default() }
}

/// The parts that go around `guest.wat`.
#[derive(Default)]
pub struct Guest<'a> {
    /// Imports first, then any other items.
    pub items: &'a str,
    pub describe: &'a str,
    /// It gets the parent's text as `$parent` and `$length`.
    pub reconcile: &'a str,
}

impl<'a> Guest<'a> {
    pub fn new(items: &'a str, reconcile: &'a str) -> Self {
        Self { items, reconcile, describe: "" }
    }

    pub fn component(&self) -> Vec<u8> {
        let (Self { items, describe, reconcile }, common) = (self, include_str!("guest.wat"));
        let mut module = wat::parse_str(format!(
            "(module {items} {common} (func $describe {describe})
               (func $reconcile (param $parent i32) (param $length i32) {reconcile}))"
        ))
        .unwrap();
        let mut resolve = wit_parser::Resolve::new();
        resolve.push_str("plugin.wit", include_str!("../../plugin.wit")).unwrap();
        let package = resolve.push_str("wasi.wit", include_str!("wasi.wit")).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false).unwrap();
        ComponentEncoder::default().validate(true).module(&module).unwrap().encode().unwrap()
    }

    /// With a nested component of these items, which is instantiated along with the guest.
    pub fn component_with(&self, items: &str) -> Vec<u8> {
        // The encoder has made one nested component for each of the three exports.
        let outer =
            format!("(component (component) (component) (component) (component {items}) (instance (instantiate 3)))");
        let placeholders = wat::parse_str("(component (component) (component) (component))").unwrap();
        [self.component(), wat::parse_str(outer).unwrap().split_off(placeholders.len())].concat()
    }

    pub fn load_with(&self, limits: Limits) -> Result<Program, LoadError> {
        SANDBOX.load(&self.component(), limits)
    }

    pub fn load(&self) -> Program {
        self.load_with(Limits::default()).unwrap()
    }
}

/// Answers a read by the name or the selector that it asks for, and keeps the log.
#[derive(Default)]
pub struct Recorder {
    pub lines: Mutex<Vec<(LogLevel, String)>>,
}

impl Imports for Recorder {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>> {
        match target.name.as_str() {
            "uncached" => Err(Abandon),
            "forbidden" => Ok(Err(ReadError::Denied("no access".into()))),
            "slow" => {
                std::thread::sleep(short_time().time * 4);
                Ok(Ok(Some("at last".into())))
            }
            name => Ok(Ok(Some(format!("found {name}")))),
        }
    }

    fn select(&self, query: &Query) -> Read<Vec<String>> {
        Ok(Ok(vec![format!("{} in {:?}", query.label_selector, query.scope)]))
    }

    fn log(&self, level: LogLevel, message: &str) {
        self.lines.lock().push((level, message.to_owned()));
    }
}

pub fn request(parent: &str) -> Call {
    let observed = Observed { parent: parent.into(), children: Vec::new(), config: "{}".into(), now: NOW, extra: None };
    Call { hook: Hook::Reconcile, observed, seed: [0; 32], imports: Arc::new(Recorder::default()) }
}

/// The result of a call, and what it logged.
pub fn logged(program: &Program, parent: &str) -> (CallResult, Vec<(LogLevel, String)>) {
    let recorder = Arc::new(Recorder::default());
    let result = program.call(Call { imports: recorder.clone(), ..request(parent) });
    (result, recorder.lines.lock().clone())
}

/// What the guest passed to `$say`.
#[track_caller]
pub fn said(result: CallResult) -> String {
    match result {
        Ok(Answer::Failed(failure)) => failure.message,
        other => panic!("the guest said nothing: {other:?}"),
    }
}

#[track_caller]
pub fn assert_fault(result: CallResult, expected: FaultKind, part: &str) {
    match result {
        Err(CallError::Fault { kind, message }) => {
            assert_eq!(kind, expected, "{message}");
            assert!(message.contains(part), "{message}");
        }
        Err(CallError::Abandoned(_)) => panic!("the call was abandoned"),
        Ok(_) => panic!("the call succeeded"),
    }
}

#[track_caller]
pub fn assert_load_fault(result: Result<Program, LoadError>, expected: FaultKind, part: &str) {
    match result {
        Err(LoadError::Describe(error)) => assert_fault(Err(error), expected, part),
        other => panic!("expected a fault: {other:?}"),
    }
}
