//! What an administrator lets a plugin do, and how that compares with what it asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::{Access, Fence, Rule, Verb};
use crate::identity::kind_title;
use crate::manifest::{Manifest, ParentKind};
use crate::object::text;
use crate::selector::LabelSelector;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grants {
    /// The kinds that it may serve as parents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<GroupKind>,
    /// The CRDs that it may install, by name. `*` stands for any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<String>,
    /// What it may do with other objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Rule>,
    /// Lets a namespaced parent reach other namespaces. Without it, none does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_namespace: Option<Crossing>,
    /// Admits a version that asks for more objects or namespaces than these. The rest is refused when it is tried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupKind {
    /// The API group: empty for the core group, and `*` for any.
    #[serde(default)]
    pub group: String,
    /// `*` stands for any.
    pub kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Crossing {
    /// The namespaces whose parents may reach out. All, if it is empty.
    #[serde(default)]
    pub from: LabelSelector,
    /// The namespaces that they may reach. All, if it is empty.
    #[serde(default)]
    pub to: LabelSelector,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Exactly what the manifest asks for.
    pub fn asked_by(manifest: &Manifest) -> Self {
        let parent = |kind: &ParentKind| GroupKind { group: kind.group().into(), kind: kind.kind.clone() };
        Self {
            parents: manifest.parents.iter().map(parent).collect(),
            crds: manifest.crds.iter().map(|crd| crd_name(crd).to_owned()).collect(),
            objects: manifest.access.objects.clone(),
            cross_namespace: manifest.access.cross_namespace.then(Crossing::default),
            partial: false,
        }
    }

    /// What the manifest asks for beyond the grants, each in the words of the field that lacks it.
    pub fn missing(&self, manifest: &Manifest) -> Vec<String> {
        let parents = manifest.parents.iter().filter(|kind| !self.has_parent(kind));
        let parents = parents.map(|kind| format!("parents: {}", kind_title(kind.group(), &kind.kind)));
        let crds = manifest.crds.iter().filter(|crd| !self.has_crd(crd)).map(|crd| format!("crds: {}", crd_name(crd)));
        let mut missing: Vec<String> = parents.chain(crds).collect();
        if !self.partial {
            missing.extend(manifest.access.objects.iter().filter_map(|asked| self.shortfall(asked)));
            if manifest.access.cross_namespace && self.cross_namespace.is_none() {
                missing.push("crossNamespace".into());
            }
        }
        missing
    }

    /// The manifest with the grants in place of what it asks for. So a version can still prune
    /// the children of a kind that only an earlier one wrote.
    pub fn confine(&self, manifest: &Manifest, fence: Fence) -> Manifest {
        let mut confined = manifest.clone();
        confined.parents.retain(|kind| self.has_parent(kind));
        confined.crds.retain(|crd| self.has_crd(crd));
        confined.access =
            Access { objects: self.objects.clone(), cross_namespace: self.cross_namespace.is_some(), fence };
        confined
    }

    fn has_parent(&self, asked: &ParentKind) -> bool {
        // A plugin may patch its parent, so no wildcard hands it the resources that hold its grants.
        let has_group = |granted: &str| granted == asked.group() || (granted == "*" && asked.group() != "pintle.dev");
        self.parents.iter().any(|granted| has_group(&granted.group) && fits(&granted.kind, &asked.kind))
    }

    fn has_crd(&self, crd: &Value) -> bool {
        self.crds.iter().any(|granted| fits(granted, crd_name(crd)))
    }

    /// A grant may narrow the names and namespaces that a plugin leaves open, since it cannot know them.
    fn shortfall(&self, asked: &Rule) -> Option<String> {
        let each = |listed: &'_ [String]| match listed {
            [] => vec![None],
            _ => listed.iter().cloned().map(Some).collect(),
        };
        let allows = |granted: &[String], wanted: &Option<String>| {
            granted.is_empty() || wanted.as_ref().is_none_or(|wanted| granted.contains(wanted))
        };
        let is_granted = |verb: Verb| {
            let rules = || self.objects.iter().filter(move |rule| rule.covers_kind(verb, &asked.group, &asked.kind));
            each(&asked.names).iter().all(|name| {
                let covers = |namespace| rules().any(|it| allows(&it.names, name) && allows(&it.namespaces, namespace));
                each(&asked.namespaces).iter().all(covers)
            })
        };
        let verbs: Vec<&str> = asked.verbs.iter().filter(|verb| !is_granted(**verb)).map(|it| it.as_str()).collect();
        let suffix = |word: &str, listed: &[String]| match listed {
            [] => String::new(),
            _ => format!(" {word} {}", listed.join(", ")),
        };
        let (names, namespaces) = (suffix("named", &asked.names), suffix("in", &asked.namespaces));
        let kind = asked.title();
        (!verbs.is_empty()).then(|| format!("objects: {} on {kind}{names}{namespaces}", verbs.join(", ")))
    }
}

