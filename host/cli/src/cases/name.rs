//! How a case names an object.

use std::fmt;

use pintle_plan::Key;
use serde::Deserialize;

/// `parent`, or `Kind[.group]/name[ in NAMESPACE]`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_kind = |kind: &str| kind.starts_with(|first: char| first.is_ascii_uppercase()) && !kind.contains(' ');
        let is_valid =
            text.split_once('/').is_some_and(|(kind, rest)| is_kind(kind) && !rest.is_empty() && !rest.contains('/'));
        if is_valid || text == "parent" {
            Ok(Self(text))
        } else {
            Err("name an object as `Deployment/web`, `Deployment/web in shop` or `parent`")
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether `name` stands for `key`, in a case about `parent`.
pub fn names(name: &str, key: &Key, parent: &Key) -> bool {
    let Some((kind, rest)) = name.split_once('/') else { return name == "parent" && key == parent };
    let (kind, group) = kind.split_once('.').unwrap_or((kind, &key.group));
    let (name, namespace) = rest.rsplit_once(" in ").unwrap_or((rest, &parent.namespace));
    key.is(group, kind) && key.name == name && (key.namespace.is_empty() || key.namespace == namespace)
}

/// The shortest name that stands for `key` and for no other of `all`.
pub fn name_of<'a>(key: &Key, mut all: impl Iterator<Item = &'a Key>, parent: &Key) -> String {
    let short = key.seen_from(&parent.namespace);
    match all.any(|other| other != key && names(&short, other, parent)) {
        true => short.replacen('/', &format!(".{}/", key.group), 1),
        false => short,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_gets_a_name_that_is_only_its_own() {
        let keys = [
            Key::new("", "Service", "a", "web"),
            Key::new("serving.knative.dev", "Service", "a", "web"),
            Key::new("", "Service", "b", "web"),
            Key::new("", "Namespace", "", "b"),
        ];
        let parent = Key::new("example.com", "Shop", "a", "web");
        let given = keys.each_ref().map(|key| name_of(key, keys.iter(), &parent));
        assert_eq!(given, ["Service./web", "Service.serving.knative.dev/web", "Service/web in b", "Namespace/b"]);
        for (name, key) in given.iter().zip(&keys) {
            assert_eq!(keys.iter().filter(|it| names(name, it, &parent)).collect::<Vec<_>>(), [key]);
        }
    }
}
