//! The helpers that need no cluster.

use std::time::Duration;

use crate::prelude::*;
use crate::{check_unique, decode, hash, parse_duration, pod};

#[test]
fn a_hash_is_the_start_of_the_sha256_of_the_sorted_json() {
    // printf '{"a":1,"b":2}' | sha256sum
    assert_eq!(hash(json!({"b": 2, "a": 1})).unwrap(), "43258cff783fe703");
}

#[test]
fn a_time_survives_its_text() {
    for millis in [0, 1, 1_893_456_000_000, 1_893_456_000_250, u64::MAX] {
        let time = Timestamp::from_millis(millis);
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    let time: Timestamp = "2030-01-01T02:00:00+02:00".parse().unwrap();
    assert_eq!(json!(time + Duration::from_secs(90)), "2030-01-01T00:01:30Z");
    assert_eq!((time + Duration::MAX).to_string(), "9999-12-30T22:00:00Z");
    assert_eq!((time - Duration::MAX).as_millis(), 0);
    assert!("2030-01-01".parse::<Timestamp>().is_err());
}

#[test]
fn durations_are_read_as_kubernetes_writes_them() {
    for (text, millis) in [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("250ms", 250)] {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "5", "-1s", "soon", "1d", "99999999999999999999h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn a_decoding_error_names_the_field_and_not_its_value() {
    #[schema]
    struct Login {
        pin: u32,
        mode: Option<Mode>,
    }
    #[schema]
    enum Mode {
        Fast,
    }
    for (logins, expected) in [
        (json!([{"pin": 1}, {"pin": "hunter2"}]), "spec.logins[1].pin: expected u32"),
        (json!([{"pin": "a, expected hunter2"}]), "spec.logins[0].pin: expected u32"),
        (json!([{"pin": 1, "mode": "hunter2"}]), "spec.logins[0].mode: expected `Fast`"),
        (json!([{}]), "spec.logins[0].pin: is required"),
        (json!("hunter2"), "spec.logins: expected a sequence"),
    ] {
        assert_eq!(decode::<Vec<Login>>("spec.logins", &logins).unwrap_err().message(), expected);
    }
    let error = Error::from(serde_json::from_str::<u32>("\"hunter2\"").unwrap_err());
    assert!(error.message().starts_with("expected u32"), "{error}");
}

#[test]
fn a_repeated_name_is_invalid() {
    assert_eq!(check_unique("spec.ports", ["a", "b"]), Ok(()));
    let error = check_unique("spec.ports", ["a", "b", "a"]).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Invalid, "spec.ports: the name `a` is used twice"));
}

#[test]
fn a_workload_is_rolled_out_only_when_every_count_matches() {
    let done = json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "availableReplicas": 3});
    let with = |replicas: u32, status: &Value| {
        Object::from(json!({"metadata": {"generation": 2}, "spec": {"replicas": replicas}, "status": status}))
    };
    assert!(with(3, &done).is_rolled_out());
    assert!(with(0, &json!({"observedGeneration": 2})).is_rolled_out());
    for (field, value) in [("observedGeneration", 1), ("replicas", 4), ("updatedReplicas", 2), ("availableReplicas", 2)]
    {
        let mut status = done.clone();
        status[field] = value.into();
        assert!(!with(3, &status).is_rolled_out(), "{field}");
    }
}

#[test]
fn a_condition_about_an_earlier_generation_is_not_true() {
    let seen_at = |generation: u32| {
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": generation});
        Object::from(json!({"metadata": {"generation": 2}, "status": {"conditions": [ready]}}))
    };
    assert!(seen_at(2).is_true("Ready") && !seen_at(1).is_true("Ready") && !seen_at(2).is_true("Other"));
}

#[test]
fn secret_data_is_decoded_and_never_shown() {
    let secret = Object::from(json!({"kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "aGk=", "b": "/w=="}}));
    assert_eq!((secret.secret_text("a"), secret.secret_text("c")), (Ok(Some("hi".into())), Ok(None)));
    assert_eq!(secret.secret_bytes("b"), Some(vec![255]));
    assert_eq!(secret.secret_text("b").unwrap_err().message(), "key `b` of Secret/s: is not UTF-8 text");
    assert_eq!(format!("{secret:?}"), "Secret/s");
}

#[test]
fn a_template_names_each_of_its_sources_once() {
    let template = json!({"spec": {
        "initContainers": [{"envFrom": [{"configMapRef": {"name": "a"}}, {"secretRef": {"name": "a"}}]}],
        "containers": [{"env": [
            {"name": "PLAIN", "value": "x"},
            {"valueFrom": {"configMapKeyRef": {"name": "a"}}},
            {"valueFrom": {"secretKeyRef": {"name": "b"}}},
        ]}],
        "volumes": [
            {"configMap": {"name": "c"}},
            {"secret": {"secretName": "d"}},
            {"projected": {"sources": [{"secret": {"name": "e"}}]}},
        ],
    }});
    let names =
        |found: std::collections::BTreeSet<ObjectRef>| found.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(names(pod::env_sources(&template)), ["ConfigMap/a", "Secret/a", "Secret/b"]);
    assert_eq!(
        names(pod::sources(&template)),
        ["ConfigMap/a", "ConfigMap/c", "Secret/a", "Secret/b", "Secret/d", "Secret/e"]
    );
}

#[test]
fn a_data_hash_follows_the_data_and_is_salted_for_a_secret() {
    let of = |kind: &str, uid: &str, data: Value| {
        pod::hash_data([&Object::from(json!({"kind": kind, "metadata": {"name": "a", "uid": uid}, "data": data}))])
    };
    assert_eq!(of("ConfigMap", "1", json!({"k": "v"})), of("ConfigMap", "2", json!({"k": "v"})));
    assert_ne!(of("ConfigMap", "1", json!({"k": "v"})), of("ConfigMap", "1", json!({"k": "w"})));
    assert_ne!(of("Secret", "1", json!({"k": "dg=="})), of("Secret", "2", json!({"k": "dg=="})));
    assert_eq!(of("Secret", "1", json!({})), pod::hash_data(None::<&Object>));
}
