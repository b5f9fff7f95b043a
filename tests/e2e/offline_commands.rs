//! `build`, `inspect` and `render`, which need no cluster.

use pintle_tests::*;

const SITE: &str = "
apiVersion: apps.pintle.dev/v1alpha1
kind: Site
metadata: {name: web}
spec: {image: 'nginx:1', replicas: 2, content: Hello}
";

fn render(plugin: &str, input: impl ToString, options: &[&str]) -> Run {
    pintle(&[&["render", &plugin_path(plugin), "-f", "-"], options].concat()).input(input)
}

async fn json_of(run: Run) -> Value {
    serde_json::from_str(&run.succeeds().await).unwrap()
}

/// The children of an Echo, and what is said about them.
async fn render_echo(input: impl ToString) -> (Value, String) {
    let output = render("echo", input, &["-o", "json"]).output().await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    (serde_json::from_str::<Value>(&output.stdout).unwrap()["items"].take(), output.stderr)
}

fn echo(spec: Value) -> Value {
    json!({"apiVersion": "test.pintle.dev/v1", "kind": "Echo", "metadata": {"name": "parent"}, "spec": spec})
}

fn object(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}})
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

#[tokio::test]
async fn inspect_shows_the_manifest_the_access_and_the_size() {
    let path = plugin_path("site");
    let summary = pintle(&["inspect", &path]).succeeds().await;
    assert_contains(&summary, &["Site (apps.pintle.dev/v1alpha1), as owner"]);
    assert_contains(&summary, &["Deployment.apps: "]);
    let details = json_of(pintle(&["inspect", &path, "-o", "json"])).await;
    assert_eq!(details["manifest"]["crds"][0]["metadata"]["name"], "sites.apps.pintle.dev");
    assert_eq!(details["size"], plugin("site").len());
    assert_contains(&summary, &[details["digest"].as_str().unwrap()]);
}

#[tokio::test]
async fn an_error_is_one_line_and_wrong_usage_has_its_own_code() {
    let folder = env!("CARGO_TARGET_TMPDIR");
    std::fs::write(format!("{folder}/half.wasm"), &plugin("site")[..5000]).unwrap();
    for (arguments, expected) in [
        (["inspect", "half.wasm"], "error: cannot load half.wasm: it is truncated"),
        (["inspect", "no\nsuch.wasm"], "error: cannot load no\\nsuch.wasm: it cannot be read"),
        (["build", "."], "error: . has no Cargo.toml"),
    ] {
        let output = pintle(&arguments).folder(folder).env("RUST_BACKTRACE", "1").output().await;
        assert_eq!((output.code, output.stderr.lines().count()), (Some(2), 1), "{output:?}");
        assert_contains(&output.stderr, &[expected]);
    }
    assert_eq!(pintle(&["render"]).output().await.code, Some(2));
}

#[tokio::test]
async fn build_without_rust_says_how_to_install_it() {
    let run = pintle(&["build", "plugins/site"]).folder(repository()).env("PATH", "/nowhere").env("RUSTC", "rustc");
    assert_contains(run.fails().await, &["--target wasm32-unknown-unknown"]);
}

#[tokio::test]
async fn a_site_renders_as_a_list_of_its_three_children() {
    let list = json_of(render("site", SITE, &["-n", "shop", "-o", "json"])).await;
    assert_eq!((&list["apiVersion"], &list["kind"]), (&json!("v1"), &json!("List")));
    let children = list["items"].as_array().unwrap();
    let of_kind = |kind: &str| children.iter().find(|child| child["kind"] == kind).unwrap();
    assert_eq!(children.len(), 3);
    assert_eq!(of_kind("ConfigMap")["data"]["index.html"], "Hello");
    assert_eq!(of_kind("Service")["metadata"]["namespace"], "shop");
    assert_eq!(of_kind("Deployment")["spec"]["replicas"], 2);
    for leftover in ["pintle.dev/mark", "pintle.dev/owner", "ownerReferences", "uid", "resourceVersion", "status"] {
        assert!(!list.to_string().contains(&format!("\"{leftover}\"")), "{leftover} in {list:#}");
    }
}

#[tokio::test]
async fn children_behind_others_are_rendered_in_order() {
    let (children, _) = render_echo(echo(json!({"children": [
        {"object": object("ConfigMap", "last"), "after": [{"kind": "PersistentVolumeClaim", "name": "second"}]},
        {"object": object("PersistentVolumeClaim", "second"), "after": [{"kind": "ConfigMap", "name": "first"}]},
        {"object": object("ConfigMap", "first"), "readiness": "progressing"},
    ]})))
    .await;
    let expected =
        [object("ConfigMap", "first"), object("PersistentVolumeClaim", "second"), object("ConfigMap", "last")];
    assert_eq!(children, json!(expected));
}

#[tokio::test]
async fn the_plugin_reads_the_other_objects_in_the_input() {
    let settings = with(object("ConfigMap", "settings"), "data", json!({"colour": "green"}));
    let copy = json!({"from": {"kind": "ConfigMap", "name": "settings"}, "path": "/data", "to": "/data"});
    let parent = echo(json!({"children": [{"object": object("ConfigMap", "copy"), "copy": [copy]}]}));
    let (children, _) = render_echo(format!("{parent}{settings}")).await;
    assert_eq!(children, json!([with(object("ConfigMap", "copy"), "data", json!({"colour": "green"}))]));
}

