//! WASI is there, and empty.

use std::time::Duration;

use pintle_plan::call::{Call, FaultKind};
use pintle_plan::contract::LogLevel;
use pintle_sandbox::{Limits, Program};

use crate::guest::{Guest, NOW, assert_fault, logged, request, said};

const STREAMS: &str = r#"
    (import "wasi:cli/stdout@0.2.0" "get-stdout" (func $stdout (result i32)))
    (import "wasi:cli/stderr@0.2.0" "get-stderr" (func $stderr (result i32)))
    (import "wasi:cli/exit@0.2.0" "exit" (func $exit (param i32)))
    (import "wasi:io/streams@0.2.0" "[method]output-stream.blocking-write-and-flush"
      (func $write (param i32 i32 i32 i32)))"#;

/// A guest that imports one function as `$import`.
fn importing(interface: &str, function: &str, signature: &str, body: &str) -> Program {
    Guest::new(&format!(r#"(import "wasi:{interface}@0.2.0" "{function}" (func $import {signature}))"#), body).load()
}

fn write(stream: &str) -> String {
    format!("(call $write (call ${stream}) (local.get $parent) (local.get $length) (i32.const 1024))")
}

#[test]
fn there_are_no_variables_arguments_or_folders() {
    let count = "(i32.store (i32.const 1028) (i32.const 7)) (call $import (i32.const 1024))
                 (call $say_number (i64.load32_u (i32.const 1028)))";
    for (interface, function) in [
        ("cli/environment", "get-environment"),
        ("cli/environment", "get-arguments"),
        ("filesystem/preopens", "get-directories"),
    ] {
        assert_eq!(said(importing(interface, function, "(param i32)", count).call(request(""))), "0", "{function}");
    }
}

#[test]
fn no_socket_can_be_made() {
    let is_error = "(call $import (i32.const 0) (i32.const 1024)) (call $say_number (i64.load8_u (i32.const 1024)))";
    for protocol in ["tcp", "udp"] {
        let (interface, function) = (format!("sockets/{protocol}-create-socket"), format!("create-{protocol}-socket"));
        assert_eq!(said(importing(&interface, &function, "(param i32 i32)", is_error).call(request(""))), "1");
    }
}

#[test]
fn the_clock_shows_the_time_of_the_call() {
    let milliseconds = "(call $import (i32.const 1024))
        (call $say_number (i64.add (i64.mul (i64.load (i32.const 1024)) (i64.const 1000))
                                   (i64.div_u (i64.load32_u (i32.const 1032)) (i64.const 1000000))))";
    assert_eq!(
        said(importing("clocks/wall-clock", "now", "(param i32)", milliseconds).call(request(""))),
        NOW.to_string()
    );
}

#[test]
fn a_sleep_ends_at_once_and_counts_against_the_time_limit() {
    let guest = Guest::new(
        r#"(import "wasi:clocks/monotonic-clock@0.2.0" "subscribe-duration" (func $timer (param i64) (result i32)))
           (import "wasi:clocks/monotonic-clock@0.2.0" "now" (func $now (result i64)))
           (import "wasi:io/poll@0.2.0" "[method]pollable.block" (func $block (param i32)))"#,
        "(call $block (call $timer (i64.const 3600000000000))) (call $say_number (call $now))",
    );
    let patient = guest.load_with(Limits { time: Duration::from_hours(2), ..Limits::default() }).unwrap();
    assert_eq!(said(patient.call(request(""))), "3600000000000");
    assert_fault(guest.load().call(request("")), FaultKind::Timeout, "time limit of 1s: ask to be woken");
}

#[test]
fn only_secure_randomness_follows_the_seed() {
    let draws = |interface, function| {
        let program = importing(interface, function, "(result i64)", "(call $say_number (call $import))");
        [1, 1, 2].map(|seed| said(program.call(Call { seed: [seed; 32], ..request("") })))
    };
    let [first, again, other] = draws("random/random", "get-random-u64");
    assert!(first == again && first != other);
    let [first, again, other] = draws("random/insecure", "get-insecure-random-u64");
    assert!(first == again && first == other);
}

#[test]
fn stdout_is_the_log_by_lines() {
    let (result, lines) = logged(&Guest::new(STREAMS, &write("stdout").repeat(2)).load(), "one\r\n\ntwo ");
    assert!(result.is_ok());
    assert_eq!(lines, ["one", "two one", "two"].map(|line| (LogLevel::Info, line.to_owned())));
}

#[test]
fn an_exit_carries_the_last_lines_of_stderr() {
    let program = Guest::new(STREAMS, &format!("{} (call $exit (i32.const 1))", write("stderr"))).load();
    let message = "exited with code 1 instead of answering; its last error was: KeyError: 'port' | a | b | c | d";
    let stderr = "Traceback\n  KeyError: 'port'\na\nb\nc\nnote: run with `RUST_BACKTRACE=1` to see more\nd";
    assert_fault(program.call(request(stderr)), FaultKind::Trap, message);
}

#[test]
fn a_line_without_end_is_stopped_at_the_log_limit() {
    let program = Guest::new(STREAMS, &format!("(loop $again {} (br $again))", write("stdout"))).load();
    assert_fault(program.call(request(&"x".repeat(1000))), FaultKind::LogTooLarge, "limit of 256 KiB");
}

#[test]
fn handles_cannot_fill_the_hosts_memory() {
    let program = Guest::new(STREAMS, "(loop $again (drop (call $stdout)) (br $again))").load();
    assert_fault(program.call(request("")), FaultKind::Trap, "resource table");
}
