//! `pintle test`: the first-party plugins' cases, and what the command makes of good and bad ones.

use std::path::PathBuf;

use pintle_tests::*;

/// A plugin's folder with this one file of cases.
fn folder_with(test: &str, cases: impl AsRef<[u8]>) -> PathBuf {
    let folder = super::scratch(test);
    std::fs::create_dir_all(folder.join("tests")).unwrap();
    std::fs::write(folder.join("tests/a.yaml"), cases).unwrap();
    folder
}

fn test(plugin: &str, folder: &PathBuf, options: &[&str]) -> Run {
    pintle(&[&["test", "--plugin", &plugin_path(plugin)], options].concat()).folder(folder)
}

/// A case about an Echo with this spec, on two lines.
fn echo(spec: &str) -> String {
    format!("given:\n  parent: {{apiVersion: test.pintle.dev/v1, kind: Echo, metadata: {{name: a}}, spec: {spec}}}\n")
}

const SITE: &str = "\
given:
  parent:
    apiVersion: apps.pintle.dev/v1alpha1
    kind: Site
    metadata: {name: web}
    spec: {replicas: 2}
";

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, imag: busybox}]}}";

#[tokio::test]
async fn the_cases_of_every_first_party_plugin_pass() {
    for folder in std::fs::read_dir(repository().join("plugins")).unwrap() {
        let folder = folder.unwrap().path();
        let said = test(folder.file_name().unwrap().to_str().unwrap(), &folder, &[]).succeeds().await;
        assert_contains(said, &["ok      tests/", " passed, 0 failed"]);
    }
}

#[tokio::test]
async fn each_expectation_that_does_not_hold_is_named_with_its_line() {
    let expect = "\
expect:
  children: {ConfigMap/web: ready, Deployment/web: ready}
  objects:
    Deployment/web:
      spec:
        replicas: 3
    Service/web: null
  status: {observedGeneration: 2}
  conditions: {Ready: true}
  writes: []
  events: [Started]
  wake: 5m
  snapshot: []
";
    let folder = folder_with("mismatches", format!("{SITE}{expect}---\nname: fine\n{SITE}expect: {{wake: never}}"));
    let output = test("site", &folder, &[]).output().await;
    assert_eq!(output.code, Some(1), "{output:?}");
    let parts = [
        "FAILED  tests/a.yaml:1\n",
        "tests/a.yaml:8: expect.children.Deployment/web: expected ready, found progressing",
        "tests/a.yaml:8: expect.children.Service/web: expected nothing, found ready",
        "tests/a.yaml:12: expect.objects.Deployment/web.spec.replicas: expected 3, found 2",
        "tests/a.yaml:13: expect.objects.Service/web: ",
        "tests/a.yaml:14: expect.status.observedGeneration: expected 2, found 1",
        "tests/a.yaml:15: expect.conditions.Ready: expected true, found false",
        "tests/a.yaml:16: expect.writes: ",
        "tests/a.yaml:17: expect.events: expected [Started], found []",
        "tests/a.yaml:18: expect.wake: expected \"5m\", found never",
        "tests/a.yaml:19: expect.snapshot: ",
        "ok      tests/a.yaml:21 fine\n1 passed, 1 failed\n",
    ];
    assert_contains(&output.stdout, &parts);
    assert!(!output.stdout.contains('\u{1b}'));
    assert_contains(test("site", &folder, &["--filter", "fine"]).succeeds().await, &["1 passed, 0 failed"]);
    let coloured = test("site", &folder, &[]).env("NO_COLOR", "").env("CLICOLOR_FORCE", "1").output().await;
    assert_contains(coloured.stdout, &["\u{1b}[31mFAILED"]);
}

