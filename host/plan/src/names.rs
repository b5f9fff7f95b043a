//! The API server's rules for names and labels, which no schema states.

use crate::identity::{Key, is_built_in};

pub fn is_dns_label(text: &str) -> bool {
    is_word(text) && text.len() <= 63
}

fn is_word(text: &str) -> bool {
    let is_inner = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && text.bytes().all(is_inner) && !text.starts_with('-') && !text.ends_with('-')
}

fn is_subdomain(text: &str) -> bool {
    text.split('.').all(is_word) && text.len() <= 253
}

pub const DNS_LABEL: &str = "must be up to 63 of a-z, 0-9 and inner `-`";
pub const LABEL_PART: &str = "up to 63 of letters, digits and inner `-`, `_` and `.`";

pub fn check_object_name(key: &Key) -> Result<(), String> {
    let limit = match (key.group.as_str(), key.kind.as_str()) {
        ("", "Service") if key.name.starts_with(|first: char| first.is_ascii_digit()) => {
            return Err("must start with a letter".into());
        }
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => {
            return if is_dns_label(&key.name) { Ok(()) } else { Err(DNS_LABEL.into()) };
        }
        ("batch", "CronJob") => 52,
        ("batch", "Job") => 63,
        ("", "Event") | ("networking.k8s.io", "IPAddress") => return Ok(()),
        ("" | "apps" | "autoscaling" | "networking.k8s.io", _) => 253,
        // Roles and some others take almost any name.
        (group, _) if is_built_in(group) => return Ok(()),
        _ => 253,
    };
    let is_valid = is_subdomain(&key.name) && key.name.len() <= limit;
    if is_valid { Ok(()) } else { Err(format!("must be up to {limit} of a-z, 0-9 and inner `-` and `.`")) }
}

pub fn is_label_value(text: &str) -> bool {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    text.len() <= 63
        && text.chars().all(|character| is_edge(character) || "-_.".contains(character))
        && (text.is_empty() || (text.starts_with(is_edge) && text.ends_with(is_edge)))
}

pub fn is_label_key(text: &str) -> bool {
    let (has_valid_prefix, name) =
        text.split_once('/').map_or((true, text), |(prefix, name)| (is_subdomain(prefix), name));
    has_valid_prefix && !name.is_empty() && is_label_value(name)
}