#[tokio::test]
async fn the_configuration_is_checked_and_reaches_the_plugin() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/configured-echo.json");
    std::fs::write(file, echo(json!({"objects": [object("ConfigMap", "child")]})).to_string()).unwrap();
    let run =
        |config: &str| pintle(&["render", &plugin_path("echo"), "-f", file, "-ojson", "--config=-"]).input(config);
    assert_eq!(json_of(run("labels: {team: shop}")).await["items"][0]["metadata"]["labels"], json!({"team": "shop"}));
    assert_contains(run("#\nlabels: 3").fails().await, &["stdin:2: ", "its configuration is not valid: labels"]);
}

#[tokio::test]
async fn a_generated_value_is_left_out_and_named() {
    let secret = with(object("Secret", "login"), "data", json!({"user": "YXBw"}));
    let (children, notes) =
        render_echo(echo(json!({"children": [{"object": secret, "generate": [{"key": "password"}]}]}))).await;
    assert_eq!(children, json!([secret]));
    assert_contains(&notes, &["Secret/login in default is printed without password"]);
}

#[tokio::test]
async fn what_cannot_be_rendered_is_an_error_and_prints_nothing() {
    let child = object("ConfigMap", "child");
    let parent = echo(json!({"objects": [child]}));
    for (plugin, input, expected) in [
        ("site", child.to_string(), "the input holds no parent: site serves Site"),
        ("site", String::new(), "but the input has nothing"),
        ("site", SITE.replace("Site", "site"), "but the input has site (apps.pintle.dev/v1alpha1)"),
        ("site", SITE.replace("web", "My Web"), "stdin:4: metadata.name: must be up to 253 of a-z"),
        ("site", SITE.replace("replicas", "replcas"), "stdin:5: spec.replcas: unknown field, did you mean `replicas`?"),
        ("site", SITE.replace("v1alpha1", "v9"), "apps.pintle.dev/v9"),
        ("site", format!("{SITE}---{SITE}"), "stdin:7: Site/web in default is also at stdin:2"),
        ("site", format!("{SITE}kind: Site"), "stdin:6: the key `kind` appears twice"),
        ("echo", echo(json!({"misbehave": {"panic": "no port"}})).to_string(), "PluginTrapped"),
        ("echo", echo(json!({"misbehave": {"fail": {"message": "no image"}}})).to_string(), "no image"),
        ("echo", echo(json!({"objects": [object("Nonsense", "child")]})).to_string(), "Nonsense"),
        ("echo", format!("{parent}{child}"), "its child ConfigMap/child is refused"),
    ] {
        let output = render(plugin, input, &[]).output().await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(2), ""), "{expected}: {}", output.stderr);
        assert_contains(&output.stderr, &[expected]);
    }
}

#[tokio::test]
async fn yaml_is_read_and_written_as_kubectl_reads_it() {
    let spec = r#"{
      numbers: [0640, 0x1F, 1_000, 1e3, 0.5, 1000000, 9007199254740993, -9223372036854775808],
      words: [on, No, y, 2030-01-02, 1:30, "yes", "off", "n", "0755", "1e3", "1_000", "null", "<<", "a: b", ""],
      lines: ["a\n\tb\n", "a\n\n", " a\nb", "a \nb", "a\r\nb", "\e\N\L😀", "---\n...\n# c"],
      merged: {a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}, 80: port}"#;
    let child =
        format!("{{apiVersion: example.com/v1, kind: Thing, metadata: {{name: a, namespace: default}}, spec: {spec}}}");
    let parent =
        format!("apiVersion: test.pintle.dev/v1\nkind: Echo\nmetadata: {{name: a}}\nspec:\n  objects:\n  - {child}");
    let cluster = Cluster::shared().await;
    let read_by_kubectl = |yaml: String| {
        json_of(
            cluster
                .in_namespace("default")
                .kubectl(&["patch", "--local", "--type=merge", "-p={}", "-o=json", "-f=-"])
                .input(yaml),
        )
    };
    let expected = read_by_kubectl(format!("---\n{child}")).await;
    assert_eq!(expected["spec"]["numbers"][6], 9_007_199_254_740_993_i64);
    assert_eq!(render_echo(&parent).await.0, json!([expected]));
    assert_eq!(read_by_kubectl(render("echo", &parent, &[]).succeeds().await).await, expected);
}

#[tokio::test]
async fn kubectl_applies_what_is_rendered() {
    let cluster = Cluster::shared().await;
    let yaml = render("site", SITE.replace("Hello", "'off'"), &["-n", cluster.namespace()]).succeeds().await;
    cluster.kubectl(&["apply", "-f", "-"]).input(yaml).succeeds().await;
    cluster.object("ConfigMap", "web").has("/data/index.html", "off").await;
    cluster.object("Deployment", "web").has("/status/readyReplicas", 2).await;
}
