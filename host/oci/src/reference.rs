//! The name of an artifact.

use std::fmt;
use std::str::FromStr;

use pintle_plan::text::printable;

use crate::Error;

/// A repository with a tag or a digest. It may be written with `oci://` in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference(pub(crate) oci_client::Reference);

impl Reference {
    pub const SCHEME: &str = "oci://";

    /// The host, with its port if it has one.
    pub fn registry(&self) -> &str {
        self.0.registry()
    }

    /// With one, it names one artifact for ever.
    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// Whether it is at or below a registry or repository, such as `registry.example.com/team-a`.
    pub fn is_under(&self, prefix: &str) -> bool {
        let whole = format!("{}/{}", self.registry(), self.0.repository());
        whole.strip_prefix(prefix.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(crate) fn with_digest(&self, digest: &str) -> Self {
        Self(oci_client::Reference::with_digest(self.registry().into(), self.0.repository().into(), digest.into()))
    }

    pub(crate) fn with_tag(&self, tag: &str) -> Self {
        Self(oci_client::Reference::with_tag(self.registry().into(), self.0.repository().into(), tag.into()))
    }

    /// The same artifact at a mirror, which is a host and perhaps a path to put before the repository.
    pub fn at_mirror(&self, mirror: &str) -> Result<Self, Error> {
        let version = match self.0.digest() {
            Some(digest) => format!("@{digest}"),
            None => format!(":{}", self.0.tag().unwrap_or("latest")),
        };
        format!("{}/{}{version}", mirror.trim_end_matches('/'), self.0.repository()).parse()
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = text.strip_prefix(Self::SCHEME).unwrap_or(text).parse();
        // What comes before an `@` may be a password.
        let shown = || if text.contains('@') { "it".into() } else { format!("{:?}", printable(text, 300)) };
        parsed.map(Self).map_err(|_| Error::BadReference(shown()))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reference(text: &str) -> Reference {
        text.parse().unwrap()
    }

    #[test]
    fn a_prefix_ends_at_a_slash() {
        let site = reference("oci://registry.example.com/team-a/site:1");
        assert!(site.is_under("registry.example.com") && site.is_under("registry.example.com/team-a/"));
        assert!(
            !site.is_under("registry.example") && !site.is_under("registry.example.com/team") && !site.is_under("")
        );
    }

    #[test]
    fn a_mirror_keeps_the_repository_and_the_version() {
        let mirrored = reference("registry.example.com/site:1").at_mirror("cache.example.com:5000/upstream/");
        assert_eq!(mirrored.unwrap().to_string(), "cache.example.com:5000/upstream/site:1");
    }

    #[test]
    fn a_bad_reference_is_not_quoted_if_it_may_hold_a_password() {
        let message = |text: &str| text.parse::<Reference>().unwrap_err().to_string();
        assert!(message("Example/Site").contains("Example/Site"));
        assert!(!message("https://me:hunter2@example.com/site").contains("hunter2"));
    }
}
