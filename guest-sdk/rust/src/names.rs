//! The API server's rules for names, to refuse a spec before anything is changed for it.
//!
//! Each check fails as [`Error::invalid`], with the field's name and the rule.

use std::fmt::Display;
use std::net::Ipv4Addr;

use crate::{Error, Labels, Result};

/// The name of a Namespace or a container. `max_len` is 63, less what is appended to it.
pub fn check_dns_label(field: impl Display, name: &str, max_len: usize) -> Result<()> {
    let holds = name.len() <= max_len && is_dns_word(name);
    require(holds, field, name, format_args!("at most {max_len} lower-case letters, digits and inner dashes"))
}

/// The name of a Service: a [DNS label](check_dns_label) that starts with a letter.
pub fn check_service_name(field: impl Display, name: &str, max_len: usize) -> Result<()> {
    check_dns_label(&field, name, max_len)?;
    require(name.starts_with(|first: char| first.is_ascii_lowercase()), field, name, "a name that starts with a letter")
}

/// The name of most objects: DNS labels joined by dots.
pub fn check_dns_name(field: impl Display, name: &str) -> Result<()> {
    require(is_dns_name(name), field, name, "at most 253 lower-case letters, digits, and inner dashes and dots")
}

/// A key in the data of a ConfigMap or a Secret.
pub fn check_data_key(field: impl Display, key: &str) -> Result<()> {
    let holds = (1..=253).contains(&key.len()) && key.chars().all(is_key_char) && key != "." && !key.starts_with("..");
    require(holds, field, key, "a file name of at most 253 letters, digits, `-`, `_` and `.`")
}

/// The key of a label or an annotation.
pub fn check_qualified_name(field: impl Display, key: &str) -> Result<()> {
    require(!is_mark(key), &field, key, "left to the host, whose mark it is")?;
    let (has_good_prefix, name) = key.split_once('/').map_or((true, key), |(prefix, name)| (is_dns_name(prefix), name));
    let holds = has_good_prefix && name.len() <= 63 && is_word(name, is_key_char);
    require(holds, field, key, "like `name` or `example.com/name`, with a name of at most 63 characters")
}

/// The value of a label, which may be empty.
pub fn check_label_value(field: impl Display, value: &str) -> Result<()> {
    let holds = value.is_empty() || (value.len() <= 63 && is_word(value, is_key_char));
    require(holds, field, value, "at most 63 letters, digits, and inner `-`, `_` and `.`")
}

/// Whether a key is one of the host's marks, with which it refuses a whole answer.
pub fn is_mark(key: &str) -> bool {
    ["pintle.dev/owner", "pintle.dev/bucket", "pintle.dev/mark"].contains(&key)
        || key.starts_with("teardown.pintle.dev/")
}

/// The name of a container's port.
pub fn check_port_name(field: impl Display, name: &str) -> Result<()> {
    check_dns_label(&field, name, 15)?;
    let holds = name.contains(|c: char| c.is_ascii_lowercase()) && !name.contains("--");
    require(holds, field, name, "a name with a letter, and no two dashes in a row")
}

/// The keys and values of labels, or of a node selector.
pub fn check_labels(field: impl Display, labels: &Labels) -> Result<()> {
    labels.iter().try_for_each(|(key, value)| check_qualified_name(&field, key).and(check_label_value(&field, value)))
}

/// The keys of annotations, whose prefix may have capitals too.
pub fn check_annotations(field: impl Display, annotations: &Labels) -> Result<()> {
    annotations.keys().try_for_each(|key| check_qualified_name(&field, &key.to_ascii_lowercase()))
}

/// The host of an Ingress: a DNS name, which may start with `*.`.
pub fn check_host(field: impl Display, host: &str) -> Result<()> {
    let is_name = host.len() <= 253 && is_dns_name(host.strip_prefix("*.").unwrap_or(host));
    require(
        is_name && host.parse::<Ipv4Addr>().is_err(),
        field,
        host,
        "a lower-case host name, such as `www.example.com`",
    )
}

fn require(holds: bool, field: impl Display, name: &str, rule: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(field, format_args!("`{name:.80}` must be {rule}"))) }
}

fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn is_word(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_edge) && text.ends_with(is_edge) && text.chars().all(is_allowed)
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_are_the_hosts() {
        use pintle_plan::marks::{BUCKET_LABEL, MARK_ANNOTATION, OWNER_LABEL};
        assert!(
            [OWNER_LABEL, BUCKET_LABEL, MARK_ANNOTATION, pintle_plan::Plugin::TEARDOWN_PREFIX].into_iter().all(is_mark)
        );
    }

    #[test]
    fn a_service_name_is_a_label_that_starts_with_a_letter() {
        let verdicts = ["web-1", "1-web", "web.1", "web-10"].map(|name| check_service_name("f", name, 5).is_ok());
        assert_eq!(verdicts, [true, false, false, false]);
    }

    #[test]
    fn a_host_is_a_name_and_a_label_has_a_key_and_a_value() {
        for (host, holds) in [("a", true), ("*.a.b", true), ("a.*.b", false), ("192.0.2.1", false), ("a:80", false)] {
            assert_eq!(check_host("f", host).is_ok(), holds, "{host}");
        }
        for (key, value, verdicts) in [
            ("a.b/c", "", [true, true]),
            ("a", "B_1.c", [true, true]),
            ("a", "b c", [false, true]),
            ("A.b/c", "d", [false, true]),
            ("a b", "c", [false, false]),
            ("pintle.dev/owner", "c", [false, false]),
        ] {
            let map = Labels::from([(key.into(), value.into())]);
            assert_eq!([check_labels("f", &map).is_ok(), check_annotations("f", &map).is_ok()], verdicts, "{key}");
        }
    }

    #[test]
    fn each_check_takes_what_the_api_server_takes() {
        let (longest, too_long) = ("a".repeat(63), "a".repeat(254));
        for (name, verdicts) in [
            ("web-1", [true, true, true, true]),
            (&longest, [true, true, true, true]),
            (&too_long[..64], [false, true, true, false]),
            (&too_long, [false; 4]),
            ("a.b", [false, true, true, true]),
            ("A_b", [false, false, true, true]),
            (".env", [false, false, true, false]),
            ("web-", [false, false, true, false]),
            ("example.com/Name", [false, false, false, true]),
            ("a/b/c", [false; 4]),
            ("..data", [false; 4]),
            ("é", [false; 4]),
            ("", [false; 4]),
        ] {
            let checks = [
                check_dns_label("f", name, 63),
                check_dns_name("f", name),
                check_data_key("f", name),
                check_qualified_name("f", name),
            ];
            assert_eq!(checks.map(|check| check.is_ok()), verdicts, "{name}");
        }
    }
}
