//! Keeps two plugins from owning the same objects, whose status they would overwrite without end.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pintle_plan::identity::kind_title;
use pintle_plan::manifest::{Manifest, Role};
use pintle_plan::plugin::split_tenant;
use pintle_plan::selector::Selector;
use tokio::sync::watch;

use crate::api::Claim;
use crate::scope::Selectors;

#[derive(Default)]
pub struct Claims(Mutex<BTreeMap<String, Vec<Claim>>>, watch::Sender<()>);

impl Claims {
    /// Replaces a plugin's claims, unless another has been there first or ranks higher. The error says which.
    pub fn stake(&self, plugin: &str, mut wanted: Vec<Claim>) -> Result<(), String> {
        let (mut all, tenant) = (self.0.lock(), |id: &str| split_tenant(id).map(|(namespace, _)| namespace.to_owned()));
        for (other, claims) in all.iter().filter(|(other, _)| *other != plugin) {
            let clash = |clashes: fn(&Claim, &Claim) -> bool| {
                wanted.iter().find(|ours| claims.iter().any(|theirs| clashes(ours, theirs)))
            };
            let (ours, theirs) = (tenant(plugin), tenant(other));
            if let Some(Claim { kind, .. }) =
                clash(|ours, theirs| ours.kind == theirs.kind).filter(|_| ours.is_some() && theirs.is_none())
            {
                return Err(format!(
                    "the ClusterPlugin {other} owns {kind}, so no tenant's plugin can: decorate it instead"
                ));
            }
            if let Some(Claim { kind, .. }) = clash(overlap).filter(|_| ours == theirs) {
                let (rank, means) = if ours.is_some() { ("", "") } else { ("Cluster", " or a namespaceSelector") };
                return Err(format!(
                    "the {rank}Plugin {other} may own the same {kind} objects: remove one of the two, \
                     or give them a parentSelector{means} that excludes the other's"
                ));
            }
        }
        wanted.sort();
        wanted.dedup();
        let earlier = all.insert(plugin.to_owned(), wanted.clone());
        self.tell(plugin, earlier.unwrap_or_default() != wanted);
        Ok(())
    }

    pub fn withdraw(&self, plugin: &str) {
        let earlier = self.0.lock().remove(plugin);
        self.tell(plugin, earlier.is_some());
    }

    /// Whether a ClusterPlugin has come to own a kind that this tenant's plugin does.
    pub fn is_outranked(&self, plugin: &str) -> bool {
        let all = self.0.lock();
        let higher = || all.iter().filter(|(other, _)| split_tenant(other).is_none()).flat_map(|(_, claims)| claims);
        let ours = all.get(plugin).filter(|_| split_tenant(plugin).is_some());
        ours.is_some_and(|ours| ours.iter().any(|ours| higher().any(|theirs| theirs.kind == ours.kind)))
    }

    /// Fires when a ClusterPlugin's claims change, which tenants must give way to.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.1.subscribe()
    }

    fn tell(&self, plugin: &str, has_changed: bool) {
        self.1.send_if_modified(|()| has_changed && split_tenant(plugin).is_none());
    }

    pub fn of(&self, plugin: &str) -> Vec<Claim> {
        self.0.lock().get(plugin).cloned().unwrap_or_default()
    }
}

pub fn made_by(manifest: &Manifest, selectors: &Selectors, is_namespaced: impl Fn(&str) -> bool) -> Vec<Claim> {
    let owned = manifest.parents.iter().filter(|kind| kind.role == Role::Owner);
    let claims = owned.map(|kind| Claim {
        kind: kind_title(kind.group(), &kind.kind),
        labels: kind.label_selector.and(&selectors.parents).to_string(),
        annotations: kind.annotation_selector.to_string(),
        namespaces: if is_namespaced(&kind.kind) { selectors.namespaces.to_string() } else { String::new() },
    });
    claims.collect()
}

pub fn overlap(left: &Claim, right: &Claim) -> bool {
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
        let twice = [claim("Stand", ""), claim("Stall", "")].concat();
        assert_eq!(claims.stake("c", [twice.clone(), twice].concat()), Ok(()));
        assert_eq!(claims.of("c").len(), 2);
        claims.withdraw("a");
        assert_eq!(claims.stake("b", claim("Shop", "team=x")), Ok(()));
    }

    #[test]
    fn tenants_clash_only_within_a_namespace_and_give_way_to_any_cluster_plugin() {
        let claims = Claims::default();
        assert_eq!(claims.stake("x/a", claim("Shop", "tier=1")), Ok(()));
        assert_eq!(claims.stake("y/a", claim("Shop", "")), Ok(()));
        assert!(claims.stake("x/b", claim("Shop", "")).unwrap_err().contains("the Plugin x/a"));
        let changes = claims.changes();
        assert_eq!(claims.stake("c", claim("Shop", "tier=2")), Ok(()));
        assert!(changes.has_changed().unwrap());
        assert!(claims.stake("x/a", claim("Shop", "tier=1")).unwrap_err().contains("the ClusterPlugin c"));
    }
}
