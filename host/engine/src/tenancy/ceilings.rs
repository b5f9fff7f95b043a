//! The limits that an administrator sets for every tenant.

use std::time::Duration;

use pintle_oci::Reference;
use pintle_plan::plugin::Bounds;
use pintle_sandbox::Limits;

use crate::api::Source;

#[derive(Clone, Debug)]
pub struct Ceilings {
    /// In one namespace.
    pub plugins: usize,
    pub component_size: usize,
    /// The JSON of one kind that a plugin watches, and of all that one pass reads.
    pub cache: usize,
    /// For one call.
    pub memory: usize,
    pub time: Duration,
    /// Of one core, for one namespace.
    pub cpu_percent: u16,
    /// For one namespace.
    pub writes_per_second: u16,
    /// For one parent.
    pub children: usize,
    /// Each a host and perhaps a path. With `http://` in front, it may be reached without TLS.
    pub registries: Vec<String>,
    /// Whose requests no tenant's policy reviews.
    pub exempt_groups: Vec<String>,
}

impl Ceilings {
    pub(crate) fn limits(&self) -> Limits {
        Limits { memory: self.memory, time: self.time, output: 4 << 20, ..Limits::default() }
    }

    pub(crate) fn bounds(&self) -> Bounds {
        Bounds { children: self.children, read_bytes: self.cache, read_kinds: 32 }
    }

    pub(crate) fn check_limits(&self, asked: Limits) -> Result<(), String> {
        let fix = "ask for less, or have an administrator raise";
        if asked.memory > self.memory {
            return Err(format!(
                "limits.memory: a tenant gets at most {}Mi: {fix} --tenant-call-memory",
                self.memory >> 20
            ));
        }
        if asked.time > self.time {
            return Err(format!("limits.timeout: a tenant gets at most {:?}: {fix} --tenant-call-timeout", self.time));
        }
        Ok(())
    }

    /// Checks every place that a pull could go to.
    pub(crate) fn check_pull(&self, reference: &Reference, source: &Source) -> Result<(), String> {
        let is_listed = |reference: &Reference| {
            self.registries.iter().any(|listed| match listed.strip_prefix("http://") {
                Some(prefix) => reference.is_under(prefix),
                None => !source.plain_http && reference.is_under(listed),
            })
        };
        let mirrored = source.mirrors.iter().filter_map(|mirror| reference.at_mirror(mirror).ok());
        let Some(stray) = mirrored.chain([reference.clone()]).find(|place| !is_listed(place)) else { return Ok(()) };
        let scheme = if source.plain_http { "http://" } else { "" };
        Err(format!(
            "tenants may not pull {stray}: use a ConfigMap, or have an administrator add --tenant-registry {scheme}{}",
            stray.registry()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_registries_are_pulled_from_and_without_tls_only_if_so_listed() {
        let ceilings = Ceilings {
            plugins: 1,
            component_size: 1,
            cache: 1,
            memory: 1,
            time: Duration::ZERO,
            cpu_percent: 1,
            writes_per_second: 1,
            children: 1,
            registries: vec!["a.example/team".into(), "http://b.example".into()],
            exempt_groups: Vec::new(),
        };
        for (reference, mirror, plain_http, is_allowed) in [
            ("a.example/team/x:1", None, false, true),
            ("a.example/team/x:1", None, true, false),
            ("a.example/teams/x:1", None, false, false),
            ("a.example.evil.example/team/x:1", None, false, false),
            ("b.example/x:1", None, true, true),
            ("b.example/x:1", Some("a.example/team"), false, true),
            ("b.example/x:1", Some("c.example"), false, false),
        ] {
            let source =
                Source { plain_http, mirrors: mirror.map(String::from).into_iter().collect(), ..Source::default() };
            assert_eq!(ceilings.check_pull(&reference.parse().unwrap(), &source).is_ok(), is_allowed, "{reference}");
        }
    }
}
