//! Keeps the webhook configurations by which the API server asks one policy.

use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt as _;
use pintle_cluster::Tracker;
use pintle_plan::Resource;
use pintle_plan::access::Rule;
use pintle_plan::request::Operation;
use pintle_plan::text::{printable, shorten};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};

use super::review::{Stage, TIMEOUT_SECONDS};
use super::{Entry, Policy, RETRY, exemptions};
use crate::api::{FailurePolicy, Mode};
use crate::belongings::own_write;
use crate::belongings::{self, MUTATING, VALIDATING};
use crate::error::{Error, persist_briefly};
use crate::host::{DEFAULT_NAMESPACE, Host};
use crate::ledger;
use crate::served::Served;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub struct Registration {
    tracker: Tracker,
    edited: Arc<Notify>,
    /// Two updates at once could finish in the wrong order.
    turn: Mutex<()>,
}

impl Registration {
    pub fn new(host: &Host) -> Self {
        let edited = Arc::new(Notify::new());
        let wake = edited.clone();
        Self { tracker: host.cluster.tracker(None, move || wake.notify_one()), edited, turn: Mutex::default() }
    }

    /// Follows the policy, the certificates and the kinds, and undoes edits. It needs the Lease.
    pub async fn keep(&self, served: &Served) -> Infallible {
        let host = &served.host;
        let Some(webhook) = &host.webhook else { return std::future::pending().await };
        let (mut policies, mut trust, mut kinds) =
            (host.policies.changes(), webhook.trust(), host.cluster.kinds_changed());
        let mut told = None;
        loop {
            let entry = host.policies.get(&served.id);
            let failure = self.update(served).await.err().map(|error| printable(&error.to_string(), 2048));
            if let Some(cause) = failure.as_ref().filter(|_| failure != told && entry.is_some()) {
                tracing::warn!(plugin = &*served.id, cause, "cannot tell the API server of its policy");
            }
            told = failure;
            tokio::select! {
                // Somebody may keep editing.
                () = self.edited.notified() => tokio::time::sleep(RETRY / 10).await,
                _ = policies.wait_for(|_| !Entry::are_same(entry.as_ref(), host.policies.get(&served.id).as_ref())).map(drop) => {}
                Ok(()) = trust.changed(), if entry.is_some() => {}
                Ok(()) = kinds.changed(), if entry.is_some() => {}
                () = tokio::time::sleep(RETRY), if told.is_some() && entry.is_some() => {}
            }
        }
    }

    /// Those of a policy that cannot be asked now stay, so that it goes on failing as it was told to.
    pub async fn update(&self, served: &Served) -> Result<(), Error> {
        let (host, _turn) = (&served.host, self.turn.lock().await);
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
            let key = resource.key("", &name(host, &served.id));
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
                    let write = own_write(resource, key, operation);
                    host.cluster.write(&write, &served.permit).await.map(drop)
                }
            };
            written.map_err(|refusal| Error::of(&what, &refusal))?;
        }
        Ok(())
    }
}

/// Hosts in different namespaces may serve plugins of the same name.
fn name(host: &Host, id: &str) -> String {
    match host.home.as_str() {
        DEFAULT_NAMESPACE => ledger::name(id),
        home => shorten(&format!("pintle.host.{home}.{}", ledger::name(id)), 253),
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
        let subresources = policy.reach.subresources.iter().map(|name| format!("{plural}/{name}"));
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
    let is_namespaced = "has(request.namespace) && request.namespace != \"\"";
    let is_node = format!(
        "has(request.userInfo.groups) && request.userInfo.groups.exists(it, it in {})",
        json!(exemptions::NODE_GROUPS)
    );
    let mut match_conditions = vec![
        json!({"name": "unreserved", "expression": unreserved}),
        json!({"name": "no-node-joining", "expression": format!("({is_namespaced}) || !({is_node})")}),
    ];
    if wanted
        .iter()
        .any(|rule| !rule.names.is_empty() || !rule.namespaces.is_empty() || (rule.group == "*" && rule.kind != "*"))
        && !policy.tenant.is_some()
    {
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
    let equal = [
        ("resource.group", &*rule.group),
        if plural == "*" { ("kind.kind", &rule.kind) } else { ("resource.resource", plural) },
    ]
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