#[tokio::test]
async fn an_update_changes_only_what_differs_and_then_the_cases_pass() {
    let case = |replicas: &str, conditions: &str, expect: &str| {
        let steps = format!("steps:\n- ready: all  # soon\n  expect:\n    conditions:{conditions}\n");
        let first = format!(
            "# Stays.\n{SITE}expect:\n  objects: {{Deployment/web: {{spec: {{replicas: {replicas}}}}}}}\n{steps}"
        );
        format!("\u{feff}{first}---\n{SITE}expect:{expect}").replace('\n', "\r\n")
    };
    let folder = folder_with("update", case("3", " {Ready: 'False'}", "\n"));
    assert_contains(
        test("site", &folder, &[]).output().await.stdout,
        &["nothing is expected yet", "0 passed, 2 failed"],
    );
    assert_contains(test("site", &folder, &["--update"]).succeeds().await, &["0 passed, 2 updated, 0 failed"]);
    let updated = std::fs::read_to_string(folder.join("tests/a.yaml")).unwrap();
    let children = "\n  children: {ConfigMap/web: ready, Deployment/web: progressing, Service/web: ready}\n";
    assert!(updated.starts_with(&case("2", " {Ready: \"True\"}", children)), "{updated}");
    assert_contains(&updated, &["  snapshot:\r\n", "clusterIP: None"]);
    assert_contains(test("site", &folder, &["--update"]).succeeds().await, &["2 passed, 0 updated"]);
}

#[tokio::test]
async fn blank_objects_get_a_parent_that_is_patched() {
    let example = repository().join("plugins/reloader/examples/reloaded.yaml");
    let folder = folder_with("patched", format!("given: {{files: {}}}\nexpect:\n  objects:\n", json!(example)));
    test("reloader", &folder, &["--update"]).succeeds().await;
    let updated = std::fs::read_to_string(folder.join("tests/a.yaml")).unwrap();
    assert_contains(updated, &["  objects:\n    parent:\n", "reloader.pintle.dev/seen"]);
}

#[tokio::test]
async fn a_fault_of_the_plugin_fails_a_case_and_no_update_hides_it() {
    let waiting = "{object: {apiVersion: v1, kind: Pod, metadata: {name: first}}}";
    let crd = "  files: crd.json\n";
    let widget = "{objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {sise: 1}}]}";
    for (case, expected) in [
        (echo("{misbehave: {neverSettle: child}}"), "the plugin never settles"),
        (echo("{misbehave: {neverSettle: status}}"), "the plugin never settles"),
        (
            echo("{children: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}, random: /data/x}]}"),
            "never settles",
        ),
        (echo("{misbehave: {panic: no port}}"), "PluginTrapped"),
        (echo("{misbehave: {badJson: child}}"), "InvalidJson"),
        (echo(&format!("{{objects: [{POD}]}}")), "spec.containers[0].imag: unknown field, did you mean `image`?"),
        (
            echo(&format!("{{children: [{waiting}, {{object: {POD}, after: [{{kind: Pod, name: first}}]}}]}}")),
            "Pod/p would be refused",
        ),
        (echo("{objects: [{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: d}}]}"), "Deploymnet/d is refused"),
        (echo(widget) + crd, "spec.sise: unknown field, did you mean `size`?"),
        (
            echo("{wakeAfter: 1ms}") + "steps: [advance: 1h]\n",
            "a.yaml:3: steps[0].advance: the plugin is due more than",
        ),
        (echo("{}") + "steps:\n- ready: Job/x\n", "a.yaml:4: steps[0].ready: there is no Job/x"),
        (
            echo("{}") + "steps:\n- edit:\n    spec: {prunning: hold}\n",
            "a.yaml:5: steps[0].edit.spec.prunning: unknown field",
        ),
        (
            echo("{}") + "  config:\n    labels: 3\n",
            "a.yaml:4: echo cannot start: its configuration is not valid: labels",
        ),
        (echo("{prunning: hold}"), "a.yaml:2: given.parent.spec.prunning: unknown field"),
    ] {
        let folder = folder_with("faults", &case);
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        });
        std::fs::write(folder.join("tests/crd.json"), crd.to_string()).unwrap();
        let output = test("echo", &folder, &["--update"]).output().await;
        assert_eq!(output.code, Some(1), "{case}{output:?}");
        assert_contains(output.stdout, &[expected]);
        assert_eq!(std::fs::read_to_string(folder.join("tests/a.yaml")).unwrap(), case);
    }
}

#[tokio::test]
async fn trouble_that_a_case_expects_does_not_fail_it() {
    let cases = [
        echo(&format!("{{objects: [{POD}]}}")) + "expect: {children: {Pod/p: invalid}}",
        echo("{misbehave: {trap: true}}") + "expect: {conditions: {Stalled: {reason: PluginTrapped}}}",
        echo("{misbehave: {fail: {transient: true}}}")
            + "expect: {conditions: {Reconciling: true}, events: [Scripted]}",
        echo("{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}]}")
            + "  children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}]\n"
            + "expect: {writes: [create ConfigMap/new, delete ConfigMap/old]}",
    ];
    assert_contains(test("echo", &folder_with("excused", cases.join("\n---\n")), &[]).succeeds().await, &["4 passed"]);
}

