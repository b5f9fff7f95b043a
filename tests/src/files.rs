//! Where the repository, the binary and the built plugins are.

use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the repository")
}

/// A path in Cargo's target folder.
pub(crate) fn target(path: &str) -> PathBuf {
    let test_binary = std::env::current_exe().expect("the test binary has a path");
    let is_target = |folder: &&Path| ["debug", "release"].iter().any(|it| test_binary.starts_with(folder.join(it)));
    test_binary.ancestors().find(is_target).expect("tests are built with the dev or the release profile").join(path)
}

pub(crate) fn built(path: &str) -> PathBuf {
    let path = target(path);
    assert!(path.exists(), "{} is missing: run `make plugins`", path.display());
    path
}

/// The component built from `plugins/<name>`, or the one that is kept as `released/<version>/<name>`.
pub fn plugin_path(name: &str) -> String {
    let file = format!("{name}.wasm");
    let is_kept = name.starts_with("released/");
    if is_kept { repository().join("tests").join(file) } else { built(&format!("plugins/{file}")) }
        .display()
        .to_string()
}

pub fn plugin(name: &str) -> Vec<u8> {
    std::fs::read(plugin_path(name)).expect("the plugin is readable")
}

/// The same plugin with another digest for each `build`, by way of a custom section.
pub fn rebuilt(name: &str, build: u8) -> Vec<u8> {
    [plugin(name).as_slice(), &[0, 7, 5], b"build", &[build]].concat()
}

/// A version of `echo` that answers from the spec at this JSON pointer, in each parent that has one.
pub fn echo_reading(pointer: &str) -> Vec<u8> {
    const MARKER: &[u8] = b"echo-build:   ";
    let mut component = plugin("echo");
    let found = component.windows(MARKER.len()).position(|window| window == MARKER);
    let start = found.expect("echo has its marker") + MARKER.trim_ascii_end().len();
    component[start..start + pointer.len()].copy_from_slice(pointer.as_bytes());
    component
}
