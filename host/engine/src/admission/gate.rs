//! Asks the policies about a child that a plugin is about to write.

use pintle_plan::policy::Subject;
use pintle_plan::request::Refusal;

use super::policy::Decision;
use super::{Entry, exemptions};
use crate::served::Served;

/// Returns their warnings.
pub async fn gate(writer: &Served, subject: Subject) -> Result<Vec<String>, Refusal> {
    let host = &writer.host;
    if exemptions::is_exempt(host, &subject.key) {
        return Ok(Vec::new());
    }
    let mut all = Decision::default();
    for (id, entry) in host.policies.gating(writer, &subject.key) {
        let decision = match entry {
            Entry::Serving(policy) if policy.is_asked(host, &subject) => policy.decide(subject.clone()).await,
            Entry::Pending(pending) if pending.holds_up() => Decision::unavailable(&id),
            _ => continue,
        };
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
    writer.tenant.pace_write().await;
    Err(refusal)
}
