//! Specs that are refused, and some that only look odd.

use super::*;

const PASSWORD: &str = "opensesame";

/// Each with the end of the field's name.
fn invalid_specs() -> Vec<(Value, &'static str)> {
    let yaml = |text: &str| json!({"podSpec": text.replace("PASSWORD", PASSWORD)});
    let with = |fields: Value| yaml(&container(fields));
    let set = |name: &str, file: &str| json!({"name": name, "mountPath": format!("/{file}"), "files": {file: ""}});
    let beside_a_set = |filesystem: Value| json!({"podSpec": container(json!({"files": [set("a", "f")]})), "filesystems": [filesystem]});
    let gpu = |model: &str| json!({"type": "nvidia.com/gpu", "count": 1, "gpu": model});
    let definitions = "{containers: [{name: a, image: a}], customResourceDefinitions: [{name: a/b, spec: {}}]}";
    vec![
        (yaml("containers: [{password: PASSWORD"), "spec.podSpec"),
        (yaml("PASSWORD"), "spec.podSpec"),
        (yaml(&"[".repeat(10_000)), "spec.podSpec"),
        (yaml("containers: []"), "podSpec.containers"),
        (yaml("sidecars: []"), "podSpec.sidecars"),
        (yaml("containers: [{name: a, image: a}, {name: a, image: b}]"), "podSpec.containers"),
        (yaml("containers: [{name: a, imageDetails: {imagePath: a, password:PASSWORD}}]"), "[0].imageDetails"),
        (yaml("containers: [{name: a, imageDetails: PASSWORD}]"), "[0].imageDetails"),
        (yaml(definitions), "podSpec.customResourceDefinitions"),
        (with(json!({"name": "Web"})), "containers[0].name"),
        (with(json!({"image": null})), "containers[0].image"),
        (with(json!({"imageDetails": {"imagePath": "a"}})), "containers[0].image"),
        (with(json!({"env": []})), "containers[0].env"),
        (with(json!({"config": {"A": [1]}})), "config.A"),
        (with(json!({"livenessProbe": {"httpGet": {"port": 80, "url": "/"}}})), "livenessProbe.httpGet.url"),
        (with(json!({"ports": []})), "ports"),
        (with(json!({"ports": [{"containerPort": 0}]})), "ports"),
        (with(json!({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]})), "ports"),
        (with(json!({"files": [set("a", "f"), set("a", "g")]})), "containers[].files"),
        (with(json!({"files": [set("a", "../f")]})), "files[0].files"),
        (with(json!({"files": [set("a", "f"), set("b", "f")]})), "files[].mountPath"),
        (with(json!({"ports": [{"name": "Web", "containerPort": 80}]})), "ports[].name"),
        (yaml(&format!("{0}\n---\n{0}", container(json!({})))), "spec.podSpec"),
        (beside_a_set(json!({"name": "a-config", "size": 1})), "spec.filesystems"),
        (beside_a_set(json!({"name": "data", "size": 1, "mountPath": "/f"})), "spec.filesystems[].mountPath"),
        (json!({"tags": {"team": "a b"}}), "spec.tags"),
        (json!({"tags": {"pintle.dev/owner": "a"}}), "spec.tags"),
        (json!({"devices": [{"type": "gpu", "count": 1}]}), "spec.devices[0].type"),
        (with(json!({"ports": [{"name": "8080", "containerPort": 8080}]})), "ports[].name"),
        (with(json!({"readinessProbe": {"periodSeconds": 5}})), "readinessProbe"),
        (json!({"config": {"externalIPs": ["192.0.2.1", "near"]}}), "spec.config.externalIPs[1]"),
        (json!({"config": {"externalHostname": "a..b"}}), "spec.config.externalHostname"),
        (json!({"config": {"serviceAnnotations": {"a b": ""}}}), "spec.config.serviceAnnotations"),
        (json!({"devices": [{"type": "a b", "count": 1}]}), "spec.devices[0].type"),
        (json!({"devices": [gpu("a b")]}), "spec.devices[0].gpu"),
        (json!({"placement": "zone=a b"}), "spec.placement"),
        (json!({"placement": "zone"}), "spec.placement"),
        (json!({"placement": "zone=a,"}), "spec.placement"),
        (json!({"placement": "=a"}), "spec.placement"),
        (json!({"placement": "zone=a=b"}), "spec.placement"),
        (json!({"devices": [gpu("small"), gpu("large")]}), "spec.devices"),
    ]
}

#[test]
fn an_invalid_spec_is_denied_or_reported_with_its_field_and_changes_no_child() {
    for (mut spec, field) in invalid_specs() {
        let (mut cluster, app) = settled(json!({}));
        spec["tags"]["would-change"] = json!("every-child");
        let verdict = cluster.review(manifest(spec.clone())).unwrap();
        assert_eq!(edit(&mut cluster, &app, spec.clone()), [""; 0], "{field}");
        let status = status(&cluster, &app);
        let message = status["message"].as_str().unwrap();
        assert!(status["phase"] == "Error" && message.contains(&format!("{field}: ")), "{field}: {status}");
        assert!(!format!("{status} {:?}", cluster.events()).contains(PASSWORD), "{status}");
        assert_eq!(verdict.violations(), [message]);

        spec["scale"] = json!(0);
        assert!(cluster.review(manifest(spec)).unwrap().violations().is_empty());
    }
}

#[test]
fn review_allows_a_valid_spec_with_or_without_a_pod_spec() {
    let cluster = Cluster::new(plugin());
    for spec in [json!({"placement": "zone=a"}), json!({"podSpec": null})] {
        assert!(cluster.review(manifest(spec)).unwrap().violations().is_empty());
    }
}

#[test]
fn a_name_that_a_child_cannot_have_is_reported() {
    let stateful = json!({"filesystems": [{"name": "data", "size": 1}]});
    for (length, spec, phase) in
        [(63, json!({}), "Active"), (64, json!({}), "Error"), (52, stateful.clone(), "Active"), (53, stateful, "Error")]
    {
        let ((mut cluster, _), mut object) = (settled(json!({})), manifest(spec));
        object["metadata"]["name"] = json!("a".repeat(length));
        let app = cluster.apply(object);
        cluster.settle();
        let ready = cluster.condition(&app, "Ready");
        assert_eq!((&*ready.reason, ready.message.starts_with("metadata.name: ")), (phase, phase == "Error"));
    }
}

#[test]
fn a_pod_spec_as_editors_save_it_reads_like_a_clean_one() {
    let clean = "containers:\n- {name: a, image: web, ports: [{containerPort: 80}]}\n- {name: b, image: web}\n";
    let anchored =
        "containers:\n- {name: a, <<: &same {image: web}, ports: [{containerPort: 80}]}\n- {name: b, <<: *same}";
    for saved in
        [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), format!("---\n---\n{clean}---\n"), anchored.into()]
    {
        assert_eq!(PodSpec::parse(&saved), Ok(PodSpec::parse(clean).unwrap()), "{saved:?}");
    }
}
