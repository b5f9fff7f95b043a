//! Derives `metacontroller.json`: the plugin's manifest, and what the SDK's adapter must know of each controller.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::manifest::Manifest;
use pintle_plan::object::{items, text};
use pintle_plan::offline::built_in_resources;
use pintle_plan::{Object, Resource};
use serde_json::{Map, Value, json};

use super::controller::{Spec, Version};
use super::folder::Hooks;
use crate::input::Input;

/// By API version and plural, such as `apps/v1/deployments`. A custom kind comes with its CRD.
type Kinds<'a> = BTreeMap<String, (Resource, Option<&'a Object>)>;

#[derive(Default)]
struct Draft {
    controllers: Vec<Value>,
    parents: Vec<Value>,
    crds: Vec<Value>,
    rules: Vec<Value>,
    customizes: bool,
    cross_namespace: bool,
    notes: Vec<String>,
}

/// Returns notes for the user, too.
pub fn derive(name: &str, inputs: &[Input], hooks: &Hooks, related: &[String]) -> Result<(Value, Vec<String>)> {
    let (kinds, mut draft) = (kinds(inputs), Draft::default());
    for Input { object, origin } in inputs {
        let title = format!("{}/{}", object.kind(), object.name());
        match object.kind() {
            "CompositeController" | "DecoratorController" => {
                let notes = draft.add(object, &kinds, hooks).with_context(|| format!("{origin}: {title}"))?;
                draft.notes.extend(notes.iter().map(|note| format!("{title}: {note}")));
            }
            "CustomResourceDefinition" => {}
            _ => draft.notes.push(format!("{title} is left out: it is neither a controller nor a CRD")),
        }
    }
    ensure!(
        !draft.controllers.is_empty(),
        "the files hold no CompositeController or DecoratorController: add it with -f"
    );
    ensure!(draft.customizes || related.is_empty(), "no controller has a customize hook: drop --related");
    for resource in related {
        let (resource, _) = find(&kinds, resource).context("--related")?;
        draft.grant(resource.group(), &resource.kind, &["read"]);
    }
    if draft.customizes && related.is_empty() {
        draft.grant("*", "*", &["read"]);
        let note = "for its customize hook, the plugin asks to read everything: narrow that with --related v1/secrets";
        draft.notes.push(note.into());
    }

    let finalizes = draft.parents.iter().any(|parent| parent["finalize"] == true);
    let manifest = json!({
        "name": name,
        "version": "0.1.0",
        "hooks": if finalizes { &["reconcile", "finalize"][..] } else { &["reconcile"] },
        "parents": draft.parents,
        "access": {"objects": draft.rules, "crossNamespace": draft.cross_namespace},
        "crds": draft.crds,
    });
    Manifest::parse(&manifest.to_string())?;
    let describe = |(resource, _): &(Resource, _)| json!({"kind": resource.kind, "namespaced": resource.namespaced});
    let kinds: Map<_, _> =
        kinds.iter().filter(|_| draft.customizes).map(|(name, kind)| (name.clone(), describe(kind))).collect();
    Ok((json!({"controllers": draft.controllers, "kinds": kinds, "manifest": manifest}), draft.notes))
}

fn kinds(inputs: &[Input]) -> Kinds<'_> {
    let crds = inputs.iter().map(|input| &input.object).filter(|object| object.kind() == "CustomResourceDefinition");
    let custom = crds.flat_map(|crd| {
        let spec = &crd.value()["spec"];
        items(&spec["versions"]).iter().map(move |version| {
            let resource = Resource {
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                kind: text(&spec["names"]["kind"]).to_owned(),
                plural: text(&spec["names"]["plural"]).to_owned(),
                namespaced: spec["scope"] != "Cluster",
                has_status: version["subresources"]["status"].is_object(),
            };
            (resource, Some(crd))
        })
    });
    let all = built_in_resources().map(|resource| (resource, None)).chain(custom);
    all.map(|kind| (format!("{}/{}", kind.0.api_version, kind.0.plural), kind)).collect()
}

fn find<'k, 'a>(kinds: &'k Kinds<'a>, name: &str) -> Result<&'k (Resource, Option<&'a Object>)> {
    kinds.get(name).with_context(|| {
        format!("{name} is unknown: write it like apps/v1/deployments, and give a custom resource's CRD with -f")
    })
}

impl Draft {
    fn grant(&mut self, group: &str, kind: &str, verbs: &[&str]) {
        let rule = json!({"group": group, "kind": kind, "verbs": verbs});
        if !self.rules.contains(&rule) {
            self.rules.push(rule);
        }
    }

