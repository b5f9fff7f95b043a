//! Which requests a policy is asked about.

use super::Subject;
use crate::access::{Access, Rule, Verb};
use crate::contract::ReviewOperation;
use crate::manifest::Manifest;
use crate::selector::Selector;
use crate::{Key, Object};

/// What a policy both asks for and is granted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reach {
    pub reviews: Vec<Rule>,
    pub mutations: Vec<Rule>,
    /// To be cached before it serves.
    pub reads: Vec<Rule>,
    pub operations: Vec<ReviewOperation>,
    pub subresources: Vec<String>,
    /// As with webhooks, either the old or the new object must match.
    pub labels: Selector,
}

impl Reach {
    pub fn new(asking: &Manifest, granted: &Access) -> Self {
        if !asking.reviews() {
            return Self::default();
        }
        let shared = |asked: &[Rule], verb| {
            let mut rules = Vec::new();
            for rule in
                asked.iter().flat_map(|asked| granted.objects.iter().filter_map(move |it| asked.shared_with(it, verb)))
            {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
            rules
        };
        let needs = asking.policy.clone().unwrap_or_default();
        Self {
            reviews: shared(&asking.access.objects, Verb::Review),
            mutations: shared(&asking.access.objects, Verb::Mutate),
            reads: shared(&needs.reads, Verb::Read),
            operations: needs.operations,
            subresources: needs.subresources,
            labels: Selector::default(),
        }
    }

    pub fn covers(&self, key: &Key) -> bool {
        self.reviews.iter().any(|rule| rule.covers(Verb::Review, key))
    }

    pub fn mutates(&self, key: &Key) -> bool {
        self.mutations.iter().any(|rule| rule.covers(Verb::Mutate, key))
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        let is_labelled = |object: &Object| self.labels.matches(|key| object.label(key));
        self.covers(&subject.key)
            && self.operations.contains(&subject.operation)
            && subject.subresource.as_ref().is_none_or(|subresource| self.subresources.contains(subresource))
            && subject.object.iter().chain(&subject.old).any(is_labelled)
            && !subject.only_drops_finalizers()
    }
}
