//! Keeps the webhook configurations by which the API server asks one policy.

use std::sync::Arc;

use pintle_cluster::Tracker;
use pintle_plan::Resource;
use pintle_plan::access::Rule;
use pintle_plan::request::{Operation, Write};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::review::{Stage, TIMEOUT_SECONDS};
use super::{Entry, Policy, exemptions};
use crate::api::{FailurePolicy, Mode};
use crate::belongings::{self, MUTATING, VALIDATING};
use crate::error::{Error, persist_briefly};
use crate::host::{Host, MANAGER};
use crate::ledger;
use crate::served::Served;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub struct Registration {
    tracker: Tracker,
    _kinds: Option<AbortOnDropHandle<()>>,
}

impl Registration {
    /// `wake` is notified when an update may be due.
    pub fn new(served: &Served, wake: &Arc<Notify>) -> Self {
        let (woken, host) = (wake.clone(), &served.host);
        let pass_on = |mut kinds: watch::Receiver<()>| {
            let (wake, host, id) = (wake.clone(), host.clone(), served.id.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                while kinds.changed().await.is_ok() {
                    host.policies.get(&id).inspect(|_| wake.notify_one());
                }
            }))
        };
        let _kinds = host.webhook.as_ref().map(|_| pass_on(host.cluster.kinds_changed()));
        Self { tracker: host.cluster.tracker(None, move || woken.notify_one()), _kinds }
    }

    /// Those of a policy that cannot be asked now stay, so that it goes on failing as it was told to.
    pub async fn update(&self, served: &Served) -> Result<(), Error> {
        let host = &served.host;
        let policy = match host.policies.get(&served.id) {
            Some(Entry::Serving(policy)) => Some(policy),
            Some(Entry::Pending(_)) => return Ok(()),
            None => None,
        };
        for (resource, stage) in [(&*VALIDATING, Stage::Validate), (&*MUTATING, Stage::Mutate)] {
            let wanted = match &policy {
                Some(policy) => webhook(host, policy, stage).await?,
                None => None,
            };
            let key = resource.key("", &ledger::name(&served.id));
            let what = format!("keep the {key}");
            let live = persist_briefly(&what, || self.tracker.get(resource, &key)).await?;
            let written = match (wanted, live) {
                (None, None) => continue,
                (None, Some(live)) => belongings::delete(host, &served.permit, resource, &live).await,
                (Some(wanted), Some(live)) if live.value()["webhooks"] == json!([wanted]) => continue,
                (Some(wanted), live) => {
                    let metadata = belongings::metadata(&key, &served.id, &host.home);
                    let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "webhooks": [wanted]});
                    // A merge patch replaces the whole list, where an apply would keep what somebody has added.
                    let operation = match live {
                        Some(_) => Operation::Merge { patch: body, status: false },
                        None => Operation::Apply { body, status: false },
                    };
                    let write = Write { resource: resource.clone(), key, manager: MANAGER.into(), operation };
                    host.cluster.write(&write, &served.permit).await.map(drop)
                }
            };
            written.map_err(|refusal| Error::of(&what, &refusal))?;
        }
        Ok(())
    }
}

