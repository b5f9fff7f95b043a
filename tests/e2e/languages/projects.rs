//! `pintle new` and `pintle build`, outside the repository.

use std::fs;

use pintle_local::Tether;
use pintle_tests::*;

use super::{languages, link_js_sdk, succeeds};

#[tokio::test]
async fn a_missing_tool_gets_the_command_that_installs_it() {
    let temporary = Tether::new("pintle-new-").unwrap();
    let run = |arguments: &[&str]| pintle(arguments).folder(temporary.folder());
    let cases = [
        ("rust", "| sh -s -- --target wasm32-unknown-unknown`"),
        ("python", "`python3 -m venv python/.venv && python/.venv/bin/pip install componentize-py=="),
        ("js", "`conda install --channel conda-forge 'nodejs>=20.19'`"),
    ];
    for (language, command) in cases {
        run(&["new", language, "--lang", language]).succeeds().await;
        let build = run(&["build", language]).env("PATH", "").env("RUSTC", "rustc").env("VIRTUAL_ENV", "");
        assert_contains(build.fails().await, &["is not on the PATH", command]);
    }
    assert_contains(run(&["build", "js"]).fails().await, &["`(cd js && npm install)`"]);
}

#[tokio::test]
async fn a_javascript_plugin_that_cannot_be_loaded_fails_the_build_with_its_place() {
    let temporary = Tether::new("pintle-new-").unwrap();
    let dir = temporary.folder();
    link_js_sdk(dir);
    fs::write(dir.join("package.json"), r#"{"name": "shop"}"#).unwrap();
    let cases = [
        ("let a;\nlet = = 1;", ["index.js:2", "Unexpected"]),
        ("let a;\nthrow new Error('no shop');", ["index.js:2", "no shop"]),
    ];
    for (source, parts) in cases {
        fs::write(dir.join("index.js"), source).unwrap();
        assert_contains(pintle(&["build"]).folder(dir).fails().await, &parts);
    }
}

#[tokio::test]
async fn a_python_plugin_that_cannot_be_imported_fails_the_build_with_its_place() {
    let temporary = Tether::new("pintle-new-").unwrap();
    let dir = temporary.folder();
    fs::write(dir.join("pyproject.toml"), "[project]\nname = 'shop'").unwrap();
    fs::write(dir.join("plugin.py"), "import json\nimport absent").unwrap();
    let said = succeeds(dir, "! pintle build").await;
    assert_contains(&said, &["No module named 'absent' at plugin.py:2"]);
    assert!(!said.contains("Traceback"), "{said}");
}

#[tokio::test]
async fn site_has_the_same_children_in_every_language() {
    let temporary = Tether::new("pintle-site-").unwrap();
    let (file, example) = (temporary.folder().join("site.wasm"), "plugins/site/examples/hello.yaml");
    let expected = pintle(&["render", &plugin_path("site"), "-f", example]).folder(repository()).succeeds().await;
    assert_contains(&expected, &["kind: Deployment"]);
    for language in languages().iter().filter(|language| **language != "rust") {
        let file = file.display();
        let build = format!("pintle build guest-sdk/{language}/examples/site -o '{file}' >/dev/null 2>&1");
        let script = format!("{build}\npintle render '{file}' -f {example}");
        assert_eq!(succeeds(repository(), &script).await, expected, "{language}");
    }
}
