//! The compact form in which the caches keep an object.

use std::sync::Arc;

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use pintle_plan::identity::is_built_in;
use pintle_plan::marks::{Mark, OWNER_LABEL};
use pintle_plan::object::Stamp;
use pintle_plan::{Object, Resource};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::wire::{self, Item};

/// Phrases that most objects contain. One object is too short to be compressed well by itself.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

/// One version of an object: its identity and labels as text, and its JSON compressed.
pub struct Stored {
    resource: Arc<Resource>,
    /// `owner␀namespace␀name␀uid`, then `␀key␀value` for each label but the owner's.
    text: Box<str>,
    id_start: u32,
    id_end: u32,
    packed: Box<[u8]>,
    length: u32,
    is_orphaning: bool,
    pub(crate) version: u64,
    /// The object existed at some time before this.
    pub(crate) received: Instant,
}

impl Stored {
    pub(crate) fn new(resource: &Arc<Resource>, item: &Item<'_>, received: Instant) -> Arc<Self> {
        let (owner, id) = (item.label(OWNER_LABEL).unwrap_or_default(), item.id());
        let mut parts = vec![owner, &id, &item.metadata.uid];
        let labels = item.labels().filter(|(key, value)| *key != OWNER_LABEL || value.is_empty());
        parts.extend(labels.flat_map(|(key, value)| [key, value]));
        Arc::new(Self {
            resource: resource.clone(),
            text: parts.join("\0").into(),
            id_start: (owner.len() + 1) as u32,
            id_end: (owner.len() + 1 + id.len()) as u32,
            // A copy, since shrinking the buffer in place would leave holes in the heap.
            packed: compress_with_dict(item.json, DICTIONARY).as_slice().into(),
            length: item.json.len() as u32,
            is_orphaning: item.is_orphaning(),
            version: item.version(),
            received,
        })
    }

    /// Whether it has been held unchanged since before this time.
    pub fn is_older_than(&self, time: Instant) -> bool {
        self.received < time
    }

    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.packed.len()
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.id().split_once('\0').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.id().split_once('\0').unwrap_or_default().1
    }

    pub fn uid(&self) -> &str {
        self.after_id().next().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        if key == OWNER_LABEL && self.has_owner() {
            return Some(&self.text[..self.id_start as usize - 1]);
        }
        let mut parts = self.after_id().skip(1);
        std::iter::from_fn(|| parts.next().zip(parts.next())).find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        #[derive(Deserialize)]
        struct Metadata {
            annotations: Annotations,
        }
        #[derive(Deserialize)]
        struct Annotations {
            #[serde(rename = "pintle.dev/mark")]
            mark: String,
        }
        Mark::parse(&wire::metadata::<Metadata>(&self.json())?.annotations.mark)
    }

    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::new(self.uid(), self.version)
    }

    /// It has the finalizer of a deletion that leaves its dependents.
    pub fn is_orphaning(&self) -> bool {
        self.is_orphaning
    }

    /// Whether its status says that it is about an earlier spec.
    pub fn awaits_controller(&self) -> bool {
        #[derive(Deserialize)]
        struct Generations {
            metadata: Metadata,
            status: Status,
        }
        #[derive(Deserialize)]
        struct Metadata {
            generation: i64,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            observed_generation: i64,
        }
        serde_json::from_slice::<Generations>(&self.json())
            .is_ok_and(|found| found.status.observed_generation < found.metadata.generation)
    }

    pub fn decode(&self) -> Object {
        // The syntax was checked on arrival. What is left, such as a number beyond any float, no
        // API server sends.
        wire::decode(&self.json(), &self.resource).unwrap_or_else(|_| {
            let metadata = json!({"namespace": self.namespace(), "name": self.name(), "uid": self.uid()});
            Object::new(
                json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "metadata": metadata}),
            )
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.text[self.id_start as usize..self.id_end as usize]
    }

    pub(crate) fn has_owner(&self) -> bool {
        self.id_start > 1
    }

    /// The owner label's value, a NUL and the id.
    pub(crate) fn owner_and_id(&self) -> &str {
        &self.text[..self.id_end as usize]
    }

    /// Whether the item is this very version, which saves compressing it.
    pub(crate) fn is(&self, item: &Item<'_>) -> bool {
        self.version != 0 && self.version == item.version() && self.uid() == item.metadata.uid
    }

    /// A new default in a CRD changes its objects, and leaves their versions as they were.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        let version_decides = self.version != 0 && is_built_in(self.resource.group());
        self.version == other.version && self.uid() == other.uid() && (version_decides || self.packed == other.packed)
    }

    fn after_id(&self) -> impl Iterator<Item = &str> {
        self.text[self.id_end as usize + 1..].split('\0')
    }

    fn json(&self) -> Vec<u8> {
        decompress_with_dict(&self.packed, self.length as usize, DICTIONARY).unwrap_or_default()
    }
}

