use std::fs;

use serde_json::{Value, json};

use super::*;

const DECORATOR: &str = "
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: exposer}
spec:
  resources:
  - apiVersion: apps/v1
    resource: deployments
    annotationSelector: {matchAnnotations: {expose: 'yes'}, matchExpressions: [{key: off-limits, operator: DoesNotExist}]}
  attachments:
  - {apiVersion: networking.k8s.io/v1, resource: ingresses, updateStrategy: {method: RollingInPlace}}
  resyncPeriodSeconds:
  hooks:
    sync: {webhook: {url: 'http://hooks.tools:8080/expose'}}
    customize: {version: v2, webhook: {service: {name: hooks}, path: /related}}
";

/// The settings and the notes, or the error.
fn imported(controller: &str, hooks: &[&str], related: &[&str]) -> Result<(Value, String), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &&str| folder.path().join(name);
    let args = Metacontroller {
        files: vec![path(&"controller.yaml")],
        hooks: hooks.iter().map(path).collect(),
        related: related.iter().map(|name| (*name).to_owned()).collect(),
        output: path(&"shop"),
    };
    fs::write(&args.files[0], controller).unwrap();
    args.hooks.iter().for_each(|hook| fs::write(hook, "\u{feff}as it was\r\n").unwrap());
    let imported = import(&args).map_err(|error| format!("{error:#}"));
    assert_eq!(args.output.exists(), imported.is_ok());
    let (language, notes) = imported?;
    let read = |file: &str| fs::read_to_string(args.output.join(file)).unwrap();
    assert_eq!(Language::of(&args.output).unwrap(), language);
    assert_eq!(read(&format!("hooks/{}", hooks[0])), "\u{feff}as it was\r\n");
    Ok((read("metacontroller.json").parse().unwrap(), notes.join("\n")))
}

#[test]
fn the_manifest_asks_for_what_the_controller_names() {
    let (settings, _) = imported(DECORATOR, &["main.js", "related.js"], &["v1/secrets"]).unwrap();
    let (manifest, controller) = (&settings["manifest"], &settings["controllers"][0]);
    assert_eq!(manifest["parents"][0]["annotationSelector"], "expose=yes,!off-limits");
    let objects = json!([
        {"group": "networking.k8s.io", "kind": "Ingress", "verbs": ["read", "write", "adopt"]},
        {"group": "", "kind": "Secret", "verbs": ["read"]},
    ]);
    assert_eq!(manifest["access"], json!({"objects": objects, "crossNamespace": true}));
    assert_eq!(controller["children"][0]["method"], "InPlace");
    let hooks = json!({
        "sync": {"file": "main.js", "path": "/expose", "version": "v1"},
        "customize": {"file": "related.js", "path": "/related", "version": "v2"},
    });
    assert_eq!(controller["hooks"], hooks);
}

#[test]
fn what_is_not_carried_over_is_named() {
    let controller =
        DECORATOR.replace("path: /related", "timeout: 5s").replace("  attachments:", "    novel: 1\n  attachments:");
    let files = format!("{controller}---\n{{apiVersion: v1, kind: Service, metadata: {{name: hooks}}}}");
    let (_, notes) = imported(&files, &["sync.py"], &[]).unwrap();
    for part in ["spec.hooks.customize.webhook.timeout", "spec.resources[0].novel", "Service/hooks", "--related"] {
        assert!(notes.contains(part), "{part} in {notes}");
    }
}

#[test]
fn bad_input_is_named_and_makes_nothing() {
    let changed = |old, new| DECORATOR.replace(old, new);
    let cases = [
        (changed("RollingInPlace", "Rolling"), "sync.py", "updateStrategy.method: unknown variant `Rolling`"),
        (
            changed("ingresses", "widgets"),
            "sync.py",
            "controller.yaml:2: DecoratorController/exposer: networking.k8s.io/v1/widgets is unknown",
        ),
        (changed("    sync:", "    snyc:"), "sync.py", "spec.hooks: missing field `sync`"),
        (changed("DecoratorController", "Other"), "sync.py", "no CompositeController or DecoratorController"),
        (format!("{DECORATOR}---{DECORATOR}"), "sync.py", "another controller serves deployments too"),
        (DECORATOR.into(), "sync.jsonnet", "port the hook to Python or JavaScript"),
    ];
    for (controller, hook, expected) in cases {
        let error = imported(&controller, &[hook], &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
