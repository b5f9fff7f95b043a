//! Selectors in the syntax of `kubectl --selector`.

mod structured;

use crate::names::{is_label_key, is_label_value};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
pub use structured::LabelSelector;

/// Requirements that must all hold. The default has none, and matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Matches whatever has this key.
    pub fn has(key: &str) -> Self {
        Self(vec![Requirement { key: key.to_owned(), test: Test::Exists }])
    }

    pub fn equals(key: &str, value: &str) -> Self {
        Self(vec![Requirement { key: key.to_owned(), test: Test::In(vec![value.to_owned()]) }])
    }

    pub fn one_of(key: &str, values: impl IntoIterator<Item = String>) -> Self {
        Self(vec![Requirement { key: key.to_owned(), test: Test::In(values.into_iter().collect()) }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches<'a>(&self, lookup: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let found = lookup(key);
            let among = |values: &[String]| found.is_some_and(|found| values.iter().any(|value| value == found));
            let number = || found.and_then(|found| found.parse::<i64>().ok());
            match test {
                Test::Exists => found.is_some(),
                Test::Absent => found.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    /// Matches what both match.
    pub fn and(&self, other: &Self) -> Self {
        let mut requirements = [&self.0[..], &other.0[..]].concat();
        requirements.sort();
        Self(requirements)
    }

    /// Whether it is certain that nothing matches both.
    pub fn excludes(&self, other: &Self) -> bool {
        let both = self.and(other);
        both.0.chunk_by(|left, right| left.key == right.key).any(|about_one_key| {
            let tests = || about_one_key.iter().map(|requirement| &requirement.test);
            let on_that_key = Self(about_one_key.to_vec());
            let listed = tests().find_map(|test| if let Test::In(values) = test { Some(values) } else { None });
            match listed {
                Some(values) => !values.iter().any(|value| on_that_key.matches(|_| Some(value))),
                None => tests().any(|test| *test == Test::Absent) && !on_that_key.matches(|_| None),
            }
        })
    }

    /// Asks only for the keys that a match must have. `app=a` and `app=b` widen to the same
    /// selector, so that one watch can serve both.
    pub fn widened(&self) -> Self {
        let mut keys: Vec<Requirement> = self
            .0
            .iter()
            .filter(|requirement| !matches!(requirement.test, Test::Absent | Test::NotIn(_)))
            .map(|requirement| Requirement { key: requirement.key.clone(), test: Test::Exists })
            .collect();
        keys.dedup();
        Self(keys)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "cannot read {0:?} in the selector: write `key`, `!key`, `key=value`, `key!=value`, `key in (a,b)` or `key notin (a,b)`"
)]
pub struct BadSelector(String);

impl FromStr for Selector {
    type Err = BadSelector;

    fn from_str(text: &str) -> Result<Self, BadSelector> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        let mut requirements = terms
            .map(|term| requirement(term.trim()).ok_or_else(|| BadSelector(term.chars().take(100).collect())))
            .collect::<Result<Vec<_>, _>>()?;
        requirements.sort();
        Ok(Self(requirements))
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim_start()));
    let (key, rest) = term.split_at(term.find(|c: char| !is_name_character(c) && c != '/').unwrap_or(term.len()));
    let rest = rest.trim_start();
    let test = if rest.is_empty() {
        if negated { Test::Absent } else { Test::Exists }
    } else if negated {
        return None;
    } else if let Some(value) = rest.strip_prefix("!=") {
        Test::NotIn(vec![label_value(value)?])
    } else if let Some(value) = rest.strip_prefix("==").or_else(|| rest.strip_prefix('=')) {
        Test::In(vec![label_value(value)?])
    } else if let Some(bound) = rest.strip_prefix('>') {
        Test::Above(bound.trim().parse().ok()?)
    } else if let Some(bound) = rest.strip_prefix('<') {
        Test::Below(bound.trim().parse().ok()?)
    } else if let Some(set) = rest.strip_prefix("notin") {
        Test::NotIn(value_set(set)?)
    } else {
        Test::In(value_set(rest.strip_prefix("in")?)?)
    };
    is_label_key(key).then(|| Requirement { key: key.to_owned(), test })
}

fn value_set(text: &str) -> Option<Vec<String>> {
    text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(label_value).collect()
}

fn label_value(text: &str) -> Option<String> {
    let text = text.trim();
    is_label_value(text).then(|| text.to_owned())
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, test }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            match test {
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", values[0]),
                Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
                Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Selector {
    type Error = BadSelector;

    fn try_from(text: String) -> Result<Self, BadSelector> {
        text.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(text: &str) -> bool {
        let labels = [("app", "web"), ("example.com/tier", "2"), ("blank", "")];
        let selector: Selector = text.parse().unwrap();
        assert_eq!(selector.to_string().parse(), Ok(selector.clone()));
        selector.matches(|key| labels.iter().find(|(name, _)| *name == key).map(|(_, value)| *value))
    }

    #[test]
    fn every_operator_means_what_it_does_in_kubectl() {
        let hits = ["", "app", "!db", "app=web", "app == web", "db!=x", "blank=", "example.com/tier>1"];
        let sets = ["app in (db, web),db notin (a,b)", "app in(web)"];
        let misses = ["db", "!app", "app!=web", "app=web,db", "app notin (web)", "example.com/tier<2", "app>1"];
        assert!(hits.into_iter().chain(sets).all(selects));
        assert!(!misses.into_iter().any(selects));
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for text in ["=", "a=b,", "a in b", "a in (b", "!a=b", "a b", "a=é", "a=b c", "A_/b", "a>x"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn widening_keeps_only_the_keys_that_must_exist() {
        let selector: Selector = "b=1,a in (x,y),c!=2,!d,a".parse().unwrap();
        assert_eq!(selector.widened().to_string(), "a,b");
    }
}
