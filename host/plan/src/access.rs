//! What a plugin may touch.

use serde::{Deserialize, Serialize};

use crate::identity::Key;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Access {
    pub objects: Vec<Rule>,
    pub cross_namespace: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub group: String,
    pub kind: String,
    pub verbs: Vec<Verb>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    fn covers_kind(&self, verb: Verb, group: &str, kind: &str) -> bool {
        (self.group == "*" || self.group == group)
            && (self.kind == "*" || self.kind == kind)
            && self.verbs.iter().any(|granted| *granted == verb || *granted == Verb::Any)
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
        let listed = |allowed: &[String], value: &String| allowed.is_empty() || allowed.contains(value);
        let allowed = self.objects.iter().any(|rule| {
            rule.covers_kind(verb, &target.group, &target.kind)
                && listed(&rule.names, &target.name)
                && listed(&rule.namespaces, &target.namespace)
        });
        if !allowed {
            let what = if target.name.is_empty() { format!("every {}", target.kind) } else { target.seen_from(home) };
            return Err(format!(
                "the plugin has no `{}` access to {what}: add it to `access` in its manifest",
                verb.as_str()
            ));
        }
        if target.namespace.is_empty() || target.namespace == home {
            return Ok(());
        }
        self.check_leaving(home)
    }

    /// Checks that a parent in the namespace `home` may reach into others.
    pub fn check_leaving(&self, home: &str) -> Result<(), String> {
        if home.is_empty() || self.cross_namespace {
            return Ok(());
        }
        Err(format!("a parent in {home} reaches no other namespace unless the manifest asks for `crossNamespace`"))
    }
}
