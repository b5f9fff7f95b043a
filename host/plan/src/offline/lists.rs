//! Lists of children that fail or lag.

use std::sync::Arc;

use super::cluster::Cluster;
use crate::identity::Resource;
use crate::object::Object;
use crate::request::Refusal;
use crate::world::Labelled;

#[derive(Clone, Debug)]
pub enum ListFault {
    Refuse(Refusal),
    /// The cache has seen no object of the kind yet.
    Behind,
}

impl Cluster {
    /// What a pass gets to see of `found`.
    pub(super) fn list_children(&self, plugin: &str, found: Vec<(Arc<Resource>, Object)>, is_cached: bool) -> Labelled {
        let mut labelled = Labelled { found, failed: Vec::new() };
        for resource in self.with_ledger(plugin, |kinds| kinds.clone()) {
            match self.list_fault(&resource.kind) {
                Some(ListFault::Refuse(refusal)) => labelled.failed.push((resource.kind.clone(), refusal)),
                Some(ListFault::Behind) if is_cached => {}
                _ => continue,
            }
            labelled.found.retain(|(other, _)| *other != resource);
        }
        labelled
    }
}
