//! What is loaded, and how the rest is refused.

use pintle_sandbox::{Limits, LoadError, MAX_COMPONENT_SIZE, read_component};

use crate::guest::{Guest, LOG, SANDBOX};

fn refusal(bytes: &[u8]) -> String {
    SANDBOX.load(bytes, Limits::default()).unwrap_err().to_string()
}

/// Replaces each occurrence with text of the same length.
fn renamed(mut component: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    while let Some(at) = component.windows(old.len()).position(|window| window == old.as_bytes()) {
        component[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    component
}

#[test]
fn a_program_knows_its_manifest_size_and_digest() {
    let component = Guest::default().component();
    let program = SANDBOX.load(&component, Limits::default()).unwrap();
    assert_eq!((program.manifest().name.as_str(), program.size()), ("guest", component.len()));
    assert_eq!(program.digest(), format!("sha256:{}", pintle_plan::text::digest(&component, 64)));
}

#[test]
fn a_compiler_that_is_killed_or_does_not_start_is_no_fault_of_the_component() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("compile");
    std::fs::write(&script, "kill -9 $$").unwrap();
    for (program, cause) in [("/bin/sh", "was killed"), ("/no/such/program", "does not start")] {
        let compiler = pintle_sandbox::Compiler {
            program: program.into(),
            subcommand: script.display().to_string().leak(),
            environment: &[],
            memory: 1 << 30,
            time: std::time::Duration::from_secs(60),
            in_turn_from: 0,
            turn: Default::default(),
        };
        let options = pintle_sandbox::Options { cache_dir: None, concurrency: 1, compiler: Some(compiler) };
        let loaded =
            pintle_sandbox::Sandbox::new(options).unwrap().load(&Guest::default().component(), Limits::default());
        assert!(matches!(&loaded, Err(LoadError::Interrupted(said)) if said.contains(cause)), "{loaded:?}");
    }
}

#[test]
fn each_kind_of_wrong_file_has_its_own_message() {
    let good = Guest::new(LOG, "").component();
    let http = r#"(import "wasi:http/outgoing-handler@0.2.0" "handle" (func))"#;
    let five_memories = format!("(core module (memory 1)) {}", "(core instance (instantiate 0))".repeat(4));
    for (bytes, expected) in [
        (Vec::new(), "it is empty"),
        (good[..3].to_vec(), "it is truncated"),
        (good[..good.len() / 2].to_vec(), "it is truncated"),
        (wat::parse_str("(module)").unwrap(), "it is a core WebAssembly module"),
        (b"(component)".to_vec(), "it is text"),
        (b"\x7fELF\0\0".to_vec(), "it is not a WebAssembly component:"),
        (wat::parse_str("(component)").unwrap(), "it does not export `pintle:plugin/manifest`"),
        (renamed(good.clone(), "plugin/policy", "plugin/police"), "it does not export `pintle:plugin/policy`"),
        (Guest::new(http, "").component(), "it imports `wasi:http/outgoing-handler@0.2.0`"),
        (renamed(good.clone(), "@1.0.0", "@2.0.0"), "it is built for version 2.0.0 of the contract"),
        (renamed(good.clone(), "finalize", "finalise"), "it does not fit the contract"),
        (renamed(good.clone(), "best-effort", "best-effect"), "it does not fit the contract"),
        (renamed(good.clone(), "\"hooks\"", "\"hoops\""), "its manifest is not valid"),
        (Guest::default().component_with(&five_memories), "it is not a WebAssembly component that this host can run"),
    ] {
        let message = refusal(&bytes);
        assert!(message.starts_with(expected), "expected `{expected}`: {message}");
    }
}

#[test]
fn a_component_cut_anywhere_is_refused() {
    let good = Guest::default().component();
    for length in (1..good.len() / 2).step_by(97) {
        let message = refusal(&good[..length]);
        assert!(message.contains("truncated") || message.contains("does not export"), "{length}: {message}");
    }
}

#[test]
fn a_later_minor_version_loads_if_it_uses_nothing_new() {
    let component = renamed(Guest::new(LOG, "").component(), "@1.0.0", "@1.1.0");
    assert_eq!(SANDBOX.load(&component, Limits::default()).unwrap().manifest().name, "guest");
}

#[test]
fn only_a_regular_file_within_the_size_limit_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plugin.wasm");
    assert!(matches!(read_component(&path), Err(LoadError::Unreadable(_))));
    assert!(matches!(read_component(folder.path()), Err(LoadError::NotAFile)));
    std::fs::write(&path, "bytes").unwrap();
    assert_eq!(read_component(&path).unwrap(), b"bytes");
    std::fs::File::create(&path).unwrap().set_len(MAX_COMPONENT_SIZE as u64 * 2).unwrap();
    assert_eq!(
        read_component(&path).unwrap_err().to_string(),
        "it has 128 MiB, past the limit of 64 MiB for a component"
    );
}
