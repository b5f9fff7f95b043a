//! The part of a ClusterPlugin's spec that holds for every version, and takes effect at once.

use std::sync::Arc;

use pintle_plan::access::{Fence, Rule, Verb};
use pintle_plan::grants::Grants;
use pintle_plan::plugin::TakeOver;
use pintle_plan::selector::{LabelSelector, Selector};
use pintle_plan::{Key, Plugin};
use pintle_sandbox::{Limits, Program};
use serde_json::Value;

use crate::api::{self, Account, Spec, units};
use crate::scope::{Scope, Selectors};
use crate::version::Candidate;

#[derive(Clone, PartialEq)]
pub struct Terms {
    pub grants: Grants,
    pub selectors: Selectors,
    limits: Limits,
    account: Option<Account>,
    take_over: Option<TakeOver>,
}

impl Terms {
    /// The error names the field.
    pub fn new(spec: &Spec, defaults: Limits) -> Result<Self, String> {
        let compile = |field: &str, selector: Option<&LabelSelector>| -> Result<Option<Selector>, String> {
            selector.map(LabelSelector::compile).transpose().map_err(|problem| format!("{field}: {problem}"))
        };
        let crossing = spec.grants.cross_namespace.as_ref();
        let selectors = Selectors {
            parents: compile("parentSelector", spec.parent_selector.as_ref())?.unwrap_or_default(),
            namespaces: compile("namespaceSelector", spec.namespace_selector.as_ref())?.unwrap_or_default(),
            hold: compile("rollout.hold", spec.rollout.as_ref().and_then(|rollout| rollout.hold.as_ref()))?,
            from: compile("grants.crossNamespace.from", crossing.map(|it| &it.from))?.unwrap_or_default(),
            to: compile("grants.crossNamespace.to", crossing.map(|it| &it.to))?.unwrap_or_default(),
        };
        let api::Limits { memory, timeout } = spec.limits.clone().unwrap_or_default();
        let memory = memory.map_or(Ok(defaults.memory), |text| units::size(&text));
        let time = timeout.map_or(Ok(defaults.time), |text| units::duration(&text));
        let limits = Limits {
            memory: memory.map_err(|fix| format!("limits.memory: {fix}"))?,
            time: time.map_err(|fix| format!("limits.timeout: {fix}"))?,
            ..defaults
        };
        let children = compile("takeOver.children", spec.take_over.as_ref().map(|it| &it.children))?;
        let take_over =
            children.zip(spec.take_over.clone()).map(|(children, it)| TakeOver { children, finalizers: it.finalizers });
        Ok(Self { grants: spec.grants.clone(), selectors, limits, account: spec.service_account.clone(), take_over })
    }

    /// A component as it may run under these terms. `home` is the host's namespace.
    pub fn apply(&self, id: &str, home: &str, scope: &Arc<Scope>, program: &Program, config: &Value) -> Candidate {
        let plugin = Plugin {
            manifest: self.grants.confine(program.manifest(), self.fence(home, scope)),
            config: config.to_string(),
            take_over: self.take_over.clone(),
            ..Plugin::named(id)
        };
        Candidate { program: program.with_limits(self.limits), plugin, account: self.account.clone() }
    }

    /// No wildcard covers the objects that choose code and access.
    fn fence(&self, home: &str, scope: &Arc<Scope>) -> Fence {
        let explicit: Vec<Rule> = self.grants.objects.iter().filter(|rule| rule.group == api::GROUP).cloned().collect();
        let (home, scope) = (home.to_owned(), scope.clone());
        Fence::new(move |verb, parents_home: &str, target: &Key| {
            let is_bookkeeping = (target.is("", "ConfigMap") || target.is("coordination.k8s.io", "Lease"))
                && target.namespace == home
                && target.name.starts_with("pintle");
            let is_explicit = || explicit.iter().any(|rule| rule.covers_kind(verb, &target.group, &target.kind));
            if verb != Verb::Read && (is_bookkeeping || (target.group == api::GROUP && !is_explicit())) {
                return Err(format!("{target} is reserved for the host"));
            }
            scope.check_reach(parents_home, target)
        })
    }
}
