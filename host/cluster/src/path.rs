//! Builds request paths, so that no name can address anything but its own object.

use std::fmt::Write as _;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;
use pintle_plan::{Key, Resource};

/// The root of a group's version: `/api/v1` or `/apis/apps/v1`.
pub fn root(api_version: &str) -> Result<String, Refusal> {
    Ok(match api_version.split_once('/') {
        Some((name, version)) => format!("{}/{}", group(name)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

pub fn group(name: &str) -> Result<String, Refusal> {
    Ok(format!("/apis/{}", segment(name)?))
}

pub fn collection(resource: &Resource, namespace: Option<&str>) -> Result<String, Refusal> {
    let (root, plural) = (root(&resource.api_version)?, segment(&resource.plural)?);
    Ok(match namespace.filter(|_| resource.namespaced) {
        Some(namespace) => format!("{root}/namespaces/{}/{plural}", segment(namespace)?),
        None => format!("{root}/{plural}"),
    })
}

pub fn object(resource: &Resource, key: &Key) -> Result<String, Refusal> {
    Ok(format!("{}/{}", collection(resource, Some(&key.namespace))?, segment(&key.name)?))
}

/// Appends the parameters that have a value.
pub fn with_query(mut path: String, parameters: &[(&str, &str)]) -> String {
    for (index, (name, value)) in parameters.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
        let _ = write!(path, "{}{name}={}", if index == 0 { '?' } else { '&' }, encode(value));
    }
    path
}

/// The server decodes a path before it routes it, so encoding a slash would not be enough.
fn segment(text: &str) -> Result<String, Refusal> {
    const LONGEST: usize = 4096;
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) || text.len() > LONGEST {
        let rule = "it must have 1 to 4096 bytes, not be `.` or `..`, and contain no `/` or `%`";
        return Err(Refusal::new(400, "BadRequest", format!("\"{}\" is not a name: {rule}", printable(text, 100))));
    }
    Ok(encode(text))
}

fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::samples::config_maps;

    #[test]
    fn names_and_parameters_are_encoded() {
        let path = object(&config_maps(), &config_maps().key("a", "b:c?é")).unwrap();
        assert_eq!(
            with_query(path, &[("none", ""), ("x", "a=b&c"), ("y", "1")]),
            "/api/v1/namespaces/a/configmaps/b%3Ac%3F%C3%A9?x=a%3Db%26c&y=1"
        );
    }

    #[test]
    fn a_name_that_would_address_something_else_is_refused() {
        let resource = config_maps();
        for bad in ["", ".", "..", "a/status", "a%2Fb"] {
            assert!(object(&resource, &resource.key("a", bad)).is_err(), "{bad}");
            assert!(object(&resource, &resource.key(bad, "a")).is_err(), "{bad}");
        }
    }
}
