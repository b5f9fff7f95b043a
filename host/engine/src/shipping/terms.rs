//! The part of a resource's spec that holds for every version, and takes effect at once.

use std::sync::Arc;

use pintle_plan::access::{Fence, Rule, Verb};
use pintle_plan::grants::{Grants, GroupKind};
use pintle_plan::plugin::{Bounds, TakeOver};
use pintle_plan::selector::{LabelSelector, Selector};
use pintle_plan::{Key, Plugin};
use pintle_sandbox::{Limits, Program};
use serde_json::Value;

use crate::api::{self, Account, PolicySpec, Spec, units};
use crate::belongings;
use crate::scope::{Scope, Selectors};
use crate::served::Served;
use crate::version::Candidate;

#[derive(Clone, PartialEq)]
pub struct Terms {
    pub grants: Grants,
    pub selectors: Selectors,
    pub policy: PolicySpec,
    /// For the webhook.
    pub namespaces: Option<LabelSelector>,
    limits: Limits,
    account: Option<Account>,
    take_over: Option<TakeOver>,
}

/// A tenant's RBAC takes the place of grants, and all that it names is in its own namespace.
pub fn of_tenant(mut spec: Spec, namespace: &str) -> Spec {
    let any = || "*".to_owned();
    let verbs = vec![Verb::Read, Verb::Write, Verb::Adopt, Verb::Patch, Verb::Review];
    let objects = vec![Rule { group: any(), kind: any(), verbs, names: Vec::new(), namespaces: Vec::new() }];
    let grants =
        Grants { parents: vec![GroupKind { group: any(), kind: any() }], objects, partial: true, ..Grants::default() };
    spec.source.config_map.iter_mut().for_each(|it| it.namespace = Some(namespace.to_owned()));
    spec.source.pull_secret.iter_mut().for_each(|it| it.namespace = Some(namespace.to_owned()));
    Spec { grants, service_account: None, namespace_selector: None, take_over: None, ..spec }
}

impl Terms {
    /// The error names the field.
    pub fn new(spec: &Spec, served: &Served) -> Result<Self, String> {
        let defaults = served.limits();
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
        if served.tenant.is_some() {
            served.host.options.ceilings.check_limits(limits)?;
        }
        let policy = spec.policy.clone().unwrap_or_default();
        compile("policy.objectSelector", policy.object_selector.as_ref())?;
        let children = compile("takeOver.children", spec.take_over.as_ref().map(|it| &it.children))?;
        let take_over =
            children.zip(spec.take_over.clone()).map(|(children, it)| TakeOver { children, finalizers: it.finalizers });
        let (grants, namespaces, account) =
            (spec.grants.clone(), spec.namespace_selector.clone(), spec.service_account.clone());
        Ok(Self { grants, selectors, policy, namespaces, limits, account, take_over })
    }

    /// A component as it may run under these terms.
    pub fn apply(&self, served: &Served, scope: &Arc<Scope>, program: &Program, config: &Value) -> Candidate {
        let plugin = Plugin {
            manifest: self.grants.confine(program.manifest(), self.fence(served, scope)),
            config: config.to_string(),
            take_over: self.take_over.clone(),
            bounds: if served.tenant.is_some() { served.host.options.ceilings.bounds() } else { Bounds::default() },
            ..Plugin::named(&served.id)
        };
        Candidate { program: program.with_limits(self.limits), plugin, account: self.account.clone() }
    }

    /// No wildcard covers the objects that choose code and access.
    fn fence(&self, served: &Served, scope: &Arc<Scope>) -> Fence {
        let explicit: Vec<Rule> = self.grants.objects.iter().filter(|rule| rule.group == api::GROUP).cloned().collect();
        let (home, scope) = (served.host.home.clone(), scope.clone());
        let tenant = served.tenant.namespace().map(str::to_owned);
        Fence::new(move |verb, parents_home: &str, target: &Key| {
            if let Some(tenant) = tenant.as_ref().filter(|tenant| **tenant != target.namespace) {
                return Err(format!("a tenant's plugin reaches only the objects in {tenant}"));
            }
            let is_bookkeeping = belongings::is_the_hosts(target, &home);
            let is_explicit = || explicit.iter().any(|rule| rule.covers_kind(verb, &target.group, &target.kind));
            if verb != Verb::Read && (is_bookkeeping || (target.group == api::GROUP && !is_explicit())) {
                return Err(format!("{target} is reserved for the host"));
            }
            scope.check_reach(parents_home, target)
        })
    }
}
