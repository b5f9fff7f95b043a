//! The parts of a manifest, in words.

use std::fmt::Write as _;

use pintle_plan::access::Rule;
use pintle_plan::manifest::{Manifest, ParentKind, Role};

pub fn parents(manifest: &Manifest) -> String {
    let all: Vec<String> = manifest.parents.iter().map(parent).collect();
    if all.is_empty() { "nothing".into() } else { all.join("; ") }
}

pub fn parent(parent: &ParentKind) -> String {
    let role = match parent.role {
        Role::Owner => "owner",
        Role::Decorator => "decorator",
    };
    let mut line = format!("{} ({}), as {role}", parent.kind, parent.api_version);
    for (what, selector) in [("labels", &parent.label_selector), ("annotations", &parent.annotation_selector)] {
        if !selector.is_empty() {
            let _ = write!(line, ", with {what} {selector}");
        }
    }
    line
}

pub fn rule(rule: &Rule) -> String {
    let group = if rule.group.is_empty() { String::new() } else { format!(".{}", rule.group) };
    let verbs: Vec<&str> = rule.verbs.iter().map(|verb| verb.as_str()).collect();
    let mut line = format!("{}{group}: {}", rule.kind, verbs.join(", "));
    for (what, limited_to) in [("named", &rule.names), ("in", &rule.namespaces)] {
        if !limited_to.is_empty() {
            let _ = write!(line, "; only {what} {}", limited_to.join(", "));
        }
    }
    line
}