    fn add(&mut self, object: &Object, kinds: &Kinds, files: &Hooks) -> Result<Vec<String>> {
        let (spec, is_decorator) = (Spec::parse(&object.value()["spec"])?, object.kind() == "DecoratorController");
        let parents = self.add_parents(&spec, is_decorator, kinds)?;
        let mut children = Vec::new();
        for rule in &spec.child_resources {
            let (kind, _) = find(kinds, &format!("{}/{}", rule.api_version, rule.resource))?;
            self.grant(kind.group(), &kind.kind, &["read", "write", "adopt"]);
            let strategy = &rule.update_strategy;
            children.push(json!({
                "apiVersion": kind.api_version, "kind": kind.kind, "namespaced": kind.namespaced,
                "method": if is_decorator { strategy.method.all_at_once() } else { strategy.method },
                "checks": strategy.status_checks.conditions,
            }));
        }
        self.customizes |= spec.hooks.customize.is_some();
        self.cross_namespace |= spec.hooks.customize.as_ref().is_some_and(|hook| hook.version == Version::V2);
        let hooks = spec.hooks.all().map(|(name, hook)| {
            let path = hook.path();
            (name.to_owned(), json!({"file": files.serving(&path), "path": path, "version": hook.version}))
        });
        self.controllers.push(json!({
            "object": as_written(object),
            "decorator": is_decorator,
            "generateSelector": spec.generate_selector,
            "resyncSeconds": spec.resync_period_seconds.map_or(0, |seconds| seconds.max(1)),
            "parents": parents,
            "children": children,
            "hooks": hooks.collect::<Map<_, _>>(),
        }));
        Ok([spec.left_out(is_decorator), differences(object, &spec, is_decorator)].concat())
    }

    fn add_parents(&mut self, spec: &Spec, is_decorator: bool, kinds: &Kinds) -> Result<Vec<Value>> {
        let mut parents = Vec::new();
        for rule in spec.parents() {
            let (kind, crd) = find(kinds, &format!("{}/{}", rule.api_version, rule.resource))?;
            if self.parents.iter().any(|it| it["kind"] == *kind.kind && it["apiVersion"] == *kind.api_version) {
                bail!("another controller serves {} too: import each into a plugin of its own", rule.resource);
            }
            ensure!(
                is_decorator || kind.has_status,
                "{} has no status subresource: add `subresources: {{status: {{}}}}` to its CRD",
                rule.resource
            );
            self.crds.extend(crd.filter(|_| !is_decorator).map(as_written));
            self.parents.push(json!({
                "apiVersion": kind.api_version, "kind": kind.kind,
                "role": if is_decorator { "decorator" } else { "owner" },
                "labelSelector": rule.label_selector.text().context("labelSelector")?,
                "annotationSelector": rule.annotation_selector.text().context("annotationSelector")?,
                "finalize": spec.hooks.finalize.is_some(),
            }));
            parents.push(json!({"apiVersion": kind.api_version, "kind": kind.kind}));
        }
        ensure!(!parents.is_empty(), "spec.{} is missing", if is_decorator { "resources" } else { "parentResource" });
        Ok(parents)
    }
}

/// Without what a cluster has added, in case it came from one.
fn as_written(object: &Object) -> Value {
    let mut metadata = object.metadata().as_object().cloned().unwrap_or_default();
    metadata.retain(|field, _| matches!(field.as_str(), "name" | "labels" | "annotations"));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(pintle_plan::object::LAST_APPLIED);
    }
    let spec = &object.value()["spec"];
    json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata, "spec": spec})
}

/// Where this controller will behave otherwise than it did.
fn differences(object: &Object, spec: &Spec, is_decorator: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if is_decorator {
        notes.push("a `status` in the hook's response is not written".into());
    } else if spec.child_resources.iter().any(|rule| rule.update_strategy.method.is_rolling()) {
        notes.push("a child that is deleted during a rollout comes back in its new form".into());
    }
    let selects = |rule: &super::controller::Rule| {
        [&rule.label_selector, &rule.annotation_selector].iter().any(|it| it.text().is_ok_and(|it| !it.is_empty()))
    };
    if spec.parents().any(selects) && !spec.child_resources.is_empty() {
        notes.push("a parent that stops matching the selectors loses its children".into());
    }
    if spec.hooks.finalize.is_some() {
        let finalizer = format!("metacontroller.io/{}-{}", object.kind().to_lowercase(), object.name());
        notes.push(format!("remove the finalizer {finalizer} from existing parents once the plugin serves them"));
    }
    notes
}