/// With every default spelt out, so that it compares equal to what is stored.
async fn webhook(host: &Host, policy: &Policy, stage: Stage) -> Result<Option<Value>, Error> {
    let Some(client) = host.webhook.as_ref().map(|webhook| webhook.client_config(&host.home, &policy.plugin.id, stage))
    else {
        return Ok(None);
    };
    let wanted = match (stage, policy.spec.mode) {
        (Stage::Validate, _) => &policy.reach.reviews[..],
        (Stage::Mutate, Mode::Enforce) => &policy.reach.mutations,
        (Stage::Mutate, Mode::Warn) => &[],
    };
    let operations: Vec<String> = policy.reach.operations.iter().map(|it| format!("{it:?}").to_uppercase()).collect();
    let scope = if policy.plugin.namespace.is_some() { "Namespaced" } else { "*" };
    let (mut rules, mut conditions) = (Vec::new(), Vec::new());
    for rule in wanted {
        let Some(plural) = plural(host, rule).await? else { continue };
        let subresources =
            policy.reach.subresources.iter().filter(|_| plural != "*").map(|name| format!("{plural}/{name}"));
        let resources: Vec<String> = std::iter::once(plural.clone()).chain(subresources).collect();
        rules.push(json!({"apiGroups": [rule.group], "apiVersions": ["*"], "resources": resources, "operations": operations, "scope": scope}));
        conditions.push(condition(rule, &plural));
    }
    if rules.is_empty() || operations.is_empty() {
        return Ok(None);
    }
    // While the host is away, nobody is held up by a tenant, by a file that may never be served again,
    // or in the namespace where the host must start.
    let fails_closed = (policy.spec.mode, policy.spec.failure_policy) == (Mode::Enforce, FailurePolicy::Fail)
        && policy.plugin.namespace.is_none()
        && !host.serves_files;
    let (groups, crds) = (json!(exemptions::GROUPS), json!(exemptions::OWN_CRDS));
    let unreserved = format!(
        "!(request.resource.group in {groups}) && !(has(request.name) && request.name in {crds} && request.resource.resource == \"customresourcedefinitions\")"
    );
    let mut match_conditions = vec![json!({"name": "unreserved", "expression": unreserved})];
    if wanted.iter().any(|rule| !rule.names.is_empty() || !rule.namespaces.is_empty()) && !policy.tenant.is_some() {
        match_conditions.push(json!({"name": "granted", "expression": conditions.join(" || ")}));
    }
    let mut webhook = json!({
        "name": "policy.pintle.dev",
        "admissionReviewVersions": ["v1"],
        "clientConfig": client,
        "rules": rules,
        "matchConditions": match_conditions,
        "matchPolicy": "Equivalent",
        "namespaceSelector": namespaces(host, policy),
        "objectSelector": policy.spec.object_selector.clone().unwrap_or_default(),
        "failurePolicy": if fails_closed { "Fail" } else { "Ignore" },
        "sideEffects": "None",
        "timeoutSeconds": TIMEOUT_SECONDS,
    });
    if stage == Stage::Mutate {
        webhook["reinvocationPolicy"] = "IfNeeded".into();
    }
    Ok(Some(webhook))
}

/// `None` for a kind that is not served.
async fn plural(host: &Host, rule: &Rule) -> Result<Option<String>, Error> {
    if rule.group == "*" || rule.kind == "*" {
        return Ok(Some("*".into()));
    }
    let found = persist_briefly("look up the kinds", || host.cluster.resource_in_any_version(&rule.group, &rule.kind));
    Ok(found.await?.as_deref().map(|Resource { plural, .. }| plural.clone()))
}

/// The rule in CEL, whose strings and lists are those of JSON.
fn condition(rule: &Rule, plural: &str) -> String {
    let equal = [("resource.group", &*rule.group), ("resource.resource", plural)]
        .into_iter()
        .filter(|(_, value)| *value != "*");
    let listed =
        [("name", &rule.names), ("namespace", &rule.namespaces)].into_iter().filter(|(_, values)| !values.is_empty());
    let equal = equal.map(|(field, value)| format!("request.{field} == {}", json!(value)));
    let listed = listed.map(|(field, values)| format!("has(request.{field}) && request.{field} in {}", json!(values)));
    format!("({})", equal.chain(listed).chain(["true".into()]).collect::<Vec<_>>().join(" && "))
}

fn namespaces(host: &Host, policy: &Policy) -> Value {
    let mut selector = json!(policy.namespaces.clone().unwrap_or_default());
    let mut expressions = selector["matchExpressions"].as_array().cloned().unwrap_or_default();
    expressions.push(
        json!({"key": NAME_LABEL, "operator": "NotIn", "values": exemptions::namespaces(exemptions::home(host))}),
    );
    expressions.extend(
        policy.plugin.namespace.iter().map(|only| json!({"key": NAME_LABEL, "operator": "In", "values": [only]})),
    );
    selector["matchExpressions"] = expressions.into();
    selector
}
