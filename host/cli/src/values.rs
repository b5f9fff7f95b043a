//! Parsers for the values that flags of several commands take.

use pintle_plan::names::is_dns_label;

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.to_owned()).ok_or("write at most 63 lower-case letters, digits and inner dashes")
}