fn fits(granted: &str, asked: &str) -> bool {
    granted == "*" || granted == asked
}

fn crd_name(crd: &Value) -> &str {
    text(&crd["metadata"]["name"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Key;

    fn manifest() -> Manifest {
        let objects = json!([
            {"group": "apps", "kind": "Deployment", "verbs": ["write", "adopt"]},
            {"group": "", "kind": "Secret", "verbs": ["read"], "names": ["a", "b"]},
        ]);
        let manifest = json!({
            "name": "shop", "version": "1", "hooks": ["reconcile"],
            "parents": [{"apiVersion": "example.com/v1", "kind": "Shop"}],
            "crds": [{"metadata": {"name": "shops.example.com"}}],
            "access": {"objects": objects, "crossNamespace": true},
        });
        serde_json::from_value(manifest).unwrap()
    }

    fn with_objects(objects: Value) -> Grants {
        Grants { objects: serde_json::from_value(objects).unwrap(), ..Grants::asked_by(&manifest()) }
    }

    #[test]
    fn all_that_is_missing_is_listed() {
        let expected = [
            "parents: Shop.example.com",
            "crds: shops.example.com",
            "objects: write, adopt on Deployment.apps",
            "objects: read on Secret named a, b",
            "crossNamespace",
        ];
        assert_eq!(Grants::default().missing(&manifest()), expected);
        assert_eq!(Grants { partial: true, ..Grants::default() }.missing(&manifest()), expected[..2]);
        assert_eq!(Grants::asked_by(&manifest()).missing(&manifest()), [""; 0]);
    }

    #[test]
    fn a_grant_narrows_what_is_left_open_but_not_what_is_named() {
        let grants = with_objects(json!([
            {"group": "*", "kind": "Deployment", "verbs": ["*"], "namespaces": ["team"]},
            {"group": "", "kind": "Secret", "verbs": ["read"], "names": ["a"]},
        ]));
        assert_eq!(grants.missing(&manifest()), ["objects: read on Secret named a, b"]);
        let access = grants.confine(&manifest(), Fence::default()).access;
        let write = |namespace| access.check(Verb::Write, namespace, &Key::new("apps", "Deployment", namespace, "x"));
        assert!(write("team").is_ok() && write("other").is_err());
    }

    #[test]
    fn only_a_wildcard_grants_a_wildcard() {
        let mut greedy = manifest();
        greedy.access.objects = with_objects(json!([{"group": "*", "kind": "*", "verbs": ["read"]}])).objects;
        assert_eq!(Grants::asked_by(&manifest()).missing(&greedy), ["objects: read on *.*"]);
        assert_eq!(Grants::asked_by(&greedy).missing(&greedy), [""; 0]);

        let any_parent =
            Grants { parents: vec![GroupKind { group: "*".into(), kind: "*".into() }], ..Grants::asked_by(&greedy) };
        assert_eq!(any_parent.missing(&greedy), [""; 0]);
        (greedy.parents[0].api_version, greedy.parents[0].kind) =
            ("pintle.dev/v1alpha1".into(), "ClusterPlugin".into());
        assert_eq!(any_parent.missing(&greedy), ["parents: ClusterPlugin.pintle.dev"]);
    }
}
