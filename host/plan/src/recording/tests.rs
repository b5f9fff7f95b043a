//! What masking does to any recording.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::contract::Child;

/// The plugin has read `read`, and lists `child` as it spells it.
fn recording(spec: Value, read: &Value, child: String, message: &str) -> Recording {
    let parent =
        json!({"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "bakery-north"}, "spec": spec});
    let target = Object::new(read.clone()).reference();
    let events = vec![crate::contract::Event { warning: true, reason: "Said".into(), message: message.into() }];
    Recording {
        format: FORMAT,
        plugin: Origin::default(),
        hook: Hook::Reconcile,
        observed: Observed {
            parent: parent.to_string(),
            children: Vec::new(),
            config: "{}".into(),
            now: 0,
            extra: None,
        },
        reads: vec![Reading { question: Question::Get(target), objects: vec![read.to_string()], error: None }],
        children: Vec::new(),
        seed: Some([1; 32]),
        left_out: BTreeMap::new(),
        answer: Ending::Desired(Desired {
            children: vec![Child { object: child, ..Child::default() }],
            events,
            ..Desired::default()
        }),
        component: None,
    }
}

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": BASE64_STANDARD.encode(value)}})
}

#[test]
fn short_values_and_the_parents_name_are_masked_only_in_the_secret() {
    for value in ["app", "bakery-north"] {
        let child = format!(r#"{{ "z": "{value}",  "a": 1.0 }}"#);
        let whole = recording(json!({"user": value}), &secret(value), child, value);
        let mut masked = whole.clone();
        masked.leave_out_secrets();
        assert!(masked.answer == whole.answer && masked.observed == whole.observed);
        assert_eq!(masked.reads[0].objects, [secret("[secret]").to_string()]);
        assert_eq!((masked.seed, json!(masked.left_out)), (None, json!({"Secret/s": ["key"]})));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_is_left_nowhere_and_masking_again_changes_nothing(around in "[ a\"\\\\\né]{0,3}", place in 0..6_usize) {
        let value = format!("{around}marker{around}0123");
        let encoded = BASE64_STANDARD.encode(&value);
        let written = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": value}});
        let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}});
        let mut masked = match place {
            0 => recording(json!({"url": format!("db://{value}@host")}), &secret(&value), "{}".into(), ""),
            1 => recording(json!({}), &secret(&value), json!({"data": {&value: encoded}}).to_string(), ""),
            2 => recording(json!({"inner": json!([value]).to_string()}), &secret(&value), "{".into(), &value),
            3 => recording(json!({"password": value}), &other, written.to_string(), &encoded),
            4 => recording(json!({"objects": [written]}), &other, "{}".into(), ""),
            _ => recording(json!({}), &other, written.to_string().trim_end_matches('}').into(), ""),
        };
        masked.leave_out_secrets();
        let once = json!(masked).to_string();
        prop_assert!(!once.contains("marker") && !once.contains(&encoded), "{}", once);
        masked.leave_out_secrets();
        prop_assert_eq!(json!(masked).to_string(), once);
    }
}
