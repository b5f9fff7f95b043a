//! Asks the policies about a child that a plugin is about to write.

use std::sync::Arc;

use pintle_plan::identity::NAMESPACES;
use pintle_plan::policy::Subject;
use pintle_plan::request::Refusal;

use super::policy::Decision;
use super::{Entry, Policy, exemptions};
use crate::host::Host;
use crate::served::Served;

/// Returns their warnings.
pub async fn gate(writer: &Served, mut subject: Subject) -> Result<Vec<String>, Refusal> {
    let (host, mut all, mut policies) = (&writer.host, Decision::default(), Vec::new());
    for (id, entry) in host.policies.gating(writer, &subject.key) {
        match entry {
            Entry::Serving(policy) => policies.push(policy),
            Entry::Pending(pending) if pending.holds_up() && !exemptions::is_beyond(host, &id, &subject) => {
                all = Decision::unavailable(&id);
            }
            Entry::Pending(_) => {}
        }
    }
    catch_up(host, &policies, &subject.key.namespace).await?;
    // As at admission, a policy judges what the others' mutations will make of the child.
    for policy in policies.iter().filter(|_| host.webhook.is_some() && policies.len() > 1) {
        if policy.reach.mutates(&subject.key) && policy.is_asked(host, &subject) {
            subject.object = policy.decide(subject.clone()).await.mutated.or(subject.object);
        }
    }
    for policy in policies.iter().filter(|policy| policy.is_asked(host, &subject)) {
        let decision = policy.decide(subject.clone()).await;
        all.violations.extend(decision.violations);
        all.warnings.extend(decision.warnings);
        all.failure = all.failure.or(decision.failure);
    }
    let refusal = match all.failure {
        _ if !all.violations.is_empty() => Refusal::by_policy(all.violations.join("; ")),
        Some(failure) => Refusal::new(503, "PolicyFailed", failure),
        None => return Ok(all.warnings),
    };
    // The policies' time is not the tenant's to spend freely.
    writer.tenant.pace_request().await;
    Err(refusal)
}

/// A new namespace that a cache lacks would count as not selected.
async fn catch_up(host: &Host, policies: &[Arc<Policy>], namespace: &str) -> Result<(), Refusal> {
    if policies.iter().any(|policy| policy.scope.is_unaware_of(namespace)) {
        let resource = NAMESPACES.clone();
        host.cluster.fetch(&resource, &resource.key("", namespace)).await?;
    }
    Ok(())
}
