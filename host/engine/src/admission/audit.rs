//! Asks a policy about the objects that are stored, as if each were being created.

use std::collections::BTreeSet;
use std::sync::Arc;

use pintle_plan::contract::{ReviewOperation, ReviewOrigin};
use pintle_plan::policy::Subject;
use pintle_plan::selector::Selector;
use pintle_plan::text::printable;
use pintle_plan::world::Selection;

use super::Policy;
use crate::api::{SAMPLE_LENGTH, SAMPLES};
use crate::error::{Error, persist_briefly};
use crate::host::Host;

#[derive(Clone, Default, PartialEq)]
pub struct Audit {
    pub objects: u32,
    pub refusals: u32,
    pub failures: u32,
    /// Each with whether it is a refusal.
    pub samples: BTreeSet<(bool, String)>,
}

/// An object that `old` refuses or fails on too is not counted. Rules for any kind are passed over.
pub async fn audit(host: &Host, policy: &Arc<Policy>, old: Option<&Arc<Policy>>) -> Result<Audit, Error> {
    let mut audit = Audit::default();
    let has_wildcard = policy.reach.reviews.iter().any(|rule| rule.group == "*" || rule.kind == "*");
    if has_wildcard || !policy.reach.operations.contains(&ReviewOperation::Create) {
        audit.samples.insert((false, "(not counted: only creates of the kinds that it names are tried)".into()));
    }
    let rules = policy.reach.reviews.iter().filter(|_| policy.reach.operations.contains(&ReviewOperation::Create));
    let kinds: BTreeSet<_> =
        rules.filter(|rule| rule.group != "*" && rule.kind != "*").map(|it| (&it.group, &it.kind)).collect();
    for (group, kind) in kinds {
        let what = format!("list and watch every {kind}");
        let resource = persist_briefly(&what, || policy.cluster.resource_in_any_version(group, kind)).await?;
        let namespace = policy.plugin.namespace.clone();
        let Some(resource) = resource.filter(|resource| resource.namespaced || namespace.is_none()) else { continue };
        // Unlike a list, a cache holds them compactly.
        let watch =
            policy.cluster.watch_changes(Selection { resource, namespace, labels: Selector::default() }, |_| {});
        persist_briefly(&what, || watch.synced()).await?;
        for (namespace, name) in watch.names() {
            tokio::task::coop::consume_budget().await;
            let Some(object) = watch.get(&namespace, &name).filter(|object| !object.is_terminating()) else { continue };
            let subject = Subject::write(ReviewOrigin::Audit, object, None);
            if !policy.is_asked(host, &subject) {
                continue;
            }
            audit.objects += 1;
            let Some((is_refusal, words)) = objection(policy, &subject).await else { continue };
            if let Some(old) = old.filter(|old| old.is_asked(host, &subject))
                && objection(old, &subject).await.is_some_and(|(was_refusal, _)| is_refusal == was_refusal)
            {
                continue;
            }
            *if is_refusal { &mut audit.refusals } else { &mut audit.failures } += 1;
            audit.samples.insert((is_refusal, printable(&format!("{}: {words}", subject.key), SAMPLE_LENGTH)));
            if audit.samples.len() > SAMPLES {
                audit.samples.pop_last();
            }
        }
    }
    Ok(audit)
}

/// Whether it is a refusal rather than a failure, and its words.
async fn objection(policy: &Arc<Policy>, subject: &Subject) -> Option<(bool, String)> {
    match policy.judge(subject.clone()).await {
        Ok(judgement) if judgement.violations.is_empty() => None,
        Ok(judgement) => Some((true, format!("is refused: {}", judgement.violations.join("; ")))),
        Err(failure) => Some((false, format!("fails: {failure}"))),
    }
}
