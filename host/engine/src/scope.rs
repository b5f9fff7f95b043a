//! Which parents a plugin serves, and which namespaces they reach.

use std::sync::{Arc, LazyLock, Weak};

use pintle_cluster::{Change, Stored, Watch};
use pintle_plan::identity::NAMESPACES;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use pintle_plan::{Key, Object};

use crate::error::{Error, persist_briefly};
use crate::served::Served;

/// Each selector that is empty matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selectors {
    pub parents: Selector,
    pub namespaces: Selector,
    pub hold: Option<Selector>,
    /// The namespaces whose parents may reach others, and those that they may reach.
    pub from: Selector,
    pub to: Selector,
}

#[derive(Default)]
pub struct Scope {
    pub selectors: Selectors,
    /// Only if a selector needs it.
    namespaces: Option<Watch>,
}

impl Scope {
    /// Always the same one, so that it never looks changed.
    pub fn everything() -> Arc<Self> {
        static EVERYTHING: LazyLock<Arc<Scope>> = LazyLock::new(Arc::default);
        EVERYTHING.clone()
    }

    /// Returns once it knows the namespaces' labels, if it needs them.
    pub async fn open(served: &Arc<Served>, selectors: Selectors) -> Result<Self, Error> {
        if [&selectors.namespaces, &selectors.from, &selectors.to].into_iter().all(Selector::is_empty) {
            return Ok(Self { selectors, namespaces: None });
        }
        let resource = NAMESPACES.clone();
        let selection = Selection { resource, namespace: None, labels: Selector::default() };
        let (weak, listened) = (Arc::downgrade(served), selectors.clone());
        let watch = served.host.cluster.watch_changes(selection, move |change| notify(&weak, &listened, change));
        persist_briefly("list and watch namespaces", || watch.synced()).await?;
        Ok(Self { selectors, namespaces: Some(watch) })
    }

    pub fn includes(&self, parent: &Object) -> bool {
        self.selectors.parents.matches(|key| parent.label(key)) && self.surrounds(parent)
    }

    /// As with webhooks, a Namespace counts as being in itself, and any other cluster-scoped object in all.
    pub fn surrounds(&self, object: &Object) -> bool {
        match (object.api_version(), object.kind(), object.namespace()) {
            ("v1", "Namespace", _) => self.selectors.namespaces.matches(|key| object.label(key)),
            (.., namespace) => namespace.is_empty() || self.matches(&self.selectors.namespaces, namespace),
        }
    }

    /// Whether a selector depends on a namespace that the cache lacks.
    pub fn is_unaware_of(&self, namespace: &str) -> bool {
        !namespace.is_empty() && self.namespaces.as_ref().is_some_and(|watch| watch.stored("", namespace).is_none())
    }

    pub fn holds(&self, parent: &Object) -> bool {
        self.selectors.hold.as_ref().is_some_and(|hold| hold.matches(|key| parent.label(key)))
    }

    /// Checks that a parent in the namespace `home` may reach `target`.
    pub fn check_reach(&self, home: &str, target: &Key) -> Result<(), String> {
        if home.is_empty() || target.namespace == home || target.namespace.is_empty() {
            Ok(())
        } else if !self.matches(&self.selectors.from, home) {
            Err(format!("parents in {home} reach no other namespace: it does not match `grants.crossNamespace.from`"))
        } else if !self.matches(&self.selectors.to, &target.namespace) {
            Err(format!("{} is out of reach: it does not match `grants.crossNamespace.to`", target.namespace))
        } else {
            Ok(())
        }
    }

    fn matches(&self, selector: &Selector, namespace: &str) -> bool {
        let stored = || self.namespaces.as_ref()?.stored("", namespace);
        selector.is_empty() || is_matched(selector, stored().as_deref())
    }
}

fn is_matched(selector: &Selector, namespace: Option<&Stored>) -> bool {
    namespace.is_some_and(|namespace| selector.matches(|key| namespace.label(key)))
}

fn notify(served: &Weak<Served>, selectors: &Selectors, change: &Change<'_>) {
    let (Some(served), Some(namespace)) = (served.upgrade(), change.new.or(change.old)) else { return };
    let has_flipped = |selector: &Selector| {
        !selector.is_empty() && is_matched(selector, change.old) != is_matched(selector, change.new)
    };
    if has_flipped(&selectors.to) {
        served.revisit(|_| true);
    } else if has_flipped(&selectors.namespaces) || has_flipped(&selectors.from) {
        served.revisit(|parent| parent.namespace == namespace.name());
    }
}