#[cfg(test)]
pub(crate) mod samples {
    use super::*;

    pub fn config_maps() -> Arc<Resource> {
        let (api_version, kind, plural) = ("v1".into(), "ConfigMap".into(), "configmaps".into());
        Arc::new(Resource { api_version, kind, plural, namespaced: true, has_status: false })
    }

    pub fn stored(json: &str, received: Instant) -> Arc<Stored> {
        Stored::new(&config_maps(), &Item::parse(json.as_bytes()).unwrap(), received)
    }

    pub fn json(name: &str, uid: &str, version: u64) -> String {
        let labels = json!({OWNER_LABEL: "parent"});
        let version = version.to_string();
        json!({"metadata": {"namespace": "a", "name": name, "uid": uid, "resourceVersion": version, "labels": labels}})
            .to_string()
    }
}

#[cfg(test)]
mod tests {
    use pintle_plan::contract::Removal;
    use pintle_plan::marks::MARK_ANNOTATION;

    use super::samples::{config_maps, stored};
    use super::*;

    #[test]
    fn everything_put_in_can_be_read_back() {
        let key = config_maps().key("a", "b");
        let mark = Mark::new("shop", &key, &key, "00", Removal::Delete);
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"é": "\n"}, "metadata": {
            "namespace": "a", "name": "b", "uid": "u", "finalizers": ["f", "orphan"], "resourceVersion": "7",
            "labels": {OWNER_LABEL: "o", "app": "tier", "tier": ""},
            "annotations": {MARK_ANNOTATION: mark.encode()},
        }});
        let stored = stored(&object.to_string(), Instant::now());
        assert_eq!((stored.namespace(), stored.name(), stored.uid()), ("a", "b", "u"));
        assert_eq!(
            [OWNER_LABEL, "app", "tier", "u"].map(|key| stored.label(key)),
            [Some("o"), Some("tier"), Some(""), None]
        );
        assert_eq!(stored.mark(), Some(mark));
        assert!(stored.is_orphaning() && stored.stamp().is_some());
        assert_eq!((stored.decode().value(), stored.decode().stamp()), (&object, stored.stamp()));
    }

    #[test]
    fn only_a_status_about_an_earlier_generation_awaits_its_controller() {
        let awaits = |status| {
            let object = json!({"metadata": {"name": "a", "generation": 2}, "status": status});
            stored(&object.to_string(), Instant::now()).awaits_controller()
        };
        let statuses = [json!({"observedGeneration": 1}), json!({"observedGeneration": 2}), json!({}), json!(null)];
        assert_eq!(statuses.map(awaits), [true, false, false, false]);
    }

    #[test]
    fn an_object_that_nests_too_deep_is_kept_and_says_so() {
        let json = format!(r#"{{"spec":{}{},"metadata":{{"name":"deep"}}}}"#, "[".repeat(200), "]".repeat(200));
        let object = stored(&json, Instant::now()).decode();
        assert!(object.is_too_deep());
        assert_eq!(object.name(), "deep");
    }
}
