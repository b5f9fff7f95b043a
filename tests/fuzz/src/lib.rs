//! Each target takes any text, and panics only if the host has a fault. `make fuzz` searches for
//! such text, starting from `seeds/<target>`, and `make test` runs those seeds.

mod shop;

use pintle_plan::contract::{Answer, Desired, Pruning};
use pintle_plan::grants::Grants;
use pintle_plan::manifest::Manifest;
use pintle_plan::marks::{MARK_ANNOTATION, Mark, OWNER_LABEL, owner_hash};
use pintle_plan::offline::Cluster;
use pintle_plan::recording::{Question, Recording};
use pintle_plan::selector::Selector;
use pintle_plan::{Key, Plugin, additive};
use serde_json::{Value, json};

use self::shop::{Shop, listing, unfolded};

/// Returns whether the text was accepted.
pub type Target = fn(&str) -> bool;

pub const TARGETS: [(&str, Target); 6] = [
    ("answer", answer),
    ("field-path", field_path),
    ("manifest", manifest),
    ("mark", mark),
    ("recording", recording),
    ("selector", selector),
];

/// Each line is an answer, so that later ones meet the children of earlier ones.
fn answer(text: &str) -> bool {
    let Some(answers) = text.lines().take(3).map(unfolded).collect::<Option<Vec<_>>>() else { return false };
    let shop = Shop::new();
    let reports: Vec<_> = answers.into_iter().map(|desired| shop.settle(desired)).collect();
    reports.iter().flatten().all(|report| !report.failed)
}

fn field_path(path: &str) -> bool {
    let workload = |image: &str, replicas: u8| {
        let containers = json!([{"name": "app", "image": image, "ports": [{"containerPort": 80}]}]);
        let template = json!({"metadata": {"labels": {"a.b/c": "d"}}, "spec": {"containers": containers}});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"a.b/c": "d"}}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    };
    let shop = Shop::new();
    if shop.settle(listing(&workload("ours", 1), &[path])).is_none_or(|report| report.failed) {
        return false;
    }
    shop.cluster.edit(&Key::new("apps", "Deployment", "default", "web"), "other", &workload("theirs", 2)).unwrap();
    shop.settle(listing(&workload("ours", 1), &[path])).is_some()
}

fn manifest(text: &str) -> bool {
    let Ok(manifest) = Manifest::parse(text) else { return false };
    assert_eq!(Grants::asked_by(&manifest).missing(&manifest), [""; 0]);
    for crd in &manifest.crds {
        let _ = additive::join(&crd["spec"], &crd["spec"]);
    }
    let _ = (Cluster::new().install(&manifest), manifest.faulty_config_field(&json!({"size": "large"})));
    Plugin::new(manifest, &json!({"size": 1})).is_ok()
}

/// An object is pruned only if its mark names this plugin, this parent and itself.
fn mark(text: &str) -> bool {
    let (mark, shop, key) = (Mark::parse(text), Shop::new(), Key::new("", "ConfigMap", "default", "page"));
    assert!(mark.as_ref().is_none_or(|mark| Mark::parse(&mark.encode()).as_ref() == Some(mark)));
    // The host looks only at kinds that it has written.
    shop.settle(listing(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}), &[]));
    let labels = json!({OWNER_LABEL: owner_hash("shop", &Shop::key())});
    let metadata = json!({"name": key.name, "labels": labels, "annotations": {MARK_ANNOTATION: text}});
    shop.cluster.insert(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).unwrap();
    shop.settle(Desired { pruning: Pruning::AllowEmpty, ..Desired::default() });
    let is_pruned = shop.cluster.get(&key).is_none();
    assert!(!is_pruned || mark.is_some_and(|it| (&*it.plugin, it.parent, it.child) == ("shop", Shop::key(), key)));
    is_pruned
}

fn recording(text: &str) -> bool {
    let Ok(mut recording) = serde_json::from_str::<Recording>(text) else { return false };
    let _ = (recording.size(), recording.parent().key(), recording.objects());
    let replayed = recording.replay(|call| {
        for reading in &recording.reads {
            match &reading.question {
                Question::Get(target) => drop(call.imports.get(target)?),
                Question::Select(query) => drop(call.imports.select(query)?),
            }
        }
        Ok(Answer::Done)
    });
    recording.leave_out_secrets();
    assert!(serde_json::from_value::<Recording>(json!(recording)).is_ok());
    replayed.is_ok()
}

/// What is sent to the API server must mean what the cache matches by.
fn selector(text: &str) -> bool {
    let Ok(selector) = text.parse::<Selector>() else { return false };
    let again: Selector = selector.to_string().parse().expect("its own spelling can be read");
    for labels in [json!({}), json!({"app": "web", "tier": "2", "example.com/on": ""})] {
        let label = |key: &str| labels.get(key).and_then(Value::as_str);
        assert_eq!(again.matches(label), selector.matches(label));
        assert!(!selector.matches(label) || (selector.widened().matches(label) && !selector.excludes(&again)));
    }
    true
}

#[cfg(test)]
mod tests {
    use std::fs;

    /// A seed that is refused early would leave the fuzzer little to start from.
    #[test]
    fn every_seed_is_accepted_unless_it_says_otherwise() {
        for (name, target) in super::TARGETS {
            for seed in fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
                let path = seed.unwrap().path();
                let is_refused = path.file_name().unwrap().to_string_lossy().starts_with("refused");
                assert_eq!(target(fs::read_to_string(&path).unwrap().trim_end()), !is_refused, "{}", path.display());
            }
        }
    }
}
