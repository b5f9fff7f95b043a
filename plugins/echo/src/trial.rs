//! The policy: a Trial spells out its verdict.

use pintle_sdk::items;
use pintle_sdk::prelude::*;

use crate::Config;

#[kind(api_version = "test.pintle.dev/v1")]
pub struct Trial {}

#[review(mutates(Trial), reads(Trial), operations(create, update, delete), subresources("status"))]
pub fn judge(review: &Review<Trial, Config>, verdict: &mut Verdict) -> Result<()> {
    let old = review.old_object()?;
    let spec = review.object().or(old.as_ref()).map(|trial| trial["spec"].clone()).unwrap_or_default();
    if let Some(message) = spec["fail"].as_str() {
        return Err(Error::permanent("Scripted", message));
    }
    let other = spec["read"].as_str().map(cluster::get::<Trial>).transpose()?.flatten();
    let [origin, operation] = [format!("{:?}", review.origin()), format!("{:?}", review.operation())]
        .map(|name| name.rsplit(':').next().unwrap_or_default().to_lowercase());
    let facts = [
        Some(origin.as_str()),
        Some(&operation),
        Some(&review.target().name),
        review.subresource(),
        review.user()["username"].as_str(),
        old.as_ref().and_then(|old| old["spec"]["word"].as_str()),
        other.as_ref().and_then(|other| other["spec"]["word"].as_str()),
        review.config().labels.get("team").map(String::as_str),
    ];
    verdict.warn(facts.map(|fact| fact.unwrap_or("-")).join(" "));
    items(&spec["violations"][&operation])
        .iter()
        .filter_map(Value::as_str)
        .for_each(|violation| verdict.deny(violation));
    let Some(trial) = review.object().filter(|_| spec["mutate"].is_string()) else { return Ok(()) };
    let mut mutated = trial.json().clone();
    mutated["spec"]["word"] = spec["mutate"].clone();
    verdict.mutate(mutated)
}
