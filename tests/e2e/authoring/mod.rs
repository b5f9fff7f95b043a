//! The commands that a plugin's author uses: `test`, `diff`, `record`, `replay` and `completions`.

mod cases;
mod diff;
mod diff_offline;
mod recordings;
mod secrets;

use std::path::PathBuf;

use pintle_tests::*;

/// An empty folder.
fn scratch(test: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("authoring").join(test);
    std::fs::remove_dir_all(&folder).ok();
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// The file of a build that has other text of the same length in some places.
fn altered(test: &str, name: &str, changes: &[(&str, &str)]) -> String {
    let mut component = plugin(name);
    for (old, new) in changes {
        let places = component.windows(old.len()).enumerate().filter(|(_, bytes)| *bytes == old.as_bytes());
        let places: Vec<usize> = places.map(|(at, _)| at).collect();
        assert!(!places.is_empty(), "{name} has no {old:?}");
        places.into_iter().for_each(|at| component[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    save(test, &component)
}

fn save(test: &str, component: &[u8]) -> String {
    let file = scratch(&format!("{test}-build")).join("next.wasm");
    std::fs::write(&file, component).unwrap();
    file.display().to_string()
}

/// A build of `echo` that answers from `spec.data.next`.
fn next_echo(test: &str) -> String {
    save(test, &echo_reading("/spec/data/next"))
}

/// An Echo's spec, with what [`next_echo`] makes of it.
fn evolving(mut spec: Value, next: Value) -> Value {
    spec["data"] = json!({"next": next});
    spec
}

fn note(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

fn secret(name: &str, values: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})
}

fn deployment(name: &str, app: &str, image: &str, replicas: Option<u32>) -> Value {
    let template =
        json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

/// Someone who may do this to everything in the test's namespace, and so finds no other test's host.
async fn user_who_may(cluster: &Cluster, verbs: &[&str]) -> User {
    let user = cluster.user();
    cluster.grant(&user, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}])).await;
    user
}

fn pintle_as(user: &User, cluster: &Cluster, arguments: &[&str]) -> Run {
    pintle(&[arguments, &["-n", cluster.namespace()]].concat()).env("KUBECONFIG", &user.kubeconfig)
}

/// The host takes note of a pass just after it has written the status.
async fn record(user: &User, cluster: &Cluster, arguments: &[&str]) -> String {
    eventually("a recording", async || {
        let output = pintle_as(user, cluster, &[&["record"], arguments].concat()).output().await;
        ensure(output.code == Some(0), &output.stderr).map(|()| output.stdout)
    })
    .await
}

/// Checks the exit code, and returns all that was printed.
async fn ending(code: i32, run: Run) -> String {
    let Output { code: actual, stdout, stderr } = run.output().await;
    assert_eq!(actual, Some(code), "{stdout}{stderr}");
    stdout + &stderr
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let script = pintle(&["completions", "bash"]).succeeds().await;
    let file = scratch("completions").join("pintle.bash");
    std::fs::write(&file, script).unwrap();
    for (words, expected) in [("pintle rep", "replay\n"), ("pintle test --up", "--update\n")] {
        let complete =
            r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _pintle pintle "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        let line = format!(r#"source "$0"; COMP_WORDS=({words}); {complete}; echo "${{COMPREPLY[@]}}""#);
        let output = std::process::Command::new("bash").args(["-c", &line]).arg(&file).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    }
    assert_contains(pintle(&["completions", "zsh"]).succeeds().await, &["#compdef pintle"]);
}

#[tokio::test]
async fn no_color_wins_over_a_wish_for_colour() {
    for arguments in [["--help"], ["nonsense"]] {
        let has_colour = async |no_color: &str| {
            let output = pintle(&arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().await;
            (output.stdout + &output.stderr).contains('\u{1b}')
        };
        assert_eq!((has_colour("").await, has_colour("1").await), (true, false));
    }
}
