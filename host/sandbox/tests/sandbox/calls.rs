//! Hooks, imports and the fresh instance.

use std::time::{Duration, Instant};

use pintle_plan::call::{Abandon, Call, CallError, FaultKind};
use pintle_plan::contract::{Answer, Child, Departure, Desired, Hook, LogLevel, Readiness, Removal, WriteMode};
use pintle_sandbox::Limits;

use crate::guest::{Guest, LOG, assert_fault, logged, request, said, sandbox, short_time};

/// Gets the object that the parent's text names, spins for a while, and says the answer or the error.
fn reader() -> Guest<'static> {
    Guest::new(
        r#"(import "pintle:plugin/cluster@1.0.0" "get" (func $get (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))"#,
        "(call $get (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
           (local.get $parent) (local.get $length) (i32.const 1024))
         (loop $spin (br_if $spin (local.tee $length (i32.sub (local.get $length) (i32.const 1)))))
         (call $say (i32.load (i32.const 1032)) (i32.load (i32.const 1036)))",
    )
}

#[test]
fn a_child_and_its_options_reach_the_host() {
    let guest = Guest::new(
        "",
        "(i32.store (i32.const 8) (i32.const 1024)) (i32.store (i32.const 12) (i32.const 1))
         (i32.store (i32.const 1024) (local.get $parent)) (i32.store (i32.const 1028) (local.get $length))
         (i32.store8 (i32.const 1032) (i32.const 2)) (i32.store8 (i32.const 1045) (i32.const 1))
         (i32.store8 (i32.const 1046) (i32.const 3)) (i32.store16 (i32.const 1056) (i32.const 0x0201))",
    );
    let child = Child {
        object: "é".into(),
        write: WriteMode::Ensure,
        adopt: true,
        removal: Removal::Retain,
        readiness: Some(Readiness::Failed),
        ..Child::default()
    };
    assert_eq!(
        guest.load().call(request("é")),
        Ok(Answer::Desired(Desired { children: vec![child], ..Desired::default() }))
    );
}

#[test]
fn finalize_is_told_why_the_parent_leaves() {
    let program = Guest::default().load();
    let finalize = |why| program.call(Call { hook: Hook::Finalize(why), ..request("") });
    assert_eq!(finalize(Departure::Deleted), Ok(Answer::Done));
    assert_eq!(finalize(Departure::Deselected), Ok(Answer::Desired(Desired::default())));
}

#[test]
fn a_read_is_answered_refused_or_abandons_the_call() {
    let program = reader().load();
    assert_eq!(said(program.call(request("web"))), "found web");
    assert_eq!(said(program.call(request("forbidden"))), "no access");
    assert_eq!(program.call(request("uncached")), Err(CallError::Abandoned(Abandon)));
}

#[test]
fn a_select_carries_its_scope_and_selector() {
    let guest = Guest::new(
        r#"(import "pintle:plugin/cluster@1.0.0" "select"
             (func $select (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))"#,
        "(call $select (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 2) (i32.const 0) (i32.const 0)
           (local.get $parent) (local.get $length) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 1024))
         (call $say (i32.load (i32.load (i32.const 1028))) (i32.load offset=4 (i32.load (i32.const 1028))))",
    );
    assert_eq!(said(guest.load().call(request("app=web"))), "app=web in AllNamespaces");
}

#[test]
fn time_off_the_processor_is_not_charged_to_the_plugin() {
    assert_eq!(said(reader().load_with(short_time()).unwrap().call(request("slow"))), "at last");
}

#[test]
fn nothing_survives_a_call_or_a_trap() {
    let program = Guest::new(
        "(global $calls (mut i64) (i64.const 0))",
        "(global.set $calls (i64.add (global.get $calls) (i64.const 1)))
         (drop (memory.grow (i32.const 16)))
         (call $say_number (i64.add (global.get $calls) (i64.add (i64.load (i32.const 1024)) (i64.load (i32.const 1000000)))))
         (i64.store (i32.const 1024) (i64.const 10)) (i64.store (i32.const 1000000) (i64.const 100))
         (if (local.get $length) (then unreachable))",
    )
    .load();
    for _ in 0..500 {
        assert_eq!(said(program.call(request(""))), "1");
        assert_fault(program.call(request("trap")), FaultKind::Trap, "unreachable");
    }
}

