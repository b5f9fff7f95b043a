//! What a plugin may touch.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::{Key, kind_title};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Access {
    pub objects: Vec<Rule>,
    pub cross_namespace: bool,
    #[serde(skip)]
    pub fence: Fence,
}

/// A further check by the host, for limits that depend on the state of the cluster.
#[derive(Clone, Default)]
pub struct Fence(Option<Arc<Check>>);

type Check = dyn Fn(Verb, &str, &Key) -> Result<(), String> + Send + Sync;

impl Fence {
    /// `check` is given the arguments of [`Access::check`].
    pub fn new(check: impl Fn(Verb, &str, &Key) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(check)))
    }

    pub(crate) fn check(&self, verb: Verb, home: &str, target: &Key) -> Result<(), String> {
        self.0.as_ref().map_or(Ok(()), |check| check(verb, home, target))
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }
}

impl PartialEq for Fence {
    fn eq(&self, other: &Self) -> bool {
        let address = |fence: &Self| fence.0.as_ref().map(|check| Arc::as_ptr(check).cast::<()>());
        address(self) == address(other)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The API group: empty for the core group, and `*` for any.
    #[serde(default)]
    pub group: String,
    /// `*` stands for any.
    pub kind: String,
    /// What it may do with them.
    pub verbs: Vec<Verb>,
    /// Only objects with these names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Only objects in these namespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Read,
    Write,
    Adopt,
    Patch,
    Review,
    Mutate,
    #[serde(rename = "*")]
    Any,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Adopt => "adopt",
            Self::Patch => "patch",
            Self::Review => "review",
            Self::Mutate => "mutate",
            Self::Any => "*",
        }
    }
}

impl Rule {
    pub fn covers_kind(&self, verb: Verb, group: &str, kind: &str) -> bool {
        (self.group == "*" || self.group == group) && (self.kind == "*" || self.kind == kind) && self.has(verb)
    }

    pub fn has(&self, verb: Verb) -> bool {
        self.verbs.iter().any(|granted| *granted == verb || *granted == Verb::Any)
    }

    pub fn covers(&self, verb: Verb, target: &Key) -> bool {
        let listed = |allowed: &[String], value: &String| allowed.is_empty() || allowed.contains(value);
        self.covers_kind(verb, &target.group, &target.kind)
            && listed(&self.names, &target.name)
            && listed(&self.namespaces, &target.namespace)
    }

    /// What both rules allow for this verb, if anything.
    pub fn shared_with(&self, other: &Self, verb: Verb) -> Option<Self> {
        let narrower = |ours: &String, theirs: &String| match (ours.as_str(), theirs.as_str()) {
            ("*", _) => Some(theirs.clone()),
            _ => (theirs == "*" || ours == theirs).then(|| ours.clone()),
        };
        let common = |ours: &[String], theirs: &[String]| match (ours, theirs) {
            ([], all) | (all, []) => Some(all.to_vec()),
            _ => Some(ours.iter().filter(|it| theirs.contains(it)).cloned().collect())
                .filter(|it: &Vec<_>| !it.is_empty()),
        };
        Some(Self {
            verbs: (self.has(verb) && other.has(verb)).then(|| vec![verb])?,
            group: narrower(&self.group, &other.group)?,
            kind: narrower(&self.kind, &other.kind)?,
            names: common(&self.names, &other.names)?,
            namespaces: common(&self.namespaces, &other.namespaces)?,
        })
    }

    /// As `Kind.group`.
    pub fn title(&self) -> String {
        kind_title(&self.group, &self.kind)
    }
}

impl Access {
    /// Whether any object of this kind is open to the verb.
    pub fn covers_kind(&self, verb: Verb, group: &str, kind: &str) -> bool {
        self.objects.iter().any(|rule| rule.covers_kind(verb, group, kind))
    }

    /// Checks one object, for a parent in the namespace `home`. A key without a name stands for
    /// a list, which a rule that is limited to names does not allow.
    pub fn check(&self, verb: Verb, home: &str, target: &Key) -> Result<(), String> {
        if !self.objects.iter().any(|rule| rule.covers(verb, target)) {
            let what = if target.name.is_empty() { format!("every {}", target.kind) } else { target.seen_from(home) };
            return Err(format!(
                "the plugin has no `{}` access to {what}: add it to `access` in its manifest, and grant it",
                verb.as_str()
            ));
        }
        if !target.namespace.is_empty() && target.namespace != home {
            self.check_leaving(home)?;
        }
        self.fence.check(verb, home, target)
    }

    /// Checks that a parent in the namespace `home` may reach into others.
    pub fn check_leaving(&self, home: &str) -> Result<(), String> {
        if home.is_empty() || self.cross_namespace {
            return Ok(());
        }
        Err(format!("a parent in {home} reaches no other namespace unless the plugin has `crossNamespace`"))
    }
}
