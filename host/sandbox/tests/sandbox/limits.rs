//! Time, memory, output and log.

use pintle_plan::call::FaultKind;
use pintle_plan::contract::Answer;
use pintle_sandbox::Limits;

use crate::guest::{FOREVER, Guest, LOG, SANDBOX, assert_fault, assert_load_fault, logged, request, short_time};

#[test]
fn a_loop_in_a_hook_is_stopped() {
    let program = Guest::new("", FOREVER).load_with(short_time()).unwrap();
    assert_fault(program.call(request("")), FaultKind::Timeout, "time limit of 50ms");
}

#[test]
fn a_loop_in_describe_or_at_the_start_is_stopped() {
    let start = format!("(func $start {FOREVER}) (start $start)");
    for guest in [Guest { describe: FOREVER, ..Guest::default() }, Guest::new(&start, "")] {
        assert_load_fault(guest.load_with(short_time()), FaultKind::Timeout, "time limit of 50ms");
    }
}

#[test]
fn memory_grows_to_the_limit_and_no_further() {
    let grow =
        |pages: u32| Guest::new("", &format!("(drop (memory.grow (i32.const {pages})))")).load().call(request(""));
    assert!(grow(2046).is_ok());
    assert_fault(grow(2047), FaultKind::OutOfMemory, "128.1 MiB of memory, past its limit of 128 MiB");
    assert_fault(grow(u32::MAX), FaultKind::OutOfMemory, "limit of 128 MiB");
}

#[test]
fn the_memory_limit_covers_all_memories_and_tables() {
    let limits = Limits { memory: 1 << 20, ..Limits::default() };
    let load = |items| SANDBOX.load(&Guest::default().component_with(items), limits);
    assert!(load("(core module (memory 7)) (core instance (instantiate 0)) (core instance (instantiate 0))").is_ok());
    for items in [
        "(core module (memory 8)) (core instance (instantiate 0)) (core instance (instantiate 0))",
        "(core module (memory 7) (table 90000 funcref)) (core instance (instantiate 0))",
    ] {
        assert_load_fault(load(items), FaultKind::OutOfMemory, "limit of 1 MiB");
    }
}

#[test]
fn a_table_that_outgrows_the_pool_is_out_of_memory() {
    let guest = Guest::new("(table 1 funcref)", "(drop (table.grow (ref.null func) (i32.const 200000))) unreachable");
    assert_fault(guest.load().call(request("")), FaultKind::OutOfMemory, "could not grow");
}

/// Answers with `count` children, which all point at the same `size` bytes.
fn children(count: u32, size: u32) -> String {
    format!(
        "(drop (memory.grow (i32.const 1000)))
         (i32.store (i32.const 8) (i32.const 0x3400000)) (i32.store (i32.const 12) (i32.const {count}))
         (local.set $length (i32.const {count}))
         (loop $next
           (local.set $length (i32.sub (local.get $length) (i32.const 1)))
           (i64.store offset=0x3400000 (i32.mul (local.get $length) (i32.const 56)) (i64.const {}))
           (br_if $next (local.get $length)))",
        u64::from(size) << 32 | 0x10000
    )
}

#[test]
fn an_answer_past_the_output_limit_is_refused() {
    for (count, size) in [(1, 50 << 20), (100_000, 100), (10_000, 1 << 20)] {
        let result = Guest::new("", &children(count, size)).load().call(request(""));
        assert_fault(result, FaultKind::OutputTooLarge, "limit of 16 MiB (it held 62.7 MiB of memory)");
    }
}

#[test]
fn three_hundred_large_children_fit() {
    let Ok(Answer::Desired(desired)) = Guest::new("", &children(300, 20 << 10)).load().call(request("")) else {
        panic!("no children");
    };
    assert_eq!(desired.children.iter().map(|child| child.object.len()).collect::<Vec<_>>(), [20 << 10; 300]);
}

#[test]
fn a_log_flood_is_stopped_even_if_its_lines_are_empty() {
    let flood = "(loop $again (call $log (i32.const 1) (local.get $parent) (local.get $length)) (br $again))";
    let program = Guest::new(LOG, flood).load();
    for (line, passed_on) in [("x".repeat(992), 256), (String::new(), 8192)] {
        let (result, lines) = logged(&program, &line);
        assert_fault(result, FaultKind::LogTooLarge, "past its limit of 256 KiB");
        assert_eq!(lines.len(), passed_on);
    }
}