#[test]
fn a_trap_carries_the_last_error_that_was_logged() {
    let guest = Guest::new(
        LOG,
        "(call $log (i32.const 3) (local.get $parent) (local.get $length))
         (call $log (i32.const 1) (local.get $parent) (i32.const 2)) unreachable",
    );
    let (result, lines) = logged(&guest.load(), "no port\nat lib.rs:7");
    assert_fault(result, FaultKind::Trap, "the plugin trapped: no port\\nat lib.rs:7");
    assert_eq!(lines, [(LogLevel::Error, "no port\nat lib.rs:7".into()), (LogLevel::Info, "no".into())]);
}

#[test]
fn a_trap_is_named() {
    for (body, name) in [
        ("(drop (i32.load (i32.const -8)))", "out of bounds memory access"),
        ("(call $reconcile (i32.const 0) (i32.const 0))", "call stack exhausted"),
        ("(i32.store8 (i32.const 1024) (i32.const 255)) (call $say (i32.const 1024) (i32.const 1))", "invalid utf-8"),
        ("(call $say (i32.const 1024) (i32.const -1))", "out of bounds"),
    ] {
        assert_fault(Guest::new("", body).load().call(request("")), FaultKind::Trap, name);
    }
}

#[test]
fn entropy_follows_the_seed_and_is_bounded() {
    let program = Guest::new(
        r#"(import "pintle:plugin/entropy@1.0.0" "bytes" (func $bytes (param i32 i32)))"#,
        "(call $bytes (select (i32.const -1) (i32.const 8) (local.get $length)) (i32.const 1024))
         (call $say_number (i64.load (i32.load (i32.const 1024))))",
    )
    .load();
    let draw = |seed| said(program.call(Call { seed: [seed; 32], ..request("") }));
    // The start of the ChaCha12 key stream for a key of zeroes.
    assert_eq!(draw(0), u64::from_le_bytes([0x9b, 0xf4, 0x9a, 0x6a, 0x07, 0x55, 0xf9, 0x53]).to_string());
    assert_ne!(draw(0), draw(1));
    assert_fault(program.call(request("all")), FaultKind::Trap, "past the limit of 65536");
}

#[test]
fn callers_beyond_the_pool_wait_even_with_the_largest_components() {
    let instances = |count| "(core instance (instantiate 0))".repeat(count);
    let like_python = format!(
        "(core module (func)) (core module (table 50000 funcref)) {} {}",
        instances(150),
        "(core instance (instantiate 1))".repeat(15)
    );
    let four_memories = format!("(core module (memory 1)) {}", instances(3));
    let sandbox = sandbox(2);
    let guest = Guest::new("", "(call $say (local.get $parent) (local.get $length))");
    std::thread::scope(|scope| {
        for items in [like_python, four_memories, String::new()] {
            let program = sandbox.load(&guest.component_with(&items), Limits::default()).unwrap();
            for program in vec![program; 4] {
                scope.spawn(move || (0..25).for_each(|_| assert_eq!(said(program.call(request("served"))), "served")));
            }
        }
    });
}

#[test]
fn a_call_that_needs_the_whole_pool_gets_it_while_other_components_are_dropped() {
    let sandbox = sandbox(1);
    let guest = Guest::new("", "(call $say (local.get $parent) (local.get $length))");
    let four_memories = format!("(core module (memory 1)) {}", "(core instance (instantiate 0))".repeat(3));
    let load = |items: &str| sandbox.load(&guest.component_with(items), Limits::default()).unwrap();
    let greedy = load(&four_memories);
    // The two meet within microseconds or not at all, so each round has them start a little further apart.
    for lead in (0..100).map(|round| Duration::from_micros(round * 5)) {
        let (passing, start) =
            (load(&format!("{four_memories} (core module)")), Instant::now() + Duration::from_millis(2));
        let spin_until = |time| while Instant::now() < time {};
        std::thread::scope(|scope| {
            scope.spawn(move || {
                spin_until(start + lead);
                drop(passing);
            });
            spin_until(start);
            assert_eq!(said(greedy.call(request("served"))), "served");
        });
    }
}