#[tokio::test]
async fn what_is_no_case_ends_the_run_with_its_file_line_and_field() {
    for (text, expected) in [
        ("# nothing\n".to_owned(), "there is no case: write one in tests/NAME.yaml"),
        ("words".to_owned(), "tests/a.yaml:1: expected a case"),
        ("apiVersion: v1\nkind: Pod".to_owned(), "tests/a.yaml:1: this is an object, not a case"),
        ("name: a".to_owned(), "tests/a.yaml:1: missing field `given`"),
        (format!("{SITE}  tiem: 1"), "tests/a.yaml:7: given.tiem: unknown field"),
        (format!("{SITE}  time: noon"), "tests/a.yaml:7: given.time: write a time"),
        (format!("{SITE}  files: [gone.yaml]"), "tests/a.yaml:7: given.files[0]: there is no tests/gone.yaml"),
        (format!("{SITE}expect:\n  childs: {{}}"), "tests/a.yaml:8: expect.childs: unknown field"),
        (format!("{SITE}expect:\n  children:\n    web: ready"), "tests/a.yaml:9: expect.children.web: name an object"),
        (
            format!("{SITE}expect:\n  children:\n    Job/a: done"),
            "tests/a.yaml:9: expect.children.Job/a: must be one of",
        ),
        (format!("{SITE}steps:\n- ready: all\n- advance: soon"), "tests/a.yaml:9: steps[1].advance: write a time"),
        (format!("{SITE}steps:\n- restart: 3"), "tests/a.yaml:8: steps[0].restart: invalid type"),
        (
            format!("{SITE}steps:\n- apply:\n  - {{kind: Pod}}"),
            "tests/a.yaml:9: steps[0].apply[0].apiVersion: is required",
        ),
    ] {
        let output = test("site", &folder_with("malformed", &text), &[]).output().await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(2), ""), "{text}");
        assert_contains(output.stderr, &[expected]);
    }
    let output = test("site", &folder_with("malformed", SITE), &["--filter", "other"]).output().await;
    assert_eq!(output.code, Some(2));
    assert_contains(output.stderr, &["no case has `other`"]);
}

#[tokio::test]
async fn the_offline_schemas_refuse_what_the_api_server_refuses() {
    let cluster = Cluster::shared().await;
    let pod = |container: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}});
    let with = |field: &str, value: Value| pod(json!({"name": "c", "image": "app", field: value}));
    let named = |kind: &str, metadata: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
    let objects = [
        (with("ports", json!([{"containerPort": 80, "protocol": "UDP"}])), true),
        (with("resources", json!({"limits": {"cpu": 0.5, "memory": "1e9"}})), true),
        (with("readinessProbe", json!({"tcpSocket": {"port": "http"}})), true),
        (with("imagePullPolicy", json!("")), true),
        (named("ConfigMap", json!({"name": "a.b", "labels": {"a.b/c_d": ""}})), true),
        (with("port", json!(80)), false),
        (with("ports", json!([{"containerPort": "80"}])), false),
        (with("ports", json!([{"name": "http"}])), false),
        (with("env", json!([{"name": "PORT", "value": 80}])), false),
        (with("imagePullPolicy", json!("always")), false),
        (with("resources", json!({"limits": {"memory": "1GB"}})), false),
        (pod(json!({"name": "My_App", "image": "app"})), false),
        (named("ConfigMap", json!({"name": "Upper"})), false),
        (named("ConfigMap", json!({"name": "a", "labels": {"a": "b c"}})), false),
        (json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "plain!"}}), false),
    ];
    let mut cases = Vec::new();
    for (object, is_valid) in &objects {
        let verdict =
            cluster.kubectl(&["apply", "--server-side", "--dry-run=server", "-f-"]).input(object).output().await;
        assert_eq!(verdict.code == Some(0), *is_valid, "{object}: {verdict:?}");
        let reason = if *is_valid { "Ready" } else { "ChildInvalid" };
        let expect = format!("  autoReady: true\nexpect: {{conditions: {{Ready: {{reason: {reason}}}}}}}\n");
        cases.push(echo(&json!({"objects": [object]}).to_string()) + &expect);
    }
    test("echo", &folder_with("schemas", cases.join("---\n")), &[]).succeeds().await;
}
