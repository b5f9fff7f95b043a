//! What each release has promised. Its files are in `tests/released/<version>`, and never change.

mod dump;
mod freeze;
mod surface;

use std::path::PathBuf;

use pintle_tests::*;

use crate::languages::conformance::conforms;

fn releases() -> Vec<String> {
    let folders = std::fs::read_dir(repository().join("tests/released")).unwrap();
    let versions: Vec<String> = folders.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    assert!(!versions.is_empty());
    versions
}

fn file(release: &str, name: &str) -> PathBuf {
    repository().join("tests/released").join(release).join(name)
}

fn read(release: &str, name: &str) -> String {
    std::fs::read_to_string(file(release, name)).unwrap()
}

#[tokio::test]
async fn a_rust_plugin_of_each_release_still_conforms() {
    for release in releases() {
        conforms(&format!("released/{release}/echo"), "misbehave.rs:").await;
    }
}

#[tokio::test]
async fn a_javascript_plugin_of_each_release_still_conforms() {
    for release in releases() {
        conforms(&format!("released/{release}/echo-js"), "misbehave.ts:").await;
    }
}

#[tokio::test]
async fn a_recording_of_each_release_still_replays() {
    for release in releases() {
        let output = pintle(&["replay", &file(&release, "recording.json").to_string_lossy()]).output().await;
        assert_eq!(output.code, Some(0), "{output:?}");
        assert_contains(
            output.stdout + &output.stderr,
            &["the same answer, but for the values that are masked", "colour: green"],
        );
    }
}

#[test]
fn the_contract_of_each_release_differs_only_in_its_comments() {
    let words = |wit: &str| -> Vec<String> {
        let code = wit.lines().filter_map(|line| line.split("//").next());
        code.flat_map(str::split_whitespace).map(str::to_owned).collect()
    };
    let present = std::fs::read_to_string(repository().join("wit/plugin.wit")).unwrap();
    for release in releases() {
        let advice = "that breaks compiled plugins: see \"A contract option\" in CONTRIBUTING.md";
        assert!(
            words(&read(&release, "plugin.wit")) == words(&present),
            "the WIT of {release} has changed, and {advice}"
        );
    }
}
