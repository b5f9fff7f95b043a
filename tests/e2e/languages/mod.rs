//! Rust, Python and JavaScript as their authors meet them.

pub mod conformance;
mod metacontroller;
mod projects;
mod reviews;
mod tutorial;

use std::path::Path;
use std::time::{Duration, Instant};

use pintle_tests::*;

/// Each Python component and each new Rust project takes a minute or more, so those tests are for `make languages`.
fn languages() -> &'static [&'static str] {
    match std::env::var("PINTLE_LANGUAGES").as_deref() {
        Ok("all") => &["js", "python", "rust"],
        _ => &["js"],
    }
}

/// Starts a script in a folder, with the binary on its PATH.
fn shell(folder: &Path, script: &str) -> Process {
    let script = format!("PATH=$(dirname \"$0\"):$PATH\ncd \"$1\"\n{script}");
    pintle_under(&["sh", "-ec", &script], &[&folder.display().to_string()])
        .env("npm_config_prefer_offline", "true")
        .spawn()
}

/// Waits for as long as installing or compiling may take.
async fn patiently(process: &Process, is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20 * 60);
    while process.is_running() && !is_done() {
        assert!(Instant::now() < deadline, "the process takes too long");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Gives a project the repository's JavaScript SDK, whose dependencies are installed already.
fn link_js_sdk(project: &Path) {
    std::fs::create_dir(project.join("node_modules")).unwrap();
    std::os::unix::fs::symlink(repository().join("guest-sdk/js"), project.join("node_modules/pintle-sdk")).unwrap();
}

/// Returns all that the script printed.
async fn succeeds(folder: &Path, script: &str) -> String {
    let process = shell(folder, script);
    patiently(&process, || false).await;
    assert!(process.exit().await.success(), "this failed: {script}");
    process.log()
}
