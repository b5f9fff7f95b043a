//! Hands libFuzzer's inputs to the target that `PINTLE_FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<pintle_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("PINTLE_FUZZ_TARGET").unwrap_or_default();
    pintle_fuzz::TARGETS.iter().find(|(known, _)| *known == name).expect("PINTLE_FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(&String::from_utf8_lossy(input));
});
