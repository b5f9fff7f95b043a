//! Keeps two plugins from owning the same objects, whose status they would overwrite without end.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pintle_plan::manifest::{Manifest, Role};
use pintle_plan::selector::Selector;

use crate::api::Claim;
use crate::scope::Selectors;

#[derive(Default)]
pub struct Claims(Mutex<BTreeMap<String, Vec<Claim>>>);

impl Claims {
    /// Replaces a plugin's claims, unless another has been there first. The error says which.
    pub fn stake(&self, plugin: &str, mut wanted: Vec<Claim>) -> Result<(), String> {
        let mut all = self.0.lock();
        for (other, claims) in all.iter().filter(|(other, _)| *other != plugin) {
            if let Some(claim) = wanted.iter().find(|claim| claims.iter().any(|theirs| overlap(claim, theirs))) {
                return Err(format!(
                    "the ClusterPlugin {other} may own the same {} objects: remove one of the two, \
                     or give them a parentSelector or a namespaceSelector that excludes the other's",
                    claim.kind
                ));
            }
        }
        wanted.dedup();
        all.insert(plugin.to_owned(), wanted);
        Ok(())
    }

    pub fn withdraw(&self, plugin: &str) {
        self.0.lock().remove(plugin);
    }

    pub fn of(&self, plugin: &str) -> Vec<Claim> {
        self.0.lock().get(plugin).cloned().unwrap_or_default()
    }
}

pub fn made_by(manifest: &Manifest, selectors: &Selectors, is_namespaced: impl Fn(&str) -> bool) -> Vec<Claim> {
    let owned = manifest.parents.iter().filter(|kind| kind.role == Role::Owner);
    let claims = owned.map(|kind| Claim {
        kind: [&kind.kind, ".", kind.group()].concat().trim_end_matches('.').to_owned(),
        labels: kind.label_selector.and(&selectors.parents).to_string(),
        annotations: kind.annotation_selector.to_string(),
        namespaces: if is_namespaced(&kind.kind) { selectors.namespaces.to_string() } else { String::new() },
    });
    claims.collect()
}

fn overlap(left: &Claim, right: &Claim) -> bool {
    let are_apart = |left: &str, right: &str| match (left.parse::<Selector>(), right.parse()) {
        (Ok(left), Ok(right)) => left.excludes(&right),
        _ => false,
    };
    left.kind == right.kind
        && !are_apart(&left.labels, &right.labels)
        && !are_apart(&left.annotations, &right.annotations)
        && !are_apart(&left.namespaces, &right.namespaces)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(kind: &str, labels: &str) -> Vec<Claim> {
        vec![Claim { kind: kind.into(), labels: labels.into(), annotations: String::new(), namespaces: String::new() }]
    }

    #[test]
    fn the_first_keeps_whatever_both_could_match() {
        let claims = Claims::default();
        assert_eq!(claims.stake("a", claim("Shop", "tier=1")), Ok(()));
        assert_eq!(claims.stake("b", claim("Shop", "tier=2")), Ok(()));
        assert_eq!(claims.stake("c", claim("Stall", "")), Ok(()));
        assert!(claims.stake("b", claim("Shop", "team=x")).unwrap_err().contains("ClusterPlugin a"));
        claims.withdraw("a");
        assert_eq!(claims.stake("b", claim("Shop", "team=x")), Ok(()));
    }
}
